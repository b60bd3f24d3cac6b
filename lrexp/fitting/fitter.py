"""Fits arms on training rows, doing shared work once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lrexp.arm import Arm, count_of, keys_of
from lrexp.fitting.pipeline import Predictor
from lrexp.matrix import Array
from lrexp.models.decision import cost_matrix, decision_matrix
from lrexp.models.model import Model
from lrexp.models.registry import Request, fit_models
from lrexp.selectors.ranking import best_first
from lrexp.selectors.registry import SELECTORS
from lrexp.selectors.searches import Search
from lrexp.selectors.training import Training, combined

ModelKey = tuple[Arm, bytes | None]  # a full model's settings, and the columns if not all


def ranking_of(arm: Arm) -> tuple[Any, ...]:
    """The same for arms that put the features in the same order."""
    selector = SELECTORS[arm.score]
    model = () if selector.uses == "data" else selector.model_keys
    return arm.score, arm.combine, *(getattr(arm, key) for key in (*keys_of("prepare"), *model))


class Fitter:
    """For one set of training rows. Features are numbered among those that occur there, except in a Predictor."""

    def __init__(self, training: Training, arms: Sequence[Arm]) -> None:
        self.training, self.arms = training, arms
        self.models: dict[ModelKey, Model] = {}
        self._data_scores: dict[str, Array] = {}
        self._orders: dict[Any, Array] = {}

    def full_requests(self) -> dict[ModelKey, Request]:
        needing = (arm for arm in self.arms if not arm.refit or SELECTORS[arm.score].uses == "weights")
        return {(arm.full_model(), None): Request(arm, self.training, self.training.occurring) for arm in needing}

    def refit_requests(self) -> dict[ModelKey, Request]:
        requests = {self._key(arm): arm for arm in self.arms}  # selectors often choose alike
        self.training.release()
        occurring = self.training.occurring
        return {key: Request(arm, self.training, occurring[self.kept(arm)]) for key, arm in requests.items()}

    def _key(self, arm: Arm) -> ModelKey:
        kept = self.kept(arm)
        return arm.full_model(), kept.tobytes() if arm.refit and len(kept) < len(self.training.occurring) else None

    def scores(self, name: str, arm: Arm) -> Array:
        """(features, classes), or one column."""
        selector = SELECTORS[name]
        if selector.uses == "weights":
            return selector.function(self.training, self.models[arm.full_model(), None].class_coefficients[:-1])
        if name not in self._data_scores:
            self._data_scores[name] = selector.function(self.training)
        return self._data_scores[name]

    def order(self, arm: Arm) -> Array:
        """All features, the best first."""
        key, selector = ranking_of(arm), SELECTORS[arm.score]
        if key not in self._orders and selector.uses == "fits":
            counts = [self._count(other) for other in self.arms if other.selector == arm.selector]
            self._orders[key] = selector.function(Search(self.training, arm, min(counts), max(counts)))
        elif key not in self._orders:
            self._orders[key] = best_first(self._overall(arm))
        return self._orders[key]

    def kept(self, arm: Arm) -> Array:
        if not arm.selects:
            return np.arange(len(self.training.occurring))
        if arm.threshold is not None:
            return np.flatnonzero(self._overall(arm) >= arm.threshold)
        return np.sort(self.order(arm)[: self._count(arm)])

    def predictor(self, arm: Arm) -> Predictor:
        model, kept = self.models[self._key(arm)], self.kept(arm)
        if arm.refit is False:
            model = replace(model, coefficients=model.coefficients[np.append(kept, -1)])
        return predictor_of(arm, self.training, model, self.training.occurring[kept])

    def _count(self, arm: Arm) -> int:
        return count_of(arm.keep, len(self.training.occurring))

    def _overall(self, arm: Arm) -> Array:
        return combined(self.scores(arm.score, arm), self.training.y, arm.combine)


def predictor_of(arm: Arm, training: Training, model: Model, columns: Array) -> Predictor:
    if arm.decision in (None, "argmax") or model.priors is None:
        return Predictor(model, columns, None)
    shares, costs = training.class_sizes / len(training.y), cost_matrix(arm.costs or (), training.classes)
    return Predictor(model, columns, decision_matrix(arm.decision, model.priors, shares, costs))


def fit_full_models(fitters: Sequence[Fitter]) -> None:
    """Those that selectors need, or that are arms themselves."""
    _fit(fitters, Fitter.full_requests)


def fit_arms(fitters: Sequence[Fitter]) -> None:
    fit_full_models(fitters)
    _fit(fitters, Fitter.refit_requests)


def _fit(fitters: Sequence[Fitter], requests: Callable[[Fitter], dict[ModelKey, Request]]) -> None:
    wanted = [(f, key, request) for f in fitters for key, request in requests(f).items() if key not in f.models]
    for (fitter, key, _), model in zip(wanted, fit_models([request for _, _, request in wanted])):
        fitter.models[key] = model
