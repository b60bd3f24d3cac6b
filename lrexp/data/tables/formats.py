"""Any input as blocks of cells."""

import datetime
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lrexp.data.inputs import Folder, Input, Memory
from lrexp.data.recognise import is_arff
from lrexp.data.source import Source
from lrexp.data.spec import DataSpec
from lrexp.data.tables import arrays, delimited
from lrexp.data.tables.cells import Cells
from lrexp.data.tables.layout import SAMPLE_ROWS, find_layout
from lrexp.data.tables.roles import check_names
from lrexp.errors import InputError, printable, quoted, suggestion

if TYPE_CHECKING:
    from lrexp.data.arff import Arff

_BLOCK_CELLS = 500_000
_BLOCK_DOCUMENTS = 2_000


def blocks(source: Input, spec: DataSpec, jobs: int, known_names: Sequence[str] = ()) -> Iterator[Cells]:
    """`known_names` are the training file's columns."""
    if isinstance(source, Folder) and source.kind == "documents":
        return _document_blocks(source, spec.encoding)
    if isinstance(source, Source) and source.kind == "workbook":
        return _workbook_blocks(source, spec, known_names)
    if isinstance(source, Source) and source.kind == "text":
        if is_arff(source):
            from lrexp.data.arff import Arff

            return arff_blocks(Arff(source))
        return delimited.blocks(source, *delimited.inspect(source, spec, known_names), jobs)
    from lrexp.data.tables import parquet

    if isinstance(source, Memory):
        return parquet.memory_blocks(source)
    return parquet.folder_blocks(source) if isinstance(source, Folder) else parquet.file_blocks(source)


def joined(parts: Iterable[Cells], spec: DataSpec, name: str) -> Cells:
    filled = [cells for cells in parts if len(cells)]
    if not filled:
        raise InputError(f"{name}:1: the table has no rows; check the path")

    def locate(row: int) -> str:
        for cells in filled:
            if row < len(cells):
                break
            row -= len(cells)
        return cells.locate(row)

    try:
        table = pa.concat_tables([cells.table for cells in filled], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"{name}: the parts differ in their columns' types: {error}") from None
    index = tuple(dict.fromkeys(column for cells in filled for column in cells.index))
    return replace(filled[0], table=table, locate=locate, index=index, missing=spec.missing, dates=spec.dates)


def arff_blocks(file: "Arff", label: str | None = None) -> Iterator[Cells]:
    from lrexp.data.arff import unquoted

    check_names(file.names, f"{file.name}:1")
    omitted = dict(enumerate(attribute.omitted for attribute in file.attributes))
    nominal = frozenset(attribute.name for attribute in file.attributes if attribute.values)
    while lines := list(islice(file.rows, _BLOCK_CELLS // len(file.names) + 1)):
        rows = [(omitted | file.entries(*line)).values() for line in lines]
        columns = (list(map(unquoted, column)) for column in zip(*rows))
        locate = partial(_line, file.name, [number for number, _ in lines])
        yield Cells(
            file.name, _table(columns, file.names), locate, "arff", decimal=".", categorical=nominal, label=label
        )


def line_blocks(source: Source, column: str) -> Iterator[Cells]:
    """Each line of text as a row."""
    numbered = source.lines()
    while lines := list(islice(numbered, _BLOCK_DOCUMENTS)):
        numbers, documents = zip(*lines)
        yield Cells(source.name, _table([documents], [column]), partial(_line, source.name, numbers), "documents")


def _document_blocks(folder: Folder, encoding: str) -> Iterator[Cells]:
    contents = folder.contents()
    while files := list(islice(contents, _BLOCK_DOCUMENTS)):
        columns: dict[str, list[str]] = {"file": [printable(str(file)) for file, _ in files], "text": []}
        for file, content in files:
            try:
                columns["text"].append(content.decode(encoding))
            except UnicodeError:
                raise InputError(
                    f"{folder.place(file)}: this is not {encoding} text; remove it, or set data.encoding, "
                    "such as to latin-1"
                ) from None
        if len(files[0][0].parts) > 1:
            columns["label"] = [printable(file.parts[0]) for file, _ in files]
        places = [folder.place(file) for file, _ in files]
        yield Cells(
            folder.name, _table(columns.values(), list(columns)), places.__getitem__, "documents", label="label"
        )


def _workbook_blocks(source: Source, spec: DataSpec, known_names: Sequence[str]) -> Iterator[Cells]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(b"".join(source.chunks)))
        sheets = book.sheet_names
        by_number = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
        sheet = spec.sheet if spec.sheet in sheets else by_number.get(spec.sheet or "1")
        if sheet is None:
            wanted = spec.sheet or ""
            raise InputError(f"{source.name}: there is no sheet {quoted(wanted)}; {suggestion(wanted, sheets)}")
        grid = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{source.name}: cannot be read as a workbook: {error}") from None
    rows = [list(map(_cell_text, row)) for row in grid]
    layout = find_layout(islice(enumerate(rows, 1), 10 * SAMPLE_ROWS), source.name, spec.header, known_names)
    if body := rows[layout.skipped_lines :]:
        table = _table(zip(*body), list(map(str, range(len(layout.names)))))
        locate = partial(_line, source.name, range(layout.skipped_lines + 1, len(rows) + 1))
        yield replace(layout.named(Cells(source.name, table, locate)), decimal=".")


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def _table(columns: Iterable[Sequence[str]], names: list[str]) -> Any:
    return pa.Table.from_arrays(list(map(arrays.texts, columns)), names)


def _line(name: str, lines: Sequence[int], row: int) -> str:
    return f"{name}:{lines[row]}"
