"""Losses over raw scores Z = XW + b, of shape (rows, outputs)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lrexp.matrix import Array

TAIL_STEP = 0.2


@dataclass
class Point:
    """A loss and its derivatives by Z.

    Row i's Hessian has `curvature[i]` on its diagonal. Under softmax it also has
    -coupling[i, k] * coupling[i, l] off the diagonal.
    """

    Z: Array
    value: float
    gradient: Array
    curvature: Array
    coupling: Array | None = None

    def second_derivative(self, U: Array) -> float:
        """Along Z + tU."""
        total = np.vdot(self.curvature * U, U)
        if self.coupling is not None:
            coupled = self.coupling * U
            total += np.vdot(coupled, coupled) - np.square(coupled @ np.ones(U.shape[1])).sum()
        return max(float(total), 0.0)

    def root_hessian_times(self, U: Array) -> Array:
        """A vector whose squared length is the second derivative along U, free of cancellation."""
        if self.coupling is None:
            return (np.sqrt(self.curvature) * U).ravel()
        return (np.sqrt(self.coupling * self.coupling.sum(axis=1, keepdims=True)) * self._relative(U)).ravel()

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

    def __post_init__(self) -> None:
        self._away = 1.0 - 2.0 * self.y  # the direction in which z is wrong
        self._unweighted = bool((self.weights == 1).all())
        self._signed_weights = self._away if self._unweighted else self._away * self.weights

    def at(self, Z: Array) -> Point:
        wrongness = Z[:, 0] * self._away
        worst, excess = wrongness.max(), 0.0
        if worst > 500:  # exp would overflow, and the loss is linear out there
            excess = self.weights @ np.maximum(wrongness - 500, 0)
            np.minimum(wrongness, 500, out=wrongness)
        odds = np.exp(wrongness, out=wrongness)
        scratch = odds + 1
        if self._unweighted and worst < 80:  # a logarithm is dear, so take one of each eight factors' product
            spare = len(odds) % 8
            value = np.log(scratch[spare:].reshape(8, -1).prod(axis=0)).sum() + np.log(scratch[:spare].prod())
        else:
            value = self.weights @ np.log(scratch)
        if value < 1e-6 * len(odds) * self.weights[0]:  # only then is the slower log1p more exact
            value = self.weights @ np.log1p(odds)
        p_right = np.reciprocal(scratch, out=scratch)
        p_wrong = np.multiply(odds, p_right, out=odds)
        curvature = np.multiply(p_wrong, p_right, out=p_right)
        if not self._unweighted:
            curvature *= self.weights
        p_wrong *= self._signed_weights
        return Point(Z, float(value + excess), p_wrong[:, None], curvature[:, None])

    def best_constant(self) -> Array:
        negative, positive = np.log(np.bincount(self.y, self.weights, 2).clip(1e-300))
        return np.array([np.clip(positive - negative, -30, 30)])


@dataclass
class Softmax(Loss):
    """Σ weight · (log Σ_k exp(z_k) - z_y), for y in 0 .. outputs - 1."""

    def __post_init__(self) -> None:
        self._own = np.arange(len(self.y)) * self.outputs + self.y
        self._root_weights = np.sqrt(self.weights)[:, None]

    def at(self, Z: Array) -> Point:
        shifted = Z - Z.max(axis=1, keepdims=True) if max(Z.max(), -Z.min()) > 300 else Z
        P = np.exp(shifted, order="C")
        totals = P @ np.ones(self.outputs)
        value = float(self.weights @ (np.log(totals) - shifted.take(self._own)))
        P /= totals[:, None]
        gradient = P * self.weights[:, None]
        curvature = gradient - gradient * P
        gradient.reshape(-1)[self._own] -= self.weights
        P *= self._root_weights
        return Point(Z, value, gradient, curvature, P)

    def best_constant(self) -> Array:
        totals = np.bincount(self.y, self.weights, self.outputs)
        logs = np.log(totals.clip(1e-12 * totals.max()))
        return logs - logs.mean()


@dataclass
class Squared(Loss):
    """½ Σ weight · (z - y)²."""

    is_quadratic = True

    def at(self, Z: Array) -> Point:
        residual = Z[:, 0] - self.y
        gradient = self.weights * residual
        return Point(Z, float(gradient @ residual) / 2, gradient[:, None], self.weights[:, None])

    def best_constant(self) -> Array:
        return np.array([np.average(self.y, weights=self.weights)])


def for_classes(y: Array, weights: Array, classes: int) -> Loss:
    """The natural loss for so many classes; none means a real target."""
    if classes > 2:
        return Softmax(y, weights, classes)
    return Logistic(y, weights) if classes else Squared(y, weights)
