"""Linear and kernel discriminant analysis: Gaussian classes that share one covariance."""

from collections.abc import Iterable

import numpy as np

from lrexp import matrix
from lrexp.engine.gram import gram, inverse_root
from lrexp.engine.hessian import LARGEST_FACTOR
from lrexp.matrix import Array, Matrix
from lrexp.models import imbalance
from lrexp.models.kernels import KernelMap
from lrexp.models.model import Model
from lrexp.models.registry import CLASSIFIER_KEYS, MODELS, ModelKind, Request, one_by_one

# A trace of total variance keeps a feature that is constant within each class, and so separates
# them perfectly. A pseudo-inverse would discard it.
_TRACE = 1e-9
_KERNEL_RIDGE = 1e-3


@one_by_one
def fit(request: Request) -> Model:
    arm, classes, kernel = request.arm, request.sample.classes, None
    if arm.kernel:
        kernel = KernelMap.fit(request.sample.sliced(request.columns), arm.kernel, arm.gamma or "scale", arm.seed)
    runs = []
    for X, y, weights in imbalance.training_sets(request):
        problem = X, y, weights, len(classes)
        runs.append(fit_kernel(*problem, kernel) if kernel else fit_linear(*problem))
    link, priors = "logistic" if len(classes) == 2 else "softmax", imbalance.class_shares(y, weights, classes)
    return Model(link, np.mean(runs, axis=0), "yes", priors, kernel=kernel)


MODELS["lda"] = ModelKind(fit, CLASSIFIER_KEYS)
MODELS["kernel-lda"] = ModelKind(fit, ("kernel", "gamma", *CLASSIFIER_KEYS), has_weights=False)


def fit_linear(X: Matrix, y: Array, weights: Array, classes: int) -> Array:
    """W = Σ⁻¹(μ_k - μ) and the biases of the Gaussian posteriors: (features + 1, outputs).

    Σ is the pooled covariance. With more features than rows can pin down, or than fit in
    memory, it is shrunk towards a diagonal by features / (features + rows).
    """
    rows, features = X.shape
    priors = np.bincount(y, weights, classes) / weights.sum()
    shares = weights / weights.sum()
    means = matrix.class_sums(X, y, classes, shares) / priors
    mean = means @ priors
    offsets = means - mean[:, None]
    if features > min(rows - classes, LARGEST_FACTOR):
        return _coefficients(_solve_shrunk(X, shares, mean, offsets, priors), means, priors)
    total = gram(X, shares, mean)[:-1, :-1]
    varies = total.diagonal() > (1e-12 * mean) ** 2
    within = total - (offsets * priors) @ offsets.T + _TRACE * np.diag(total.diagonal())
    root = inverse_root(within * varies * varies[:, None])
    return _coefficients(root.T @ (root @ offsets), means, priors)


def fit_kernel(X: Matrix, y: Array, weights: Array, classes: int, kernel: KernelMap) -> Array:
    """The same in the kernel's feature space, with a ridge there: (landmarks + 1, outputs)."""
    priors = np.bincount(y, weights, classes) / weights.sum()
    among = np.vstack([block for _, block in kernel.blocks(kernel.landmarks(X))])
    total, means = _moments(kernel.blocks(X), y, weights / weights.sum(), classes, among.mean(axis=0))
    means /= priors
    offsets = means - (means @ priors)[:, None]
    variance = among.diagonal().mean() - among.mean()
    root = inverse_root(total - (offsets * priors) @ offsets.T + _KERNEL_RIDGE * variance * among)
    return _coefficients(root.T @ (root @ offsets), means, priors)


def _moments(
    blocks: Iterable[tuple[slice, Array]], y: Array, shares: Array, classes: int, near_mean: Array
) -> tuple[Array, Array]:
    products = np.zeros((len(near_mean) + 1,) * 2)
    sums = np.zeros((len(near_mean), classes))
    for rows, block in blocks:
        products += gram(block, shares[rows], near_mean)
        sums += matrix.class_sums(block, y[rows], classes, shares[rows])
    miss = products[-1, :-1]
    return products[:-1, :-1] - np.outer(miss, miss), sums


def _solve_shrunk(X: Matrix, shares: Array, mean: Array, offsets: Array, priors: Array) -> Array:
    """Conjugate gradients, so that the covariance is never formed and sparse data stays sparse."""
    from scipy.sparse.linalg import LinearOperator, cg

    rows, features = X.shape
    variance = matrix.column_moments(X, shares)[1]
    if not variance.any():
        return np.zeros_like(offsets)
    shrink = features / (features + rows)
    # Half the typical variance stops rare features from getting huge weights.
    diagonal = shrink * (variance + np.median(variance[variance > 0])) / 2

    def times(v: Array) -> Array:
        centred = shares * (X @ v - mean @ v)
        within = X.T @ centred - mean * centred.sum() - offsets @ (priors * (v @ offsets))
        return (1 - shrink) * within + diagonal * v

    covariance = LinearOperator((features, features), times, dtype=float)
    scaling = LinearOperator((features, features), lambda v: v / (diagonal + (1 - shrink) * variance), dtype=float)
    W = np.column_stack([cg(covariance, offset, rtol=1e-7, maxiter=2_000, M=scaling)[0] for offset in offsets.T[:-1]])
    return np.column_stack([W, -W @ priors[:-1] / priors[-1]])  # the offsets average to zero


def _coefficients(W: Array, means: Array, priors: Array) -> Array:
    midpoints = (means + (means @ priors)[:, None]) / 2
    coefficients = np.vstack([W, np.log(priors) - np.einsum("jk,jk->k", midpoints, W)])
    return coefficients[:, 1:] - coefficients[:, :1] if len(priors) == 2 else coefficients
