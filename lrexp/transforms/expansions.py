"""Transforms that make more features: quantile bins and products."""

import math

import numpy as np

from lrexp import limits, matrix
from lrexp.compiled import Kernel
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
    """Edges (features, bins - 1) at the quantiles. Where most cells are zeros, those stay zeros, outside all bins."""
    check_size("bins", X.shape[1] * bins, matrix.stored(X).size)
    skip_zeros = np.count_nonzero(matrix.stored(X)) < X.shape[0] * X.shape[1] / 3
    if skip_zeros:
        X = _without_zeros(X)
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


def _without_zeros(X: Matrix) -> Matrix:
    X = matrix.sparse(X).copy()
    X.eliminate_zeros()
    return X


def bins(X: Matrix, edges: Array, skip_zeros: Array, present: Array) -> Matrix:
    (rows, features), count = X.shape, edges.shape[1] + 1
    if skip_zeros:
        X = _without_zeros(X)
        values, columns, starts = X.data, X.indices, X.indptr
    else:
        values, columns, starts = matrix.dense(X), np.arange(features), np.arange(rows + 1) * features
    place = np.zeros(values.shape, np.uint8)
    for edge in edges.T:
        place += values >= edge[columns]
    return matrix.csr(
        (np.ones(values.shape) * present[columns]).ravel(),
        (columns.astype(np.int32) * count + place).ravel(),
        starts,
        features * count,
    )


def terms(features: int, degree: int, gap: int) -> list[tuple[Array, Array]]:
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


def term_count(factors: int, degree: int, gap: int) -> int:
    return sum(math.comb(factors + (k - 1) * (1 - gap), k) for k in range(1, degree + 1))


def products(X: Matrix, degree: int, gap: int) -> Matrix:
    """X and all products of up to `degree` of its columns, in scikit-learn's order."""
    rows, features = X.shape
    lengths = np.unique(np.diff(X.indptr), return_counts=True) if matrix.is_sparse(X) else ([features], [rows])
    values = sum(term_count(int(length), degree, gap) * int(times) for length, times in zip(*lengths))
    width = term_count(features, degree, gap)
    check_size("interactions" if gap else f"poly({degree})", width, values)
    levels = terms(features, degree, gap)
    if matrix.is_sparse(X):
        return _sparse_products(X if X.has_sorted_indices else X.sorted_indices(), levels, gap, values, width)
    result = np.empty((rows, width))
    for block in matrix.row_blocks(result, 50_000):
        parts = [X[block]]
        for parents, factors in levels:
            parts.append(parts[-1].take(parents, axis=1) * parts[0].take(factors, axis=1))
        np.concatenate(parts, axis=1, out=result[block])
    return result


def _sparse_products(X: Matrix, levels: list[tuple[Array, Array]], gap: int, size: int, width: int) -> Matrix:
    features = X.shape[1]
    # Terms are numbered parent by parent, so term t times feature j is term offsets[t] + j.
    last_factors = np.concatenate([np.arange(features), *(factors for _, factors in levels[:-1])])
    offsets = features + matrix.starts_of(features - last_factors - gap)[:-1] - last_factors - gap
    longest = term_count(int(np.diff(X.indptr).max(initial=0)), len(levels) + 1, gap)
    out = np.empty(size), np.empty(size, np.int32), np.zeros(X.shape[0] + 1, np.int64)
    _EXTEND.for_work(3 * size)((X.data, X.indices, X.indptr), offsets, gap, np.empty(longest, np.int64), out)
    return matrix.csr(*out, width)


def _extend(X: tuple[Array, ...], offsets: Array, gap: int, last_entries: Array, out: tuple[Array, ...]) -> None:
    """Copy each row, then multiply each product below the top degree by the entries from its last factor on."""
    values, columns, starts = X
    new_values, terms, new_starts = out
    size = np.uint64(0)
    for row in range(len(starts) - 1):
        first, parent, end = size, size, np.uint64(starts[row + 1])
        for at in range(np.uint64(starts[row]), end):
            new_values[size], terms[size], last_entries[size - first] = values[at], columns[at], at
            size += np.uint64(1)
        while parent < size and terms[parent] < len(offsets):
            value, offset = new_values[parent], offsets[terms[parent]]
            for at in range(np.uint64(last_entries[parent - first] + gap), end):
                new_values[size], terms[size], last_entries[size - first] = value * values[at], offset + columns[at], at
                size += np.uint64(1)
            parent += np.uint64(1)
        new_starts[row + 1] = size


_EXTEND = Kernel(_extend)


def product_names(names: list[str], degree: int, gap: int) -> list[str]:
    """Such as age^2*fare."""
    result = list(names)
    made = [("", j, 1) for j in range(len(names))]  # text before the last factor, that factor, its power
    texts = names
    for parents, factors in terms(len(names), degree, gap):
        made = [
            (made[p][0], j, made[p][2] + 1) if made[p][1] == j else (texts[p] + "*", j, 1)
            for p, j in zip(parents.tolist(), factors.tolist())
        ]
        texts = [f"{before}{names[j]}^{power}" if power > 1 else before + names[j] for before, j, power in made]
        result += texts
    return result
