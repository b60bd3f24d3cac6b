"""Fits many arms' models on one training set, each from the best start that earlier fits offer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrexp import matrix
from lrexp.matrix import Array, Matrix
from lrexp.models.fitting import Fitter
from lrexp.models.model import Model
from lrexp.models.settings import Settings
from lrexp.selectors.training import Training


@dataclass
class _Fit:
    columns: Array
    coefficients: Array

    def on(self, columns: Array, width: int) -> Array:
        """The coefficients for other columns, with zeros where this fit has none."""
        spread = np.zeros((width + 1, self.coefficients.shape[1]))
        spread[np.append(self.columns, -1)] = self.coefficients
        return spread[np.append(columns, -1)]


class Refitter:
    """It works best from many columns to few, and at each size from strong penalties to weak ones."""

    def __init__(self, training: Training) -> None:
        self._training, self._width = training, training.X.shape[1]
        self._all = np.arange(self._width)
        self._models: dict[tuple[Settings, bytes], Model] = {}
        self._latest: dict[Any, _Fit] = {}  # by selector and settings
        self._shift: _Fit | None = None  # how far the last fit of this size moved from its parent
        self._size: Any = None
        self._fitter: tuple[Array, Fitter] | None = None
        self._sliced = self._all, training.X

    def adopt(self, settings: Settings, model: Model) -> None:
        """Use a model that was already fitted on all columns."""
        self._models[settings, b"all"] = model

    def on_all_columns(self, settings: Settings) -> Model:
        if (settings, b"all") not in self._models:
            start = self._latest.get(settings.at_any_strength())
            model = self._fit(settings, self._all, start.coefficients if start else None)
            self._latest[settings.at_any_strength()] = _Fit(self._all, model.coefficients)
            self.adopt(settings, model)
        return self._models[settings, b"all"]

    def begin_size(self, size: Any, selections: Callable[[], Iterable[Array]]) -> None:
        """Slice, once, what the arms of one size keep between them. It lies within the size before."""
        if size == self._size:
            return
        self._size, self._shift = size, None
        held, largest = np.zeros(self._width, bool), 0
        for columns in selections():
            held[columns], largest = True, max(largest, len(columns))
        if held.sum() == largest or held.mean() < 0.2:  # else the copy costs more memory than it saves time
            self._fitter = None
            self._sliced = np.flatnonzero(held), self._slice(np.flatnonzero(held))

    def on_columns(self, settings: Settings, columns: Array, selector: Any) -> Model:
        """Starts from the selector's last, larger selection, shifted as this size was at the last strength."""
        key = settings, columns.tobytes()  # selectors often choose alike
        if key not in self._models and settings.kernel:
            self._models[key] = self._fit(settings, columns, None)
        if key not in self._models:
            full = self._models.get((settings, b"all"))
            parent = self._latest.get((selector, settings)) or (full and _Fit(self._all, full.coefficients))
            start = inherited = parent.on(columns, self._width) if parent else None
            if self._shift and (inherited is None or settings.penalty != "l1"):  # a shift would spoil L1's zeros
                start = self._shift.on(columns, self._width) + (0 if inherited is None else inherited)
            self._models[key] = model = self._fit(settings, columns, start)
            self._shift = _Fit(columns, model.coefficients - (0 if inherited is None else inherited))
        self._latest[selector, settings] = _Fit(columns, self._models[key].coefficients)
        return self._models[key]

    def _fit(self, settings: Settings, columns: Array, start: Array | None) -> Model:
        if self._fitter is None or not np.array_equal(self._fitter[0], columns):
            self._fitter = None  # free its matrix first
            self._fitter = columns, Fitter(self._slice(columns), self._training.y, self._training.classes)
        return self._fitter[1].fit(settings, start)

    def _slice(self, columns: Array) -> Matrix:
        held, X = self._sliced
        if not np.isin(columns, held, kind="table").all():
            return matrix.take_columns(self._training.X, columns)
        return matrix.take_columns(X, np.searchsorted(held, columns))
