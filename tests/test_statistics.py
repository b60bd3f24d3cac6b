from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as peer
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from lrexp.evaluation import metrics, statistics
from lrexp.evaluation.metrics import METRICS, Predictions
from tests.support import run, synthetic, write_libsvm


@pytest.mark.parametrize(("a", "b", "p"), [(121, 59, 4.4344492637555e-6), (6, 16, 0.05247879), (0, 0, 1)])
def test_mcnemar(a, b, p):
    assert statistics.mcnemar(a, b) == pytest.approx(p, rel=1e-7)


def test_mcnemar_on_large_counts():
    assert statistics.mcnemar(50_000, 51_000) == pytest.approx(stats.binomtest(50_000, 101_000).pvalue, rel=1e-7)


def test_holm():
    p = np.array([0.5, 0.003, 0.32, 0.054, 0.0003])
    assert statistics.holm(p) == pytest.approx([0.64, 0.012, 0.64, 0.162, 0.0015])
    p = np.random.default_rng(0).random(40) ** 4
    assert statistics.holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_stability():
    assert statistics.stability(np.array([3, 3, 0]), 3, 3) == 1
    assert statistics.stability(np.array([2, 2, 2]), 3, 3) == pytest.approx(-0.5)
    assert np.isnan([statistics.stability(np.full(3, count), 3, 3) for count in (0, 3)]).all()


def test_the_corrected_t():
    differences = stats.zscore(np.random.default_rng(0).normal(size=100), ddof=1) + 0.2611
    assert stats.ttest_1samp(differences, 0).statistic == pytest.approx(2.611)
    evidence = statistics.CrossValidated(np.array([differences, np.zeros(100)]), 10 / 90, 0)
    found = evidence.differences(np.array([0]), np.array([1]))
    assert stats.t.isf(found.p / 2, 99) == pytest.approx(0.750, abs=5e-4)
    assert found.high - found.delta == pytest.approx(stats.t.ppf(0.975, 99) * 0.2611 / 0.750, rel=1e-3)


def test_equal_results_on_a_few_rows_prove_nothing():
    found = statistics.CrossValidated(np.ones((2, 5)), 0.25, 1 / 4).differences(np.array([0]), np.array([1]))
    assert found.low < -0.1 and found.p == 1


def test_accuracy_on_a_test_file():
    right = np.array([[1] * 121 + [0] * 59 + [1] * 300, [0] * 121 + [1] * 59 + [1] * 300], bool)
    evidence = statistics.RowsRight(np.packbits(right, axis=1), 480)
    np.testing.assert_allclose(evidence.intervals(), proportion_confint(right.sum(axis=1), 480, method="wilson"))
    found = evidence.differences(np.array([0]), np.array([1]))
    assert found.p == pytest.approx(4.4344492637555e-6) and found.delta == 62 / 480
    wald = 1.96 * np.std(right[0] * 1.0 - right[1]) / np.sqrt(480)
    assert (found.high - found.low) / 2 == pytest.approx(wald, rel=0.02)


def predictions(classes, rows=400, seed=0):
    truth = np.random.default_rng(9).integers(classes, size=rows)
    noise = np.random.default_rng(seed).normal(size=(rows, classes))
    P = special.softmax((np.eye(classes)[truth] + noise).round(), axis=1)  # rounding makes ties
    return Predictions(truth, P.argmax(axis=1), P, np.arange(classes**2).reshape(classes, -1) * (1 - np.eye(classes)))


@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_match_scikit_learn(classes):
    p = predictions(classes)
    y, P = p.truth, p.probabilities
    theirs = {
        "accuracy": peer.accuracy_score(y, p.predicted),
        "balanced_accuracy": peer.balanced_accuracy_score(y, p.predicted),
        "f1": peer.f1_score(y, p.predicted, average="binary" if classes == 2 else "macro"),
        "auc": peer.roc_auc_score(y, P[:, 1] if classes == 2 else P, multi_class="ovr"),
        "log_loss": peer.log_loss(y, P),
        "risk": (peer.confusion_matrix(y, p.predicted) * p.costs).sum() / len(y),
    }
    assert metrics.all_metrics(p) == pytest.approx(theirs)
    assert metrics.all_metrics(replace(p, groups=np.arange(len(y)) % 7)) == pytest.approx(theirs)
    assert np.trapezoid(metrics.curves(p)[0], metrics.CURVE_POINTS) == pytest.approx(theirs["auc"], abs=0.005)


def test_regression_metrics():
    X, y = synthetic(classes=0)
    theirs = {"r2": peer.r2_score(y + 1e6, X[:, 0] + 1e6), "rmse": peer.root_mean_squared_error(y, X[:, 0])}
    assert metrics.all_metrics(Predictions(y + 1e6, X[:, 0] + 1e6)) == pytest.approx(theirs)


@pytest.mark.parametrize("name", ["auc", "f1", "log_loss"])
def test_the_bootstrap_matches_a_plain_one(name):
    a, b = predictions(2, 2000), predictions(2, 2000, seed=1)
    tallies = [METRICS[name].tally(replace(p, groups=np.arange(2000) % 1000)) for p in (a, b)]
    found = statistics.Bootstrapped(METRICS[name], tallies, 0, 0).differences(np.array([0]), np.array([1]))

    def on(p, rows):
        return METRICS[name].of(Predictions(p.truth[rows], p.predicted[rows], p.probabilities[rows]))

    plain = [on(a, rows) - on(b, rows) for rows in np.random.default_rng(0).integers(2000, size=(1000, 2000))]
    assert (found.high - found.low) / 2 == pytest.approx(1.96 * np.std(plain), rel=0.1)


def selector_pairs(data_sets, rows, useful, **config):
    """The pairs.csv row for each of some synthetic data sets, in which `useful` of 60 features are equally good."""
    for seed in range(data_sets):
        rng = np.random.default_rng(seed)
        y = np.arange(rows) % 2
        X = rng.normal(size=(rows, 60)) + 0.8 * np.outer(y, rng.permutation(60) < useful)
        yield run(data=write_libsvm("d", X.round(3), y), seed=seed, **config).pairs[0]


def test_equally_good_selectors_are_rarely_told_apart():
    pairs = selector_pairs(200, 200, useful=30, selector=["chi2", "f-test"], keep=5)
    assert np.mean([pair["p"] < 0.05 for pair in pairs]) <= 0.05


def test_a_planted_difference_is_found():
    pairs = selector_pairs(40, 400, useful=5, selector=["f-test", "random"], keep=5, repeats=3)
    assert np.mean([pair["p"] < 0.05 and pair["delta"] > 0 for pair in pairs]) >= 0.9
