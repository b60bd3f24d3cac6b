"""Figures about arms and features, for one data set of a run."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from lrexp.evaluation.metrics import METRICS
from lrexp.reporting import views
from lrexp.reporting.drawing import COLOURS, Chart, log_scale, look, name_points, panels, short
from lrexp.results.result import Result
from lrexp.results.table import Row, Table
from lrexp.results.words import arm_name, varying
from lrexp.selectors.registry import column_of, label_of
from lrexp.selectors.weights import absolute_weight

_SELECTION_KEYS = ("selector", "chi2", "combine", "refit")
_PANELS, _ARMS, _WEIGHTS, _NAMED = 4, 24, 20, 7


def charts(result: Result, data: int) -> Iterator[Chart]:
    arms, metric = result.of_data(result.accuracy, data), result.record["metric"]
    keys = varying(arms, result.record["keys"])
    rows = sorted(arms, key=lambda row: -METRICS[metric].sign * row[metric])
    contexts = _contexts(rows, keys)
    if any(len(line) > 1 for lines in contexts.values() for line in lines.values()):
        yield _by_features_kept(contexts, metric)
    elif len(rows) > 1:
        yield _arms(rows, keys, metric)
    model = result.record["datasets"][data]["shown_model"]
    ranks, name = result.of_shown_fit(result.ranks, data), views.model_name(result, model)
    about_model = f" Model: {name}." if name else ""
    scores = [s for s in views.main_scores(result) if _has(ranks, column_of(s, result.record["chi2"]) + "_rank")]
    if (len(scores) > 1 and len(ranks) > 2 and scores[0] != absolute_weight.name) or (
        len(scores) > 1 and "compared" in result.record
    ):
        yield _score_against_score(result, ranks, scores, result.of_shown_fit(result.agreement, data), about_model)
    if _has(ranks, "weight"):
        yield _weights(ranks, about_model)
    if any(row["stability"] is not None for lines in contexts.values() for line in lines.values() for row in line):
        yield _stability(contexts)


def _has(table: Table, column: str) -> bool:
    return column in table.columns and not np.isnan(table[column]).all()


def _contexts(best_first: list[Row], keys: list[str]) -> dict[str, dict[str, list[Row]]]:
    """The best few settings of the keys that are not about selection; in each, a line for each selector."""
    outer = [key for key in keys if key not in (*_SELECTION_KEYS, "keep", "threshold")]
    inner = [key for key in _SELECTION_KEYS if key in keys or key == "selector"]
    titles = [arm_name(row, outer) if outer else "" for row in best_first]
    shown = list(dict.fromkeys(titles))[:_PANELS]
    contexts: dict[str, dict[str, list[Row]]] = {}
    for title, row in sorted(zip(titles, best_first), key=lambda pair: pair[1]["arm"]):
        if title in shown:
            contexts.setdefault(title, {}).setdefault(arm_name(row, inner), []).append(row)
    return contexts


def _lines(contexts: dict[str, dict[str, list[Row]]], column: str, title: str, height: float) -> Any:
    figure, all_axes = panels(len(contexts), height if len(contexts) < 4 else 2.7, sharey=True, sharex=True)
    names = list(dict.fromkeys(name for lines in contexts.values() for name in lines if name != "all features"))
    handles, banded = {}, column != "stability"
    sizes = [row["features"] for lines in contexts.values() for name in names for row in lines.get(name, [])]
    for axes, (context, lines) in zip(all_axes, contexts.items()):
        for name, line in lines.items():
            line = sorted((row for row in line if row[column] is not None), key=lambda row: row["features"])
            x, y, low, high = ([row[key] for row in line] for key in ("features", column, "low", "high"))
            if line and name == "all features":
                axes.axhspan(low[0], high[0], color="#000", alpha=0.07, lw=0)
                handles[f"all {x[0]:,.0f} features"] = axes.axhline(y[0], color="#333", ls="--", lw=1.1)
            elif line:
                index = names.index(name)
                # Hollow markers of several sizes stay visible where selectors tie.
                size = (4 + 1.6 * (index % 4)) * (len(x) <= 25)
                handles[name] = axes.plot(x, y, lw=1.4, ms=size, mfc="none", **look(index))[0]
                if banded:
                    axes.fill_between(x, low, high, color=look(index)["color"], alpha=0.13, lw=0)
        _size_axis(axes, sizes)
        axes.set_title(short(context, 60))
        axes.grid()
    figure.supxlabel("features kept", fontsize=9)
    figure.supylabel(title, fontsize=9)
    figure.legend(
        handles.values(),
        [short(n, 44) for n in handles],
        loc="outside upper center",
        ncols=5 if max(map(len, handles)) < 20 else 3,
    )
    return figure


def _size_axis(axes: Axes, sizes: list[float]) -> None:
    if min(sizes) > 0 and max(sizes) > 15 * min(sizes):
        log_scale(axes, "x")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(sizes) < 300 else (1,)))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _by_features_kept(contexts: dict[str, dict[str, list[Row]]], metric: str) -> Chart:
    words = metric.replace("_", " ")
    caption = "Bands are 95% intervals. Overlapping bands do not mean a tie: the paired tests are sharper."
    caption += f" At most {_PANELS} settings of the other keys are shown, the best." * (len(contexts) == _PANELS)
    return Chart(
        "features-kept", f"Held-out {words} against features kept", caption, _lines(contexts, metric, words, 3.9)
    )


def _stability(contexts: dict[str, dict[str, list[Row]]]) -> Chart:
    figure = _lines(contexts, "stability", "stability", 3)
    figure.axes[0].set_ylim(min(figure.axes[0].get_ylim()[0], 0), 1.05)
    caption = "1: every split keeps the same features. 0: no more alike than random choices (Nogueira's measure)."
    return Chart("stability", "Stability of the selection", caption, figure)


def _arms(best_first: list[Row], keys: list[str], metric: str) -> Chart:
    rows = sorted(best_first[:_ARMS], key=lambda row: row["arm"])
    figure, (axes,) = panels(1, 0.9 + 0.25 * len(rows))
    selectors = list(dict.fromkeys(row["selector"] for row in rows))
    for place, row in enumerate(rows):
        colour = look(selectors.index(row["selector"]))["color"]
        axes.plot([row["low"], row["high"]], [place, place], color=colour, lw=1.6, alpha=0.55)
        axes.plot(row[metric], place, "o", color=colour, ms=5)
    axes.set_yticks(range(len(rows)), [short(arm_name(row, keys), 62) for row in rows])
    axes.set(xlabel=metric.replace("_", " "), ylim=(len(rows) - 0.4, -0.6))
    axes.grid(axis="x")
    cut = f" The best {_ARMS} of {len(best_first):,} arms." if len(best_first) > _ARMS else ""
    return Chart("arms", f"The {metric.replace('_', ' ')} of each arm", "Lines are 95% intervals." + cut, figure)


def _score_against_score(result: Result, ranks: Table, scores: list[str], agreement: Table, about_model: str) -> Chart:
    figure, all_axes = panels(len(scores) - 1, 3.9)
    columns = [column_of(score, result.record["chi2"]) for score in scores]
    values = [np.abs(ranks["weight" if column == "abs_weight" else column]) for column in columns]
    pending = []
    for axes, score, column, y in zip(all_axes, scores[1:], columns[1:], values[1:]):
        x, many = _placed(axes, "x", values[0]), len(ranks) > 300
        y = _placed(axes, "y", y)
        axes.plot(
            x, y, "o", color=COLOURS[0], ms=1.6 if many else 4.5, alpha=0.25 if many else 0.7, mew=0, rasterized=many
        )
        # On a log scale, a gap among the best features outweighs one among the worst.
        gap = np.abs(np.log((ranks[f"{columns[0]}_rank"] + 2) / (ranks[f"{column}_rank"] + 2)))
        named = [j for j in np.argsort(-gap, kind="stable")[:_NAMED] if gap[j] > 0]
        axes.plot(x[named], y[named], "o", color=COLOURS[1], ms=5)
        pending.append((axes, x[named], y[named], [ranks["feature"][j] for j in named]))
        rho = next(row["spearman"] for row in agreement if {row["a"], row["b"]} == {scores[0], score})
        axes.set(xlabel=label_of(scores[0]), ylabel=label_of(score), title="" if rho is None else f"Spearman {rho:.2f}")
        axes.grid()
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for arguments in pending:
        name_points(*arguments)
    title = f"{label_of(scores[0])} against {' and '.join(map(label_of, scores[1:]))}"
    caption = "A dot is a feature; the named ones disagree most in rank. A log axis draws tiny values at its floor."
    return Chart("scores", title, caption + about_model, figure)


def _placed(axes: Axes, side: str, values: np.ndarray) -> np.ndarray:
    """On a log scale where the values need one; the tiniest are then drawn at its floor."""
    if not values.max() > 12 * np.median(values):
        return values
    log_scale(axes, side)
    return values.clip(max(values[values > 0].min(), values.max() * 1e-5))


def _weights(ranks: Table, about_model: str) -> Chart:
    top = ranks.take(np.argsort(ranks["abs_weight_rank"], kind="stable")[:_WEIGHTS])
    weights, places, has_odds = top["weight"], range(len(top)), _has(top, "odds_ratio")
    figure, (axes,) = panels(1, 0.9 + 0.22 * len(top))
    axes.barh(places, weights, 0.7, color=[COLOURS[int(weight < 0)] for weight in weights])
    axes.axvline(0, color="#333", lw=0.8)
    axes.set_yticks(places, list(map(short, top["feature"])))
    axes.set(xlabel="weight" if "class" not in top.columns or has_odds else "|weight|, combined over classes")
    axes.set_ylim(len(top) - 0.4, -0.6)
    axes.grid(axis="x")
    caption = f"The {len(top)} largest of {len(ranks):,}." if len(top) < len(ranks) else "All features."
    if has_odds:
        odds = axes.secondary_yaxis("right")
        odds.set_yticks(places, [f"× {ratio:.3g}" for ratio in top["odds_ratio"]])
        odds.set_ylabel("odds ratio")
        caption += " One more unit of a feature multiplies the odds of the positive class by its odds ratio."
    return Chart("weights", "Weights and odds ratios" if has_odds else "Weights", caption + about_model, figure)
