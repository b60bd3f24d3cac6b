import io
import sys

import numpy as np
import pandas
import pytest

from lrexp.data import dataset
from lrexp.data.guess import guess
from lrexp.data.spec import DataSpec
from tests.support import dense, write, write_libsvm
from tests.test_table_files import DENSE_ARFF, SPARSE_ARFF

ROWS = 200
RNG = np.random.default_rng(0)
NOISE, CLASSES = RNG.normal(size=ROWS).round(3), RNG.integers(0, 2, ROWS)
SENTENCES = [f"we met at {i} and it was good" for i in range(ROWS)]


def guessed(columns, header=True, real_target=None, **keys):
    pandas.DataFrame(columns).to_csv("d.csv", index=False, header=header)
    result = guess(DataSpec("d.csv", **keys), real_target, 1)
    again = dataset.load(result.spec, not result.dataset.classes)
    assert again.names == result.dataset.names and (again.y == result.dataset.y).all()
    return result


def test_the_label():
    numbers = {"a": CLASSES * 2.0 - 1, "b": NOISE, "c": NOISE[::-1]}
    assert guessed(numbers, header=False).spec.label == "column1"
    assert guessed(numbers, header=False, real_target=True).spec.label == "column3"
    assert guessed(numbers).spec.label == "c" and guessed(numbers, header=False, label="2").spec.label == "column2"
    assert guessed({"x": NOISE, "won": CLASSES, "checked": "yes"}).spec.label == "won"
    assert guessed({"target": CLASSES, "x": NOISE}).spec.label == "target"
    assert guessed({"x": NOISE, "won": CLASSES, "on": pandas.date_range("2020", periods=ROWS)}).date_columns == ["on"]


@pytest.mark.parametrize("text", [SENTENCES, [f"房间很大，早餐不错{i}" for i in range(ROWS)]])
def test_free_text_in_the_last_column(text):
    result = guessed({"kind": np.where(CLASSES, "spam", "ham"), "message": text}, header=False)
    assert (result.spec.label, result.spec.text, set(result.reasons)) == ("column1", ("column2",), {"label", "text"})


def test_row_ids_and_names_are_dropped():
    columns = {"first": np.delete(np.arange(ROWS + 1), 30), "name": [f"Smith{i}, Mr. Owen Harris" for i in range(ROWS)]}
    columns |= {"userId": np.where(np.arange(ROWS) == 5, np.nan, RNG.permutation(ROWS) * 7)}
    columns |= {"answer": np.where(CLASSES, "I do not agree at all", "I agree with all of it"), "y": CLASSES}
    result = guessed(columns)
    assert (result.spec.drop, result.spec.text) == (("first", "name", "userId"), ())
    assert "'name': mostly distinct text" in result.reasons["drop"]


@pytest.mark.parametrize(
    ("name", "distinct", "is_group"),
    [
        ("patient_id", 40, True),
        ("id", 40, True),
        ("zip", 40, False),
        ("category_id", 40, False),
        ("store_id", 4, False),
    ],
)
def test_an_id_that_repeats_is_a_group(name, distinct, is_group):
    result = guessed({name: np.arange(ROWS) % distinct, "x": NOISE, "y": CLASSES})
    assert (result.spec.group == name) == (result.dataset.groups is not None) == is_group


@pytest.mark.parametrize(
    ("y", "is_real"),
    [
        (RNG.gamma(9, 1.1, 4000).round(), True),
        (np.arange(165) % 15, False),
        (RNG.integers(0, 26, 4000), False),
        (RNG.choice(20, 4000, p=RNG.dirichlet(np.full(20, 0.5))), False),
    ],
)
def test_a_quantity_is_a_real_target(y, is_real):
    columns = {"x": np.resize(NOISE, len(y)), "y": y}
    assert (not guessed(columns).dataset.classes) == is_real and guessed(columns, real_target=False).dataset.classes


def test_the_spec_of_a_wide_table_stays_small():
    columns = {f"a long name for column {j}": [f"v{i}x{j}" for i in range(10)] for j in range(1000)}
    result = guessed({"x": NOISE[:10], **columns, "y": [0, 1] * 5})
    assert result.spec.drop == ("2-1001",) and len(result.reasons["drop"]) < 200


def test_lists_and_bytes_are_dropped():
    pandas.DataFrame({"x": [0.5, 2], "tags": [[1], [2]], "blob": [b"\xff", b""], "y": [0, 1]}).to_parquet("d.parquet")
    assert guess(DataSpec("d.parquet"), None, 1).spec.drop == ("tags", "blob")


def kept(path, places, **keys):
    return b"".join(guess(DataSpec(path, **keys), None, 1, keep_copy=True).keeping(np.array(places), 1))


def test_keeping_a_table_from_a_pipe(monkeypatch):
    content = b'k;a;b;y\n07;1;"x;z";0\n08;5;w;1\n09;2;w;\n'
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert kept("-", [1], id=("k",)) == b'k;b;y\n07;"x;z";0\n08;w;1\n09;w;\n'


def test_keeping_parquet_keeps_its_categories():
    pandas.DataFrame({"x": NOISE, "zip": pandas.Categorical(CLASSES), "y": CLASSES}).to_parquet("d.parquet")
    assert guess(DataSpec(write("e", kept("d.parquet", [1]))), None, 1).dataset.names == ["zip=0", "zip=1", "zip=?"]


def test_keeping_libsvm_and_arff():
    assert kept(write_libsvm("d", [[1, 2, 3], [4, 0, 6]], [0, 1]), [2, 0]) == b"0 1:1 3:3\n1 1:4 3:6\n"
    write("d.arff", SPARSE_ARFF + "{0 2, 2 0.5}\n{1 1,3 'q r'}\n")
    data = dataset.load(DataSpec(write("e", kept("d.arff", [2, 1]))), False)
    assert (data.names, dense(data.X).tolist(), data.y.tolist()) == (["b", "c"], [[0, 0.5], [1, 0]], [0, 1])
    data = dataset.load(DataSpec(write("e", kept(write("d.arff", DENSE_ARFF), [2]))), False)
    assert data.names == ["job=head, chef", "job=it's", "job=NA", "job=?"]
