"""ROC, precision-recall and calibration, from held-out probabilities."""

import math

import numpy as np

from lrexp.evaluation.metrics import Ranking
from lrexp.matrix import Array

CURVE_POINTS = np.linspace(0, 1, 101)
_RUNS = np.sin(np.linspace(0, np.pi / 2, 201)) ** 2  # shares of the rows, closest together in the tails


def curves(rankings: list[Ranking]) -> Array | None:
    """(2, CURVE_POINTS): true positive rate by false positive rate, and precision by recall; means over classes."""
    found = []
    for own, others in ((r.own, r.others) for r in rankings if r.is_contest):
        cuts = own[((1 - CURVE_POINTS) * len(own)).astype(int).clip(max=len(own) - 1)]
        right, wrong = (len(scores) - np.searchsorted(scores, cuts) for scores in (own, others))
        # Between cuts the ROC curve is a line, which also crosses a run of tied scores fairly.
        corners = [len(scores) - np.searchsorted(scores, cuts, side="right") for scores in (own, others)]
        hits, alarms = np.sort(np.append(right, corners[0])), np.sort(np.append(wrong, corners[1]))
        found.append([np.interp(CURVE_POINTS, alarms / len(others), hits / len(own)), right / (right + wrong)])
    return np.mean(found, axis=0) if found else None


def calibration_points(ranking: Ranking) -> Array:
    """(3, points): probability, label and rows. Many rows are merged in runs of neighbouring probabilities."""
    points = []
    for label, scores in enumerate((ranking.others, ranking.own)):
        sizes = np.ones(len(scores))
        if len(scores) > len(_RUNS):
            ends = np.unique((_RUNS * len(scores)).round().astype(int))
            sizes = np.diff(ends)
            scores = np.add.reduceat(scores, ends[:-1]) / sizes
        points.append([scores, np.full(len(scores), label), sizes])
    return np.hstack(points)


def calibration_slope(points: Array) -> float:
    """Of a logistic regression of the label on the predicted log odds. Below 1, predictions are too bold."""
    p, y, rows = points[0].clip(1e-15, 1 - 1e-15), points[1], points[2]
    x = np.log(p / (1 - p))
    own, others = x[y == 1], x[y == 0]
    if not (len(own) and len(others)) or own.min() >= others.max() - 1e-9 or others.min() >= own.max() - 1e-9:
        return math.nan
    A, line = np.array([x - x.mean(), np.ones(len(x))]), np.zeros(2)
    for _ in range(50):
        fitted = 0.5 + np.tanh(line @ A / 2) / 2
        step = np.linalg.lstsq(A * (rows * fitted * (1 - fitted)) @ A.T, A @ (rows * (y - fitted)))[0]
        line += step
        if np.abs(step @ A).max() < 1e-4:
            return float(line[0])
    return math.nan


def calibration_curve(points: Array, bins: int = 10) -> Array:
    """(3, bins): mean probability, share positive and rows, in bins of about equal size."""
    p, y, rows = points[:, np.argsort(points[0], kind="stable")]
    before = (np.cumsum(rows) - rows)[np.searchsorted(p, p)]  # equal probabilities share a bin
    place = np.unique((before * bins / rows.sum()).astype(int), return_inverse=True)[1]
    sizes = np.bincount(place, rows)
    return np.array([np.bincount(place, p * rows) / sizes, np.bincount(place, y * rows) / sizes, sizes])
