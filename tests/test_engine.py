from fractions import Fraction

import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn.linear_model import LogisticRegression

from lrexp import matrix
from lrexp.engine import sgd
from lrexp.engine.batch import solve_together
from lrexp.engine.gram import gram
from lrexp.engine.l1 import L1Path
from lrexp.engine.losses import Softmax, for_classes
from lrexp.engine.problem import Member, Problem
from tests.support import dense, synthetic


def minimise(problem, ridge, start=None):
    return solve_together(problem.X, [Member(problem.loss, problem.bias, float(ridge), start=start)])[0]


def problem_of(X, y, bias=True, weights=None):
    return Problem(X, for_classes(y, np.ones(len(y)) if weights is None else weights, y.max() + 1), bias)


def log_probabilities(X, coefficients):
    Z = X @ coefficients[:-1] + coefficients[-1]
    return special.log_softmax(Z if Z.shape[1] > 1 else np.hstack([0 * Z, Z]), axis=1)


def objective(X, y, coefficients, l2=0.0, l1=0.0):
    loss = -log_probabilities(X, coefficients)[np.arange(len(y)), y].sum()
    return loss + l2 / 2 * np.square(coefficients[:-1]).sum() + l1 * np.abs(coefficients[:-1]).sum()


def coefficients_of(model):
    return np.vstack([model.coef_.T, np.broadcast_to(model.intercept_, len(model.coef_))])


def unscaled(X):
    return (X + 20) * 10.0 ** np.linspace(-3, 4, X.shape[1])


SHAPES = {
    "plain": ({}, None),
    "unscaled": ({"features": 12}, unscaled),
    "collinear": ({}, lambda X: np.hstack([X, X[:, :3], X[:, :1] + X[:, 1:2], np.ones((len(X), 1))])),
    "wide": ({"rows": 40, "features": 300}, None),
    "wide and unscaled": ({"rows": 40, "features": 200}, unscaled),
    "sparse": ({"rows": 1500, "features": 400, "density": 0.03}, None),
    "sparse and unscaled": (
        {"rows": 600, "features": 300, "density": 0.05},
        lambda X: sparse.csr_array(X * np.logspace(-2, 3, 300)),
    ),
    "sparse and wide": ({"rows": 300, "features": 600, "density": 0.02}, None),
    "few 0-1 features": ({"rows": 3000, "features": 5}, lambda X: 1.0 * (X > 0)),
    "tall": ({"rows": 25_000, "features": 6}, unscaled),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("classes", "C", "bias"), [(2, 1, True), (2, 100, False), (2, 0.01, True), (3, 1, True)])
def test_newton_reaches_the_optimum(shape, classes, C, bias):
    size, change = SHAPES[shape]
    X, y = synthetic(classes=classes, **size)
    X = change(X) if change else X
    solution = minimise(problem_of(X, y, bias), 1 / C)
    # Started at our answer, an exact Newton solver of scikit-learn's finds whatever is left to gain.
    peer = LogisticRegression(
        C=C, fit_intercept=bias, solver="newton-cholesky", tol=1e-13, warm_start=True, max_iter=15
    )
    peer.coef_, peer.intercept_ = solution.coefficients[:-1].T.copy(), solution.coefficients[-1].copy()
    best = objective(X, y, coefficients_of(peer.fit(X, y)), l2=1 / C)
    assert solution.converged == "yes"
    assert objective(X, y, solution.coefficients, l2=1 / C) <= best * (1 + 1e-6)


@pytest.mark.parametrize("classes", [2, 4])
def test_no_penalty_does_not_depend_on_units(classes):
    X, y = synthetic(classes=classes)
    peer = LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-10).fit(X, y)
    messy = unscaled(np.hstack([X, X[:, :2]]))
    solution = minimise(problem_of(messy, y), 0)
    assert solution.converged == "yes"
    np.testing.assert_allclose(
        np.exp(log_probabilities(messy, solution.coefficients)), peer.predict_proba(X), atol=1e-5
    )


@pytest.mark.parametrize("case", ["complete", "one feature", "wide", "three classes"])
def test_separable_data_is_reported_and_finite(case):
    X, y = synthetic(rows=30, features=200) if case == "wide" else synthetic()
    if case == "one feature":
        X = np.column_stack([X, y * (np.arange(len(y)) < 20)])
    elif case != "wide":
        y = np.digitize(X[:, 0], [0] if case == "complete" else [-0.5, 0.5])
    solution = minimise(problem_of(X, y), 0)
    assert solution.converged == "separable" and np.isfinite(solution.coefficients).all()


def test_a_whole_weight_equals_repeated_rows():
    X, y = synthetic()
    times = np.random.default_rng(1).integers(1, 4, len(y))
    weighted = minimise(problem_of(X, y, weights=times.astype(float)), 1)
    repeated = minimise(problem_of(X.repeat(times, axis=0), y.repeat(times)), 1)
    np.testing.assert_allclose(weighted.coefficients, repeated.coefficients, atol=1e-6)


def test_the_bias_is_not_penalised():
    X, y = synthetic(rows=10)[0], np.array([1] * 7 + [0] * 3)
    assert minimise(problem_of(X, y), 1e7).coefficients[-1, 0] == pytest.approx(np.log(7 / 3), rel=1e-5)


def test_two_class_softmax_is_logistic_regression():
    X, y = synthetic()
    softmax = minimise(Problem(X, Softmax(y, np.ones(len(y)), 2), True), 0).coefficients
    logistic = minimise(problem_of(X, y), 0).coefficients
    np.testing.assert_allclose(log_probabilities(X, softmax), log_probabilities(X, logistic), atol=1e-6)


def l1_optimum(X, y, start, strength, bias):
    """With W split into two non-negative parts the problem is smooth, and scipy can solve it."""
    shape, size = start[:-1].shape, start[:-1].size

    def value_and_gradient(parts):
        coefficients = np.vstack([(parts[:size] - parts[size : 2 * size]).reshape(shape), parts[2 * size :] * bias])
        errors = (np.exp(log_probabilities(X, coefficients)) - np.eye(y.max() + 1)[y])[:, -shape[1] :]
        by_weights = (X.T @ errors).ravel()
        value = objective(X, y, coefficients) + strength * parts[: 2 * size].sum()
        return value, np.concatenate([strength + by_weights, strength - by_weights, errors.sum(axis=0) * bias])

    parts = np.concatenate([start[:-1].ravel().clip(0), (-start[:-1].ravel()).clip(0), start[-1]])
    bounds = [(0, None)] * (2 * size) + [(None, None)] * shape[1]
    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 500}
    return optimize.minimize(value_and_gradient, parts, jac=True, bounds=bounds, method="L-BFGS-B", options=options).fun


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "tall"])
@pytest.mark.parametrize(("classes", "bias"), [(2, True), (2, False), (4, True)])
def test_l1_reaches_the_optimum(shape, classes, bias):
    size, change = SHAPES[shape]
    X, y = synthetic(classes=classes, **size)
    X = change(X) if change else X
    path = L1Path(problem_of(X, y, bias))
    for strength in (10, 1):
        solution = path.solve(strength)
        assert solution.converged == "yes"
        best = l1_optimum(X, y, solution.coefficients, strength, bias)
        assert objective(X, y, solution.coefficients, l1=strength) <= best * (1 + 1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_l1_matches_scikit_learn(classes):
    X, y = synthetic(features=20, classes=classes)
    peer = LogisticRegression(C=0.1, l1_ratio=1, solver="saga", tol=1e-10, max_iter=20_000, random_state=0).fit(X, y)
    W = L1Path(problem_of(X, y)).solve(10).coefficients[:-1]
    np.testing.assert_allclose(W, peer.coef_.T, atol=1e-4)
    assert ((W == 0) == (peer.coef_.T == 0)).all() and (W == 0).any()


def test_large_sparse_matrices_are_sliced_like_small_ones(monkeypatch):
    X = synthetic(rows=2000, features=900, density=0.02)[0]
    monkeypatch.setattr(matrix, "LARGE", 0)
    assert (dense(matrix.take_columns(X, np.array([7, 2, 500]))) == dense(X)[:, [7, 2, 500]]).all()


def plain_sgd(X, y, weights, outputs, ridge, epochs, rate=0.05):
    W = np.zeros((X.shape[1] + 1, outputs))
    for _ in range(epochs):
        for x, label, weight in zip(X, y, weights):
            error = (np.exp(log_probabilities(x[None], W))[0] - np.eye(y.max() + 1)[label])[-outputs:]
            W -= rate * weight * np.outer(np.append(x, 1), error)
            W[:-1] /= 1 + rate * ridge / len(y)
    return W


@pytest.mark.parametrize(("classes", "density", "ridge"), [(2, 1, 0), (2, 0.3, 5), (3, 1, 5), (3, 0.3, 0)])
def test_sgd_follows_its_definition_compiled_or_not(monkeypatch, classes, density, ridge):
    X, y = synthetic(rows=60, classes=classes, density=density)
    problem = problem_of(X, y, weights=1.0 + y)
    found = []
    for form in (sgd._EPOCH.plain, sgd._EPOCH.compiled):
        monkeypatch.setattr(sgd._EPOCH, "for_work", lambda _, form=form: form)
        found.append(sgd.train(problem, ridge, sgd.Schedule(0.05, 3, -1e9))[0].coefficients)
    assert (found[0] == found[1]).all()
    np.testing.assert_allclose(found[0], plain_sgd(dense(X), y, 1.0 + y, problem.loss.outputs, ridge, 3), atol=1e-12)


@pytest.mark.parametrize(
    "size", [{"rows": 50}, {"rows": 50, "density": 0.2}, {"rows": 3000, "features": 400, "density": 0.01}]
)
def test_gram(size):
    X, _ = synthetic(**size)
    rng = np.random.default_rng(0)
    weights, centre = rng.random(X.shape[0]), rng.normal(size=X.shape[1])
    A = np.column_stack([dense(X) - centre, np.ones(X.shape[0])])
    np.testing.assert_allclose(gram(X, weights, centre), A.T * weights @ A, atol=1e-9)


@pytest.mark.parametrize("extreme", [1e6, 9999999999])
@pytest.mark.parametrize("penalty", ["l2", "l1", "none"])
@pytest.mark.parametrize("classes", [2, 3])
def test_one_extreme_value_does_not_stop_a_fit(extreme, penalty, classes):
    X, y = synthetic(rows=3000, classes=classes)

    def solve(X, y):
        return L1Path(problem_of(X, y)).solve(1) if penalty == "l1" else minimise(problem_of(X, y), penalty == "l2")

    without = solve(X[1:], y[1:]).coefficients
    X[0, 0] = extreme
    y[0] = log_probabilities(X[:1], without).argmax()  # the row agrees with the others, so it changes nothing
    solution = solve(X, y)
    strengths = {"l2": penalty == "l2", "l1": penalty == "l1"}
    assert solution.converged == "yes"
    assert objective(X, y, solution.coefficients, **strengths) <= objective(X, y, without, **strengths) * (1 + 1e-6)


@pytest.mark.parametrize("ridge", [0, 1e-12])
def test_nearly_dependent_columns_keep_their_differences(ridge):
    rng = np.random.default_rng(0)
    years = rng.integers(1990, 2021, 300) * 1.0
    y = ((years - 2005) / 10) ** 4 - ((years - 2005) / 10) ** 2 + 0.1 * rng.normal(size=300)
    X = np.column_stack([years[:, None] ** [1, 2, 3, 4], np.full(300, 0.1)])
    if ridge:
        X[:, 0] *= 1e6  # so that the weights, and with them the penalty, stay negligible
    coefficients = minimise(Problem(X, for_classes(y, np.ones(300), 0), True), ridge).coefficients[:, 0]
    best = np.square(np.polynomial.Polynomial.fit(years, y, 4)(years) - y).sum()
    exact = np.vectorize(Fraction)  # in floats, the terms' cancellation would hide the answer
    residuals = exact(X) @ exact(coefficients[:-1]) + Fraction(coefficients[-1]) - exact(y)
    assert float(residuals @ residuals) == pytest.approx(best, rel=1e-6)
    assert abs(coefficients[4]) < 1


def test_l1_sees_columns_that_a_sample_of_rows_misses():
    X, y = synthetic(rows=20_000, features=60)
    X[:, -5:] = 0
    for column, rows in enumerate(np.random.default_rng(2).choice(len(y), (5, 10)), 55):
        X[rows, column], y[rows] = 1, 1
    coefficients = L1Path(problem_of(X, y)).solve(1).coefficients
    assert objective(X, y, coefficients, l1=1) <= l1_optimum(X, y, coefficients, 1, True) * (1 + 1e-6)
