"""What every solver is given, and what it returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrexp import matrix
from lrexp.compiled import Kernel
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

    def scores(self, coefficients: Array) -> Array:
        W = coefficients[:-1]
        if not W.any():
            Z = np.zeros((self.X.shape[0], W.shape[1]))
        elif self._zero_one:
            _SUM_BY_ROW.compiled(*self._zero_one, W.ravel(), (Z := np.empty((self.X.shape[0], 1))).ravel())
        else:
            Z = self.X @ W
        Z += coefficients[-1]
        return Z

    def gradient(self, point: Point) -> Array:
        gradient = np.zeros((self.X.shape[1] + 1, self.loss.outputs))
        gradient[:-1] = self.column_products(point.gradient)
        if self.bias:
            gradient[-1] = self._ones @ point.gradient
        return gradient

    def column_products(self, R: Array) -> Array:
        """Xᵀ R."""
        if self._zero_one:
            _SUM_BY_COLUMN.compiled(*self._zero_one, R.ravel(), sums := np.zeros(self.X.shape[1]))
            return sums[:, None]
        return self._transposed @ R if matrix.is_sparse(self.X) else (R.T @ self.X).T

    @cached_property
    def step_cost(self) -> float:
        """Rough nanoseconds for scores, loss and gradient. Solvers plan by it, never by the clock."""
        rows, outputs = self.X.shape[0], self.loss.outputs
        per_value = 2.0 + 0.6 * (outputs - 1) if matrix.is_sparse(self.X) else 0.7 + 0.15 * (outputs - 1)
        return matrix.stored(self.X).size * per_value + 20 * (rows + self.X.shape[1]) * outputs + 100_000

    @cached_property
    def tolerance(self) -> float:
        """Where steps cost next to nothing, a few more buy digits that other solvers also show."""
        return TOLERANCE / 500 if self.step_cost < 300_000 else TOLERANCE

    @cached_property
    def _zero_one(self) -> tuple[Array, Array] | None:
        """The indices of a large sparse X whose values are all 1. Skipping them nearly halves a product."""
        X = self.X
        fits = matrix.is_sparse(X) and X.nnz >= matrix.LARGE and self.loss.outputs == 1 and X.indices.dtype == np.int32
        if fits and (X.data[:100] == 1).all() and (X.data == 1).all():
            return X.indices.view(np.uint32), X.indptr.view(np.uint32)
        return None

    @cached_property
    def _transposed(self) -> Matrix:
        return self.X.T

    @cached_property
    def _ones(self) -> Array:
        return np.ones(self.X.shape[0])


def _sum_by_row(columns: Array, starts: Array, by_column: Array, sums: Array) -> None:
    for row in range(len(sums)):
        total = 0.0
        for at in range(starts[row], starts[row + 1]):
            total += by_column[columns[at]]
        sums[row] = total


def _sum_by_column(columns: Array, starts: Array, by_row: Array, sums: Array) -> None:
    for row in range(len(by_row)):
        value = by_row[row]
        for at in range(starts[row], starts[row + 1]):
            sums[columns[at]] += value


_SUM_BY_ROW, _SUM_BY_COLUMN = Kernel(_sum_by_row), Kernel(_sum_by_column)
