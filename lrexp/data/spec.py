"""What a reader is asked for, and what it returns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lrexp.data.labels import is_blank
from lrexp.matrix import Array, Matrix

DATE_ORDERS = ("day-first", "month-first")
BLOCK_ROWS = 16_384


@dataclass(frozen=True, eq=False)
class InMemory:
    """A data frame, an Arrow table, or `(X, y)`. Rows to predict may also be a bare X."""

    value: Any

    def __str__(self) -> str:
        return "<memory>"


@dataclass(frozen=True)
class DataSpec:
    """The `data` key of a config."""

    train: str | InMemory
    test: str | InMemory | None = None
    format: str | None = None
    label: str | None = None
    positive: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    missing: tuple[str, ...] | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    names: str | None = None
    separator: str | None = None
    sheet: str | None = None
    group: str | None = None
    time: str | None = None
    id: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    flag_gaps: bool = True
    dates: str | None = None  # one of DATE_ORDERS


@dataclass
class Rows:
    X: Matrix  # NaN marks a missing cell
    labels: Array | None  # floats where all labels are numbers, else str objects; NaN or None where blank
    ids: dict[str, list[str]] = field(default_factory=dict)  # the cells of the id columns, as written

    def take(self, rows: Array | slice) -> "Rows":
        ids = {name: np.array(cells, object)[rows].tolist() for name, cells in self.ids.items()}
        return Rows(self.X[rows], None if self.labels is None else self.labels[rows], ids)


@dataclass
class LabelledRows:
    """The labelled rows of a training file."""

    X: Matrix
    labels: Array
    labelled: Array | None = None  # which of the file's rows these are, if not all
    groups: Array | None = None
    times: Array | None = None


def bounded(blocks: Iterable[Rows], labelled_only: bool) -> Iterator[Rows]:
    """The rows in blocks that are neither empty nor long, since a caller may hold much for each row."""
    for rows in blocks:
        if labelled_only and rows.labels is not None and (blank := is_blank(rows.labels)).any():
            rows = rows.take(np.flatnonzero(~blank))
        for start in range(0, rows.X.shape[0], BLOCK_ROWS):
            yield rows.take(slice(start, start + BLOCK_ROWS))
