"""What arms rank and choose on all training rows."""

from dataclasses import dataclass

import numpy as np

from lrexp.arm import Arm
from lrexp.data.dataset import Schema
from lrexp.fitting.coefficients import odds_ratios
from lrexp.fitting.fitter import Fitter
from lrexp.fitting.pipeline import Predictor
from lrexp.matrix import Array
from lrexp.models.registry import MODELS
from lrexp.selectors.merit import Scores
from lrexp.selectors.ranking import best_first
from lrexp.selectors.registry import SELECTORS
from lrexp.selectors.weights import scaled_weight
from lrexp.transforms.layout import Layout
from lrexp.transforms.preparation import Preparation


@dataclass
class Description:
    """An arm on all training rows. Units are places among the survey's."""

    chosen: Array  # the best first
    features: Array  # of those, as columns of the prepared matrix
    order: Array  # of all units that the selector ranks
    is_nested: bool  # whether the selector's smaller sets lie within its larger ones
    predictor: Predictor | None  # if the task had to fit it anyway


@dataclass
class FullModel:
    """What ranks.csv shows of a model on all features, by unit."""

    scores: dict[str, Scores]
    weights: Array | None  # (units, classes or 1); NaN for a unit of several features
    odds_ratios: Array | None


@dataclass
class Survey:
    preparation: Preparation
    unit_ids: Array
    class_shares: Array
    descriptions: list[Description]  # arm by arm
    full_models: list[FullModel | None]


def survey_of(
    schema: Schema,
    score_names: tuple[str, ...],
    preparation: Preparation,
    fitter: Fitter,
    arms: tuple[Arm, ...],
    refitted: bool,
) -> Survey:
    """`refitted` says that the fitter holds every arm's own model, and not only those on all features."""
    training, descriptions, layout = fitter.training, [], Layout.of(schema, preparation.steps)
    for arm in arms:
        order = chosen = fitter.chosen(arm)
        if arm.selects:
            order = fitter.selection(arm).by_entry
        elif MODELS[arm.model].has_weights:
            order = chosen = best_first(fitter.scores(scaled_weight.name, arm).merit())
        predictor = fitter.predictor(arm) if refitted or not arm.refit else None
        is_nested = not (arm.selects and fitter.selection(arm).sets)
        descriptions.append(Description(chosen, training.occurring[fitter.kept(arm)], order, is_nested, predictor))
    full_models = [_full_model(score_names, layout, fitter, arm) if arm == arm.full_model() else None for arm in arms]
    shares = training.class_sizes / len(training.y) if training.classes else np.empty(0)
    return Survey(preparation, training.units.ids, shares, descriptions, full_models)


def _full_model(score_names: tuple[str, ...], layout: Layout, fitter: Fitter, arm: Arm) -> FullModel:
    training, has_weights = fitter.training, MODELS[arm.model].has_weights
    names = (name for name in score_names if has_weights or not SELECTORS[name].needs_weights)
    scores = {str(name): fitter.scores(name, arm) for name in names}
    if not has_weights:
        return FullModel(scores, None, None)

    def by_unit(values: Array) -> Array:
        return np.where(training.units.sizes[:, None] == 1, training.units.reduced(np.add, values), np.nan)

    coefficients = fitter.predictor(arm).model.class_coefficients
    odds = by_unit(odds_ratios(layout, training, coefficients)[:, None])[:, 0] if len(training.classes) == 2 else None
    return FullModel(scores, by_unit(coefficients[:-1]), odds)
