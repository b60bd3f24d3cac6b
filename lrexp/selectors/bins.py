"""Features cut into quantile bins, for the scores that count rows in a table."""

from dataclasses import dataclass

import numpy as np

from lrexp import matrix
from lrexp.matrix import Array, Matrix
from lrexp.selectors.units import Units

_MOST_BINS, _FEWEST_TAIL_ROWS = 12, 5


@dataclass
class Bins:
    """A table's rows are its cells, and a last one for the rows that are in none.

    Each feature has a table, except that the categories of one column share theirs. The cells are
    each feature's in each of `signs`, and then the bins from the second up of each row of `places`.
    """

    signs: list[Matrix]  # (rows, features): 1 where a feature is above 0, or below, and is cut by its sign
    places: Array  # (other features, rows): each value's bin
    count: int  # of bins
    table_of: Array  # (cells,)
    unit_of: Array  # (tables,)

    def counts(self, labels: Array, kinds: int) -> tuple[Array, Array]:
        """How many rows of each label lie in each bin that is not empty (bins, kinds), and each bin's unit."""
        parts, size = [matrix.class_sums(side, labels, kinds) for side in self.signs], self.count * kinds
        for block in matrix.row_blocks(self.places, fewest=1):
            places = self.places[block]
            cells = places * np.intp(kinds) + labels + size * np.arange(len(places))[:, None]
            tables = np.bincount(cells.ravel(), minlength=size * len(places)).reshape(-1, self.count, kinds)
            parts.append(tables[:, 1:].reshape(-1, kinds))
        inside = np.vstack(parts)
        outside = np.bincount(labels, minlength=kinds) - matrix.sums_by(self.table_of, inside, len(self.unit_of))
        counts, units = np.vstack([inside, outside]), np.append(self.unit_of[self.table_of], self.unit_of)
        is_filled = counts @ np.ones(kinds) > 0
        return counts[is_filled], units[is_filled]

    def degrees(self, units: Array) -> Array:
        """From the bins' units: for each unit, its bins less its tables."""
        return np.bincount(units) - np.bincount(self.unit_of)

    def labels(self, unit: int) -> tuple[Array, int]:
        """Each row's bin in the unit's first table, and how many bins there are."""
        is_own = self.table_of == np.argmax(self.unit_of == unit)
        numbers, labels = np.cumsum(is_own) * is_own, np.zeros(self.places.shape[1])
        for side in self.signs:
            labels, numbers = labels + side @ numbers[: side.shape[1]], numbers[side.shape[1] :]
        numbers = numbers.reshape(len(self.places), self.count - 1)
        for feature in np.flatnonzero(numbers.any(axis=1)):
            labels += np.append(0, numbers[feature])[self.places[feature]]
        present, labels = matrix.renumbered(labels.astype(np.int64))
        return labels, len(present)


def quantile_bins(X: Matrix, units: Units, rarest_class: int) -> Bins:
    """A feature that is 0 or 1, or is 0 in nine rows of ten, is cut by its sign."""
    (rows, width), values = X.shape, matrix.stored(X)
    by_sign = np.ones(width, bool)
    if any(((part != 0) & (part != 1)).any() for part in (values[:100], values)):
        by_sign = 10 * matrix.column_counts(X) <= rows
    signs, others, cuts = [], np.flatnonzero(~by_sign), _cuts(rows, rarest_class)
    if by_sign.any():
        is_cut = by_sign[X.indices] if matrix.is_sparse(X) else by_sign
        sides = ((values > 0) & is_cut, (values < 0) & is_cut)
        signs = [matrix.with_values(X, side.astype(float)) for side in sides if side.any()]
    filled, places = matrix.take_columns(X, others), np.zeros((len(others), rows), np.uint8)
    filled = filled.T.tocsr() if matrix.is_sparse(filled) else matrix.transposed(filled)
    for block in matrix.row_blocks(places, 500_000, fewest=1):
        places[block] = _places(matrix.dense(filled[block]), cuts)
    features = np.append(np.tile(np.arange(width), len(signs)), np.repeat(others, len(cuts)))
    keys = np.where(units.is_category, -1 - units.of, np.arange(width))
    _, first, table_of = np.unique(keys, return_index=True, return_inverse=True)
    return Bins(signs, places, len(cuts) + 1, table_of[features], units.of[first])


def _cuts(rows: int, rarest_class: int) -> Array:
    """Places among the sorted rows. A rare class gets a bin of its own size in each tail, which it could fill."""
    bins = int(np.clip(round(rows ** (1 / 3)), 2, _MOST_BINS))
    cuts, tail = np.arange(1, bins) * rows // bins, max(rarest_class, _FEWEST_TAIL_ROWS)
    return np.concatenate([[tail], cuts, [rows - tail]]) if 3 * tail < 2 * cuts[0] else cuts


def _places(columns: Array, cuts: Array) -> Array:
    """Each value's bin: (columns, rows). Equal values share a bin, and few distinct values get one each."""
    ordered = np.sort(columns, axis=1)
    edges, is_new = ordered[:, cuts], ordered[:, 1:] != ordered[:, :-1]
    # A value that reaches over a cut ends a bin there.
    edges = np.where(edges == np.column_stack([ordered[:, 0], edges[:, :-1]]), np.nextafter(edges, np.inf), edges)
    few = np.flatnonzero(np.count_nonzero(is_new, axis=1) <= len(cuts))
    column, row = np.nonzero(is_new[few])
    edges[few] = np.inf
    edges[few[column], np.arange(len(column)) - np.searchsorted(column, column)] = ordered[few[column], row + 1]
    places = np.zeros(columns.shape, np.uint8)
    for block in matrix.row_blocks(columns, 50_000, fewest=1):
        for edge in edges[block].T:
            places[block] += columns[block] >= edge[:, None]
    return places
