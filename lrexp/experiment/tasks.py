"""The unit of scheduling and resume: related arms, fitted and judged on one split."""

from dataclasses import dataclass, field, replace

import numpy as np

from lrexp import matrix
from lrexp.config.grid import Arm
from lrexp.data.dataset import Dataset
from lrexp.evaluation import metrics
from lrexp.evaluation.metrics import METRICS, Predictions
from lrexp.evaluation.splitters import ALL_ROWS, Split
from lrexp.evaluation.statistics import BOOTSTRAP_GROUPS
from lrexp.fitting import pipeline
from lrexp.fitting.fitter import Protocol, Workbench
from lrexp.fitting.pipeline import Predictor
from lrexp.matrix import Array
from lrexp.models.decision import cost_matrix
from lrexp.selectors.scores import WEIGHT_SCORES
from lrexp.transforms.preparation import Preparation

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
    """Held-out rows are first touched when every fit is done."""
    split, protocol = piece.split, piece.protocol
    train, held_out = protocol.folds.rows(dataset, split)
    final = split == ALL_ROWS
    y = dataset.test_y if final else dataset.y[held_out]
    result = _fit(Workbench(dataset, train, split, protocol, piece.arms), piece, is_judged=y is not None)
    matrix.release_memory(dataset.X)
    if y is None:
        return result
    assert result.preparation is not None
    X = result.preparation.apply(dataset.schema, dataset.test_X if final else matrix.take_rows(dataset.X, held_out))
    costs = cost_matrix(protocol.costs, dataset.classes) if dataset.classes and protocol.costs is not None else None
    for arm, outcome in zip(piece.arms, result.outcomes):
        if outcome.predictor and (arm.decision or not dataset.classes):  # else it only serves ranks.csv
            _judge(outcome, Predictions(y, *outcome.predictor.predict(X), costs), split, protocol)
        if not final:
            outcome.predictor = None
    return result if final else replace(result, preparation=None)


def _fit(bench: Workbench, piece: Piece, is_judged: bool) -> PieceResult:
    outcomes = []
    for arm in piece.arms:
        kept = bench.kept(arm)
        mask = np.zeros(bench.width, bool)
        mask[bench.occurring[kept]] = True
        outcome = Outcome(np.packbits(mask), len(kept))
        if is_judged or arm.selector == "none":
            outcome.predictor = bench.predictor(arm, kept)
            outcome.converged = outcome.predictor.model.converged
        if piece.split == ALL_ROWS and arm.selector != "none":
            outcome.order = bench.order(arm)
        elif piece.split == ALL_ROWS and arm == arm.full_model():
            wanted = (name for name in piece.scores if not (arm.kernel and name in WEIGHT_SCORES))
            outcome.scores = {name: bench.scores(name, arm) for name in wanted}
        outcomes.append(outcome)
    return PieceResult(outcomes, bench.occurring, bench.preparation)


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
