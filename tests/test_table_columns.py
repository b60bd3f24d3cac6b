"""Numbers, dates, gaps, labels and roles; and more rows read by a model's column kinds."""

import json
from dataclasses import asdict
from datetime import date, datetime

import pandas
import pytest

from lrexp import InputError
from lrexp.data import labels, source, spec
from lrexp.data.spec import DataSpec
from lrexp.data.tables.schema import Field, TableSchema
from tests.support import dense, load, write
from tests.test_tables import CLEAN, values


def one_column(cells, separator=",", name="d.csv"):
    return write(name, f"x{separator}y\n" + "".join(f'"{cell}"{separator}{i % 2}\n' for i, cell in enumerate(cells)))


def read(schema, path, needed=None, **keys):
    return list(schema.read(DataSpec(path, **keys), False, 2, needed))


def matrix_of(blocks):
    return [row for rows in blocks for row in values(rows.X)]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$13,950.00", "-$5.50", "($7.25)", "3"], [13950, -5.5, -7.25, 3]),
        (["13.950,00 €", "-5,50 €", "NA"], [13950, -5.5, None]),
        (["2.7%", "18 %", "0"], [2.7, 18, 0]),
        (["1,234,567", "1,250", "950"], [1234567, 1250, 950]),
        (["1.234.567", "1.250", "950"], [1234567, 1250, 950]),
        (["1\u202f234,5", "12 000"], [1234.5, 12000]),
        (["1'234.5", "CHF 7"], [1234.5, 7]),
        (["₹1,23,456.50", "₹5"], [123456.5, 5]),
        (["0,5", "1,250"], [0.5, 1.25]),
        (["1.250", "2.125"], [1.25, 2.125]),
    ],
)
def test_written_numbers(cells, expected, separator):
    assert [row[0] for row in values(load(one_column(cells, separator)).X)] == expected


@pytest.mark.parametrize("content", ["x;z;y\n1.055;0,5;0\n30;2;1\n", 'x,z,y\n"1,055",0.5,0\n30,2,1\n'])
def test_other_columns_settle_a_thousand_with_a_note(content, caplog):
    assert load(write("d.csv", content)).X.tolist() == [[1055, 0.5], [30, 2]]
    assert "in column 'x' as 1055" in caplog.text


MOMENTS = [datetime(2021, 1, 27, 15, 30), datetime(1999, 12, 3, 0, 5), datetime(2024, 2, 29, 12, 0)]
DAYS = [(moment - datetime(1970, 1, 1)).total_seconds() / 86400 for moment in MOMENTS]


@pytest.mark.parametrize("time", ["", " %H:%M", "T%H:%M:%S.000Z", " %I:%M:%S %p"])
@pytest.mark.parametrize(
    "day", ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y", "%B %d, %Y", "%Y年%m月%d日"]
)
def test_dates_are_days(day, time):
    data = load(one_column([moment.strftime(day + time) for moment in MOMENTS]))
    assert data.schema.fields[0].kind == "date" and data.X[:, 0].tolist() == (DAYS if time else list(map(int, DAYS)))


def test_dates_are_the_same_from_parquet_excel_and_other_zones():
    frame = pandas.DataFrame({"at": MOMENTS, "on": [moment.date() for moment in MOMENTS], "y": [0, 1, 0]})
    frame.to_parquet("d.parquet")
    frame.to_excel("d.xlsx", index=False)
    frame["at"] = frame["at"].dt.tz_localize("UTC").dt.tz_convert("America/St_Johns")
    frame.to_parquet("zone.parquet")
    frame.to_csv("zone.csv", index=False)
    for name in ("d.parquet", "d.xlsx", "zone.parquet", "zone.csv"):
        assert load(name).X.tolist() == [[days, int(days)] for days in DAYS], name


def test_the_order_of_dates_is_stated_or_remembered():
    february, january = ((day - date(1970, 1, 1)).days for day in (date(2021, 2, 1), date(2021, 1, 2)))
    unclear = one_column(["01/02/2021"] * 2, name="t.csv")
    assert (
        load(unclear, dates="day-first").X[0, 0] == february and load(unclear, dates="month-first").X[0, 0] == january
    )
    assert load(one_column(["01/13/2021"] * 2), test=unclear).test_X[0, 0] == january
    with pytest.raises(InputError, match="t.csv:2: .* data.dates"):
        load(one_column(["2021-01-13"] * 2), test=unclear)


def test_what_an_early_block_shows_holds_for_later_ones(monkeypatch):
    schema = load(write("d.csv", "on,x,y\n01/13/2021,0.5,0\n01/14/2021,1,1\n")).schema
    monkeypatch.setattr(source, "BLOCK_BYTES", 100)
    rows = matrix_of(read(schema, write("t.csv", "on;x\n13/01/1970;0,5\n" + "02/01/1970;1,250\n" * 50)))
    assert rows == [[12, 0.5]] + [[1, 1.25]] * 50


def test_gaps_are_flagged_unless_that_is_off():
    file = write("d.csv", CLEAN)
    assert load(file, flag_gaps=False).names == ["age", "job=admin", "job=cook", "job=?", "score"]
    schema = load(file).schema
    assert schema.spans.tolist() == [0, 2, 5, 7] and schema.feature_count == 7
    stored = json.loads(json.dumps(asdict(schema)))
    assert TableSchema(**stored | {"fields": [Field(**field) for field in stored["fields"]]}) == schema


def test_a_sparse_table_flags_gaps_too():
    rows = "".join(f"{'' if i == 3 else i},c{i:02},{i % 2}\n" for i in range(20))
    data = load(write("d.csv", "x,c,y\n" + rows))
    assert not data.schema.dense and values(data.X)[3][:6] == [None, 1, 0, 0, 0, 1]
    assert matrix_of(read(data.schema, write("t.csv", "c\nc00\n"), needed=[1]))[0][:4] == [None, 0, 1, 0]


def test_a_code_for_gaps_matches_however_it_is_written():
    frame = pandas.DataFrame({"v": [5.0, -999.0, 7.0], "y": [0, 1, 0]})
    frame.to_csv("d.csv", index=False)
    frame.to_parquet("d.parquet")
    for name in ("d.csv", "d.parquet"):
        data = load(name, missing=("-999",), test=name)
        assert values(data.X) == values(data.test_X) == [[5, 0], [None, 1], [7, 0]]
        assert load(name, missing=("-999",), categorical=("v",)).names == ["v=5", "v=7", "v=?"]


def test_parquet_has_real_nulls_and_categories():
    columns = {"region": ["EU", "NA", None], "zip": pandas.Categorical([60601, 10001, 60601]), "y": [0, 1, 0]}
    pandas.DataFrame(columns).to_parquet("d.parquet")
    data = load("d.parquet", test=write("t.csv", "region,zip,y\nNA,10001,1\nnull,60601.0,0\n"))
    assert data.names == ["region=EU", "region=NA", "region=?", "zip=10001", "zip=60601", "zip=?"]
    assert values(data.test_X) == values(data.X)[1:]


def test_rows_without_a_label_are_left_out_and_counted():
    file = write("d.csv", "x,c,y\n1,a,p\n,only here,\n3,a,q\n4,a,NA\n")
    data = load(file, test=write("t.csv", "x,c,y\n5,a,\n6,a,q\n"))
    assert data.names == ["x", "c=a", "c=?"] and data.X[:, 0].tolist() == [1, 3] and data.test_X[:, 0].tolist() == [6]
    assert data.unlabelled == 3 and data.labelled.tolist() == [True, False, True, False]
    (rows,) = read(data.schema, file)
    assert labels.encode(rows.labels, data.classes).tolist() == [0, -1, 1, -1]
    assert labels.is_blank(rows.labels).tolist() == [False, True, False, True]


def test_a_final_full_stop_does_not_make_a_class():
    data = load(write("d.csv", "x,y\n1,<=50K\n2,>50K\n3,<=50K\n"), test=write("t.csv", "x,y\n1,>50K.\n2,<=50K.\n"))
    assert data.test_y.tolist() == [1, 0]


def test_one_long_label_costs_only_its_own_length():
    file = write("d.csv", "x,y\n" + "1,a\n2,b\n" * 50_000 + f"3,{'c' * 20_000}\n")
    assert all(rows.labels.nbytes < 1e6 for rows in read(load(file).schema, file))


def test_numbered_classes_beside_a_rare_word():
    file = write("d.csv", "x,y\n" + "1,1\n2,2\n3,3\n" * 20 + "4,other\n")
    data = load(file, test=write("t.csv", "x,y\n1,2.0\n1,3\n"))
    assert data.classes == ["1", "2", "3", "other"] and data.test_y.tolist() == [1, 2]
    with pytest.raises(InputError, match="d.csv:62: 'other'"):
        load(file, real_target=True)


def test_groups_times_and_ids_are_no_features():
    file = write("d.csv", "x,y,who,on,code\n1,0,10,1970-01-03,007\n2,1,9,1970-01-02,\n3,0,10.0,1970-01-05, b\n")
    data = load(file, group="who", time="on", id=("code",), test=write("t.csv", "x,y,who\n1,0,z\n2,1,a\n"))
    assert (data.names, data.groups.tolist(), data.times.tolist()) == (["x"], [1, 0, 1], [2, 1, 4])
    assert data.test_groups.tolist() == [1, 0] and read(data.schema, file)[0].ids == {"code": ["007", "", " b"]}
    with pytest.raises(InputError, match="d.csv:3: .* data.group needs every cell"):
        load(file, label="y", group="code")
    with pytest.raises(InputError, match="e.csv:3: .* data.time needs every cell"):
        load(write("e.csv", "x,t,y\n1,5,0\n2,,1\n"), time="t")


def test_a_late_decimal_comma():
    schema = load(one_column([1.5, 2])).schema
    assert matrix_of(read(schema, write("t.csv", "x;y\n" + "1;0\n" * 400 + "0,5;1\n")))[-1] == [0.5]


def test_categories_match_by_value():
    keys = {"categorical": ("dose", "on")}
    schema = load(write("d.csv", "dose,on,y\n0.1,2021-01-27,0\n0.2,2021-01-28,1\n"), **keys).schema
    pandas.DataFrame({"dose": ["0,2"], "on": [datetime(2021, 1, 27)]}).to_parquet("t.parquet")
    assert matrix_of(read(schema, "t.parquet")) == [[0, 1, 0, 1, 0, 0]]


def test_a_kind_is_never_guessed_again():
    schema = load(write("d.csv", "c,x,y\na,1,0\n7,2,1\na,1,0\n")).schema
    assert matrix_of(read(schema, write("t.csv", "c,x\n7,3\n"))) == [[1, 0, 0, 3]]
    with pytest.raises(InputError, match="t.csv:2: 'many' in column 'x'"):
        read(schema, write("t.csv", "c,x\n7,many\n"))


def test_only_needed_columns_are_read():
    schema = load(write("d.csv", CLEAN)).schema
    for content in ("job\ncook\n", "age,job\nold,cook\n"):
        assert matrix_of(read(schema, write("t.csv", content), needed=[1])) == [[None, 0, 0, 1, 0, None, 0]]
    assert [row[5] for row in matrix_of(read(schema, write("t.csv", 'score\n0,5\n""\n'), needed=[2]))] == [0.5, None]
    with pytest.raises(InputError, match="no column 'score'"):
        read(schema, write("t.csv", "age,job\n1,cook\n"), needed=[1, 2])


def test_blocks_are_bounded():
    for content in ("x,y\n" + "1,0\n2,1\n" * 20_000, "0 1:1\n1 1:2\n" * 20_000):
        sizes = [len(rows.labels) for rows in read(load(write("d", content)).schema, "d")]
        assert sum(sizes) == 40_000 and max(sizes) <= spec.BLOCK_ROWS


def test_a_schema_of_format_1_reads_as_it_did():
    fields = [Field("x", "number"), Field("c", "category", ["5K", "5K.", "0.1"], gap_level=1)]
    fields += [Field("on", "category", ["2021-01-27"], gap_level=-1)]
    schema = TableSchema(fields, "y", ["x", "c", "on", "y"], True)
    frame = pandas.DataFrame({"x": [1, None, 3, 4], "c": ["5K", "5K.", "NA", "0,1"]})
    frame.assign(on=["2021-01-27", None, "27.01.2021", "'2021-01-27'"]).to_parquet("t.parquet")
    X = dense(read(schema, "t.parquet")[0].X)
    assert values(X) == [[1, 1, 0, 0, 0, 1, 0], [None, 0, 1, 0, 0, 0, 0], [3, 0, 1, 0, 0, 0, 0], [4, 0, 0, 0, 0, 1, 0]]
    coded = TableSchema(fields[:1], "y", ["x", "y"], True, ["-999"])
    assert matrix_of(read(coded, write("t.csv", "x,y\n-999,0\n-999.0,1\n"))) == [[None], [-999]]
