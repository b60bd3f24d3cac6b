"""A table's columns as features, and their values as a matrix."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from lrexp import matrix
from lrexp.data.inputs import Input, opened
from lrexp.data.spec import DataSpec, Rows, bounded
from lrexp.matrix import Array, Matrix
from lrexp.threads import ordered_map

_CELLS_AT_ONCE = 300_000  # few enough to transpose within the cache


@dataclass
class Field:
    """A column in use."""

    name: str
    kind: str  # number, date, category or text
    levels: list[str] = field(default_factory=list)  # the categories, or the terms of a text
    flagged: bool = False  # whether a number or date has a second feature that marks its gaps
    gap_level: int | None = None  # in models of format 1, the category that a gap reads as; -1 for none
    has_gaps: bool = False  # in the training file
    notation: str | None = None  # the training file's decimal mark, or its order of day and month

    @property
    def features(self) -> list[str]:
        if self.kind == "text":
            return [f"{self.name}:{term}" for term in self.levels]
        if self.kind == "category":
            return [f"{self.name}={level}" for level in [*self.levels, "?"]]
        return [self.name, f"{self.name}=?"] if self.flagged else [self.name]

    @property
    def width(self) -> int:
        if self.kind in ("number", "date"):
            return 2 if self.flagged else 1
        return len(self.levels) + 1 if self.kind == "category" else len(self.levels)


@dataclass
class TableSchema:
    fields: list[Field]
    label: str
    file_columns: list[str]  # all of the training file's, to place the cells of a file with no header
    dense: bool
    missing: list[str] | None = None  # the words for a missing cell, if not the usual ones
    format: str = "table"  # or arff
    id_columns: list[str] = field(default_factory=list)
    group: str | None = None
    time: str | None = None
    separator: str | None = None  # the training file's, if it was a text table
    label_notation: str | None = None  # "text", or the decimal mark of numeric labels
    missing_by_value: bool = False  # whether the word -999 also marks -999.0; not so in models of format 1

    @property
    def names(self) -> list[str]:
        return [feature for column in self.fields for feature in column.features]

    @property
    def feature_count(self) -> int:
        """Without the gap's category of columns that had no gap."""
        unused = [column for column in self.fields if column.kind == "category" and not column.has_gaps]
        return int(self.spans[-1]) - len(unused)

    @property
    def spans(self) -> Array:
        """Field i has the features from spans[i] to spans[i + 1]."""
        return matrix.starts_of(np.array([column.width for column in self.fields]))

    def read(
        self, data: DataSpec, need_labels: bool, jobs: int, needed: Collection[int] | None = None
    ) -> Iterator[Rows]:
        """The rows of `data.train` in these features. Fields that are not `needed` read as NaN or zeros."""
        blocks = self.all_rows(opened(data.train, data.encoding), data, need_labels, jobs, needed)
        return bounded(blocks, labelled_only=need_labels)

    def all_rows(
        self, source: Input, data: DataSpec, need_labels: bool, jobs: int, needed: Collection[int] | None = None
    ) -> Iterator[Rows]:
        from lrexp.data.tables.matching import Matcher  # pyarrow loads only when a table is read

        return Matcher(self, needed, jobs).rows(source, data, need_labels)

    def assemble(self, parts: Sequence[Array | Matrix | None], rows: int, jobs: int) -> Matrix:
        """From each field's numbers, category places (-1 for none) or term counts. None for one that was not read."""
        if self.dense:
            return _dense(self.fields, self.spans.tolist(), parts, rows, jobs)
        blocks = []
        for is_text, run in groupby(zip(self.fields, parts), lambda pair: pair[0].kind == "text"):
            if not is_text:
                blocks.append(_sparse(list(run), rows))
                continue
            for column, counts in run:
                nothing = np.zeros(0), np.zeros(0), np.zeros(rows + 1), column.width
                blocks.append(matrix.csr(*nothing) if counts is None else counts)
        return matrix.side_by_side(blocks)


def _dense(fields: list[Field], starts: list[int], parts: Sequence[Array | None], rows: int, jobs: int) -> Array:
    X, step = np.empty((rows, starts[-1])), max(_CELLS_AT_ONCE // starts[-1], 1_000)

    def fill(first: int) -> None:
        span = slice(first, first + step)
        by_feature = np.empty(X[span].shape[::-1])
        for column, part, start, end in zip(fields, parts, starts, starts[1:]):
            if column.kind == "category":
                by_feature[start:end] = 0 if part is None else part[span] == np.arange(end - start)[:, None]
            else:
                by_feature[start] = np.nan if part is None else part[span]
                if column.flagged:
                    by_feature[start + 1] = 0 if part is None else np.isnan(part[span])
        X[span] = by_feature.T

    list(ordered_map(fill, range(0, rows, step), jobs))
    return X


def _sparse(run: list[tuple[Field, Array | None]], rows: int) -> Matrix:
    values = np.zeros((sum(1 if column.kind == "category" else column.width for column, _ in run), rows))
    places = np.zeros(values.shape, np.int32)
    slot = start = 0
    for column, part in run:
        if column.kind != "category":
            values[slot], places[slot] = np.nan if part is None else part, start
            if column.flagged:
                slot += 1
                values[slot], places[slot] = 0 if part is None else np.isnan(part), start + 1
        elif part is not None:
            values[slot], places[slot] = part >= 0, start + part
        slot, start = slot + 1, start + column.width
    filled = np.ascontiguousarray(values.T != 0)
    return matrix.csr(values.T[filled], places.T[filled], matrix.starts_of(filled.sum(axis=1)), start)
