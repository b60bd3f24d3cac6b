"""The best set of each size, by adding and exchanging."""

import math
from dataclasses import dataclass

import numpy as np

from lrexp.engine.batch import solve_together
from lrexp.engine.losses import for_classes
from lrexp.engine.problem import Member
from lrexp.matrix import Array
from lrexp.selectors.ranking import best_first
from lrexp.selectors.registry import selector
from lrexp.selectors.search import Search, Selection, Tests, placed

_EXCHANGED_UP_TO = 32  # units; larger sets grow by a third a step
_MOST_EXCHANGES = 5
_TOLERANCE = 1e-5


@dataclass
class _Fit:
    units: Array
    coefficients: Array
    cost: float  # the deviance, and the price of wide columns
    tests: Tests


class _Subsets:
    """Minimises 2 · (loss + ½ ridge ‖W‖²) + 2 · degrees of freedom over sets of units of one size.

    That is Akaike's criterion, without which a column would gain from merely having many categories.
    The loss is logistic, softmax or squared (then as rows · log), whatever the arm's model is.
    """

    def __init__(self, search: Search) -> None:
        training, arm, self.search = search.training, search.arm, search
        y = np.log1p(training.y.clip(-1 + 1e-9)) if arm.target == "log1p" else training.y
        self.loss, self.bias = for_classes(y, search.weights, len(training.classes)), arm.bias is not False
        least = training.variance[training.variance > 0].min(initial=1.0)
        self.ridge = arm.strength if arm.strength and arm.penalty != "l1" else 1e-3 * least
        classes, units = len(training.classes), training.units
        # A ridge leaves a rare category less than a whole degree of freedom.
        curvature = training.variance * search.weights.sum() * ((classes - 1) / classes**2 if classes else 1)
        freedom = units.reduced(np.add, curvature / (curvature + self.ridge)) * units.degrees / units.sizes
        self.prices = 2 * max(classes - 1, 1) * np.where(units.sizes > 1, (freedom - 1).clip(0), 0)

    def fit(self, units: Array, start: Array | None) -> _Fit:
        X = self.search.columns(self.search.features(units))
        member = Member(self.loss, self.bias, self.ridge, start=start, tolerance=_TOLERANCE)
        coefficients = solve_together(X, [member])[0].coefficients
        W, point = coefficients[:-1], self.loss.at(X @ coefficients[:-1] + coefficients[-1])
        deviance, scale = 2 * point.value + self.ridge * np.vdot(W, W), 1.0
        if not self.search.training.classes:
            scale = X.shape[0] / max(deviance, 1e-300)
            deviance = -X.shape[0] * math.log(scale)
        curvature = point.curvature.sum(axis=1) / max(self.loss.outputs - 1, 1) + 1e-12
        tests = Tests(self.search, units, W, -scale * point.gradient, scale * curvature, scale * self.ridge)
        return _Fit(units, coefficients, deviance + self.prices[units].sum(), tests)

    def moved(self, fit: _Fit, units: Array) -> _Fit:
        features, earlier = self.search.features(units), self.search.features(fit.units)
        start = placed(fit.coefficients, earlier, features)
        if len(units) <= _EXCHANGED_UP_TO and fit.tests.is_affordable:
            start[:-1] = fit.tests.weights(units)
        mean = self.search.training.moments[0]
        start[-1] += (mean[earlier] @ fit.coefficients[:-1] - mean[features] @ start[:-1]) * self.bias
        return self.fit(units, start)

    def worth(self, fit: _Fit, units: Array) -> Array:
        return fit.tests.gains(units) - self.prices

    def exchanged(self, fit: _Fit) -> tuple[_Fit, Array]:
        """Swap one unit for another while that lowers the cost. Also returns each unit's worth at the end."""
        for _ in range(_MOST_EXCHANGES):
            worth = self.worth(fit, fit.units)
            for units in self._swaps(fit, worth):
                if (other := self.moved(fit, units)).cost < fit.cost - 1e-4:
                    fit = other
                    break
            else:
                return fit, worth
            if not fit.tests.is_affordable:
                break
        return fit, self.worth(fit, fit.units) if fit.tests.is_affordable else fit.tests.marginal

    def _swaps(self, fit: _Fit, worth: Array) -> list[Array]:
        """Add the best and drop the weakest, and the other way round, where the quadratic model promises a gain."""
        units, pool = fit.units, fit.tests.pool
        if not (len(pool) and len(units)):
            return []
        best, weakest = pool[worth[pool].argmax()], units[worth[units].argmin()]
        with_best, without = self.worth(fit, np.append(units, best)), self.worth(fit, units[units != weakest])
        leaving, entering = units[with_best[units].argmin()], pool[without[pool].argmax()]
        gains = {
            (leaving, best): worth[best] - with_best[leaving],
            (weakest, entering): without[entering] - worth[weakest],
        }
        promising = sorted((swap for swap in gains if gains[swap] > 0), key=lambda swap: -gains[swap])
        return [np.append(units[units != out], new) for out, new in promising]


@selector("best-subset", uses="fits", model_keys=("penalty", "C", "alpha", "bias", "reweight", "target"))
def best_subset(search: Search) -> Selection:
    subsets, sets = _Subsets(search), {}
    fit = subsets.fit(np.empty(0, np.int64), None)
    while True:
        size, tested = len(fit.units), fit.units[:0]
        if size <= _EXCHANGED_UP_TO and fit.tests.is_affordable:
            fit, worth = subsets.exchanged(fit)
            sets[size] = fit.units[best_first(worth[fit.units])]
            if fit.tests.is_affordable:
                tested = fit.tests.pool[best_first(worth[fit.tests.pool])]
        chosen, step = sets.get(size, fit.units), 1 if size < _EXCHANGED_UP_TO else size // 3
        grown = np.append(chosen, (tested if len(tested) >= step else _and_the_rest(tested, fit))[:step])
        if size >= search.most or (len(grown) >= search.most and size >= _EXCHANGED_UP_TO) or len(grown) == size:
            return Selection(np.append(chosen, _and_the_rest(tested, fit)), sets)
        fit = subsets.moved(fit, grown)
        if len(grown) <= _EXCHANGED_UP_TO:
            sets[len(grown)] = grown


def _and_the_rest(tested: Array, fit: _Fit) -> Array:
    return np.append(tested, fit.tests.waiting[~np.isin(fit.tests.waiting, tested)])
