"""Files as people have them: every row comes back, or the file is refused in one line."""

import bz2
import csv
import gzip
import hashlib
import io
import lzma
import os
import random
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pandas
import polars
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import io as scipy_io
from scipy import sparse

from lrexp import InputError
from lrexp.data import dataset, source
from lrexp.data.compression import zstd
from lrexp.data.guess import guess
from lrexp.data.source import Source, file_stem
from lrexp.data.spec import DataSpec, InMemory
from lrexp.data.tables import formats
from tests.support import ROOT, dense, load, write
from tests.test_tables import CLEAN, EXPECTED, values

COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
PIECES = [
    "a",
    "word",
    "é",
    "中",
    "7",
    '"',
    '""',
    "'",
    ",",
    ";",
    "\t",
    "|",
    " ",
    "  ",
    "\n",
    "#",
    "\\",
    '" ',
    ', "',
    "%",
]


def random_table(rng):
    def text():
        return "".join(rng.choices(pieces, k=rng.randint(0, 6)))

    pieces = ["a", *rng.sample(PIECES, rng.randint(1, len(PIECES)))]
    makers = rng.choices([text, lambda: str(rng.randint(0, 99)), lambda: f"{rng.gauss():.2f}"], k=rng.randint(1, 4))
    makers.insert(rng.randint(0, len(makers)), lambda: rng.choice("01"))
    return [f"c{j}" for j in range(len(makers))], [[make() for make in makers] for _ in range(rng.randint(8, 120))]


@pytest.mark.parametrize("seed", range(8))
def test_whatever_pandas_or_csv_writes_comes_back_cell_for_cell(seed, monkeypatch):
    rng = random.Random(seed)
    for _ in range(50):
        names, rows = random_table(rng)
        separator, line_end = rng.choice(",;\t|"), rng.choice(["\n", "\r\n"])
        quoting, text = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]), io.StringIO()
        if rng.random() < 0.5:
            csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end).writerows([names, *rows])
        else:
            frame = pandas.DataFrame(rows, columns=names)
            frame.to_csv(text, sep=separator, quoting=quoting, lineterminator=line_end, index=False)
        file = write("d.csv", rng.choice([bytes, *COMPRESSORS.values()])(text.getvalue().encode()))
        monkeypatch.setattr(source, "BLOCK_BYTES", rng.choice([500, 1 << 20]))
        cells = formats.joined(formats.blocks(Source(file), DataSpec(file), 2), DataSpec(file), file)
        assert cells.names == names, text.getvalue()
        assert list(map(list, zip(*(cells[name].as_written() for name in names)))) == rows, text.getvalue()


@pytest.mark.parametrize("block_bytes", [60, 1 << 20])
@pytest.mark.parametrize("odd", [['"big one'], ['"big one', "plain", 'screen 24"'], ['"so" he said', '"a ""b"""']])
def test_a_quote_between_tabs_is_often_only_a_character(odd, block_bytes, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    notes = ["plain"] * 5 + odd + ["plain"] * 5
    data = load(write("d.tsv", "x\tnote\ty\n" + "".join(f"{i}\t{note}\t{i % 2}\n" for i, note in enumerate(notes))))
    assert len(data.y) == len(notes)
    assert set(data.schema.fields[1].levels) == {'a "b"' if note == '"a ""b"""' else note for note in notes}


@pytest.mark.parametrize("late", ["7", "", " 7 ", "NA", "nan", "1.234.567", "$3", "1\n,,\nid,x,y\nb,2"])
def test_numbers_converted_while_parsing_equal_those_read_from_text(late, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 3000)
    late = late.replace("\n", ",0\n", 1)
    file = write("d.csv", "id,x,y\n" + "a,1.250,0\nb,2.500,1\n" * 400 + f"a,{late},1\n")
    direct, from_text = load(file), guess(DataSpec(file), False, 1).dataset
    assert values(direct.X) == values(from_text.X) and direct.schema == from_text.schema
    assert direct.X[0, 3] == (1250 if late == "1.234.567" else 1.25) and direct.unlabelled == 0


def test_long_whole_numbers_stay_distinct_as_groups_and_categories():
    file = write("d.csv", "x,who,c,y\n" + "".join(f"0.5,{2**60 + i},{2**60 + i},{i}\n" for i in (0, 1)))
    data = load(file, group="who", categorical=("c",))
    assert data.groups.tolist() == [0, 1] and len(data.schema.fields[1].levels) == 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_checksum_of_parquet_covers_the_whole_file(pack, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 100)
    content = pandas.read_csv(io.StringIO(CLEAN)).to_parquet()
    assert load(write("d", pack(content))).checksums["train"] == hashlib.sha256(content).hexdigest()


def test_hashes_inches_and_line_ends_in_cells():
    rows = "".join(f'#f0{i % 3},{i % 3}" pipe,"one\ntwo",{i % 2}\n' for i in range(100))
    data = load(write("d.csv", "colour,size,t,y\n" + rows))
    assert len(data.y) == 100 and data.schema.fields[1].levels == ['0" pipe', '1" pipe', '2" pipe']


def test_padded_quotes_may_hold_the_separator():
    assert load(write("d.csv", "x, t, y\n" + '1, "a, b", 0\n2, "c", 1\n' * 5)).names[1:3] == ["t=a, b", "t=c"]
    assert load(write("d.txt", "x  t  y\n" + '1  "a  b"  0\n2  c  1\n' * 5)).names[1:3] == ["t=a  b", "t=c"]


def test_a_stated_separator():
    assert values(load(write("d", CLEAN.replace(",", ":")), separator=":").X) == EXPECTED
    with pytest.raises(InputError, match="one ASCII character"):
        load("d", separator="::")


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_joined_streams_are_read_whole_or_refused(suffix):
    first, second = (COMPRESSORS[suffix](text) for text in (b"x,y\n" + b"1,0\n" * 100, b"2,1\n" * 100))
    assert len(load(write("d", first + second)).y) == len(load(write("d", first + bytes(4) + second)).y) == 200
    for damaged in (b"xx" + second[2:], second[:-3], second[:12] + bytes(8) + second[20:]):
        with pytest.raises(InputError, match="damaged"):
            load(write("d", first + damaged))


def test_workbooks():
    frame = pandas.read_csv(io.StringIO(CLEAN))
    with pandas.ExcelWriter("d.xlsx") as book:
        frame.head(2).to_excel(book, sheet_name="first", index=False)
        frame.to_excel(book, sheet_name="all", index=False, startrow=2, startcol=1)
        book.sheets["all"]["A1"] = "Customers"
        frame.assign(age=[1, 2, 3, "old", 5, 6]).to_excel(book, sheet_name="bad", index=False, startrow=1)
    assert len(load("d.xlsx").y) == 2
    assert values(load("d.xlsx", sheet="all").X) == values(load("d.xlsx", sheet="2").X) == EXPECTED
    with pytest.raises(InputError, match="d.xlsx:6: 'old'"):
        load("d.xlsx", sheet="bad")
    with pytest.raises(InputError, match="no sheet 'frist'; did you mean 'first'"):
        load("d.xlsx", sheet="frist")
    with open("d.xlsx", "rb") as whole, pytest.raises(InputError, match="cannot be read as a workbook"):
        load(write("cut.xlsx", whole.read()[:-200]))


def test_a_folder_of_parquet_parts():
    frame = pandas.DataFrame({"x": range(12), "y": [0, 1] * 6})
    write("parts/_SUCCESS", "")
    for k in range(12):
        frame[k : k + 1].astype({"x": float if k % 2 else int}).to_parquet(f"parts/part.{k}.parquet")
    assert load("parts").X[:, 0].tolist() == list(range(12))
    frame.to_parquet("by_label", partition_cols=["y"])
    data = load("by_label")
    assert (data.X[:, 0] % 2 == data.y).all() and len(data.y) == 12
    frame.assign(z=1).to_parquet("parts/part.12.parquet")
    with pytest.raises(InputError, match="part.12.parquet: only some parts have the column 'z'"):
        load("parts")


def test_other_formats_are_named():
    write("d.csv", CLEAN)
    scipy_io.savemat("d.mat", {"X": np.eye(2)})
    np.savez("d.npz", X=np.eye(2))
    with zipfile.ZipFile("d.zip", "w") as zipped, tarfile.open("d.tgz", "w:gz") as tarred:
        zipped.write("d.csv")
        tarred.add("d.csv")
    pandas.read_csv("d.csv").to_json("d.json", orient="records")
    for suffix, format in {"mat": "MATLAB", "npz": "NumPy", "zip": "zip", "tgz": "tar", "json": "JSON"}.items():
        with pytest.raises(InputError, match=f"^d.{suffix}:1: this is (a )?{format}"):
            load(f"d.{suffix}")


def test_odd_parquet_is_refused_in_a_line():
    parquet.write_table(pa.table([[1, 2], [3, 4], [0, 1]], ["x", "x", "y"]), "d.parquet")
    with pytest.raises(InputError, match="two columns are named 'x'"):
        load("d.parquet")
    with pytest.raises(InputError, match="trained on libsvm data"):
        load(write("d", "1 1:1\n0 2:1\n"), test="d.parquet")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_latin_1_file_name():
    name = os.fsdecode(b"caf\xe9.csv.zst")
    assert load(write(name, CLEAN)).name == "caf\\udce9.csv.zst" and file_stem(name) == "caf_"


@pytest.mark.parametrize(
    "keys", [{"label": "nothing"}, {"positive": "nothing"}, {"real_target": True}, {"test": "t.csv"}, {"drop": ("x",)}]
)
def test_control_characters_stay_out_of_messages(keys):
    write("t.csv", "x,\x1b[2Jy\n1,\x1b[1m\n")
    with pytest.raises(InputError) as error:
        load(write("d\x1b.csv", "x,\x1b[2Jy\n1,\x1b[31ma\n2,b\x07\n3,b\x07\n"), **keys)
    assert str(error.value).isprintable()


@pytest.mark.parametrize(("name", "unloaded"), [("d.svm", "pyarrow"), ("d.csv", "pandas"), ("d.csv", "clevercsv")])
def test_small_files_load_little(name, unloaded):
    write(name, "1 1:1\n0 2:1\n" if name == "d.svm" else CLEAN)
    script = f"from lrexp.data.guess import *; import sys; guess(DataSpec({name!r}), None, 1); print(list(sys.modules))"
    loaded = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert b"'numpy'" in loaded and f"'{unloaded}'".encode() not in loaded


DENSE_ARFF = """% a comment
@RELATION shop
@attribute 'the age' numeric
@attribute zip {10001, 60601}
@attribute job {'head, chef', "it's", NA}
@attribute bought {no,yes}

@data
30, 60601, 'head, chef', yes % another
?,10001,'it\\'s',no
41,?,NA,no
5,10001,NA,?
"""
SPARSE_ARFF = (
    "@relation r\n@attribute a integer\n@attribute b real\n@attribute c real\n@attribute class {p,'q r'}\n@data\n"
)


def test_dense_arff_is_a_table():
    data = load(write("d.arff", DENSE_ARFF), test="d.arff")
    assert data.names[::2] == ["the age", "zip=10001", "zip=?", "job=it's", "job=?"] and data.classes == ["no", "yes"]
    expected = [[30, 0, 0, 1, 0, 1, 0, 0, 0], [None, 1, 1, 0, 0, 0, 1, 0, 0], [41, 0, 0, 0, 1, 0, 0, 1, 0]]
    assert values(data.X) == values(data.test_X) == expected and data.unlabelled == 2
    with pytest.raises(InputError, match="d.arff:11: the row has 3 values"):
        load(write("d.arff", DENSE_ARFF.replace("41,", "")))


def test_sparse_arff_stays_sparse():
    test = write("t.arff", SPARSE_ARFF.replace("a integer", "new real").replace("c real", "a real") + "{0 9,2 4}\n")
    data = load(write("d.arff", SPARSE_ARFF + "{0 2, 2 0.5}\n{1 1,3 'q r'}\n{}\n{0 1,3 ?}\n"), test=test)
    assert sparse.issparse(data.X) and dense(data.X).tolist() == [[2, 0, 0.5], [0, 1, 0], [0, 0, 0]]
    assert (data.schema.format, data.names, data.classes) == ("arff", ["a", "b", "c"], ["p", "q r"])
    assert data.y.tolist() == [0, 1, 0] and data.unlabelled == 1 and dense(data.test_X).tolist() == [[4, 0, 0]]


@pytest.mark.parametrize("row", ["{0 1,0 2}", "{4 1}", "{0 1", "{0 x}", "{0 ?}", "{0 1 1 2}", "{3 z}", "{0 1}, {2}"])
def test_a_bad_sparse_row_is_refused(row):
    with pytest.raises(InputError, match=r"^d.arff:8: "):
        load(write("d.arff", SPARSE_ARFF + "{3 'q r'}\n" + row))


def in_memory(value, **keys):
    return dataset.load(DataSpec(InMemory(value), **keys), False)


def test_a_data_frame_reads_as_its_parquet_file():
    frame = pandas.read_csv(io.StringIO(CLEAN), na_values="?")
    as_polars = polars.read_csv(io.StringIO(CLEAN), null_values=["?", "NA"])
    forms = [frame, frame.set_axis(list("abcdef")), pa.table(frame), (frame.drop(columns="bought"), frame.bought)]
    for value in [*forms, as_polars, as_polars.cast({"job": polars.Categorical})]:
        data = in_memory(value, test=InMemory(value))
        assert values(data.X) == values(data.test_X) == EXPECTED and data.y.tolist() == [1, 0, 0, 1, 0, 0]
    checksums = [in_memory(value).checksums["train"] for value in (frame, frame.copy(), frame.replace(55, 56))]
    assert checksums[0] == checksums[1] != checksums[2]
    with pytest.raises(InputError, match="<memory>: the data frame cannot be read"):
        in_memory(frame.assign(job=[1, "a"] * 3))


@pytest.mark.parametrize("form", [np.array, sparse.coo_matrix, list])
@pytest.mark.parametrize("y", [[0, 1, None], np.array([0, 1, np.nan]), [False, True, None], ["no", "yes", np.nan]])
def test_arrays(form, y):
    X = [[1, 0, 0], [0, 2, 0], [3, 4, 0]]
    data = in_memory((form(X), y))
    assert sparse.issparse(data.X) == (form is sparse.coo_matrix) and data.names == ["0", "1", "2"]
    assert dense(data.X).tolist() == X[:2] and data.y.tolist() == [0, 1]
    (rows,) = data.schema.read(DataSpec(InMemory(form(X))), False, 1)
    assert dense(rows.X).tolist() == X and rows.labels is None


def test_an_array_with_gaps_is_a_table():
    X = np.array([[1, np.nan], [2, 5]])
    data = in_memory((X, [0, 1]), test=InMemory((X, [1, 0])))
    (rows,) = data.schema.read(DataSpec(InMemory(X)), False, 1)
    assert values(data.X) == values(data.test_X) == values(rows.X) == [[1, None, 1], [2, 5, 0]]
    for value, message in [((sparse.csr_array(X), [0, 1]), "NaN"), ((X, [0]), "one label a row"), (X, "no labels")]:
        with pytest.raises(InputError, match=message):
            in_memory(value)
