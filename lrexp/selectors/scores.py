"""Feature scores: higher is better. Each returns (features, classes), or one column if that says all."""

from collections.abc import Callable

import numpy as np

from lrexp import matrix
from lrexp.matrix import Array, divided
from lrexp.selectors.training import Training


def _against_rest(by_class: Array) -> tuple[Array, Array]:
    """Sums inside each class and outside it. Two classes need only the positive one."""
    if by_class.shape[-1] == 2:
        return by_class[..., 1:], by_class[..., :1]
    return by_class, by_class.sum(axis=-1, keepdims=True) - by_class


def _two_by_two(training: Training) -> tuple[Array, Array, Array, Array]:
    upper = training.upper_counts
    return *_against_rest(upper), *_against_rest(training.class_sizes - upper)


def chi2_pearson(training: Training) -> Array:
    a, b, c, d = _two_by_two(training)
    return divided(len(training.y) * (a * d - b * c) ** 2, (a + b) * (c + d) * (a + c) * (b + d))


def chi2_mass(training: Training) -> Array:
    """The study's statistic: a feature's mass in and outside the class, against that of all others."""
    a, b = _against_rest(training.mass)
    c, d = a.sum(axis=0) - a, b.sum(axis=0) - b
    return divided(a * d - b * c, np.sqrt((a + b) * (c + d).clip(0))) ** 2


def chi2_counts(training: Training) -> Array:
    a, b = _against_rest(training.mass)
    inside, outside = _against_rest(training.class_sizes)
    return divided((a * outside - b * inside) ** 2, (a + b) * inside * outside)


def mutual_information(training: Training) -> Array:
    """In nats."""
    a, b, c, d = _two_by_two(training)
    rows, total = len(training.y), np.zeros_like(a)
    for cell, side, group in ((a, a + b, a + c), (b, a + b, b + d), (c, c + d, a + c), (d, c + d, b + d)):
        total += cell / rows * np.log(divided(cell * rows, side * group), out=np.zeros_like(a), where=cell > 0)
    return total.clip(0)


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


def random(training: Training) -> Array:
    return np.random.default_rng([*training.seed, 1]).random((training.X.shape[1], 1))


def absolute_weight(training: Training, weights: Array) -> Array:
    return np.abs(weights)


def centered_weight(training: Training, weights: Array) -> Array:
    distance = np.abs(weights - weights.mean(axis=0))
    return np.where(distance > 1e-10 * np.abs(weights), distance, 0.0)  # equal weights differ by rounding


def scaled_weight(training: Training, weights: Array) -> Array:
    return np.abs(weights) * np.sqrt(training.variance)[:, None]


DATA_SCORES: dict[str, Callable[[Training], Array]] = {
    "chi2-pearson": chi2_pearson,
    "chi2-mass": chi2_mass,
    "chi2-counts": chi2_counts,
    "mutual-information": mutual_information,
    "f-test": f_test,
    "random": random,
}
WEIGHT_SCORES: dict[str, Callable[[Training, Array], Array]] = {
    "weight-threshold": absolute_weight,
    "centered-weight": centered_weight,
    "scaled-weight": scaled_weight,
}
NEED_CLASSES = ("chi2-pearson", "chi2-mass", "chi2-counts", "mutual-information")


def share_a_scale(training: Training) -> bool:
    """Whether the features' ranges, or else their spreads, are within a factor of two of each other."""
    low, high = matrix.column_range(training.X)
    varies = high > low
    sizes = ((high - low)[varies], np.sqrt(training.variance[varies]))
    return not varies.any() or any(size.max() <= 2 * size.min() for size in sizes)
