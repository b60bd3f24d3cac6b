"""`lrexp.load`: a saved model for Python callers."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from lrexp.data.spec import DataSpec, InMemory
from lrexp.errors import InputError
from lrexp.filters import predictions
from lrexp.fitting.pipeline import Pipeline
from lrexp.matrix import Array
from lrexp.storage import model_file
from lrexp.threads import available_cores
from lrexp.transforms.layout import Layout


class SavedModel:
    """Its methods take a data file's path, a data frame, or an array like the training data."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    @property
    def classes(self) -> list[str]:
        """In the order of `predict_proba`'s columns; empty for a regression."""
        return list(self._pipeline.classes)

    @property
    def columns(self) -> list[str]:
        """Those of the input that it needs."""
        names = Layout(self._pipeline.schema).input_names
        return [names[place] for place in self._pipeline.inputs]

    def predict(self, data: Any) -> Array:
        """Labels, as numbers if all classes are numbers; or the values of a regression."""
        predicted = self._results(data, 1)
        return _as_labels(self.classes)[predicted] if self.classes else predicted

    def predict_proba(self, data: Any) -> Array:
        if not self.classes:
            raise InputError("this model is a regression, and has no probabilities; use `predict`")
        return self._results(data, 2)

    def _results(self, data: Any, place: int) -> Array:
        spec = DataSpec(os.fspath(data) if isinstance(data, str | os.PathLike) else InMemory(data))
        return np.concatenate(
            [np.asarray(block[place]) for block in predictions(self._pipeline, spec, available_cores())]
        )

    def __repr__(self) -> str:
        return f"<lrexp model of {len(self.columns):,} columns>"


def _as_labels(classes: list[str]) -> Array:
    if sorted(map(str.lower, classes)) == ["false", "true"]:
        return np.array([label.lower() == "true" for label in classes])
    for kind in (np.int64, float):
        try:
            return np.array(classes).astype(kind)
        except (ValueError, OverflowError):
            continue
    return np.array(classes, object)


def load(path: str | os.PathLike[str]) -> SavedModel:
    """A run's model.npz, or the folder that holds it."""
    return SavedModel(model_file.load(Path(path)))
