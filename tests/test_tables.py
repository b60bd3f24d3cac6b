import gzip

import numpy as np
import pandas
import pyarrow as pa
import pytest
from pyarrow import parquet

from lrexp import InputError
from lrexp.data import source
from tests.support import dense, load, write

ROWS = "30,admin,0.5,yes\n41,cook,-1.25,no\n,admin,2,no\n29,?,NA,yes\n55,cook,0.75,no\n23,admin,1,no\n"
CLEAN = "age,job,score,bought\n" + ROWS
VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("\n,", "\nNA,").replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "padding": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "padded quotes": CLEAN.replace(",admin", ', "admin"'),
    "crlf and bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no final newline": CLEAN.strip(),
    "empty rows": "\n,,,\n" + CLEAN.replace("no\n", "no\n,,,\n\n  \n"),
    "title": "Customers, spring\n\n" + CLEAN,
    "spreadsheet title": "Customers,,,\nExported,2020-01-01,,\n,,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# from the shop\n" + CLEAN + "# the end\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "letter case": CLEAN.replace("23,admin,1,no", "23,Admin,1,NO"),
    "pandas index": "".join(f"{i},{line}\n" for i, line in zip(["", 9, 2, 40, 7, 1, 5], CLEAN.splitlines())),
    "R row names": "age,job,score,bought\n" + "".join(f'"{i}",{line}\n' for i, line in enumerate(ROWS.splitlines())),
    "joined files": CLEAN.replace("29,", "age,job,score,bought\n29,"),
    "typographic minus": CLEAN.replace("-", "−"),
    "gzip": gzip.compress(CLEAN.encode()),
}
EXPECTED = [[30, 0, 1, 0, 0, 0.5, 0], [41, 0, 0, 1, 0, -1.25, 0], [None, 1, 1, 0, 0, 2, 0]]
EXPECTED += [[29, 0, 0, 0, 1, None, 1], [55, 0, 0, 1, 0, 0.75, 0], [23, 0, 1, 0, 0, 1, 0]]


def values(X):
    return [[None if np.isnan(value) else value for value in row] for row in dense(X).tolist()]


@pytest.mark.parametrize("name", ["d.csv", "d.txt"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_ordinary_forms(variant, name):
    data = load(write(name, VARIANTS[variant]))
    assert values(data.X) == EXPECTED
    assert data.names == ["age", "age=?", "job=admin", "job=cook", "job=?", "score", "score=?"]
    assert (data.classes, data.y.tolist()) == (["no", "yes"], [1, 0, 0, 1, 0, 0])


def test_no_header():
    data = load(write("d.csv", ROWS))
    assert values(data.X) == EXPECTED and data.names[0] == "column1"
    assert len(load(write("d.csv", ",,,no\n" + ROWS)).y) == 7


def test_parquet():
    columns = {
        "age": [30, 41, None, 29, 55, 23],
        "job": pa.array(["admin", "cook", "admin", None, "cook", "admin"]).dictionary_encode(),
    }
    columns |= {"score": [0.5, -1.25, 2, np.nan, 0.75, 1], "bought": [True, False, False, True, False, False]}
    parquet.write_table(pa.table(columns), "d.parquet")
    data = load("d.parquet")
    assert values(data.X) == EXPECTED and data.classes == ["false", "true"]


def test_quoted_cells_across_blocks(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1000)
    content = "x,note,y\n" + '1,"a, ""b""\nc",0\n2,plain,1\n' * 300
    data = load(write("d.csv", content))
    assert data.names[1:3] == ['note=a, "b"\nc', "note=plain"] and len(data.y) == 600
    with pytest.raises(InputError, match="d.csv:902: 'x'"):
        load(write("d.csv", content + "x,plain,1\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("55", "old"), "6: 'old' in column 'age' is not a plain number"),
        ("A title\n\n" + CLEAN.replace("55", '"1,05,5"'), "8: '1,05,5' in column 'age'"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("0,75", "0.75"), "6: '0.75' in column 'score'"),
        ("x;y\n950;0\n1.250;1\n", "3: '1.250' in column 'x'"),
        ("x,y\nEU,0\nNA,1\nEU,0\n", "3: 'NA' in column 'x' may be a category"),
        ("x,y\n" + "".join(f"{i}.5,0\nnone,1\nnone,1\n" for i in range(20)), "3: 'none' in column 'x'"),
        ("x;y\n1,234;0\n2,345;1\n", "2: '1,234' in column 'x'"),
        ("x,y\n$5,0\n$6,1\n€7,0\n", "4: '€7' in column 'x' differs in its unit"),
        ("x,y\n5%,0\n0.06,1\n", "3: '0.06' in column 'x' differs in its unit"),
        ("x,y\n01/02/2021,0\n03/04/2021,1\n", "2: '01/02/2021' .* set data.dates to day-first or month-first"),
        ("x,y\n13/02/2021,0\n14/02/2021,0\n03/14/2021,1\n", "4: '03/14/2021' .* is not a day-first date"),
        ("x,y\n2021-02-01,0\n2021-02-30,1\n2021-02-02,0\n", "3: '2021-02-30' .* is not a date"),
        ("x,a,y\n#f00,1,0\n#f01,1\n#f02,2,1\n#f02,3,1\n", "3: the row has 2 cells"),
        ('x,t,y\n1,a,0\n2,b,1\n3,"big,1\n4,"small,0\n5,a,1\n6,b,0\n', "4: a quote opens"),
        (CLEAN.replace("55", "inf"), "6: 'inf' in column 'age' is not finite"),
        ("x,y\n1,\n2,NA\n", "1: no row has a label"),
        (CLEAN.replace("2,no", "no"), "4: the row has 3 cells where the table has 4"),
        (CLEAN.replace("2,no", "2,3,no"), "4: the row has 5 cells"),
        (CLEAN.replace("2,no", '2,"no'), "4: a quote opens"),
        (CLEAN.replace("score", "age"), "1: two columns are named 'age'"),
        ("1,x,0\n2,3,1\n4,5,0\n6,7,1\n", "1: .* may be a header or data"),
        (CLEAN.replace("cook", "厨师").encode("gbk"), "3: .* set data.encoding"),
        ("age,job,score,bought\n", "1: the table has no rows"),
    ],
)
def test_refusals(content, message):
    with pytest.raises(InputError, match=f"^d.csv:{message}"):
        load(write("d.csv", content))


def test_roles_and_encoding():
    file = write("d.csv", CLEAN.replace("yes", "是").replace("no", "否").encode("gbk"))
    data = load(file, encoding="gbk", label="Bought", drop=("score", "job"), categorical=("age",))
    assert data.classes == ["否", "是"] and data.names[:2] == ["age=23", "age=29"]
    assert load(file, encoding="gbk", positive="否").classes == ["是", "否"]
    with pytest.raises(InputError, match="no column 'bougth'; did you mean 'bought'"):
        load(file, encoding="gbk", label="bougth")


def test_a_test_file_is_matched_by_name():
    data = load(
        write("d.csv", CLEAN), test=write("t.csv", "Bought;extra;score;job;age\nYES;x;3;pilot;7\nno;y;4;COOK;8\n")
    )
    assert dense(data.test_X).tolist() == [[7, 0, 0, 0, 0, 3, 0], [8, 0, 0, 1, 0, 4, 0]] and data.test_y.tolist() == [
        1,
        0,
    ]
    with pytest.raises(InputError, match="t.csv: row 3 has the label 'maybe', which training never saw"):
        load("d.csv", test=write("t.csv", CLEAN.replace("2,no", "2,maybe")))


def test_a_stray_nul_is_not_taken_for_another_encoding():
    assert len(load(write("d.csv", CLEAN.replace("30,admin", "30,ad\0min"))).y) == 6
    with pytest.raises(InputError, match="set data.encoding"):
        load(write("d.csv", CLEAN.encode("utf-16-le")))


def test_short_codes_keep_their_case():
    assert len(load(write("d.csv", "gene,y\n" + "AA,0\nAa,1\naa,1\n" * 3)).schema.fields[0].levels) == 3


def test_curly_apostrophes_are_straight_ones():
    assert load(write("d.csv", "city,y\n" + "L'Aquila,0\nL’Aquila,1\n" * 2)).names == ["city=L'Aquila", "city=?"]


def test_other_words_for_missing():
    data = load(write("d.csv", "x,region,y\n1,EU,0\n.,NA,1\n-999,EU,0\n"), missing=(".", "-999"))
    assert data.names[2:4] == ["region=EU", "region=NA"] and np.isnan(dense(data.X)[1:, 0]).all()


def test_a_pandas_index_in_parquet_is_not_the_label():
    pandas.DataFrame({"x": [1.0, 2.0], "y": [0, 1]}, pandas.Index([7, 3], name="id")).to_parquet("d.parquet")
    schema = load("d.parquet").schema
    assert (schema.label, schema.names) == ("y", ["x"])


def test_switches_match_in_any_spelling_and_new_categories_get_a_note(caplog):
    test = write("t.csv", "f,job,y\n1,a,1\n0,new,0\n")
    data = load(write("d.csv", "f,job,y\n" + "True,a,1\nFalse,b,0\n" * 2), test=test)
    assert dense(data.test_X)[:, :2].tolist() == [[0, 1], [1, 0]]
    assert "column 'job', 1 of 2 cells are categories new" in caplog.text and "'f'" not in caplog.text
