"""The study's trainer: one gradient step a row, stopped when an epoch gains too little."""

import math

import numpy as np

from lrexp import matrix
from lrexp.arm import Schedule
from lrexp.compiled import Kernel
from lrexp.engine.problem import Problem, Solution
from lrexp.matrix import Array


def train(problem: Problem, ridge: float, schedule: Schedule, seed: int = 0) -> tuple[Solution, int]:
    """Descend the logistic or softmax loss + ½ ridge ‖W‖² from zero. Also returns the epochs run.

    X is (rows, features); the solution is (features + 1, outputs), bias last. An epoch's cost
    is its mean loss, each row's taken before that row's step.
    """
    X, loss = problem.X, problem.loss
    rows, features = X.shape
    if matrix.is_sparse(X):
        values, columns, starts = X.data, X.indices, X.indptr
    else:
        values, columns, starts = X.ravel(), np.arange(features), np.arange(rows + 1) * features
    # Unsigned indices spare the compiled loop its checks for negative ones.
    indices = columns.astype(np.int32, copy=False).view(np.uint32), starts.astype(np.uint64)
    W, scores, order = np.zeros((loss.outputs, features + 1)), np.empty(loss.outputs), np.arange(rows)
    steps = (schedule.rate, schedule.rate * problem.bias, 1 / (1 + schedule.rate * ridge / rows))
    shuffler = np.random.default_rng(seed) if schedule.shuffle else None
    previous = math.log(loss.outputs) if loss.outputs > 2 else 1.0
    for epoch in range(1, schedule.epochs + 1):
        if shuffler:
            shuffler.shuffle(order)
        run_epoch = _EPOCH.for_work((len(values) + 5 * rows) * loss.outputs)
        arrays = [values, *indices, loss.y, loss.weights, order, scores, W]
        if run_epoch is _EPOCH.plain:  # Python is several times faster on lists
            arrays = [array.tolist() for array in arrays]
        cost = run_epoch(*arrays, steps, not matrix.is_sparse(X)) / loss.weights.sum()
        W = np.asarray(arrays[-1])
        if cost == 0 or (previous - cost) / previous < schedule.min_gain:
            return Solution(W.T.copy(), "yes"), epoch
        previous = cost
    return Solution(W.T.copy(), "no"), schedule.epochs


def _errors(z: Array, label: int) -> float:
    """Replace the scores z by probability minus truth, and return the row's loss."""
    if len(z) == 1:
        score = z[0]
        small = math.exp(-abs(score))
        z[0] = (1.0 if score >= 0 else small) / (1 + small) - label
        return math.log(1 + small) + (abs(score) if (score < 0) == label else 0.0)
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
    values: Array,
    columns: Array,
    starts: Array,
    y: Array,
    weights: Array,
    order: Array,
    z: Array,
    W: Array,
    steps: tuple[float, float, float],
    is_dense: bool,
) -> float:
    """X is CSR; if it is dense, all rows share one run of `columns`. W is (outputs, features + 1).

    Within an epoch W holds the weights divided by `scale`, so that their decay costs nothing.
    """
    rate, bias_rate, decay = steps
    outputs, scale, cost = range(len(z)), 1.0, 0.0
    for row in order:
        entries, shift = range(starts[row], starts[row + 1]), starts[row if is_dense else 0]
        for k in outputs:
            w, total = W[k], 0.0
            for at in entries:
                total += values[at] * w[columns[at - shift]]
            z[k] = scale * total + w[-1]
        cost += weights[row] * _errors(z, y[row])
        for k in outputs:
            w, error = W[k], weights[row] * z[k]
            step = rate * error / scale
            for at in entries:
                w[columns[at - shift]] -= step * values[at]
            w[-1] -= bias_rate * error
        scale *= decay
        if scale < 1e-9 or row == order[-1]:
            for w in W:
                for j in range(len(w) - 1):
                    w[j] *= scale
            scale = 1.0
    return cost


_EPOCH = Kernel(_epoch, _errors)
