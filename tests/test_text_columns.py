import random

import numpy as np
import pandas
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from lrexp import InputError
from lrexp.data import dataset
from lrexp.data.guess import guess
from lrexp.data.spec import DataSpec, InMemory
from lrexp.data.tables import words
from tests.support import dense, load, write


def of_documents(documents, ngrams=1):
    frame = pandas.DataFrame({"t": documents, "y": np.arange(len(documents)) % 2})
    return dataset.load(DataSpec(InMemory(frame), text=("t",)), False, 2, ngrams)


def read(schema, path):
    return list(schema.read(DataSpec(path), False, 1))


@pytest.mark.parametrize("ngrams", [1, 2])
@pytest.mark.parametrize("alphabet", ["abAB_1  .\n'", "aéÉİßΣσж한٣²\u0301😀𐐀\0  -"])
def test_counts_equal_scikit_learns(alphabet, ngrams, monkeypatch):
    monkeypatch.setattr(words, "_CHUNK_CHARACTERS", 500)
    rng = random.Random(0)
    documents = ["".join(rng.choices(alphabet, k=rng.randint(0, 40))) for _ in range(300)]
    data, reference = of_documents(documents, ngrams), CountVectorizer(ngram_range=(1, ngrams))
    assert (dense(data.X) == dense(reference.fit_transform(documents))).all() and data.X.has_sorted_indices
    assert data.schema.fields[0].levels == reference.get_feature_names_out().tolist()
    (rows,) = data.schema.read(DataSpec(InMemory(pandas.DataFrame({"t": [d[::-1] for d in documents]}))), False, 1)
    assert (dense(rows.X) == dense(reference.transform([d[::-1] for d in documents]))).all()


def test_chinese_and_japanese_give_characters_and_pairs():
    data = of_documents(["房间很大，很大WiFi ok", "すし"], ngrams=2)
    counts = [{name[2:]: n for name, n in zip(data.names, row) if n} for row in dense(data.X)]
    once = dict.fromkeys(["房", "间", "房间", "间很", "wifi", "ok", "wifi ok"], 1)
    assert counts == [once | {"很": 2, "大": 2, "很大": 2}, {"す": 1, "し": 1, "すし": 1}]


def test_text_beside_other_columns():
    file = write("d.csv", "x,t,c,y\n1,Red red car,a,0\n,NA,b,1\n")
    data = load(file, text=("t",), test=write("t.csv", "y,c,t,x\n0,b,blue car,7\n"))
    assert data.names == ["x", "x=?", "t:car", "t:red", "c=a", "c=b", "c=?"]
    assert dense(data.X)[0].tolist() == [1, 0, 1, 2, 1, 0, 0] and dense(data.test_X).tolist() == [[7, 0, 1, 0, 0, 1, 0]]
    (rows,) = data.schema.read(DataSpec(write("t.csv", "x\n3\n")), False, 1, needed=[0])
    assert dense(rows.X).tolist() == [[3, 0, 0, 0, 0, 0, 0]]


def test_a_folder_for_each_class():
    for name, text in {"ham/2.txt": "see you", "ham/10.txt": "you", "spam/1": "win\nwin", "ham/.hidden": "no"}.items():
        write(f"mail/{name}", text)
    data = load("mail", test="mail")
    assert (data.names, data.classes) == (["text:see", "text:win", "text:you"], ["ham", "spam"])
    assert dense(data.X).tolist() == dense(data.test_X).tolist() == [[1, 0, 1], [0, 0, 1], [0, 2, 0]]
    write("new/a.txt", "win, you")
    for path in (
        "new",
        write("t.csv", 'id,text\n1,"win, you"\n'),
        write("t", "text\nwin you\n"),
        write("u", "win, you\n"),
    ):
        (rows,) = read(data.schema, path)
        assert dense(rows.X).tolist() == [[0, 1, 1]] and rows.labels is None
    assert read(data.schema, "new")[0].ids == {"file": ["a.txt"]}
    with pytest.raises(InputError, match="no subfolders"):
        load("new")
    with pytest.raises(InputError, match="spam/2: this is not utf-8"):
        load(write("mail/spam/2", b"caf\xe9").partition("/")[0])


def test_a_model_of_one_text_column_takes_its_table_or_lines():
    schema = load(write("d.tsv", "ham\tsee you\nspam\twin it\n" * 3), label="1", text=("2",)).schema
    (table,), (lines,) = read(schema, write("t", "spam\twin\n")), read(schema, write("u", "win\n"))
    assert dense(table.X).tolist() == dense(lines.X).tolist() == [[0, 0, 1, 0]] and table.labels.tolist() == ["spam"]


@pytest.mark.parametrize(("name", "reference"), [("sms.tsv", 0.9833), ("hotel_reviews_zh.csv.gz", 0.8899)])
def test_accuracy_on_real_text(outside, name, reference):
    data = guess(DataSpec(str(outside / "public" / name)), None, 2).dataset
    folds = PredefinedSplit(np.arange(len(data.y)) % 5)
    accuracy = (cross_val_predict(LogisticRegression(max_iter=1000), data.X.sign(), data.y, cv=folds) == data.y).mean()
    print(name, accuracy)
    assert accuracy >= reference - 0.003
