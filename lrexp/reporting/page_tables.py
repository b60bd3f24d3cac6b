"""Tables as the page holds them: the first rows as HTML, and more as data for its script, within a budget of bytes."""

import json
from dataclasses import dataclass

from markupsafe import Markup

from lrexp.errors import printable
from lrexp.reporting.sheets import Sheet
from lrexp.results.formats import looks_numeric

_CELL_BYTES = 32  # the markup around a cell
_PRINTED_CHARACTERS, _WRAPPED_WIDTH = 125, 24  # across a sheet of paper; of a cell whose text can wrap
_SAFE_IN_SCRIPT = str.maketrans({"<": r"\u003c", ">": r"\u003e", "&": r"\u0026"})


@dataclass
class PageTable:
    headers: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    more: Markup  # JSON
    held: int  # rows, with those in `more`
    zoom: float  # at which it fits a sheet of paper
    size: int


def within(sheets: list[Sheet], room: int) -> dict[int, PageTable]:
    """By each sheet's id. The smallest go first, and leave what they do not need to the others."""
    tables = {}
    for done, sheet in enumerate(sorted(sheets, key=lambda sheet: len(sheet.table) * len(sheet.table.columns))):
        tables[id(sheet)] = _cut(sheet, room // (len(sheets) - done))
        room -= tables[id(sheet)].size
    return tables


def _cut(sheet: Sheet, room: int) -> PageTable:
    columns = [_texts(column) for column in sheet.table.columns.values()]
    rows, more, size = list[tuple[str, ...]](), [], 0
    for row in zip(*columns):
        encoded = json.dumps(row, ensure_ascii=False, separators=(",", ":")).translate(_SAFE_IN_SCRIPT)
        is_shown = len(rows) < sheet.shown
        cost = len(encoded.encode()) + 1 + (_CELL_BYTES * len(row) if is_shown else 0)
        if size + cost > room:
            break
        size += cost
        if is_shown:
            rows.append(row)
        else:
            more.append(encoded)
    headers, numeric = list(sheet.table.columns), [looks_numeric(column[:200]) for column in columns]
    words = [max(map(len, header.replace("-", " ").split()), default=0) for header in headers]
    width = sum(min(max(word, *map(len, column[:200])), _WRAPPED_WIDTH) + 2 for word, column in zip(words, columns))
    zoom = round(min(1, _PRINTED_CHARACTERS / width), 2)
    return PageTable(headers, numeric, rows, Markup(f"[{','.join(more)}]"), len(rows) + len(more), zoom, size)


def _texts(column: list[str | None]) -> list[str]:
    texts = [cell or "" for cell in column]
    return texts if "".join(texts).isprintable() else list(map(printable, texts))
