"""Row weights and resampling for classes of unequal size."""

from collections.abc import Iterator

import numpy as np

from lrexp import matrix
from lrexp.arm import ClassWeights
from lrexp.data.labels import find_class
from lrexp.errors import InputError, counted, quoted
from lrexp.matrix import Array, Matrix
from lrexp.models.registry import Request

NEIGHBOURS = 5
ENSEMBLE_SIZE = 10


def row_weights(reweight: str | ClassWeights | None, y: Array, classes: list[str]) -> Array:
    if reweight in (None, "none"):
        return np.ones(len(y))
    if reweight == "balanced":
        return len(y) / (len(classes) * np.bincount(y)[y])
    assert isinstance(reweight, tuple)
    by_class = np.ones(len(classes))
    for label, weight in reweight:
        by_class[find_class(label, classes, "reweight")] = weight
    return by_class[y]


def class_shares(y: Array, weights: Array, classes: list[str]) -> Array | None:
    return np.bincount(y, weights, len(classes)) / weights.sum() if classes else None


def training_sets(request: Request) -> Iterator[tuple[Matrix, Array, Array]]:
    """X, y and row weights, after resampling."""
    arm, sample = request.arm, request.sample
    for X, y in resampled(arm.resample, sample.sliced(request.columns), sample.y, sample.classes, arm.seed):
        yield X, y, row_weights(arm.reweight, y, sample.classes)


def resampled(method: str | None, X: Matrix, y: Array, classes: list[str], seed: int) -> Iterator[tuple[Matrix, Array]]:
    """The training sets to fit: one, or several whose models are averaged."""
    if method in (None, "none"):
        yield X, y
        return
    rng = np.random.default_rng(seed)
    members = [np.flatnonzero(y == k) for k in range(len(classes))]
    fewest, most = min(map(len, members)), max(map(len, members))
    if method == "smote":
        made = [
            _smote(X[rows], most - len(rows), label, rng) for rows, label in zip(members, classes) if len(rows) < most
        ]
        made_y = np.repeat(np.arange(len(classes)), [most - len(rows) for rows in members])
        order = rng.permutation(most * len(classes))  # sgd must not meet one class all at the end
        yield matrix.stacked([X, *made])[order], np.concatenate([y, made_y])[order]
        return
    for _ in range(ENSEMBLE_SIZE if method == "easy-ensemble" else 1):
        if method == "over":
            extra = [rng.choice(rows, most - len(rows)) for rows in members]
            taken = rng.permutation(np.concatenate([*members, *extra]))
        else:
            taken = np.sort(np.concatenate([rng.choice(rows, fewest, replace=False) for rows in members]))
        yield X[taken], y[taken]


def _smote(X: Matrix, count: int, label: str, rng: "np.random.Generator") -> Matrix:
    """New rows, each on the line from a row of X to one of its nearest neighbours."""
    if X.shape[0] <= NEIGHBOURS:
        raise InputError(
            f"resample: smote needs {NEIGHBOURS + 1} training rows of a class for {NEIGHBOURS} neighbours, "
            f"but class {quoted(label)} has {counted(X.shape[0], 'row')}; use `over` or `reweight: balanced`"
        )
    origins = rng.integers(X.shape[0], size=count)
    asked, place = np.unique(origins, return_inverse=True)
    partners = _nearest(X, asked)[place, rng.integers(NEIGHBOURS, size=count)]
    way = rng.random(count)
    pairs, shares = np.column_stack([origins, partners]).ravel(), np.column_stack([1 - way, way]).ravel()
    made = matrix.csr(shares, pairs, np.arange(0, 2 * count + 1, 2), X.shape[0]) @ X
    if matrix.is_sparse(made):
        made.sort_indices()
    return made


def _nearest(X: Matrix, asked: Array) -> Array:
    """The nearest other rows of each asked row: (asked, NEIGHBOURS)."""
    if not X.shape[1]:
        return np.zeros((len(asked), NEIGHBOURS), np.int64)
    if X.shape[1] <= 10:
        from scipy.spatial import KDTree

        X = matrix.dense(X)
        return KDTree(X).query(X[asked], NEIGHBOURS + 1)[1][:, 1:]
    X = X if matrix.is_sparse(X) else X - X.mean(axis=0)
    half_squares, rare = matrix.row_squares(X) / 2, None
    if matrix.is_sparse(X):  # dense products are faster for the columns that many rows have
        is_common = matrix.column_counts(X) > X.shape[0] / 25
        X, rare = X[:, np.flatnonzero(is_common)].toarray(), X[:, np.flatnonzero(~is_common)]
        rare_transposed = matrix.sparse(rare.T)
    # Closeness is a·b - |b|²/2, which one more column folds into the product.
    transposed = np.vstack([X.T, -half_squares])

    def nearest_of(rows: Array) -> Array:
        closeness = np.column_stack([X[rows], np.ones(len(rows))]) @ transposed
        if rare is not None:
            closeness += (rare[rows] @ rare_transposed).toarray()
        found = [rows]
        for _ in range(NEIGHBOURS):
            closeness[np.arange(len(rows)), found[-1]] = -np.inf
            found.append(closeness.argmax(axis=1))
        return np.column_stack(found[1:])

    blocks = np.array_split(asked, len(asked) // 64 + 1)
    return np.vstack(list(map(nearest_of, blocks)))
