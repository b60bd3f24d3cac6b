"""A result table."""

import html
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from lrexp.errors import printable
from lrexp.matrix import taken

Row = dict[str, Any]
_NOTEBOOK_ROWS = 30


class Table:
    """Named columns of equal length.

    `table["accuracy"]` is a column, `table[0]` a row, and iterating gives rows, each as a dict in
    which an empty cell is None. `pandas.DataFrame(table.columns)` converts it.
    """

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self.columns = dict(columns)  # lists, or float arrays in which NaN is an empty cell

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, Any]], names: Iterable[str] = ()) -> "Table":
        """`names` come first, and stand even if there are no rows."""
        order = dict.fromkeys([*names, *(name for row in rows for name in row)])
        return cls({name: [_cell(row.get(name)) for row in rows] for name in order})

    @classmethod
    def stacked(cls, tables: Sequence["Table"], names: Iterable[str] = ()) -> "Table":
        columns: dict[str, Any] = {}
        for name in dict.fromkeys([*names, *(name for table in tables for name in table.columns)]):
            parts = [table.columns.get(name) for table in tables]
            if any(isinstance(part, np.ndarray) for part in parts):
                filled = [np.full(len(t), math.nan) if part is None else part for t, part in zip(tables, parts)]
                columns[name] = np.concatenate(filled) if len(filled) > 1 else filled[0]
            else:
                columns[name] = list(chain(*(part or [None] * len(t) for t, part in zip(tables, parts))))
        return cls(columns)

    def where(self, cells: Mapping[str, Any]) -> "Table":
        """The rows that have all these cells."""
        matches = np.ones(len(self), bool)
        for name, value in cells.items():
            matches &= np.array(self.columns[name], object) == value
        return self if matches.all() else self.take(np.flatnonzero(matches))

    def without(self, names: Sequence[str]) -> "Table":
        return Table({name: column for name, column in self.columns.items() if name not in names})

    def take(self, rows: Iterable[int]) -> "Table":
        index = np.asarray(rows if isinstance(rows, np.ndarray) else list(rows), np.int64)
        return Table(
            {
                name: column[index] if isinstance(column, np.ndarray) else taken(column, index)
                for name, column in self.columns.items()
            }
        )

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __getitem__(self, key: str | int) -> Any:
        if isinstance(key, str):
            return self.columns[key]
        return {name: _cell(column[key]) for name, column in self.columns.items()}

    def __iter__(self) -> Iterator[Row]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {', '.join(self.columns)}>"

    def _repr_html_(self) -> str:
        shown = self.take(range(min(len(self), _NOTEBOOK_ROWS)))
        head = "".join(f"<th>{html_text(name)}</th>" for name in self.columns)
        body = "".join(f"<tr>{''.join(f'<td>{html_text(cell)}</td>' for cell in row.values())}</tr>" for row in shown)
        cut = f"<p>The first {len(shown)} of {len(self):,} rows.</p>" if len(shown) < len(self) else ""
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{cut}"


def html_text(cell: Any) -> str:
    """For a notebook, which would set what stands between two dollar signs as mathematics."""
    text = "" if cell is None else f"{cell:.5g}" if isinstance(cell, float) else str(cell)
    return html.escape(printable(text)).replace("$", "<span>$</span>")


def _cell(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return None if value != value else value
