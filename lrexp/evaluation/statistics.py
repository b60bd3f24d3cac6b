"""Intervals at 95% and paired tests, for arms judged on the same rows.

A metric is treated as a sum of the influences of independent blocks of held-out rows. Their
covariance among arms gives every interval and test, the adjustment for many tests, and the
correction for choosing among arms.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from lrexp.cached import cached
from lrexp.evaluation.metrics import Metric
from lrexp.matrix import Array, divided
from lrexp.streams import Stream

Z = 1.959963984540054
SIGNIFICANT = 0.05
_DRAWS, _RESAMPLES, _CHUNK = 4_000, 500, 500
_FEW_DEGREES = 12


class Differences(NamedTuple):
    delta: Array
    low: Array
    high: Array
    p: Array  # adjusted for all these differences


def influences(metric: Metric, tallies: Array) -> Array:
    """From tallies by block, how far each block pulls the metric from its expectation (the jackknife)."""
    without = metric.value(tallies.sum(axis=0) - tallies)
    if np.isnan(without).all():
        return np.zeros(len(tallies))
    return np.nan_to_num(np.nanmean(without) - without) * math.sqrt(1 - 1 / len(tallies))


@dataclass
class Evidence:
    values: Array  # (arms,)
    influences: Array  # (arms, repeats, blocks)
    inflation: float  # of the variance, for models that share their training rows
    degrees: float  # of freedom
    step: float  # what one row can change
    own_variance: Array  # (arms,) what an arm's own random draws add
    seed: int
    exact_p: Callable[[int, int], float | None] = lambda a, b: None

    @cached
    def _root(self) -> Array:
        """R with RRᵀ the arms' covariance."""
        arms, repeats, _ = self.influences.shape
        flat = self.influences.reshape(arms, -1) * math.sqrt(self.inflation / repeats)
        return np.asarray(np.linalg.qr(flat.T, mode="r")).T if arms < flat.shape[1] else flat

    @cached
    def _draws(self) -> Array:
        """(arms, draws) of the arms' joint error."""
        return self._root @ Stream.NORMAL_DRAWS.generator([self.seed]).standard_normal((self._root.shape[1], _DRAWS))

    def _error(self, variance: Array, size: Array) -> Array:
        """Arms can agree by luck, so allow for two more rows that tell them apart, and for the solver's last digits."""
        return np.sqrt(variance + 2 * self.step**2 + (1e-5 * size) ** 2).clip(1e-300)

    def intervals(self) -> tuple[Array, Array]:
        error = self._error(np.square(self._root).sum(axis=1) + self.own_variance, 0 * self.values)
        return self.values - self._t_of(Z) * error, self.values + self._t_of(Z) * error

    def _paired(self, a: Array, b: Array) -> tuple[Array, Array, Array]:
        """Arm a[i] minus arm b[i], the part of its standard error that the rows show, and all of it."""
        parts = [slice(start, start + _CHUNK) for start in range(0, len(a) + 1, _CHUNK)]
        shown = np.concatenate([np.linalg.norm(self._root[a[part]] - self._root[b[part]], axis=1) for part in parts])
        delta, size = self.values[a] - self.values[b], np.abs(self.values[a])
        error = self._error(shown**2 + self.own_variance[a] + self.own_variance[b], size)
        return np.where(np.abs(delta) > 1e-9 * size, delta, 0.0), np.where(shown > 1e-3 * error, shown, 0), error

    def _standard_draws(self, a: Array, b: Array, shown: Array) -> Array:
        return (self._draws[a] - self._draws[b]) * divided(np.ones(len(a)), shown)[:, None]

    def differences(self, a: Array, b: Array) -> Differences:
        """p is adjusted by step-down max-t, or by Holm's method where the draws are too few to show it."""
        delta, shown, error = self._paired(a, b)
        plain = normal_p(self._z_of(np.abs(delta) / error))
        exact = np.array([self.exact_p(*pair) for pair in zip(a.tolist(), b.tolist())], float)
        plain = np.where(np.isnan(exact), plain, exact)
        order, simulated, largest = np.argsort(-plain, kind="stable"), np.ones(len(a)), np.zeros(_DRAWS)
        sizes = np.linspace(8, 0, 801)
        z = np.interp(plain, normal_p(sizes), sizes)
        for part in np.array_split(order, len(order) // _CHUNK + 1) if len(order) > 1 else ():
            draws = np.abs(self._standard_draws(a[part], b[part], shown[part]))
            draws = np.maximum.accumulate(np.vstack([largest, draws]))[1:]
            simulated[part], largest = ((draws >= z[part, None]).sum(axis=1) + 1) / (_DRAWS + 1), draws[-1]
        adjusted = np.clip(simulated, plain, holm(plain))
        adjusted[order[::-1]] = np.maximum.accumulate(adjusted[order[::-1]])
        return Differences(delta, delta - self._t_of(Z) * error, delta + self._t_of(Z) * error, adjusted)

    def least_gains(self, arms: Array, reference: int, sign: int, level: float) -> Array:
        """Lower bounds on how much better each arm is than the reference, which hold for all at once."""
        others = np.full(len(arms), reference)
        delta, shown, error = self._paired(arms, others)
        largest = self._standard_draws(arms, others, shown).max(axis=0)
        return sign * delta - self._t_of(max(float(np.quantile(largest, level)), NormalDist().inv_cdf(level))) * error

    def fair_value(self, arms: Array, choose: Callable[[Array], Array]) -> float:
        """What an arm that `choose` picks scores on rows that had no say in it (BBC-CV, Tsamardinos et al. 2018).

        `choose` takes values (samples, arms), and returns a place among `arms` for each sample. Where a resample of
        the rows errs by e, the rows that it leaves out err by -e, so normal draws can stand in for both.
        """
        # Without the tests' inflation, which errs on the safe side. Repeats average away about a quarter of one
        # repeat's variance; that share is from the simulations of tests/test_verdicts.py.
        share = 0.75 + 0.25 / self.influences.shape[1]
        errors = self._draws[arms, :_RESAMPLES].T * math.sqrt(share / self.inflation)
        errors = np.vstack([errors, -errors])  # so that a lone arm keeps its value
        chosen = choose(self.values[arms] + errors)
        return float(np.mean(self.values[arms][chosen] - errors[np.arange(len(errors)), chosen]))

    # Student's t, by Wallace's approximation where that is close: scipy takes longer to import than a small run takes.
    def _z_of(self, t: Array) -> Array:
        if self.degrees < _FEW_DEGREES:
            from scipy.special import ndtri, stdtr

            return -ndtri(stdtr(self.degrees, -t))
        return self._shrink * np.sqrt(self.degrees * np.log1p(t.clip(max=1e100) ** 2 / self.degrees))

    def _t_of(self, z: float) -> float:
        if self.degrees < _FEW_DEGREES:
            from scipy.special import stdtrit

            return float(stdtrit(self.degrees, NormalDist().cdf(z)))
        return math.sqrt(self.degrees * math.expm1((z / self._shrink) ** 2 / self.degrees))

    @property
    def _shrink(self) -> float:
        return (8 * self.degrees + 1) / (8 * self.degrees + 3)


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
    kept = shares.sum() / max(features, 1)
    if selections < 2 or not 1e-12 < kept < 1 - 1e-12:
        return math.nan
    return float(1 - selections / (selections - 1) * (shares @ (1 - shares)) / features / (kept * (1 - kept)))


def normal_p(z: Array) -> Array:
    """Two-sided."""
    return np.array(list(map(math.erfc, (np.abs(z) / math.sqrt(2)).tolist())))
