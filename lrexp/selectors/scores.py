"""Scores from the data alone: higher is better.

Each returns (features, classes), or one column if that says all, and a column then counts as its
best feature. Those that can judge a whole column return Scores.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from lrexp import matrix
from lrexp.matrix import Array, divided
from lrexp.selectors.merit import Scores
from lrexp.selectors.registry import SELECTORS, selector
from lrexp.selectors.training import Training
from lrexp.streams import Stream

_BY_CLASS: dict[str, Any] = {"keys": ("combine",), "needs_classes": True}


def _against_rest(by_class: Array) -> tuple[Array, Array]:
    """Sums inside each class and outside it. Two classes need only the positive one."""
    if by_class.shape[-1] == 2:
        return by_class[..., 1:], by_class[..., :1]
    return by_class, by_class.sum(axis=-1, keepdims=True) - by_class


@selector("chi2-pearson", label="chi2 (pearson)", **_BY_CLASS)
def chi2_pearson(training: Training) -> Scores:
    """Of each class against the rest; for a whole column, of all classes at once."""
    counts, units = training.bins.counts(training.y, len(training.classes))
    degrees, shares = training.bins.degrees(units), training.class_sizes / len(training.y)
    expected = np.outer(counts.sum(axis=1), shares)
    by_class = matrix.sums_by(units, (counts - expected) ** 2 / expected, len(degrees))
    if training.units.are_columns or len(shares) == 2:
        whole = by_class.sum(axis=1, keepdims=True)
        return Scores(whole, whole, degrees * (len(shares) - 1))
    return Scores(by_class / (1 - shares), by_class / (1 - shares), degrees)


SELECTORS["chi2"] = replace(chi2_pearson, name="chi2", label="", keys=("chi2", "combine"))


@selector("chi2-mass", label="chi2 (mass)", **_BY_CLASS)
def chi2_mass(training: Training) -> Array:
    """The study's statistic: a feature's mass in and outside the class, against that of all others."""
    a, b = _against_rest(training.mass)
    c, d = a.sum(axis=0) - a, b.sum(axis=0) - b
    return divided(a * d - b * c, np.sqrt((a + b) * (c + d).clip(0))) ** 2


@selector("chi2-counts", label="chi2 (counts)", **_BY_CLASS)
def chi2_counts(training: Training) -> Array:
    a, b = _against_rest(training.mass)
    inside, outside = _against_rest(training.class_sizes)
    return divided((a * outside - b * inside) ** 2, (a + b) * inside * outside)


def information(training: Training, labels: Array, kinds: int) -> tuple[Array, Array]:
    """Each unit's mutual information with some labels of the rows, in nats, and its bins less its tables."""
    counts, units = training.bins.counts(labels, kinds)
    expected = np.outer(counts @ np.ones(kinds), np.bincount(labels, minlength=kinds) / len(labels))
    terms = counts * np.log(divided(counts, expected * (counts > 0), 1.0))
    return np.bincount(units, terms @ np.ones(kinds)).clip(0) / len(labels), training.bins.degrees(units)


@selector("mutual-information", needs_classes=True)
def mutual_information(training: Training) -> Scores:
    nats, degrees = information(training, training.y, len(training.classes))
    return Scores(nats[:, None], 2 * len(training.y) * nats[:, None], degrees * (len(training.classes) - 1))


SELECTORS["information-gain"] = replace(mutual_information, name="information-gain")


@selector("f-test")
def f_test(training: Training) -> Scores:
    """The F of one-way ANOVA, or of a regression on the feature or column."""
    X, y, rows, units = training.X, training.y, len(training.y), training.units
    mean, variance = training.moments
    if training.classes:
        means = training.class_sums(X) / training.class_sizes
        shares = training.class_sizes / rows
        explained, degrees = (means - (means @ shares)[:, None]) ** 2 @ shares, len(shares) - 1
    else:
        explained, degrees = (X.T @ (y - y.mean()) / rows) ** 2 / (y.var() or 1), 1
    # A category that a share p of the rows have adds (1 - p) of its own R² to that of its column.
    overlap = np.where(units.is_category & (units.sizes[units.of] > 1), divided(variance, variance + mean**2), 1)
    r2, degrees = units.reduced(np.add, divided(explained, variance) * overlap)[:, None], degrees * units.degrees
    F = r2 * (rows - degrees - 1).clip(1)[:, None] / ((1 - r2).clip(1e-15) * degrees[:, None])
    return Scores(F, rows * r2, degrees)


def _rates(training: Training) -> tuple[Array, Array]:
    """The share of a class's rows in which a feature is above 0, and that of the other rows."""
    present = matrix.with_values(training.X, (matrix.stored(training.X) > 0).astype(float))
    (hits, alarms), (inside, outside) = _against_rest(training.class_sums(present)), _against_rest(training.class_sizes)
    return hits / inside, alarms / outside


@selector("bns", **_BY_CLASS)
def bi_normal_separation(training: Training) -> Array:
    """Forman 2003."""
    from scipy.special import ndtri

    inside, outside = (ndtri(rate.clip(0.0005, 0.9995)) for rate in _rates(training))
    return np.abs(inside - outside)


@selector("odds-ratio", column="log_odds_ratio", **_BY_CLASS)
def odds_ratio(training: Training) -> Array:
    """Mladenić and Grobelnik 1999. It is signed, so it favours what is typical of the positive class."""
    least = 1 / len(training.y) ** 2
    inside, outside = (rate.clip(least, 1 - least) for rate in _rates(training))
    return np.log(inside * (1 - outside) / ((1 - inside) * outside))


@selector("document-frequency")
def document_frequency(training: Training) -> Array:
    """Yang and Pedersen 1997."""
    return matrix.column_counts(training.X).astype(float)[:, None]


@selector("random", is_control=True)
def random(training: Training) -> Scores:
    return Scores(Stream.RANDOM_SELECTOR.generator(training.seed).random((len(training.units), 1)))
