"""One transform, fitted on training rows.

Which features a step makes depends only on the input's columns, never on its rows, so a feature
has one number in every split. Those that a split leaves empty are dropped later.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from lrexp import matrix
from lrexp.data.dataset import LARGEST_VALUE
from lrexp.errors import InputError, quoted
from lrexp.matrix import Array, Matrix
from lrexp.transforms import expansions

EXPANSIONS = ("bins", "poly", "interactions")
_DOMAINS = {"log1p": (np.nextafter(-1, 0), np.inf, "above -1"), "exp": (-np.inf, 100.0, "up to 100")}


def fit_parameters(name: str, number: int, X: Matrix, centred: Callable[[], Array]) -> dict[str, Array]:
    """`centred` says which columns `standardize` centres."""
    if name == "standardize":
        mean, variance = matrix.column_moments(X)
        mean = np.where(variance > 0, mean, matrix.dense(X[:1])[0])  # a constant becomes exactly 0
        return _affine(np.sqrt(variance), mean * centred())
    if name in ("minmax", "maxabs"):
        low, high = matrix.column_range(X)
        return _affine(high - low, low) if name == "minmax" else _affine(np.maximum(high, -low), 0 * low)
    if name in ("bins", "exp"):  # they turn zeros into something, and a column that training lacks must stay empty
        present = {"present": np.isin(np.arange(X.shape[1]), matrix.occurring_columns(X), kind="table")}
        return present | expansions.fit_bins(X, number) if name == "bins" else present
    return {}


def _affine(scale: Array, shift: Array) -> dict[str, Array]:
    return {"shift": shift, "scale": np.where(scale > 0, scale, 1.0)}


@dataclass
class Step:
    name: str
    number: int
    columns: Array | None  # ascending; None for all
    parameters: dict[str, Array] = field(default_factory=dict)

    @property
    def expands(self) -> bool:
        return self.name in EXPANSIONS

    def chosen(self, X: Matrix) -> Matrix:
        return X if self.columns is None else matrix.take_columns(X, self.columns)

    def apply(self, X: Matrix, names: Callable[[], list[str]]) -> Matrix:
        """Expansions follow the untouched columns; other results take their column's place."""
        if "scale" in self.parameters and self.columns is not None:  # cheaper than taking X apart
            whole = {"shift": np.zeros(X.shape[1]), "scale": np.ones(X.shape[1])}
            for key, values in whole.items():
                values[self.columns] = self.parameters[key]
            return Step(self.name, 0, None, whole).apply(X, names)
        part = self.chosen(X)
        if self.name in _DOMAINS:
            self._check(part, *_DOMAINS[self.name], names)
        made = self._transformed(part)
        if (self.expands or "scale" in self.parameters) and matrix.largest_size(made) > LARGEST_VALUE:
            raise InputError(f"transform: {self.name} makes values above {LARGEST_VALUE:g}; standardize first")
        if self.columns is None:
            return made
        others = np.delete(np.arange(X.shape[1]), self.columns)
        joined = matrix.side_by_side([matrix.take_columns(X, others), made])
        return joined if self.expands else matrix.take_columns(joined, np.argsort(np.append(others, self.columns)))

    def _transformed(self, X: Matrix) -> Matrix:
        if self.name == "bins":
            return expansions.bins(X, **self.parameters)
        if self.expands:
            return expansions.products(X, self.number or 2, gap=int(self.name == "interactions"))
        if self.name == "exp":  # turns zeros into ones
            expansions.check_size("exp", X.shape[1], X.shape[0] * X.shape[1])
            made = np.exp(matrix.dense(X))
            made[:, ~self.parameters["present"]] = 0
            return made
        if self.name == "log1p":
            return matrix.with_values(X, np.log1p(matrix.stored(X)))
        if self.name == "binarize":
            return matrix.with_values(X, (matrix.stored(X) > 0).astype(float))
        shift, scale = self.parameters["shift"], self.parameters["scale"]
        if not matrix.is_sparse(X):
            shifted = X - shift
            return np.divide(shifted, scale, out=shifted)
        if shift.any():
            expansions.check_size(self.name, X.shape[1], X.shape[0] * np.count_nonzero(shift))
            X = X - matrix.sparse(np.ones((X.shape[0], 1))) @ matrix.sparse(shift[None])
        return matrix.with_values(X, X.data / scale[X.indices])

    def _check(self, X: Matrix, low: float, high: float, allowed: str, names: Callable[[], list[str]]) -> None:
        values = matrix.stored(X)
        if values.min(initial=0) < low if high == np.inf else values.max(initial=0) > high:
            at = int(((values < low) | (values > high)).argmax())
            column = X.indices[at] if matrix.is_sparse(X) else at % X.shape[1]
            name = names()[column if self.columns is None else self.columns[column]]
            raise InputError(
                f"transform: {self.name} takes values {allowed}, but column {quoted(name)} has {values.flat[at]:g}; "
                f"limit it to other columns, as in {self.name}(a b)"
            )
