"""What is kept of an arm's predictions for one split's held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from lrexp.evaluation import metrics
from lrexp.evaluation.metrics import METRICS, Predictions
from lrexp.evaluation.splitters import Split
from lrexp.evaluation.statistics import BOOTSTRAP_GROUPS
from lrexp.matrix import Array
from lrexp.streams import Stream

MOST_CONFUSED_CLASSES = 40  # above this a confusion matrix cannot be read, and is not kept


@dataclass
class Judgement:
    rows: int
    metrics: dict[str, float]
    correct: int | None = None
    confusion: Array | None = None
    curves: Array | None = None
    evidence: Array | None = None  # on a test file: the bits of the rows right, or the metric's tallies


def judge(predictions: Predictions, split: Split, metric: str, seed: int) -> Judgement:
    if split.inner is not None:
        return Judgement(len(predictions.truth), {metric: METRICS[metric].of(predictions)})
    undefined = metrics.undefined_metrics(predictions.truth, predictions.classes, split.fold is not None)
    found = Judgement(len(predictions.truth), metrics.all_metrics(predictions) | dict.fromkeys(undefined, np.nan))
    if predictions.classes:
        found.correct = int(predictions.confusion.trace())
    if predictions.classes and not split.repeat:
        found.curves = metrics.curves(predictions)
        found.confusion = predictions.confusion if predictions.classes <= MOST_CONFUSED_CLASSES else None
    if split.fold is None and metric == "accuracy":
        found.evidence = np.packbits(predictions.truth == predictions.predicted)
    elif split.fold is None:
        groups = Stream.BLOCKS.generator([seed]).permutation(found.rows) % BOOTSTRAP_GROUPS
        found.evidence = METRICS[metric].tally(replace(predictions, groups=groups))
    return found
