"""CSV, TSV and Parquet files as blocks of cells that know their line."""

import csv
import io
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from lrexp import limits
from lrexp.data.source import Source
from lrexp.data.spec import DataSpec
from lrexp.data.tables.layout import Layout, find_layout, read_rows
from lrexp.errors import InputError
from lrexp.threads import ordered_map

_PADDED_QUOTES = re.compile(rb' *("[^"]*(?:""[^"]*)*") *')


@dataclass
class Cells:
    table: Any  # a pyarrow Table: text from a text file, typed from Parquet
    locate: Callable[[int], str]  # a row's `file:line`
    layout: Layout | None = None  # None for Parquet
    index: tuple[str, ...] = ()  # the columns that only name the rows
    empty_rows: int = 0  # lines of nothing but separators, which were skipped
    missing: tuple[str, ...] | None = None  # the words for a missing cell, if not the usual ones

    @property
    def has_header(self) -> bool:
        return self.layout is None or self.layout.has_header

    def written(self, columns: set[str]) -> Iterator[bytes]:
        """These columns in the table's own format, as UTF-8."""
        table = self.table.select([name for name in self.table.column_names if name in columns])
        if self.layout is None:
            from pyarrow.parquet import write_table

            write_table(table.replace_schema_metadata(), file := io.BytesIO())
            yield file.getvalue()
            return
        batches = (zip(*batch.to_pydict().values()) for batch in table.to_batches(50_000))
        for rows in chain([[table.column_names]] * self.has_header, batches):
            if self.layout.separator == " ":  # where an empty cell would vanish
                rows = ([cell or "NA" for cell in row] for row in rows)
            csv.writer(text := io.StringIO(), delimiter=self.layout.separator, lineterminator="\n").writerows(rows)
            yield text.getvalue().encode()


def read_cells(source: Source, header: bool | None, jobs: int, known_names: list[str] | None = None) -> Iterator[Cells]:
    if source.is_parquet:
        return _parquet_blocks(source)
    layout = find_layout(source, header, known_names)
    return ordered_map(lambda block: _parse(source.name, *block, layout), _whole_rows(source, layout), jobs)


def read_all_cells(source: Source, spec: DataSpec, jobs: int) -> Cells:
    blocks = list(read_cells(source, spec.header, jobs))
    if not any(block.table.num_rows for block in blocks):
        raise InputError(f"{source.name}:1: the table has no rows; check the path")

    def locate(row: int) -> str:
        for block in blocks:
            if row < block.table.num_rows:
                break
            row -= block.table.num_rows
        return block.locate(row)

    return replace(
        blocks[0], table=pa.concat_tables(block.table for block in blocks), locate=locate, missing=spec.missing
    )


def _parquet_blocks(source: Source) -> Iterator[Cells]:
    from pyarrow.parquet import ParquetFile

    def locate(first: int, row: int) -> str:
        return f"{source.name}: row {first + row + 1}"

    with tempfile.TemporaryFile() as copy:  # Parquet is read from its end, which a pipe cannot do
        copy.writelines(source.chunks)
        first = 0
        try:
            file = ParquetFile(copy)
            index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            for batch in file.iter_batches():
                table = pa.Table.from_batches([batch])
                yield Cells(table, partial(locate, first), index=tuple(n for n in index if isinstance(n, str)))
                first += batch.num_rows
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{source.name}: cannot be read as Parquet: {error}") from None


def _whole_rows(source: Source, layout: Layout) -> Iterator[tuple[int, bytes]]:
    """Numbered blocks below the header that do not end within a quoted cell."""
    skip, held, first_line, header = layout.skipped_lines, b"", 1, None
    for line, block in source.blocks:
        if not block.isascii():
            source.decode(block, line)
        if skip:
            *above, block = block.split(b"\n", skip)
            line, skip, header = line + skip, 0, b"\n" + above[-1] + b"\n" if layout.has_header else None
        if header and block.find(header[1:]) >= 0:  # files that were joined repeat their header
            block = (b"\n" + block).replace(header, b"\n\n")[1:]
        first_line = first_line if held else line
        held += block
        # An odd number of quotes may mean that a cell goes on in the next block.
        if b'"' not in held or held.count(b'"') % 2 == 0 or len(held) > limits.LINE_BYTES:
            yield first_line, held
            held = b""
    if held:
        list(_numbered_rows(source.name, first_line, held, layout, strict=True))
        yield first_line, held


def _parse(name: str, first_line: int, text: bytes, layout: Layout) -> Cells:
    separator = layout.separator.encode()
    if separator == b" ":
        text = re.sub(rb"(?m)^ +| +$|(?<= ) +", b"", text)
    elif b'"' in text and (b' "' in text or b'" ' in text):
        text = _PADDED_QUOTES.sub(rb"\1", text)
    # Rows of nothing but separators become blank lines, which keeps the numbering.
    text, empty_rows = re.subn(rb"\n(?:[ \t" + re.escape(separator) + rb']|"")++(?=\n)', b"\n", b"\n" + text)
    rows = partial(_numbered_rows, name, first_line - 1, text, layout)
    keys = [str(j) for j in range(len(layout.names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=len(text) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "skip" if row.text.startswith("#") else "error",
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        line, row = next(((line, row) for line, row in rows() if len(row) != len(keys)), (first_line, None))
        if row is None:
            raise InputError(f"{name}:{line}: cannot be read as a table: {error}") from None
        raise InputError(
            f"{name}:{line}: the row has {len(row)} cells where the table has {len(keys)}; "
            "fill in or remove cells, and quote any that hold the separator"
        ) from None

    def locate(row: int) -> str:
        return f"{name}:{next(islice(rows(), row, None), (first_line,))[0]}"

    for column, title in zip(table.columns, layout.names):
        if not title and column.null_count < len(column):
            where = locate(int(column.is_valid().to_numpy().argmax()))
            raise InputError(f"{where}: a cell stands in a column that has no name; name the column in a header")
    named = table.select([j for j, title in enumerate(layout.names) if title])
    index = (layout.names[0],) * layout.has_row_names
    return Cells(named.rename_columns(list(filter(None, layout.names))), locate, layout, index, empty_rows)


def _numbered_rows(
    name: str, first_line: int, text: bytes, layout: Layout, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """The rows with the lines they start on. Slow, so only messages use it."""
    reader = read_rows(text.decode(), layout.separator, strict)
    line = first_line
    try:
        for row in reader:
            if row and (len(row) == len(layout.names) or not row[0].startswith("#")):
                yield line, row
            line = first_line + reader.line_num
    except csv.Error:
        raise InputError(f"{name}:{line}: a quote opens in this row and does not close; mend it") from None
