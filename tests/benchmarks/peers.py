"""python -m tests.benchmarks.peers SHAPE PENALTY PEER: one peer solver, at ever tighter tolerances."""

import json
import os
import sys
import warnings

import numpy as np
from scipy import sparse, special

from tests.benchmarks import shapes, timing


def strengths(X, y, penalty):
    """For L1 on two classes, twenty values from the one that leaves no feature down to a hundredth of it."""
    if penalty == "l2" or y.max() > 1:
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


def adelie(X, y, penalty, values, _):
    """It needs an older numpy, and so runs in an environment of its own."""
    import adelie

    X = adelie.matrix.sparse(sparse.csc_matrix(X), n_threads=2) if sparse.issparse(X) else np.asfortranarray(X)
    glm = adelie.glm.binomial(y.astype(float))

    def fit(tolerance):
        accuracy = {"tol": 1e-3 * tolerance, "irls_tol": 1e-3 * tolerance, "early_exit": False}
        state = adelie.grpnet(X, glm, lmda_path=np.array(values) / len(y), **accuracy, n_threads=2, progress_bar=False)
        return [np.vstack([W.reshape(X.shape[1], -1), b]) for W, b in zip(state.betas.toarray(), state.intercepts)]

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
        others = [
            "adelie grpnet",
            *["glum irls-cd"] * int(narrow),
            "liblinear multicore",
            "skglm prox-newton",
            "liblinear official",
        ]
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


if __name__ == "__main__":
    attempts(*sys.argv[1:])
