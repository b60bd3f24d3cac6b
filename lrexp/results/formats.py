"""Tables as text. In every format, a user's text stays text."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np
import orjson

from lrexp.errors import printable
from lrexp.matrix import Array
from lrexp.results.table import Table

_BLOCK_ROWS = 50_000
_STAND_IN = 1e99
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.A)
_FORMULA = re.compile(r"'*\s*[-=+@]|'*[\t\r]")
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
}
_BEYOND_PDFLATEX = re.compile("[^ -~°±²³µ†À-ÏÑ-Ýß-ïñ-ý]+")
_MARKED_NUMBER = re.compile(rf"(best |→ )?[<*†]*{NUMBER.pattern}%?", re.A)


def guard_formula(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell. Numbers are left alone."""
    return "'" + text if _FORMULA.match(text) and not NUMBER.fullmatch(text) and text not in ("+", "-") else text


def unguard_formula(text: str) -> str:
    return text[1:] if text[:1] == "'" and guard_formula(text[1:]) == text else text


def markdown_text(text: str) -> str:
    """An underscore within a word means nothing to Markdown, and is left readable."""
    special = r"[\\`*\[\]<>|$&~#!]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\."
    return re.sub(special, r"\\\g<0>", printable(text))


def latex_text(text: str) -> str:
    """pdfLaTeX stops at a character that it has no font for, so it gets code points where XeLaTeX gets the text."""

    def either(match: re.Match[str]) -> str:
        points = " ".join(f"U+{ord(character):04X}" for character in match[0])
        return rf"{{\ifdefined\Umathcode{{}}{match[0]}\else {points}\fi}}"

    return _BEYOND_PDFLATEX.sub(either, printable(text).translate(str.maketrans(_LATEX)))


def rounded(value: float) -> str:
    """For reading: four decimals, fewer for large numbers, and at least two digits of a small one."""
    if not math.isfinite(value) or (value.is_integer() and abs(value) < 1e15):
        return f"{value:.0f}"
    if not 0.001 <= abs(value) < 1e9:
        return f"{value:.2g}"
    return f"{value:.4f}" if abs(value) < 100 else f"{value:.1f}"


def looks_numeric(cells: Iterable[str]) -> bool:
    """Whether a column of finished cells should be aligned to the right."""
    return all(_MARKED_NUMBER.fullmatch(cell) for cell in cells if cell)


def _exact(value: float) -> str:
    return f"{value:.10g}"


def _are_ids(column: list[Any]) -> bool:
    """As of features, of which there may be millions."""
    try:
        return "".join(column).isdecimal()
    except TypeError:
        return False


def _texts(column: Any, text: Callable[[str], str], number: Callable[[float], str], empty: str = "") -> list[str]:
    def spell(cell: Any) -> str:
        if isinstance(cell, str):
            return text(cell)
        if cell is None or cell != cell:
            return empty
        return str(cell) if isinstance(cell, int) else number(cell + 0.0)  # -0.0 becomes 0.0

    if isinstance(column, np.ndarray):
        return list(map(spell, column.tolist()))
    if column and column[0] == column[-1] and column.count(column[0]) == len(column):
        return [spell(column[0])] * len(column)
    if text("0") == "0" and _are_ids(column):
        return column
    return list(map({cell: spell(cell) for cell in set(column)}.__getitem__, column))


def _exact_rows(values: Array, between: str, empty: str) -> list[str]:
    """Rows of what `_exact` gives. orjson spells plain numbers all at once, several times faster than Python would."""
    sizes = np.abs(values)
    needs_exponent = (sizes >= 1e10 - 1) | ((sizes < 1e-4) & (sizes > 0))
    powers = 10.0 ** (9 - np.floor(np.log10(np.where(needs_exponent | ~(sizes > 0), 1, sizes))))
    digits = np.where(needs_exponent, 0, values) * powers
    is_left = needs_exponent | (np.abs(digits - digits.round()) > 0.4999)  # too near a tie to round it so
    plain = np.where(is_left, _STAND_IN, digits.round() / powers + 0.0)
    text = orjson.dumps(plain, option=orjson.OPT_SERIALIZE_NUMPY).decode().replace(".0,", ",").replace(".0]", "]")
    text = text.replace(orjson.dumps(_STAND_IN).decode(), "%s") % tuple(map(_exact, values[is_left].tolist()))
    return text.replace("null", empty).replace(",", between)[2:-2].split(f"]{between}[")


def _filled(template: list[str], block: list[Any], text: Callable[[str], str], empty: str = "") -> str:
    """Each row's exact cells between the parts of `template`. Neighbouring arrays are spelled together."""
    befores, runs, between = list[str](), list[list[Any]](), template[1]
    for before, column in zip(template, block):
        if runs and before == between and isinstance(column, np.ndarray) and isinstance(runs[-1][0], np.ndarray):
            runs[-1].append(column)
        else:
            befores.append(before)
            runs.append([column])
    row = [*chain(*zip(befores, repeat(""))), template[-1]]
    cells = row * len(block[0])
    for place, run in enumerate(runs):
        if isinstance(run[0], np.ndarray):
            cells[2 * place + 1 :: len(row)] = _exact_rows(np.column_stack(run), between if run[1:] else ",", empty)
        else:
            cells[2 * place + 1 :: len(row)] = _texts(run[0], text, _exact, empty)
    return "".join(cells)


def _blocks(tables: Iterable[Table]) -> Iterator[list[Any]]:
    for table in tables:
        for start in range(0, len(table), _BLOCK_ROWS):
            yield [column[start : start + _BLOCK_ROWS] for column in table.columns.values()]


def _is_numeric(column: Any) -> bool:
    return isinstance(column, np.ndarray) or not any(isinstance(cell, str) for cell in column)


def _lines(tables: Iterable[Table], text: Callable[[str], str], before: str, between: str, after: str) -> Iterator[str]:
    for block in _blocks(tables):
        rows = map(between.join, zip(*(_texts(column, text, rounded) for column in block)))
        yield before + (after + before).join(rows) + after


def _separated(first: Table, tables: Iterable[Table], separator: str) -> Iterator[str]:
    # A spreadsheet may split at any of these, whatever the file's own separator.
    needs_quotes = re.compile(r'["\r\n\t;,]' if separator == "," else r'["\r\n\t]').search

    def text(cell: str) -> str:
        if cell.isalnum():
            return cell
        cell = guard_formula(cell)
        return '"' + cell.replace('"', '""') + '"' if needs_quotes(cell) else cell

    yield separator.join(map(text, first.columns)) + "\n"
    for block in _blocks(tables):
        yield _filled(["", *[separator] * (len(block) - 1), "\n"], block, text)


def _json(first: Table, tables: Iterable[Table]) -> Iterator[str]:
    def text(cell: str) -> str:
        return json.dumps(cell, ensure_ascii=False)

    keys = [f", {text(name)}: " for name in first.columns]
    opening = "[\n"
    for block in _blocks(tables):
        yield opening + _filled(["{" + keys[0][2:], *keys[1:], "},\n"], block, text, "null")[:-2]
        opening = ",\n"
    yield "[]\n" if opening == "[\n" else "\n]\n"


def _markdown(first: Table, tables: Iterable[Table]) -> Iterator[str]:
    yield "| " + " | ".join(map(markdown_text, first.columns)) + " |\n"
    yield ("|" + "|".join("---:" if _is_numeric(column) else "---" for column in first.columns.values()) + "|\n")
    yield from _lines(tables, markdown_text, "| ", " | ", " |\n")


def _latex(first: Table, tables: Iterable[Table]) -> Iterator[str]:
    alignment = "".join("r" if _is_numeric(column) else "l" for column in first.columns.values())
    header = " & ".join(map(latex_text, first.columns))
    yield f"\\begin{{tabular}}{{{alignment}}}\n\\hline\n{header} \\\\\n\\hline\n"
    yield from _lines(tables, latex_text, "", " & ", " \\\\\n")
    yield "\\hline\n\\end{tabular}\n"


def _aligned(first: Table, tables: Iterable[Table]) -> Iterator[str]:
    from tabulate import tabulate

    headers = list(map(printable, first.columns))
    for block in _blocks(tables):
        cells = [_texts(column, printable, rounded) for column in block]
        alignment = ["right" if looks_numeric(column) else "left" for column in cells]
        yield tabulate(zip(*cells), headers, colalign=alignment, disable_numparse=True) + "\n"


_WRITERS: dict[str, Callable[[Table, Iterable[Table]], Iterator[str]]] = {
    "table": _aligned,
    "csv": lambda first, tables: _separated(first, tables, ","),
    "tsv": lambda first, tables: _separated(first, tables, "\t"),
    "json": _json,
    "markdown": _markdown,
    "latex": _latex,
}


def stream(parts: Iterable[Table], format: str) -> Iterator[str]:
    """One table, which may arrive in parts with the same columns."""
    parts = iter(parts)
    first = next(parts)
    return _WRITERS[format](first, chain([first], parts))


def render(table: Table, format: str) -> str:
    return "".join(stream([table], format))
