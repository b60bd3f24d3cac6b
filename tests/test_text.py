"""Free text, from `init` to `predict`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline

import lrexp
from tests.support import rows_of, run, write


def messages(rows=200):
    rng, y = np.random.default_rng(0), np.arange(rows) % 2
    words, shares = [f"word{k}" for k in range(300)], 1 / np.arange(1, 301)
    texts = [
        [*rng.choice(words, 9, p=shares / shares.sum()), "prize" if rng.random() < 0.05 + 0.9 * k else "ok"] for k in y
    ]
    return pd.DataFrame(
        {"body": [" ".join(rng.permutation(text)) for text in texts], "y": np.array(["ham", "spam"])[y]}
    )


@pytest.mark.parametrize(
    ("settings", "peer"),
    [
        ({}, CountVectorizer(binary=True)),
        ({"terms": "counts", "ngrams": 2}, CountVectorizer(ngram_range=(1, 2))),
        ({"terms": "presence", "min_rows": 3}, CountVectorizer(binary=True, min_df=3)),
        ({"terms": "tf-idf"}, TfidfVectorizer()),
        ({"terms": "tf-idf", "min_rows": 2, "ngrams": 2}, TfidfVectorizer(min_df=2, ngram_range=(1, 2))),
    ],
)
def test_each_split_learns_its_own_words_as_scikit_learn_does(settings, peer):
    frame, folds = messages(), np.arange(200) % 5
    np.savetxt("folds", folds, "%d")
    ours = run(data={"train": frame, "text": "body"}, folds="folds", **settings).splits["log_loss"]
    model = make_pipeline(peer, LogisticRegression(tol=1e-10))
    theirs = cross_val_score(model, frame.body, frame.y, cv=PredefinedSplit(folds), scoring="neg_log_loss")
    assert ours == pytest.approx(-theirs, abs=1e-5)


@pytest.mark.parametrize("terms", ["presence", "tf-idf"])
def test_a_word_seen_only_in_held_out_rows_changes_no_model(terms):
    frame, folds = messages(), np.arange(200) % 5
    np.savetxt("folds", folds, "%d")
    marked = frame.assign(body=frame.body + np.where((folds == 0) & (frame.y == "spam"), " aardvark aaa aab", ""))
    config = {
        "folds": "folds",
        "terms": terms,
        "selector": ["none", "chi2", "centered-weight", "random"],
        "keep": "10%",
    }
    plain, other = (
        run(data={"train": own, "text": "body"}, **config).splits.where({"fold": 1}) for own in (frame, marked)
    )
    assert other["features"] == plain["features"] and other["log_loss"] == pytest.approx(plain["log_loss"], abs=1e-5)


def test_words_are_kept_and_raw_text_is_predicted(command):
    messages().to_csv("d.csv", index=False)
    command("run", write("c.yaml", command("init", "d.csv", "--set=keep=[1, 5]", "--set=repeats=1").stdout))
    assert Path("results/c/kept.txt").read_text().split()[0] in ("body:prize", "body:ok")
    predicted = command("predict", "results/c", input='body\n"A PRIZE, for you!"\n"Ok, until then"\n').stdout
    assert [row["prediction"] for row in rows_of(predicted)] == ["spam", "ham"]
    assert lrexp.load("results/c").predict(pd.DataFrame({"body": ["a prize", "ok"]})).tolist() == ["spam", "ham"]
