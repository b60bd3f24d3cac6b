"""A model's weights in the columns' own units, with each category against a reference."""

from dataclasses import dataclass

import numpy as np

from lrexp.arm import Arm
from lrexp.data.tables.schema import TableSchema
from lrexp.fitting.pipeline import Pipeline
from lrexp.matrix import Array
from lrexp.models.registry import MODELS, Request, Uncertainty
from lrexp.selectors.training import Training
from lrexp.transforms.layout import Kind, Layout
from lrexp.transforms.own_units import own_units

_MOST_ERRORS = 1_500  # coefficients; their covariance takes a second


@dataclass
class Coefficients:
    """A row for each feature but the references, and a last one for the intercept."""

    columns: list[str | None]
    features: list[str]
    references: list[str | None]
    if_missing: Array  # what a gap in the column is read as
    weights: Array  # (rows, classes), or one column
    errors: Array
    degrees: float  # of freedom of the errors


class Conversion:
    """The linear map from coefficients of prepared features to those of the file's own."""

    def __init__(self, layout: Layout, training: Training, features: Array) -> None:
        own, self.layout = own_units(layout), layout
        self.names = [own.names[j] for j in features.tolist()]
        self._shift, self._scale = own.shift[features], own.scale[features]
        self.is_category = layout.kinds[features] == Kind.CATEGORY
        self.reference = np.full(len(features), -1)  # for the categories of a column that is in the model whole
        if self.is_category.any():
            shares = training.moments[0][np.searchsorted(training.occurring, features)] * self._scale + self._shift
            owners = np.where(self.is_category, layout.sources[0][features], -1)
            for places in (np.flatnonzero(owners == owner) for owner in np.unique(owners[self.is_category])):
                if abs(shares[places].sum() - 1) < 1e-9:
                    self.reference[places] = places[shares[places].round(12).argmax()]
        self.is_reference = self.reference == np.arange(len(features))

    def __call__(self, coefficients: Array) -> Array:
        W = coefficients[:-1] / self._scale[:, None]
        bias = coefficients[-1] - self._shift @ W + W[self.is_reference].sum(axis=0)
        return np.vstack([W - np.where(self.reference[:, None] >= 0, W[self.reference], 0), bias])


def odds_ratios(layout: Layout, training: Training, coefficients: Array) -> Array:
    """Of a two-class model on all features, for one more of a feature's own unit. NaN where its name would mislead."""
    convert = Conversion(layout, training, training.occurring)
    ratios = np.exp(convert(coefficients)[:-1, 0].clip(-700, 700))
    if layout.step:
        is_plain = [name == layout.names[j] for name, j in zip(convert.names, training.occurring.tolist())]
        ratios[~(convert.is_category | is_plain)] = np.nan
    return ratios


def coefficients_of(pipeline: Pipeline, arm: Arm, training: Training, groups: Array | None) -> Coefficients:
    predictor, kind = pipeline.predictor, MODELS[arm.model]
    layout, model, features = Layout.of(pipeline.schema, pipeline.preparation.steps), predictor.model, predictor.columns
    convert = Conversion(layout, training, features)
    weights = convert(model.class_coefficients)
    if predictor.correction is not None:
        shifts = np.log(predictor.correction)
        weights[-1] += shifts[1] - shifts[0] if len(shifts) == 2 else shifts
    if model.link == "softmax":  # only differences between classes matter
        weights -= weights.mean(axis=1, keepdims=True)
    errors, degrees = np.full(weights.shape, np.nan), np.inf
    if kind.uncertainty and arm.refit is not False and weights.size <= _MOST_ERRORS:  # noqa: SIM102
        if found := kind.uncertainty(Request(arm, training, features), model, groups):
            errors, degrees = _errors(convert, found, weights.shape[1]), found.degrees
    rows, owners = np.flatnonzero(~convert.is_reference).tolist(), layout.sources[0][features].tolist()
    columns = [layout.column_names[owners[row]] for row in rows]
    references = [_reference(convert, row, column) for row, column in zip(rows, columns)]
    if_missing = np.full(len(rows) + 1, np.nan)
    if isinstance(schema := pipeline.schema, TableSchema) and pipeline.preparation.medians is not None:
        medians = pipeline.preparation.medians[schema.spans[:-1]]
        for place, row in enumerate(rows):
            field, *others = layout.sources[1][owners[row]]
            if (
                not others
                and schema.fields[field].kind in ("number", "date")
                and layout.kinds[features[row]] != Kind.FLAG
            ):
                if_missing[place] = medians[field]
    names, rows = [*(convert.names[row] for row in rows), "(intercept)"], [*rows, -1]
    return Coefficients([*columns, None], names, [*references, None], if_missing, weights[rows], errors[rows], degrees)


def _reference(convert: Conversion, row: int, column: str) -> str | None:
    if convert.reference[row] >= 0:
        return convert.names[convert.reference[row]].removeprefix(f"{column}=")
    return "(all others)" if convert.is_category[row] else None


def _errors(convert: Conversion, found: Uncertainty, outputs: int) -> Array:
    L = np.kron(np.eye(outputs) - (1 / outputs if outputs > 1 else 0), convert(np.eye(len(convert.names) + 1)))
    errors = np.sqrt(np.einsum("ij,ij->i", L @ found.covariance, L).clip(0))
    is_free = np.linalg.norm(L @ found.undetermined, axis=1) > 1e-5 * np.linalg.norm(L @ found.scale, axis=1)
    return np.where(is_free | (errors == 0), np.nan, errors).reshape(outputs, -1).T
