"""Units are what selectors rank and `keep` counts: single features, or all the features of a column."""

from dataclasses import dataclass, field

import numpy as np

from lrexp import matrix
from lrexp.cached import cached
from lrexp.matrix import Array


@dataclass
class Grouping:
    """Over all prepared features."""

    owners: Array | None = None  # each one's column, under `unit: column`
    is_category: Array | None = None  # a row has at most one of a column's categories
    always: Array = field(default_factory=lambda: np.empty(0, np.int64))


class Units:
    """Over the features that occur in some training rows."""

    def __init__(self, grouping: Grouping, occurring: Array) -> None:
        self.are_columns = grouping.owners is not None
        self.ids, self.of = occurring, np.arange(len(occurring))  # ids are the same in every split
        self.is_category = np.zeros(len(occurring), bool)
        if grouping.owners is not None and grouping.is_category is not None:
            self.ids, self.of = np.unique(grouping.owners[occurring], return_inverse=True)
            self.is_category = grouping.is_category[occurring]
        self.sizes = np.bincount(self.of)
        self.is_free = np.ones(len(self.ids), bool)
        self.is_free[self.of[np.isin(occurring, grouping.always)]] = False
        self.forced, self.free = np.flatnonzero(~self.is_free), np.flatnonzero(self.is_free)

    def __len__(self) -> int:
        return len(self.ids)

    @cached
    def _by_unit(self) -> tuple[Array, Array]:
        return np.argsort(self.of, kind="stable"), matrix.starts_of(self.sizes)

    def features(self, units: Array) -> Array:
        """Unit by unit, in the order given."""
        if not self.are_columns:
            return units
        (order, starts), ends = self._by_unit, matrix.starts_of(self.sizes[units])
        return order[np.arange(ends[-1]) + np.repeat(starts[units] - ends[:-1], self.sizes[units])]

    def reduced(self, how: np.ufunc, by_feature: Array) -> Array:
        order, starts = self._by_unit
        return how.reduceat(by_feature[order], starts[:-1]) if self.are_columns else by_feature

    @cached
    def degrees(self) -> Array:
        """A column's categories add up to a constant, so one of them says nothing new."""
        return self.sizes - (self.reduced(np.add, self.is_category * 1) > 1)
