"""Where a table in a text file or a sheet starts, whether it has a header, and how it writes its numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from lrexp.data.tables import arrays
from lrexp.data.tables.cells import Cells
from lrexp.data.tables.columns import MISSING
from lrexp.data.tables.dates import looks_like_date
from lrexp.data.tables.numbers import decimal_mark
from lrexp.data.tables.roles import check_names
from lrexp.errors import InputError, counted, note, quoted
from lrexp.matrix import Array

SAMPLE_ROWS = 300
_SAMPLE_COLUMNS = 200
_HAS_DIGITS_ONLY = re.compile(r"['\"]?[-+−(]?[$€£¥]?\s?-?[\d.,]*\d[\d.,\s]*([eE][-+]?\d+)?[%€)]?['\"]?")


@dataclass
class Layout:
    names: list[str]  # of every cell in a row; empty for a column with no name and no content
    header: list[str] | None
    skipped_lines: int  # titles and the header
    decimal: str | None
    has_row_names: bool  # a first column that the header leaves unnamed, as pandas and R write their index
    first_rows: list[list[str]]  # below the header

    def named(self, cells: Cells) -> Cells:
        """Parsed cells under their names, without empty rows and the headers of files that were joined."""
        empty = _rows_equal_to(cells, [""] * len(self.names)) if len(self.names) > 1 else np.arange(0)
        skipped = np.concatenate([empty, _rows_equal_to(cells, self.header)]) if self.header else empty
        if len(skipped):
            cells = cells.take(np.setdiff1d(np.arange(len(cells)), skipped))
        for j in (j for j, name in enumerate(self.names) if not name):
            filled = arrays.to_numpy(pc.match_substring_regex(cells.table.column(j), r"\S"), False)
            if filled.any():
                where = cells.locate(int(filled.argmax()))
                raise InputError(f"{where}: a cell stands in a column that has no name; name the column in a header")
        table = cells.table.select([j for j, name in enumerate(self.names) if name])
        return replace(
            cells,
            table=table.rename_columns(list(filter(None, self.names))),
            has_header=self.header is not None,
            decimal=self.decimal,
            index=(self.names[0],) if self.has_row_names else (),
            empty_rows=len(empty),
        )


def _rows_equal_to(cells: Cells, wanted: list[str]) -> Array:
    rows = np.arange(len(cells))
    for j, cell in enumerate(wanted):
        if not len(rows):
            break
        column = cells.table.column(j)
        column = pc.utf8_trim(column.take(arrays.integers(rows)).cast(arrays.TEXT) if j else column, " \t\n\ufeff")
        rows = rows[arrays.to_numpy(pc.equal(column, arrays.texts([cell])[0]), not cell)]
    return rows


def find_layout(rows: Iterable[tuple[int, list[str]]], name: str, header: bool | None, known: Sequence[str]) -> Layout:
    """From the first rows and the lines that they end on. `known` are the training file's columns."""
    stripped = ((line, list(map(str.strip, row))) for line, row in rows)
    sample = list(islice(((line, row) for line, row in stripped if any(row)), SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{name}:1: the file has no rows; check the path")
    later = [row for _, row in sample[len(sample) // 2 :]]
    width = Counter(map(len, later)).most_common(1)[0][0]
    filled = _filled_columns(sample, width)
    start = next((i for i, (_, row) in enumerate(sample) if not _is_title(row, filled)), 0)
    line, first = sample[start]
    if header is not False and start and _lacks_row_names(sample[start - 1][1], [row for _, row in sample[start:]]):
        start, header = start - 1, True
        line, first = sample[start][0], ["", *sample[start][1]]
    filled = _filled_columns(sample[start:], width)  # a title may stand beside the table
    body = [row for _, row in sample[start + 1 :] if len(row) == width]
    if header is None and known and {cell.casefold() for cell in first} & set(map(str.casefold, known)):
        header = True
    if header is None and not body and "column1" in known:  # one row, for a model whose file had no header
        header = False
    if header is None:
        header = _is_header(first, body, f"{name}:{line}")
    if header:
        if any(first[width:]) or any(filled[len(first) :]):
            raise InputError(
                f"{name}:{line}: the header has {len(first)} cells but the rows have {width}; "
                "give each column a name, and quote cells that hold the separator"
            )
        given = (first + [""] * width)[:width]
        skipped = line
    else:
        # Without a header, a sparse first row is data, not a title.
        start = next((i for i in range(start) if len(sample[i][1]) == width and _has_value(sample[i][1])), start)
        filled = _filled_columns(sample[start:], width)
        given, skipped = [""] * width, sample[start - 1][0] if start else 0
    if titles := [row for _, row in sample[:start] if not row[0].startswith(("#", "sep="))]:
        title = quoted(" ".join(titles[0]).strip())
        note(f"{name}: skipped {counted(len(titles), 'line')} above the table, from {title}")
    names = [title or (f"column{j + 1}" if filled[j] else "") for j, title in enumerate(given)]
    check_names(list(filter(None, names)), f"{name}:{line}")
    has_row_names = header and not given[0] and _are_row_names([row[0] for row in body])
    decimal = decimal_mark(list(map(_some_cells, body if header else [first, *body])))
    return Layout(names, given if header else None, skipped, decimal, has_row_names, body)


def _filled_columns(sample: list[tuple[int, list[str]]], width: int) -> list[bool]:
    return [any(row[j] for _, row in sample if len(row) == width) for j in range(width)]


def _some_cells(row: list[str]) -> list[str]:
    return row if len(row) <= _SAMPLE_COLUMNS else row[: _SAMPLE_COLUMNS // 2] + row[-_SAMPLE_COLUMNS // 2 :]


def _are_row_names(cells: list[str]) -> bool:
    return bool(cells) and all(cell and (cell.isdecimal() or not _is_number(cell)) for cell in cells)


def _lacks_row_names(above: list[str], rows: list[list[str]]) -> bool:
    """Whether `above` is a header one cell short, as R's write.table leaves it."""
    names = [row[0] for row in rows]
    is_short_header = 1 < len(above) == len(rows[0]) - 1 and all(above) and not above[0].startswith("#")
    if not (is_short_header and _are_row_names(names) and len(set(names)) == len(names)):
        return False
    return any(map(_is_number, rows[0]))  # else the next row is the header, and this one a title


def _is_number(cell: str) -> bool:
    return len(cell) < 100 and bool(_HAS_DIGITS_ONLY.fullmatch(cell) or looks_like_date(cell))


def _has_value(row: list[str]) -> bool:
    return not row[0].startswith("#") and (any(row[1:]) or _is_number(row[0]))


def _is_title(row: list[str], filled: list[bool]) -> bool:
    """A row that leaves columns empty, other than the first, which an index may leave unnamed."""
    width = max((j + 1 for j, used in enumerate(filled) if used), default=0)
    if len(row) < width:
        return not all(map(_is_number, row))
    gaps = sum(used and not cell for cell, used in zip(row[1:], filled[1:]))
    return gaps > 0 and gaps >= (sum(filled) - 2) / 2 and not all(map(_is_number, filter(None, row)))


def _is_header(first: list[str], body: list[list[str]], where: str) -> bool:
    """Each column votes on whether its first cell is like the cells below."""
    counting = [str(j) for j in range(len(first))]
    is_numbered = len(first) > 2 and (first == counting or (len(first) > 3 and first[:-1] == counting[:-1]))
    if is_numbered and first[-1] not in [row[-1] for row in body]:  # as pandas names columns by default
        return True
    unlike = alike = 0
    gaps = set(MISSING)
    others = [row for row in body if row != first]  # joined files repeat the header, though not often
    others = others if len(body) - len(others) < max(2, len(body) / 4) else body
    for cell, column in zip(_some_cells(first), zip(*map(_some_cells, others))):
        below = [value for value in column if value not in gaps]
        if cell in gaps or not below:
            continue
        some = below[:: len(below) // 30 + 1]
        numeric = 2 * sum(map(_is_number, some)) > len(some)
        below = below if numeric else list(map(str.casefold, below))
        if numeric or 2 * len(set(below)) <= len(below):
            fits = _is_number(cell) if numeric else cell.casefold() in below
            if fits:
                alike += 1
            elif numeric or len(set(below)) <= 5:
                unlike += 1
    if unlike and alike >= unlike:
        raise InputError(
            f"{where}: the row {quoted(' '.join(first))} may be a header or data; set data.header to on or off"
        )
    return unlike > 0 or (not alike and not any(map(_is_number, first)))
