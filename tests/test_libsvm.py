import bz2
import gzip
import lzma

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from lrexp import InputError, limits
from lrexp.data import source
from tests import fuzz_scanner
from tests.support import dense, load, run, synthetic, write, write_libsvm

CLEAN = "1 1:0.5 3:-2\n-1 2:1e-3\n1\n-1 1:7 2:8 3:9\n"
VARIANTS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(" ", "\t"),
    "blank lines": "\n  \n" + CLEAN.replace("\n", " \n\n"),
    "no final newline": CLEAN.strip(),
    "comments": "# a title, with 1:2\n" + CLEAN.replace("\n", " # 9:9 é\n"),
    "qid": CLEAN.replace("-1 ", f"-1 qid:{10**30} "),
    "label spellings": "+1 1:0.5 3:-2\n-1.0 2:1e-3\n1.0\n-1 1:7 2:8 3:9\n",
    "unsorted": CLEAN.replace("1:7 2:8 3:9", "3:9 1:7 2:8"),
    "explicit zeros": CLEAN.replace("2:1e-3", "1:0 2:1e-3 99:0.0"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("block_bytes", [16, 1 << 20])
@pytest.mark.parametrize("variant", VARIANTS)
def test_ordinary_forms(monkeypatch, variant, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    data = load(write("d", VARIANTS[variant]), format="libsvm" if block_bytes == 16 else None)
    assert dense(data.X).tolist() == [[0.5, 0, -2], [0, 0.001, 0], [0, 0, 0], [7, 8, 9]]
    assert (data.classes, data.y.tolist(), data.names) == (["-1", "1"], [1, 0, 1, 0], ["1", "2", "3"])


def test_zero_one_rows():
    data = load(write("d", "1 0 5\r\n0\n0 7 5 5\n"))
    assert (data.schema.format, data.names, dense(data.X).tolist()) == (
        "0-1",
        ["0", "5", "7"],
        [[1, 1, 0], [0, 0, 0], [0, 1, 1]],
    )


def test_huge_ids_and_a_test_file_with_other_features():
    data = load(
        write("d", f"1 2:1 {2**40}:2\n0 {2**63 - 1}:3\n"), test=write("t", f"0 1:9 {2**40}:4 {2**41}:9\n1 2:5\n")
    )
    assert data.names == ["2", str(2**40), str(2**63 - 1)]
    assert dense(data.test_X).tolist() == [[0, 4, 0], [5, 0, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1:1\n0 2:1 1:2 2:3\n", "d:2: feature 2 appears twice"),
        ("1 1:1\n\n0 4:\n", "d:3: '4:' has no value"),
        ("1 1:nan\n0 1:1\n", "d:1: the value in '1:nan' is not a finite"),
        ("1 1:1\n0 1:1e999\n", "d:2: the value in '1:1e999' is not a finite"),
        ("1 1:0,5\n0 1:1\n", "d:1: the value in '1:0,5'"),
        ("0 1:1\n1,2 1:1\n", "d:2: '1,2' gives several labels"),
        ("1 1:1\n2:1 3:1\n", "d:2: the row starts with '2:1' and has no label"),
        ("1 1:1\n0 -2:1\n", "d:2: '-2:1' is not id:value"),
        (f"1 1:1\n0 {2**63}:1\n", "d:2: the id .* above the limit"),
        ("1 1:1\n1.0 2:1\n", "d:1: every row has the label 1"),
        ("", "d:1: the file has no rows"),
        ("# nothing\n\n", "d:1: the file has no rows"),
        ("1 2 3\n0 4\n1 5.5\n0 1 2 3\n", "d:3: '5.5' is not a whole-number feature id"),
        ("25 3 3 1\n31 0 7 0\n", "d:1: .* may be 0-1 rows or a table"),
        (gzip.compress(CLEAN.encode())[:-9], "d: cannot be read: the file is damaged"),
        (CLEAN.encode("utf-16"), "d:1: .* set data.encoding"),
    ],
)
def test_refusals(content, message):
    with pytest.raises(InputError, match=f"^{message}"):
        load(write("d", content))


def test_plain_numbers_are_a_table_and_never_zero_one():
    content = write("d", "1.0 5.55 6.95\n0.0 1.25 3.5\n")
    assert dense(load(content, label="1").X).tolist() == [[5.55, 6.95], [1.25, 3.5]]
    with pytest.raises(InputError, match=r"d:1: '5\.55' is not a whole-number"):
        load(content, format="0-1")


def test_a_large_file_matches_scikit_learn_and_counts_its_lines(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 50_000)
    file = write_libsvm("d", *synthetic(rows=3000, features=40, density=0.25))
    assert (dense(load(file).X) == dense(load_svmlight_file(file)[0])).all()
    with open(file, "a") as more:
        more.write("1 x\n")
    with pytest.raises(InputError, match="d:3001:"):
        load(file)


def test_an_endless_line_is_refused():
    with pytest.raises(InputError, match="d:2: the line is longer than the limit"):
        load(write("d", gzip.compress(b"1 1:1\n" + b"1" * (limits.LINE_BYTES + 1), 1)))


def test_too_many_classes():
    with pytest.raises(InputError, match="model: ridge"):
        load(write_libsvm("d", *synthetic(classes=0)))
    with pytest.raises(InputError, match="limit of 1,000 classes"):
        load(write("d.csv", "x,y\n" + "".join(f"1,c{k}\n" for k in range(1001))))


@pytest.mark.parametrize("names", ["a\nb b\nc\n", "3 c\n1 a\n2: b b\n"])
def test_feature_names(names):
    assert load(write("d", CLEAN), names=write("n", names)).names == ["a", "b b", "c"]


def test_a_fold_file_of_the_wrong_length():
    with pytest.raises(InputError, match="f: 2 fold ids for 4 rows"):
        run(data=write("d", CLEAN), folds=write("f", "1\n2\n"))


def test_fuzzing_finds_no_difference():
    tried, valid = fuzz_scanner.fuzz(0, lambda count: count < 10_000)
    assert 0.3 * tried < valid < 0.8 * tried


def test_seventeen_digit_values_stay_in_the_compiled_loop(monkeypatch):
    X = np.random.default_rng(0).normal(size=(500, 20))
    monkeypatch.delattr("lrexp.data.libsvm.reader._float")
    assert (load(write_libsvm("d", X, np.arange(500) % 2)).X == X).all()
