"""Figures about one data set's features: their weights, and one score against another."""

import re
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lrexp.reporting import feature_views
from lrexp.reporting.drawing import (
    COLOURS,
    Chart,
    canvas,
    finished,
    listing,
    log_scale,
    name_points,
    ratio_scale,
    short,
)
from lrexp.results.result import Result
from lrexp.results.table import Table
from lrexp.selectors.registry import label_of
from lrexp.selectors.weights import absolute_weight

_WEIGHTS, _NAMED, _CLASSES, _DOTS = 20, 6, 20, 300


def weights(result: Result, data: int) -> Iterator[Chart]:
    table, values = feature_views.weights_of(result, data)
    start = 1 if len(table) and table["feature"][0] == feature_views.INTERCEPT else 0
    rows, classes = np.arange(start, len(table)), list(result.record["datasets"][data]["classes"])
    if not len(rows):
        return
    by_clarity = len(classes) <= 2 and feature_views.has(table, "std_error")
    if by_clarity:  # or one column of many categories would fill the figure
        rows = rows[np.argsort(-np.abs(values[rows, 0] / table["std_error"][rows]), kind="stable")]
    rows = np.sort(rows[:_WEIGHTS])
    top = table.take(rows)
    axes, caption = listing([short(name, 26) for name in top["feature"]]), feature_views.about_weights(result, data)
    if len(classes) > 2:
        _by_class(axes, values[rows, :_CLASSES], classes[:_CLASSES])
        title = "Weights by class"
        caption += " Blue is for, red against; each line has its own scale of colour."
        caption += f" The first {_CLASSES} classes." if len(classes) > _CLASSES else ""
    else:
        title = _with_intervals(axes, top, values[rows, 0])
        caption += " Sizes depend on the features' units."
        caption += " Lines are 95% intervals." if feature_views.has(top, "low") else ""
    if len(top) < len(table) - start:
        which = f"{len(top)} clearest" if by_clarity else f"first {len(top)}"
        caption += f" The {which} of {len(table) - start:,} features."
    yield Chart("weights", title, caption, finished(axes))


def _by_class(axes: Axes, values: np.ndarray, classes: list[str]) -> None:
    shades = values / np.abs(values).max(axis=1, keepdims=True).clip(1e-300)
    axes.imshow(shades, cmap="RdBu", vmin=-2, vmax=2, aspect="auto", interpolation="none")
    for (row, k), value in np.ndenumerate(values) if len(classes) <= 4 else ():
        axes.text(k, row, f"{value:+.2g}", ha="center", va="center")
    class_axis(axes, classes)
    axes.set_xlabel("class")


def class_axis(axes: Axes, classes: list[str]) -> None:
    labels = [short(label, 18) for label in classes]
    axes.set_xticks(range(len(labels)), labels, rotation=90 if len(labels) * max(map(len, labels)) > 24 else 0)


def _with_intervals(axes: Axes, top: Table, values: np.ndarray) -> str:
    has_odds, places = feature_views.has(top, "odds_ratio"), np.arange(len(top))
    colours = [COLOURS[1] if value < 0 else COLOURS[0] for value in values]
    limits = (1e-6, 1e6) if has_odds else (-np.inf, np.inf)  # separable classes give ratios without bound
    if feature_views.has(top, "low"):
        axes.hlines(places, top["low"].clip(*limits), top["high"].clip(*limits), colours, alpha=0.55)
    axes.scatter(top["odds_ratio"].clip(*limits) if has_odds else values, places, 22, colours, zorder=3)
    axes.axvline(1 if has_odds else 0, color="#333", lw=0.8)
    if has_odds and axes.dataLim.x1 > 8 * axes.dataLim.x0:
        ratio_scale(axes)
    axes.set_xlabel("odds ratio" if has_odds else "weight")
    axes.grid(axis="x")
    return "Odds ratios" if has_odds else "Weights"


def scores(result: Result, data: int) -> Iterator[Chart]:
    """Each against the weights, and those that `compare` names against each other."""
    ranks, agreement = (result.of_shown_fit(table, data) for table in (result.ranks, result.agreement))
    columns = feature_views.rank_columns(result, ranks, [*feature_views.scores_of(result), absolute_weight.name])
    if len(columns) < 2 or len(ranks) < 3:
        return
    first = next(iter(columns))
    base = absolute_weight.name if absolute_weight.name in columns else first
    pairs = [(base, score) for score in columns if score != base]
    if "compared" in result.record and first != base:
        pairs += [(score, first) for score in columns if score not in (base, first)]
    fit = feature_views.about_fit(result, data)
    for number, pair in enumerate(pairs):
        rho = next((row["spearman"] for row in agreement if {row["a"], row["b"]} == set(pair)), None)
        caption = "" if rho is None else f"Spearman {rho:.2f}. "
        if number == 0:
            caption += f"A dot is a {result.record['unit']}; the named ones disagree most in rank. "
            caption += "A log axis draws tiny values at its floor. "
        name = re.sub(r"[^\w.-]+", "-", f"{pair[1]}-vs-{pair[0]}")
        title = f"{label_of(pair[1])} against {label_of(pair[0])}"
        yield Chart(name, title, caption + (f"For {fit}." if fit else ""), _scatter(ranks, pair, columns))


def _scatter(ranks: Table, pair: tuple[str, str], columns: dict[str, str]) -> Figure:
    axes, is_crowded = canvas(2.7), len(ranks) > _DOTS
    x, y = (_placed(axes, side, ranks, score, columns[score]) for side, score in zip("xy", pair))
    size, alpha = (1.6, 0.3) if is_crowded else (4.5, 0.7)
    axes.plot(x, y, "o", color=COLOURS[0], ms=size, alpha=alpha, mew=0, rasterized=is_crowded)
    # On a log scale, a gap among the best features outweighs one among the worst.
    gap = np.abs(np.log((ranks[f"{columns[pair[0]]}_rank"] + 2) / (ranks[f"{columns[pair[1]]}_rank"] + 2)))
    named = [j for j in np.argsort(-gap, kind="stable")[:_NAMED] if gap[j] > 0]
    axes.plot(x[named], y[named], "o", color=COLOURS[1], ms=5)
    axes.grid()
    figure = finished(axes)
    name_points(axes, x[named], y[named], [ranks["feature"][j] for j in named])
    return figure


def _placed(axes: Axes, side: str, ranks: Table, score: str, column: str) -> np.ndarray:
    """On a log scale where the values need one; the tiniest are then drawn at its floor."""
    axis = getattr(axes, f"{side}axis")
    if feature_views.is_search(score):
        if len(ranks) > 50:
            log_scale(axes, side)
        axis.set_label_text(f"rank by {short(score)}")
        axis.set_inverted(True)
        return np.asarray(ranks[f"{column}_rank"])
    axis.set_label_text(short(label_of(score), 40))
    values = np.abs(ranks["weight"]) if score == absolute_weight.name else np.asarray(ranks[column])
    if values.min() < 0 or not np.inf > values.max() > 12 * np.median(values):
        return values
    log_scale(axes, side)
    return values.clip(max(values[values > 0].min(), values.max() * 1e-5))
