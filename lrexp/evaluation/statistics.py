"""Intervals at 95% and paired tests, for arms judged on the same rows."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from lrexp.evaluation.metrics import Metric
from lrexp.matrix import Array
from lrexp.streams import Stream

Z = 1.959963984540054
SIGNIFICANT = 0.05
RESAMPLES = 2_000
BOOTSTRAP_GROUPS = 1_000  # above this many rows, random groups of rows are resampled


class Differences(NamedTuple):
    delta: Array
    low: Array
    high: Array
    p: Array  # not adjusted


class Evidence(Protocol):
    def intervals(self) -> tuple[Array, Array]:
        """The low and high end for each arm."""

    def differences(self, a: Array, b: Array) -> Differences:
        """Arm a[i] minus arm b[i]."""


def mcnemar(only_a: int, only_b: int) -> float:
    """Exact and two-sided, from the counts of rows that only one arm gets right."""
    total, fewer = only_a + only_b, min(only_a, only_b)
    log_last = math.lgamma(total + 1) - math.lgamma(fewer + 1) - math.lgamma(total - fewer + 1) - total * math.log(2)
    k = np.arange(fewer, 0, -1)
    return min(1.0, 2 * math.exp(log_last) * (1 + float(np.cumprod(k / (total - k + 1)).sum())))


def holm(p: Array) -> Array:
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def stability(counts: Array, selections: int, features: int) -> float:
    """Nogueira's measure, from how many of the selections hold each feature."""
    shares = counts / selections
    kept = shares.sum() / features
    if selections < 2 or not 1e-12 < kept < 1 - 1e-12:
        return math.nan
    return float(1 - selections / (selections - 1) * (shares @ (1 - shares)) / features / (kept * (1 - kept)))


def normal_p(z: Array) -> Array:
    """Two-sided."""
    return np.array([math.erfc(value) for value in (np.abs(z) / math.sqrt(2)).tolist()])


def _in_standard_errors(delta: Array, error: Array) -> Array:
    return np.divide(delta, error, out=np.where(delta == 0, 0, np.inf), where=error > 0)


def _without_rounding(delta: Array, scale: Array) -> Array:
    """Two fits of one model differ in their last digits, which must not test as a difference."""
    return np.where(np.abs(delta) > 1e-9 * np.abs(scale), delta, 0.0)


@dataclass
class CrossValidated:
    """The corrected resampled t of Nadeau and Bengio, which allows for training sets that overlap."""

    values: Array  # (arms, splits)
    test_to_train: float
    step: float  # what one row can change in a split's value; 0 for a smooth metric

    def standard_error(self, values: Array) -> Array:
        splits = values.shape[1]
        # Splits can agree by luck when they hold few rows: assume at least that one row could go otherwise.
        folds = 1 + 1 / self.test_to_train
        variance = np.maximum(values.var(axis=1, ddof=1), self.step**2 / folds)
        return np.sqrt((1 / splits + self.test_to_train) * variance)

    def _half_width(self, values: Array) -> Array:
        from scipy.special import stdtrit

        return stdtrit(values.shape[1] - 1, 0.975) * self.standard_error(values)

    def intervals(self) -> tuple[Array, Array]:
        mean, half = self.values.mean(axis=1), self._half_width(self.values)
        return mean - half, mean + half

    def differences(self, a: Array, b: Array) -> Differences:
        from scipy.special import stdtr

        paired = _without_rounding(self.values[a] - self.values[b], self.values[a])
        delta, half = _without_rounding(paired.mean(axis=1), self.values[a, 0]), self._half_width(paired)
        p = 2 * stdtr(paired.shape[1] - 1, -np.abs(_in_standard_errors(delta, self.standard_error(paired))))
        return Differences(delta, delta - half, delta + half, p)


@dataclass
class RowsRight:
    """Accuracy on a test file: Wilson's interval, McNemar's test, and Bonett and Price's interval for a difference."""

    right: Array  # (arms, bytes): one bit a row
    rows: int

    def intervals(self) -> tuple[Array, Array]:
        right, rows = np.bitwise_count(self.right).sum(axis=1), self.rows
        middle = (right + Z**2 / 2) / (rows + Z**2)
        half = Z * np.sqrt(right * (1 - right / rows) + Z**2 / 4) / (rows + Z**2)
        return middle - half, middle + half

    def differences(self, a: Array, b: Array) -> Differences:
        def only(first: Array, second: Array) -> Array:
            return np.array(
                [np.bitwise_count(self.right[i] & ~self.right[j]).sum() for i, j in zip(first, second)], int
            )

        only_a, only_b = only(a, b), only(b, a)
        gain, loss = (only_a + 1) / (self.rows + 2), (only_b + 1) / (self.rows + 2)
        half = Z * np.sqrt((gain + loss - (gain - loss) ** 2) / (self.rows + 2))
        p = np.array(list(map(mcnemar, only_a.tolist(), only_b.tolist())))
        return Differences((only_a - only_b) / self.rows, gain - loss - half, gain - loss + half, p)


class Bootstrapped:
    """Any metric on a test file. Every arm is judged on the same seeded resamples.

    A difference is tested against its bootstrap standard error, since a count of resamples
    could not give the small p that Holm's method needs among many arms.
    """

    def __init__(self, metric: Metric, tallies: list[Array], step: float, seed: int) -> None:
        groups = len(tallies[0])
        times = Stream.RESAMPLES.generator([seed]).multinomial(groups, np.full(groups, 1 / groups), RESAMPLES)
        times = np.vstack([np.ones(groups), times])
        values = np.array([metric.value(np.tensordot(times, tally, 1)) for tally in tallies])
        self._values = values[:, 0]
        self._resampled = np.where(np.isnan(values[:, 1:]), values[:, :1], values[:, 1:])
        self._least_half = 3 * step  # what may hide behind no event in so many rows

    def intervals(self) -> tuple[Array, Array]:
        low, high = np.quantile(self._resampled, [0.025, 0.975], axis=1)
        return np.minimum(low, self._values - self._least_half), np.maximum(high, self._values + self._least_half)

    def differences(self, a: Array, b: Array) -> Differences:
        delta = _without_rounding(self._values[a] - self._values[b], self._values[a])
        error = np.array([np.std(self._resampled[i] - self._resampled[j], ddof=1) for i, j in zip(a, b)])
        error = np.maximum(error, self._least_half / Z)
        return Differences(delta, delta - Z * error, delta + Z * error, normal_p(_in_standard_errors(delta, error)))
