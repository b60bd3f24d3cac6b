"""Fit the model that some settings describe."""

from dataclasses import dataclass, field

import numpy as np

from lrexp.engine import sgd
from lrexp.engine.l1 import L1Path
from lrexp.engine.losses import Logistic, for_classes
from lrexp.engine.newton import NewtonPath
from lrexp.engine.problem import Problem, Solution
from lrexp.errors import InputError
from lrexp.matrix import Array, Matrix
from lrexp.models import discriminant, imbalance
from lrexp.models.kernels import KernelMap
from lrexp.models.model import Model
from lrexp.models.multiclass import code_matrix
from lrexp.models.settings import REGRESSIONS, Settings


@dataclass
class Fitter:
    """Fits models to one training set. Where only the strength changes, its solver goes on from the last fit."""

    X: Matrix
    y: Array
    classes: list[str]
    _last: tuple[Settings, NewtonPath | L1Path, Array | None] | None = field(default=None, init=False)

    def fit(self, settings: Settings, start: Array | None = None) -> Model:
        """`start` holds coefficients near the answer. It is used only where it cannot change the optimum."""
        start = start if settings.strength else None
        model = Model(self._link(settings), np.empty(0))
        if self._last and self._last[0] == settings.at_any_strength():
            solutions, model.priors = [self._last[1].solve(settings.strength)], self._last[2]
        elif settings.model in REGRESSIONS:
            solutions = [self._regression(settings, model, start)]
        else:
            solutions = self._classifiers(settings, model, start)
        model.coefficients = np.mean([solution.coefficients for solution in solutions], axis=0)
        model.converged = worst_status([solution.converged for solution in solutions])
        return model

    def _link(self, settings: Settings) -> str:
        if settings.model in REGRESSIONS:
            return "log1p" if settings.target == "log1p" else "identity"
        return "logistic" if len(self.classes) == 2 else settings.multiclass or "softmax"

    def _regression(self, settings: Settings, model: Model, start: Array | None) -> Solution:
        y = self.y
        if model.link == "log1p" and y.min() <= -1:
            raise InputError(f"target: log1p needs labels above -1, but one is {y.min():g}; use `target: none`")
        loss = for_classes(np.log1p(y) if model.link == "log1p" else y, np.ones(len(y)), 0)
        return self._solve(settings, model, Problem(self.X, loss, bool(settings.bias)), start)

    def _classifiers(self, settings: Settings, model: Model, start: Array | None) -> list[Solution]:
        """One for each resampled training set."""
        if model.link not in ("logistic", "softmax"):
            model.code = code_matrix(model.link, len(self.classes), settings.seed)
        if settings.kernel:
            model.kernel = KernelMap.fit(self.X, settings.kernel, settings.gamma or "scale", settings.seed)
        solutions = []
        for X, y in imbalance.resampled(settings.resample, self.X, self.y, self.classes, settings.seed):
            weights = imbalance.row_weights(settings.reweight, y, self.classes)
            totals = np.bincount(y, weights)
            model.priors = totals / totals.sum()
            solutions.append(self._classifier(settings, model, X, y, weights, start))
        return solutions

    def _classifier(
        self, settings: Settings, model: Model, X: Matrix, y: Array, weights: Array, start: Array | None
    ) -> Solution:
        classes, bias = len(self.classes), bool(settings.bias)
        if model.kernel is not None:
            return Solution(discriminant.fit_kernel(X, y, weights, classes, model.kernel), "yes")
        if settings.model == "lda":
            return Solution(discriminant.fit_linear(X, y, weights, classes), "yes")
        if model.code is None:
            return self._solve(settings, model, Problem(X, for_classes(y, weights, classes), bias), start)
        parts = []
        for output, sides in enumerate(model.code.T):
            rows = slice(None) if sides.all() else np.flatnonzero(sides[y])
            loss = Logistic((sides[y[rows]] > 0).astype(np.int64), weights[rows])
            problem = Problem(X if sides.all() else X[rows], loss, bias)
            parts.append(self._solve(settings, model, problem, None if start is None else start[:, [output]]))
        status = worst_status([part.converged for part in parts])
        return Solution(np.hstack([part.coefficients for part in parts]), status)

    def _solve(self, settings: Settings, model: Model, problem: Problem, start: Array | None) -> Solution:
        if settings.solver == "sgd":
            return sgd.train(problem, settings.strength, settings.sgd, settings.seed)[0]
        path = L1Path(problem, start) if settings.penalty == "l1" else NewtonPath(problem, start)
        if model.code is None and settings.resample != "easy-ensemble":  # the model is this one problem
            self._last = settings.at_any_strength(), path, model.priors
        return path.solve(settings.strength)


def worst_status(statuses: list[str]) -> str:
    return max(statuses, key=("yes", "separable", "no").index)
