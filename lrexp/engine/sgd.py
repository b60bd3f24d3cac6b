"""The study's trainer: one gradient step a row, stopped when an epoch gains too little."""

import math
from dataclasses import dataclass

import numpy as np

from lrexp import matrix
from lrexp.compiled import Kernel
from lrexp.engine.problem import Problem, Solution
from lrexp.matrix import Array


@dataclass(frozen=True)
class Schedule:
    rate: float = 0.01
    epochs: int = 100
    min_gain: float = 0.05
    shuffle: bool = False


def train(problem: Problem, ridge: float, schedule: Schedule, seed: int = 0) -> tuple[Solution, int]:
    """Descend the logistic or softmax loss + ½ ridge ‖W‖² from zero. Also returns the epochs run.

    X is (rows, features); the solution is (features + 1, outputs), bias last. An epoch's cost
    is its mean loss, each row's taken before that row's step.
    """
    X, loss = problem.X, problem.loss
    rows, features = X.shape
    if matrix.is_sparse(X):
        entries = (X.data, X.indices, X.indptr)
    else:
        entries = (X.ravel(), np.empty(0, np.int32), np.arange(rows + 1) * features)
    coefficients = np.zeros((features + 1, loss.outputs))
    decay = 1 / (1 + schedule.rate * ridge / rows)
    shuffler, order = np.random.default_rng(seed) if schedule.shuffle else None, np.arange(rows)
    previous = math.log(loss.outputs) if loss.outputs > 2 else 1.0
    for epoch in range(1, schedule.epochs + 1):
        if shuffler:
            shuffler.shuffle(order)
        run_epoch = _EPOCH.for_work((len(entries[0]) + 5 * rows) * loss.outputs)
        steps = (schedule.rate, schedule.rate * problem.bias, decay)
        cost = run_epoch(entries, loss.y, loss.weights, order, steps, coefficients) / loss.weights.sum()
        if cost == 0 or (previous - cost) / previous < schedule.min_gain:
            return Solution(coefficients, "yes"), epoch
        previous = cost
    return Solution(coefficients, "no"), schedule.epochs


def _errors(z: Array, label: int) -> float:
    """Replace the scores z by probability minus truth, and return the row's loss."""
    if len(z) == 1:
        score = z[0]
        small = math.exp(-abs(score))
        z[0] = (1.0 if score >= 0 else small) / (1 + small) - label
        return math.log(1 + small) + max(-score if label else score, 0.0)
    top, total = z[0], 0.0
    for k in range(len(z)):
        top = max(top, z[k])
    own = z[label] - top
    for k in range(len(z)):
        z[k] = math.exp(z[k] - top)
        total += z[k]
    for k in range(len(z)):
        z[k] = z[k] / total - (k == label)
    return math.log(total) - own


def _epoch(
    X: tuple[Array, Array, Array], y: Array, weights: Array, order: Array, steps: tuple[float, ...], W: Array
) -> float:
    """X is CSR, with no column indices if it is dense. W holds the true weights divided by `scale`."""
    values, columns, starts = X
    rate, bias_rate, decay = steps
    z, is_dense = np.empty(W.shape[1]), len(columns) == 0
    last, scale, cost = len(W) - 1, 1.0, 0.0
    for row in order:
        first, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        for k in range(len(z)):
            total = 0.0
            for at in range(first, end):
                total += values[at] * W[at - first if is_dense else np.uint64(columns[at]), k]
            z[k] = scale * total + W[last, k]
        cost += weights[row] * _errors(z, y[row])
        for k in range(len(z)):
            step = rate * weights[row] * z[k] / scale
            for at in range(first, end):
                W[at - first if is_dense else np.uint64(columns[at]), k] -= step * values[at]
            W[last, k] -= bias_rate * weights[row] * z[k]
        scale *= decay
        if scale < 1e-9 or row == order[-1]:
            for j in range(last):
                for k in range(len(z)):
                    W[j, k] *= scale
            scale = 1.0
    return cost


_EPOCH = Kernel(_epoch, _errors)
