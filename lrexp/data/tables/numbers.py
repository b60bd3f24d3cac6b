"""Numbers as people write them: 1,234.5 or 1.234,5, with a currency or percent sign, or in brackets."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lrexp.data.tables import arrays
from lrexp.matrix import Array

_UNIT = r"(?:[A-Z]{0,2}\p{Sc}|%|％|USD|EUR|GBP|CHF|JPY|CNY|kr\.?|zł|元|円)"
_GAP = r"[\s\p{Zs}]*"
_SURE = {
    ",": re.compile(r"(0|\d{4,})?,\d+|\d+,(\d{1,2}|\d{4,})|\d{1,3}(\.\d{3})+,\d+"),
    ".": re.compile(r"(0|\d{4,})?\.\d+|\d+\.(\d{1,2}|\d{4,})|\d{1,3}(,\d{3})+\.\d+"),
}


def decimal_mark(columns: Iterable[Sequence[str]]) -> str | None:
    """The one mark that some cells can only mean as a decimal. 1,234 may be a thousand; 0,123 and 1,23 cannot."""
    cells = {cell.strip("-+−$€£¥%() \xa0") for column in columns for cell in column if len(cell) < 40}
    marks = [mark for mark, sure in _SURE.items() if any(sure.fullmatch(cell) for cell in cells if mark in cell)]
    return marks[0] if len(marks) == 1 else None


def _pattern(decimal: str) -> str:
    point, comma = re.escape(decimal), "," if decimal == "." else r"\."
    whole = (
        rf"(?:\d+|[1-9]\d{{0,2}}(?:['’\p{{Zs}}]\d{{3}})+|[1-9]\d{{0,2}}(?:{comma}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
    )
    whole = whole if decimal == "." else whole.rpartition("|")[0] + ")"  # lakhs go with a decimal point
    digits = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    amount = rf"(?:{_UNIT}{_GAP})?{digits}(?:{_GAP}{_UNIT})?"
    return rf"^(?:[-+−]?{amount}|{_UNIT}{_GAP}[-−]{digits}|\({amount}\)|{_UNIT}{_GAP}\({digits}\))$"


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}


def plain_numbers(text: Any) -> Array | None:
    """The values, if Arrow takes every cell for a number as it stands."""
    try:
        if len(text) > 200:
            text.slice(0, 20).cast(pa.float64())  # a failing cast is slow on a long column
        return arrays.to_numpy(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


@dataclass
class Written:
    """A column's distinct texts, read with either decimal mark."""

    texts: Any

    def fits(self, decimal: str) -> Array:
        return self.matching(_PATTERNS[decimal])

    def matching(self, pattern: str) -> Array:
        return arrays.to_numpy(pc.match_substring_regex(self.texts, pattern))

    @cached_property
    def _bare(self) -> Any:
        return pc.replace_substring_regex(self.texts, rf"{_UNIT}|[\s\p{{Zs}}'’)]", "")

    def values(self, decimal: str) -> Array:
        text = self._bare
        for old, new in (("(", "-"), ("−", "-"), ("," if decimal == "." else ".", ""), (",", ".")):
            text = pc.replace_substring(text, old, new)
        return arrays.to_numpy(text.cast(pa.float64()))

    def other_unit(self, values: Array) -> int | None:
        """A text whose unit is not the commonest. An amount may lack its currency, but only zero its percent sign."""
        if not self.matching(_UNIT).any():
            return None
        units = np.array(pc.replace_substring_regex(self.texts, rf"^.*?({_UNIT}).*$|^.*$", r"\1").to_pylist())
        names, counts = np.unique(units[units != ""], return_counts=True)
        usual = names[counts.argmax()]
        odd = (units != usual) & ((units != "") | ((values != 0) & (usual in "%％")))
        return int(odd.argmax()) if odd.any() else None
