"""The work behind `select` and `predict`: data in, data out."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from lrexp.arm import Arm, count_of
from lrexp.config.draft import drafted
from lrexp.config.grid import expand
from lrexp.config.loading import Overrides
from lrexp.data import labels
from lrexp.data.libsvm import reader as libsvm
from lrexp.data.libsvm.reader import IdSchema
from lrexp.data.source import Source
from lrexp.data.spec import DataSpec
from lrexp.errors import InputError, listed, note, quoted
from lrexp.evaluation.splitters import Folds, Split, search_splits
from lrexp.fitting.fitter import Fitter, fit_full_models
from lrexp.fitting.pipeline import Pipeline
from lrexp.fitting.preparing import TrainingRows, prepare
from lrexp.matrix import Array
from lrexp.results.table import Table
from lrexp.selectors.registry import SELECTORS


def select(path: str, overrides: Overrides, jobs: int) -> Iterator[bytes]:
    """The data with only its best features. A table keeps whole columns, each ranked by its best feature."""
    with tempfile.TemporaryFile() as copy:  # a pipe cannot be read again

        def opened(spec: DataSpec) -> Source:
            return Source(spec.train, spec.encoding, copy)

        config, draft = drafted(path, overrides, jobs, opened)
        dataset, schema = draft.dataset, draft.dataset.schema
        selector = config.axis("selector")[0]
        if "transform" in config.quiet_keys and SELECTORS[selector].uses == "data":
            # Only weights need a common scale, and centring would change what chi-square counts.
            config = replace(config, stated=config.stated | {"transform": ["none"]})
        if draft.cells or config.axis("transform") != ["none"]:
            note(draft.in_words(config))
        entries = expand(config, len(dataset.classes))
        if len(entries) > 1:
            raise InputError("--set: select makes one selection; give single values, not lists")
        arm = entries[0].shown
        seed = Split().seed(arm.seed)
        rows = TrainingRows(None, seed, partial(search_splits, Folds(dataset.y, dataset.classes, 0), None, seed))
        arms = [arm if isinstance(schema, IdSchema) else replace(arm, keep="100%")]
        with threadpool_limits(1, "blas"):
            preparation, training = prepare(dataset, arm, rows)
            fit_full_models([fitter := Fitter(training, arms)])
            if any(step.expands for step in preparation.steps):
                raise InputError("--set transform: select keeps the file's own features; use no bins or products")
            if isinstance(schema, IdSchema):
                ids = schema.ids[training.occurring[fitter.kept(arm)]]
            else:
                owners = np.searchsorted(schema.spans, training.occurring[fitter.order(arm)], side="right") - 1
        if isinstance(schema, IdSchema):
            copy.seek(0)
            yield from libsvm.keeping(Source(copy, draft.spec.encoding), schema.format, ids, jobs)
        else:
            assert draft.cells is not None
            yield from draft.cells.written(_best_columns(arm, [schema.fields[i].name for i in owners]) | {schema.label})


def _best_columns(arm: Arm, best_first: list[str]) -> set[str]:
    columns = list(dict.fromkeys(best_first))
    return set(columns[: count_of(arm.keep, len(columns))])


@dataclass
class Scorecard:
    """How the predictions so far compare with the labels, where the data has them."""

    classes: list[str]
    rows: int = 0
    correct: int = 0
    squared_error: float = 0.0
    unseen: frozenset[str] = frozenset()

    def add(self, truth: Array, predicted: Array) -> None:
        if self.classes:
            y = labels.encode(truth, self.classes)
            self.correct += int((y == predicted).sum())
            if len(self.unseen) < 10:
                self.unseen |= set(map(labels.spelled, np.unique(truth[y < 0])[:10].tolist()))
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


def predict(pipeline: Pipeline, source: Source, scorecard: Scorecard, jobs: int) -> Iterator[Table]:
    """A table for each block of rows, so that memory does not grow with the input."""
    names, rows_seen = np.array(pipeline.classes, object), 0
    for rows in pipeline.schema.read(source, False, jobs):
        if not rows.X.shape[0]:
            continue
        rows_seen += rows.X.shape[0]
        predicted, P = pipeline.predict(rows.X)
        if rows.labels is not None:
            scorecard.add(rows.labels, predicted)
        if P is None:
            yield Table({"prediction": predicted})
        else:
            by_class = {f"p({label})": column for label, column in zip(pipeline.classes, P.T)}
            yield Table({"prediction": names[predicted].tolist()} | by_class)
    if not rows_seen:
        raise InputError(f"{source.name}:1: there are no rows to predict; check the path")
