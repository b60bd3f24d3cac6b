"""A fitted pipeline, from a file's columns to predictions."""

from dataclasses import dataclass

from lrexp.data.dataset import Schema
from lrexp.matrix import Array, Matrix
from lrexp.models.model import Model
from lrexp.transforms.layout import Layout
from lrexp.transforms.preparation import Preparation


@dataclass
class Predictor:
    """A model, the prepared features that it reads, and its decision rule."""

    model: Model
    columns: Array
    decision: Array | None  # from `decision_matrix`
    correction: Array | None = None  # each class's share of the rows over its share as trained, if they differ

    def predict(self, X: Matrix) -> tuple[Array, Array | None]:
        """Class numbers and probabilities, or real predictions and None."""
        Z = self.model.scores(X, self.columns)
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
