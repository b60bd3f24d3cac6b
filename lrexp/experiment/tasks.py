"""Tasks, the units of scheduling and resume. Each holds arms of one preparation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np

from lrexp import matrix
from lrexp.arm import Arm
from lrexp.data.dataset import Dataset
from lrexp.evaluation import judging
from lrexp.evaluation.judging import Judgement
from lrexp.evaluation.metrics import Predictions
from lrexp.evaluation.splitters import CrossValidation, Split, search_splits, training_share
from lrexp.experiment.survey import Survey, survey_of
from lrexp.fitting.coefficients import Coefficients, coefficients_of
from lrexp.fitting.fitter import Fitter, fit_full_models, predictor_of, refit
from lrexp.fitting.pipeline import Pipeline, Predictor, predict_together
from lrexp.fitting.preparing import TrainingRows, prepare
from lrexp.matrix import Array
from lrexp.models.decision import cost_matrix
from lrexp.models.registry import MODELS, Request, fit_models
from lrexp.threads import shared_map
from lrexp.transforms.preparation import Preparation

_NO_BITS = np.empty(0, np.uint8)


@dataclass
class Material:
    """What every task of a data set works on."""

    dataset: Dataset
    splitter: CrossValidation
    metric: str
    scores: tuple[str, ...]  # those that ranks.csv shows for each all-feature model

    def fitters(self, arms: dict[Split, tuple[Arm, ...]]) -> dict[Split, tuple[Preparation, Fitter]]:
        first = next(chain(*arms.values()))
        prepared = prepare(self.dataset, first, [self.training_rows(split, first) for split in arms])
        return {s: (preparation, Fitter(training, arms[s])) for s, (preparation, training) in zip(arms, prepared)}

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
class TrialResult:
    outcomes: list[list[Outcome]]  # by split, then arm
    survey: Survey | None


@dataclass(frozen=True)
class Trial:
    """Fit arms on some splits and judge them. Held-out rows are first judged when every fit is done."""

    splits: tuple[Split, ...]
    arms: tuple[Arm, ...]
    surveyed: tuple[Arm, ...] = ()  # to rank and select on all training rows, with or without any splits

    def run(self, material: Material) -> TrialResult:
        arms = dict.fromkeys(map(material.splitter.trains_as, self.splits), self.arms)
        judged = list(arms)
        if self.surveyed:
            arms[Split()] = tuple(dict.fromkeys([*arms.get(Split(), ()), *self.surveyed]))
        fitted, survey = material.fitters(arms), None
        fit_full_models([fitter for _, fitter in fitted.values()])
        refit([fitted[split][1] for split in judged])
        if self.surveyed:
            schema, is_refitted = material.dataset.schema, Split() in judged
            survey = survey_of(schema, material.scores, *fitted[Split()], self.surveyed, is_refitted)
        outcomes = shared_map(lambda s: self._judged(material, s, *fitted[material.splitter.trains_as(s)]), self.splits)
        return TrialResult(outcomes, survey)

    def _judged(self, material: Material, split: Split, preparation: Preparation, fitter: Fitter) -> list[Outcome]:
        dataset, held_out = material.dataset, material.splitter.rows(split)[1]
        X, y = dataset.test_X, dataset.test_y
        if len(held_out):
            X, y = matrix.take_rows(dataset.X, held_out), dataset.y[held_out]
        assert y is not None
        X, costs, units = preparation.apply(dataset.schema, X), fitter.arms[0].costs, fitter.training.units
        cost_table = cost_matrix(costs, dataset.classes) if dataset.classes and costs is not None else None
        judge: Callable[[Predictions, str], Judgement] = judging.judge_briefly
        if split.inner is None:
            blocks = matrix.renumbered(material.splitter.blocks[material.splitter.held_out(split)])[1]
            judge = partial(judging.judge, blocks=blocks, with_pictures=not split.repeat)
        distinct = {fitter.predicts_as(arm): arm for arm in self.arms}  # selectors often choose alike
        judgements = {
            key: judge(Predictions(y, *predicted, cost_table, float(dataset.y[0])), material.metric)
            for key, predicted in zip(distinct, predict_together(list(map(fitter.predictor, distinct.values())), X))
        }

        def outcome(arm: Arm) -> Outcome:
            chosen, bits = fitter.chosen(arm), _NO_BITS
            if split.inner is None:
                bits = np.packbits(np.bincount(units.ids[chosen], minlength=units.ids[-1] + 1) > 0)
            sizes = len(chosen), len(fitter.kept(arm))
            return Outcome(judgements[fitter.predicts_as(arm)], bits, *sizes, fitter.converged(arm))

        return list(map(outcome, self.arms))


@dataclass
class FinalModel:
    predictor: Predictor
    coefficients: Coefficients | None


@dataclass(frozen=True)
class FinalFit:
    """Fit an arm on all training rows, with the features that it chose there. The arm decides the other fields."""

    arm: Arm
    units: Array = field(repr=False)  # the best first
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
        return FinalModel(predictor, coefficients_of(pipeline, arm, training, groups, self.units))


Task = Trial | FinalFit
