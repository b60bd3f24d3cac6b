"""Between Arrow and numpy, by their buffers: pyarrow's own conversions import pandas, which takes half a second."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from lrexp import matrix
from lrexp.matrix import Array

TEXT = pa.large_string()
_DTYPES: dict[Any, Any] = {pa.float64(): np.float64, pa.int64(): np.int64, pa.int32(): np.int32, pa.uint64(): np.int64}


def to_numpy(values: Any, null: float = np.nan) -> Array:
    """Numbers or truth values, with `null` for those that are missing. The result may be read-only."""
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    valid, content = values.buffers()
    span = slice(values.offset, values.offset + len(values))
    dtype = _DTYPES.get(values.type)
    result = _bits(content)[span] if dtype is None else np.frombuffer(content or b"", dtype, span.stop)[span]
    return np.where(_bits(valid)[span], result, null) if values.null_count else result


def _bits(buffer: Any) -> Array:
    return np.unpackbits(np.frombuffer(buffer or b"", np.uint8), bitorder="little").view(bool)


def integers(values: Array) -> Any:
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(np.ascontiguousarray(values, np.int64))])


def slices(content: bytes, offsets: Array) -> Any:
    """The texts from each offset to the next."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int64)), pa.py_buffer(content)]
    return pa.Array.from_buffers(TEXT, len(offsets) - 1, buffers)


def texts(cells: Sequence[str]) -> Any:
    encoded = [cell.encode(errors="replace") for cell in cells]
    return slices(b"".join(encoded), matrix.starts_of(np.fromiter(map(len, encoded), np.int64, len(encoded))))


def without_views(table: Any) -> Any:
    """Polars gives text as views, for which most of Arrow's functions are missing."""
    for j, column in enumerate(table.schema):
        if pa.types.is_string_view(column.type):
            table = table.set_column(j, column.name, table.column(j).cast(TEXT))
        elif pa.types.is_dictionary(column.type) and pa.types.is_string_view(column.type.value_type):
            table = table.set_column(j, column.name, table.column(j).cast(pa.dictionary(pa.int32(), TEXT)))
    return table


def distinct(values: Any) -> tuple[Any, Array]:
    """The values that occur, and each one's place among them: -1 where missing."""
    encoded = values.dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return encoded.dictionary, to_numpy(encoded.indices, -1)
