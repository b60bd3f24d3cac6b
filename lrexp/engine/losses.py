"""Losses over raw scores Z = XW + b, of shape (rows, outputs).

Z, y and the weights may have one more axis in front, for the members of a batch. Every loss works in Z's precision.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lrexp.cached import cached
from lrexp.matrix import Array

TAIL_STEP = 0.2


@dataclass
class Point:
    """A loss and its derivatives by Z.

    Row i's Hessian has `curvature[i]` on its diagonal. Under softmax it also has
    -coupling[i, k] * coupling[i, l] off the diagonal.
    """

    Z: Array
    find_value: Callable[[], Array]
    gradient: Array
    find_curvature: Callable[[], Array]
    find_coupling: Callable[[], Array | None] = lambda: None

    @cached
    def value(self) -> Array:
        """A number, or one for each member."""
        return self.find_value()

    @cached
    def curvature(self) -> Array:
        return self.find_curvature()

    @cached
    def coupling(self) -> Array | None:
        return self.find_coupling()

    def hessian_times(self, U: Array) -> Array:
        if self.coupling is None:
            return self.curvature * U
        return self._expectation * self._relative(U)

    def root_hessian_times(self, U: Array) -> Array:
        """A vector whose squared length is the second derivative along U, free of cancellation."""
        return (np.sqrt(self.curvature if self.coupling is None else self._expectation) * self._relative(U)).ravel()

    @cached
    def _expectation(self) -> Array:
        """Under softmax, weight × probability."""
        assert self.coupling is not None
        return self.coupling * self.coupling.sum(axis=1, keepdims=True)

    def _relative(self, U: Array) -> Array:
        """Under softmax, only a score's distance from its row's expected score matters."""
        if self.coupling is None:
            return U
        return U - (self.coupling * U).sum(axis=1, keepdims=True) / self.coupling.sum(axis=1, keepdims=True)

    def is_on_a_tail(self, U: Array, objective: float) -> bool:
        """Whether the step U still moves far a row whose curvature counts.

        That curvature is about to vanish, so a small predicted gain proves nothing: one extreme
        value can hide the slope of all other rows behind its own.
        """
        U = self._relative(U)
        far = np.abs(U) > TAIL_STEP
        return bool((self.curvature[far] * U[far] ** 2 > 1e-13 * objective).any())


@dataclass
class Loss:
    y: Array  # (rows,)
    weights: Array  # (rows,)
    outputs: int = 1
    is_quadratic = False  # its curvature is constant, so one Newton step solves it

    def at(self, Z: Array) -> Point:
        raise NotImplementedError

    def best_constant(self) -> Array:
        """The bias that fits best when all feature weights are 0: (outputs,)."""
        raise NotImplementedError

    def on_rows(self, rows: Array) -> Self:
        return replace(self, y=self.y[rows], weights=self.weights[rows])


@dataclass
class Logistic(Loss):
    """Σ weight · log(1 + exp(∓z)), for y in {0, 1}."""

    @cached
    def _signs(self) -> tuple[Array, Array]:
        away = 1 - 2 * self.y.astype(self.weights.dtype)  # the direction in which z is wrong
        return away, away * self.weights

    def at(self, Z: Array) -> Point:
        (away, signed_weights), cap = self._signs, 60 if Z.itemsize == 4 else 500
        wrongness, excess = Z[..., 0] * away, 0.0
        if wrongness.max() > cap:  # exp would overflow, and the loss is linear out there
            excess = np.vecdot(self.weights, np.maximum(wrongness - cap, 0))
            np.minimum(wrongness, cap, out=wrongness)
        odds = np.exp(wrongness, out=wrongness)
        totals = odds + 1
        gradient = odds / totals
        gradient *= signed_weights

        def value() -> Array:
            total = np.vecdot(self.weights, np.log(totals))
            is_tiny = Z.ndim == 2 and total < 1e-6 * len(odds) * self.weights[0]  # then the slower log1p is more exact
            return (self.weights @ np.log1p(odds) if is_tiny else total) + excess

        return Point(Z, value, gradient[..., None], lambda: (np.abs(gradient) / totals)[..., None])

    def best_constant(self) -> Array:
        positive = self.weights @ self.y
        logs = np.log(np.clip([positive, self.weights.sum() - positive], 1e-300, None))
        return np.clip(logs[:1] - logs[1], -30, 30)


@dataclass
class Softmax(Loss):
    """Σ weight · (log Σ_k exp(z_k) - z_y), for y in 0 .. outputs - 1. It is fastest with Z stored class by class."""

    @cached
    def _targets(self) -> Array:
        return ((self.y[..., None, :] == np.arange(self.outputs)[:, None]) * self.weights[..., None, :]).mT

    def at(self, Z: Array) -> Point:
        shifted = Z - Z.max(axis=-1, keepdims=True)
        totals = (P := np.exp(shifted)).sum(axis=-1)
        gradient = P * (self.weights / totals)[..., None]
        gradient -= self._targets

        def curvature() -> Array:
            shares = P / totals[..., None]
            if Z.itemsize == 4:  # that guides only a preconditioner
                return shares * (1 - shares) * self.weights[..., None]
            # For the likeliest class, 1 - p must be the sum of the others, or rounding would swamp it.
            is_most = shares > 0.75
            rest = np.where(is_most, np.where(is_most, 0, shares).sum(axis=-1, keepdims=True), 1 - shares)
            return shares * rest * self.weights[..., None]

        def value() -> Array:
            return np.vecdot(self.weights, np.log(totals)) - np.vecdot(self._targets.mT, shifted.mT).sum(axis=-1)

        return Point(Z, value, gradient, curvature, lambda: P * (np.sqrt(self.weights) / totals)[..., None])

    def best_constant(self) -> Array:
        totals = np.bincount(self.y, self.weights, self.outputs)
        logs = np.log(totals.clip(1e-12 * totals.max()))
        return logs - logs.mean()


@dataclass
class Squared(Loss):
    """½ Σ weight · (z - y)²."""

    is_quadratic = True

    def at(self, Z: Array) -> Point:
        residual = Z[..., 0] - self.y.astype(Z.dtype, copy=False)
        gradient = self.weights * residual
        curvature = np.broadcast_to(self.weights[..., None], Z.shape)
        return Point(Z, lambda: np.vecdot(gradient, residual) / 2, gradient[..., None], lambda: curvature)

    def best_constant(self) -> Array:
        return np.array([np.average(self.y, weights=self.weights)])


def for_classes(y: Array, weights: Array, classes: int) -> Loss:
    """The natural loss for so many classes; none means a real target."""
    if classes > 2:
        return Softmax(y, weights, classes)
    return Logistic(y, weights) if classes else Squared(y, weights)
