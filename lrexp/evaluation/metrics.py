"""Metrics, each as sums over rows and a formula of those sums.

Sums add up over splits, so every row counts once, and they can be taken by blocks of rows, which
is all that the tests need.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lrexp.cached import cached
from lrexp.matrix import Array, divided


@dataclass
class Predictions:
    truth: Array
    predicted: Array
    probabilities: Array | None = None  # (rows, classes)
    costs: Array | None = None
    origin: float = 0.0  # near the mean of a real target, and the same in every split

    @property
    def classes(self) -> int:
        return 0 if self.probabilities is None else self.probabilities.shape[1]

    @property
    def scored_classes(self) -> range:
        """Of two classes, the positive one says all."""
        return range(self.classes == 2, self.classes)

    @cached
    def confusion(self) -> Array:
        cells = np.bincount(self.truth * self.classes + self.predicted, minlength=self.classes**2)
        return cells.reshape(self.classes, -1)

    @cached
    def own_probability(self) -> Array:
        assert self.probabilities is not None
        return self.probabilities.T.ravel().take(self.truth * len(self.truth) + np.arange(len(self.truth)))

    @cached
    def rankings(self) -> list["Ranking"]:
        assert self.probabilities is not None
        return [Ranking(self.probabilities[:, k], self.truth == k) for k in self.scored_classes]


class Ranking:
    """One class's probability in its own rows and in the others, each ascending."""

    def __init__(self, scores: Array, is_own: Array) -> None:
        self.scores, self.is_own = scores, is_own
        self.own, self.others = np.sort(scores.compress(is_own)), np.sort(scores.compress(~is_own))
        self.is_contest = bool(len(self.own) and len(self.others))

    @cached
    def others_below(self) -> Array:
        return np.searchsorted(self.others, self.own)

    def by_row(self, own: Array, others: Array) -> Array:
        """From values in the order of `own` and `others` to the order of the rows."""
        order, values = np.argsort(self.scores), np.empty(len(self.scores))
        values[order[self.is_own[order]]], values[order[~self.is_own[order]]] = own, others
        return values


Blocks = Array | None  # each row's block, numbered from 0; None sums all rows as one


def _sums(blocks: Blocks, *columns: Array) -> Array:
    if blocks is None:
        return np.array([[column.sum() for column in columns]], float)
    return np.column_stack([np.bincount(blocks, column) for column in columns])


def _mean_of(values: Callable[[Predictions], Array]) -> Callable[[Predictions, Blocks], Array]:
    return lambda p, blocks: _sums(blocks, values(p), np.ones(len(p.truth), bool))


def _class_tally(p: Predictions, blocks: Blocks) -> Array:
    """(blocks, 3, classes): rows right, rows of the class, rows predicted as it."""
    if blocks is None:
        return np.array([[p.confusion.diagonal(), p.confusion.sum(axis=1), p.confusion.sum(axis=0)]], float)
    size, first = (blocks.max() + 1) * p.classes, blocks * p.classes
    cells = (first + p.truth)[p.truth == p.predicted], first + p.truth, first + p.predicted
    return np.stack([np.bincount(cell, minlength=size).reshape(-1, p.classes) for cell in cells], axis=1).astype(float)


def _share_below(ordered: Array, values: Array, below: Array) -> Array:
    """Ties count half."""
    tied, twice = ordered.take(below, mode="clip") == values, 2 * below
    twice[tied] += np.searchsorted(ordered, values[tied], side="right") - below[tied]
    return twice / (2 * len(ordered))


def _auc_parts(r: Ranking, by_row: bool) -> tuple[Array, Array | None]:
    """DeLong's placements."""
    beaten = _share_below(r.others, r.own, r.others_below)
    if not by_row:
        return beaten, None
    beating = 1 - _share_below(r.own, r.others, np.searchsorted(r.own, r.others))
    return beaten, (beating - beaten.mean()) * len(r.own) / len(r.others)


def _precision_parts(r: Ranking, by_row: bool) -> tuple[Array, Array | None]:
    """The precision at each own row's score, and how each row moves that of the own rows below it."""
    is_new = np.append(True, r.own[1:] != r.own[:-1])
    hits = len(r.own) - np.maximum.accumulate(is_new * np.arange(len(r.own)))
    called = hits + len(r.others) - r.others_below
    precision = hits / called
    if not by_row:
        return precision, None
    gains, losses = (np.append(0, np.cumsum(part / called)) for part in (1 - precision, precision))
    own_below, others_below = (np.searchsorted(r.own, scores, side="right") for scores in (r.own, r.others))
    return precision + gains[own_below], -losses[others_below]


def _ranking_tally(
    parts: Callable[[Ranking, bool], tuple[Array, Array | None]], p: Predictions, blocks: Blocks
) -> Array:
    """(blocks, 2, classes): a sum in which each row has its influence, and the count of own rows.

    Rows are ranked only within their split, since two models' probabilities need not be comparable.
    """
    tally = np.zeros((1 if blocks is None else blocks.max() + 1, 2, len(p.rankings)))
    for k, ranking in enumerate(p.rankings):
        if ranking.is_contest:
            own, others = parts(ranking, blocks is not None)
            tally[..., k] = _sums(blocks, own if others is None else ranking.by_row(own, others), ranking.is_own)
    return tally


def _log_losses(p: Predictions) -> Array:
    return -np.log(np.maximum(p.own_probability, np.finfo(float).eps))


def _briers(p: Predictions) -> Array:
    assert p.probabilities is not None
    if p.classes == 2:
        return np.square(1 - p.own_probability)
    return np.square(p.probabilities).sum(axis=1) - 2 * p.own_probability + 1


def _costs(p: Predictions) -> Array:
    assert p.costs is not None
    return p.costs[p.truth, p.predicted]


def _error_tally(p: Predictions, blocks: Blocks) -> Array:
    centred = p.truth - p.origin
    return _sums(blocks, (p.truth - p.predicted) ** 2, np.ones(len(centred)), centred, centred**2)


_divide = partial(divided, otherwise=math.nan)


def _defined_mean(values: Array) -> Array:
    is_defined = values == values
    return _divide(np.where(is_defined, values, 0).sum(axis=-1), is_defined.sum(axis=-1))


def _mean(t: Array) -> Array:
    return _divide(t[:, 0], t[:, 1])


def _class_mean(t: Array) -> Array:
    return _defined_mean(_mean(t))


def _positive_or_mean(by_class: Array) -> Array:
    return by_class[:, 1] if by_class.shape[1] == 2 else _defined_mean(by_class)


def _precision(t: Array) -> Array:
    """0 for a class that is never predicted."""
    return _positive_or_mean(np.where(t[:, 1] + t[:, 2] > 0, divided(t[:, 0], t[:, 2]), math.nan))


def _r2(t: Array) -> Array:
    spread = t[:, 3] - _divide(t[:, 2] ** 2, t[:, 1])
    return 1 - _divide(t[:, 0], np.where(spread > 1e-12 * t[:, 3], spread, 0))


@dataclass(frozen=True)
class Metric:
    label: str
    tally: Callable[[Predictions, Blocks], Array]  # (blocks, ...)
    value: Callable[[Array], Array]  # from tallies (samples, ...) to (samples,)
    sign: int = 1  # -1 where lower is better
    bounds: tuple[float, float] = (0, 1)
    for_classes: bool = True
    step: float = 1.0  # what one row can well change, as a share of its weight; 0 for a smooth metric
    by_class: bool = False  # a row of a rare class weighs more

    def of(self, predictions: Predictions) -> float:
        return float(self.value(self.tally(predictions, None))[0])


_LOSS = -1, (0, math.inf)
METRICS = {
    "accuracy": Metric("accuracy", _mean_of(lambda p: p.truth == p.predicted), _mean),
    "balanced_accuracy": Metric("balanced accuracy", _class_tally, _class_mean, by_class=True),
    "f1": Metric(
        "F1", _class_tally, lambda t: _positive_or_mean(_divide(2 * t[:, 0], t[:, 1] + t[:, 2])), by_class=True
    ),
    "auc": Metric("AUC", partial(_ranking_tally, _auc_parts), _class_mean, step=0.2, by_class=True),
    "log_loss": Metric("log loss", _mean_of(_log_losses), _mean, *_LOSS, step=0),
    "precision": Metric("precision", _class_tally, _precision, by_class=True),
    "recall": Metric("recall", _class_tally, lambda t: _positive_or_mean(_mean(t)), by_class=True),
    "average_precision": Metric(
        "average precision", partial(_ranking_tally, _precision_parts), _class_mean, step=0.2, by_class=True
    ),
    "brier": Metric("Brier score", _mean_of(_briers), _mean, *_LOSS, step=0),
    "risk": Metric("risk", _mean_of(_costs), _mean, *_LOSS),
    "r2": Metric("R²", _error_tally, _r2, 1, (-math.inf, 1), for_classes=False, step=0),
    "rmse": Metric("RMSE", _error_tally, lambda t: np.sqrt(_mean(t).clip(0)), *_LOSS, for_classes=False, step=0),
}


def metrics_for(p: Predictions) -> list[str]:
    fitting = (name for name, metric in METRICS.items() if metric.for_classes == bool(p.classes))
    return [name for name in fitting if name != "risk" or p.costs is not None]
