"""The Hessian, whole or as its diagonal.

Both centre the columns on their curvature-weighted means, without touching X. That
uncouples the bias from the weights, and removes the worst of a table's ill conditioning.
"""

from itertools import combinations

import numpy as np

from lrexp import matrix
from lrexp.engine.gram import gram, gram_cost
from lrexp.engine.losses import Point
from lrexp.engine.problem import Problem
from lrexp.matrix import Array, Matrix

LARGEST_FACTOR = 4_000  # coefficients; its matrix takes 128 MB


def cost(problem: Problem, rows: int) -> float:
    """Rough nanoseconds to build the Hessian from so many rows and factor it; infinite if it is too large."""
    outputs, size = problem.loss.outputs, problem.loss.outputs * (problem.X.shape[1] + 1)
    return outputs * (outputs + 1) / 2 * gram_cost(problem.X, rows) + size**3 / 12 if size <= LARGEST_FACTOR else np.inf


def centred_hessian(problem: Problem, point: Point, rows: int) -> tuple[Array, Array]:
    """The centre (features, 1), and the loss's Hessian on about `rows` rows, class by class: (outputs · width)²."""
    X, taken, factors = row_sample(problem.X, point.curvature, rows)
    curvature = point.curvature[taken] * factors[:, None]
    total = curvature.sum(axis=1)
    centre = X.T @ total / max(total.sum(), 1e-300) if problem.bias else np.zeros(X.shape[1])
    blocks = np.array([gram(X, np.ascontiguousarray(weights), centre, problem.X) for weights in curvature.T])
    outputs, width = blocks.shape[:2]
    if outputs == 1:
        return centre[:, None], blocks[0]
    H = np.zeros((outputs, width, outputs, width))
    H[range(outputs), :, range(outputs)] = blocks
    if point.coupling is not None:
        coupling = point.coupling[taken]
        for a, b in combinations(range(outputs), 2):
            H[a, :, b] = H[b, :, a] = -gram(X, coupling[:, a] * coupling[:, b] * factors, centre, problem.X)
    return centre[:, None], H.reshape(outputs * width, -1)


def sampled_gram(X: Matrix, curvature: Array, rows: int) -> Array:
    """XᵀCX for centred columns and one curvature a row, from about so many rows: (features, features)."""
    sample, taken, factors = row_sample(X, curvature[:, None], rows)
    weights = curvature[taken] * factors
    return gram(sample, weights, sample.T @ weights / weights.sum(), X)[:-1, :-1]


def row_sample(X: Matrix, curvature: Array, rows: int) -> tuple[Matrix, Array | slice, Array]:
    """Rows taken at even steps of cumulative curvature, and how many rows each one stands for."""
    mass = curvature @ np.ones(curvature.shape[1]) if curvature.shape[1] > 1 else curvature[:, 0]
    if rows >= len(mass) or not mass.any():
        return X, slice(None), np.ones(len(mass))
    # Where no row stands out, looking at every few is as good. An odd stride avoids alternating rows.
    stride = len(mass) // (2 * rows) | 1 if mass.max() < 8 * mass.mean() else 1
    cumulative = np.cumsum(mass[::stride])
    step = cumulative[-1] / rows
    times = np.diff((cumulative / step + 0.5).astype(np.int64), prepend=0)
    taken = np.flatnonzero(times > 0)
    taken, factors = taken * stride, times[taken] * (step * stride) / mass[taken * stride]
    sample = matrix.take_rows(X, taken)
    is_rare = matrix.column_counts(sample) < 8
    if not is_rare.any():
        return sample, taken, factors
    # A sample says too little about rare columns, so every row that has one stands for itself.
    stands_for = np.zeros(len(mass))
    stands_for[taken] = factors
    stands_for[X @ (is_rare * np.sqrt(np.arange(2, len(is_rare) + 2))) != 0] = 1  # unequal terms do not cancel
    taken = np.flatnonzero(stands_for)
    return matrix.take_rows(X, taken), taken, stands_for[taken]


def _moments(X: Matrix, curvature: Array) -> tuple[Array, Array]:
    """Xᵀ curvature and (X²)ᵀ curvature."""
    if not matrix.is_sparse(X):
        squares = [np.square(X[rows]).T @ curvature[rows] for rows in matrix.row_blocks(X)]
        return X.T @ curvature, np.sum(squares, axis=0)
    return X.T @ curvature, matrix.with_values(X, np.square(X.data)).T @ curvature


def centred_moments(X: Matrix, curvature: Array, bias: bool) -> tuple[Array, Array, Array]:
    """Per output: total curvature, each column's centre, and its curvature around that centre."""
    total = curvature.sum(axis=0).clip(1e-300)
    sums, squares = _moments(X, curvature)
    centre = sums / total * bias
    return total, centre, np.maximum(squares - total * centre**2, 1e-13 * squares)


def centred(gradient: Array, centre: Array) -> Array:
    """A gradient as it would be on the centred columns."""
    result = gradient.copy()
    result[:-1] -= centre * gradient[-1]
    return result


def uncentre(step: Array, centre: Array) -> Array:
    """Turn a step on the centred columns into one on the real columns, in place."""
    step[-1] -= (centre * step[:-1]).sum(axis=0)
    return step


def has_moved(point: Point, earlier: Point) -> bool:
    """Until a score moves by 1, no row's curvature changes by more than a factor of about e."""
    if np.may_share_memory(point.curvature, earlier.curvature):  # the same point, or a quadratic loss
        return False
    change = point.Z - earlier.Z
    return max(change.max(), -change.min()) > 1
