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

    Each feature has a table, except that the categories of one column share theirs.
    """

    members: Matrix  # (rows, cells): 1 where a row is in a cell
    table_of: Array  # (cells,)
    unit_of: Array  # (tables,)

    def counts(self, labels: Array, kinds: int) -> tuple[Array, Array]:
        """How many rows of each label lie in each bin that is not empty (bins, kinds), and each bin's unit."""
        inside = matrix.class_sums(self.members, labels, kinds)
        outside = np.bincount(labels, minlength=kinds) - matrix.sums_by(self.table_of, inside, len(self.unit_of))
        counts, units = np.vstack([inside, outside]), np.append(self.unit_of[self.table_of], self.unit_of)
        is_filled = counts @ np.ones(kinds) > 0
        return counts[is_filled], units[is_filled]

    def degrees(self, units: Array) -> Array:
        """From the bins' units: for each unit, its bins less its tables."""
        return np.bincount(units) - np.bincount(self.unit_of)

    def labels(self, unit: int) -> tuple[Array, int]:
        """Each row's bin in the unit's first table, and how many bins there are."""
        cells = np.flatnonzero(self.table_of == np.argmax(self.unit_of == unit))
        numbers = np.zeros(len(self.table_of))
        numbers[cells] = np.arange(1, len(cells) + 1)
        return (self.members @ numbers).astype(np.int64).clip(max=len(cells)), len(cells) + 1


def quantile_bins(X: Matrix, units: Units, rarest_class: int) -> Bins:
    """A feature that is 0 or 1, or is 0 in nine rows of ten, is cut by its sign."""
    rows, values = X.shape[0], matrix.stored(X)
    by_sign = np.ones(X.shape[1], bool)
    if ((values != 0) & (values != 1)).any():
        by_sign = 10 * matrix.column_counts(X) <= rows
    parts, features = [], []
    if by_sign.any():
        signed = matrix.sparse(matrix.take_columns(X, np.flatnonzero(by_sign)))
        for side in (signed.data > 0, signed.data < 0):
            if side.any():
                parts.append(matrix.with_values(signed, side.astype(float)))
                features.append(np.flatnonzero(by_sign))
    others, cuts = np.flatnonzero(~by_sign), _cuts(rows, rarest_class)
    if len(others):
        filled = matrix.take_columns(X, others)
        steps = np.array_split(np.arange(len(others)), min(len(others) * rows // 2_000_000 + 1, len(others)))
        places = np.vstack(
            [_places(matrix.dense(matrix.take_columns(filled, s)).T.copy(), cuts) for s in steps]
        ).T.copy()
        cells = np.maximum(places, 1) + np.arange(-1, len(others) * len(cuts) - 1, len(cuts), dtype=np.int32)
        starts = np.arange(rows + 1) * len(others)
        parts.append(matrix.csr((places > 0).ravel().astype(float), cells.ravel(), starts, len(others) * len(cuts)))
        features.append(np.repeat(others, len(cuts)))
    keys = np.where(units.is_category, -1 - units.of, np.arange(X.shape[1]))
    _, first, table_of = np.unique(keys, return_index=True, return_inverse=True)
    return Bins(matrix.side_by_side(parts), table_of[np.concatenate(features)], units.of[first])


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
