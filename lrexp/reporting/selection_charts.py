"""Figures that set a run's models against each other."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lrexp.arm import count_of
from lrexp.evaluation.metrics import METRICS
from lrexp.reporting import views
from lrexp.reporting.drawing import COLOURS, Chart, canvas, finished, listing, log_scale, look, ratio_scale
from lrexp.results.result import Result
from lrexp.results.table import Row
from lrexp.results.words import arm_name, varying

_SELECTION_KEYS = ("selector", "chi2", "combine", "refit")
_SIZES = ("keep", "threshold")
_CONTEXTS, _LINES, _MODELS = 4, 8, 24
_BANDS = "Bands are 95% intervals. Overlapping bands do not mean a tie: the paired tests are sharper."
_RING: dict[str, Any] = {"ls": "", "marker": "o", "ms": 13, "mfc": "none", "mec": "#000", "mew": 1.3, "zorder": 5}
_CROSS: dict[str, Any] = {"ls": "", "marker": "x", "ms": 8, "mec": "#000", "mew": 1.5, "zorder": 5}
Lines = dict[str, list[Row]]


class Comparisons:
    """For one data set."""

    def __init__(self, result: Result, data: int) -> None:
        arms = result.of_data(result.accuracy, data)
        self._metric, self._label = result.record["metric"], views.metric_label(result)
        self._size, self._saved = views.size_column(result), views.saved_arms(result)
        self._keys, self._rows = varying(arms, result.record["keys"]), result.record["datasets"][data]["rows"]
        self._best_first = sorted(
            (row for row in arms if row[self._metric] is not None),
            key=lambda row: (row["arm"] not in self._saved, -METRICS[self._metric].sign * row[self._metric]),
        )

    def charts(self, brief: bool) -> Iterator[Chart]:
        outer = [key for key in self._keys if key not in (*_SELECTION_KEYS, *_SIZES)]
        inner = [key for key in _SELECTION_KEYS if key in self._keys or key == "selector"]
        contexts = {title: _grouped(rows, inner) for title, rows in _grouped(self._best_first, outer).items()}
        by_size = {title: lines for title, lines in contexts.items() if any(len(line) > 1 for line in lines.values())}
        if "train_rows" in self._keys:
            yield from self._learning_curves()
        shown = list(by_size.items())[: 1 if brief else _CONTEXTS]
        drawn = [row for _, lines in shown for line in lines.values() for row in line]
        span = [row[name] for row in drawn for name in (self._metric, "low", "high") if row[name] is not None]
        for number, (title, lines) in enumerate(shown, 1):
            cut = f" Of {len(by_size):,} settings, {len(shown)} are drawn." if len(shown) < len(by_size) else ""
            name = f"features-kept-{number}" if number > 1 else "features-kept"
            heading = f"Held-out {self._label} against {self._size} kept" + (f": {title}" if outer else "")
            figure = self._by_size(lines, self._metric, self._label, span)
            yield Chart(name, heading, _BANDS + cut if number == 1 else "", figure)
        if not by_size and len(self._best_first) > 1:
            yield self._models()
        for title, lines in [] if brief else shown[:1]:
            if any(row["stability"] is not None for line in lines.values() for row in line):
                caption = "1: every split of the rows keeps the same ones. 0: no more alike than random choices."
                heading = "Stability of the selection" + (f": {title}" if outer else "")
                yield Chart("stability", heading, caption, self._by_size(lines, "stability", "stability", [0, 1]))

    def _draw(self, axes: Axes, line: list[Row], x: list[float], column: str, index: int) -> Any:
        # Hollow markers of several sizes stay visible where lines tie.
        size = 3.5 + 1.4 * (index % 4) if len(x) <= 30 else 0
        handle = axes.plot(x, [row[column] for row in line], lw=1.3, ms=size, mfc="none", **look(index))[0]
        if column == self._metric:
            low, high = (np.array([row[end] for row in line], float) for end in ("low", "high"))
            axes.fill_between(x, low, high, color=look(index)["color"], alpha=0.11, lw=0)
        return handle

    def _mark(self, axes: Axes, points: list[tuple[Row, float, float]]) -> dict[str, Any]:
        marks = {
            "the saved model": ([(x, y) for row, x, y in points if row["arm"] in self._saved], _RING),
            "did not converge": ([(x, y) for row, x, y in points if row["converged"] == "no"], _CROSS),
        }
        return {name: axes.plot(*zip(*spots), **style)[0] for name, (spots, style) in marks.items() if spots}

    def _by_size(self, lines: Lines, column: str, label: str, span: list[float]) -> Any:
        """The y axis covers `span`, so that figures side by side can be compared."""
        axes, legend, points = canvas(), {}, []
        axes.update_datalim([(0, min(span)), (0, max(span))], updatex=False)
        selectors = sorted((name for name in lines if lines[name][0]["selector"] != "none"), key=str.lower)
        for name, line in sorted(lines.items()):
            line = sorted((row for row in line if row[column] is not None), key=lambda row: row[self._size])
            x = [row[self._size] for row in line]
            if line and name in selectors:
                legend[name] = self._draw(axes, line, x, column, selectors.index(name))
            elif line:
                if line[0]["low"] is not None:
                    axes.axhspan(line[0]["low"], line[0]["high"], color="#000", alpha=0.06, lw=0)
                legend[f"all {self._size}"] = axes.axhline(line[0][column], color="#333", ls="--", lw=1.1)
            points += [(row, size, row[column]) for row, size in zip(line, x)]
        legend |= self._mark(axes, points)
        _count_axis(axes, [x for _, x, _ in points])
        axes.set(xlabel=f"{self._size} kept", ylabel=label)
        axes.grid()
        return finished(axes, legend)

    def _learning_curves(self) -> Iterator[Chart]:
        """Each selector at the saved model's settings, where there are too many to draw."""
        keys = [key for key in self._keys if key != "train_rows"]
        lines = _grouped([row for row in self._best_first if row["train_rows"] != "tuned"], keys)
        cut, first = "", self._best_first[0]
        if len(lines) > _LINES:
            first = next((row for row in self._best_first if row["selector"] != "none"), first)
            fixed = [key for key in keys if key not in _SELECTION_KEYS]
            alike = [name for name, line in lines.items() if all(line[0][key] in (None, first[key]) for key in fixed)]
            cut = f" Of {len(lines):,} settings, those nearest the best are drawn."
            lines = {name: lines[name] for name in alike[:_LINES]}
        axes, legend, points, ticks = canvas(), {}, [], dict[float, str]()
        for index, (name, line) in enumerate(sorted(lines.items())):
            line = sorted(line, key=lambda row: count_of(row["train_rows"], self._rows))
            x: list[float] = [count_of(row["train_rows"], self._rows) for row in line]
            legend[name] = self._draw(axes, line, x, self._metric, index)
            points += [(row, size, row[self._metric]) for row, size in zip(line, x)]
            ticks |= {size: str(row["train_rows"]) for row, size in zip(line, x)}
        if ticks:
            log_scale(axes, "x")
            named = sorted(ticks)[::-1][:: -(-len(ticks) // 6)]
            axes.set_xticks(named, [ticks[size] for size in named])
            axes.set(xlabel="training rows", ylabel=self._label)
            axes.grid()
            figure = finished(axes, legend | self._mark(axes, points))
            yield Chart("learning", f"Held-out {self._label} as training rows grow", _BANDS + cut, figure)

    def _models(self) -> Chart:
        rows = sorted(self._best_first[:_MODELS], key=lambda row: row["arm"])
        axes = listing([arm_name(row, self._keys) for row in rows], 30)
        for place, row in enumerate(rows):
            axes.plot([row["low"], row["high"]], [place, place], color=COLOURS[0], lw=1.6, alpha=0.55)
        axes.plot([row[self._metric] for row in rows], range(len(rows)), "o", color=COLOURS[0], ms=5)
        legend = self._mark(axes, [(row, row[self._metric], place) for place, row in enumerate(rows)])
        axes.set_xlabel(self._label)
        axes.grid(axis="x")
        cut = f" The best {_MODELS} of {len(self._best_first):,}." if len(self._best_first) > _MODELS else ""
        title = f"Held-out {self._label} of each model"
        return Chart("models", title, "Lines are 95% intervals." + cut, finished(axes, legend))


def _grouped(rows: list[Row], keys: list[str]) -> Lines:
    groups: Lines = {}
    for row in rows:
        groups.setdefault(arm_name(row, keys), []).append(row)
    return groups


def _count_axis(axes: Axes, sizes: list[float]) -> None:
    if min(sizes) > 0 and max(sizes) > 15 * min(sizes):
        ratio_scale(axes)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))


def critical_differences(result: Result) -> Chart:
    """Demšar's diagram, with the names on one side so that it fits a narrow page."""
    rows, keys = list(result.across)[:_MODELS], views.across_keys(result)
    ranks, last = [row["mean_rank"] for row in rows], len(rows) - 1
    spans = [(a, min(b, last)) for a, b in result.record["across"]["alike"] if a < last]
    axes = listing([f"{arm_name(row, keys)} ({row['mean_rank']:.2f})" for row in rows], 34)
    top, left = -0.8 - 0.45 * len(spans), max(min(ranks) - 0.5, 0.8)
    for place, rank in enumerate(ranks):
        axes.plot([left, rank, rank], [place, place, top], color=COLOURS[0], lw=1)
    for level, (a, b) in enumerate(spans, 1):
        axes.plot([ranks[a], ranks[b]], [top + 0.45 * level] * 2, color="#000", lw=3.5, solid_capstyle="round")
    axes.set(xlim=(left, max(ranks) + 0.3), ylim=(last + 0.5, top), xlabel="mean rank (1 is the best)")
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    caption = "A thick bar joins settings that no test tells apart (Wilcoxon's, adjusted for all pairs)."
    if len(rows) < len(result.across):
        caption += f" The best {len(rows)} of {len(result.across):,}."
    if not spans:
        caption += " There is none here: neighbours differ, or there are too many pairs to test them all."
    return Chart("critical-difference", "Critical-difference diagram", caption, finished(axes))
