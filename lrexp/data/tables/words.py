"""Documents as counts of their terms, with no Python loop over the tokens.

A word is a run of two or more word characters in lower case, as in scikit-learn. Chinese and Japanese, which
are written without spaces, give each character and each pair of neighbours instead.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lrexp import matrix
from lrexp.data.tables import arrays
from lrexp.matrix import Array, Matrix
from lrexp.threads import ordered_map

# Iteration marks, kana, and the blocks of Han characters.
IDEOGRAPH = "[\u3005-\u3007\u3041-\u30ff\u31f0-\u31ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
_OTHER, _LETTER, _IDEOGRAPH = range(3)
_CHUNK_CHARACTERS = 2_000_000


@dataclass
class Counts:
    """Of some documents: document i has `counts` of the terms at `places`, from starts[i] to starts[i + 1]."""

    terms: Any  # sorted
    places: Array
    counts: Array
    starts: Array


def count(documents: list[str], ngrams: int, jobs: int, terms: Any = None) -> tuple[Any, Matrix]:
    """The sorted terms as an Arrow array, and each document's counts of them. Given `terms`, others are ignored."""
    chunks = list(ordered_map(partial(_count_chunk, ngrams), _chunks(documents), jobs))
    found = pa.concat_arrays([chunk.terms for chunk in chunks])
    if terms is None:
        terms, columns = _sorted_distinct(found)
    else:
        columns = arrays.to_numpy(pc.index_in(found, terms), -1)
    offsets = matrix.starts_of(np.array([len(chunk.terms) for chunk in chunks]))
    places = np.concatenate([columns[offset:][chunk.places] for chunk, offset in zip(chunks, offsets)])
    counts = np.concatenate([chunk.counts for chunk in chunks], dtype=float)
    starts = matrix.starts_of(np.concatenate([np.diff(chunk.starts) for chunk in chunks]))
    if not (known := places >= 0).all():
        places, counts, starts = places[known], counts[known], matrix.starts_of(known)[starts]
    return terms, matrix.csr(counts, places, starts, len(terms))


def _chunks(documents: list[str]) -> Iterator[list[str]]:
    ends = np.cumsum(np.fromiter(map(len, documents), np.int64, len(documents)) + 1)
    cuts = [0, *(np.flatnonzero(np.diff(ends // _CHUNK_CHARACTERS)) + 1).tolist(), len(documents)]
    return (documents[start:end] for start, end in pairwise(cuts))


def _sorted_distinct(texts: Any) -> tuple[Any, Array]:
    distinct, places = arrays.distinct(texts)
    order = pc.sort_indices(distinct)
    ranks = np.empty(len(distinct), np.int32)
    ranks[arrays.to_numpy(order)] = np.arange(len(distinct))
    return distinct.take(order), ranks[places]


def _count_chunk(ngrams: int, documents: list[str]) -> Counts:
    lowered = [document.lower() for document in documents]
    text = "\n".join(lowered) + "\n"
    tokens, starts, is_ideograph = _tokens(text)
    ends = np.cumsum(np.fromiter(map(len, lowered), np.int64, len(lowered)) + 1)
    rows = matrix.entry_rows(np.append(0, np.searchsorted(starts, ends)))
    units, codes = arrays.distinct(tokens)

    terms, all_codes, all_rows = [units], [codes], [rows]
    neighbours = {}
    if is_ideograph.any():
        neighbours[""] = is_ideograph[:-1] & is_ideograph[1:] & (np.diff(starts) == 1)
    if ngrams > 1:
        neighbours[" "] = ~is_ideograph[:-1] & ~is_ideograph[1:] & (rows[:-1] == rows[1:])
    for joint, is_pair in neighbours.items():
        left = np.flatnonzero(is_pair)
        pairs, pair_codes = arrays.distinct(
            arrays.integers(codes[left].astype(np.int64) * len(units) + codes[left + 1])
        )
        halves = (units.take(arrays.integers(half)) for half in np.divmod(arrays.to_numpy(pairs), max(len(units), 1)))
        all_codes.append(pair_codes + sum(map(len, terms)))
        all_rows.append(rows[left])
        terms.append(pc.binary_join_element_wise(*halves, arrays.texts([joint])[0]))

    ordered, ranks = _sorted_distinct(pa.concat_arrays(terms))
    keys = np.concatenate(all_rows) << 32 | ranks[np.concatenate(all_codes)]
    keys.sort()
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    counts, keys = np.diff(firsts, append=len(keys)).astype(np.int32), keys[firsts]
    return Counts(ordered, keys.astype(np.int32), counts, np.searchsorted(keys, np.arange(len(documents) + 1) << 32))


def _tokens(text: str) -> tuple[Any, Array, Array]:
    """The words and ideographs in order, the characters that they start at, and which are ideographs."""
    content = text.encode()
    is_ascii = len(content) == len(text)
    if is_ascii:
        kinds = np.frombuffer(content.translate(_ASCII_KINDS), np.uint8)
    else:
        points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
        kind_of = np.zeros(int(points.max()) + 1, np.uint8)
        kind_of[points] = 1
        occurring = np.flatnonzero(kind_of)
        kind_of[occurring] = list(map(_kind, occurring.tolist()))
        kinds = kind_of[points]
    # A run ends where the kind changes, and at every ideograph.
    is_edge = kinds == _IDEOGRAPH
    is_edge[1:] |= kinds[1:] != kinds[:-1]
    is_edge[0] = True
    edges = np.flatnonzero(is_edge)
    run_kinds = kinds[edges[:-1]]  # the last run is the final newline's
    kept = np.flatnonzero((run_kinds == _IDEOGRAPH) | ((run_kinds == _LETTER) & (np.diff(edges) > 1)))
    offsets = edges if is_ascii else np.flatnonzero(np.frombuffer(content, np.uint8) & 0xC0 != 0x80)[edges]
    return arrays.slices(content, offsets).take(arrays.integers(kept)), edges[kept], run_kinds[kept] == _IDEOGRAPH


def _kind(point: int) -> int:
    if not (chr(point).isalnum() or point == ord("_")):
        return _OTHER
    return _IDEOGRAPH if point > 255 and re.match(IDEOGRAPH, chr(point)) else _LETTER


_ASCII_KINDS = bytes(map(_kind, range(256)))
