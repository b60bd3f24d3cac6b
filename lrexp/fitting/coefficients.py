"""A model's weights in the columns' own units, with each category against a reference."""

from dataclasses import dataclass

import numpy as np

from lrexp.arm import Arm
from lrexp.cached import cached
from lrexp.data.tables.schema import TableSchema
from lrexp.fitting.pipeline import Pipeline
from lrexp.matrix import Array, taken
from lrexp.models.registry import MODELS, Request, Uncertainty
from lrexp.selectors.training import Training
from lrexp.transforms.layout import Kind, Layout
from lrexp.transforms.own_units import own_units

_MOST_ERRORS = 1_500  # coefficients; their covariance takes a second


@dataclass
class Coefficients:
    """A row for the intercept, and one for each feature but the references."""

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
        self._own_names, self._features = own.names, features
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

    @cached
    def names(self) -> list[str]:
        return taken(self._own_names, self._features)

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


def coefficients_of(
    pipeline: Pipeline, arm: Arm, training: Training, groups: Array | None, units: Array
) -> Coefficients:
    """`units` are the model's, in the order of the rows."""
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
    rows = np.searchsorted(features, training.occurring[training.units.features(units)])
    rows = rows[~convert.is_reference[rows]]
    owners = layout.sources[0][features[rows]]
    columns, names = taken(layout.column_names, owners), taken(convert.names, rows)
    references: list[str | None] = [None] * len(rows)
    for place in np.flatnonzero(convert.is_category[rows]):
        references[place] = _reference(convert, rows[place], columns[place])
    if_missing = np.append(np.nan, _if_missing(pipeline, owners, layout.kinds[features[rows]]))
    rows = np.append(-1, rows)
    return Coefficients(
        [None, *columns], ["(intercept)", *names], [None, *references], if_missing, weights[rows], errors[rows], degrees
    )


def _if_missing(pipeline: Pipeline, columns: Array, kinds: Array) -> Array:
    """For features of these columns and kinds. Only a number or a date of the file has a median."""
    schema, medians = pipeline.schema, pipeline.preparation.medians
    if not isinstance(schema, TableSchema) or medians is None:
        return np.full(len(columns), np.nan)
    by_input = np.where(
        [field.kind in ("number", "date") for field in schema.fields], medians[schema.spans[:-1]], np.nan
    )
    return np.where(kinds == Kind.FLAG, np.nan, np.append(by_input, np.nan).take(columns, mode="clip"))


def _reference(convert: Conversion, row: int, column: str) -> str:
    reference = convert.reference[row]
    return convert.names[reference].removeprefix(f"{column}=") if reference >= 0 else "(all others)"


def _errors(convert: Conversion, found: Uncertainty, outputs: int) -> Array:
    L = np.kron(np.eye(outputs) - (1 / outputs if outputs > 1 else 0), convert(np.eye(len(convert.names) + 1)))
    errors = np.sqrt(np.einsum("ij,ij->i", L @ found.covariance, L).clip(0))
    is_free = np.linalg.norm(L @ found.undetermined, axis=1) > 1e-5 * np.linalg.norm(L @ found.scale, axis=1)
    return np.where(is_free | (errors == 0), np.nan, errors).reshape(outputs, -1).T
