"""Tasks, the units of scheduling and resume. Each holds arms of one preparation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from lrexp import matrix
from lrexp.arm import Arm
from lrexp.data.dataset import Dataset
from lrexp.evaluation import judging
from lrexp.evaluation.judging import Judgement
from lrexp.evaluation.metrics import Predictions
from lrexp.evaluation.splitters import CrossValidation, Split, search_splits, training_share
from lrexp.fitting.coefficients import Coefficients, coefficients_of, odds_ratios
from lrexp.fitting.fitter import Fitter, fit_arms, fit_full_models, predictor_of
from lrexp.fitting.pipeline import Pipeline, Predictor
from lrexp.fitting.preparing import TrainingRows, prepare
from lrexp.matrix import Array
from lrexp.models.decision import cost_matrix
from lrexp.models.registry import MODELS, Request, fit_models
from lrexp.selectors.merit import Scores
from lrexp.selectors.ranking import best_first
from lrexp.selectors.registry import SELECTORS
from lrexp.selectors.weights import scaled_weight
from lrexp.transforms.layout import Layout
from lrexp.transforms.preparation import Preparation

_NO_BITS = np.empty(0, np.uint8)


@dataclass
class Material:
    """What every task of a data set works on."""

    dataset: Dataset
    splitter: CrossValidation
    metric: str
    scores: tuple[str, ...]  # those that ranks.csv shows for each all-feature model

    def fitters(self, splits: Sequence[Split], arms: Sequence[Arm]) -> list[tuple[Preparation, Fitter]]:
        prepared = prepare(self.dataset, arms[0], [self.training_rows(split, arms[0]) for split in splits])
        return [(preparation, Fitter(training, arms)) for preparation, training in prepared]

    def training_rows(self, split: Split, arm: Arm) -> TrainingRows:
        y, train, seed = self.dataset.y, self.splitter.rows(split)[0], split.seed(arm.seed)
        if arm.train_rows != "100%":
            train = train[training_share(y[train], len(self.dataset.classes), arm.train_rows, seed)]
        rows = None if len(train) == len(y) else train
        return TrainingRows(rows, seed, partial(search_splits, self.splitter.folds, rows, seed))


@dataclass
class Outcome:
    """One arm on one split."""

    judgement: Judgement
    chosen: Array  # a bit for each unit, by its id
    units: int
    features: int
    converged: str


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


@dataclass
class TrialResult:
    outcomes: list[list[Outcome]]  # by split, then arm
    survey: Survey | None


@dataclass(frozen=True)
class Trial:
    """Fit arms on some splits and judge them. Held-out rows are first judged when every fit is done."""

    splits: tuple[Split, ...]
    arms: tuple[Arm, ...]
    surveyed: tuple[Arm, ...] = ()  # also to describe, where the split trains on all training rows

    def run(self, material: Material) -> TrialResult:
        arms = tuple(dict.fromkeys([*self.arms, *self.surveyed]))
        preparations, fitters = zip(*material.fitters(self.splits, arms))
        fit_arms(fitters)
        survey = _survey(material, preparations[0], fitters[0], self.surveyed, True) if self.surveyed else None
        outcomes = [self._judged(material, *each) for each in zip(self.splits, preparations, fitters)]
        return TrialResult(outcomes, survey)

    def _judged(self, material: Material, split: Split, preparation: Preparation, fitter: Fitter) -> list[Outcome]:
        dataset, held_out, outcomes = material.dataset, material.splitter.rows(split)[1], []
        X, y = dataset.test_X, dataset.test_y
        if len(held_out):
            X, y = matrix.take_rows(dataset.X, held_out), dataset.y[held_out]
        assert y is not None
        X, costs, units = preparation.apply(dataset.schema, X), fitter.arms[0].costs, fitter.training.units
        cost_table = cost_matrix(costs, dataset.classes) if dataset.classes and costs is not None else None
        if split.inner is None:
            blocks = matrix.renumbered(material.splitter.blocks[material.splitter.held_out(split)])[1]
        for arm in self.arms:
            predictor, chosen = fitter.predictor(arm), np.zeros(units.ids[-1] + 1, bool)
            predictions = Predictions(y, *predictor.predict(X), cost_table, float(dataset.y[0]))
            chosen[units.ids[fitter.chosen(arm)]] = True
            if split.inner is None:
                judgement: Judgement = judging.judge(predictions, material.metric, blocks, not split.repeat)
                bits = np.packbits(chosen)
            else:
                judgement, bits = judging.judge_briefly(predictions, material.metric), _NO_BITS
            sizes = int(np.count_nonzero(chosen)), len(predictor.columns)
            outcomes.append(Outcome(judgement, bits, *sizes, fitter.converged(arm)))
        return outcomes


@dataclass(frozen=True)
class Surveying:
    """Rank and select on all training rows."""

    arms: tuple[Arm, ...]

    def run(self, material: Material) -> Survey:
        preparation, fitter = material.fitters([Split()], self.arms)[0]
        fit_full_models([fitter])
        return _survey(material, preparation, fitter, self.arms, False)


def _survey(
    material: Material, preparation: Preparation, fitter: Fitter, arms: tuple[Arm, ...], refitted: bool
) -> Survey:
    training, descriptions, layout = fitter.training, [], Layout.of(material.dataset.schema, preparation.steps)
    for arm in arms:
        order = chosen = fitter.chosen(arm)
        if arm.selects:
            order = fitter.selection(arm).order
        elif MODELS[arm.model].has_weights:
            order = chosen = best_first(fitter.scores(scaled_weight.name, arm).merit())
        predictor = fitter.predictor(arm) if refitted or not arm.refit else None
        is_nested = not (arm.selects and fitter.selection(arm).sets)
        descriptions.append(Description(chosen, training.occurring[fitter.kept(arm)], order, is_nested, predictor))
    full_models = [_full_model(material, layout, fitter, arm) if arm == arm.full_model() else None for arm in arms]
    shares = training.class_sizes / len(training.y) if training.classes else np.empty(0)
    return Survey(preparation, training.units.ids, shares, descriptions, full_models)


def _full_model(material: Material, layout: Layout, fitter: Fitter, arm: Arm) -> FullModel:
    training, has_weights = fitter.training, MODELS[arm.model].has_weights
    names = (name for name in material.scores if has_weights or not SELECTORS[name].needs_weights)
    scores = {str(name): fitter.scores(name, arm) for name in names}
    if not has_weights:
        return FullModel(scores, None, None)

    def by_unit(values: Array) -> Array:
        return np.where(training.units.sizes[:, None] == 1, training.units.reduced(np.add, values), np.nan)

    coefficients = fitter.predictor(arm).model.class_coefficients
    odds = by_unit(odds_ratios(layout, training, coefficients)[:, None])[:, 0] if len(training.classes) == 2 else None
    return FullModel(scores, by_unit(coefficients[:-1]), odds)


@dataclass
class FinalModel:
    predictor: Predictor
    coefficients: Coefficients | None


@dataclass(frozen=True)
class FinalFit:
    """Fit an arm on all training rows, with the features that it chose there. The arm decides the other fields."""

    arm: Arm
    features: Array = field(repr=False)
    predictor: Predictor | None = field(repr=False)  # if it is already fitted

    def run(self, material: Material) -> FinalModel:
        arm, dataset, part = self.arm, material.dataset, material.training_rows(Split(), self.arm)
        preparation, training = prepare(dataset, arm, [part])[0]
        predictor = self.predictor
        if predictor is None:
            predictor = predictor_of(
                arm, training, fit_models([Request(arm, training, self.features)])[0], self.features
            )
        if not MODELS[arm.model].has_weights:
            return FinalModel(predictor, None)
        groups = dataset.groups
        if groups is not None and part.rows is not None:
            groups = matrix.renumbered(groups[part.rows])[1]
        pipeline = Pipeline(dataset.schema, dataset.classes, preparation, predictor)
        return FinalModel(predictor, coefficients_of(pipeline, arm, training, groups))


Task = Trial | Surveying | FinalFit
