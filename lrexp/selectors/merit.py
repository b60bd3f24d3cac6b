"""A selector's scores, and the merit by which they rank units."""

from dataclasses import dataclass

import numpy as np

from lrexp.matrix import Array


@dataclass
class Scores:
    values: Array  # (units, classes), or one column where that says all
    statistics: Array | None = None  # the same, as chi-square statistics
    degrees: Array | None = None  # (units,) of those

    def merit(self, shares: Array | None = None, column: int | None = None) -> Array:
        """Higher is better. Where tables differ in size it is -log p, under which all rank alike on noise.

        It is of one column, or of the best, or of their mean by class `shares`.
        """
        if self.statistics is None or self.degrees is None or len(np.unique(self.degrees[self.degrees > 0])) < 2:
            return combined(self.values, shares, column)
        return -log_tail(combined(self.statistics, shares, column), self.degrees)


def combined(scores: Array, shares: Array | None, column: int | None = None) -> Array:
    if column is not None or scores.shape[1] == 1:
        return scores[:, column or 0]
    return scores.max(axis=1) if shares is None else scores @ shares


def log_tail(statistics: Array, degrees: Array) -> Array:
    """The log of the chance that chi-square exceeds each statistic, also where that chance would underflow."""
    from scipy.special import erfc, gammainc, gammaincc, gammaln

    a, x = degrees.clip(1) / 2, np.where(degrees > 0, statistics, 0) / 2
    tail = erfc(np.sqrt(x))  # for one degree of freedom, where it is far quicker
    tail[a != 0.5] = gammaincc(a[a != 0.5], x[a != 0.5])
    logs, near_one, far = np.log(tail.clip(1e-300)), tail > 0.999, tail < 1e-280
    logs[near_one] = np.log1p(-gammainc(a[near_one], x[near_one]))
    a, x = a[far], x[far]  # three terms of Legendre's continued fraction
    logs[far] = a * np.log(x) - x - gammaln(a) - np.log(x + 1 - a + (a - 1) / (x + 3 - a + 2 * (a - 2) / (x + 5 - a)))
    return logs
