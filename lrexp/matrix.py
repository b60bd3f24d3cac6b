"""One set of operations for dense and sparse matrices, so that no caller needs two versions.

scipy is imported only where a sparse matrix is made: small dense runs start faster without it.
"""

import ctypes
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from lrexp.compiled import Kernel

Array: TypeAlias = np.ndarray
Matrix: TypeAlias = Any  # a float64 ndarray or scipy csr_array, rows by features

DENSE_FROM = 1 / 3  # share of non-zero cells
LARGE = 1_000_000  # stored values from which a compiled loop beats scipy


def is_sparse(X: Matrix) -> bool:
    return not isinstance(X, np.ndarray)


def stored(X: Matrix) -> Array:
    return X.data if is_sparse(X) else X


def dense(X: Matrix) -> Array:
    return X.toarray() if is_sparse(X) else X


def sparse(X: Matrix) -> Matrix:
    from scipy.sparse import csr_array

    return csr_array(X)


def csr(values: Array, columns: Array, starts: Array, width: int) -> Matrix:
    from scipy.sparse import csr_array

    index = np.int32 if max(len(values), width) < 2**31 else np.int64
    parts = (values, columns.astype(index, copy=False), starts.astype(index, copy=False))
    return csr_array(parts, shape=(len(starts) - 1, width))


def from_entries(values: Array, columns: Array, starts: Array, width: int, as_dense: bool) -> Matrix:
    """The matrix whose row i has `values` in `columns` from starts[i] to starts[i + 1]."""
    if not as_dense:
        return csr(values, columns, starts, width)
    rows = len(starts) - 1
    X = np.zeros((rows, width))
    X[entry_rows(starts), columns] = values
    return X


def entry_rows(starts: Array) -> Array:
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def starts_of(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths)])


def with_values(X: Matrix, values: Array) -> Matrix:
    """X with other stored values. A sparse result shares X's indices."""
    return type(X)((values, X.indices, X.indptr), shape=X.shape) if is_sparse(X) else values


def divided(top: Array, bottom: Array, otherwise: float = 0.0) -> Array:
    """top / bottom where bottom is positive."""
    return np.divide(top, bottom, out=np.full(np.shape(top), otherwise), where=bottom > 0)


def largest_size(X: Matrix) -> float:
    """The largest |x|, passing over NaN."""
    return float(max(np.fmax.reduce(stored(X), None, initial=0), -np.fmin.reduce(stored(X), None, initial=0)))


def row_squares(X: Matrix) -> Array:
    return with_values(X, X.data**2) @ np.ones(X.shape[1]) if is_sparse(X) else np.einsum("ij,ij->i", X, X)


def column_sums(X: Matrix) -> Array:
    return X.T @ np.ones(X.shape[0])


def column_range(X: Matrix) -> tuple[Array, Array]:
    if not is_sparse(X):
        return X.min(axis=0), X.max(axis=0)
    is_full = column_counts(X) == X.shape[0]  # any other column holds a zero
    low, high = np.where(is_full, np.inf, 0), np.where(is_full, -np.inf, 0)
    np.minimum.at(low, X.indices, X.data)
    np.maximum.at(high, X.indices, X.data)
    return low, high


def column_counts(X: Matrix) -> Array:
    """How many rows are non-zero in each column."""
    if is_sparse(X):
        return column_sums(with_values(X, (X.data != 0).astype(float)))
    return np.full(X.shape[1], len(X)) if np.count_nonzero(X) == X.size else np.count_nonzero(X, axis=0)


def column_moments(X: Matrix, weights: Array | None = None) -> tuple[Array, Array]:
    """Each column's weighted mean and variance. A constant column has variance exactly 0."""
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    if is_sparse(X):
        mean, squares = column_powers(X, shares)
        variance = squares - mean**2
        # That difference cancels where a mean dwarfs the spread; such columns are full anyway.
        unsure = np.flatnonzero(variance < 1e-6 * mean**2)
        if len(unsure):
            variance[unsure] = column_moments(dense(X[:, unsure]), weights)[1]
        return mean, variance
    mean, variance = X.T @ shares, np.zeros(X.shape[1])
    for rows in row_blocks(X):
        centred = X[rows] - mean
        variance += shares[rows] @ np.square(centred, out=centred)
    return mean, np.where(variance > (1e-13 * mean) ** 2, variance, 0.0)


def column_powers(X: Matrix, weights: Array) -> Array:
    """A sparse X's weighted column sums, and those of its squares."""
    if X.nnz < LARGE or X.format != "csr":
        return np.array([X.T @ weights, with_values(X, X.data**2).T @ weights])
    _ADD_POWERS.compiled(X.data, X.indices, X.indptr, weights, sums := np.zeros((X.shape[1], 2)))  # with no copy of X
    return sums.T


def _add_powers(values: Array, columns: Array, starts: Array, weights: Array, sums: Array) -> None:
    for row in range(len(weights)):
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column, weighted = np.uint64(columns[at]), weights[row] * values[at]
            sums[column, 0] += weighted
            sums[column, 1] += weighted * values[at]


_ADD_POWERS = Kernel(_add_powers)


def row_blocks(X: Matrix, cells: int = 200_000, fewest: int = 64) -> list[slice]:
    """Runs of rows small enough that dense temporaries stay in the cache."""
    step = max(cells // max(X.shape[1], 1), fewest)
    return [slice(start, start + step) for start in range(0, X.shape[0], step)]


def class_sums(X: Matrix, y: Array, classes: int, weights: Array | None = None) -> Array:
    """Weighted column sums within each class: (features, classes)."""
    weights = np.ones(len(y)) if weights is None else weights
    if not is_sparse(X) and classes <= 32:
        return (((y == np.arange(classes)[:, None]) * weights) @ X).T
    if is_sparse(X) and X.nnz >= LARGE:
        _ADD_BY_CLASS.compiled(X.data, X.indices, X.indptr, y, weights, sums := np.zeros((X.shape[1], classes)))
        return sums
    if classes > 4:
        return dense(csr(weights, y, np.arange(len(y) + 1), classes).T.tocsr() @ X).T
    return np.column_stack([X.T @ (weights * (y == k)) for k in range(classes)])


def _add_by_class(values: Array, columns: Array, starts: Array, y: Array, weights: Array, sums: Array) -> None:
    for row in np.flatnonzero(weights):
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            sums[np.uint64(columns[at]), np.uint64(y[row])] += weights[row] * values[at]


_ADD_BY_CLASS = Kernel(_add_by_class)


def renumbered(numbers: Array) -> tuple[Array, Array]:
    """The distinct ones of some small whole numbers, and each one's place among them."""
    is_present = np.bincount(numbers) > 0
    return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[numbers]


def sums_by(owners: Array, values: Array, count: int) -> Array:
    """The rows of `values` summed by owner: (count, columns)."""
    return np.column_stack([np.bincount(owners, column, count) for column in values.T])


def occurring_columns(X: Matrix) -> Array:
    """The columns that are not all zero."""
    if is_sparse(X) and X.data.min(initial=0) >= 0:
        return np.flatnonzero(column_sums(X))
    if not is_sparse(X) and X[:1000].any(axis=0).all():
        return np.arange(X.shape[1])
    return np.flatnonzero(column_counts(X))


def without_empty_columns(X: Matrix, occurring: Array) -> Matrix:
    """Like `take_columns`, but a sparse result shares X's values."""
    if len(occurring) == X.shape[1] or not is_sparse(X) or not X.data.all():
        return take_columns(X, occurring)
    places = np.zeros(X.shape[1], X.indices.dtype)
    places[occurring] = np.arange(len(occurring))
    columns = np.empty_like(X.indices)
    for start in range(0, X.nnz, 1 << 16):  # numpy widens the indices, so take a few at a time
        places.take(X.indices[start : start + (1 << 16)], out=columns[start : start + (1 << 16)], mode="clip")
    return csr(X.data, columns, X.indptr, len(occurring))


def transposed(X: Array) -> Array:
    """A copy, made block by block, which is several times faster than numpy's own on a tall X."""
    result = np.empty(X.shape[::-1], X.dtype)
    for rows in row_blocks(X, 30_000):
        result[:, rows] = X[rows].T
    return result


def taken(items: Sequence[Any], places: Array) -> list[Any]:
    """From a list, which may hold millions."""
    if len(items) > 20 * len(places):
        return [items[place] for place in places.tolist()]
    return np.fromiter(items, object, len(items))[places].tolist()


def take_rows(X: Matrix, rows: Array) -> Matrix:
    if not is_sparse(X):
        return X.T.take(rows, axis=1).T if X.flags.f_contiguous else X.take(rows, axis=0)
    return X[rows] if X.format == "csr" else take_columns(X.T, rows).T.tocsr()


def _copy_columns(X: tuple[Array, Array, Array], places: Array, out: tuple[Array, Array, Array]) -> int:
    values, columns, starts = X
    new_values, new_columns, new_starts = out
    size = np.uint64(0)
    for row in range(len(starts) - 1):
        # Unsigned positions spare the compiled loop its checks for negative indices.
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            place = places[np.uint64(columns[at])]
            new_columns[size] = place
            new_values[size] = values[at]
            size += np.uint64(place >= 0)
        new_starts[row + 1] = size
    return int(size)


_COPY_COLUMNS = Kernel(_copy_columns)


def take_columns(X: Matrix, columns: Array) -> Matrix:
    """X[:, columns], for distinct columns. X itself where that changes nothing."""
    ascending = (np.diff(columns) > 0).all()
    if ascending and len(columns) == X.shape[1]:
        return X
    if not is_sparse(X):
        return X.take(columns, axis=1)
    part = X[:, columns] if X.nnz < LARGE else _take_many(X, columns)
    if not ascending:  # now, or scipy may sort later, in place, indices that other matrices share
        part.sort_indices()
    return part


def _take_many(X: Matrix, columns: Array) -> Matrix:
    places = np.full(X.shape[1], -1, X.indices.dtype)
    places[columns] = np.arange(len(columns))
    values, indices = np.empty(X.nnz + 1), np.empty(X.nnz + 1, X.indices.dtype)
    starts = np.zeros_like(X.indptr)
    size = _COPY_COLUMNS.compiled((X.data, X.indices, X.indptr), places, (values, indices, starts))
    values.resize(size, refcheck=False)
    indices.resize(size, refcheck=False)
    return csr(values, indices, starts, len(columns))


def release_memory(X: Matrix) -> None:
    """After work on a large X. glibc keeps freed blocks, which would add to the next peak."""
    if stored(X).size >= LARGE:
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)


def side_by_side(blocks: Sequence[Matrix]) -> Matrix:
    return _joined(blocks, axis=1)


def stacked(blocks: Sequence[Matrix]) -> Matrix:
    return _joined(blocks, axis=0)


def _joined(blocks: Sequence[Matrix], axis: int) -> Matrix:
    if len(blocks) == 1:
        return blocks[0]
    if not any(map(is_sparse, blocks)):
        return np.concatenate(blocks, axis=axis)
    from scipy.sparse import hstack, vstack

    return (vstack, hstack)[axis]([sparse(block) for block in blocks], format="csr")
