"""Figures about models and their data, for one data set of a run."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lrexp.evaluation.curves import CURVE_POINTS
from lrexp.reporting.drawing import COLOURS, Chart, look, panels, short
from lrexp.results.result import Result
from lrexp.results.words import arm_name, varying


def charts(result: Result, data: int) -> Iterator[Chart]:
    details, described = result.figure_data[data], result.record["datasets"][data]
    arms, classes = result.of_data(result.accuracy, data), list(described["classes"])
    keys = varying(arms, result.record["keys"])
    names = {row["arm"]: arm_name(row, keys) for row in arms}
    if details["boundary"]:
        yield _boundary(details["boundary"], names, classes)
    if details["histograms"]:
        yield _histograms(details["histograms"])
    if details["curves"]:
        yield _curves(details["curves"][:4], names, len(classes))
    if details["confusion"]:
        yield _confusion(np.array(details["confusion"]), classes, names[described["model"]["arm"]])


def _boundary(boundary: dict[str, Any], names: dict[int, str], classes: list[str]) -> Chart:
    figure, all_axes = panels(len(boundary["panels"]), 3.3, sharex=True, sharey=True)
    x, y, points, labels = (np.array(boundary[key]) for key in ("x", "y", "points", "labels"))
    shown = np.unique(labels)[:12]
    for axes, panel in zip(all_axes, boundary["panels"]):
        predicted, lead = (np.reshape(panel["leads"][key], (len(y), len(x))) for key in ("class", "lead"))
        for k in np.unique(predicted):
            side = np.where(predicted == k, 1, -1) * (lead + 1e-9)
            axes.contourf(x, y, side, [0, np.inf], colors=[look(k)["color"]], alpha=0.14)
            axes.contour(x, y, side, [0], colors="#333", linewidths=0.9)
        size = 5 if len(labels) < 100 else 2.6
        handles = [axes.plot(*points[labels == k].T, ls="", ms=size, mew=0, **look(k))[0] for k in shown]
        axes.set_title(short(names[panel["arm"]], 46))
    figure.supxlabel(short(boundary["names"][0], 60), fontsize=9)
    figure.supylabel(short(boundary["names"][1], 40), fontsize=9)
    figure.legend(handles, [short(classes[k]) for k in shown], loc="outside upper center", ncols=6)
    caption = "Each model is fitted on all training rows; the dots are training rows."
    return Chart("boundary", "Decision boundary", caption, figure)


def _histograms(columns: list[dict[str, Any]]) -> Chart:
    figure, all_axes = panels(2 * len(columns), 1.9, across=len(columns))
    cells = [(side, column[side]) for side in ("before", "after") for column in columns]
    for axes, (side, histogram) in zip(all_axes, cells):
        axes.stairs(histogram["counts"], histogram["edges"], fill=True, color=COLOURS[side == "after"], alpha=0.8)
        axes.set_title(f"{side}: {short(histogram['name'], 24)}")
    figure.supylabel("rows", fontsize=9)
    caption = "Training rows, at most 5,000, in the first columns that the transform changes."
    return Chart("transform", "Before and after the transform", caption, figure)


def _curves(curves: list[dict[str, Any]], names: dict[int, str], classes: int) -> Chart:
    figure, (roc, precision) = panels(2, 3.9)
    roc.plot([0, 1], [0, 1], color="#999", ls=":", lw=1)
    handles = []
    for index, curve in enumerate(curves):
        line: dict[str, Any] = {"color": COLOURS[index], "lw": 1.5, "ls": ("-", "--", "-.", ":")[index]}
        handles += roc.plot(np.append(0, CURVE_POINTS), np.append(0, curve["roc"]), **line)
        precision.plot(CURVE_POINTS, curve["precision"], **line)
    for axes, x, y in ((roc, "false positive rate", "true positive rate"), (precision, "recall", "precision")):
        axes.set(xlabel=x, ylabel=y, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.grid()
    figure.legend(handles, [short(names[curve["arm"]], 60) for curve in curves], loc="outside upper center", ncols=2)
    caption = "On held-out rows: the best arm, and arms with all features."
    caption += " Each class against the rest, averaged." * (classes > 2)
    return Chart("roc", "ROC and precision-recall curves", caption, figure)


def _confusion(counts: np.ndarray, classes: list[str], arm: str) -> Chart:
    figure, (axes,) = panels(1, min(2.2 + 0.28 * len(classes), 7))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    for (true, predicted), count in np.ndenumerate(counts) if len(classes) <= 20 else ():
        colour = "white" if shares[true, predicted] > 0.55 else "#222"
        axes.text(
            predicted,
            true,
            str(count) if count or len(classes) < 6 else "",
            ha="center",
            va="center",
            color=colour,
            fontsize=9 - len(classes) // 7,
        )
    labels = [short(label, 18) for label in classes]
    tilt: dict[str, Any] = {"rotation": 45, "ha": "right"} if len(classes) * max(map(len, labels)) > 24 else {}
    axes.set_xticks(range(len(classes)), labels, **tilt)
    axes.set_yticks(range(len(classes)), labels)
    axes.set(xlabel="predicted", ylabel="true")
    caption = f"Held-out rows under the best arm ({arm}). Colour is the share of the true class."
    return Chart("confusion", "Confusion matrix", caption, figure)
