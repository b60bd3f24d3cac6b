"""A block of a table's cells, whatever file they came from."""

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from lrexp.cached import cached
from lrexp.data.tables import arrays
from lrexp.data.tables.columns import Column
from lrexp.matrix import Array
from lrexp.threads import ordered_map

_WORTH_THREADS = 10_000  # rows


@dataclass
class Cells:
    name: str  # the file's
    table: Any  # a pyarrow Table: text from a text file, typed from Parquet
    locate: Callable[[int], str]  # a row's `file:line`
    format: str = "table"  # or arff, parquet, documents
    has_header: bool = True
    separator: str | None = None  # of a text table
    decimal: str | None = None  # the decimal mark, where the first rows show one
    index: tuple[str, ...] = ()  # the columns that only name the rows
    categorical: frozenset[str] = frozenset()  # the columns that the file itself calls so
    label: str | None = None  # where the input sets one apart
    empty_rows: int = 0  # lines of nothing but separators, which were skipped
    missing: tuple[str, ...] | None = None  # the words for a missing cell, if not the usual ones
    missing_by_value: bool = True
    dates: str | None = None  # data.dates
    _columns: dict[str, Column] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return self.table.num_rows

    @cached
    def names(self) -> list[str]:
        return self.table.column_names

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = Column(self, name)
        return self._columns[name]

    def prepare(self, names: list[str], jobs: int) -> None:
        """Do the slow part of reading long columns now, on threads."""
        if len(self) >= _WORTH_THREADS:
            list(ordered_map(Column.prepare, [self[name] for name in names], jobs, ahead=len(names)))

    def take(self, rows: Array) -> "Cells":
        locate = self.locate
        return replace(self, table=self.table.take(arrays.integers(rows)), locate=lambda row: locate(int(rows[row])))

    def written(self, names: list[str]) -> Iterator[bytes]:
        """These columns as Parquet or UTF-8 text, as they came; as CSV if they came otherwise."""
        table = self.table.select(names)
        if self.format == "parquet":
            from lrexp.data.tables import parquet

            yield parquet.written(table)
            return
        batches = (zip(*batch.to_pydict().values()) for batch in table.to_batches(50_000))
        for rows in chain([[names]], batches) if self.has_header else batches:
            if self.separator == " ":  # where an empty cell would vanish
                rows = ([cell or "NA" for cell in row] for row in rows)
            csv.writer(text := io.StringIO(), delimiter=self.separator or ",", lineterminator="\n").writerows(rows)
            yield text.getvalue().encode()
