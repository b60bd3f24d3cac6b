"""Feature scores: higher is better. Each returns (features, classes), or one column if that says all."""

from dataclasses import replace
from typing import Any

import numpy as np

from lrexp import matrix
from lrexp.matrix import Array, divided
from lrexp.selectors.registry import SELECTORS, selector
from lrexp.selectors.training import Training
from lrexp.streams import Stream

_BY_CLASS: dict[str, Any] = {"keys": ("combine",), "needs_classes": True}
_BY_WEIGHT: dict[str, Any] = {"uses": "weights", "needs_weights": True}


def _against_rest(by_class: Array) -> tuple[Array, Array]:
    """Sums inside each class and outside it. Two classes need only the positive one."""
    if by_class.shape[-1] == 2:
        return by_class[..., 1:], by_class[..., :1]
    return by_class, by_class.sum(axis=-1, keepdims=True) - by_class


def _two_by_two(training: Training) -> tuple[Array, Array, Array, Array]:
    upper = training.upper_counts
    return *_against_rest(upper), *_against_rest(training.class_sizes - upper)


@selector("chi2-pearson", label="chi2 (pearson)", **_BY_CLASS)
def chi2_pearson(training: Training) -> Array:
    a, b, c, d = _two_by_two(training)
    return divided(len(training.y) * (a * d - b * c) ** 2, (a + b) * (c + d) * (a + c) * (b + d))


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


@selector("mutual-information", **_BY_CLASS)
def mutual_information(training: Training) -> Array:
    """In nats."""
    a, b, c, d = _two_by_two(training)
    rows, total = len(training.y), np.zeros_like(a)
    for cell, side, group in ((a, a + b, a + c), (b, a + b, b + d), (c, c + d, a + c), (d, c + d, b + d)):
        total += cell / rows * np.log(divided(cell * rows, side * group), out=np.zeros_like(a), where=cell > 0)
    return total.clip(0)


@selector("f-test")
def f_test(training: Training) -> Array:
    """The F of one-way ANOVA, or of a one-feature regression."""
    X, y, rows = training.X, training.y, len(training.y)
    if training.classes:
        means = training.class_sums(X) / training.class_sizes
        shares = training.class_sizes / rows
        explained, degrees = (means - (means @ shares)[:, None]) ** 2 @ shares, len(shares) - 1
    else:
        explained, degrees = (X.T @ (y - y.mean()) / rows) ** 2 / (y.var() or 1), 1
    unexplained = np.maximum(training.variance - explained, 1e-15 * training.variance)
    return divided(explained * (rows - degrees - 1), unexplained * degrees * (training.variance > 0))[:, None]


@selector("random")
def random(training: Training) -> Array:
    return Stream.RANDOM_SELECTOR.generator(training.seed).random((training.X.shape[1], 1))


@selector("weight-threshold", label="|w|", column="abs_weight", keys=("combine", "threshold"), **_BY_WEIGHT)
def absolute_weight(training: Training, weights: Array) -> Array:
    return np.abs(weights)


@selector("centered-weight", label="|w - mean(w)|", keys=("combine",), **_BY_WEIGHT)
def centered_weight(training: Training, weights: Array) -> Array:
    distance = np.abs(weights - weights.mean(axis=0))
    return np.where(distance > 1e-10 * np.abs(weights), distance, 0.0)  # equal weights differ by rounding


@selector("scaled-weight", label="|w| × sd", keys=("combine",), **_BY_WEIGHT)
def scaled_weight(training: Training, weights: Array) -> Array:
    return np.abs(weights) * np.sqrt(training.variance)[:, None]


SELECTORS["chi2"] = replace(chi2_pearson, name="chi2", label="", keys=("chi2", "combine"))
STUDY_WEIGHTS = (absolute_weight.name, centered_weight.name)


def share_a_scale(training: Training) -> bool:
    """Whether the features' ranges, or else their spreads, are within a factor of two of each other."""
    low, high = matrix.column_range(training.X)
    varies = high > low
    sizes = ((high - low)[varies], np.sqrt(training.variance[varies]))
    return not varies.any() or any(size.max() <= 2 * size.min() for size in sizes)
