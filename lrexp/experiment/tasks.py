"""Tasks, the units of scheduling and resume. Each holds arms of one preparation."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lrexp import matrix
from lrexp.arm import Arm
from lrexp.data.dataset import Dataset
from lrexp.evaluation import judging
from lrexp.evaluation.judging import Judgement
from lrexp.evaluation.metrics import Predictions
from lrexp.evaluation.splitters import CrossValidation, Split, search_splits
from lrexp.fitting.fitter import Fitter, fit_arms, fit_full_models, predictor_of
from lrexp.fitting.pipeline import Predictor
from lrexp.fitting.preparing import TrainingRows, prepare
from lrexp.matrix import Array
from lrexp.models.decision import cost_matrix
from lrexp.models.registry import MODELS, Request, fit_models
from lrexp.selectors.registry import SELECTORS
from lrexp.transforms.preparation import Preparation


@dataclass
class Material:
    """What every task of a data set works on."""

    dataset: Dataset
    splitter: CrossValidation
    metric: str
    scores: tuple[str, ...]  # those that ranks.csv shows for each all-feature model

    def fitter(self, split: Split, arms: tuple[Arm, ...]) -> tuple[Preparation, Fitter]:
        train = self.splitter.rows(split)[0]
        rows = None if len(train) == len(self.dataset.y) else train
        seed = split.seed(arms[0].seed)
        part = TrainingRows(rows, seed, partial(search_splits, self.splitter.folds, rows, seed))
        preparation, training = prepare(self.dataset, arms[0], part)
        return preparation, Fitter(training, arms)


@dataclass
class Outcome:
    """One arm on one split."""

    judgement: Judgement
    kept: Array  # a bit for each prepared feature
    features: int
    converged: str


@dataclass
class Description:
    """An arm on all training rows. Features are places among the occurring ones."""

    order: Array  # the best first
    features: int  # how many of those it keeps
    scores: dict[str, Array]  # of an all-feature model
    predictor: Predictor | None  # if the task had to fit it anyway


@dataclass
class Survey:
    preparation: Preparation
    occurring: Array
    descriptions: list[Description]  # arm by arm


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
        preparations, fitters = zip(*(material.fitter(split, arms) for split in self.splits))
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
        X = preparation.apply(dataset.schema, X)
        for arm in self.arms:
            costs = cost_matrix(arm.costs, dataset.classes) if dataset.classes and arm.costs is not None else None
            predictor, kept = fitter.predictor(arm), np.zeros(X.shape[1], bool)
            kept[predictor.columns] = True
            judgement = judging.judge(Predictions(y, *predictor.predict(X), costs), split, material.metric, arm.seed)
            outcomes.append(Outcome(judgement, np.packbits(kept), len(predictor.columns), predictor.model.converged))
        return outcomes


@dataclass(frozen=True)
class Surveying:
    """Rank and select on all training rows."""

    arms: tuple[Arm, ...]

    def run(self, material: Material) -> Survey:
        preparation, fitter = material.fitter(Split(), self.arms)
        fit_full_models([fitter])
        return _survey(material, preparation, fitter, self.arms, False)


def _survey(
    material: Material, preparation: Preparation, fitter: Fitter, arms: tuple[Arm, ...], refitted: bool
) -> Survey:
    descriptions = []
    for arm in arms:
        names = material.scores if arm == arm.full_model() else ()
        possible = (name for name in names if MODELS[arm.model].has_weights or not SELECTORS[name].needs_weights)
        scores = {name: fitter.scores(name, arm) for name in possible}
        predictor = fitter.predictor(arm) if refitted or not arm.refit else None
        order = fitter.order(arm) if arm.selects else fitter.kept(arm)
        descriptions.append(Description(order, len(fitter.kept(arm)), scores, predictor))
    return Survey(preparation, fitter.training.occurring, descriptions)


@dataclass(frozen=True)
class FinalFit:
    """Fit an arm on all training rows, with the features that it chose there."""

    arm: Arm
    columns: tuple[int, ...]

    def run(self, material: Material) -> Predictor:
        training, columns = material.fitter(Split(), (self.arm,))[1].training, np.array(self.columns, np.int64)
        return predictor_of(self.arm, training, fit_models([Request(self.arm, training, columns)])[0], columns)


Task = Trial | Surveying | FinalFit
