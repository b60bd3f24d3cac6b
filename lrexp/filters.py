"""The work behind `select` and `predict`: data in, data out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from lrexp.config.draft import drafted
from lrexp.config.grid import expand
from lrexp.config.keys import Shape
from lrexp.config.loading import Config, Overrides
from lrexp.data import labels
from lrexp.data.dataset import Dataset
from lrexp.data.spec import DataSpec, Rows
from lrexp.data.tables.schema import TableSchema
from lrexp.errors import InputError, listed, note, quoted
from lrexp.evaluation.splitters import Split, search_splits
from lrexp.experiment.splitting import folds_of
from lrexp.fitting.fitter import Fitter, fit_full_models
from lrexp.fitting.pipeline import Pipeline
from lrexp.fitting.preparing import TrainingRows, prepare
from lrexp.matrix import Array
from lrexp.results.table import Table
from lrexp.selectors.registry import SELECTORS

_BLOCK_CELLS = 1_000_000  # scores or probabilities held at once


def select(path: str, overrides: Overrides, jobs: int) -> Iterator[bytes]:
    """The data with only its best features. A table keeps whole columns."""
    config, draft = drafted(path, overrides, jobs, keep_copy=True)
    stated, is_table = dict(config.stated), isinstance(draft.dataset.schema, TableSchema)
    if "transform" in config.quiet_keys and SELECTORS[config.axis("selector")[0]].uses == "data":
        stated["transform"] = ["none"]  # only weights need a common scale, and centring would change what is counted
    config = replace(config, stated=stated | {"unit": "column" if is_table else "feature"})
    if is_table or config.axis("transform") != ["none"]:
        note(draft.in_words(config))
    return draft.guess.keeping(np.sort(choose(config, draft.dataset)), jobs)


def choose(config: Config, dataset: Dataset) -> Array:
    """The ids of the units that a config's one arm keeps on all rows, the best first."""
    entries = expand(config, Shape.of(dataset))
    if len(entries) > 1 or len(entries[0].candidates) > 1:
        raise InputError(f"{config.place('keep')}: this makes one selection; give single values, not lists or `auto`")
    arm, seed = entries[0].shown, Split().seed(config.option("seed"))
    with threadpool_limits(1, "blas"):
        rows = TrainingRows(None, seed, lambda: search_splits(folds_of(config, dataset), None, seed))
        preparation, training = prepare(dataset, arm, [rows])[0]
        if any(step.expands for step in preparation.steps):
            raise InputError(f"{config.place('transform')}: the data's own features are kept; use no bins or products")
        fit_full_models([fitter := Fitter(training, [replace(arm, refit=True)])])
        return training.units.ids[fitter.chosen(fitter.arms[0])]


@dataclass
class Scorecard:
    """How the predictions so far compare with the labels, in the rows that have one."""

    classes: list[str]
    rows: int = 0
    correct: int = 0
    squared_error: float = 0.0
    unseen: frozenset[str] = frozenset()

    def add(self, truth: Array, predicted: Array) -> None:
        is_labelled = ~labels.is_blank(truth)
        truth, predicted = truth[is_labelled], predicted[is_labelled]
        if self.classes:
            y = labels.encode(truth, self.classes)
            self.correct += int((y == predicted).sum())
            if len(self.unseen) < 10:
                self.unseen |= set(map(labels.spelled, labels.distinct(truth[y < 0])[0][:10]))
        elif truth.dtype.kind == "f":
            self.squared_error += float(np.square(truth - predicted).sum())
        else:
            return
        self.rows += len(truth)

    def __str__(self) -> str:
        if not self.classes:
            return f"rmse {(self.squared_error / self.rows) ** 0.5:.6g} on {self.rows:,} rows"
        unseen = f"; training never saw the labels {listed(map(quoted, sorted(self.unseen)))}" if self.unseen else ""
        return f"accuracy {self.correct / self.rows:.4f} ({self.correct} of {self.rows}){unseen}"


def predictions(pipeline: Pipeline, data: DataSpec, jobs: int) -> Iterator[tuple[Rows, Array, Array | None]]:
    """Block by block, so that memory does not grow with the input: the rows, and what `Pipeline.predict` gives."""
    outputs = max(len(pipeline.classes), pipeline.predictor.model.coefficients.shape[1])
    step, is_empty = max(_BLOCK_CELLS // outputs, 1), True
    needed = pipeline.inputs if isinstance(pipeline.schema, TableSchema) else None
    for block in pipeline.schema.read(data, False, jobs, needed):
        count, is_empty = block.X.shape[0], False
        for start in range(0, count, step):
            rows = block if count <= step else block.take(np.arange(start, min(start + step, count)))
            yield rows, *pipeline.predict(rows.X)
    if is_empty:
        raise InputError(
            f"{'<stdin>' if data.train == '-' else data.train}:1: there are no rows to predict; check the path"
        )


def predict(pipeline: Pipeline, data: DataSpec, scorecard: Scorecard, jobs: int) -> Iterator[Table]:
    names = np.array(pipeline.classes, object)
    for rows, predicted, P in predictions(pipeline, data, jobs):
        if rows.labels is not None:
            scorecard.add(rows.labels, predicted)
        columns = {"prediction": predicted if P is None else names[predicted].tolist()}
        columns |= {} if P is None else {f"p({label})": column for label, column in zip(pipeline.classes, P.T)}
        yield Table({f"{name} (id)" if name in columns else name: cells for name, cells in rows.ids.items()} | columns)
