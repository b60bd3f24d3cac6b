"""From a data set's training rows to what selectors and models see."""

from collections.abc import Callable
from dataclasses import dataclass

from lrexp import matrix
from lrexp.arm import Arm
from lrexp.data.dataset import Dataset
from lrexp.errors import InputError
from lrexp.matrix import Array
from lrexp.selectors.training import InnerSplits, Training
from lrexp.transforms.preparation import Preparation


@dataclass
class TrainingRows:
    rows: Array | None  # ascending; None for all
    seed: tuple[int, ...]
    inner_splits: Callable[[], InnerSplits]  # for searches that judge their steps


def prepare(dataset: Dataset, arm: Arm, part: TrainingRows) -> tuple[Preparation, Training]:
    X, y = dataset.X, dataset.y
    if part.rows is not None:
        X, y = matrix.take_rows(X, part.rows), y[part.rows]
    preparation, X = Preparation.fit(arm.transform, dataset.schema, X)
    training = Training(X, y, dataset.classes, None, part.seed, part.inner_splits)
    if not len(training.occurring):
        raise InputError(f"{dataset.name}: every feature is 0 in some split's training rows; check the data")
    return preparation, training
