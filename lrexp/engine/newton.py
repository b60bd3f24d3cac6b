"""Smooth objectives: reduce the problem where its shape allows, then descend."""

from dataclasses import replace

import numpy as np

from lrexp import matrix
from lrexp.engine import hessian
from lrexp.engine.descent import Descent
from lrexp.engine.losses import Squared
from lrexp.engine.problem import TOLERANCE, Problem, Solution
from lrexp.matrix import Array

_MOST_STEPS = 5_000


class NewtonPath:
    """Minimises loss(XW + b) + ½ ridge ‖W‖² for one ridge after another, each from the last.

    X is (rows, features); `start` and solutions are (features + 1, outputs), bias last. A solution
    is within TOLERANCE of the optimum, relative. Without a ridge, separable classes have no
    optimum: the result is finite and says so.
    """

    def __init__(self, problem: Problem, start: Array | None = None) -> None:
        self.problem, self._start = _with_equal_rows_merged(problem), start
        self._descent: Descent | None = None

    def solve(self, ridge: float) -> Solution:
        problem, (rows, features) = self.problem, self.problem.X.shape
        if features > rows and rows <= hessian.LARGEST_FACTOR:
            # Try plain steps for as long as solving among the rows would take.
            per_value = 2 * problem.X.nnz / features if matrix.is_sparse(problem.X) else rows / 30
            worth = int((matrix.stored(problem.X).size * per_value + rows**3) / problem.step_cost)
            if ridge and worth > 30 and (solution := self._descend(ridge, min(worth, _MOST_STEPS))).converged == "yes":
                return solution
            solution = _solve_among_rows(problem, ridge)
            if solution.converged == "separable":
                return solution
            self._descent, self._start = None, solution.coefficients
        return self._descend(ridge, _MOST_STEPS)

    def _descend(self, ridge: float, most_steps: int) -> Solution:
        if self._descent is not None and self._descent.ridge and ridge:
            self._descent.change_ridge(ridge)
        else:
            start = _rough_start(self.problem, ridge) if self._start is None else self._start
            self._descent = Descent(self.problem, ridge, start)
        return self._descent.run(most_steps)


def _with_equal_rows_merged(problem: Problem) -> Problem:
    """A few 0-1 features leave few distinct rows, each of which can stand once with their total weight."""
    (rows, features), loss = problem.X.shape, problem.loss
    patterns = 2.0 ** min(features, 60) * (loss.outputs + 1)
    if rows < 2_000 or patterns > 8 * rows or isinstance(loss, Squared):
        return problem
    values = matrix.stored(problem.X)
    if any(((part != 0) & (part != 1)).any() for part in (values[:100], values)):
        return problem
    pattern = (problem.X @ 2.0 ** np.arange(features)).astype(np.int64) + (loss.y << features)
    weights = np.bincount(pattern, loss.weights)
    present = np.flatnonzero(weights)
    X = (present[:, None] >> np.arange(features) & 1).astype(float)
    return Problem(X, replace(loss, y=present >> features, weights=weights[present]), problem.bias)


def _rough_start(problem: Problem, ridge: float) -> Array:
    """On very tall data, the optimum of a tenth of the rows saves the first full steps."""
    rows, features = problem.X.shape
    if not ridge or isinstance(problem.loss, Squared) or rows < max(20_000, 200 * features):
        return problem.zero_weights()
    taken = np.flatnonzero(np.random.default_rng(0).random(rows) < 0.1)
    sample = Problem(problem.X[taken], problem.loss.on_rows(taken), problem.bias)
    return Descent(sample, ridge, sample.zero_weights(), tolerance=1e-2).run(20).coefficients


def _solve_among_rows(problem: Problem, ridge: float) -> Solution:
    """The optimal W is a combination of the rows, so wide data reduces to a square problem."""
    X = problem.X
    products = matrix.dense(X @ X.T)
    row_means = products.mean(axis=0)
    if problem.bias:
        products += row_means.mean() - row_means - row_means[:, None]
    values, vectors = np.linalg.eigh(products)
    real = values > 1e-13 * max(values[-1], row_means.mean() * len(values))
    roots, vectors = np.sqrt(values[real]), vectors[:, real]
    square = replace(problem, X=vectors * roots)
    solution = Descent(square, ridge, square.zero_weights(), TOLERANCE / 100).run(_MOST_STEPS)
    shares = (vectors / roots) @ solution.coefficients[:-1]
    bias = solution.coefficients[-1]
    if problem.bias:
        shares -= shares.mean(axis=0)
        bias = bias - row_means @ shares
    return Solution(np.vstack([problem.column_products(shares), bias]), solution.converged)
