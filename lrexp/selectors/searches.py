"""Selectors that fit many models. Each returns all features in order, best first.

The steps that a search takes never depend on `keep`, which only says where it may stop. So one
search serves every `keep`, and gives each the features that it would get alone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrexp import matrix
from lrexp.arm import Arm
from lrexp.engine.gram import gram, inverse_root
from lrexp.engine.l1 import L1Path
from lrexp.engine.losses import for_classes
from lrexp.engine.problem import Problem
from lrexp.matrix import Array, Matrix
from lrexp.models.imbalance import row_weights
from lrexp.models.model import Model
from lrexp.models.registry import Request, Sample, fit_models
from lrexp.selectors.ranking import best_first
from lrexp.selectors.registry import selector
from lrexp.selectors.training import Training, combined
from lrexp.streams import Stream

ONE_AT_A_TIME = 64  # with more features in the model, a step moves a tenth of them
_INNER_ROWS = 20_000
_POOL = 60  # candidates that get the exact score test
_PATH_STEPS, _PATH_RATIO = 60, 0.85


@dataclass
class Search:
    training: Training
    arm: Arm
    fewest: int  # the smallest and largest `keep`
    most: int

    @cached_property
    def weights(self) -> Array:
        return row_weights(self.arm.reweight, self.training.y, self.training.classes)

    def fit(self, X: Matrix, y: Array, start: Array | None) -> Model:
        return fit_models([Request(self.arm, Sample(X, y, self.training.classes), None, start)])[0]

    def columns(self, chosen: Array) -> Matrix:
        X = self.training.X
        return self._by_column[:, chosen].tocsr() if matrix.is_sparse(X) else X.take(chosen, axis=1)

    def importance(self, per_class: Array) -> Array:
        return combined(np.abs(per_class), self.training.y, self.arm.combine)

    def errors(self, expected: Array) -> tuple[Array, Array]:
        """Weighted residuals (rows, outputs), and one curvature a row."""
        y = self.training.y
        if not self.training.classes:
            return y[:, None] - expected, self.weights
        residuals = (y[:, None] == np.arange(expected.shape[1])) - expected
        curvature = np.mean(expected * (1 - expected), axis=1) + 1e-9
        return self.weights[:, None] * residuals[:, expected.shape[1] == 2 :], self.weights * curvature

    def least_inner_loss(self, options: list[Array], starts: list[Array | None]) -> int:
        """Which set of columns has the least held-out log loss, or squared error, in inner folds."""
        if len(options) == 1:
            return 0
        y, union = self.training.y, np.unique(np.concatenate(options))
        X, losses = self.columns(union), np.zeros(len(options))
        for rows, held_out in self._folds:
            train, test = X[rows], X[held_out]
            for index, (option, start) in enumerate(zip(options, starts)):
                places = np.searchsorted(union, option)
                model = self.fit(matrix.take_columns(train, places), y[rows], start)
                expected = model.expected(model.scores(matrix.take_columns(test, places)))
                if self.training.classes:
                    row_losses = -np.log(expected[np.arange(len(held_out)), y[held_out]].clip(1e-15))
                else:
                    row_losses = (expected[:, 0] - y[held_out]) ** 2
                losses[index] += self.weights[held_out] @ row_losses
        return int(losses.argmin())

    @property
    def shortlist(self) -> int:
        """On many rows the tests are sharp, and fits are dear."""
        return 5 if len(self.training.y) <= 10_000 else 2

    @cached_property
    def _folds(self) -> list[tuple[Array, Array]]:
        training = self.training
        rows = len(training.y)
        used = Stream.SEARCH_ROWS.generator(training.seed).random(rows) < _INNER_ROWS / rows
        if training.classes:  # a rare class cannot spare any rows
            used |= training.class_sizes[training.y] < rows / 100
        return [(train[used[train]], held_out[used[held_out]]) for train, held_out in training.inner_splits()]

    @cached_property
    def _by_column(self) -> Matrix:
        return self.training.X.tocsc()


@selector("l1", uses="fits", model_keys=("bias", "reweight"))
def l1(search: Search) -> Array:
    """By order of entry as the L1 penalty falls."""
    training = search.training
    path = L1Path(
        Problem(
            training.X, for_classes(training.y, search.weights, len(training.classes)), search.arm.bias is not False
        )
    )
    pull = np.abs(path.gradient[:-1]).max(axis=1)
    strength, order = pull.max(), np.empty(0, np.int64)
    waiting = np.ones(len(pull), bool)
    for _ in range(_PATH_STEPS if strength else 0):
        strength *= _PATH_RATIO
        entered = np.flatnonzero(waiting & path.solve(strength, tolerance=1e-5).coefficients[:-1].any(axis=1))
        # Within a step, the feature whose gradient was nearest the penalty entered first.
        order = np.append(order, entered[best_first(pull[entered])])
        waiting[entered] = False
        pull = np.abs(path.gradient[:-1]).max(axis=1)
        if len(order) >= search.most:
            break
    rest = np.flatnonzero(waiting)
    return np.append(order, rest[best_first(pull[rest])])


@selector("rfe", uses="fits", keys=("combine",), needs_weights=True)
def rfe(search: Search) -> Array:
    """Refit, drop the smallest |w|, and repeat."""
    return _eliminate(search, lambda X, kept, model: best_first(search.importance(model.class_coefficients[:-1])))


@selector("backward", uses="fits", keys=("combine",), needs_weights=True)
def backward(search: Search) -> Array:
    """Drop the feature that inner cross-validation misses least, among those with the weakest Wald tests."""

    def rank(X: Matrix, kept: Array, model: Model) -> Array:
        weights = search.importance(model.class_coefficients[:-1])
        if len(kept) > ONE_AT_A_TIME:  # the Wald test as if the features were uncorrelated
            return best_first(weights**2 * search.training.variance[kept])
        information = _information(X, search.errors(model.expected(model.scores(X)))[1])
        order = best_first(weights**2 / np.square(inverse_root(information)).sum(axis=0).clip(1e-300)[:-1])
        weakest = order[::-1][: search.shortlist]
        if len(kept) == 1:
            return order
        options = [np.delete(kept, place) for place in weakest]
        dropped = weakest[search.least_inner_loss(options, [np.delete(model.coefficients, p, 0) for p in weakest])]
        return np.append(order[order != dropped], dropped)

    return _eliminate(search, rank)


def _eliminate(search: Search, rank: Callable[[Matrix, Array, Model], Array]) -> Array:
    X, start = search.training.X, None
    kept, dropped = np.arange(X.shape[1]), np.empty(0, np.int64)
    while len(kept) > 1:
        model = search.fit(X, search.training.y, start)
        order = rank(X, kept, model)
        size = len(kept) - 1 if len(kept) <= ONE_AT_A_TIME else max(len(kept) * 9 // 10, ONE_AT_A_TIME)
        if size <= search.fewest:
            return np.append(kept[order], dropped)
        staying = np.sort(order[:size])
        dropped = np.append(kept[order[size:]], dropped)
        X, kept, start = (matrix.take_columns(X, staying), kept[staying], model.coefficients[np.append(staying, -1)])
    return np.append(kept, dropped)


@selector("forward", uses="fits")
def forward(search: Search) -> Array:
    """Add the feature that inner cross-validation likes best, among those with the strongest score tests."""
    training = search.training
    y, rows = training.y, len(training.y)
    chosen, start = np.empty(0, np.int64), None
    if training.classes:
        expected = np.tile(np.bincount(y, search.weights) / search.weights.sum(), (rows, 1))
    else:
        expected = np.full((rows, 1), y.mean())
    while True:
        residuals, curvature = search.errors(expected)
        residuals -= curvature[:, None] * (residuals.sum(axis=0) / curvature.sum())
        pull = np.square(training.X.T @ residuals).sum(axis=1)
        rest = np.delete(np.arange(len(pull)), chosen)
        rest = rest[best_first(matrix.divided(pull[rest], training.variance[rest]))]
        if len(chosen) >= ONE_AT_A_TIME:
            added = rest[: math.ceil(len(chosen) / 10)]
        else:
            pool = rest[:_POOL]
            pool = pool[best_first(pull[pool] / _new_information(search, chosen, pool, curvature))][: search.shortlist]
            options = [np.append(chosen, candidate) for candidate in pool]
            added = pool[[search.least_inner_loss(options, [_widened(start, 1)] * len(pool))]]
        chosen = np.append(chosen, added)
        if len(chosen) >= min(search.most, len(pull)):
            return np.append(chosen, rest[~np.isin(rest, added)])
        X = search.columns(chosen)
        model = search.fit(X, y, _widened(start, len(added)))
        expected, start = model.expected(model.scores(X)), model.coefficients


def _widened(coefficients: Array | None, added: int) -> Array | None:
    return None if coefficients is None else np.insert(coefficients, [-1] * added, 0, axis=0)


def _information(X: Matrix, curvature: Array) -> Array:
    return gram(X, curvature, X.T @ curvature / curvature.sum())


def _new_information(search: Search, chosen: Array, pool: Array, curvature: Array) -> Array:
    """Each candidate's variance that the chosen features do not explain; infinite if there is none."""
    information = _information(search.columns(np.append(pool, chosen)), curvature)
    size, own = len(pool), information.diagonal()[: len(pool)]
    left = own - np.square(inverse_root(information[size:, size:]) @ information[size:, :size]).sum(axis=0)
    return np.where((left > 1e-8 * own) & (search.training.variance[pool] > 0), left, np.inf)
