"""Everything about one data set's run that is settled before any model is fitted."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from lrexp import limits, matrix
from lrexp.arm import Arm, keys_of
from lrexp.config import grid
from lrexp.config.grid import Entry
from lrexp.config.keys import Shape
from lrexp.config.loading import Config
from lrexp.data.dataset import Dataset
from lrexp.data.labels import find_class
from lrexp.errors import InputError, counted, note, quoted
from lrexp.evaluation.folds import Folds, GivenFolds, GroupFolds, TimeFolds, read_folds
from lrexp.evaluation.metrics import METRICS, Predictions
from lrexp.evaluation.splitters import MOST_TUNING_FOLDS, AgainstTestFile, CrossValidation, Split
from lrexp.experiment.tasks import Material, Trial
from lrexp.models.decision import cost_matrix
from lrexp.models.registry import MODELS
from lrexp.selectors.own import OwnScore
from lrexp.selectors.registry import SELECTORS
from lrexp.selectors.weights import STUDY_WEIGHTS
from lrexp.transforms.preparation import learns

_SMALL_DATA = 100_000  # stored values
_FITS_A_PASS = 16  # of one size, which a task should offer the engine together
_STEADY_ROWS, _MOST_REPEATS, _MOST_SPLITS = 10_000, 5, 50  # for `repeats: auto`


@dataclass
class Plan:
    config: Config
    index: int  # among the config's data sets
    dataset: Dataset
    splitter: CrossValidation
    entries: list[Entry]

    @property
    def name(self) -> str:
        return self.config.data_names[self.index]

    @cached_property
    def material(self) -> Material:
        standard = [] if self.config.is_regression else [self.config.chi2]
        in_use = [arm.score for entry in self.entries for arm in entry.candidates if arm.selects]
        names = dict.fromkeys([*standard, *STUDY_WEIGHTS, *in_use])
        scores = tuple(name for name in names if SELECTORS[name].uses != "fits")
        return Material(self.dataset, self.splitter, self.config.metric, scores)

    @property
    def fingerprint(self) -> str:
        """All that a task's result depends on, beside the task itself."""
        splitter, material = self.splitter, self.material
        data = self.config.axis("data")[self.index], self.dataset.checksums, self.dataset.classes, self.dataset.X.shape
        return repr((data, splitter.folds.count, splitter.seed, material.metric, material.scores))

    def cells(self, arm: Arm, keys: Iterable[str] | None = None) -> dict[str, Any]:
        keys = self.config.shown_keys if keys is None else keys
        return {key: self.name if key == "data" else grid.spelled(getattr(arm, key)) for key in keys}

    def families(self, arms: Iterable[Arm]) -> list[tuple[Arm, ...]]:
        """Arms that can share fits. The number of cores never decides this."""
        families: dict[Any, list[Arm]] = {}
        is_large = matrix.stored(self.dataset.X).size > _SMALL_DATA
        for arm in dict.fromkeys(arms):
            # A selector that needs no full fit gets a task of its own, if its work is worth a thread.
            uses = SELECTORS[arm.score].uses if arm.refit else "weights"
            is_alone = uses == "fits" or (uses == "data" and is_large)
            family = replace(arm.full_model(), C=None, alpha=None), arm.score if is_alone else None
            families.setdefault(family, []).append(arm)
        return list(map(tuple, families.values()))

    def trials(self, wanted: dict[Split, list[Arm]]) -> list[Trial]:
        """Splits go together where their fits can share passes over one matrix."""
        by_family: dict[tuple[Arm, ...], list[Split]] = {}
        for split, arms in wanted.items():
            for family in self.families(arms):
                by_family.setdefault(family, []).append(split)
        trials = []
        for family, splits in by_family.items():
            arm, size = family[0], 1
            searches = arm.selects and SELECTORS[arm.score].uses == "fits"
            if MODELS[arm.model].shares_passes(arm) and not (searches or learns(arm, self.dataset.X)):
                size = max(_FITS_A_PASS // len({arm.strength for arm in family}), 1)
            trials += [Trial(tuple(splits[at : at + size]), family) for at in range(0, len(splits), size)]
        return trials

    def rehearse(self) -> None:
        """Prepare all training rows in each way, so that what a run would refuse is refused without fitting."""
        arms = {
            tuple(getattr(arm, key) for key in keys_of("prepare")): arm for e in self.entries for arm in e.candidates
        }
        for arm in arms.values():
            self.material.fitters([Split()], [arm])


def plans_of(config: Config, jobs: int | None, loaded: Sequence[Dataset] = ()) -> Iterator[Plan]:
    grid.check(config)
    return map(partial(make_plan, config), range(len(config.data_names)), loaded or config.datasets(jobs))


def make_plan(config: Config, index: int, dataset: Dataset) -> Plan:
    entries = grid.expand(config, Shape.of(dataset), with_notes=index == 0)
    for name in config.axis("selector"):
        if isinstance(name, OwnScore):
            name.check()
    if dataset.classes:
        for weights in config.axis("reweight"):
            for label, _ in weights if isinstance(weights, tuple) else ():
                find_class(label, dataset.classes, config.place("reweight"))
        cost_matrix(config.option("costs") or (), dataset.classes, config.place("costs"))
    splitter = _splitter(config, dataset)
    _check_splits(config, dataset, splitter, entries)
    return Plan(config, index, dataset, splitter, entries)


def folds_of(config: Config, dataset: Dataset) -> Folds:
    count, y, classes = config.option("folds"), dataset.y, dataset.classes
    if isinstance(count, str):
        if dataset.groups is not None or dataset.times is not None:
            raise InputError(f"{config.place('folds')}: data.group and data.time make their own folds; give a number")
        rows = np.ones(len(y), bool) if dataset.labelled is None else dataset.labelled
        ids, dataset.checksums["folds"] = read_folds(count, len(rows))
        present, ids = matrix.renumbered(ids[rows])
        return GivenFolds(y, classes, len(present), ids)
    if dataset.times is not None:
        return TimeFolds(y, classes, count, dataset.times, dataset.groups).within(np.arange(len(y)), count)
    if dataset.groups is not None:
        return GroupFolds(y, classes, min(count, int(dataset.groups.max()) + 1), dataset.groups)
    if count > len(y) and dataset.test_y is None:
        raise InputError(
            f"{dataset.name}: {counted(len(y), 'row')} cannot make {count} folds; add rows, or lower `folds`"
        )
    return Folds(y, classes, count)


def _splitter(config: Config, dataset: Dataset) -> CrossValidation:
    folds, repeats, seed = folds_of(config, dataset), config.option("repeats"), config.option("seed")
    if dataset.test_y is not None:
        groups = np.arange(len(dataset.test_y)) if dataset.test_groups is None else dataset.test_groups
        return AgainstTestFile(folds, 1, seed, groups)
    things = len(dataset.y) if dataset.groups is None else dataset.groups.max() + 1
    if isinstance(folds, GivenFolds | TimeFolds) or (repeats == "auto" and folds.count == things):
        repeats = 1  # every repeat would be the same
    elif repeats == "auto":
        repeats = max(min(math.ceil(_STEADY_ROWS / len(dataset.y)), _MOST_REPEATS, _MOST_SPLITS // folds.count), 1)
    if (splits := folds.count * repeats) > limits.SPLITS:
        raise InputError(
            f"{config.place('folds')}: {splits:,} splits are above the limit of {limits.SPLITS:,}; use fewer"
        )
    folds.check(folds.fold_of([seed, 0]), dataset.name)
    return CrossValidation(folds, repeats, seed)


def _check_splits(config: Config, dataset: Dataset, splitter: CrossValidation, entries: list[Entry]) -> None:
    splits, rivals = splitter.splits(), sum(len(entry.rivals) for entry in entries if len(entry.rivals) > 1)
    evaluations = len(splits) * (len(entries) + rivals * min(splitter.folds.count, MOST_TUNING_FOLDS))
    if evaluations > limits.EVALUATIONS:
        raise InputError(
            f"{config.place('folds')}: arms × splits make {evaluations:,} fits, above the limit of "
            f"{limits.EVALUATIONS:,}; use fewer folds, repeats or values"
        )
    first_repeat = [split for split in splits if not split.repeat]
    for split in first_repeat if rivals else ():
        splitter.inner_splits(split)
    metric, classes, total = METRICS[config.metric], len(dataset.classes), 0.0
    y = dataset.y if dataset.test_y is None else dataset.test_y
    for truth in (y[splitter.held_out(split)] for split in first_repeat):
        flat = np.broadcast_to(0.5, (len(truth), classes)) if classes else None
        total += metric.tally(Predictions(truth, truth, flat, np.zeros((classes, classes)), float(y[0])), None)
    if np.isnan(metric.value(np.asarray(total))[0]):
        raise InputError(
            f"{config.place('metric')}: {config.metric} is undefined, since the held-out rows of {dataset.name} lack a "
            "class or have one label only; use fewer folds, more rows or another metric"
        )
    if classes and dataset.test_y is None and (sizes := np.bincount(y)).min() < splitter.folds.count < len(y) / 2:
        rare = dataset.classes[sizes.argmin()]
        note(f"{dataset.name}: class {quoted(rare)} has only {sizes.min()} rows, so some folds hold none of it")
