"""One pass over a matrix for many coefficient vectors: scores, then a loss, then the gradient, block by block."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from lrexp import matrix
from lrexp.matrix import Array, Matrix

Residuals = Callable[[int, Array], Array]  # from a block's number and scores (vectors, rows) to the loss's gradient
_BLOCK_SCORES, _BLOCK_CELLS = 100_000, 400_000  # a block should stay in the cache, and still keep numpy busy
_WORTH_LANES = 300_000  # stored values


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
        self._buffers: tuple[Any, ...] = (None,)
        mean, variance = moments
        self.centre = mean if is_centred else np.zeros(width)
        self.mean_squares = variance + (mean - self.centre) ** 2
        self._uses_lanes = matrix.is_sparse(X) and X.nnz >= _WORTH_LANES
        step = (
            _BLOCK_SCORES // vectors
            if matrix.is_sparse(X)
            else min(_BLOCK_SCORES // vectors, _BLOCK_CELLS // (width + 1))
        )
        if matrix.is_sparse(X) and not self._uses_lanes:  # each block makes a whole gradient
            step = max(step, 4 * width)
        self.blocks = [slice(start, min(start + max(step, 256), rows)) for start in range(0, rows, max(step, 256))]

    def cost(self, vectors: int) -> float:
        """Rough nanoseconds for a step."""
        (rows, width), stored = self.X.shape, matrix.stored(self.X).size
        if self._uses_lanes:
            products = 1.5 * stored * -(-vectors // 16)
        else:
            products = stored * (2 + 0.5 * vectors if matrix.is_sparse(self.X) else 0.3 + 0.04 * vectors)
        return products + 2 * vectors * (rows + 10 * width) + 200_000

    def gradient(self, coefficients: Array, residuals: Residuals, dtype: Any) -> Array:
        """In double precision, though the products are in `dtype`."""
        is_rounded_centred = dtype == np.float32 and not matrix.is_sparse(self.X)
        W = coefficients.astype(dtype)
        if not is_rounded_centred:
            W[:, -1] = coefficients[:, -1] - coefficients[:, :-1] @ self.centre
        gradient, by_bias = np.zeros(W.shape), np.zeros(len(W))

        def summed(number: int, Z: Array) -> Array:
            by_bias[:] += (R := residuals(number, Z)) @ np.ones(Z.shape[1], dtype)
            return R

        if self._uses_lanes:
            self._by_lanes(W, summed, gradient)
        else:
            for number, X in enumerate(self._single if dtype == np.float32 else self._double):
                Z = np.ascontiguousarray(W[:, :-1] @ X.T)
                Z += W[:, -1:]
                gradient[:, :-1] += summed(number, Z) @ X
        gradient[:, -1] = by_bias
        if not is_rounded_centred:
            gradient[:, :-1] -= by_bias[:, None] * self.centre
        return gradient

    @cached_property
    def _double(self) -> list[Matrix]:
        return [self.X] if len(self.blocks) == 1 else [self.X[rows] for rows in self.blocks]

    @cached_property
    def _single(self) -> list[Matrix]:
        if matrix.is_sparse(self.X):
            return [X.astype(np.float32) for X in self._double]
        return [np.subtract(X, self.centre, out=np.empty(X.shape, np.float32)) for X in self._double]

    def _by_lanes(self, W: Array, residuals: Residuals, gradient: Array) -> None:
        from lrexp.engine import lanes

        # Fewer lanes keep more of the weights in the cache.
        X, count = self.X, 4 if len(W) <= 4 else 8 if len(W) <= 8 else lanes.LANES
        scratch, kind = lanes.aligned(64, count, W.dtype), (0,) * count
        chunks = [slice(start, start + count) for start in range(0, len(W), count)]
        if self._buffers[0] != (wanted := (len(chunks), count, W.dtype)):  # fresh pages cost as much as a product
            self._buffers = wanted, *([lanes.aligned(W.shape[1], count, W.dtype) for _ in chunks] for _ in range(2))
        _, weights, sums = self._buffers
        for chunk, own in zip(chunks, weights):
            own[:, : len(W[chunk])] = W[chunk].T
        for number, rows in enumerate(self.blocks):
            part, Z = (
                (X.data, X.indices, X.indptr[rows.start : rows.stop + 1]),
                np.empty((len(W), rows.stop - rows.start), W.dtype),
            )
            for chunk, own in zip(chunks, weights):
                lanes.SCORES.compiled(part, own, Z[chunk], scratch, kind)
            R = np.ascontiguousarray(residuals(number, Z))
            for chunk, own in zip(chunks, sums):
                lanes.ADD_GRADIENT.compiled(part, R[chunk], own, scratch, kind)
                # Long sums lose digits in single precision, so they are emptied where that is cheap.
                if rows.stop == X.shape[0] or 200 * X.shape[1] < X.nnz / len(self.blocks):
                    gradient[chunk] += own.T[: len(R[chunk])]
                    own[:] = 0
