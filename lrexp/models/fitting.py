"""Fit the model that some settings describe."""

import numpy as np

from lrexp.engine import newton, sgd
from lrexp.engine.l1 import L1Path
from lrexp.engine.losses import Logistic, Squared, for_classes
from lrexp.engine.problem import Problem, Solution
from lrexp.errors import InputError
from lrexp.matrix import Array, Matrix
from lrexp.models import discriminant, imbalance
from lrexp.models.kernels import KernelMap
from lrexp.models.model import Model
from lrexp.models.multiclass import code_matrix
from lrexp.models.settings import REGRESSIONS, Settings


def fit(settings: Settings, X: Matrix, y: Array, classes: list[str], start: Array | None = None) -> Model:
    """`start` holds coefficients near the answer. It is used only where it cannot change the optimum."""
    start = start if settings.strength else None
    if settings.model in REGRESSIONS:
        return _regression(settings, X, y, start)
    model = Model("logistic" if len(classes) == 2 else settings.multiclass or "softmax", np.empty(0))
    if model.link not in ("logistic", "softmax"):
        model.code = code_matrix(model.link, len(classes), settings.seed)
    # Making a generator imports numpy.random, which a plain fit can do without.
    needs_chance = settings.kernel or settings.resample not in (None, "none")
    rng = np.random.default_rng(settings.seed) if needs_chance else None
    if settings.kernel and rng:
        model.kernel = KernelMap.fit(X, settings.kernel, settings.gamma or "scale", rng)
    solutions = []
    for sample_X, sample_y in imbalance.resampled(settings.resample, X, y, classes, rng) if rng else [(X, y)]:
        weights = imbalance.row_weights(settings.reweight, sample_y, classes)
        solutions.append(_classifier(settings, model, sample_X, sample_y, weights, len(classes), start))
        model.priors = np.bincount(sample_y, weights) / weights.sum()
    model.coefficients = np.mean([solution.coefficients for solution in solutions], axis=0)
    model.converged = worst_status([solution.converged for solution in solutions])
    return model


def worst_status(statuses: list[str]) -> str:
    return max(statuses, key=("yes", "separable", "no").index)


def _regression(settings: Settings, X: Matrix, y: Array, start: Array | None) -> Model:
    logged = settings.target == "log1p"
    if logged and y.min() <= -1:
        raise InputError(f"target: log1p needs labels above -1, but one is {y.min():g}; use `target: none`")
    loss = Squared(np.log1p(y) if logged else y, np.ones(len(y)))
    solution = newton.minimise(Problem(X, loss, bool(settings.bias)), settings.strength, start)
    return Model("log1p" if logged else "identity", solution.coefficients, solution.converged)


def _classifier(
    settings: Settings, model: Model, X: Matrix, y: Array, weights: Array, classes: int, start: Array | None
) -> Solution:
    if model.kernel is not None:
        return Solution(discriminant.fit_kernel(X, y, weights, classes, model.kernel), "yes")
    if settings.model == "lda":
        return Solution(discriminant.fit_linear(X, y, weights, classes), "yes")
    bias = bool(settings.bias)
    if model.code is None:
        return _solve(settings, Problem(X, for_classes(y, weights, classes), bias), start)
    parts = []
    for output, sides in enumerate(model.code.T):
        rows = slice(None) if sides.all() else np.flatnonzero(sides[y])
        loss = Logistic((sides[y[rows]] > 0).astype(np.int64), weights[rows])
        problem = Problem(X if sides.all() else X[rows], loss, bias)
        parts.append(_solve(settings, problem, None if start is None else start[:, [output]]))
    return Solution(np.hstack([part.coefficients for part in parts]), worst_status([part.converged for part in parts]))


def _solve(settings: Settings, problem: Problem, start: Array | None) -> Solution:
    if settings.solver == "sgd":
        return sgd.train(problem, settings.strength, settings.sgd, settings.seed)[0]
    if settings.penalty == "l1":
        return L1Path(problem, start).solve(settings.strength)
    return newton.minimise(problem, settings.strength, start)
