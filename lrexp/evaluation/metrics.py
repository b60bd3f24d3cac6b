"""Metrics, each as sums over rows and a formula of those sums.

The sums can be taken by groups of rows, which is all that a bootstrap needs.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from lrexp.matrix import Array, divided

CURVE_POINTS = np.linspace(0, 1, 101)


@dataclass
class Predictions:
    truth: Array
    predicted: Array
    probabilities: Array | None = None  # (rows, classes)
    costs: Array | None = None
    groups: Array | None = None  # each row's group, numbered from 0; None sums all rows

    @property
    def classes(self) -> int:
        return 0 if self.probabilities is None else self.probabilities.shape[1]

    @property
    def scored_classes(self) -> range:
        """Of two classes, the positive one says all."""
        return range(self.classes == 2, self.classes)

    def sums(self, *columns: Array) -> Array:
        """(groups, columns)."""
        if self.groups is None:
            return np.array([[column.sum() for column in columns]], float)
        return np.column_stack([np.bincount(self.groups, column) for column in columns])

    @cached_property
    def confusion(self) -> Array:
        return np.bincount(self.truth * self.classes + self.predicted, minlength=self.classes**2).reshape(
            self.classes, -1
        )

    @cached_property
    def sorted_scores(self) -> list[tuple[Array, Array]]:
        """For each scored class, its probability in its own rows and in the others."""
        assert self.probabilities is not None
        columns = ((self.probabilities[:, k], self.truth == k) for k in self.scored_classes)
        return [(np.sort(p.compress(own)), np.sort(p.compress(~own))) for p, own in columns]


def _class_tally(p: Predictions) -> Array:
    """(groups, 3, classes): rows right, rows of the class, rows predicted as it."""
    if p.groups is None:
        return np.array([[p.confusion.diagonal(), p.confusion.sum(axis=1), p.confusion.sum(axis=0)]], float)
    size, first = (p.groups.max() + 1) * p.classes, p.groups * p.classes
    cells = (first + p.truth)[p.truth == p.predicted], first + p.truth, first + p.predicted
    return np.stack([np.bincount(cell, minlength=size).reshape(-1, p.classes) for cell in cells], axis=1).astype(float)


def _share_below(ordered: Array, values: Array) -> Array:
    """Ties count half."""
    if not len(ordered):
        return np.full(len(values), math.nan)
    below = np.searchsorted(ordered, values)
    tied = ordered.take(below, mode="clip") == values
    below = 2 * below
    below[tied] += np.searchsorted(ordered, values[tied], side="right") - below[tied] // 2
    return below / (2 * len(ordered))


def _auc_tally(p: Predictions) -> Array:
    """(groups, 4, classes): positive rows' share of negatives beaten, their count, and the same for negatives.

    The AUC is the mean of either share. Using both makes it linear in rows (DeLong's placements).
    """
    assert p.probabilities is not None
    tallies = []
    for k, (own, others) in zip(p.scored_classes, p.sorted_scores):
        beaten = _share_below(others, own)
        auc = beaten.mean() if len(own) else math.nan
        if p.groups is None:
            tallies.append(np.array([[auc, 1, 0, 1]]))
            continue
        scores, is_own = p.probabilities[:, k], p.truth == k
        order, placed = np.argsort(scores), np.zeros((2, len(scores)))
        placed[0, order[is_own[order]]] = beaten
        placed[1, order[~is_own[order]]] = 1 - _share_below(own, others) - auc
        tallies.append(p.sums(placed[0], is_own, placed[1], ~is_own))
    return np.stack(tallies, axis=2)


def _log_loss_tally(p: Predictions) -> Array:
    assert p.probabilities is not None
    own = p.probabilities.T.ravel().take(p.truth * len(p.truth) + np.arange(len(p.truth)))
    return p.sums(-np.log(np.maximum(own, np.finfo(float).eps, out=own), out=own), np.ones(len(own), bool))


def _risk_tally(p: Predictions) -> Array:
    assert p.costs is not None
    return p.sums(p.costs[p.truth, p.predicted], np.ones(len(p.truth)))


def _error_tally(p: Predictions) -> Array:
    centred = p.truth - p.truth.mean()
    return p.sums((p.truth - p.predicted) ** 2, np.ones(len(centred)), centred, centred**2)


_divide = partial(divided, otherwise=math.nan)


def defined_mean(values: Array) -> Array:
    """Over the last axis, without the NaNs."""
    return _divide(np.nansum(values, axis=-1), np.sum(~np.isnan(values), axis=-1))


def _f1(t: Array) -> Array:
    by_class = _divide(2 * t[:, 0], t[:, 1] + t[:, 2])
    return by_class[:, 1] if t.shape[2] == 2 else defined_mean(by_class)


def _mean(t: Array) -> Array:
    return t[:, 0] / t[:, 1]


def _r2(t: Array) -> Array:
    spread = t[:, 3] - t[:, 2] ** 2 / t[:, 1]
    return 1 - _divide(t[:, 0], spread * (spread > 1e-12 * t[:, 3]))


@dataclass(frozen=True)
class Metric:
    tally: Callable[[Predictions], Array]  # (groups, ...)
    value: Callable[[Array], Array]  # from tallies (samples, ...) to (samples,)
    higher_is_better: bool = True
    bounds: tuple[float, float] = (0, 1)
    for_classes: bool = True
    counts_rows: bool = True  # it moves in steps, so two arms can tie by luck
    needs_every_class: bool = False

    def of(self, predictions: Predictions) -> float:
        return float(self.value(self.tally(predictions).sum(axis=0, keepdims=True))[0])

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1


METRICS = {
    "accuracy": Metric(_class_tally, lambda t: t[:, 0].sum(axis=1) / t[:, 1].sum(axis=1)),
    "balanced_accuracy": Metric(
        _class_tally, lambda t: defined_mean(_divide(t[:, 0], t[:, 1])), needs_every_class=True
    ),
    "f1": Metric(_class_tally, _f1, needs_every_class=True),
    "auc": Metric(
        _auc_tally,
        lambda t: defined_mean(_divide(t[:, 0], t[:, 1]) + _divide(t[:, 2], t[:, 3])),
        needs_every_class=True,
    ),
    "log_loss": Metric(_log_loss_tally, _mean, False, (0, math.inf), counts_rows=False),
    "risk": Metric(_risk_tally, _mean, False, (0, math.inf)),
    "r2": Metric(_error_tally, _r2, True, (-math.inf, 1), for_classes=False, counts_rows=False),
    "rmse": Metric(_error_tally, lambda t: np.sqrt(_mean(t)), False, (0, math.inf), False, counts_rows=False),
}


def undefined_metrics(truth: Array, classes: int, is_fold: bool) -> list[str]:
    """Those that these held-out rows cannot give. A mean over folds that lack classes would be another metric."""
    if not classes:
        return ["r2"] * int(truth.min() == truth.max()) + ["rmse"] * (is_fold and len(truth) == 1)
    lacking = np.count_nonzero(np.bincount(truth)) < (classes if is_fold else 2)
    return [name for name, metric in METRICS.items() if metric.needs_every_class and lacking]


def all_metrics(p: Predictions) -> dict[str, float]:
    fitting = (name for name, metric in METRICS.items() if metric.for_classes == bool(p.classes))
    return {name: METRICS[name].of(p) for name in fitting if name != "risk" or p.costs is not None}


def curves(p: Predictions) -> Array | None:
    """(2, CURVE_POINTS): true positive rate by false positive rate, and precision by recall; means over classes."""
    found = []
    for own, others in p.sorted_scores:
        if len(own) and len(others):
            cuts = own[((1 - CURVE_POINTS) * len(own)).astype(int).clip(max=len(own) - 1)]
            right, wrong = (len(scores) - np.searchsorted(scores, cuts) for scores in (own, others))
            # Between cuts the ROC curve is a line, which also crosses a run of tied scores fairly.
            corners = [len(scores) - np.searchsorted(scores, cuts, side="right") for scores in (own, others)]
            hits, alarms = np.sort(np.append(right, corners[0])), np.sort(np.append(wrong, corners[1]))
            found.append([np.interp(CURVE_POINTS, alarms / len(others), hits / len(own)), right / (right + wrong)])
    return np.mean(found, axis=0) if found else None
