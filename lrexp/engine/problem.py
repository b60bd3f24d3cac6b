"""What every solver is given, and what it returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from lrexp import matrix
from lrexp.cached import cached
from lrexp.engine.losses import Loss, Point
from lrexp.matrix import Array, Matrix

TOLERANCE = 1e-6  # of the optimal objective, relative


@dataclass
class Solution:
    coefficients: Array  # (features + 1, outputs); the last row is the bias
    converged: str  # yes, no, or separable where there is no optimum


def worst_status(statuses: Iterable[str]) -> str:
    return max(statuses, key=("yes", "separable", "no").index)


@dataclass
class Problem:
    """A loss of XW + b. Coefficients are W with b as one more row, which stays 0 without `bias`."""

    X: Matrix
    loss: Loss
    bias: bool

    def zero_weights(self) -> Array:
        coefficients = np.zeros((self.X.shape[1] + 1, self.loss.outputs))
        if self.bias:
            coefficients[-1] = self.loss.best_constant()
        return coefficients

    def better_start(self, hint: Array | None, penalty: Callable[[Array], float]) -> tuple[Array, Point]:
        """A start is only a hint: one that is worse than no weights at all is ignored."""
        zeros = self.zero_weights()
        at_zero = self.loss.at(self.scores(zeros))
        if hint is None:
            return zeros, at_zero
        start = np.vstack([hint[:-1], hint[-1] if self.bias else zeros[-1]])
        with np.errstate(all="ignore"):
            point = self.loss.at(self.scores(start))
            return (start, point) if point.value + penalty(start[:-1]) < at_zero.value else (zeros, at_zero)

    def scores(self, coefficients: Array) -> Array:
        """Stored output by output."""
        W = coefficients[:-1]
        if not W.any():
            Z = np.zeros((self.X.shape[0], W.shape[1]), order="F")
        else:
            Z = np.asfortranarray(self.X @ W) if matrix.is_sparse(self.X) else (W.T @ self.X.T).T
        Z += coefficients[-1]
        return Z

    def gradient(self, by_scores: Array) -> Array:
        """By the coefficients, from that by the scores."""
        gradient = np.zeros((self.X.shape[1] + 1, self.loss.outputs))
        gradient[:-1] = self._transposed @ by_scores if matrix.is_sparse(self.X) else (by_scores.T @ self.X).T
        if self.bias:
            gradient[-1] = by_scores.sum(axis=0)
        return gradient

    @cached
    def step_cost(self) -> float:
        """Rough nanoseconds for scores, loss and gradient. Solvers plan by it, never by the clock."""
        rows, outputs = self.X.shape[0], self.loss.outputs
        per_value = 2.0 + 0.6 * (outputs - 1) if matrix.is_sparse(self.X) else 0.7 + 0.15 * (outputs - 1)
        return matrix.stored(self.X).size * per_value + 10 * (rows + self.X.shape[1]) * outputs + 100_000

    @cached
    def tolerance(self) -> float:
        """Where steps cost next to nothing, a few more buy digits that other solvers also show."""
        return TOLERANCE / 500 if self.step_cost < 300_000 else TOLERANCE

    @cached
    def _transposed(self) -> Matrix:
        return self.X.T


@dataclass(eq=False)
class Member:
    """One problem of a batch: loss(X[:, columns] W + b) + ½ ridge ‖W‖². A row of weight 0 takes no part."""

    loss: Loss
    bias: bool
    ridge: float
    columns: Array | None = None  # None for all
    start: Array | None = None  # only a hint
    tolerance: float | None = None  # where less than the usual will do

    def problem(self, X: Matrix) -> Problem:
        """With a copy of its own rows and columns."""
        X = X if self.columns is None else matrix.take_columns(X, self.columns)
        if self.loss.weights.all():
            return Problem(X, self.loss, self.bias)
        rows = np.flatnonzero(self.loss.weights)
        return Problem(matrix.take_rows(X, rows), self.loss.on_rows(rows), self.bias)
