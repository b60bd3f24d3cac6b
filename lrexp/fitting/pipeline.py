"""A fitted pipeline, from a file's columns to predictions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lrexp.data.dataset import Schema
from lrexp.engine.passes import scores
from lrexp.matrix import Array, Matrix
from lrexp.models.model import Model
from lrexp.transforms.layout import Layout
from lrexp.transforms.preparation import Preparation

_SHARED_OUTPUTS = 8


@dataclass
class Predictor:
    """A model, the prepared features that it reads, and its decision rule."""

    model: Model
    columns: Array
    decision: Array | None  # from `decision_matrix`
    correction: Array | None = None  # each class's share of the rows over its share as trained, if they differ

    def predict(self, X: Matrix) -> tuple[Array, Array | None]:
        """Class numbers and probabilities, or real predictions and None."""
        return self.from_scores(self.model.scores(X, self.columns))

    def from_scores(self, Z: Array) -> tuple[Array, Array | None]:
        expected = self.model.expected(Z)
        if self.model.priors is None:
            return expected[:, 0], None
        if self.decision is None:
            predicted = self.model.likeliest(Z, expected)
        else:
            predicted = (expected @ self.decision).argmin(axis=1)
        if self.correction is not None:  # reweighting and resampling move the decision, but not the probabilities
            expected *= self.correction
            expected /= expected.sum(axis=1, keepdims=True)
        return predicted, expected


def predict_together(predictors: list[Predictor], X: Matrix) -> Iterator[tuple[Array, Array | None]]:
    """As each would alone, but they share passes over X. All are of one kind."""
    first = predictors[0].model
    if first.kernel is not None or (size := _SHARED_OUTPUTS // first.coefficients.shape[1]) < 2:
        yield from (predictor.predict(X) for predictor in predictors)
        return
    for some in (predictors[start : start + size] for start in range(0, len(predictors), size)):
        Z = scores(X, np.vstack([each.model.spread(X.shape[1], each.columns).T for each in some]))
        yield from (each.from_scores(own.T) for each, own in zip(some, np.split(Z, len(some))))


@dataclass
class Pipeline:
    schema: Schema
    classes: list[str]
    preparation: Preparation
    predictor: Predictor

    def predict(self, X: Matrix) -> tuple[Array, Array | None]:
        return self.predictor.predict(self.preparation.apply(self.schema, X))

    @property
    def inputs(self) -> list[int]:
        """The columns of a file that the model needs."""
        return Layout.of(self.schema, self.preparation.steps).inputs_of(self.predictor.columns)
