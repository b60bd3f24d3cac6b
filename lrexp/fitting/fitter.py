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
from lrexp.selectors.merit import Scores
from lrexp.selectors.ranking import best_first
from lrexp.selectors.registry import SELECTORS
from lrexp.selectors.scores import f_test
from lrexp.selectors.search import Search, Selection
from lrexp.selectors.training import Training

ModelKey = tuple[Arm, bytes | None]  # a full model's settings, and the columns if not all


def ranking_of(arm: Arm) -> tuple[Any, ...]:
    """The same for arms that put the features in the same order."""
    selector = SELECTORS[arm.score]
    model = () if selector.uses == "data" else selector.model_keys
    return arm.score, arm.combine, *(getattr(arm, key) for key in (*keys_of("prepare"), *model))


def _as_bits(features: Array) -> bytes:
    return np.packbits(np.bincount(features)).tobytes()


class Fitter:
    """For one set of training rows. Features are numbered among those that occur there, except in a Predictor."""

    def __init__(self, training: Training, arms: Sequence[Arm]) -> None:
        self.training, self.arms = training, arms
        self.models: dict[ModelKey, Model] = {}
        self._data_scores: dict[str, Scores] = {}
        self._selections: dict[Any, Selection] = {}
        self._kept: dict[Arm, Array] = {}
        self._keys: dict[Arm, ModelKey] = {}

    def full_requests(self) -> dict[ModelKey, Request]:
        needing = (arm for arm in self.arms if not arm.refit or SELECTORS[arm.score].uses == "weights")
        return {(arm.full_model(), None): Request(arm, self.training, self.training.occurring) for arm in needing}

    def refit_requests(self) -> dict[ModelKey, Request]:
        requests = {self._key(arm): arm for arm in self.arms}  # selectors often choose alike
        self.training.release()
        occurring = self.training.occurring.astype(np.int32)
        return {key: Request(arm, self.training, occurring[self.kept(arm)]) for key, arm in requests.items()}

    def _key(self, arm: Arm) -> ModelKey:
        if arm not in self._keys:
            kept = self.kept(arm)
            is_part = arm.refit and len(kept) < len(self.training.occurring)
            self._keys[arm] = arm.full_model(), _as_bits(kept) if is_part else None
        return self._keys[arm]

    def scores(self, name: str, arm: Arm) -> Scores:
        selector = SELECTORS[name]
        if selector.uses == "weights":
            return selector.function(self.training, self.models[arm.full_model(), None].class_coefficients[:-1])
        if name not in self._data_scores:
            found, units = selector.function(self.training), self.training.units
            self._data_scores[name] = found if isinstance(found, Scores) else Scores(units.reduced(np.maximum, found))
        return self._data_scores[name]

    def selection(self, arm: Arm) -> Selection:
        key, selector, free = ranking_of(arm), SELECTORS[arm.score], self.training.units.free
        if key not in self._selections:
            sizes = {other.keep for other in self.arms if other.selector == arm.selector}
            counts = [count_of(size, len(free)) for size in sizes]
            if selector.uses == "fits":
                self._selections[key] = selector.function(Search(self.training, arm, min(counts), max(counts)))
            else:
                order = best_first(self._merit(arm)[free], lambda: self.scores(f_test.name, arm).merit()[free], counts)
                self._selections[key] = Selection(free[order].astype(np.int32))
        return self._selections[key]

    def chosen(self, arm: Arm) -> Array:
        """The arm's units: those that are always kept, and then the best first."""
        units = self.training.units
        if not arm.selects:
            return np.arange(len(units))
        count = count_of(arm.keep, len(units.free))
        if arm.threshold is not None:
            count = int(np.count_nonzero(self._merit(arm)[units.free] >= arm.threshold))
        return np.append(units.forced, self.selection(arm).best(count))

    def kept(self, arm: Arm) -> Array:
        """The arm's features, ascending."""
        if arm not in self._kept:
            self._kept[arm] = np.sort(self.training.units.features(self.chosen(arm)).astype(np.int32))
        return self._kept[arm]

    def predictor(self, arm: Arm) -> Predictor:
        model, kept = self.models[self._key(arm)], self.kept(arm)
        if arm.refit is False:
            model = replace(model, coefficients=model.coefficients[np.append(kept, -1)])
        return predictor_of(arm, self.training, model, self.training.occurring[kept])

    def predicts_as(self, arm: Arm) -> tuple[Any, ...]:
        """The same for arms whose predictors are."""
        return self._key(arm), arm.refit is False and _as_bits(self.kept(arm)), arm.decision

    def converged(self, arm: Arm) -> str:
        """A selection by weights that did not converge is no sounder than they are."""
        own = self.models[self._key(arm)].converged
        by_weights = arm.selects and SELECTORS[arm.score].uses == "weights"
        return "no" if by_weights and self.models[arm.full_model(), None].converged == "no" else own

    def _merit(self, arm: Arm) -> Array:
        return self.scores(arm.score, arm).merit(self.training.class_shares(arm.combine))


def predictor_of(arm: Arm, training: Training, model: Model, columns: Array) -> Predictor:
    if model.priors is None:
        return Predictor(model, columns, None)
    shares, decision = training.class_sizes / len(training.y), None
    if arm.decision not in (None, "argmax"):
        decision = decision_matrix(arm.decision, model.priors, shares, cost_matrix(arm.costs or (), training.classes))
    is_shifted = np.abs(shares - model.priors).max() > 1e-12
    return Predictor(model, columns, decision, shares / model.priors if is_shifted else None)


def fit_full_models(fitters: Sequence[Fitter]) -> None:
    """Those that selectors need, or that are arms themselves."""
    _fit(fitters, Fitter.full_requests)


def refit(fitters: Sequence[Fitter]) -> None:
    """On the features that each arm chooses, once the full models are there."""
    _fit(fitters, Fitter.refit_requests)


def _fit(fitters: Sequence[Fitter], requests: Callable[[Fitter], dict[ModelKey, Request]]) -> None:
    wanted = [(f, key, request) for f in fitters for key, request in requests(f).items() if key not in f.models]
    for (fitter, key, _), model in zip(wanted, fit_models([request for _, _, request in wanted])):
        fitter.models[key] = model
