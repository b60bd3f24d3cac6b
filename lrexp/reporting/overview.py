"""One data set's models in a table that fits a screen."""

import numpy as np

from lrexp.evaluation.statistics import SIGNIFICANT
from lrexp.reporting import views
from lrexp.reporting.pivot import Line, Pivot, pivot
from lrexp.results.result import Result
from lrexp.results.table import Row, Table
from lrexp.results.words import joined

_FLAT_ROWS, _LINES, _COLUMNS = 10, 12, 7


def overview(result: Result, fold: bool = False) -> tuple[Table, str]:
    """The table and what it shows. A short one is folded only on request."""
    keys, rows, saved = views.shown_keys(result), list(result.accuracy), views.saved_arms(result)
    flat = views.accuracy(result)
    if len(rows) > _FLAT_ROWS or fold:
        rows, notes = _without_equal_selectors(result, rows, keys)
        if len({row["selector"] for row in rows} - {"none"}) == 1 and notes and "keep" in keys:
            keys.remove("selector")
        if folded := _folded(rows, keys, f"all {views.size_column(result)}"):
            folded, left_out = _fewer_sizes(folded, saved)
            table = folded.table(lambda line, name: _cell(line.cells[name], result.record["metric"], saved))
            cells = [cell for name in folded.columns for cell in table[name] if cell]
            legend = [f"Cells are held-out {views.metric_label(result)}.", *views.about_marks(cells)]
            if any("*" in cell for cell in cells):
                legend.append(f"* differs from {_baseline(result)} by more than chance.")
            return _titled(table, result), " ".join([*legend, *notes, *left_out])
    legend = [f"change and p are against {_baseline(result)}."] if "p" in flat.columns else []
    return flat, " ".join([*views.about_marks(flat.columns.get("", [])), *legend])


def _titled(table: Table, result: Result) -> Table:
    counts = "keep" in table.columns and all(cell.isdecimal() for cell in table["keep"])
    title = f"{views.size_column(result)} kept" if counts else "keep"
    return Table({title if name == "keep" else name: cells for name, cells in table.columns.items()})


def _baseline(result: Result) -> str:
    unselected = result.accuracy["selector"].count("none")
    if unselected in (0, len(result.accuracy)):
        return "the first model"
    everything = f"all {views.size_column(result)}"
    return everything if unselected == 1 else f"{everything} (or, among those, the first)"


def _differs(row: Row) -> bool:
    return row["p"] is not None and row["p"] < SIGNIFICANT


def _cell(row: Row, metric: str, saved: set[int]) -> str:
    marks = {f"{views.SAVED} ": row["arm"] in saved, views.UNCONVERGED: row["converged"] == "no", "*": _differs(row)}
    return "".join(mark for mark, applies in marks.items() if applies) + views.fixed(row[metric])


def _without_equal_selectors(result: Result, rows: list[Row], keys: list[str]) -> tuple[list[Row], list[str]]:
    """Of selectors that score alike in every setting, one stays: that of the saved model, or the first."""
    outcomes: dict[str, set[tuple[object, ...]]] = {}
    for row in rows:
        settings = (row[key] for key in keys if key != "selector")
        outcomes.setdefault(row["selector"], set()).add((*settings, _cell(row, result.record["metric"], set())))
    groups: dict[frozenset[tuple[object, ...]], list[str]] = {}
    for selector, outcome in outcomes.items():
        groups.setdefault(frozenset(outcome), []).append(selector)
    saved = {row["selector"] for row in rows if row["arm"] in views.saved_arms(result)}
    staying = {max(group, key=saved.__contains__) for group in groups.values()} | {"none"}
    notes = [f"{joined(group)} score the same throughout." for group in groups.values() if len(group) > 1]
    return [row for row in rows if row["selector"] in staying], notes


def _folded(rows: list[Row], keys: list[str], everything: str) -> Pivot | None:
    """With a column for each selector, unless that is long and another key across makes it short."""
    found = []
    for across in sorted(keys, key=lambda key: (key != "selector", key != "keep")):
        down = sorted((key for key in keys if key != across), key=lambda key: key == "keep")
        if down and len({row[across] for row in rows}) <= _COLUMNS:
            found.append(pivot(rows, down, across, everything))
    return next((each for each in found if len(each.lines) <= _LINES), found[0] if found else None)


def _fewer_sizes(folded: Pivot, saved: set[int]) -> tuple[Pivot, list[str]]:
    """Evenly spaced among the sizes that ran, with the saved one and its neighbours."""
    if "keep" not in folded.keys or len(folded.lines) <= _LINES + 2:
        return folded, []

    def holds_saved(line: Line) -> bool:
        return any(row["arm"] in saved and row["keep"] is not None for row in line.cells.values())

    sizes = list(dict.fromkeys(line.settings["keep"] for line in folded.lines))
    near = [sizes.index(line.settings["keep"]) for line in folded.lines if holds_saved(line)]
    spread = np.linspace(0, len(sizes) - 1, max(3, (_LINES - 2) * len(sizes) // len(folded.lines))).round().tolist()
    shown = {size for i, size in enumerate(sizes) if i in spread or size is None or any(abs(i - j) < 2 for j in near)}
    if len(shown) == len(sizes):
        return folded, []
    lines = [line for line in folded.lines if line.settings["keep"] in shown]
    return Pivot(folded.keys, folded.columns, lines), [f"{len(shown)} of {len(sizes)} sizes are shown."]
