"""Weighted cross-products of a matrix's columns."""

import numpy as np

from lrexp import matrix
from lrexp.compiled import Kernel
from lrexp.matrix import Array, Matrix

_WORTH_COMPILING = 100_000  # stored values


def gram(X: Matrix, weights: Array, centre: Array, whole: Matrix = None) -> Array:
    """Aᵀ diag(weights) A for A = [X - centre, 1] and weights >= 0: (features + 1, features + 1).

    If X is some rows of `whole`, the size of that says whether compiling pays.
    """
    (rows, width), whole = X.shape, X if whole is None else whole
    products = np.zeros((width + 1, width + 1))
    dense_cost, sparse_cost = _costs(whole, rows)
    X = X.tocsr() if matrix.is_sparse(X) else X
    if dense_cost <= sparse_cost:
        for block in matrix.row_blocks(X, max(200_000, 256 * width)):
            part = matrix.dense(X[block] if block.stop < rows or block.start else X)
            A = np.empty_like(part, shape=(len(part), width + 1))
            A[:, -1] = 1
            np.subtract(part, centre, out=A[:, :-1])
            if (weights[block] != 1).any():
                A *= np.sqrt(weights[block])[:, None]
            products += A.T @ A
        return products
    if whole.nnz < _WORTH_COMPILING:
        weighted = matrix.with_values(X, X.data * np.repeat(weights, np.diff(X.indptr)))
        products[:-1, :-1] = (X.T @ weighted).toarray()
        products[-1] = products[:, -1] = np.append(X.T @ weights, weights.sum())
    else:
        _ADD_PAIRS.compiled(X.data, X.indices, X.indptr, weights, products)
        products += products.T
        products[np.diag_indices(width + 1)] /= 2
    shift = np.append(centre, 0)
    products -= np.outer(shift, products[-1])
    products -= np.outer(products[:, -1], shift)
    return products


def gram_cost(X: Matrix, rows: int) -> float:
    """Rough nanoseconds for `gram` on so many of X's rows."""
    return min(_costs(X, rows))


def _costs(X: Matrix, rows: int) -> tuple[float, float]:
    width = X.shape[1] + 1
    dense_cost = rows * (width**2 / 30 + 3 * width) + 30_000
    if not matrix.is_sparse(X):
        return dense_cost, np.inf
    length = X.nnz / X.shape[0] + 1
    if X.nnz < _WORTH_COMPILING:
        return dense_cost, rows * (3 * length**2 + 15 * length) + 20 * width**2 + 300_000
    return dense_cost, rows * (0.7 * length**2 + 10 * length) + 10 * width**2


def _add_pairs(values: Array, columns: Array, starts: Array, weights: Array, products: Array) -> None:
    """Add each pair of a row's entries once, in whichever triangle it falls."""
    last = len(products) - 1
    for row in range(len(weights)):
        end = np.uint64(starts[row + 1])
        for first in range(np.uint64(starts[row]), end):
            weighted, column = weights[row] * values[first], np.uint64(columns[first])
            products[column, last] += weighted
            for second in range(first, end):
                products[column, np.uint64(columns[second])] += weighted * values[second]
        products[last, last] += weights[row]


_ADD_PAIRS = Kernel(_add_pairs)


def inverse_root(H: Array) -> Array:
    """R with RᵀR = H⁻¹, for a positive semi-definite H. Where H is singular, its inverse is only large."""
    diagonal = H.diagonal()
    scale = np.divide(1, np.sqrt(np.abs(diagonal)), out=np.zeros(len(H)), where=diagonal > 1e-290)
    scaled = H * scale * scale[:, None]
    for jitter in 10.0 ** np.arange(-13, 6, 2):
        np.fill_diagonal(scaled, 1 + jitter)
        try:
            return _inverse_lower(np.linalg.cholesky(scaled)) * scale
        except np.linalg.LinAlgError:
            continue
    return np.diag(scale)


def _inverse_lower(L: Array) -> Array:
    """By halves, since numpy has no triangular solver and scipy's is slow to import."""
    if len(L) <= 48:
        return np.linalg.inv(L)
    half = len(L) // 2
    inverse = np.zeros_like(L)
    inverse[:half, :half] = _inverse_lower(L[:half, :half])
    inverse[half:, half:] = _inverse_lower(L[half:, half:])
    inverse[half:, :half] = -inverse[half:, half:] @ (L[half:, :half] @ inverse[:half, :half])
    return inverse
