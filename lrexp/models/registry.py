"""Every model is one record here. No other file knows a model's name."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lrexp import matrix
from lrexp.arm import Arm
from lrexp.cached import cached
from lrexp.matrix import Array, Matrix
from lrexp.models.model import Model

CLASSIFIER_KEYS = ("reweight", "resample", "decision")


@dataclass(eq=False)
class Sample:
    """The training rows of a matrix that other samples may share. They are copied only on demand."""

    matrix: Matrix
    targets: Array  # of all its rows
    classes: list[str]  # empty for a real target
    rows: Array | None = None  # ascending; None for all

    @cached
    def y(self) -> Array:
        return self.targets if self.rows is None else self.targets[self.rows]

    def spread(self, values: Array) -> Array:
        """From a value for each training row to one for each row of the matrix, with 0 in the others."""
        if self.rows is None:
            return values
        spread = np.zeros(len(self.targets), values.dtype)
        spread[self.rows] = values
        return spread

    def sliced(self, columns: Array | None) -> Matrix:
        return self._copy if columns is None else matrix.take_columns(self._copy, columns)

    @cached
    def _copy(self) -> Matrix:
        return self.matrix if self.rows is None else matrix.take_rows(self.matrix, self.rows)

    def release(self) -> None:
        vars(self).pop("_copy", None)


@dataclass(eq=False)
class Request:
    arm: Arm
    sample: Sample
    columns: Array | None = None  # None for all
    start: Array | None = None  # coefficients that may be near the answer


Fit = Callable[[list[Request]], list[Model]]


@dataclass
class Uncertainty:
    """Of a model's coefficients, taken output by output with each one's bias last."""

    covariance: Array
    undetermined: Array  # (coefficients, directions) in which nothing fixes them
    scale: Array  # (coefficients, directions) of like length in all directions
    degrees: float  # of freedom


@dataclass(frozen=True)
class ModelKind:
    fit: Fit  # gets many requests at once, so that they can share work
    keys: tuple[str, ...]  # those of an arm's model and decision keys that it heeds
    for_classes: bool = True
    has_weights: bool = True  # one for each feature
    shares_passes: Callable[[Arm], bool] = lambda arm: False  # whether several splits' fits are cheaper together
    uncertainty: Callable[[Request, Model, Array | None], Uncertainty | None] | None = None  # given the rows' groups


MODELS: dict[str, ModelKind] = {}


def one_by_one(fit: Callable[[Request], Model]) -> Fit:
    def fit_each(requests: list[Request]) -> list[Model]:
        models = []
        for request, following in zip(requests, [*requests[1:], None]):
            models.append(fit(request))
            if following and following.sample is not request.sample:
                request.sample.release()
        return models

    return fit_each


def fit_models(requests: list[Request]) -> list[Model]:
    models: dict[Request, Model] = {}
    for name in dict.fromkeys(request.arm.model for request in requests):
        own = [request for request in requests if request.arm.model == name]
        models.update(zip(own, MODELS[name].fit(own)))
    return [models[request] for request in requests]
