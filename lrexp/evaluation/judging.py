"""What is kept of an arm's predictions for one split's held-out rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lrexp.evaluation import curves
from lrexp.evaluation.metrics import METRICS, Predictions, metrics_for
from lrexp.matrix import Array

MOST_CONFUSED_CLASSES = 40  # above this a confusion matrix cannot be read, and is not kept


@dataclass
class Judgement:
    rows: int
    totals: dict[str, Array]  # each metric's tally over all the rows


@dataclass
class Pictures:
    curves: Array | None
    confusion: Array | None
    calibration: Array | None


@dataclass
class FullJudgement(Judgement):
    """On an outer split. Inner ones need only the totals."""

    by_block: Array  # the compared metric's tallies, for the blocks that have held-out rows
    right: Array  # a bit for each row
    pictures: Pictures | None  # for classes, in the first repeat


def tie_breaker(metric: str) -> str:
    """A smooth metric, which tells apart arms that get the same rows right."""
    return "log_loss" if METRICS[metric].for_classes else "rmse"


def judge_briefly(predictions: Predictions, metric: str) -> Judgement:
    names = {metric, tie_breaker(metric)}
    return Judgement(len(predictions.truth), {name: METRICS[name].tally(predictions, None) for name in sorted(names)})


def judge(predictions: Predictions, metric: str, blocks: Array, with_pictures: bool) -> FullJudgement:
    """`blocks` numbers the rows' blocks from 0, without gaps."""
    totals = {name: METRICS[name].tally(predictions, None) for name in metrics_for(predictions)}
    by_block, right = (
        METRICS[metric].tally(predictions, blocks),
        np.packbits(predictions.truth == predictions.predicted),
    )
    pictures = None
    if predictions.classes and with_pictures:
        confusion = predictions.confusion if predictions.classes <= MOST_CONFUSED_CLASSES else None
        calibration = curves.calibration_points(predictions.rankings[0]) if predictions.classes == 2 else None
        pictures = Pictures(curves.curves(predictions.rankings), confusion, calibration)
    return FullJudgement(len(blocks), totals, by_block, right, pictures)


def pooled(judgements: Sequence[Judgement], metric: str) -> float:
    """Over the held-out rows of all these splits."""
    return float(METRICS[metric].value(sum(judgement.totals[metric] for judgement in judgements))[0])  # type: ignore[arg-type]


def by_split(judgements: Sequence[Judgement], metric: str) -> Array:
    return METRICS[metric].value(np.concatenate([judgement.totals[metric] for judgement in judgements]))


def shortfall(judgements: Sequence[Judgement], metric: str) -> float:
    """Lower is better. Values that differ only by rounding are equal."""
    value = pooled(judgements, metric)
    return float(f"{-METRICS[metric].sign * value:.9g}") if value == value else math.inf
