"""Fill a table's missing cells with what is typical of the training rows."""

from dataclasses import dataclass

import numpy as np

from lrexp import matrix
from lrexp.data.tables.schema import TableSchema
from lrexp.matrix import Array, Matrix


@dataclass
class Imputer:
    medians: Array  # for each feature
    markers: Array  # the features that mark a text column's missing cells
    modes: Array  # the commonest category of each of those columns; -1 if training has none

    @classmethod
    def fit(cls, schema: TableSchema, X: Matrix) -> "Imputer":
        spans = schema.spans
        is_text = np.array([field.categories is not None for field in schema.fields])
        medians, numeric = np.zeros(X.shape[1]), spans[:-1][~is_text]
        if len(numeric):
            ordered = matrix.dense(matrix.take_columns(X, numeric)).T.copy()
            ordered.sort(axis=1)  # missing cells go last
            known, each = (~np.isnan(ordered)).sum(axis=1), np.arange(len(numeric))
            medians[numeric] = np.nan_to_num((ordered[each, (known - 1) // 2] + ordered[each, known // 2]) / 2)
        starts, markers = spans[:-1][is_text], spans[1:][is_text] - 1
        counts = matrix.column_sums(X) if is_text.any() else medians
        modes = [a + counts[a:b].argmax() if counts[a:b].any() else -1 for a, b in zip(starts, markers)]
        return cls(medians, markers, np.array(modes, np.int64))

    def apply(self, X: Matrix) -> Matrix:
        values = matrix.stored(X)
        missing = np.isnan(values)
        if missing.any():
            typical = self.medians[X.indices] if matrix.is_sparse(X) else self.medians
            X = matrix.with_values(X, np.where(missing, typical, values))
        if not len(self.markers):
            return X
        if not matrix.is_sparse(X):
            X, known = X.copy(), self.modes >= 0
            X[:, self.modes[known]] += X[:, self.markers[known]]
            X[:, self.markers] = 0
            return X
        target = np.arange(X.shape[1])
        target[self.markers] = self.modes
        columns = target[X.indices]  # a mode lies within its own column's span, so rows stay sorted
        X = matrix.csr(X.data * (columns >= 0), columns.clip(0), X.indptr.copy(), X.shape[1])
        X.eliminate_zeros()
        return X
