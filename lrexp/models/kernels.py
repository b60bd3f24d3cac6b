"""Kernels between rows and a fixed set of landmark rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lrexp import matrix
from lrexp.matrix import Array, Matrix

LANDMARKS = 1_000  # up to this many rows all are landmarks; above, a sample gives the Nyström approximation
_BLOCK_ROWS = 2_000


@dataclass
class KernelMap:
    name: str  # linear, rbf or polynomial
    gamma: float
    values: Array  # the landmarks, as the parts of a CSR matrix
    columns: Array
    starts: Array

    @classmethod
    def fit(cls, X: Matrix, name: str, gamma: float | str, seed: int) -> "KernelMap":
        if isinstance(gamma, str):  # `scale`: 1 / (features * the variance of all cells)
            mean, variance = matrix.column_moments(X)
            spread = variance.sum() + mean.var() * len(mean)
            gamma = 1 / spread if spread else 1.0
        rows, rng = X.shape[0], np.random.default_rng(seed)
        landmarks = matrix.sparse(X[np.sort(rng.choice(rows, min(rows, LANDMARKS), replace=False))])
        return cls(name, gamma, landmarks.data, landmarks.indices, landmarks.indptr)

    def landmarks(self, like: Matrix) -> Matrix:
        return matrix.from_entries(self.values, self.columns, self.starts, like.shape[1], not matrix.is_sparse(like))

    def blocks(self, X: Matrix) -> Iterator[tuple[slice, Array]]:
        """The kernel of X's rows with the landmarks, some rows at a time to bound memory."""
        landmarks = self.landmarks(X)
        # These two kernels give LDA the same answer about any origin, and a near one keeps their digits.
        origin = landmarks.mean(axis=0) if self.name != "polynomial" and not matrix.is_sparse(X) else None
        landmarks = landmarks if origin is None else landmarks - origin
        transposed = matrix.sparse(landmarks.T) if matrix.is_sparse(X) else landmarks.T
        for start in range(0, X.shape[0], _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            part = X[rows] if origin is None else X[rows] - origin
            K = matrix.dense(part @ transposed)
            if self.name == "polynomial":
                K = self.gamma * K + 1
                K *= K * K
            elif self.name == "rbf":
                K *= 2 * self.gamma
                K -= self.gamma * matrix.row_squares(part)[:, None]
                K -= self.gamma * matrix.row_squares(landmarks)
                np.exp(np.minimum(K, 0, out=K), out=K)
            yield rows, K
