"""From a file's columns to the features that selectors and models see."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lrexp import matrix
from lrexp.arm import Arm
from lrexp.data.dataset import Dataset, Schema
from lrexp.data.tables.schema import TableSchema
from lrexp.matrix import Array, Matrix
from lrexp.transforms import chain, words
from lrexp.transforms.layout import Kind, Layout
from lrexp.transforms.steps import Step, fit_parameters
from lrexp.transforms.words import Words


@dataclass
class Preparation:
    medians: Array | None  # of a table's features, for its gaps
    words: Words | None
    steps: list[Step]

    @classmethod
    def fit(cls, arm: Arm, schema: Schema, X: Matrix) -> tuple["Preparation", Matrix]:
        fitted, layout = cls(None, None, []), Layout(schema)
        if isinstance(schema, TableSchema):
            fitted.medians = _medians(X, np.flatnonzero(layout.kinds == Kind.NUMBER))
            if arm.terms:
                fitted.words = Words.fit(schema, X, arm.ngrams or 1, arm.terms, arm.min_rows or 1)
        X = fitted.apply(schema, X)
        for link in chain.parse(arm.transform):
            step = layout.step_for(link)
            if step.columns is not None and not len(step.columns):  # `numeric`, where no column is
                continue
            if link.learns:
                part = step.chosen(X)
                kinds = layout.kinds if step.columns is None else layout.kinds[step.columns]
                step.parameters = fit_parameters(link.name, link.number, part, partial(_centred, part, kinds))
            X = step.apply(X, partial(getattr, layout, "names"))
            fitted.steps.append(step)
            layout = Layout(schema, layout, step)
        return fitted, X

    def apply(self, schema: Schema, X: Matrix) -> Matrix:
        values = matrix.stored(X)
        if self.medians is not None and (missing := np.isnan(values)).any():
            typical = self.medians[X.indices] if matrix.is_sparse(X) else self.medians
            X = matrix.with_values(X, np.where(missing, typical, values))
        X = self.words.apply(X) if self.words else X
        for done, step in enumerate(self.steps):
            X = step.apply(X, partial(getattr, Layout.of(schema, self.steps[:done]), "names"))
        return X


def learns(arm: Arm, dataset: Dataset) -> bool:
    """Whether the features depend on which rows train. If not, all splits can share one matrix."""
    return (
        dataset.has_gaps
        or words.learns(arm.terms, arm.min_rows)
        or any(link.learns for link in chain.parse(arm.transform))
    )


def _medians(X: Matrix, numeric: Array) -> Array:
    medians = np.zeros(X.shape[1])
    if len(numeric):
        ordered = matrix.dense(matrix.take_columns(X, numeric)).T.copy()
        ordered.sort(axis=1)  # missing cells go last
        known, each = (~np.isnan(ordered)).sum(axis=1), np.arange(len(numeric))
        medians[numeric] = np.nan_to_num((ordered[each, (known - 1) // 2] + ordered[each, known // 2]) / 2)
    return medians


def _centred(X: Matrix, kinds: Array) -> Array:
    """A table's numbers. In a file without column types, the columns that centring would not fill."""
    is_filled = (kinds == Kind.VALUE).any() and 3 * matrix.column_counts(X) >= X.shape[0]
    return (kinds == Kind.NUMBER) | ((kinds == Kind.VALUE) & is_filled)
