"""On tables as untidy as real ones, every fit reaches the optimum: in a batch, alone, and from any start."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import lrexp
from lrexp.engine import batch, newton, passes
from lrexp.engine.batch import solve_together
from lrexp.engine.l1 import L1Path
from lrexp.engine.lanes import Products
from lrexp.engine.losses import for_classes
from lrexp.engine.problem import Member, Problem
from tests.support import ROOT, dense, write
from tests.test_engine import coefficients_of, log_probabilities

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::scipy.linalg.LinAlgWarning"
)


def untidy(seed, rows=None):
    """Correlated columns on mixed scales with offsets up to a million, one-hot blocks, and 2 to 10 classes."""
    rng = np.random.default_rng(seed)
    rows, numeric, classes = rows or rng.integers(200, 500), rng.integers(3, 8), rng.choice([2, 2, 2, 3, 4, 10])
    hidden = rng.normal(size=(rows, numeric)) + rng.normal(size=(rows, 1)) * rng.uniform(0, 2, numeric)
    blocks = [np.eye(size)[rng.choice(size, rows, p=rng.dirichlet(np.full(size, 3)))] for size in rng.integers(2, 7, 2)]
    plain = np.hstack([hidden, *blocks])
    y = (plain @ rng.normal(0, 0.6, (plain.shape[1], classes)) + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    y[: 6 * classes] = np.arange(6 * classes) % classes
    offsets = rng.choice([0, 2020, 1e6], numeric)
    return np.hstack([hidden * 10.0 ** rng.integers(-2, 4, numeric) + offsets, *blocks]), y


def objective(X, y, weights, coefficients, strength, penalty="l2"):
    W = coefficients[:-1]
    loss = -weights @ log_probabilities(X, coefficients)[np.arange(len(y)), y]
    return loss + strength * (np.abs(W).sum() if penalty == "l1" else np.square(W).sum() / 2)


def peers_objective(X, y, weights, strength, penalty="l2", start=None):
    """scikit-learn's, on centred columns, which have the same optimum. From `start` it finds what is left."""
    X, mean = dense(X), dense(X).mean(axis=0)
    options = (
        {"solver": "saga", "l1_ratio": 1, "max_iter": 60}
        if penalty == "l1"
        else {"solver": "newton-cholesky", "max_iter": 30}
    )
    peer = LogisticRegression(C=1 / strength, tol=1e-12, warm_start=True, random_state=0, **options)
    if start is not None:
        peer.coef_, peer.intercept_ = start[:-1].T.copy(), start[-1] + mean @ start[:-1]
    return objective(X - mean, y, weights, coefficients_of(peer.fit(X - mean, y, weights)), strength, penalty)


@pytest.mark.parametrize("seed", range(8))
def test_every_arm_of_a_sweep_converges_equals_itself_alone_and_is_optimal(seed):
    (X, y), rng = untidy(seed), np.random.default_rng(seed)
    shared = {"data": (X, y), "folds": 3, "repeats": 1, "metric": "log_loss"}
    axes = {"selector": ["none", "chi2", "f-test"], "keep": [1, 3, "60%"], "C": [0.1, 10], "penalty": ["l2", "l1"]}
    axes |= {"reweight": ["none", "balanced"]}
    axes["selector"].append(str(rng.choice(["weight-threshold", "scaled-weight"])))
    sweep = lrexp.run(shared | axes, results=None, jobs=1).accuracy
    assert set(sweep["converged"]) == {"yes"}
    for arm in (sweep[int(place)] for place in rng.choice(len(sweep), 6, replace=False)):
        alone = lrexp.run(shared | {key: arm[key] for key in axes}, results=None, jobs=1)
        # A gap of 1e-6 in the objective leaves about its square root in the weights, and less in a held-out loss.
        assert alone.accuracy[0]["log_loss"] == pytest.approx(arm["log_loss"], rel=3e-4)
        predictor = alone.pipelines[0].predictor
        weights = len(y) / (y.max() + 1) / np.bincount(y)[y] if arm["reweight"] == "balanced" else np.ones(len(y))
        problem, ours = (X[:, predictor.columns], y, weights), predictor.model.coefficients
        theirs = peers_objective(*problem, 1 / arm["C"], arm["penalty"], ours)
        assert objective(*problem, ours, 1 / arm["C"], arm["penalty"]) <= theirs * (1 + 1e-6)


def members_of(X, y, seed, count=14):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        weights = (rng.random(len(y)) < 0.8) * rng.choice([1.0, 1, 5], y.max() + 1)[y]
        weights[: y.max() + 1] = 1
        columns = np.flatnonzero(rng.random(X.shape[1]) < rng.choice([0.7, 1]))
        yield Member(for_classes(y, weights, y.max() + 1), True, rng.choice([0.01, 1, 100]), columns)


def assert_optimal(X, y, members, solutions):
    for member, solution in zip(members, solutions, strict=True):
        problem = dense(X)[:, member.columns], y, member.loss.weights
        assert solution.converged == "yes"
        theirs = peers_objective(*problem, member.ridge, start=solution.coefficients)
        assert objective(*problem, solution.coefficients, member.ridge) <= theirs * (1 + 1e-6)


@pytest.mark.parametrize("products", ["dense", "scipy", "lanes"])
@pytest.mark.parametrize("seed", range(4))
def test_a_batch_reaches_each_members_optimum_without_exact_newton(monkeypatch, seed, products):
    X, y = untidy(seed, rows=1_500)
    if products != "dense":
        rng = np.random.default_rng(seed)
        X = sparse.csr_array(np.hstack([X[:, :1], X[:, -4:], np.eye(60)[rng.integers(60, size=len(y))]]))
    if products == "lanes":
        monkeypatch.setattr(passes, "_WORTH_LANES", 0)
    exact, minimise = [], newton.minimise
    monkeypatch.setattr(newton, "minimise", lambda *arguments: exact.append(None) or minimise(*arguments))
    members = list(members_of(X, y, seed))
    assert_optimal(X, y, members, solve_together(X, members))
    assert len(exact) <= len(members) / 2  # else this would test only the fallback


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("vectors, rows, features", [(1, 3, 2), (5, 37, 16), (16, 64, 31), (19, 101, 70)])
def test_products_in_lanes_equal_scipys(dtype, vectors, rows, features):
    rng, X = np.random.default_rng(0), sparse.random_array((rows, features), density=0.4, rng=0, format="csr")
    W, R = rng.normal(size=(vectors, features + 1)), rng.normal(size=(vectors, rows)).astype(dtype)
    products, blocks = Products(X, vectors, dtype, rows), [slice(0, rows // 3), slice(rows // 3, rows)]
    products.use(W)
    close = {"atol": 100 * np.finfo(dtype).eps}
    np.testing.assert_allclose(np.hstack(list(map(products.scores, blocks))), W[:, :-1] @ X.T + W[:, -1:], **close)
    for _ in range(2):
        for block in blocks:
            products.add(block, R[:, block])
        np.testing.assert_allclose(products.take_sums()[:, :-1], R @ X, **close)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_merging_equal_rows_keeps_the_optimum(monkeypatch, form, classes):
    rng = np.random.default_rng(classes)
    X = np.hstack([np.eye(4)[rng.integers(4, size=4_000)], rng.random((4_000, 5)) < [0.002, 0.1, 0.1, 0.5, 0.9]])
    y = (X @ rng.normal(size=(9, classes)) + rng.gumbel(size=(4_000, classes))).argmax(axis=1)
    heights, solve = [], batch._solve_batch
    monkeypatch.setattr(batch, "_solve_batch", lambda X, *rest: heights.append(X.shape[0]) or solve(X, *rest))
    members = list(members_of(X, y, 0))
    assert_optimal(X, y, members, solve_together(form(X), members))
    assert max(heights) < 400


def test_word_counts_of_long_texts_reach_the_optimum_among_their_rows(monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    rates = rng.dirichlet(np.full(150, 0.1), 3)[y] * 10 ** rng.uniform(1, 3.7, (60, 1))
    X, reduced, among_rows = sparse.csr_array(rng.poisson(rates) * 1.0), [], batch._among_rows
    monkeypatch.setattr(batch, "_among_rows", lambda X, alike: reduced.extend(alike) or among_rows(X, alike))
    members = list(members_of(X, y, 0, count=6))
    assert_optimal(X, y, members, solve_together(X, members))
    assert reduced


def test_members_that_descent_leaves_go_on_to_exact_newton(monkeypatch):
    monkeypatch.setattr(batch, "_MOST_STEPS", 1)
    X, y = untidy(1, rows=1_500)
    members = list(members_of(X, y, 1))
    assert_optimal(X, y, members, solve_together(X, members))


@pytest.mark.parametrize("value", [-7.0, 1e9, 1e100])
def test_held_out_rows_move_no_weight(value):
    X, y = untidy(2, rows=1_500)
    is_out, other_X, other_y = np.arange(len(y)) % 5 == 4, X.copy(), y.copy()
    other_X[is_out], other_y[is_out] = value, 0
    found = [
        solve_together(
            A, [Member(for_classes(b, ~is_out * 1.0, y.max() + 1), True, ridge) for ridge in np.logspace(-1, 1, 8)]
        )
        for A, b in ((X, y), (other_X, other_y))
    ]
    for first, second in zip(*found):
        probabilities = [np.exp(log_probabilities(X, solution.coefficients)) for solution in (first, second)]
        np.testing.assert_allclose(*probabilities, atol=1e-4)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_a_start_is_only_a_hint(seed, penalty):
    (X, y), rng = untidy(seed, rows=3_000 if seed % 5 == 0 else None), np.random.default_rng(seed)
    loss = for_classes(y, np.ones(len(y)), y.max() + 1)

    def solved(start):
        if penalty == "l1":
            return L1Path(Problem(X, loss, True)).solve(1, hint=start)
        return solve_together(X, [Member(loss, True, 1.0, start=start)] * (1 + 5 * (seed % 2)))[0]

    best = solved(None).coefficients
    lost_a_column = best * (np.arange(len(best)) != np.abs(X).mean(axis=0).argmax())[:, None]
    only_a_bias = np.vstack([0 * best[:-1], 1e12 * rng.normal(size=best.shape[1])])
    for start in (lost_a_column, only_a_bias, 1e3 * best, -best, 1e150 * rng.normal(size=best.shape), np.nan * best):
        solution = solved(start)
        assert solution.converged == "yes"
        values = [objective(X, y, loss.weights, each, 1, penalty) for each in (solution.coefficients, best)]
        assert values[0] == pytest.approx(values[1], rel=1e-6)


def test_an_l1_path_ends_among_hundreds_of_equal_columns():
    rng = np.random.default_rng(0)
    has_footer = rng.random(1_500) < 0.3
    distinct = np.column_stack([has_footer, rng.random((1_500, 400)) < 0.2]) * 1.0
    y = (distinct[:, :5] @ [2, 1, -1, 1, -1] + rng.logistic(size=1_500) > 0.5) * 1
    X, loss = np.hstack([np.tile(distinct[:, :1], 500), distinct]), for_classes(y, np.ones(len(y)), 2)
    with_copies, without = (L1Path(Problem(A, loss, True)) for A in (sparse.csr_array(X), distinct))
    for strength in np.geomspace(100, 10, 12):
        found = objective(X, y, loss.weights, with_copies.solve(strength).coefficients, strength, "l1")
        best = objective(distinct, y, loss.weights, without.solve(strength).coefficients, strength, "l1")
        assert found == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_softmax_with_one_huge_cell(seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.normal(size=(30, 4)), np.arange(30) % 3, rng.choice([1, 1, 1e4], 3)[np.arange(30) % 3]
    X[:, 0] += y
    others = solve_together(X[1:], [Member(for_classes(y[1:], weights[1:], 3), True, 1.0)])[0].coefficients
    X[0, 0] = rng.choice([-1e8, 1e8])
    y[0] = log_probabilities(X[:1], others).argmax()  # the row agrees with the others, so it changes nothing
    solution = solve_together(X, [Member(for_classes(y, weights, 3), True, 1.0)])[0]
    assert solution.converged == "yes"
    assert objective(X, y, weights, solution.coefficients, 1) <= objective(X, y, weights, others, 1) * (1 + 1e-6)


LANES_SCRIPT = """
import numpy as np, lrexp
from scipy import sparse
X = sparse.random_array((8000, 2000), density=0.02, rng=0, format="csr")
y = X @ np.sin(np.arange(2000)) + np.cos(np.arange(8000)) > 0
print(lrexp.run({"data": (X, y), "repeats": 1, "metric": "log_loss"}, results=None).accuracy[0]["log_loss"])
"""


def test_compiled_loops_run_on_any_processor_and_mend_a_damaged_cache():
    def log_loss(**settings):
        environment = os.environ | {"NUMBA_CACHE_DIR": "cache", "PYTHONPATH": str(ROOT)} | settings
        return float(
            subprocess.run(
                [sys.executable, "-c", LANES_SCRIPT], env=environment, check=True, stdout=subprocess.PIPE
            ).stdout
        )

    expected = log_loss()
    assert log_loss() == expected  # from the cache
    cached = list(Path("cache").rglob("lanes*.nb?"))
    for file in cached:
        file.write_bytes(b"")
    assert cached and log_loss() == expected
    assert log_loss(NUMBA_CPU_NAME="generic") == pytest.approx(expected, rel=1e-5)
    # With only a folder that cannot be made, as in a read-only install without a home.
    nowhere = {
        "NUMBA_CACHE_DIR": write("file", "") + "/cache",
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    assert log_loss(**nowhere) == expected
