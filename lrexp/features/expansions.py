"""Transforms that make more features: quantile bins and products."""

import math

import numpy as np

from lrexp import limits, matrix
from lrexp.errors import InputError
from lrexp.matrix import Array, Matrix


def check_size(transform: str, features: float, values: float) -> None:
    if features > limits.DERIVED_FEATURES or values > limits.DERIVED_VALUES:
        raise InputError(
            f"transform: {transform} would make {features:,.0f} features with {values:,.0f} values "
            f"({values * 8 / 1e9:,.1f} GB), above the limit of {limits.DERIVED_FEATURES:,} features or "
            f"{limits.DERIVED_VALUES:,} values; limit it to some columns"
        )


def fit_bins(X: Matrix, bins: int) -> dict[str, Array]:
    """Edges (features, bins - 1) at the quantiles. In sparse columns zeros stay zeros, outside all bins."""
    check_size("bins", X.shape[1] * bins, matrix.stored(X).size)
    skip_zeros = matrix.is_sparse(X) and X.nnz < matrix.DENSE_FROM * X.shape[0] * X.shape[1]
    if skip_zeros:
        counts = np.bincount(X.indices, minlength=X.shape[1])
        ordered = np.append(X.data[np.lexsort((X.data, X.indices))], 0)
    else:
        counts = np.full(X.shape[1], X.shape[0])
        ordered = np.sort(matrix.dense(X).T, axis=1).ravel()
    first, position = matrix.starts_of(counts)[:-1, None], counts[:, None] * np.arange(1, bins)
    edges = (ordered[first + (position - 1).clip(0) // bins] + ordered[first + position // bins]) / 2
    # An edge at the minimum would put a column that is mostly its minimum all in one bin.
    edges = np.where(edges == ordered[first], np.nextafter(edges, np.inf), edges)
    return {"edges": edges, "skip_zeros": np.array(skip_zeros)}


def bins(X: Matrix, edges: Array, skip_zeros: Array) -> Matrix:
    (rows, features), count = X.shape, edges.shape[1] + 1
    if skip_zeros:
        X = matrix.sparse(X)
        values, columns, starts = X.data, X.indices, X.indptr
    else:
        values, columns, starts = matrix.dense(X), np.arange(features), np.arange(rows + 1) * features
    place = np.zeros(values.shape, np.uint8)
    for edge in edges.T:
        place += values >= edge[columns]
    return matrix.csr(
        np.ones(values.size), (columns.astype(np.int32) * count + place).ravel(), starts, features * count
    )


def _terms(features: int, degree: int, gap: int) -> list[tuple[Array, Array]]:
    """For each degree from 2: every term's parent among the previous degree's, and its last factor.

    `gap` is 1 where a factor may not repeat, else 0.
    """
    levels, last = [], np.arange(features)
    for _ in range(degree - 1):
        parents, last = _ranges(last + gap, np.full(len(last), features))
        levels.append((parents, last))
    return levels


def _ranges(first: Array, end: Array) -> tuple[Array, Array]:
    """All (i, j) with first[i] <= j < end[i], in order."""
    starts = matrix.starts_of(end - first)
    owners = matrix.entry_rows(starts)
    return owners, np.arange(len(owners)) + (first - starts[:-1])[owners]


def _count(factors: int, degree: int, gap: int) -> int:
    return sum(math.comb(factors + (k - 1) * (1 - gap), k) for k in range(1, degree + 1))


def products(X: Matrix, degree: int, gap: int) -> Matrix:
    """X and all products of up to `degree` of its columns, in scikit-learn's order."""
    rows, features = X.shape
    lengths = np.unique(np.diff(X.indptr), return_counts=True) if matrix.is_sparse(X) else ([features], [rows])
    values = sum(_count(int(length), degree, gap) * int(times) for length, times in zip(*lengths))
    width = _count(features, degree, gap)
    check_size("interactions" if gap else f"poly({degree})", width, values)
    levels = _terms(features, degree, gap)
    if matrix.is_sparse(X):
        step = max(rows * 500_000 // max(values, 1), 1)  # small temporaries
        parts = [_sparse_products(X[start : start + step], levels, gap) for start in range(0, max(rows, 1), step)]
        return matrix.stacked(parts)
    result = np.empty((rows, width))
    for block in matrix.row_blocks(result, 50_000):
        parts = [X[block]]
        for parents, factors in levels:
            parts.append(parts[-1].take(parents, axis=1) * parts[0].take(factors, axis=1))
        np.concatenate(parts, axis=1, out=result[block])
    return result


def _sparse_products(X: Matrix, levels: list[tuple[Array, Array]], gap: int) -> Matrix:
    """Extend each stored product by the entries that follow its last factor in the row."""
    X = X.sorted_indices()
    features, row_ends = X.shape[1], np.repeat(X.indptr[1:], np.diff(X.indptr))
    parts, entries, last = [X], np.arange(X.nnz), np.arange(features)
    for _, factors in levels:
        previous, first_child = parts[-1], matrix.starts_of(features - last - gap)[:-1] - last - gap
        starts = matrix.starts_of(row_ends[entries] - entries - gap)[previous.indptr]
        owners, entries = _ranges(entries + gap, row_ends[entries])
        columns = first_child[previous.indices][owners] + X.indices[entries]
        parts.append(matrix.csr(previous.data[owners] * X.data[entries], columns, starts, len(factors)))
        last = factors
    return matrix.side_by_side(parts)


def product_names(names: list[str], degree: int, gap: int) -> list[str]:
    """Such as age^2*fare."""
    result = list(names)
    terms = [("", j, 1) for j in range(len(names))]  # text before the last factor, that factor, its power
    texts = names
    for parents, factors in _terms(len(names), degree, gap):
        terms = [
            (terms[p][0], j, terms[p][2] + 1) if terms[p][1] == j else (texts[p] + "*", j, 1)
            for p, j in zip(parents.tolist(), factors.tolist())
        ]
        texts = [f"{before}{names[j]}^{power}" if power > 1 else before + names[j] for before, j, power in terms]
        result += texts
    return result
