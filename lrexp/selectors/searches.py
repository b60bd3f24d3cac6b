"""Selectors that go step by step: along the L1 path, forwards, backwards, and by least redundancy."""

import math
from collections.abc import Callable

import numpy as np

from lrexp import matrix
from lrexp.engine.l1 import L1Path
from lrexp.engine.losses import for_classes
from lrexp.engine.problem import Problem
from lrexp.matrix import Array, Matrix
from lrexp.models.model import Model
from lrexp.models.registry import MODELS, Request, Sample, fit_models
from lrexp.selectors.ranking import best_first
from lrexp.selectors.registry import selector
from lrexp.selectors.scores import f_test, information
from lrexp.selectors.search import Search, Selection, Tests, placed
from lrexp.selectors.weights import absolute_weight, scaled_weight
from lrexp.streams import Stream

ONE_AT_A_TIME = 64  # with more units in the model, a step moves a tenth of them
_INNER_ROWS = 20_000
_PATH_STEPS, _PATH_RATIO = 60, 0.85
_MRMR_STEPS = 200


@selector("l1", uses="fits", model_keys=("bias", "reweight"))
def l1(search: Search) -> Selection:
    """By order of entry as the L1 penalty falls."""
    training, units = search.training, search.training.units
    loss = for_classes(training.y, search.weights, len(training.classes))
    path = L1Path(Problem(training.X, loss, search.arm.bias is not False))

    def largest(values: Array) -> Array:
        return units.reduced(np.maximum, np.abs(values[:-1]).max(axis=1))

    pull, order, waiting = largest(path.gradient), np.empty(0, np.int64), units.is_free.copy()
    strength = pull.max()
    for _ in range(_PATH_STEPS if strength else 0):
        strength *= _PATH_RATIO
        entered = np.flatnonzero(waiting & (largest(path.solve(strength, tolerance=1e-5).coefficients) > 0))
        # Within a step, the feature whose gradient was nearest the penalty entered first.
        order = np.append(order, entered[best_first(pull[entered])])
        waiting[entered], pull = False, largest(path.gradient)
        if len(order) >= search.most:
            break
    rest = np.flatnonzero(waiting)
    return Selection(np.append(order, rest[best_first(pull[rest])]))


@selector("mrmr", uses="fits", model_keys=(), needs_classes=True)
def mrmr(search: Search) -> Selection:
    """Peng, Long and Ding 2005: information about the class, less the mean information about those chosen."""
    training, units = search.training, search.training.units
    merit = relevance = information(training, training.y, len(training.classes))[0]
    redundancy, chosen, waiting = np.zeros(len(units)), units.forced.tolist(), units.free
    waiting = waiting[best_first(f_test.function(training).merit()[waiting])]  # the earlier wins a tie
    for count in range(1, len(chosen) + min(search.most, _MRMR_STEPS) + 1):
        if count > len(chosen):
            chosen.append(waiting[best_first(merit[waiting])[0]])
            waiting = waiting[waiting != chosen[-1]]
        redundancy += information(training, *training.bins.labels(chosen[count - 1]))[0]
        merit = relevance - redundancy / count
    order = np.array(chosen[len(units.forced) :], np.int64)
    return Selection(np.append(order, waiting[best_first(merit[waiting])]))


class _Stepper:
    """Fits the arm's model on sets of free units."""

    def __init__(self, search: Search) -> None:
        self.search, self.training = search, search.training
        self.shortlist = 5 if len(self.training.y) <= 10_000 else 2  # on many rows tests are sharp, and fits dear
        self._latest: tuple[Array, Array] | None = None
        self._splits: list[tuple[Array, Array]] = []

    def _start(self, features: Array) -> Array | None:
        has_weights = MODELS[self.search.arm.model].has_weights
        return placed(*self._latest, features) if self._latest and has_weights else None

    def fit(self, units: Array) -> tuple[Model, Matrix]:
        features = self.search.features(units)
        sample = Sample(self.search.columns(features), self.training.y, self.training.classes)
        model = fit_models([Request(self.search.arm, sample, None, self._start(features))])[0]
        self._latest = model.coefficients, features
        return model, sample.matrix

    def tests(self, units: Array, with_weights: bool = False) -> Tests:
        y, weights, classes = self.training.y, self.search.weights, len(self.training.classes)
        W = np.zeros((len(self.search.features(units)), classes if classes > 2 else 1))
        if len(W):
            model, X = self.fit(units)
            expected, W = model.expected(model.scores(X)), model.class_coefficients[:-1] if with_weights else W
        else:
            expected = np.tile(np.bincount(y, weights) / weights.sum() if classes else y.mean(), (len(y), 1))
        if not classes:
            scale = 1 / max(np.mean((y - expected[:, 0]) ** 2), 1e-300)
            return Tests(self.search, units, W, scale * (y[:, None] - expected), scale * weights, 0)
        residuals = weights[:, None] * ((y[:, None] == np.arange(classes)) - expected)[:, classes == 2 :]
        return Tests(self.search, units, W, residuals, weights * (np.mean(expected * (1 - expected), axis=1) + 1e-9), 0)

    def least_inner_loss(self, options: list[Array]) -> int:
        """Which set of units has the least held-out log loss, or squared error, in inner folds."""
        if len(options) == 1:
            return 0
        y, classes, features = self.training.y, self.training.classes, list(map(self.search.features, options))
        union = np.unique(np.concatenate(features))
        X, losses = self.search.columns(union), np.zeros(len(options))
        samples = [(Sample(X, y, classes, rows), held_out) for rows, held_out in self._inner_splits()]
        arm, places = self.search.arm, [np.searchsorted(union, own) for own in features]
        requests = [Request(arm, s, at, self._start(own)) for s, _ in samples for at, own in zip(places, features)]
        models = iter(fit_models(requests))
        for _, held_out in samples:
            test, truth = matrix.take_rows(X, held_out), y[held_out]
            for index, (at, model) in enumerate(zip(places, models)):
                expected = model.expected(model.scores(test, at))
                if classes:
                    row_losses = -np.log(expected[np.arange(len(truth)), truth].clip(1e-15))
                else:
                    row_losses = (expected[:, 0] - truth) ** 2
                losses[index] += self.search.weights[held_out] @ row_losses
        return int(losses.argmin())

    def _inner_splits(self) -> list[tuple[Array, Array]]:
        if not self._splits:
            training, rows = self.training, len(self.training.y)
            used = Stream.SEARCH_ROWS.generator(training.seed).random(rows) < _INNER_ROWS / rows
            if training.classes:  # a rare class cannot spare any rows
                used |= training.class_sizes[training.y] < rows / 100
            self._splits = [(train[used[train]], out[used[out]]) for train, out in training.inner_splits()]
        return self._splits

    def by_weight(self, score: Callable[..., object], units: Array) -> Array:
        """The places of the units, by a weight score of their model."""
        weights = self.fit(units)[0].class_coefficients[:-1]
        spread = np.zeros((len(self.training.occurring), weights.shape[1]))
        spread[self.search.features(units)] = weights
        shares = self.training.class_shares(self.search.arm.combine)
        return best_first(score(self.training, spread).merit(shares)[units])  # type: ignore[attr-defined]

    def eliminate(self, rank: Callable[[Array], Array]) -> Selection:
        kept, dropped = self.training.units.free, np.empty(0, np.int64)
        while len(kept) > 1:
            order = rank(kept)
            size = len(kept) - 1 if len(kept) <= ONE_AT_A_TIME else max(len(kept) * 9 // 10, ONE_AT_A_TIME)
            if size <= self.search.fewest:
                return Selection(np.append(kept[order], dropped))
            kept, dropped = kept[np.sort(order[:size])], np.append(kept[order[size:]], dropped)
        return Selection(np.append(kept, dropped))


@selector("rfe", uses="fits", keys=("combine",), needs_weights=True)
def rfe(search: Search) -> Selection:
    """Refit, drop the smallest |w|, and repeat."""
    stepper = _Stepper(search)
    return stepper.eliminate(lambda kept: stepper.by_weight(absolute_weight.function, kept))


@selector("backward", uses="fits", keys=("combine",), needs_weights=True, needs_folds=True)
def backward(search: Search) -> Selection:
    """Drop the unit that inner cross-validation misses least, among those with the weakest Wald tests."""
    stepper, degrees = _Stepper(search), search.training.units.degrees

    def rank(kept: Array) -> Array:
        tests = stepper.tests(kept, with_weights=True) if len(kept) <= ONE_AT_A_TIME else None
        if not (tests and tests.is_affordable):  # the Wald test as if the features were uncorrelated
            return stepper.by_weight(scaled_weight.function, kept)
        order = best_first((tests.gains(kept) - degrees)[kept])
        weakest = order[::-1][: stepper.shortlist]
        dropped = weakest[stepper.least_inner_loss([np.delete(kept, place) for place in weakest])]
        return np.append(order[order != dropped], dropped)

    return stepper.eliminate(rank)


@selector("forward", uses="fits", needs_folds=True)
def forward(search: Search) -> Selection:
    """Add the unit that inner cross-validation likes best, among those with the strongest score tests."""
    stepper, chosen = _Stepper(search), np.empty(0, np.int64)
    while True:
        tests = stepper.tests(chosen)
        added = tests.waiting[: math.ceil(len(chosen) / 10) if len(chosen) >= ONE_AT_A_TIME else 1]
        if len(chosen) < ONE_AT_A_TIME and tests.is_affordable and len(pool := tests.pool):
            pool = pool[best_first((tests.gains(chosen) - search.training.units.degrees)[pool])][: stepper.shortlist]
            added = pool[[stepper.least_inner_loss([np.append(chosen, unit) for unit in pool])]]
        chosen = np.append(chosen, added)
        if len(chosen) >= search.most:
            return Selection(np.append(chosen, tests.waiting[~np.isin(tests.waiting, added)]))
