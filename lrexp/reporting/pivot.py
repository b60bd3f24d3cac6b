"""Models laid out with one key across and the others down. Nothing is averaged."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from lrexp.reporting.views import key_cells
from lrexp.results.table import Row, Table

_SIZES = ("keep", "threshold")


@dataclass
class Line:
    settings: Row
    cells: dict[str, Row]  # rows of the accuracy table, by column


@dataclass
class Pivot:
    keys: list[str]
    columns: list[str]
    lines: list[Line]

    def table(self, cell: Callable[[Line, str], Any]) -> Table:
        rows = [
            key_cells(line.settings, self.keys) | {name: cell(line, name) for name in line.cells} for line in self.lines
        ]
        return Table.from_rows(rows, [*self.keys, *self.columns])


def pivot(rows: Iterable[Row], down: Sequence[str], across: str, everything: str) -> Pivot:
    """A model stands on each line that differs from it only in keys that mean nothing to it.

    So the model on all features, whose column is named `everything`, stands beside every size.
    """

    def column_of(row: Row) -> str:
        if row["selector"] == "none" and across in ("selector", *_SIZES):
            return everything
        name = f"no {across}" if row[across] is None else str(row[across])
        is_plain = row[across] is None or (across in ("selector", "model", "data") and name not in down)
        return name if is_plain else f"{across} {name}"

    def settings_of(row: Row) -> Row:
        settings = {key: row[key] for key in down}
        return settings | {"selector": None} if "selector" in down and column_of(row) == everything else settings

    rows = list(rows)
    lines: dict[tuple[Any, ...], Line] = {}
    for row in sorted(rows, key=lambda row: list(settings_of(row).values()).count(None)):
        settings, column = settings_of(row), column_of(row)
        exact = () if row["selector"] == "none" else _SIZES  # a count does not stand for every threshold
        stated = {key: value for key, value in settings.items() if value is not None or key in exact}
        wider = lines.values() if len(stated) < len(settings) else ()
        found = [line for line in wider if column not in line.cells and stated.items() <= line.settings.items()]
        own = {key: row[key] for key in down}
        for line in found or [lines.setdefault(tuple(own.values()), Line(own, {}))]:
            line.cells[column] = row
    places = {key: {v: place for place, v in enumerate(dict.fromkeys(row[key] for row in rows))} for key in down}
    ordered = sorted(lines.values(), key=lambda line: [places[key][line.settings[key]] for key in down])
    columns = sorted(dict.fromkeys(map(column_of, rows)), key=lambda name: name == everything)
    return Pivot(list(down), columns, ordered)
