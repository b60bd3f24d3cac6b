"""One pass over a matrix for many coefficient vectors: scores, then a loss, then the gradient, block by block."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from lrexp import matrix
from lrexp.cached import cached
from lrexp.matrix import Array, Matrix

if TYPE_CHECKING:
    from lrexp.engine.lanes import Products

Residuals = Callable[[int, Array], Array]  # from a block's number and scores (vectors, rows) to the loss's gradient
_BLOCK_SCORES, _BLOCK_CELLS = 100_000, 400_000  # a block should stay in the cache, and still keep numpy busy
_WORTH_LANES = 300_000  # stored values


def _suits_lanes(X: Matrix) -> bool:
    return matrix.is_sparse(X) and X.nnz >= _WORTH_LANES


def scores(X: Matrix, W: Array) -> Array:
    """(vectors, rows), for W (vectors, features + 1) with the bias last."""
    if not _suits_lanes(X) or len(W) == 1:
        Z = np.ascontiguousarray(W[:, :-1] @ X.T)
        Z += W[:, -1:]
        return Z
    from lrexp.engine.lanes import Products

    products = Products(X, len(W), W.dtype, X.shape[0])
    products.use(W)
    return products.scores(slice(0, X.shape[0]))


class Passes:
    """Coefficients are (vectors, features + 1), for the columns less `centre`, with the bias last.

    Dense columns are centred before they are rounded to single precision. Sparse ones are centred
    implicitly, and never copied.
    """

    def __init__(self, X: Matrix, vectors: int, is_centred: bool, moments: Array) -> None:
        """`moments` holds about the columns' means and variances."""
        rows, width = X.shape
        if matrix.is_sparse(X) and (rows * width <= 3 * X.nnz or rows * width <= min(10 * X.nnz, 1_000_000)):
            X = X.toarray()
        self.X = X
        self._products: Products | None = None
        mean, variance = moments
        self.centre = mean if is_centred else np.zeros(width)
        self.mean_squares = variance + (mean - self.centre) ** 2
        self._uses_lanes = _suits_lanes(X)
        step = (
            _BLOCK_SCORES // vectors
            if matrix.is_sparse(X)
            else min(_BLOCK_SCORES // vectors, _BLOCK_CELLS // (width + 1))
        )
        if matrix.is_sparse(X):  # each block brings all the weights into the cache, or makes a whole gradient
            step = max(step, min(width // 3, 20_000) if self._uses_lanes else 4 * width)
        self.blocks = [slice(start, min(start + max(step, 256), rows)) for start in range(0, rows, max(step, 256))]

    def cost(self, vectors: int) -> float:
        """Rough nanoseconds for a step."""
        (rows, width), stored = self.X.shape, matrix.stored(self.X).size
        if self._uses_lanes:
            products = 1.5 * stored * -(-vectors // 16)
        else:
            products = stored * (2 + 0.5 * vectors if matrix.is_sparse(self.X) else 0.3 + 0.04 * vectors)
        return products + 2 * vectors * (rows + 10 * width) + 200_000

    def gradient(self, coefficients: Array, residuals: Residuals) -> Array:
        """In the coefficients' precision."""
        dtype, W, by_bias = coefficients.dtype, coefficients, np.zeros(len(coefficients))
        is_rounded_centred = dtype == np.float32 and not matrix.is_sparse(self.X)
        if not is_rounded_centred:
            W, centre = coefficients.copy(), self.centre.astype(dtype, copy=False)
            W[:, -1] -= W[:, :-1] @ centre

        def summed(number: int, Z: Array) -> Array:
            by_bias[:] += (R := residuals(number, Z)) @ np.ones(Z.shape[1], dtype)
            return R

        if self._uses_lanes:
            gradient = self._by_lanes(W, summed)
        else:
            gradient = np.zeros(W.shape)
            for number, X in enumerate(self._single if dtype == np.float32 else self._double):
                gradient[:, :-1] += summed(number, scores(X, W)) @ X
        gradient[:, -1] = by_bias
        if not is_rounded_centred:
            for own in gradient:
                own[:-1] -= own[-1] * centre
        return gradient.astype(dtype, copy=False)

    @cached
    def _double(self) -> list[Matrix]:
        return [self.X] if len(self.blocks) == 1 else [self.X[rows] for rows in self.blocks]

    @cached
    def _single(self) -> list[Matrix]:
        if matrix.is_sparse(self.X):
            return [X.astype(np.float32) for X in self._double]
        return [np.subtract(X, self.centre, out=np.empty(X.shape, np.float32)) for X in self._double]

    def _by_lanes(self, W: Array, residuals: Residuals) -> Array:
        from lrexp.engine.lanes import Products

        X, products = self.X, self._products
        if not products or (products.vectors, products.dtype) != (len(W), W.dtype):
            products = self._products = None  # before the next takes its own memory
            products = self._products = Products(X, len(W), W.dtype, self.blocks[0].stop)
        products.use(W)
        # Long sums lose digits in single precision, so they go on in double where that is cheap.
        total = np.zeros(W.shape) if 200 * X.shape[1] < X.nnz / len(self.blocks) else None
        for number, rows in enumerate(self.blocks):
            products.add(rows, residuals(number, products.scores(rows)))
            if total is not None:
                total += products.take_sums()
        return products.take_sums() if total is None else total
