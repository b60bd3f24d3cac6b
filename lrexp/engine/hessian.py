"""Approximations of the Hessian, from cheap to exact.

All of them centre the columns on their curvature-weighted means, without touching X. That
uncouples the bias from the weights, and removes the worst of a table's ill conditioning.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from lrexp import matrix
from lrexp.compiled import Kernel
from lrexp.engine.gram import gram, gram_cost
from lrexp.engine.losses import Point
from lrexp.engine.problem import Problem
from lrexp.matrix import Array, Matrix

LARGEST_FACTOR = 4_000  # coefficients; its matrix takes 128 MB


@dataclass(frozen=True)
class Recipe:
    shape: Literal["diagonal", "per-class", "full"]
    rows: int  # how many rows it is estimated from
    cost: float  # rough nanoseconds


def recipes(problem: Problem) -> list[Recipe]:
    """The approximations that fit in memory, each better and dearer than the one before."""
    (rows, features), outputs = problem.X.shape, problem.loss.outputs
    width = features + 1
    samples = [min(rows, max(25 * width, 2_000))]
    while samples[-1] < rows:
        samples.append(rows if 6 * samples[-1] > rows else 4 * samples[-1])
    ladder = [Recipe("diagonal", rows, problem.step_cost)]
    if outputs > 1 and outputs * width**2 <= LARGEST_FACTOR**2:
        cost = outputs * (gram_cost(problem.X, samples[0]) + width**3 / 12)
        ladder.append(Recipe("per-class", samples[0], cost))
    if outputs * width <= LARGEST_FACTOR:
        blocks, factoring = outputs * (outputs + 1) / 2, (outputs * width) ** 3 / 12
        ladder += [Recipe("full", n, blocks * gram_cost(problem.X, n) + factoring) for n in samples]
    return ladder


def centred_hessian(problem: Problem, point: Point, rows: int, coupled: bool = True) -> tuple[Array, Array]:
    """The centre (features, 1), and the loss's Hessian on about `rows` rows, class by class.

    It is (outputs · width)² if `coupled`, else only the diagonal blocks (outputs, width, width).
    """
    X, taken, factors = _sample(problem.X, point.curvature, rows)
    curvature = point.curvature[taken] * factors[:, None]
    total = curvature.sum(axis=1)
    centre = X.T @ total / max(total.sum(), 1e-300) if problem.bias else np.zeros(X.shape[1])
    blocks = np.array([gram(X, np.ascontiguousarray(weights), centre) for weights in curvature.T])
    outputs, width = blocks.shape[:2]
    if not coupled:
        return centre[:, None], blocks
    H = np.zeros((outputs, width, outputs, width))
    H[range(outputs), :, range(outputs)] = blocks
    if point.coupling is not None:
        coupling = point.coupling[taken]
        for a, b in combinations(range(outputs), 2):
            H[a, :, b] = H[b, :, a] = -gram(X, coupling[:, a] * coupling[:, b] * factors, centre)
    return centre[:, None], H.reshape(outputs * width, -1)


def sampled_gram(X: Matrix, curvature: Array, rows: int) -> Array:
    """XᵀCX for centred columns and one curvature a row, from about so many rows: (features, features)."""
    X, taken, factors = _sample(X, curvature[:, None], rows)
    weights = curvature[taken] * factors
    return gram(X, weights, X.T @ weights / weights.sum())[:-1, :-1]


def _sample(X: Matrix, curvature: Array, rows: int) -> tuple[Matrix, Array | slice, Array]:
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


def _add_moments(values: Array, columns: Array, starts: Array, curvature: Array, sums: Array) -> None:
    for row in range(len(curvature)):
        weight = curvature[row]
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column, weighted = np.uint64(columns[at]), weight * values[at]
            sums[column, 0] += weighted
            sums[column, 1] += weighted * values[at]


_ADD_MOMENTS = Kernel(_add_moments)


def _moments(X: Matrix, curvature: Array) -> tuple[Array, Array]:
    """Xᵀ curvature and (X²)ᵀ curvature."""
    if not matrix.is_sparse(X):
        squares = [np.square(X[rows]).T @ curvature[rows] for rows in matrix.row_blocks(X)]
        return X.T @ curvature, np.sum(squares, axis=0)
    if X.nnz < matrix.LARGE or X.format != "csr" or curvature.shape[1] > 1:
        return X.T @ curvature, matrix.with_values(X, np.square(X.data)).T @ curvature
    sums = np.zeros((X.shape[1], 2))  # one pass, and no copy of X
    _ADD_MOMENTS.compiled(X.data, X.indices, X.indptr, curvature.ravel(), sums)
    return sums[:, :1], sums[:, 1:]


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
    step[-1] -= np.einsum("jk,jk->k", np.broadcast_to(centre, step[:-1].shape), step[:-1])
    return step


def has_moved(point: Point, earlier: Point) -> bool:
    """Until a score moves by 1, no row's curvature changes by more than a factor of about e."""
    if np.may_share_memory(point.curvature, earlier.curvature):  # the same point, or a squared loss
        return False
    change = point.Z - earlier.Z
    return max(change.max(), -change.min()) > 1
