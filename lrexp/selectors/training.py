"""The training rows of one split as selectors see them, and the summaries that they share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from lrexp import matrix
from lrexp.cached import cached
from lrexp.matrix import Array, Matrix
from lrexp.models.registry import Sample
from lrexp.selectors.bins import Bins, quantile_bins
from lrexp.selectors.units import Grouping, Units

InnerSplits = list[tuple[Array, Array]]  # training and held-out places


@dataclass(eq=False)
class Training(Sample):
    seed: tuple[int, ...] = (0,)
    inner_splits: Callable[[], InnerSplits] = list
    grouping: Grouping = field(default_factory=Grouping)

    @cached
    def occurring(self) -> Array:
        """The matrix's columns that are not all zero in these rows. Selectors see only those."""
        if self.rows is None:
            return matrix.occurring_columns(self.matrix)
        if not matrix.is_sparse(self.matrix) and self.matrix[self.rows[:200]].any(axis=0).all():
            return np.arange(self.matrix.shape[1])
        return np.flatnonzero(self._all_mass.any(axis=1))

    @cached
    def X(self) -> Matrix:
        """A copy, where the matrix is shared."""
        return matrix.without_empty_columns(self.sliced(None), self.occurring)

    @cached
    def units(self) -> Units:
        return Units(self.grouping, self.occurring)

    @cached
    def class_sizes(self) -> Array:
        return np.bincount(self.y, minlength=len(self.classes)).astype(float)

    def class_shares(self, combine: str | None) -> Array | None:
        """How `combine: mean` weighs the classes' scores."""
        return self.class_sizes / len(self.y) if combine == "mean" else None

    @cached
    def moments(self) -> tuple[Array, Array]:
        return matrix.column_moments(self.X)

    @property
    def variance(self) -> Array:
        return self.moments[1]

    @property
    def mass(self) -> Array:
        """The sum of |x| in each class: (features, classes)."""
        return self._all_mass[self.occurring]

    @cached
    def _all_mass(self) -> Array:
        X, classes, weights = self.matrix, max(len(self.classes), 1), self.spread(np.ones(len(self.y)))
        y = self.targets if self.classes else np.zeros(len(weights), np.int64)
        if matrix.is_sparse(X):
            X = X if X.data.min(initial=0) >= 0 else matrix.with_values(X, np.abs(X.data))
            return matrix.class_sums(X, y, classes, weights)
        return reduce(
            np.add, (matrix.class_sums(np.abs(X[r]), y[r], classes, weights[r]) for r in matrix.row_blocks(X))
        )

    @cached
    def bins(self) -> Bins:
        return quantile_bins(self.X, self.units, int(self.class_sizes.min()))

    def class_sums(self, X: Matrix) -> Array:
        return matrix.class_sums(X, self.y, len(self.classes))

    def release(self) -> None:
        super().release()
        for name in ("X", "bins"):
            vars(self).pop(name, None)
