"""A fitted model, and how its scores become predictions."""

from dataclasses import dataclass

import numpy as np

from lrexp import matrix
from lrexp.matrix import Array, Matrix
from lrexp.models.kernels import KernelMap


@dataclass
class Model:
    link: str  # identity, log1p, logistic, softmax, ovr, ovo or ecoc
    coefficients: Array  # (inputs + 1, outputs), bias last
    converged: str = "yes"
    priors: Array | None = None  # class shares as trained, after reweighting and resampling
    code: Array | None = None  # (classes, outputs) of -1, 0 and 1: each class's side in each output
    kernel: KernelMap | None = None

    @property
    def class_coefficients(self) -> Array:
        """(features + 1, classes), or one column for two classes or a real target."""
        if self.code is None or self.link == "ovr":
            return self.coefficients
        return self.coefficients @ (self.code / np.abs(self.code).sum(axis=1, keepdims=True)).T

    def scores(self, X: Matrix, columns: Array | None = None) -> Array:
        """(rows, outputs). `columns` are those of X that the model was fitted on, if not all."""
        W, bias = self.coefficients[:-1], self.coefficients[-1]
        if self.kernel is not None:
            X = X if columns is None else matrix.take_columns(X, columns)
            return np.vstack([np.empty((0, len(bias))), *(part @ W + bias for _, part in self.kernel.blocks(X))])
        return X @ (W if columns is None else self.spread(X.shape[1], columns)[:-1]) + bias

    def spread(self, features: int, columns: Array) -> Array:
        """The coefficients with zeros for the features that it lacks, which are cheaper than slicing a matrix."""
        spread = np.zeros((features + 1, self.coefficients.shape[1]))
        spread[columns], spread[-1] = self.coefficients[:-1], self.coefficients[-1]
        return spread

    def expected(self, Z: Array) -> Array:
        """From scores to class probabilities (rows, classes), or to real predictions (rows, 1)."""
        if self.link == "identity":
            return Z
        if self.link == "log1p":
            return np.expm1(np.minimum(Z, 200))
        if self.link == "logistic":
            odds = np.exp(Z[:, 0].clip(-700, 700))
            negative = 1 / (1 + odds)
            return np.array([negative, odds * negative]).T
        logits = Z if self.code is None else self._decoded(Z, self.code)
        P = np.exp(logits - logits.max(axis=1, keepdims=True))
        return P / P.sum(axis=1, keepdims=True)

    def likeliest(self, Z: Array, P: Array) -> Array:
        if self.link == "logistic":
            return (Z[:, 0] > 0).astype(np.int64)
        if self.link == "ovo" and self.code is not None:  # most votes; their strength breaks ties
            strength = Z @ self.code.T
            return (np.where(Z > 0, 0.5, -0.5) @ self.code.T + strength / (3 * (np.abs(strength) + 1))).argmax(axis=1)
        return (Z if self.link == "ovr" else P).argmax(axis=1)

    def _decoded(self, Z: Array, code: Array) -> Array:
        """Each class's log probability, up to a constant in each row."""
        if self.link == "ovr":
            return -np.logaddexp(0, -Z)
        if self.link == "ovo":  # 1 / p_k = 1 + Σ_l p_l / p_k, and each output estimates one such ratio
            odds = np.exp(Z.clip(-300, 300))
            return -np.log1p((1 / odds) @ (code > 0).T + odds @ (code < 0).T)
        # Between code words, the summed logistic loss differs by exactly half of Z · code.
        # Dividing by their mean distance puts that on the scale of one output's log odds.
        classes, outputs = code.shape
        distance = (outputs - code @ code.T).sum() / 2 / (classes * (classes - 1))
        return Z @ code.T / 2 / distance
