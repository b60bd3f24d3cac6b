"""Figures about one data set's predictions and inputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lrexp.reporting import views
from lrexp.reporting.drawing import COLOURS, Chart, canvas, finished, listing, look, short
from lrexp.reporting.feature_charts import class_axis
from lrexp.results.result import Result
from lrexp.results.words import varying

Details = dict[str, Any]


def charts(result: Result, data: int) -> Iterator[Chart]:
    details, about = result.figure_data[data], result.record["datasets"][data]
    arms, classes = result.of_data(result.accuracy, data), list(about["classes"])
    keys, saved = varying(arms, result.record["keys"]), views.saved_arms(result)
    names = {row["arm"]: views.marked_name(row, keys) + (" (saved)" if row["arm"] in saved else "") for row in arms}
    drawn = [*_curves(details["curves"], names, len(classes))]
    if details["confusion"]:
        counts = np.array(details["confusion"])
        drawn.append(_confusion(counts, classes, names[about["model"]["arm"] if about["model"] else min(names)]))
    if details["boundary"]:
        drawn += _boundaries(details["boundary"], names, classes)
    for chart in drawn:
        if any(views.UNCONVERGED in name for name in names.values()):
            chart.caption += f" {views.ABOUT_UNCONVERGED}"
        yield chart
    if details["histograms"]:
        yield _histograms(details["histograms"])


def _square(x: str, y: str, diagonal: bool) -> Any:
    axes = canvas(2.7)
    axes.set(xlabel=x, ylabel=y, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.grid()
    if diagonal:
        axes.plot([0, 1], [0, 1], color="#999", ls=":", lw=1)
    return axes


def _curves(curves: list[Details], names: dict[int, str], classes: int) -> Iterator[Chart]:
    if not curves:
        return
    roc, precision = _square("false positive rate", "true positive rate", True), _square("recall", "precision", False)
    points, legend = np.linspace(0, 1, len(curves[0]["roc"])), {}
    for index, curve in enumerate(curves):
        line: dict[str, Any] = {"color": look(index)["color"], "lw": 1.2, "ls": ("-", "--", "-.", ":")[index % 4]}
        roc.plot(np.append(0, points), np.append(0, curve["roc"]), **line)
        legend[names[curve["arm"]]] = precision.plot(points, curve["precision"], **line)[0]
        if classes == 2 and curve["confusion"]:
            (passed, alarms), (missed, found) = curve["confusion"]
            recall, spot = found / max(found + missed, 1), line | look(index) | {"mec": "#000", "mew": 0.6, "zorder": 3}
            roc.plot(alarms / max(alarms + passed, 1), recall, **spot)
            share = found / (found + alarms) if found + alarms else np.nan
            legend[names[curve["arm"]]] = precision.plot(recall, share, **spot)[0]
    caption = "On held-out rows, as the threshold moves."
    if classes > 2:
        caption += " Each class against the rest, averaged."
    elif curves[0]["confusion"]:
        caption += " A marker is where the model itself decides."
    yield Chart("precision-recall", "Precision against recall", caption, finished(precision, legend))
    yield Chart("roc", "ROC curves", caption, finished(roc, legend))
    if calibrated := [(index, curve) for index, curve in enumerate(curves) if curve["calibration"]]:
        axes = _square("predicted probability", "share that is positive", True)
        legend = {
            names[curve["arm"]]: axes.plot(*curve["calibration"][:2], lw=1.1, ms=4, **look(index))[0]
            for index, curve in calibrated
        }
        caption = "Held-out rows in bins of about equal size. On the dotted line, probabilities mean what they say."
        yield Chart("calibration", "Calibration", caption, finished(axes, legend))


def _confusion(counts: np.ndarray, classes: list[str], model: str) -> Chart:
    axes = listing([short(label, 18) for label in classes]) if len(classes) > 6 else canvas(0.6 + 0.35 * len(classes))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    for (true, predicted), count in np.ndenumerate(counts) if len(classes) <= 12 else ():
        if count or len(classes) < 6:
            colour = "white" if shares[true, predicted] > 0.55 else "#222"
            axes.text(predicted, true, str(count), ha="center", va="center", color=colour)
    class_axis(axes, classes)
    axes.set_yticks(range(len(classes)), [short(label, 18) for label in classes])
    axes.set(xlabel="predicted", ylabel="true")
    caption = f"Each held-out row once, under {model}. Colour is the share of the true class."
    return Chart("confusion", "Confusion matrix", caption, finished(axes))


def _boundaries(boundary: Details, names: dict[int, str], classes: list[str]) -> Iterator[Chart]:
    x, y, points, labels = (np.array(boundary[key]) for key in ("x", "y", "points", "labels"))
    for number, panel in enumerate(boundary["panels"], 1):
        axes, size = canvas(2.7), 5 if len(labels) < 100 else 2.6
        predicted, lead = (np.reshape(panel["leads"][key], (len(y), len(x))) for key in ("class", "lead"))
        for k in np.unique(predicted):
            side = np.where(predicted == k, 1, -1) * (lead + 1e-9)
            axes.contourf(x, y, side, [0, np.inf], colors=[look(k)["color"]], alpha=0.14)
            axes.contour(x, y, side, [0], colors="#333", linewidths=0.9)
        legend = {
            classes[k]: axes.plot(*points[labels == k].T, ls="", ms=size, mew=0, **look(k))[0]
            for k in np.unique(labels)[:12]
        }
        axes.set(xlabel=short(boundary["names"][0], 50), ylabel=short(boundary["names"][1], 36))
        name, title = f"boundary-{number}" if number > 1 else "boundary", f"Decision boundary: {names[panel['arm']]}"
        yield Chart(name, title, "Fitted on all training rows, which the dots are.", finished(axes, legend))


def _histograms(columns: list[Details]) -> Chart:
    """Only the shapes and ranges matter, so all share one plot: a line for each column, before and after."""
    axes = listing([short(column["before"]["name"], 30) for column in columns], 16, line=0.62)
    for place, column in enumerate(columns):
        for left, side, colour in zip((0, 1.15), ("before", "after"), COLOURS):
            counts, edges = np.array(column[side]["counts"]), column[side]["edges"]
            floor, steps = place + 0.18, left + np.linspace(0, 1, len(counts) + 1)
            axes.stairs(floor - 0.6 * counts / counts.max(), steps, baseline=floor, fill=True, color=colour)
            ends = " to ".join(
                f"{end:,.0f}" if 100 <= abs(end) < 1e7 else f"{end:.2g}" for end in (edges[0], edges[-1])
            )
            axes.text(left + 0.5, floor + 0.04, ends, ha="center", va="top")
    axes.set_xticks([0.5, 1.65], ["before", "after"])
    axes.set_ylim(len(columns) - 0.45, -0.5)
    caption = "How the training rows, at most 5,000, are spread in the first columns that the transform changes."
    return Chart("transform", "Before and after the transform", caption, finished(axes))
