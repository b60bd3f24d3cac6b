"""Scores from the weights (features, classes) of the model on all features."""

from typing import Any

import numpy as np

from lrexp import matrix
from lrexp.matrix import Array
from lrexp.selectors.merit import Scores
from lrexp.selectors.registry import selector
from lrexp.selectors.training import Training

_BY_WEIGHT: dict[str, Any] = {"uses": "weights", "needs_weights": True}


def _by_unit(training: Training, weights: Array, alone: Array) -> Scores:
    """A column of several features scores the standard deviation of its share of the model's score."""
    units = training.units
    values = units.reduced(np.maximum, alone)
    if not units.are_columns:
        return Scores(values)
    mean, variance = training.moments
    # Categories never occur together, so their moments say all.
    first, second = (units.reduced(np.add, m[:, None] * weights**k) for k, m in ((1, mean), (2, variance + mean**2)))
    all_categories = units.reduced(np.logical_and, units.is_category)
    values = np.where((all_categories & (units.sizes > 1))[:, None], np.sqrt((second - first**2).clip(0)), values)
    for unit in np.flatnonzero(~all_categories & (units.sizes > 1)):
        if weights[features := np.flatnonzero(units.of == unit)].any():
            values[unit] = (matrix.take_columns(training.X, features) @ weights[features]).std(axis=0)
    return Scores(values)


@selector("weight-threshold", label="|w|", column="abs_weight", keys=("combine", "threshold"), **_BY_WEIGHT)
def absolute_weight(training: Training, weights: Array) -> Scores:
    return _by_unit(training, weights, np.abs(weights))


@selector("centered-weight", label="|w - mean(w)|", keys=("combine",), **_BY_WEIGHT)
def centered_weight(training: Training, weights: Array) -> Scores:
    centred = weights - weights.mean(axis=0)
    centred[np.abs(centred) <= 1e-10 * np.abs(weights)] = 0  # equal weights differ by rounding
    return _by_unit(training, centred, np.abs(centred))


@selector("scaled-weight", label="|w| × sd", keys=("combine",), **_BY_WEIGHT)
def scaled_weight(training: Training, weights: Array) -> Scores:
    return _by_unit(training, weights, np.abs(weights) * np.sqrt(training.variance)[:, None])


STUDY_WEIGHTS = (absolute_weight.name, centered_weight.name)


def share_a_scale(training: Training) -> bool:
    """Whether the features' ranges, or else their spreads, are within a factor of two of each other."""
    low, high = matrix.column_range(training.X)
    varies = high > low
    sizes = ((high - low)[varies], np.sqrt(training.variance[varies]))
    return not varies.any() or any(size.max() <= 2 * size.min() for size in sizes)
