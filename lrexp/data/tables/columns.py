"""One column of cells as numbers or as categories, never by a silent guess."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lrexp.data.tables.cells import Cells
from lrexp.data.tables.layout import MISSING
from lrexp.errors import InputError, quoted
from lrexp.matrix import Array

_PLAIN_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
# What a person would read as a number, though float() would not: 1,234.5  $3  (4)  12%
_WRITTEN_NUMBER = r"^[-+−－(]?[$€£¥]?\s?[-−]?[.,]?\p{Nd}[\p{Nd}.,．'\s\p{Zs}]*([eE][-+]?\d+)?\s?[-)%€]?$"
_WITH_UNIT = r"^[-+]?[0-9][0-9.,]*\s?[\p{L}°/%]{1,5}$"
FEW_LEVELS = 12


@dataclass
class Levels:
    """A column as its distinct texts, and each row's place among them (-1 where missing)."""

    texts: list[str]
    places: Array

    @property
    def counts(self) -> Array:
        return np.bincount(self.places + 1, minlength=len(self.texts) + 1)[1:]


class Column:
    def __init__(self, cells: Cells, name: str) -> None:
        self.name, self._cells = name, cells
        self._values: Any = cells.table.column(name)
        self._decimal_comma = cells.layout is not None and cells.layout.decimal_comma

    def levels(self) -> Levels:
        encoded = self._cleaned.combine_chunks().dictionary_encode()
        return Levels(encoded.dictionary.to_pylist(), pc.fill_null(encoded.indices, -1).to_numpy())

    def numbers(self) -> Array | None:
        """The column as floats, NaN where missing. None if some cell is not a number."""
        kind = self._values.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            values = pc.cast(self._values, pa.float64(), safe=False).to_numpy()
        else:
            as_written = pa.types.is_string(kind) and not self._decimal_comma and self._cells.missing is None
            values = _floats(self._values) if as_written else None
            values = _floats(self._with_points()) if values is None else values
        if values is not None and np.isinf(values).any():
            raise self._refusal(int(np.isinf(values).argmax()), "is not finite; mend it, or leave the cell empty")
        return values

    def required_numbers(self) -> Array:
        values = self.numbers()
        if values is None:
            raise self.stray_cell()
        return values

    def check_na(self, levels: Levels) -> None:
        """Among codes such as EU and AS, NA may be one of them."""
        are_codes = levels.texts and all(len(text) == 2 and text.isupper() for text in levels.texts)
        if are_codes and self._cells.missing is None and pa.types.is_string(self._values.type):
            row = pc.index(pc.utf8_trim_whitespace(self._values), "NA").as_py()
            if row >= 0:
                raise self._refusal(row, "may be a category or a missing cell; set data.missing to [] or to [NA]")

    def number_share(self) -> float:
        """The share of filled cells that a person would read as numbers."""
        counted = pc.value_counts(self._cleaned.drop_null())
        texts, counts = counted.field("values"), counted.field("counts").to_numpy()
        pattern = _WRITTEN_NUMBER + (f"|{_WITH_UNIT}" if len(texts) > FEW_LEVELS else "")
        numeric = pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
        by_cell = counts[numeric].sum() / max(counts.sum(), 1)
        # One word may fill most cells of a column that is otherwise all numbers.
        return max(by_cell, 0.5) if numeric.sum() > FEW_LEVELS and len(texts) - numeric.sum() <= 3 else by_cell

    def stray_cell(self) -> InputError:
        plain = pc.fill_null(pc.match_substring_regex(self._with_points(), _PLAIN_NUMBER), True).to_numpy()
        form = "1234 or 1234,5, since a point in this file may group thousands" if self._decimal_comma else "1234.5"
        return self._refusal(
            int(plain.argmin()),
            f"is not a plain number, though the column holds numbers; write it as {form}, "
            "list it under data.missing, or list the column under data.categorical or data.drop",
        )

    def _refusal(self, row: int, problem: str) -> InputError:
        cell = quoted(str(self._values[row].as_py()))
        return InputError(f"{self._cells.locate(row)}: {cell} in column {quoted(self.name)} {problem}")

    @cached_property
    def _cleaned(self) -> Any:
        """As text, without padding or single quotes, and null where missing."""
        try:
            text = pc.utf8_trim_whitespace(pc.cast(self._values, pa.string()))
        except pa.ArrowException:
            raise self._refusal(0, "is neither a number nor text; list the column under data.drop") from None
        if pc.any(pc.starts_with(text, "'")).as_py():
            text = pc.replace_substring_regex(text, r"^'(.*)'$", r"\1")
        return pc.if_else(
            pc.is_in(text, pa.array(MISSING if self._cells.missing is None else ["", *self._cells.missing])), None, text
        )

    def _with_points(self) -> Any:
        text = self._cleaned
        if pc.any(pc.starts_with(text, "−")).as_py():  # the typographic minus
            text = pc.replace_substring(text, "−", "-")
        if self._decimal_comma:  # beside decimal commas a point may group thousands, so it must not parse
            text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
        return text


def _floats(text: Any) -> Array | None:
    try:
        pc.cast(text.slice(0, 20), pa.float64())  # a failing cast is slow on a long column
        return pc.cast(text, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
