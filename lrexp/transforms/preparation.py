"""Transforms, fitted on training rows.

Which features a chain makes depends only on the input's columns, never on its rows, so a
feature has one number in every split. Those that a split leaves empty are dropped later.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from lrexp import matrix
from lrexp.data.dataset import LARGEST_VALUE, Schema
from lrexp.data.tables.schema import TableSchema
from lrexp.errors import InputError, quoted, suggestion
from lrexp.matrix import Array, Matrix
from lrexp.transforms import chain, expansions
from lrexp.transforms.imputation import Imputer

Labels = tuple[list[str], list[str]]  # each feature's name, and the input column that it came from
_RENAMED = {"log1p": "log1p({})", "exp": "exp({})", "binarize": "{}>0"}
_DOMAINS = {"log1p": (np.nextafter(-1, 0), np.inf, "above -1"), "exp": (-np.inf, 100.0, "up to 100")}


def _affine(scale: Array, shift: Array) -> dict[str, Array]:
    scale = np.where(scale > 0, scale, 1.0)
    return {"shift": shift, "scale": scale}


def _fit_standardize(X: Matrix, _: int) -> dict[str, Array]:
    mean, variance = matrix.column_moments(X)
    if matrix.is_sparse(X):
        return _affine(np.sqrt(variance), np.zeros_like(mean))
    return _affine(np.sqrt(variance), np.where(variance > 0, mean, X[0]))  # a constant becomes exactly 0


def _fit_minmax(X: Matrix, _: int) -> dict[str, Array]:
    low, high = matrix.column_range(X)
    return _affine(high - low, low)


def _fit_maxabs(X: Matrix, _: int) -> dict[str, Array]:
    low, high = matrix.column_range(X)
    return _affine(np.maximum(high, -low), np.zeros_like(low))


def _fit_presence(X: Matrix, _: int) -> dict[str, Array]:
    """For transforms that turn zeros into something: a column that training lacks must stay empty."""
    return {"present": np.isin(np.arange(X.shape[1]), matrix.occurring_columns(X), kind="table")}


_FITTERS: dict[str, Callable[[Matrix, int], dict[str, Array]]] = {
    "standardize": _fit_standardize,
    "minmax": _fit_minmax,
    "maxabs": _fit_maxabs,
    "bins": lambda X, bins: expansions.fit_bins(X, bins) | _fit_presence(X, bins),
    "exp": _fit_presence,
}


@dataclass
class Step:
    name: str
    number: int
    columns: Array | None  # ascending; None for all
    parameters: dict[str, Array] = field(default_factory=dict)

    @property
    def expands(self) -> bool:
        return self.name in ("bins", "poly", "interactions")

    def chosen(self, X: Matrix) -> Matrix:
        return X if self.columns is None else matrix.take_columns(X, self.columns)

    def apply(self, X: Matrix, names: Callable[[], list[str]]) -> Matrix:
        """Expansions follow the untouched columns; other results take their column's place."""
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

    def relabel(self, labels: Labels) -> Labels:
        names, origins = labels
        chosen = range(len(names)) if self.columns is None else self.columns.tolist()
        if not self.expands:
            names, pattern = list(names), _RENAMED.get(self.name, "{}")
            for j in chosen:
                names[j] = pattern.format(names[j])
            return names, origins
        if self.name == "bins":
            made = [f"{names[j]}[{k}/{self.number}]" for j in chosen for k in range(1, self.number + 1)]
            sources = [origins[j] for j in chosen for _ in range(self.number)]
        else:
            made = expansions.product_names([names[j] for j in chosen], self.number or 2, self.name == "interactions")
            sources = [origins[j] for j in chosen] + made[len(chosen) :]
        others = np.delete(np.arange(len(names)), chosen).tolist()
        return [names[j] for j in others] + made, [origins[j] for j in others] + sources


@dataclass
class Preparation:
    """From a file's columns to the features that selectors and models see."""

    imputer: Imputer | None
    steps: list[Step]

    @classmethod
    def fit(cls, transform: str, schema: Schema, X: Matrix) -> tuple["Preparation", Matrix]:
        fitted = cls(Imputer.fit(schema, X) if isinstance(schema, TableSchema) else None, [])
        X = fitted.imputer.apply(X) if fitted.imputer else X
        for link in chain.parse(transform):
            step = Step(link.name, link.number, _find(link, fitted.labels(schema)) if link.columns else None)
            if link.name in _FITTERS:
                step.parameters = _FITTERS[link.name](step.chosen(X), link.number)
            X = step.apply(X, lambda: fitted.labels(schema)[0])
            fitted.steps.append(step)
        return fitted, X

    def apply(self, schema: Schema, X: Matrix) -> Matrix:
        X = self.imputer.apply(X) if self.imputer else X
        for done, step in enumerate(self.steps):
            X = step.apply(X, lambda done=done: list(self._stages(schema))[done][0])  # type: ignore[misc]
        return X

    def labels(self, schema: Schema) -> Labels:
        return list(self._stages(schema))[-1]

    def _stages(self, schema: Schema) -> Iterator[Labels]:
        names = origins = schema.names
        if isinstance(schema, TableSchema):
            origins = [column.name for column in schema.fields for _ in column.features]
        return accumulate(self.steps, lambda labels, step: step.relabel(labels), initial=(names, origins))


def _find(link: chain.Link, labels: Labels) -> Array:
    """A column may go by its present name, or by the name that it had in the file."""
    places: dict[str, list[int]] = {}
    for texts in labels:
        for place, text in enumerate(texts):
            places.setdefault(text, []).append(place)
    any_case = {text.casefold(): text for text in places}
    found = []
    for column in link.columns:
        name = column if column in places else any_case.get(column.casefold())
        if name is None:
            hint = suggestion(column, list(places)[:2000])
            raise InputError(f"transform: {link.name} names {quoted(column)}, which is not a feature; {hint}")
        found += places[name]
    return np.unique(found)
