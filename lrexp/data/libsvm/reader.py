"""The libsvm (`label id:value ...`) and 0-1 (`label id id ...`) formats."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lrexp import matrix
from lrexp.data.ids import IdSchema as IdSchema
from lrexp.data.libsvm import scanner
from lrexp.data.recognise import first_rows
from lrexp.data.source import Source
from lrexp.data.spec import Rows
from lrexp.errors import InputError, quoted
from lrexp.matrix import Array
from lrexp.threads import ordered_map

_TOKEN = re.compile(rb"[^ \t\n#]*")
_READ_AHEAD = 24  # blocks; reading goes on while the scanner is still loading
_LOOKUP_IDS = 20_000_000  # below this, ids index a table directly


@dataclass
class Block:
    """Scanned rows: row i has `ids` and `values` from starts[i] to starts[i + 1], in file order."""

    labels: Array
    starts: Array
    ids: Array
    values: Array
    ascending: bool = True

    def where(self, kept: Array) -> "Block":
        if kept.all():
            return self
        starts = matrix.starts_of(kept)[self.starts]
        return Block(self.labels, starts, self.ids[kept], self.values[kept], self.ascending)

    def tidied(self) -> "Block":
        """Without zeros, and with each row's ids ascending and distinct."""
        block = self.where(self.values != 0)
        if block.ascending:
            return block
        order, repeats = block.sort_order()
        return Block(block.labels, block.starts, block.ids[order], block.values[order]).where(~repeats)

    def sort_order(self) -> tuple[Array, Array]:
        """The order that sorts each row by id, and which entries then repeat the one before."""
        rows = matrix.entry_rows(self.starts)
        is_short = self.ids.max(initial=0) < 2**32  # then one key serves, and sorts several times faster
        order = np.argsort(rows << 32 | self.ids, kind="stable") if is_short else np.lexsort((self.ids, rows))
        return order, (np.diff(self.ids[order], prepend=-1) == 0) & (np.diff(rows, prepend=-1) == 0)


def read_like(schema: IdSchema, source: Source, need_labels: bool, jobs: int) -> Iterator[Rows]:
    """Another file in the features of `schema`, block by block. Ids that are not among them are ignored."""
    has_labels = need_labels or not any(b":" in row.split()[0] for row in first_rows(source, 1))
    format = "0-1" if schema.format == "0-1" else "libsvm"

    def rows_of(numbered: tuple[int, bytes]) -> Rows:
        block = scan(source.name, *numbered, format, has_labels).tidied()
        block.ids = places_of(block.ids, schema.ids)
        block = block.where(block.ids >= 0)
        X = matrix.from_entries(block.values, block.ids, block.starts, len(schema.ids), schema.dense)
        return Rows(X, block.labels if has_labels else None)

    return ordered_map(rows_of, source.blocks, jobs)


def read(source: Source, format: str, jobs: int) -> tuple[IdSchema, Rows]:
    """A whole training file."""

    def tidy_block(numbered: tuple[int, bytes]) -> tuple[Block, Array]:
        block = scan(source.name, *numbered, format).tidied()
        distinct = _distinct(block.ids)
        # All blocks are held at once, so they must let go of the scanner's oversized arrays.
        block.ids = block.ids.astype(np.int32 if distinct.max(initial=0) < 2**31 else np.int64)
        block.values = block.values.copy()
        return block, distinct

    blocks, distinct = map(list, zip(*ordered_map(tidy_block, source.blocks, jobs, _READ_AHEAD)))
    ids = _distinct(np.concatenate(distinct))
    labels = np.concatenate([block.labels for block in blocks])
    starts = matrix.starts_of(np.concatenate([np.diff(block.starts) for block in blocks]))
    firsts, lookup = matrix.starts_of(np.array([len(block.labels) for block in blocks])), _lookup(ids)
    schema = IdSchema(format, ids, dense=bool(starts[-1] >= matrix.DENSE_FROM * len(labels) * len(ids)))
    values = np.zeros(len(labels) * len(ids) if schema.dense else starts[-1])
    columns = np.empty(0 if schema.dense else starts[-1], np.int32)

    def move(index: int) -> None:
        block, blocks[index] = blocks[index], None  # free each block once it is copied
        first, end, places = firsts[index], firsts[index + 1], places_of(block.ids, ids, lookup)
        if schema.dense:
            values[np.repeat(np.arange(first, end) * len(ids), np.diff(block.starts)) + places] = block.values
        else:
            values[starts[first] : starts[end]], columns[starts[first] : starts[end]] = block.values, places

    list(ordered_map(move, range(len(blocks)), jobs))
    X = values.reshape(len(labels), len(ids)) if schema.dense else matrix.csr(values, columns, starts, len(ids))
    return schema, Rows(X, labels)


def keeping(source: Source, format: str, ids: Array, jobs: int) -> Iterator[bytes]:
    """The file's own text, less the features that are not among the ascending `ids`."""

    def filtered(numbered: tuple[int, bytes]) -> bytes:
        text = numbered[1]
        kept = places_of(scan(source.name, *numbered, format).ids, ids) >= 0
        out = np.empty(len(text), np.uint8)
        return out[: scanner.DROP_ENTRIES.for_work(len(text))(text, kept, out)].tobytes()

    return ordered_map(filtered, source.blocks, jobs)


def _distinct(ids: Array) -> Array:
    if ids.max(initial=0) > min(_LOOKUP_IDS, 20 * len(ids) + 1000):
        return np.unique(ids)
    seen = np.zeros(ids.max(initial=0) + 1, bool)
    seen[ids] = True
    return np.flatnonzero(seen)


def _lookup(known: Array) -> Array | None:
    if known.max(initial=0) > _LOOKUP_IDS:
        return None
    table = np.full(known.max(initial=0) + 2, -1, np.int32)
    table[known] = np.arange(len(known))
    return table


def places_of(ids: Array, known: Array, lookup: Array | None = None) -> Array:
    """Where each id stands among the ascending `known` ids, or -1."""
    lookup = _lookup(known) if lookup is None else lookup
    if lookup is not None:
        return lookup.take(ids, mode="clip")
    places = np.searchsorted(known, ids).clip(max=len(known) - 1)
    return np.where(known[places] == ids, places, -1)


def scan(name: str, first_line: int, text: bytes, format: str, has_labels: bool = True) -> Block:
    """Read and check one block of whole lines."""

    def refuse(position: int, problem: str) -> InputError:
        line = first_line + text.count(b"\n", 0, position)
        return InputError(f"{name}:{line}: {problem}")

    most = len(text) // 2 + 1  # untouched memory costs nothing
    labels, values = np.empty(most), np.empty(most)
    positions, starts, ids, deferred = (np.empty(most + 1, np.int64) for _ in range(4))
    out = (labels, positions, starts, ids, values, deferred)
    rows, entries, left, ascending, bad = scanner.SCAN.for_work(len(text))(
        text, has_labels, format == "libsvm", scanner.powers_of_ten(), out
    )
    starts[rows] = entries
    block = Block(labels[:rows].copy(), starts[: rows + 1].copy(), ids[:entries], values[:entries], ascending)
    if left:
        is_label = np.isin(deferred[:left], positions[: rows if has_labels else 0])
        numbers = np.empty(left)
        for index, (position, label) in enumerate(zip(deferred[:left].tolist(), is_label.tolist())):
            token = _token(text, position)
            numbers[index] = _float(token if label else token.partition(b":")[2])
            if not math.isfinite(numbers[index]):
                raise refuse(position, _label_problem(token) if label else _value_problem(token))
        block.labels[np.isnan(block.labels)] = numbers[is_label]
        block.values[np.isnan(block.values)] = numbers[~is_label]
    if bad >= 0:
        raise refuse(bad, _feature_problem(_token(text, bad), format))
    if format == "libsvm" and not ascending:
        order, repeats = block.sort_order()
        if repeats.any():
            entry = order[repeats.argmax()]
            row = np.searchsorted(block.starts, entry, side="right") - 1
            raise refuse(positions[row], f"feature {ids[entry]} appears twice in the row; keep one value")
    return block


def _token(text: bytes, position: int) -> bytes:
    return next(_TOKEN.finditer(text, position))[0]


def _float(token: bytes) -> float:
    try:
        return float(token)
    except ValueError:
        return math.nan


def _label_problem(token: bytes) -> str:
    if b":" in token:
        return f"the row starts with {quoted(token)} and has no label; put one first"
    if re.fullmatch(rb"[-+\d.]+(,[-+\d.]+)+", token):
        return f"{quoted(token)} gives several labels; multilabel rows are not supported, so keep one label a row"
    return f"the label {quoted(token)} is not a finite number; mend it, or start the line with # if it is a comment"


def _value_problem(token: bytes) -> str:
    if token.endswith(b":"):
        return f"{quoted(token)} has no value after the colon; give one, or remove the feature"
    return f"the value in {quoted(token)} is not a finite number; write it like 0.5 or 1e-3, or remove the feature"


def _feature_problem(token: bytes, format: str) -> str:
    if re.fullmatch(rb"\d{19,}(:.*)?", token):
        return f"the id in {quoted(token)} is above the limit of 2^63 - 1; renumber the features"
    expected = "id:value with a whole-number id" if format == "libsvm" else "a whole-number feature id"
    return f"{quoted(token)} is not {expected}, as the {format} format needs; mend it, or set data.format"
