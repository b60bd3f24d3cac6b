"""One pass over a matrix for many coefficient vectors: scores, then a loss, then the gradient, block by block."""

from collections.abc import Callable
from functools import partial, reduce
from operator import iadd
from typing import TYPE_CHECKING

import numpy as np

from lrexp import matrix
from lrexp.cached import cached
from lrexp.matrix import Array, Matrix
from lrexp.threads import shared_map

if TYPE_CHECKING:
    from lrexp.engine.lanes import Products

Residuals = Callable[[int, Array], Array]  # from a block's number and scores (vectors, rows) to the loss's gradient
_BLOCK_SCORES, _BLOCK_CELLS = 100_000, 400_000  # a block should stay in the cache, and still keep numpy busy
_WORTH_LANES, _WORTH_HALVING = 300_000, 1_000_000  # stored values


def suits_lanes(X: Matrix) -> bool:
    return matrix.is_sparse(X) and X.nnz >= _WORTH_LANES


def scores(X: Matrix, W: Array) -> Array:
    """(vectors, rows), for W (vectors, features + 1) with the bias last."""
    if not suits_lanes(X) or len(W) == 1:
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
        self._products: dict[range, Products] = {}
        mean, variance = moments
        self.centre = mean if is_centred else np.zeros(width)
        self.mean_squares = variance + (mean - self.centre) ** 2
        self._uses_lanes = suits_lanes(X)
        step = (
            _BLOCK_SCORES // vectors
            if matrix.is_sparse(X)
            else min(_BLOCK_SCORES // vectors, _BLOCK_CELLS // (width + 1))
        )
        if matrix.is_sparse(X):  # each block brings all the weights into the cache, or makes a whole gradient
            step = max(step, min(width // 3, 20_000) if self._uses_lanes else 4 * width)
        step = min(max(step, 256), -(-rows // 2) if matrix.stored(X).size >= _WORTH_HALVING else rows)
        self.blocks = [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
        # A run with few vectors has few tasks, so a second core may be free. The halves never depend on whether it is.
        count, is_halved = len(self.blocks), vectors <= 8 and matrix.stored(X).size >= _WORTH_HALVING
        self._parts = [range(count // 2), range(count // 2, count)] if is_halved and count > 1 else [range(count)]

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
        dtype, W, by_bias = coefficients.dtype, coefficients, np.zeros((len(self.blocks), len(coefficients)))
        is_rounded_centred = dtype == np.float32 and not matrix.is_sparse(self.X)
        if not is_rounded_centred:
            W, centre = coefficients.copy(), self.centre.astype(dtype, copy=False)
            W[:, -1] -= W[:, :-1] @ centre

        def summed(number: int, Z: Array) -> Array:
            by_bias[number] = (R := residuals(number, Z)) @ np.ones(Z.shape[1], dtype)
            return R

        if self._uses_lanes:
            of_part = partial(self._by_lanes, W, summed)
        else:
            of_part = partial(_by_products, self._single if dtype == np.float32 else self._double, W, summed)
        gradient = reduce(iadd, shared_map(of_part, self._parts))
        gradient[:, -1] = by_bias.sum(axis=0)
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

    def _by_lanes(self, W: Array, residuals: Residuals, part: range) -> Array:
        from lrexp.engine.lanes import Products

        X, products = self.X, self._products.pop(part, None)
        if not products or (products.vectors, products.dtype) != (len(W), W.dtype):
            del products  # before the next takes its own memory
            products = Products(X, len(W), W.dtype, self.blocks[0].stop)
        self._products[part] = products
        products.use(W)
        # Long sums lose digits in single precision, so they go on in double where that is cheap.
        total = np.zeros(W.shape) if 200 * X.shape[1] < X.nnz / len(self.blocks) else None
        for number in part:
            products.add(rows := self.blocks[number], residuals(number, products.scores(rows)))
            if total is not None:
                total += products.take_sums()
        return products.take_sums() if total is None else total


def _by_products(blocks: list[Matrix], W: Array, residuals: Residuals, part: range) -> Array:
    gradient = np.zeros(W.shape)
    for number in part:
        gradient[:, :-1] += residuals(number, scores(blocks[number], W)) @ blocks[number]
    return gradient
