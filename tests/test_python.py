"""lrexp from Python: data in memory, `load` and `Selector`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import lrexp
from tests.support import run, synthetic


def test_dir_lists_the_api():
    assert dir(lrexp) == ["InputError", "Selector", "compare", "load", "report", "run"]
    assert all(callable(getattr(lrexp, name)) for name in dir(lrexp))


def test_every_kind_of_frame_equals_its_file():
    X, y = synthetic(features=3)
    columns = {"a": X[:, 0].tolist(), "b": [None if x > 1 else x for x in X[:, 1].tolist()]}
    columns |= {"c": ["hi" if x > 0 else "lo" for x in X[:, 2]], "y": ["yes" if k else "no" for k in y]}
    pd.DataFrame(columns).to_csv("d.csv", index=False)
    file = lrexp.run({"data": "d.csv", "repeats": 1})
    model = lrexp.load("results/d")
    for frame in (pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)):
        assert run(data=frame, repeats=1).accuracy[0] == pytest.approx(file.accuracy[0])
        np.testing.assert_allclose(model.predict_proba(frame), model.predict_proba("d.csv"))
    pair = pd.DataFrame(columns).drop(columns="y"), columns["y"]
    assert run(data=pair, repeats=1).accuracy[0] == pytest.approx(file.accuracy[0])
    assert model.classes == ["no", "yes"] and np.mean(model.predict("d.csv") == columns["y"]) > 0.7


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("names", [[3, 5, 7], ["a", "b", "c"], [False, True]])
def test_a_loaded_model_predicts_as_scikit_learn_does(store, names):
    X, y = synthetic(classes=len(names))
    y, before = np.array(names)[y], X.copy()
    lrexp.run({"name": "m", "data": (store(X), y), "folds": 2, "repeats": 1})
    model, peer = lrexp.load("results/m/model.npz"), LogisticRegression(tol=1e-10, max_iter=999).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(store(X)), peer.predict_proba(X), atol=2e-4)
    assert model.predict(store(X)).tolist() == peer.predict(X).tolist() and (before == X).all()
    with pytest.raises(lrexp.InputError, match="8"):
        model.predict(store(X[:, :5]))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("selector", ["chi2", "best-subset", "weight-threshold"])
def test_the_selector_passes_scikit_learns_checks(selector):
    check_estimator(lrexp.Selector(selector))


def test_the_selector_in_a_grid_search():
    X, y = synthetic(features=12)
    ours = GridSearchCV(make_pipeline(lrexp.Selector("f-test"), LogisticRegression()), {"selector__keep": [1, 3, 8]})
    theirs = GridSearchCV(make_pipeline(SelectKBest(f_classif), LogisticRegression()), {"selectkbest__k": [1, 3, 8]})
    assert ours.fit(X, y).cv_results_["mean_test_score"] == pytest.approx(
        theirs.fit(X, y).cv_results_["mean_test_score"]
    )


def test_the_selector_keeps_names_and_takes_real_targets():
    X, y = synthetic(classes=0)
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    theirs = SelectKBest(f_regression, k=2).fit(frame, y).get_feature_names_out()
    ours = lrexp.Selector("f-test", 2, {"always": "h"}).set_output(transform="pandas").fit_transform(frame, y)
    assert list(ours) == [*theirs, "h"]
    assert len(lrexp.Selector("forward", "25%").fit(X, y > 0).kept_) == 2
