"""The training rows of one split, and the summaries that scores share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from lrexp import matrix
from lrexp.matrix import Array, Matrix
from lrexp.models.registry import Sample

InnerSplits = list[tuple[Array, Array]]  # training and held-out places


@dataclass(eq=False)
class Training(Sample):
    seed: tuple[int, ...] = (0,)
    inner_splits: Callable[[], InnerSplits] = list

    @cached_property
    def occurring(self) -> Array:
        """The matrix's columns that are not all zero in these rows. Selectors see only those."""
        return matrix.occurring_columns(self.sliced(None))

    @cached_property
    def X(self) -> Matrix:
        return matrix.without_empty_columns(self.sliced(None), self.occurring)

    @cached_property
    def class_sizes(self) -> Array:
        return np.bincount(self.y, minlength=len(self.classes)).astype(float)

    @cached_property
    def variance(self) -> Array:
        return matrix.column_moments(self.X)[1]

    @cached_property
    def mass(self) -> Array:
        """The sum of |x| in each class: (features, classes)."""
        X, classes = self.X, len(self.classes)
        if matrix.is_sparse(X):
            return self.class_sums(X if X.data.min(initial=0) >= 0 else matrix.with_values(X, np.abs(X.data)))
        parts = (matrix.class_sums(np.abs(X[rows]), self.y[rows], classes) for rows in matrix.row_blocks(X))
        return reduce(np.add, parts)

    @cached_property
    def upper_counts(self) -> Array:
        """Each class's rows on the upper side of each feature's median: (features, classes).

        Rows at the median go to the side that makes the split more even; below, if that is equal.
        """
        X, rows = self.X, len(self.y)
        above, below = np.zeros((2, X.shape[1], len(self.classes)))
        filled = np.arange(X.shape[1])
        if matrix.is_sparse(X):  # a column that is mostly zeros has median 0
            above = self.class_sums(matrix.with_values(X, (X.data > 0).astype(float)))
            if X.data.min(initial=0) < 0:
                below = self.class_sums(matrix.with_values(X, (X.data < 0).astype(float)))
            filled = np.flatnonzero((above + below).sum(axis=1) >= rows / 2)
        for part in np.array_split(filled, len(filled) * rows // 2_000_000 + 1) if len(filled) else []:
            columns = matrix.dense(matrix.take_columns(X, part)).T.copy()
            middle = np.partition(columns, rows // 2, axis=1)  # much faster than np.median
            median = (middle[:, : (rows + 1) // 2].max(axis=1) + middle[:, rows // 2])[:, None] / 2
            above[part] = self.class_sums((columns > median).T)
            below[part] = self.class_sums((columns < median).T)
        ties_go_up = np.abs(below.sum(axis=1) - rows / 2) < np.abs(above.sum(axis=1) - rows / 2)
        return np.where(ties_go_up[:, None], self.class_sizes - below, above)

    def class_sums(self, X: Matrix) -> Array:
        return matrix.class_sums(X, self.y, len(self.classes))


def combined(scores: Array, y: Array, how: str | None) -> Array:
    """One score a feature from (features, classes), or from a single column."""
    if how == "mean" and scores.shape[1] > 1:
        return scores @ (np.bincount(y) / len(y))
    return scores.max(axis=1)
