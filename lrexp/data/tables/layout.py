"""Where a text table starts, whether it has a header, and how it writes its numbers."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from lrexp import limits
from lrexp.data.source import Source
from lrexp.errors import InputError, quoted

MISSING = ["", "?", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "null", "Null"]
_HAS_DIGITS_ONLY = re.compile(r"['\"]?[-+−]?[$€£¥]?[\d.,]*\d[\d.,\s]*([eE][-+]?\d+)?%?['\"]?")
# 1,234 may be a thousand; 0,123 and 1,23 cannot.
_SURE_DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|\d{4,},\d+|\d+,(\d{1,2}|\d{4,}))([eE][-+]?\d+)?")
_GROUPED_BY_POINTS = re.compile(r"-?(0|[1-9]\d{0,2}(\.\d{3})*)")
_SAMPLE_ROWS = 300


@dataclass
class Layout:
    separator: str
    names: list[str]  # of every cell in a row; empty for a column with no name and no content
    has_header: bool
    skipped_lines: int  # titles and the header
    decimal_comma: bool
    has_row_names: bool  # a first column that the header leaves unnamed, as pandas and R write their index


def read_rows(text: str, separator: str, strict: bool = False) -> "csv._reader":  # type: ignore[name-defined]
    csv.field_size_limit(limits.LINE_BYTES)
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def find_layout(source: Source, header: bool | None, known_names: list[str] | None = None) -> Layout:
    """`header` says whether there is one, if known; `known_names` are the training file's columns."""
    text = source.decode(source.head, 1)
    separator = _separator(text)
    if separator == " ":
        text = re.sub(r"(?m) +$", "", text)
    reader = read_rows(text, separator)
    stripped = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    sample = list(islice(((line, row) for line, row in stripped if any(row)), _SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{source.name}:1: the file has no rows; check the path")
    later = [row for _, row in sample[len(sample) // 2 :]]
    width = Counter(map(len, later)).most_common(1)[0][0]
    filled = [any(row[j] for _, row in sample if len(row) == width) for j in range(width)]
    start = next((i for i, (_, row) in enumerate(sample) if not _is_title(row, filled)), 0)
    line, first = sample[start]
    if header is not False and start and _lacks_row_names(sample[start - 1][1], [row for _, row in sample[start:]]):
        start, header = start - 1, True
        line, first = sample[start][0], ["", *sample[start][1]]
    body = [row for _, row in sample[start + 1 :] if len(row) == width]
    if header is None and known_names and {cell.casefold() for cell in first} & set(map(str.casefold, known_names)):
        header = True
    if header is None:
        header = _is_header(first, body, f"{source.name}:{line}")
    if header:
        if any(first[width:]) or any(filled[len(first) :]):
            raise InputError(
                f"{source.name}:{line}: the header has {len(first)} cells but the rows have {width}; "
                "give each column a name, and quote cells that hold the separator"
            )
        given = (first + [""] * width)[:width]
        skipped = line
    else:
        # Without a header, a sparse first row is data, not a title.
        start = next((i for i in range(start) if len(sample[i][1]) == width and _has_value(sample[i][1])), start)
        given, skipped = [""] * width, sample[start][0] - 1
    names = [name or (f"column{j + 1}" if filled[j] else "") for j, name in enumerate(given)]
    repeated = [name for name, count in Counter(filter(None, names)).items() if count > 1]
    if repeated:
        raise InputError(f"{source.name}:{line}: two columns are named {quoted(repeated[0])}; rename one")
    has_row_names = header and not given[0] and _are_row_names([row[0] for row in body])
    return Layout(separator, names, header, skipped, _has_decimal_commas([first, *body], separator), has_row_names)


def _are_row_names(cells: list[str]) -> bool:
    return bool(cells) and all(cell and (cell.isdecimal() or not _is_number(cell)) for cell in cells)


def _lacks_row_names(above: list[str], rows: list[list[str]]) -> bool:
    """Whether `above` is a header one cell short, as R's write.table leaves it."""
    names = [row[0] for row in rows]
    is_short_header = 1 < len(above) == len(rows[0]) - 1 and all(above) and not above[0].startswith("#")
    if not (is_short_header and _are_row_names(names) and len(set(names)) == len(names)):
        return False
    return any(map(_is_number, rows[0]))  # else the next row is the header, and this one a title


def _has_decimal_commas(rows: list[list[str]], separator: str) -> bool:
    if separator == ",":
        return False
    if any(_SURE_DECIMAL_COMMA.fullmatch(cell) for row in rows for cell in row if "," in cell):
        return True
    # Whole numbers such as 950 beside 1.250, and no other use of the point, give away the same convention.
    pointed = [column for column in zip(*rows) if any("." in cell and _is_number(cell) for cell in column)]
    grouped = all(_GROUPED_BY_POINTS.fullmatch(cell) for column in pointed for cell in column if _is_number(cell))
    return separator == ";" and grouped and any(cell.isdecimal() for column in pointed for cell in column)


def _separator(text: str) -> str:
    from clevercsv import Detector

    lines = [line.strip(" ")[:2000] for line in text[:1_000_000].split("\n", 60)[:60] if line.strip()]
    sample = "\n".join(re.sub(" +", " ", line) for line in lines[len(lines) // 3 :])
    dialect = Detector().detect(sample, delimiters=list(",;\t| "), method="consistency") if sample else None
    return (dialect and dialect.delimiter) or ","


def _is_number(cell: str) -> bool:
    return bool(_HAS_DIGITS_ONLY.fullmatch(cell))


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
    for cell, column in zip(first, zip(*(row for row in body if row != first))):  # joined files repeat it
        below = [value.casefold() for value in column if value not in MISSING]
        if cell in MISSING or not below:
            continue
        numeric = 2 * sum(map(_is_number, below)) > len(below)
        if numeric or 2 * len(set(below)) <= len(below):
            fits = _is_number(cell) if numeric else cell.casefold() in below
            alike, unlike = alike + fits, unlike + (not fits and (numeric or len(set(below)) <= 5))
    if unlike and alike >= unlike:
        raise InputError(
            f"{where}: the row {quoted(' '.join(first))} may be a header or data; set data.header to on or off"
        )
    return unlike > 0 or (not alike and not any(map(_is_number, first)))
