"""Fits to 1e-6 of the optimum, beside every peer solver.

Each peer runs in a process of its own, at ever tighter tolerances, and counts with the first that
is close enough. It is stopped once it is slower than the best peer so far. Converting the data
to a peer's own format, and compiling, are not timed.
"""

import json
import os
import select
import subprocess
import sys
import warnings

import numpy as np
from scipy import sparse, special
from threadpoolctl import threadpool_limits

from lrexp.engine.l1 import L1Path
from lrexp.engine.losses import for_classes
from lrexp.engine.newton import NewtonPath
from lrexp.engine.problem import Problem
from tests.benchmarks import shapes, timing

PATIENCE = 30  # seconds for one attempt of the first peer


def strengths(X, y, penalty):
    """For L1, twenty values from the one that leaves no feature down to a hundredth of it."""
    if penalty == "l2":
        return [1.0]
    errors = np.eye(y.max() + 1)[y]
    return np.abs(X.T @ (errors - errors.mean(axis=0))).max() * np.logspace(0, -2, 21)[1:]


def objectives(X, y, penalty, path):
    found = []
    for strength, coefficients in zip(strengths(X, y, penalty), path, strict=True):
        W = coefficients[:-1]
        Z = X @ W + coefficients[-1]
        loss = -special.log_softmax(Z if Z.shape[1] > 1 else np.hstack([0 * Z, Z]), axis=1)[np.arange(len(y)), y].sum()
        found.append(loss + strength * (np.abs(W).sum() if penalty == "l1" else np.square(W).sum() / 2))
    return np.array(found)


def stacked(model):
    return np.vstack([model.coef_.reshape(-1, model.coef_.shape[-1]).T, model.intercept_])


def scikit_learn(X, y, penalty, values, solver):
    from sklearn.linear_model import LogisticRegression

    def fit(tolerance):
        model = LogisticRegression(solver=solver, l1_ratio=int(penalty == "l1"), tol=tolerance, max_iter=10_000)
        # Its liblinear penalises the bias, unless that is scaled up.
        model.set_params(warm_start=True, intercept_scaling=1000)
        return [stacked(model.set_params(C=1 / strength).fit(X, y)) for strength in values]

    return fit


def liblinear(X, y, penalty, values, build):
    from liblinear.liblinearutil import parameter, problem, train

    data = problem(y.astype(float), sparse.csr_matrix(X))
    options = f"-q -s {6 if penalty == 'l1' else 0} -B 1 -R" + f" -m {os.cpu_count()}" * (build == "multicore")

    def weights(model):
        sign = 1 if model.get_labels()[0] == 1 else -1
        return sign * np.ctypeslib.as_array(model.w, (X.shape[1] + 1, 1))

    return lambda tolerance: [weights(train(data, parameter(f"{options} -c {1 / s} -e {tolerance}"))) for s in values]


def glum(X, y, penalty, values, solver):
    from glum import GeneralizedLinearRegressor

    X = sparse.csc_matrix(X) if sparse.issparse(X) else X
    alphas = [strength / len(y) for strength in values]

    def fit(tolerance):
        model = GeneralizedLinearRegressor(family="binomial", solver=solver, gradient_tol=tolerance, max_iter=1000)
        if penalty == "l2":
            return [stacked(model.set_params(alpha=alphas[0], l1_ratio=0).fit(X, y))]
        model.set_params(alpha=alphas, alpha_search=True, l1_ratio=1).fit(X, y)
        return list(np.column_stack([model.coef_path_, model.intercept_path_])[:, :, None])

    return fit


def skglm(X, y, penalty, values, _):
    from skglm import SparseLogisticRegression

    few, X = (sparse.csc_matrix(A) if sparse.issparse(A) else np.asfortranarray(A) for A in (X[:100], X))
    SparseLogisticRegression(alpha=1e-3).fit(few, y[:100])  # compiles it

    def fit(tolerance):
        model = SparseLogisticRegression(tol=tolerance, max_iter=100, warm_start=True)
        return [stacked(model.set_params(alpha=strength / len(y)).fit(X, y)) for strength in values]

    return fit


def peers(X, y, penalty):
    """The likeliest winners first, so that the others are stopped soon."""
    narrow = X.shape[1] * (y.max() + 1) < 5_000
    if penalty == "l2":
        solvers = [
            "newton-cg",
            "lbfgs",
            *["newton-cholesky"] * int(narrow),
            "sag",
            "saga",
            *["liblinear"] * int(y.max() == 1),
        ]
        others = ["liblinear multicore", "liblinear official", "glum lbfgs", *["glum irls-ls"] * int(narrow)]
    else:
        solvers = ["saga", *["liblinear"] * int(y.max() == 1)]
        others = [*["glum irls-cd"] * int(narrow), "liblinear multicore", "skglm prox-newton", "liblinear official"]
    return [*(others if y.max() == 1 else []), *(f"scikit_learn {solver}" for solver in solvers)]


def attempts(shape, penalty, peer):
    """In the peer's process: a line before each attempt, and its time and objectives after."""
    warnings.simplefilter("ignore")
    X, y = shapes.arrays(shape)
    library, variant = peer.split()
    fit = globals()[library](X, y, penalty, strengths(X, y, penalty), variant)
    for tolerance in 10.0 ** np.arange(-2, -11, -1):
        print(flush=True)
        seconds, path = timing.call(lambda tolerance=tolerance: fit(tolerance), times=2, enough=0.3)
        print(json.dumps([seconds, objectives(X, y, penalty, path).tolist()]), flush=True)


def time_peer(shape, penalty, peer, optimum, limit):
    """Seconds and relative gap, or None."""
    path = {"PYTHONPATH": str(shapes.FOLDER / "multicore")} if "multicore" in peer else {}
    command = [sys.executable, "-m", __name__, shape, penalty, peer]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, env=os.environ | path, cwd=shapes.ROOT) as child:
        try:
            while child.stdout.readline() and select.select([child.stdout], [], [], limit + 0.8)[0]:
                seconds, found = json.loads(child.stdout.readline() or "[1e9, 0]")
                if seconds > limit:
                    break
                if (gap := np.max(found / optimum) - 1) <= 1e-6:
                    return seconds, gap
        finally:
            child.kill()
    return None


def compare(shape, penalty):
    X, y = shapes.arrays(shape)
    values = strengths(X, y, penalty)

    def problem():
        return Problem(X, for_classes(y, np.ones(len(y)), y.max() + 1), True)

    def ours(exact=False):
        task = problem()
        if exact:
            task.tolerance = 1e-10
        path = L1Path(task) if penalty == "l1" else NewtonPath(task)
        return [path.solve(strength).coefficients for strength in values]

    with threadpool_limits(1):
        optimum = objectives(X, y, penalty, ours(exact=True))
        seconds, path = timing.call(ours)
    best, name, their_gap = PATIENCE, f"none within {PATIENCE} s", None
    for peer in peers(X, y, penalty):
        if found := time_peer(shape, penalty, peer, optimum, best):
            (best, their_gap), name = found, peer.replace("_", "-")
    gaps = f"gap {np.max(objectives(X, y, penalty, path) / optimum) - 1:.0e}"
    timing.row(
        shape, seconds, name, their_gap is not None and best, gaps + (f", peer {their_gap:.0e}" if their_gap else "")
    )


def fits():
    timing.heading("One l2 or softmax fit")
    for shape in shapes.available("text", "onehot", "dense", "a9a", "wide", "20 classes", "untuned"):
        compare(shape, "l2")


def paths():
    timing.heading("An L1 path of 20 values")
    for shape in shapes.available("text", "onehot", "dense", "a9a", "wide", "untuned"):
        compare(shape, "l1")


if __name__ == "__main__":
    attempts(*sys.argv[1:])
