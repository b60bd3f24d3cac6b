"""The covariance of a linear model's coefficients."""

import math

import numpy as np

from lrexp import matrix
from lrexp.engine.hessian import centred_hessian
from lrexp.engine.problem import Problem
from lrexp.matrix import Array
from lrexp.models.registry import Uncertainty


def uncertainty(problem: Problem, coefficients: Array, ridge: float, groups: Array | None) -> Uncertainty:
    """The inverse of the Hessian of loss + ½ ridge ‖W‖², in which the penalty acts as a prior.

    With groups or row weights it is the sandwich H⁻¹(Σ ssᵀ + ridge)H⁻¹, where s is a group's gradient.
    """
    (rows, features), loss = problem.X.shape, problem.loss
    point = loss.at(problem.scores(coefficients))
    centre, H = centred_hessian(problem, point, rows)
    is_weight = np.tile(np.arange(features + 1) < features, loss.outputs)
    penalty = np.diag(ridge * is_weight)
    H += penalty
    scale = matrix.divided(is_weight | problem.bias, np.sqrt(H.diagonal().clip(0)))
    values, vectors = np.linalg.eigh(H * scale * scale[:, None])
    vectors, is_fixed = vectors * scale[:, None], values > 1e-11
    covariance = vectors[:, is_fixed] / values[is_fixed] @ vectors[:, is_fixed].T
    degrees, noise = math.inf, 1.0
    if loss.is_quadratic:
        degrees = rows - float(np.vdot(covariance, H - penalty))
        noise = 2 * point.value / degrees if degrees > 0.5 else math.nan
    if groups is None and (loss.weights == 1).all():
        covariance *= noise
    else:
        groups = np.arange(rows) if groups is None else groups
        degrees = min(degrees, groups.max())
        covariance = (
            covariance @ (_spread(problem, point.gradient, centre[:, 0], groups) + noise * penalty) @ covariance
        )
    one_output = np.eye(features + 1)
    one_output[-1, :-1] = -centre[:, 0]
    uncentre = np.kron(np.eye(loss.outputs), one_output)
    undetermined = uncentre @ vectors[:, ~is_fixed]
    return Uncertainty(uncentre @ covariance @ uncentre.T, undetermined, uncentre * scale, degrees)


def _spread(problem: Problem, residuals: Array, centre: Array, groups: Array) -> Array:
    """Σ ssᵀ over the groups' gradients on centred columns."""
    count, by_output, total = groups.max() + 1, [], 0.0
    for column in residuals.T:
        by_output.append(matrix.csr(np.ascontiguousarray(column), groups, np.arange(len(groups) + 1), count).T.tocsr())
    for start in range(0, count, 2_000):
        parts = []
        for sums in (sums[start : start + 2_000] for sums in by_output):
            by_bias = sums.sum(axis=1)[:, None]
            parts += [matrix.dense(sums @ problem.X) - by_bias * centre, by_bias]
        total += (gradients := np.hstack(parts)).T @ gradients
    return np.asarray(total * count / max(count - 1, 1))
