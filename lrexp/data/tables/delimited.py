"""Text tables, such as CSV and TSV, as blocks of cells. pyarrow parses them; this finds where rows end."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, tee

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lrexp import limits
from lrexp.data.source import Source
from lrexp.data.spec import DataSpec
from lrexp.data.tables.cells import Cells
from lrexp.data.tables.layout import SAMPLE_ROWS, Layout, find_layout
from lrexp.data.tables.roles import ColumnFinder
from lrexp.errors import InputError, counted, quoted
from lrexp.threads import ordered_map

_SEPARATORS = ",;\t| "
_ONE_COLUMN = "\x1f"  # as a separator that no file holds
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
_WHOLLY_QUOTED = r'^ *"((?:[^"]|"")*)" *$'


@dataclass
class Block:
    """Whole rows."""

    first_line: int
    text: bytes
    loose_quotes: bool = False  # a quote may be just a character, and every line is a row


def inspect(source: Source, spec: DataSpec, known_names: Sequence[str]) -> tuple[str, Layout]:
    """The separator and the layout, from the first rows."""
    text = _first_lines(source)
    is_one_column = text.lstrip().partition("\n")[0].strip(' "').casefold() in map(str.casefold, known_names)
    separator = spec.separator or (_ONE_COLUMN if is_one_column else _separator(text))
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator, separator)
    if len(separator.encode()) != 1 or separator in '"\r\n\0':
        raise InputError(f"{source.name}: data.separator is {quoted(separator)}; give one ASCII character, or tab")
    if separator == " ":
        text = _unpadded(text.encode(), separator).decode()
    readings = [list(islice(_rows(text, separator), SAMPLE_ROWS))]
    if separator == "\t" and '"' in text:
        readings.append(list(islice(_rows(text, separator, loose_quotes=True), SAMPLE_ROWS)))
    sample = max(readings, key=partial(_regular_rows, min((rows[-1][0] for rows in readings if rows), default=0)))
    return separator, find_layout(sample, source.name, spec.header, known_names)


def _first_lines(source: Source) -> str:
    """About a megabyte, or all of the first block where rows are long."""
    end = source.head.find(b"\n", 1_000_000) + 1
    return source.decode(source.head[:end] if source.head.count(b"\n", 0, end) > SAMPLE_ROWS else source.head, 1)


def _regular_rows(last_line: int, rows: list[tuple[int, list[str]]]) -> int:
    return max(Counter(len(row) for line, row in rows if line <= last_line and len(row) > 1).values(), default=0)


def _separator(text: str) -> str:
    lines = [line.strip(" ") for line in text[:1_000_000].split("\n", 60)[:60] if line.strip()]
    # Past any title, and not within a quoted cell.
    start = next(i for i in range(len(lines) // 3, -1, -1) if "".join(lines[:i]).count('"') % 2 == 0)
    sample = re.sub("[ \0]+", " ", "\n".join(line if '"' in line else line[:2000] for line in lines[start:]))[:100_000]
    unquoted = re.sub(r'"[^"]*"', "", sample)
    candidates = [separator for separator in _SEPARATORS if separator in unquoted]
    if all(re.search(r"[;\t|]|(?<!\d),|,(?!\d)", line) for line in unquoted.split("\n")[:-1] or [unquoted]):
        candidates = [separator for separator in candidates if separator != " "]  # spaces are then part of the text
    if len(candidates) < 2:
        return (candidates or [","])[0]
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    dialects = [SimpleDialect(separator, '"', "") for separator in candidates] + [SimpleDialect("\t", "", "")]
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    return max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter


def blocks(source: Source, separator: str, layout: Layout, jobs: int) -> Iterator[Cells]:
    return ordered_map(partial(_parse, source.name, separator, layout), _whole_rows(source, separator, layout), jobs)


def blocks_with_numbers(source: Source, spec: DataSpec, jobs: int) -> list[Cells]:
    """Like `blocks`, but plain numbers are converted while parsing, which spares holding them as text."""
    separator, layout = inspect(source, spec, ())
    parse = partial(_parse, source.name, separator, layout)
    texts, again = tee(_whole_rows(source, separator, layout))
    try:
        return list(ordered_map(partial(parse, numeric=_numeric(source.name, separator, layout, spec)), texts, jobs))
    except pa.ArrowInvalid:  # a later cell is no plain number, and may change what those above it mean
        return list(ordered_map(parse, again, jobs))


def _numeric(name: str, separator: str, layout: Layout, spec: DataSpec) -> list[int]:
    """The columns that start with plain numbers, and whose spelling nothing needs."""
    if spec.missing is not None or not (layout.decimal == "." or (layout.decimal is None and separator == ",")):
        return []
    finder = ColumnFinder(list(filter(None, layout.names)), f"{name}:1")
    as_text = {"", *finder.all_of([*spec.categorical, *spec.text, *spec.id, *filter(None, [spec.group])])}
    # Empty rows and repeated headers are found by their text, starting with the first column's.
    return [
        j
        for j, cells in enumerate(zip(*layout.first_rows))
        if j and layout.names[j] not in as_text and _are_floats(cells) and not _are_floats([layout.names[j]])
    ]


def _are_floats(cells: Sequence[str]) -> bool:
    try:
        return bool([float(cell) for cell in cells if cell])
    except ValueError:
        return False


def _whole_rows(source: Source, separator: str, layout: Layout) -> Iterator[Block]:
    """The text below the header, cut between rows. pyarrow would let an open quote swallow the rows after it."""
    mark, pad = re.escape(separator), "" if separator == " " else " *+"
    quoted_cell = rf'{pad}(?:{_QUOTED}{pad}(?=[{mark}\n])|"[^"\n{mark}]*+"[^"\n{mark}][^\n{mark}]*+)'
    cell = rf'(?:[^"\n]*{mark})?+(?:{quoted_cell}|(?!{pad}")[^\n{mark}]*+)'
    closed_rows = re.compile(rf"(?:{cell}(?:{mark}{cell})*+\n)*+".encode())
    skip, held, line = layout.skipped_lines, b"", layout.skipped_lines + 1

    def has_loose_quotes() -> bool:
        lines = (text for text in held.split(b"\n") if text.strip() and not text.startswith(b"# "))
        return separator == "\t" and all(text.count(b"\t") == len(layout.names) - 1 for text in lines)

    for number, text in source.blocks:
        if not text.isascii():
            source.decode(text, number)
        if skip:
            *above, text = text.split(b"\n", skip)
            skip -= len(above)
        line, held = line if held else max(number, layout.skipped_lines + 1), held + text
        is_loose = separator == "\t" and b'"' in held and has_loose_quotes()
        if is_loose:
            end = held.rfind(b"\n", 0, -1) + 1  # the last line may yet turn out to open a cell of several lines
        elif b'"' not in held or _quotes_enclose_cells(held, separator):
            end = len(held)
        else:
            end = next(closed_rows.finditer(held)).end()
        if end:
            yield Block(line, held[:end], is_loose)
        line, held = line + (held.count(b"\n", 0, end) if end < len(held) else 0), held[end:]
        if len(held) > limits.LINE_BYTES:
            break
    if not held:
        return
    if len(held) > limits.LINE_BYTES or not has_loose_quotes():
        raise InputError(f"{source.name}:{line}: a quote opens in this row and does not close at a cell's end; mend it")
    yield Block(line, held, loose_quotes=True)


def _quotes_enclose_cells(text: bytes, separator: str) -> bool:
    """Whether every quote opens a cell, closes one or is doubled within one: quick to see, and true of most files."""
    content = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(content == ord('"'))
    is_edge = np.isin(np.arange(256), list(f'"\n{separator}'.encode()))
    # The text ends in a newline, which also stands before its first byte.
    return bool(
        len(quotes) % 2 == 0 and is_edge[content[quotes[::2] - 1]].all() and is_edge[content[quotes[1::2] + 1]].all()
    )


def _unpadded(text: bytes, separator: str) -> bytes:
    """Without the spaces that pyarrow would take for cells, or that hide a cell's opening quote from it."""
    if separator == " ":
        return re.sub(rf"(?m)((?<![^ \n]){_QUOTED})|^ +| +$|(?<= ) +".encode(), rb"\1", text)
    # One byte is far quicker to look for than two.
    if (
        b'"' in text
        and b" " in text
        and b' "' in text
        and re.search(rf'(?m)(?:^|{re.escape(separator)}) +"'.encode(), text)
    ):
        return re.sub(rf"(?<![^{re.escape(separator)}\n]) *({_QUOTED})".encode(), rb"\1", text)
    return text


def _parse(name: str, separator: str, layout: Layout, block: Block, numeric: Sequence[int] = ()) -> Cells:
    text = block.text if block.loose_quotes else _unpadded(block.text, separator)
    keys = [str(j) for j in range(len(layout.names))]

    def rows() -> Iterator[tuple[int, list[str]]]:
        """With the lines that they start on. Slow, so only messages use it."""
        start = block.first_line
        for end, row in _rows(text.decode(), separator, block.loose_quotes):
            if row and (len(row) == len(keys) or not _is_no_row(separator.join(row), separator)):
                yield start, row
            start = block.first_line + end

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text or b"\n"),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=len(text) + 2, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char=False if block.loose_quotes else '"',
                newlines_in_values=True,
                invalid_row_handler=lambda row: "skip" if _is_no_row(row.text, separator) else "error",
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()) | {keys[j]: pa.float64() for j in numeric},
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        if numeric:
            raise
        line, row = next(((line, row) for line, row in rows() if len(row) != len(keys)), (block.first_line, None))
        if row is None:
            raise InputError(f"{name}:{line}: cannot be read as a table: {error}") from None
        raise InputError(
            f"{name}:{line}: the row has {counted(len(row), 'cell')} where the table has {len(keys)}; "
            "fill in or remove cells, quote any that hold the separator, or set data.separator"
        ) from None
    if block.loose_quotes:
        table = pa.Table.from_arrays(list(map(_without_quotes, table.columns)), keys)

    def locate(row: int) -> str:
        return f"{name}:{next(islice(rows(), row, None), (block.first_line,))[0]}"

    return layout.named(Cells(name, table, locate, separator=None if separator == _ONE_COLUMN else separator))


def _is_no_row(line: str, separator: str) -> bool:
    """Whether a line with the wrong number of cells is blank or a comment."""
    is_comment = line.startswith("#") and (line.startswith(("# ", "##")) or separator not in line)
    return is_comment or not line.strip(f' \t"{separator}')


def _without_quotes(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Only the cells that are quoted from end to end lose their quotes."""
    if column.type != pa.string():
        return column
    is_quoted = pc.match_substring_regex(column, _WHOLLY_QUOTED)
    if not pc.any(is_quoted).as_py():
        return column
    inner = pc.utf8_slice_codeunits(pc.utf8_trim(column, " "), 1, -1)
    return pc.if_else(is_quoted, pc.replace_substring(inner, '""', '"'), column)


def _rows(text: str, separator: str, loose_quotes: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it ends on."""
    csv.field_size_limit(limits.LINE_BYTES)
    quoting = csv.QUOTE_NONE if loose_quotes else csv.QUOTE_MINIMAL
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, quoting=quoting)  # type: ignore
    for row in reader:
        yield reader.line_num, [re.sub(_WHOLLY_QUOTED, r"\1", cell) for cell in row] if loose_quotes else row


def resembles(source: Source, column: str, separator: str | None, width: int) -> bool:
    """Whether the first line names the column, or every line has `width` cells between these separators."""
    text = _first_lines(source).lstrip()
    if column.casefold() in (cell.strip(' "') for cell in re.split("[,;\t|]", text.partition("\n")[0].casefold())):
        return True
    if separator is None:
        return False
    return all(len(row) == width for _, row in islice(_rows(text, separator, separator == "\t"), SAMPLE_ROWS) if row)
