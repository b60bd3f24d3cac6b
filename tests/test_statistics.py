import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn import metrics as peer
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from lrexp.evaluation import curves, statistics
from lrexp.evaluation.metrics import METRICS, Predictions, Ranking, metrics_for
from tests.support import run, synthetic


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


def evidence_for(name, *arms, degrees=1e9):
    """With every row a block of its own."""
    metric, rows = METRICS[name], np.arange(len(arms[0].truth))
    pulls = np.array([[statistics.influences(metric, metric.tally(p, rows))] for p in arms])
    return statistics.Evidence(np.array([metric.of(p) for p in arms]), pulls, 1, degrees, 0, np.zeros(len(arms)), 0)


def first_against_second(evidence):
    return evidence.differences(np.array([0]), np.array([1]))


@pytest.mark.parametrize("degrees", [1, 2, 4, 11, 12, 30, 499])
def test_students_t(degrees):
    for t in (0.5, 2, 4, 12):
        pulls = np.array([[[0.6, -0.8]], [[0, 0]]])
        found = first_against_second(statistics.Evidence(np.array([t, 0]), pulls, 1, degrees, 0, np.zeros(2), 0))
        assert found.high - found.delta == pytest.approx(stats.t.ppf(0.975, degrees), rel=0.01)
        assert max(found.p, 1e-6) == pytest.approx(max(2 * stats.t.sf(t, degrees), 1e-6), rel=0.1)


def test_equal_results_on_a_few_rows_prove_nothing():
    y = np.arange(20) % 2
    pair = run(data=(np.column_stack([y, y]) * 1.0, y), C=[1, 2]).pairs[0]
    assert pair["delta_low"] < -0.1 and pair["p"] == 1


def test_accuracy_on_a_test_file():
    """The first feature is right in 121 rows where the second is wrong, and wrong in 59 where it is right."""
    right, y = np.array([[1] * 121 + [0] * 59 + [1] * 300, [0] * 121 + [1] * 59 + [1] * 300]), np.arange(480) % 2
    X = ((2 * right - 1) * (2 * y - 1)).T * 1.0
    scores = [lambda X, y: [1, 0], lambda X, y: [0, 1]]
    result = run(data={"train": (X, y), "test": (X, y)}, selector=scores, keep=1)
    pair, wilson = result.pairs[0], proportion_confint(right.sum(axis=1), 480, method="wilson")
    np.testing.assert_allclose([result.accuracy["low"], result.accuracy["high"]], wilson, atol=0.005)
    assert pair["p"] == pytest.approx(4.4344492637555e-6) and pair["delta"] == pytest.approx(62 / 480)
    wald = 1.96 * np.std(right[0] * 1.0 - right[1]) / np.sqrt(480)
    assert (pair["delta_high"] - pair["delta_low"]) / 2 == pytest.approx(wald, rel=0.02)


def test_many_differences_are_adjusted_as_their_correlation_demands():
    """Six independent differences need Šidák's adjustment, and six copies of one need none."""
    values, a, b = np.append(np.full(6, 2.2), 0), np.arange(6), np.full(6, 6)
    plain = 2 * stats.norm.sf(2.2)
    for pulls, p in ((np.eye(7, 6), 1 - (1 - plain) ** 6), (np.eye(7, 6)[[0] * 6 + [6]], plain)):
        evidence = statistics.Evidence(values, pulls[:, None], 1, 1e9, 0, np.zeros(7), 0)
        assert evidence.differences(a, b).p == pytest.approx(p, abs=3 * np.sqrt(p / 4000))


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
        "precision": peer.precision_score(y, p.predicted, average="binary" if classes == 2 else "macro"),
        "recall": peer.recall_score(y, p.predicted, average="binary" if classes == 2 else "macro"),
        "average_precision": peer.average_precision_score(y, P[:, 1] if classes == 2 else P),
        "brier": peer.brier_score_loss(y, P[:, 1] if classes == 2 else P),
        "risk": (peer.confusion_matrix(y, p.predicted) * p.costs).sum() / len(y),
    }
    assert all_metrics(p) == pytest.approx(theirs) and all_metrics(p, np.arange(len(y)) % 7) == pytest.approx(theirs)
    assert np.trapezoid(curves.curves(p.rankings)[0], curves.CURVE_POINTS) == pytest.approx(theirs["auc"], abs=0.005)


def all_metrics(p, blocks=None):
    return {name: METRICS[name].value(METRICS[name].tally(p, blocks).sum(axis=0)[None])[0] for name in metrics_for(p)}


@pytest.mark.parametrize(("rows", "tolerance"), [(300, 1e-6), (20_000, 2e-3)])  # many rows are merged in runs
def test_the_calibration_slope_matches_statsmodels(rows, tolerance):
    rng = np.random.default_rng(0)
    z = 2 * rng.normal(size=rows) - 1
    y = rng.random(rows) < special.expit(0.6 * z)
    slope = curves.calibration_slope(curves.calibration_points(Ranking(special.expit(z), y)))
    assert slope == pytest.approx(sm.Logit(y, sm.add_constant(z)).fit(disp=0).params[1], rel=tolerance)


def test_regression_metrics():
    X, y = synthetic(classes=0)
    theirs = {"r2": peer.r2_score(y + 1e6, X[:, 0] + 1e6), "rmse": peer.root_mean_squared_error(y, X[:, 0])}
    assert all_metrics(Predictions(y + 1e6, X[:, 0] + 1e6, origin=y[0] + 1e6)) == pytest.approx(theirs)


def test_the_variance_of_auc_is_delongs():
    arms, parts = (predictions(2), predictions(2, seed=1)), []
    for p in arms:
        own, others = (p.probabilities[p.truth == k, 1] for k in (1, 0))
        parts.append((own[:, None] > others) + (own[:, None] == others) / 2)
    variance = sum(np.var((parts[0] - parts[1]).mean(axis=k), ddof=1) / parts[0].shape[1 - k] for k in (0, 1))
    found = first_against_second(evidence_for("auc", *arms))
    assert found.high - found.delta == pytest.approx(1.96 * np.sqrt(variance), rel=0.01)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", [name for name, metric in METRICS.items() if metric.for_classes])
def test_intervals_match_a_plain_bootstrap(name, classes):
    a, b = predictions(classes, 2000), predictions(classes, 2000, seed=1)
    found = first_against_second(evidence_for(name, a, b))

    def on(p, rows):
        return METRICS[name].of(Predictions(p.truth[rows], p.predicted[rows], p.probabilities[rows], p.costs))

    plain = [on(a, rows) - on(b, rows) for rows in np.random.default_rng(0).integers(2000, size=(600, 2000))]
    assert (found.high - found.low) / 2 == pytest.approx(1.96 * np.std(plain), rel=0.1)


def selector_pairs(data_sets, rows, useful, **config):
    """The pairs.csv row for each of some synthetic data sets, in which `useful` of 60 features are equally good."""
    for seed in range(data_sets):
        rng = np.random.default_rng(seed)
        y = np.arange(rows) % 2
        X = rng.normal(size=(rows, 60)) + 0.8 * np.outer(y, rng.permutation(60) < useful)
        yield run(data=(X, y), seed=seed, **config).pairs[0]


def test_a_planted_difference_is_found():
    pairs = selector_pairs(20, 400, useful=5, selector=["f-test", "random"], keep=5, repeats=3)
    assert np.mean([pair["p"] < 0.05 and pair["delta"] > 0 for pair in pairs]) >= 0.9
