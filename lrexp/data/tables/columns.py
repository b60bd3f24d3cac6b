"""One column of cells as numbers, dates, categories or text, never by a silent guess."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lrexp.cached import cached
from lrexp.data import labels
from lrexp.data.spec import DATE_ORDERS
from lrexp.data.tables import arrays, dates
from lrexp.data.tables.numbers import LIKE_A_NUMBER, WITH_A_UNIT, Written, may_be_numbers, plain_numbers
from lrexp.errors import InputError, quoted
from lrexp.matrix import Array

if TYPE_CHECKING:
    from lrexp.data.tables.cells import Cells

MISSING = ("", "?", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "null", "Null")
FEW_LEVELS = 12
_WAYS_OUT = "mend it, list it under data.missing, or list the column under data.categorical or data.drop"


@dataclass
class Levels:
    """A column as its distinct texts, and each row's place among them (-1 where missing)."""

    texts: list[str]
    places: Array

    @cached
    def counts(self) -> Array:
        return np.bincount(self.places + 1, minlength=len(self.texts) + 1)[1:]

    def as_labels(self) -> Array:
        return np.array([*self.texts, None], object)[self.places]


class Column:
    def __init__(self, cells: "Cells", name: str) -> None:
        self.name, self._locate = name, cells.locate
        self._values: Any = cells.table.column(name)
        self._decimal, self._separator, self._date_order = cells.decimal, cells.separator, cells.dates
        self._stated_missing, self._has_nulls = cells.missing, cells.format != "table"
        self._missing = MISSING if cells.missing is None else ("", *cells.missing)
        self._codes = _codes(self._missing) if cells.missing_by_value else []
        # The decimal mark or the order of dates: set beforehand to what earlier rows showed, then to what these do.
        self.notation: str | None = None
        self.doubt: str | None = None  # how cells with two readings were read
        self._cast: Array | None = None
        self._levels_without: dict[frozenset[str], Levels] = {}

    @property
    def is_readable(self) -> bool:
        """Whether it holds numbers or text, rather than lists or bytes."""
        try:
            return pa.types.is_primitive(self._values.type) or self._text is not None
        except InputError:
            return False

    def prepare(self) -> None:
        """What `numbers` starts with. It refuses nothing."""
        if self._cast is None and self._is_text and self._decimal != "," and self._stated_missing is None:
            self._cast = plain_numbers(self._values)

    @property
    def _is_text(self) -> bool:
        return pa.types.is_string(self._values.type) or pa.types.is_large_string(self._values.type)

    def as_written(self) -> list[str]:
        return [cell or "" for cell in self._text.to_pylist()]

    def documents(self) -> list[str]:
        return ["" if cell in self._gap_words else cell for cell in self.as_written()]

    def levels(self, known: Collection[str] | None = None) -> Levels:
        """Given the `known` categories, a word such as NA is a gap unless it is one of them, in any kind of file."""
        gap_words = frozenset(self._gap_words if known is None else set(self._missing).difference(known))
        if gap_words not in self._levels_without:
            self._levels_without[gap_words] = self._find_levels(gap_words)
        return self._levels_without[gap_words]

    def _find_levels(self, gap_words: Collection[str]) -> Levels:
        texts, places, codes = self._levels.texts, self._levels.places, self._codes
        if pa.types.is_floating(self._values.type):
            gap_words = {*gap_words, "nan"}
        is_gap = [labels.unquoted(text) in gap_words or bool(codes and _number(text) in codes) for text in texts]
        kept = [text for text, gap in zip(texts, is_gap) if not gap]
        if all(text != labels.unquoted(text) for text in kept):
            kept = list(map(labels.unquoted, kept))
        return Levels(kept, np.append(np.where(is_gap, -1, np.cumsum(np.logical_not(is_gap)) - 1), -1)[places])

    @cached
    def numbers(self) -> Array | None:
        """The column as floats, NaN where missing. None if some cell is not a number."""
        kind = self._values.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            values: Array | None = arrays.to_numpy(self._values.cast(pa.float64(), safe=False))
            self.notation = "." if self._separator else self.notation  # converted while its text was parsed
        else:
            values = self._parsed_numbers()
        if values is None:
            return None
        if codes := self._codes:
            is_single = pa.types.is_float32(kind)
            values = np.where(np.isin(values, np.array(codes, np.float32 if is_single else float)), np.nan, values)
        if np.isinf(values).any():
            raise self.refusal(int(np.isinf(values).argmax()), "is not finite; mend it, or leave the cell empty")
        return values

    def _parsed_numbers(self) -> Array | None:
        usual = self._decimal or ("." if self._separator == "," else self.notation)
        if usual == "." or (usual is None and self._separator != ";"):
            self.prepare()
            values = self._cast
            if values is None and (self._stated_missing is not None or may_be_numbers(self._first_texts)):
                values = plain_numbers(self._filled)
            if values is not None:
                self.notation = self.notation if usual is None else "."
                return values
        elif usual == "," and not pc.any(pc.match_substring(self._text, ".")).as_py():
            values = plain_numbers(pc.replace_substring(self._filled, ",", "."))
            if values is not None:
                self.notation = ","
                return values
        if not may_be_numbers(self._first_texts):
            return None
        written, places = self._written
        readings = {mark: written.values(mark) for mark in ".," if written.fits(mark).all()}
        if not readings:
            return None
        if len(readings) == 1:
            self.notation = next(iter(readings))
        elif (differs := readings["."] != readings[","]).any():
            self.notation = self._settled_mark(usual, int(differs.argmax()), readings)
        values = readings.get(self.notation or ".", next(iter(readings.values())))
        if (odd := written.other_unit(values)) is not None:
            raise self._refusal_of(odd, "differs in its unit from other cells; convert it")
        return np.append(values, np.nan)[places]

    def _settled_mark(self, usual: str | None, example: int, readings: dict[str, Array]) -> str:
        """For a column in which every mark may group thousands, as in 1,250."""
        written = self._written[0]
        text = written.texts[example].as_py()
        beside_whole_numbers = self._separator == ";" and not written.matching("[.,]").all()
        mark = usual or ("." if "." in text and not beside_whole_numbers else None)
        if mark is None:
            as_point, as_comma = (f"{readings[mark][example]:g}" for mark in ".,")
            raise self._refusal_of(
                example,
                f"may be {as_point} or {as_comma}; write numbers without thousands separators, and with "
                "other than three decimals",
            )
        if mark not in text:
            self.doubt = f"read {quoted(text)} in column {quoted(self.name)} as {readings[mark][example]:g}"
        return mark

    @cached
    def days(self) -> Array | None:
        """The column as days since 1970, NaN where missing. None unless its first values are mostly dates."""
        if pa.types.is_timestamp(self._values.type) or pa.types.is_date(self._values.type):
            return dates.typed_days(self._values)
        if 2 * sum(not dates.looks_like_date(text) for text in self._first_texts) > len(self._first_texts):
            return None
        written, places = self._written
        days = dates.typed_days(written.texts)
        if days is None:
            days = self._in_one_order(dates.both_readings(written.texts.to_pylist()))
        return np.append(days, np.nan)[places]

    def _in_one_order(self, readings: Array) -> Array:
        failures = np.isnan(readings).sum(axis=0)
        differs = readings[:, 0] != readings[:, 1]
        if self._date_order or failures[0] != failures[1]:
            self.notation = self._date_order or DATE_ORDERS[int(failures.argmin())]
        elif self.notation is None and not failures[0] and differs.any():
            raise self._refusal_of(
                differs.argmax(), "may have the day or the month first; set data.dates to day-first or month-first"
            )
        days = readings[:, int(self.notation == DATE_ORDERS[1])]
        if np.isnan(days).any():
            kind = f"{self.notation} date" if self.notation else "date"
            raise self._refusal_of(
                np.isnan(days).argmax(), f"is not a {kind}, though the column holds dates; {_WAYS_OUT}"
            )
        return days

    def required(self, kind: str) -> Array:
        """As a number or a date."""
        values = self.numbers if kind == "number" else self.days
        if values is not None:
            return values
        if kind == "number":
            raise self.stray_cell()
        stray = np.isnan(dates.both_readings(self._written[0].texts.to_pylist())).all(axis=1).argmax()
        raise self._refusal_of(stray, "is not a date, as in training; write it as 2024-12-31")

    def check_na(self, levels: Levels) -> None:
        """Among codes such as EU and AS, NA may be one of them."""
        are_codes = levels.texts and all(len(text) == 2 and text.isupper() for text in levels.texts)
        if are_codes and self._stated_missing is None and not self._has_nulls and "NA" in self._levels.texts:
            row = int((self._levels.places == self._levels.texts.index("NA")).argmax())
            raise self.refusal(row, "may be a category or a missing cell; set data.missing to [] or to [NA]")

    @cached
    def number_share(self) -> float:
        """The share of filled cells that a person would read as numbers."""
        levels = self.levels(known=())
        counts, pattern = (
            levels.counts,
            f"{LIKE_A_NUMBER}|{WITH_A_UNIT}" if len(levels.texts) > FEW_LEVELS else LIKE_A_NUMBER,
        )
        numeric = np.array([bool(re.fullmatch(pattern, text)) for text in levels.texts], bool)
        by_cell = counts[numeric].sum() / max(counts.sum(), 1)
        # One word may fill most cells of a column that is otherwise all numbers.
        return max(by_cell, 0.5) if numeric.sum() > FEW_LEVELS and len(counts) - numeric.sum() <= 3 else by_cell

    def stray_cell(self) -> InputError:
        fits = max(map(self._written[0].fits, ".,"), key=np.sum)
        return self._refusal_of(fits.argmin(), f"is not a plain number, though the column holds numbers; {_WAYS_OUT}")

    def _refusal_of(self, text: int | np.integer, problem: str) -> InputError:
        """At the first row that holds this one of the `_written` texts."""
        return self.refusal(int((self._written[1] == text).argmax()), problem)

    def refusal(self, row: int, problem: str) -> InputError:
        cell = quoted(str(self._values[row].as_py() or ""))
        return InputError(f"{self._locate(row)}: {cell} in column {quoted(self.name)} {problem}")

    @property
    def _gap_words(self) -> Collection[str]:
        """Where a file has real nulls, NA is a word like any other."""
        return ("", "?") if self._has_nulls and self._stated_missing is None else self._missing

    @cached
    def _text(self) -> Any:
        try:
            return self._values if self._is_text else self._values.cast(arrays.TEXT)
        except pa.ArrowException:
            raise self.refusal(0, "is neither a number nor text; list the column under data.drop") from None

    @cached
    def _levels(self) -> Levels:
        padded, places = arrays.distinct(self._text)
        cells = padded.to_pylist()
        texts, merged = labels.distinct(np.array([cell.strip() for cell in cells], object))
        return Levels(texts, places if len(texts) == len(cells) else np.append(merged, -1)[places])

    @cached
    def _first_texts(self) -> list[str]:
        """A few distinct cells that are no gaps: enough to rule out most kinds cheaply."""
        cells = self._text.slice(0, 5_000).unique().slice(0, 30).to_pylist()
        texts = [text for cell in cells if (text := labels.unquoted((cell or "").strip())) not in self._missing]
        return texts if texts or len(self._text) <= 5_000 else self._written[0].texts[:30].to_pylist()

    @property
    def _filled(self) -> Any:
        """Without padding or single quotes, and null where a word marks a gap."""
        text = pc.utf8_trim_whitespace(self._text)
        if pc.any(pc.starts_with(text, "'")).as_py():
            text = pc.replace_substring_regex(text, r"^'(.*)'$", r"\1")
        return pc.if_else(pc.is_in(text, _as_array(self._missing)), pa.nulls(1, text.type)[0], text)

    @cached
    def _written(self) -> tuple[Written, Array]:
        texts, places = arrays.distinct(self._filled)
        return Written(texts), places


_as_array = cache(arrays.texts)


@cache
def _codes(missing: tuple[str, ...]) -> list[float]:
    """The numbers among the words for a gap, which match however they are written."""
    return [number for number in map(_number, missing) if number == number]


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan
