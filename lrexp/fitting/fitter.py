"""Fits arms on one split's training rows, doing shared work once.

Held-out rows are never given to this class, so nothing here can learn from them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lrexp import matrix
from lrexp.config.grid import Arm
from lrexp.data.dataset import Dataset
from lrexp.engine.sgd import Schedule
from lrexp.errors import InputError
from lrexp.evaluation.splitters import Folds, Split
from lrexp.experiment.refitter import Refitter
from lrexp.fitting.pipeline import Predictor
from lrexp.matrix import Array
from lrexp.models.decision import Costs, cost_matrix, decision_matrix
from lrexp.models.fitting import Fitter
from lrexp.models.imbalance import row_weights
from lrexp.models.model import Model
from lrexp.models.settings import Settings
from lrexp.selectors.ranking import best_first
from lrexp.selectors.scores import DATA_SCORES, WEIGHT_SCORES
from lrexp.selectors.searches import SEARCHES, Search
from lrexp.selectors.training import Training, combined
from lrexp.transforms.preparation import Preparation


@dataclass(frozen=True)
class Protocol:
    """What all arms of a data set share."""

    folds: Folds
    metric: str
    sgd: Schedule
    costs: Costs | None


class Workbench:
    """Columns are numbered among the features that occur in the training rows, except in a Predictor."""

    def __init__(self, dataset: Dataset, rows: Array, split: Split, protocol: Protocol, arms: Sequence[Arm]) -> None:
        self._protocol, self._arms = protocol, arms
        X = dataset.X if len(rows) == len(dataset.y) else matrix.take_rows(dataset.X, rows)
        self.preparation, X = Preparation.fit(arms[0].transform, dataset.schema, X)
        self.width = X.shape[1]
        self.occurring = matrix.occurring_columns(X)
        if not len(self.occurring):
            raise InputError(f"{dataset.name}: every feature is 0 in some split's training rows; check the data")
        groups = None if dataset.groups is None else dataset.groups[rows]
        seed = (protocol.folds.seed, *split.key)
        self.training = Training(
            matrix.without_empty_columns(X, self.occurring), dataset.y[rows], dataset.classes, groups, seed
        )
        self._data_scores: dict[str, Array] = {}
        self._orders: dict[Any, Array] = {}
        self._refitter = Refitter(self.training)
        self._same_size: dict[Any, list[Arm]] = {}
        for arm in arms:
            self._same_size.setdefault(_size_key(arm), []).append(arm)

    def full_model(self, arm: Arm) -> Model:
        return self._refitter.on_all_columns(self._settings(arm))

    def adopt(self, arm: Arm, full_model: Model) -> None:
        """Use a model that was already fitted on these rows."""
        self._refitter.adopt(self._settings(arm), full_model)

    def scores(self, name: str, arm: Arm) -> Array:
        """(features, classes), or one column."""
        if name in WEIGHT_SCORES:
            return WEIGHT_SCORES[name](self.training, self.full_model(arm).class_coefficients[:-1])
        if name not in self._data_scores:
            self._data_scores[name] = DATA_SCORES[name](self.training)
        return self._data_scores[name]

    def order(self, arm: Arm) -> Array:
        """All columns, the best first."""
        key = arm.ranking()
        if key not in self._orders:
            if arm.score in SEARCHES:
                self._orders[key] = SEARCHES[arm.score](self._search(arm))
            else:
                self._orders[key] = best_first(self._overall(arm))
        return self._orders[key]

    def kept(self, arm: Arm) -> Array:
        if arm.selector == "none":
            return np.arange(len(self.occurring))
        if arm.threshold is not None:
            return np.flatnonzero(self._overall(arm) >= arm.threshold)
        return np.sort(self.order(arm)[: arm.count_to_keep(len(self.occurring))])

    def predictor(self, arm: Arm, kept: Array) -> Predictor:
        if len(kept) == len(self.occurring) or not arm.refit:
            model = self.full_model(arm)
            if len(kept) < len(self.occurring):
                model = replace(model, coefficients=model.coefficients[np.append(kept, -1)])
        else:
            alike = self._same_size[_size_key(arm)]
            self._refitter.begin_size(_size_key(arm), lambda: map(self.kept, alike) if len(alike) > 1 else [kept])
            model = self._refitter.on_columns(self._settings(arm), kept, (arm.score, arm.combine))
        decision = None
        if arm.decision and arm.decision != "argmax" and model.priors is not None:
            shares = self.training.class_sizes / len(self.training.y)
            costs = cost_matrix(self._protocol.costs or (), self.training.classes)
            decision = decision_matrix(arm.decision, model.priors, shares, costs)
        return Predictor(model, self.occurring[kept], decision)

    def _overall(self, arm: Arm) -> Array:
        return combined(self.scores(arm.score, arm), self.training.y, arm.combine)

    def _search(self, arm: Arm) -> Search:
        training, settings = self.training, self._settings(arm)
        counts = [other.count_to_keep(len(self.occurring)) for other in self._arms if other.selector == arm.selector]
        return Search(
            training,
            lambda X, y, start: Fitter(X, y, training.classes).fit(settings, start),
            row_weights(arm.reweight, training.y, training.classes),
            arm.bias is not False,
            arm.combine,
            min(counts),
            max(counts),
        )

    def _settings(self, arm: Arm) -> Settings:
        return arm.settings(self._protocol.sgd, self._protocol.folds.seed)


def _size_key(arm: Arm) -> Arm:
    """The same for arms that differ only in strength."""
    return replace(arm, C=None, alpha=None, decision=None)
