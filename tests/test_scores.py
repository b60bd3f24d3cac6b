"""Scores and searches against scipy, scikit-learn, their papers' formulas and exhaustive search."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import sparse, special, stats
from sklearn import feature_selection
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mutual_info_score

from lrexp.selectors import scores
from lrexp.selectors.merit import log_tail
from lrexp.selectors.registry import SELECTORS
from lrexp.selectors.training import Training
from tests.support import dense, labels, rows_of, run, synthetic


def on_all_rows(data, **config):
    return run(data={"train": data, "test": data, **config.pop("keys", {})}, **config)


def kept(data, selector, keep, **config):
    return on_all_rows(data, selector=selector, keep=keep, **config).selected["feature"]


def pearson(a, b):
    return stats.chi2_contingency(stats.contingency.crosstab(a, b).count, correction=False)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3, 6])
def test_scores_match_scipy_and_scikit_learn(classes, store):
    """343 rows make seven bins. The other features have few values, or are mostly 0."""
    rng, (X, _) = np.random.default_rng(0), synthetic(343, 6)
    y = np.argsort(np.argsort(X.sum(axis=1) + rng.normal(size=343))) * classes // 343
    A = np.column_stack([X[:, :2], X[:, 2].round().clip(-2, 2), X[:, 3] > 0, X[:, 4] * (abs(X[:, 4]) > 2.2)])
    cells = [pd.qcut(A[:, 0], 7).codes, pd.qcut(A[:, 1], 7).codes, A[:, 2], A[:, 3], np.sign(A[:, 4])]
    training = Training(store(A), y, labels(classes))
    found = scores.chi2_pearson.function(training)
    for place, k in enumerate(range(classes == 2, classes)):
        tests = [pearson(own, y == k) for own in cells]
        np.testing.assert_allclose(found.values[:, place], [test.statistic for test in tests])
        np.testing.assert_allclose(found.merit(column=place), [-np.log(test.pvalue) for test in tests])
        counts = feature_selection.chi2(abs(A), y == k)[0]
        np.testing.assert_allclose(scores.chi2_counts.function(training)[:, place], counts)
    information = [mutual_info_score(own.astype(int), y) for own in cells]
    np.testing.assert_allclose(scores.mutual_information.function(training).values[:, 0], information)
    np.testing.assert_allclose(scores.f_test.function(training).values[:, 0], feature_selection.f_classif(A, y)[0])


def test_regression_f():
    X, y = synthetic(classes=0)
    found = scores.f_test.function(Training(X, y, []))
    np.testing.assert_allclose(found.values[:, 0], feature_selection.f_regression(X, y)[0])


def test_log_tail_is_exact_where_the_chance_underflows():
    x = np.array([1e-9, 0.1, 5, 300, 1400, 5000, 1e6])
    np.testing.assert_allclose(log_tail(x, np.ones(7)), np.log(2) + special.log_ndtr(-np.sqrt(x)), rtol=1e-8)
    for half in (1, 5, 200):  # for even degrees the tail is a Poisson sum
        theirs = special.logsumexp(stats.poisson.logpmf(np.arange(half), x[:, None] / 2), axis=1)
        np.testing.assert_allclose(log_tail(x, np.full(7, 2 * half)), theirs, rtol=1e-8, atol=1e-12)


def test_text_criteria_match_their_papers():
    rng, y = np.random.default_rng(0), (np.arange(400) < 100) * 1
    X = rng.poisson(rng.uniform(0.1, 1, 12) * np.exp(np.outer(y, rng.normal(size=12)))) * 1.0
    X[y == 0, 0] = 0
    ranks = on_all_rows((X, y), selector=["bns", "odds-ratio", "document-frequency"]).ranks
    hits, alarms = (X[y == 1] > 0).mean(axis=0), (X[y == 0] > 0).mean(axis=0)
    z = [stats.norm.ppf(np.clip(rate, 0.0005, 0.9995)) for rate in (hits, alarms)]
    np.testing.assert_allclose(ranks["bns"], abs(z[0] - z[1]))
    odds = special.logit(hits) - special.logit(np.where(alarms, alarms, 1 / 400**2))
    np.testing.assert_allclose(ranks["log_odds_ratio"], odds)
    np.testing.assert_allclose(ranks["document_frequency"], (X > 0).sum(axis=0))


@pytest.mark.parametrize("always", [[], [7]])
def test_mrmr_matches_its_paper(always):
    X, y = synthetic(features=10, classes=3)
    X, chosen = np.sign(X.round()).astype(int), list(always)

    def merit(j):
        return mutual_info_score(X[:, j], y) - np.mean([mutual_info_score(X[:, j], X[:, k]) for k in chosen] or [0])

    for _ in range(6):
        chosen.append(max(set(range(10)) - set(chosen), key=merit))
    assert kept((X, y), "mrmr", 6, always=always or None) == list(map(str, chosen))


def shop(rows=300, classes=2):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"age": rng.normal(40, 9, rows), "noise": rng.normal(size=rows), "sex": rng.choice(["f", "m"], rows)}
    )
    frame = frame.assign(job=rng.choice(list("abcde"), rows), town=rng.choice(list("pqrstuvw"), rows))
    z = (frame.age - 40) / 6 + 3 * frame.job.isin(["a", "b"]) + rng.logistic(size=rows) / 2
    return frame.assign(y=pd.qcut(z, classes).cat.codes if classes else z)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_column_scores_as_its_whole_table(classes):
    frame = shop(classes=classes)
    result = on_all_rows(frame, unit="column", selector=["chi2", "mutual-information"])
    for row in (row for row in result.of_shown_fit(result.ranks, 0) if row["feature"] in ("sex", "job", "town")):
        test = pearson(frame[row["feature"]].to_numpy(str), frame.y)
        assert [row["chi2"], row["chi2_df"], row["chi2_p"]] == pytest.approx([test.statistic, test.dof, test.pvalue])
        assert row["mutual_information"] == pytest.approx(mutual_info_score(frame[row["feature"]], frame.y))


def test_a_columns_f_is_that_of_a_regression_on_it():
    frame = shop(classes=0)
    for row in on_all_rows(frame, unit="column", model="ridge", selector="f-test").ranks:
        assert row["f_test"] == pytest.approx(smf.ols(f"y ~ {row['feature']}", frame).fit().fvalue)


def test_a_columns_weight_is_the_spread_of_its_share_of_the_score():
    frame = shop()
    X = pd.get_dummies(frame.drop(columns="y"), dtype=float)
    shares = X * LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, frame.y).coef_[0]
    found = on_all_rows(frame, unit="column").ranks.where({"feature": "job"})[0]["weight"]
    assert found == pytest.approx(shares.filter(like="job_").sum(axis=1).std(ddof=0), rel=1e-3)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("score", [scores.chi2_pearson, scores.mutual_information], ids=lambda score: score.name)
def test_on_noise_continuous_and_binary_features_rank_alike(score, classes):
    rng = np.random.default_rng(0)
    X = np.hstack([rng.normal(size=(600, 1500)), rng.random((600, 1500)) < 0.4])
    places = stats.rankdata(score.function(Training(X, np.arange(600) % classes, labels(classes))).merit()) / 3000
    assert places[:1500].mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("selector", ["chi2", "mutual-information"])
def test_a_feature_that_separates_a_rare_class_ranks_first(selector):
    rng, y = np.random.default_rng(0), (np.arange(2000) < 40) * 1
    flags = rng.random((2000, 4)) < np.where(y, 0.8, 0.05)[:, None]
    assert kept((np.column_stack([flags, rng.random(2000) + 2 * y]), y), selector, 1) == ["4"]


@pytest.mark.parametrize("selector", ["chi2", "mutual-information", "bns", "document-frequency", "mrmr"])
def test_a_tie_at_the_cut_does_not_depend_on_the_order_of_columns(selector):
    """All columns have their rows in one order, so that every count in a table is the same."""
    X, y = synthetic(features=1)
    frame = pd.DataFrame({f"x{k}": np.exp(k * X[:, 0]) for k in (1, 2, 3, 4)})
    found = [kept(frame[names].assign(y=y), selector, 2) for names in (list(frame), list(frame)[::-1])]
    assert found == [["x1", "x2"]] * 2


@pytest.mark.parametrize("transform", ["none", "standardize", "bins(3)"])
def test_storage_changes_nothing(transform):
    X, y = synthetic(150, 6, classes=3, density=0.5)
    X = dense(X) * np.column_stack([np.ones((150, 4)), np.arange(150) % 7 == 0, np.arange(150) % 3 == 0])
    config = {"selector": ["none", *SELECTORS], "keep": 2, "transform": transform, "folds": 2, "repeats": 1}
    first, second = (run(data=(store(X), y), **config) for store in (np.asarray, sparse.csr_array))
    assert first.selected["feature"] == second.selected["feature"]
    assert first.accuracy["log_loss"] == pytest.approx(second.accuracy["log_loss"], abs=1e-4)


@pytest.mark.parametrize("selector", [name for name in SELECTORS if not name.startswith("chi2-")])
def test_whole_columns_and_those_always_kept(command, selector):
    frame = shop()
    frame.to_csv("d.csv", index=False)
    config = {"unit": "column", "always": "noise", "transform": "standardize(numeric)", "selector": selector}
    arms = on_all_rows("d.csv", **config, keep="auto").accuracy
    assert arms["keep"] == [1, 2, 3, 4] and arms["columns"] == [2, 3, 4, 5] and arms["features"][-1] == 17
    names = kept("d.csv", **config, keep=2)
    assert names[0] == "noise" and len(names) == 3
    if selector not in ("random", "document-frequency", "bns", "odds-ratio"):  # those ask only what is present
        assert set(names) == {"noise", "age", "job"}
    options = "--keep=2", "--set=always=noise", "--set=transform=standardize(numeric)"
    assert set(rows_of(command("select", selector, "d.csv", *options).stdout)[0]) == {*names, "y"}


def test_nothing_may_be_left_to_choose():
    X, y = synthetic(features=2)
    assert set(on_all_rows((X, y), selector=list(SELECTORS), keep="auto", always=[0, 1]).accuracy["features"]) == {2}


def cost(X, y, classes):
    if not classes:
        model = Ridge().fit(X, y)
        return np.square(y - model.predict(X)).sum() + np.square(model.coef_).sum()
    model = LogisticRegression(solver="newton-cholesky").fit(X, y)
    return 2 * log_loss(y, model.predict_proba(X), normalize=False) + np.square(model.coef_).sum()


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_best_subset_matches_exhaustive_search(classes, store):
    """The last feature is the best alone, being a noisy sum of those that matter, but is not among the best three."""
    rng = np.random.default_rng(classes)
    X = (rng.normal(size=(300, 7)) + 0.5 * rng.normal(size=(300, 1))) * (rng.random((300, 7)) < 0.6)
    z = X[:, :3] @ [1.2, 1, 0.8]
    X[:, 6], y = z + rng.normal(size=300), z + 0.5 * rng.normal(size=300)
    y, model = (pd.qcut(y, classes).codes, "logistic") if classes else (y, "ridge")
    swept = on_all_rows((store(X), y), selector="best-subset", keep=[1, 2, 3, 4], model=model).selected
    for size in (1, 2, 3, 4):
        best = min(combinations(range(7), size), key=lambda own: cost(X[:, own], y, classes))
        alone = kept((store(X), y), "best-subset", size, model=model)
        assert alone == swept.where({"keep": size})["feature"] and sorted(map(int, alone)) == list(best)
        assert size != 1 or best == (6,)
        assert size != 3 or best == (0, 1, 2)


@pytest.mark.parametrize("selector", ["best-subset", "l1", "mrmr", "rfe"])
def test_a_large_size_in_a_sweep_equals_that_size_alone(selector):
    data, sizes = synthetic(features=90), [5, 32, 36, 70]
    swept = on_all_rows(data, selector=selector, keep=sizes).accuracy["log_loss"]
    alone = [on_all_rows(data, selector=selector, keep=size).accuracy[0]["log_loss"] for size in sizes]
    assert swept == pytest.approx(alone, abs=1e-5)
