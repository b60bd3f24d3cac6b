"""From a data set's training rows to what selectors and models see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lrexp import matrix
from lrexp.arm import Arm
from lrexp.data.dataset import Dataset, Schema
from lrexp.errors import InputError
from lrexp.matrix import Array
from lrexp.selectors.training import InnerSplits, Training
from lrexp.selectors.units import Grouping
from lrexp.transforms.layout import Kind, Layout
from lrexp.transforms.preparation import Preparation, learns


@dataclass
class TrainingRows:
    rows: Array | None  # ascending; None for all
    seed: tuple[int, ...]
    inner_splits: Callable[[], InnerSplits]  # for searches that judge their steps


def grouping_of(schema: Schema, arm: Arm) -> Grouping:
    layout = Layout.planned(schema, arm.transform)
    always = layout.find(arm.always, "always")
    if arm.unit == "feature":
        return Grouping(always=always)
    return Grouping(layout.sources[0], layout.kinds == Kind.CATEGORY, always)


def prepare(dataset: Dataset, arm: Arm, parts: Sequence[TrainingRows]) -> list[tuple[Preparation, Training]]:
    """Where preparing learns nothing from rows, large sets of rows share one matrix and nothing is copied."""
    grouping, shared, prepared = grouping_of(dataset.schema, arm), None, []
    can_share = not learns(arm, dataset)
    for part in parts:
        y, rows = dataset.y, part.rows
        if rows is None or (can_share and 2 * len(rows) >= len(y)):
            preparation, X = shared = shared or Preparation.fit(arm, dataset.schema, dataset.X)
        else:
            preparation, X = Preparation.fit(arm, dataset.schema, matrix.take_rows(dataset.X, rows))
            y, rows = y[rows], None
        training = Training(X, y, dataset.classes, rows, part.seed, part.inner_splits, grouping)
        if not len(training.occurring):
            raise InputError(f"{dataset.name}: every feature is 0 in some split's training rows; check the data")
        prepared.append((preparation, training))
    return prepared
