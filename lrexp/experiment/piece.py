"""The unit of scheduling and resume: related arms, fitted and judged on one split."""

from dataclasses import dataclass, field, replace

import numpy as np

from lrexp import matrix
from lrexp.data.dataset import Dataset
from lrexp.experiment import metrics, pipeline
from lrexp.experiment.folds import ALL_ROWS, Split
from lrexp.experiment.grid import Arm
from lrexp.experiment.metrics import METRICS, Predictions
from lrexp.experiment.pipeline import Predictor
from lrexp.experiment.statistics import BOOTSTRAP_GROUPS
from lrexp.experiment.workbench import Protocol, Workbench
from lrexp.features.scores import WEIGHT_SCORES
from lrexp.features.transforms import Preparation
from lrexp.matrix import Array

MOST_CONFUSED_CLASSES = 40  # above this a confusion matrix cannot be read, and is not kept


@dataclass(frozen=True)
class Piece:
    split: Split
    arms: tuple[Arm, ...]  # of one data set and transform, in the order of their warm starts
    protocol: Protocol
    scores: tuple[str, ...] = ()  # to report for each all-feature model


@dataclass
class Outcome:
    """One arm on one split. Columns are those of the prepared matrix."""

    kept: Array  # a bit for each column
    features: int
    converged: str = "yes"
    metrics: dict[str, float] = field(default_factory=dict)
    correct: int | None = None
    rows: int = 0
    confusion: Array | None = None
    curves: Array | None = None
    evidence: Array | None = None  # on a test file: the bits of the rows right, or the metric's tallies
    # Only on all training rows:
    order: Array | None = None  # positions among the occurring columns, the best first
    scores: dict[str, Array] = field(default_factory=dict)
    predictor: Predictor | None = None


@dataclass
class PieceResult:
    outcomes: list[Outcome]  # one for each of the piece's arms
    occurring: Array
    preparation: Preparation | None


STORED = (PieceResult, Outcome, *pipeline.STORED)


def run_piece(dataset: Dataset, piece: Piece) -> PieceResult:
    split, protocol = piece.split, piece.protocol
    train, held_out = protocol.folds.rows(dataset, split)
    bench = Workbench(dataset, train, split, protocol, piece.arms)
    final = split == ALL_ROWS
    X, y = (dataset.test_X, dataset.test_y) if final else (matrix.take_rows(dataset.X, held_out), dataset.y[held_out])
    X = None if y is None else bench.preparation.apply(dataset.schema, X)
    outcomes = []
    for arm in piece.arms:
        kept = bench.kept(arm)
        mask = np.zeros(bench.width, bool)
        mask[bench.occurring[kept]] = True
        outcome = Outcome(np.packbits(mask), len(kept))
        if y is not None or arm.selector == "none":
            predictor = bench.predictor(arm, kept)
            outcome.converged, outcome.predictor = predictor.model.converged, predictor if final else None
        describes = final and arm == arm.full_model()
        if y is not None and not (describes and dataset.classes):
            _judge(outcome, Predictions(y, *predictor.predict(X), bench.costs), split, protocol)
        if final and arm.selector != "none":
            outcome.order = bench.order(arm)
        elif describes:
            wanted = (name for name in piece.scores if not (arm.kernel and name in WEIGHT_SCORES))
            outcome.scores = {name: bench.scores(name, arm) for name in wanted}
        outcomes.append(outcome)
    return PieceResult(outcomes, bench.occurring, bench.preparation if final else None)


def _judge(outcome: Outcome, predictions: Predictions, split: Split, protocol: Protocol) -> None:
    outcome.rows = len(predictions.truth)
    if split.inner is not None:
        outcome.metrics, outcome.kept = ({protocol.metric: METRICS[protocol.metric].of(predictions)}, np.empty(0))
        return
    undefined = metrics.undefined_metrics(predictions.truth, predictions.classes, split != ALL_ROWS)
    outcome.metrics = metrics.all_metrics(predictions) | dict.fromkeys(undefined, np.nan)
    if predictions.classes:
        outcome.correct = int(predictions.confusion.trace())
    if predictions.classes and not split.repeat:
        outcome.curves = metrics.curves(predictions)
        outcome.confusion = predictions.confusion if predictions.classes <= MOST_CONFUSED_CLASSES else None
    if split == ALL_ROWS and protocol.metric == "accuracy":
        outcome.evidence = np.packbits(predictions.truth == predictions.predicted)
    elif split == ALL_ROWS:
        groups = np.random.default_rng([protocol.folds.seed, 5]).permutation(outcome.rows) % BOOTSTRAP_GROUPS
        outcome.evidence = METRICS[protocol.metric].tally(replace(predictions, groups=groups))
