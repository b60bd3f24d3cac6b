"""Numbers as people write them: 1,234.5 or 1.234,5, with a currency or percent sign, or in brackets."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lrexp.cached import cached
from lrexp.data.tables import arrays
from lrexp.matrix import Array

# These patterns serve both Python's and Arrow's regular expressions.
_CURRENCY = "[$¢-¥฿\u20a0-\u20bf＄￠￡￥￦]"
_SPACES = " \xa0\u2009\u202f"
_UNIT = rf"(?:[A-Z]{{0,2}}{_CURRENCY}|%|％|USD|EUR|GBP|CHF|JPY|CNY|kr\.?|zł|元|円)"
_GAP = f"[{_SPACES}]*"
# What a person would take for a number, whether or not it can be read.
LIKE_A_NUMBER = rf"[-+−－(]?{_CURRENCY}?\s?[-−]?[.,]?\d[\d.,．'\s]*+([eE][-+]?\d+)?\s?([-)%]|{_CURRENCY})?"
WITH_A_UNIT = r"[-+]?[0-9][0-9.,]*\s?([^\W\d_]|[°/%]){1,5}"
_SURE = {
    ",": re.compile(r"(0|\d{4,})?,\d+|\d+,(\d{1,2}|\d{4,})|\d{1,3}(\.\d{3})+,\d+"),
    ".": re.compile(r"(0|\d{4,})?\.\d+|\d+\.(\d{1,2}|\d{4,})|\d{1,3}(,\d{3})+\.\d+"),
}


def decimal_mark(rows: list[list[str]]) -> str | None:
    """The one mark that some cells can only mean as a decimal. 1,234 may be a thousand; 0,123 and 1,23 cannot."""
    marks = [
        mark
        for mark, sure in _SURE.items()
        if any(sure.fullmatch(cell.strip("-+−$€£¥%() \xa0")) for row in rows for cell in row if mark in cell)
    ]
    return marks[0] if len(marks) == 1 else None


def _pattern(decimal: str) -> str:
    point = re.escape(decimal)
    thousands = rf"[1-9]\d{{0,2}}(?:(?:['’{_SPACES}]\d{{3}})+|(?:[{',' if decimal == '.' else '.'}]\d{{3}})+)"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal == "." else ""
    whole = rf"(?:\d+|{thousands}{lakhs})"
    digits = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    amount = rf"(?:{_UNIT}{_GAP})?{digits}(?:{_GAP}{_UNIT})?"
    return rf"^(?:[-+−]?{amount}|{_UNIT}{_GAP}[-−]{digits}|\({amount}\)|{_UNIT}{_GAP}\({digits}\))$"


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}


def may_be_numbers(texts: list[str]) -> bool:
    """For a few texts, where Arrow would spend longer on compiling the pattern than Python on matching it."""
    return any(all(re.match(pattern, text) for text in texts) for pattern in _PATTERNS.values())


def plain_numbers(text: Any) -> Array | None:
    """The values, if Arrow takes every cell for a number as it stands."""
    try:
        float(text[0].as_py() or 0)  # a failing cast is slow, the more so on a long column
        if len(text) > 200:
            text.slice(0, 100).cast(pa.float64())
        return arrays.to_numpy(text.cast(pa.float64()))
    except ValueError:
        return None


@dataclass
class Written:
    """A column's distinct texts, read with either decimal mark."""

    texts: Any

    def fits(self, decimal: str) -> Array:
        return self.matching(_PATTERNS[decimal])

    def matching(self, pattern: str) -> Array:
        return arrays.to_numpy(pc.match_substring_regex(self.texts, pattern))

    @cached
    def _bare(self) -> Any:
        return pc.replace_substring_regex(self.texts, f"{_UNIT}|[{_SPACES}'’)]", "")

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
