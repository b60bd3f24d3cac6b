"""Everything about one data set's run that is settled before any model is fitted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from lrexp import limits, matrix
from lrexp.arm import Arm
from lrexp.config import grid
from lrexp.config.grid import Entry
from lrexp.config.loading import Config
from lrexp.data.dataset import Dataset
from lrexp.data.labels import find_class
from lrexp.errors import InputError, counted, note, quoted
from lrexp.evaluation.metrics import undefined_metrics
from lrexp.evaluation.splitters import AgainstTestFile, CrossValidation, Folds, GivenFolds, Split, read_folds
from lrexp.experiment.tasks import Material, Trial
from lrexp.models.decision import cost_matrix
from lrexp.selectors.registry import SELECTORS
from lrexp.selectors.scores import STUDY_WEIGHTS

_SMALL_DATA = 100_000  # stored values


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
        data = self.config.axis("data")[self.index], self.dataset.checksums, self.dataset.classes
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
        return [Trial((split,), family) for split, arms in wanted.items() for family in self.families(arms)]


def plans_of(config: Config, jobs: int | None, loaded: Sequence[Dataset] = ()) -> Iterator[Plan]:
    grid.check(config)
    return map(partial(make_plan, config), range(len(config.data_names)), loaded or config.datasets(jobs))


def make_plan(config: Config, index: int, dataset: Dataset) -> Plan:
    entries = grid.expand(config, len(dataset.classes), with_notes=index == 0)
    if dataset.classes:
        for weights in config.axis("reweight"):
            for label, _ in weights if isinstance(weights, tuple) else ():
                find_class(label, dataset.classes, config.place("reweight"))
        cost_matrix(config.option("costs") or (), dataset.classes, config.place("costs"))
    return Plan(config, index, dataset, _splitter(config, dataset), entries)


def _splitter(config: Config, dataset: Dataset) -> CrossValidation:
    count, repeats, rows = config.option("folds"), config.option("repeats"), len(dataset.y)
    folds = Folds(dataset.y, dataset.classes, count)
    if isinstance(count, str):
        ids, dataset.checksums["folds"] = read_folds(count, rows)
        count, repeats = int(ids.max()) + 1, 1
        folds = GivenFolds(dataset.y, dataset.classes, count, ids)
    if dataset.test_y is not None:
        _check_held_out(config, dataset, [dataset.test_y], "the test file")
        return AgainstTestFile(folds, 1, config.option("seed"))
    if count * repeats > limits.SPLITS:
        where = config.place("folds")
        raise InputError(f"{where}: {count * repeats:,} splits are above the limit of {limits.SPLITS:,}; use fewer")
    if count > rows:
        raise InputError(
            f"{dataset.name}: {counted(rows, 'row')} cannot make {count} folds; add rows, or lower `folds`"
        )
    folds.check(fold_of := folds.fold_of([config.option("seed"), 0]), dataset.name)
    _check_held_out(config, dataset, (dataset.y[fold_of == fold] for fold in range(count)), "a fold")
    if dataset.classes and (sizes := np.bincount(dataset.y)).min() < count < rows:
        rare = dataset.classes[sizes.argmin()]
        note(f"{dataset.name}: class {quoted(rare)} has only {sizes.min()} rows, so some folds hold none of it")
    return CrossValidation(folds, repeats, config.option("seed"))


def _check_held_out(config: Config, dataset: Dataset, held_out: Iterable[np.ndarray], what: str) -> None:
    """The compared metric must exist in every split."""
    for y in held_out:
        if config.metric in undefined_metrics(y, len(dataset.classes), dataset.test_y is None):
            raise InputError(
                f"{config.place('metric')}: {config.metric} is undefined, since {what} of {dataset.name} "
                "lacks a class or has one label only; use fewer folds, more rows or another metric"
            )
