import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

import lrexp
from lrexp.models import imbalance
from lrexp.models.kernels import KernelMap
from lrexp.models.multiclass import code_matrix
from tests.support import CONFIGS, dense, fit, labels, run, synthetic, write_libsvm

LDA = {"model": "lda"}


def expected(model, X):
    return model.expected(model.scores(X))


def predicted(model, X):
    return model.likeliest(model.scores(X), expected(model, X))


def logistic(**options):
    return LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)


@pytest.mark.parametrize("density", [1, 0.3])
@pytest.mark.parametrize(
    ("classes", "settings", "peer"),
    [
        (2, {}, logistic()),
        (2, {"reweight": "balanced", "C": 0.1}, logistic(class_weight="balanced", C=0.1)),
        (2, {"reweight": {1: 3}, "bias": False}, logistic(class_weight={1: 3}, fit_intercept=False)),
        (4, {"multiclass": "softmax"}, logistic()),
        (4, {"multiclass": "ovr"}, OneVsRestClassifier(logistic())),
        (2, LDA, LinearDiscriminantAnalysis(solver="lsqr")),
        (4, LDA, LinearDiscriminantAnalysis(solver="lsqr")),
    ],
)
def test_probabilities_match_scikit_learn(density, classes, settings, peer):
    X, y = synthetic(classes=classes, density=density)
    theirs = peer.fit(dense(X), y).predict_proba(dense(X))
    np.testing.assert_allclose(expected(fit(X, y, **settings), X), theirs, atol=2e-4)


def test_one_against_one_matches_scikit_learn():
    X, y = synthetic(classes=5)
    model = fit(X, y, multiclass="ovo")
    assert (predicted(model, X) == OneVsOneClassifier(logistic()).fit(X, y).predict(X)).all()


def test_ecoc_picks_the_code_word_with_the_least_loss():
    X, y = synthetic(classes=7, rows=500)
    model = fit(X, y, multiclass="ecoc")
    Z = np.column_stack([logistic().fit(X, sides[y]).decision_function(X) for sides in model.code.T])
    assert (predicted(model, X) == np.logaddexp(0, -Z[:, None] * model.code).sum(axis=2).argmin(axis=1)).all()
    assert len(np.unique(model.code, axis=0)) == 7
    assert (code_matrix("ecoc", 7, 0) == model.code).all() and (code_matrix("ecoc", 7, 1) != model.code).any()


@pytest.mark.parametrize("size", [{}, {"density": 0.3}, {"rows": 30, "features": 80}])
def test_regressions_match_scikit_learn(size):
    X, y = synthetic(classes=0, **size)
    new = synthetic(classes=0, seed=1, **size)[0]
    for settings, peer in (
        ({"model": "ridge", "alpha": 3}, Ridge(3)),
        ({"model": "least-squares"}, LinearRegression()),
    ):
        ours = expected(fit(X, y, C=None, **settings), new)[:, 0]
        np.testing.assert_allclose(ours, peer.fit(dense(X), y).predict(dense(new)), atol=1e-6)
    model = fit(X, np.exp(y / 3), model="ridge", alpha=1, C=None, target="log1p")
    theirs = np.expm1(Ridge().fit(dense(X), np.log1p(np.exp(y / 3))).predict(dense(new)))
    np.testing.assert_allclose(expected(model, new)[:, 0], theirs, atol=1e-6)


def test_lda_on_singular_data():
    X, y = synthetic()
    singular = np.hstack([X, X[:, :2], np.full((len(y), 1), 0.1)])
    np.testing.assert_allclose(expected(fit(singular, y, **LDA), singular), expected(fit(X, y, **LDA), X), atol=1e-6)
    with_label = np.column_stack([X, y])
    assert (predicted(fit(with_label, y, **LDA), with_label) == y).all()


def test_lda_on_wide_sparse_data_solves_its_shrunk_system():
    X, y = synthetic(rows=120, features=300, classes=3, density=0.05)
    A, means = dense(X), np.array([dense(X)[y == k].mean(axis=0) for k in range(3)])
    variance, shrink = A.var(axis=0), 300 / 420
    within = (A - means[y]).T @ (A - means[y]) / 120
    covariance = (1 - shrink) * within + shrink * np.diag(variance + np.median(variance[variance > 0])) / 2
    W = np.linalg.solve(covariance, (means - A.mean(axis=0)).T)
    np.testing.assert_allclose(fit(X, y, **LDA).coefficients[:-1], W, atol=1e-4)


def test_lda_and_logistic_weights_meet_on_gaussians():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=100_000)
    X = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], len(y)) + np.outer(y, [1.5, 0])
    for settings in (LDA, {"penalty": "none", "C": None}):
        assert fit(X, y, **settings).coefficients[:2, 0] == pytest.approx([2, -1], abs=0.04)


@pytest.mark.parametrize("density", [1, 0.3])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "polynomial"])
def test_kernels_match_scikit_learn(kernel, density):
    X, _ = synthetic(rows=50, density=density)
    X = X - X.mean(axis=0) if density == 1 else X
    mapping = KernelMap.fit(X, kernel, "scale", 0)
    theirs = pairwise_kernels(dense(X), metric=kernel, filter_params=True, gamma=1 / (8 * dense(X).var()))
    np.testing.assert_allclose(next(mapping.blocks(X))[1], theirs, atol=1e-10)


@pytest.mark.parametrize("rows", [300, 3000])  # exact, and by Nyström
def test_kernel_lda_separates_rings(rows):
    data = write_libsvm("rings", *make_circles(rows, noise=0.05, factor=0.5, random_state=0))
    plain, rbf, polynomial, linear = run(
        data=data, model=["lda", "kernel-lda"], kernel=["rbf", "polynomial", "linear"], folds=2
    ).accuracy["accuracy"]
    assert min(rbf, polynomial) > 0.99 and max(plain, linear) < 0.65


def test_a_linear_kernel_gives_nearly_lda():
    X, y = synthetic(classes=3)
    kernel = fit(X, y, **LDA | {"model": "kernel-lda", "kernel": "linear"})
    np.testing.assert_allclose(expected(kernel, X), expected(fit(X, y, **LDA), X), atol=0.02)


def rare(features=8, density=1):
    X, _ = synthetic(rows=200, features=features, density=density)
    return X, (np.arange(200) % 10 == 0).astype(int)


@pytest.mark.parametrize(("features", "density"), [(3, 1), (20, 1), (20, 0.3), (600, 0.03)])
def test_smote_points_lie_between_minority_neighbours(features, density):
    X, y = rare(features, density)
    ((new_X, new_y),) = imbalance.resampled("smote", X, y, labels(2), 0)
    assert type(new_X) is type(X) and np.bincount(new_y).tolist() == [180, 180]
    minority = dense(X)[y == 1]
    among = cdist(minority, minority)
    are_neighbours = among <= np.sort(among, axis=1)[:, 5:6] + 1e-12
    for to_each in cdist(dense(new_X)[new_y == 1], minority):
        assert (np.abs(to_each[:, None] + to_each - among) < 1e-7)[are_neighbours].any()


def test_smote_names_a_class_that_is_too_small():
    X, y = rare()
    with pytest.raises(lrexp.InputError, match="class '1' has 5 rows"):
        fit(X[:50], y[:50], resample="smote")


@pytest.mark.parametrize(("method", "sets", "size"), [("under", 1, 20), ("over", 1, 180), ("easy-ensemble", 10, 20)])
def test_resampling_balances_with_real_rows(method, sets, size):
    X, y = rare()
    samples = list(imbalance.resampled(method, X, y, labels(2), 0))
    assert len({sample.tobytes() for sample, _ in samples}) == sets
    for new_X, new_y in samples:
        distances = cdist(new_X, X)
        assert np.bincount(new_y).tolist() == [size, size]
        assert not distances.min(axis=1).any() and (y[distances.argmin(axis=1)] == new_y).all()


def decided(**settings):
    result = lrexp.run(CONFIGS / "costs.yaml", settings, results=None)
    X = np.random.default_rng(0).normal(size=(2000, 4)) + 0.7
    classes, P = result.pipelines[0].predict(X)
    return classes, P[:, 1], result.record["datasets"][0]["classes"]


def test_least_risk_moves_the_threshold():
    classes, p, _ = decided(decision="min-risk")
    assert (classes == (p > 1 / 21)).all() and (classes != (p > 0.5)).any()


def test_rescaling_uses_the_class_ratio():
    classes, p, sizes = decided(decision="rescale")
    assert (classes == (p / (1 - p) * sizes["fine"] / sizes["fault"] > 1)).all()


@pytest.mark.parametrize(
    "correction", [{"reweight": "balanced"}, {"resample": "under"}, {"resample": "smote", "reweight": "balanced"}]
)
def test_nothing_corrects_twice(correction):
    """Probabilities are at the data's class shares, so each rule has the threshold that it has without a correction."""
    for decision in ("argmax", "rescale"):
        classes, p, sizes = decided(decision=decision, **correction)
        assert (classes == (p / (1 - p) * sizes["fine"] / sizes["fault"] > 1)).all()
    classes, p, sizes = decided(decision="min-risk", **correction)
    assert (classes == (p > 1 / 21)).all()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "correction",
    [{"reweight": "balanced"}, {"reweight": {1: 9}}, *({"resample": r} for r in ("under", "over", "easy-ensemble"))],
)
def test_probabilities_keep_the_class_shares(correction, classes):
    rng = np.random.default_rng(0)
    y = rng.choice(classes, 6000, p=[0.95, 0.05] if classes == 2 else [0.85, 0.05, 0.1])
    X = rng.normal(size=(6000, 3)) + np.eye(3)[y]
    plain, moved = (run(data={"train": (X, y), "test": (X, y)}, **settings) for settings in ({}, correction))
    predicted, P = moved.pipelines[0].predict(X)
    assert P.mean(axis=0) == pytest.approx(np.bincount(y) / len(y), abs=0.01) and np.mean(predicted == 1) > 0.1
    assert moved.accuracy[0]["log_loss"] == pytest.approx(plain.accuracy[0]["log_loss"], abs=0.005)


def test_kernels_keep_their_digits_far_from_the_origin():
    X, y = synthetic()
    for kernel in ("rbf", "linear"):
        near, far = (expected(fit(A, y, **LDA | {"model": "kernel-lda", "kernel": kernel}), A) for A in (X, X + 1.7e9))
        np.testing.assert_allclose(far, near, atol=1e-3)
