"""Typed tables: Parquet files, folders of them, and data frames."""

import io
import os
import tempfile
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from json import JSONDecodeError
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.parquet import ParquetFile, write_table

from lrexp.data.inputs import Folder, Memory
from lrexp.data.source import Source
from lrexp.data.tables import arrays
from lrexp.data.tables.cells import Cells
from lrexp.data.tables.roles import check_names
from lrexp.errors import InputError, printable, quoted

_BLOCK_CELLS = 8_000_000


def file_blocks(source: Source) -> Iterator[Cells]:
    if source.path and os.path.isfile(source.path):
        with open(source.path, "rb") as file, ThreadPoolExecutor(1) as pool:
            if file.read(4) == b"PAR1":  # not compressed, so it is read in place while a thread takes its checksum
                hashing = pool.submit(deque, source.chunks, 0)
                yield from _blocks(file, source.name)
                hashing.result()
                return
    with tempfile.TemporaryFile() as copy:  # Parquet is read from its end, which a pipe cannot do
        copy.writelines(source.chunks)
        yield from _blocks(copy, source.name)


def folder_blocks(folder: Folder) -> Iterator[Cells]:
    """A subfolder named `column=value` gives its parts that column, as Spark and pyarrow mean it."""
    names = None
    for file, content in folder.contents():
        partitions = [printable(part).split("=", 1) for part in file.parent.parts if "=" in part]
        for cells in _blocks(pa.BufferReader(content), folder.place(file)):
            table = cells.table
            for column, value in partitions:
                if column not in cells.names:
                    cell = "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                    table = table.append_column(column, pa.repeat(arrays.texts([cell])[0], len(cells)))
            names = names or table.column_names
            if odd := (set(names) ^ set(table.column_names)) - {"__index_level_0__"}:
                raise InputError(f"{cells.name}: only some parts have the column {quoted(min(odd))}; all must be alike")
            yield replace(cells, table=table, name=folder.name)


def memory_blocks(memory: Memory) -> Iterator[Cells]:
    cells = replace(_cells(memory.frame, memory.name, 0), has_header=memory.is_frame)
    if memory.labels is not None:
        label = memory.label_name
        while label in cells.names:
            label += "_"
        cells = replace(cells, table=cells.table.append_column(label, pa.array(memory.labels)), label=label)
    yield cells


def written(table: Any, **options: Any) -> bytes:
    write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def _blocks(stream: Any, name: str) -> Iterator[Cells]:
    first = 0
    try:
        file = ParquetFile(stream)
        check_names(file.schema_arrow.names, name)
        for batch in file.iter_batches(min(_BLOCK_CELLS // (len(file.schema_arrow) + 1) + 1, 65_536)):
            yield _cells(arrays.without_views(pa.Table.from_batches([batch])), name, first)
            first += batch.num_rows
    except (pa.ArrowException, OSError, UnicodeError, JSONDecodeError) as error:
        raise InputError(f"{name}: cannot be read as Parquet: {error}") from None


def _cells(table: Any, name: str, first_row: int) -> Cells:
    names = table.column_names
    check_names(names, name)
    described = table.schema.pandas_metadata or {}
    index = tuple(column for column in described.get("index_columns", []) if column in names)
    categorical = {c.get("field_name") for c in described.get("columns", []) if c.get("pandas_type") == "categorical"}
    categorical |= {column.name for column in table.schema if pa.types.is_dictionary(column.type)}
    locate = partial(_place, name, first_row)
    return Cells(name, table, locate, "parquet", index=index, categorical=frozenset(categorical))


def _place(name: str, first_row: int, row: int) -> str:
    return f"{name}: row {first_row + row + 1}"
