"""Everything about one data set's run that is settled before any model is fitted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from lrexp import matrix
from lrexp.arm import Arm, keys_of
from lrexp.cached import cached
from lrexp.config import grid
from lrexp.config.grid import Entry
from lrexp.config.keys import Shape
from lrexp.config.loading import Config
from lrexp.data.dataset import Dataset
from lrexp.data.labels import find_class
from lrexp.errors import InputError
from lrexp.evaluation.splitters import CrossValidation, Split
from lrexp.experiment.splitting import check_splits, splitter_of
from lrexp.experiment.tasks import Material, Trial
from lrexp.models.decision import cost_matrix
from lrexp.models.imbalance import resampled
from lrexp.models.registry import MODELS
from lrexp.selectors.own import OwnScore
from lrexp.selectors.registry import SELECTORS
from lrexp.selectors.weights import STUDY_WEIGHTS
from lrexp.transforms.layout import Layout
from lrexp.transforms.preparation import learns

_SMALL_DATA = 100_000  # stored values
_FORKED_DATA, _FORKED_FITS = 2_000_000, 100  # at most so many stored values, and at least so many fits
_FITS_A_PASS = 16  # of one size, which a task should offer the engine together
_REHEARSED_SPLITS = 10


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

    @cached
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

    @property
    def suits_processes(self) -> bool:
        """Many small fits, and none of the user's code, which may not survive a fork."""
        arms = [arm for entry in self.entries for arm in entry.candidates]
        is_small = matrix.stored(self.dataset.X).size <= _FORKED_DATA
        has_own_code = any(isinstance(arm.selector, OwnScore) for arm in arms)
        return is_small and len(arms) * len(self.splitter.splits()) >= _FORKED_FITS and not has_own_code

    def cells(self, arm: Arm, keys: Iterable[str] | None = None) -> dict[str, Any]:
        keys = self.config.shown_keys if keys is None else keys
        return {key: self.name if key == "data" else grid.spelled(getattr(arm, key)) for key in keys}

    @property
    def _is_large(self) -> bool:
        return matrix.stored(self.dataset.X).size > _SMALL_DATA

    def _family_of(self, arm: Arm) -> tuple[Arm, str | None]:
        # A selector that needs no full fit gets a task of its own, if its work is worth a thread.
        uses = SELECTORS[arm.score].uses if arm.refit else "weights"
        is_alone = uses == "fits" or (uses == "data" and self._is_large)
        return replace(arm.full_model(), C=None, alpha=None), arm.score if is_alone else None

    def families(self, arms: Iterable[Arm]) -> list[tuple[Arm, ...]]:
        """Arms that can share fits. The number of cores never decides this."""
        families: dict[Any, list[Arm]] = {}
        for arm in dict.fromkeys(arms):
            families.setdefault(self._family_of(arm), []).append(arm)
        return list(map(tuple, families.values()))

    def trials(self, wanted: dict[Split, list[Arm]], surveyed: Iterable[Arm] = ()) -> list[Trial]:
        """Splits go together where their fits can share passes over one matrix. A survey fills a spare lane."""
        by_family: dict[tuple[Arm, ...], dict[Split, list[Split]]] = {}
        families = cache(self.families)
        for split, arms in wanted.items():
            for family in families(tuple(arms)):
                by_family.setdefault(family, {}).setdefault(self.splitter.trains_as(split), []).append(split)
        surveys = {self._family_of(family[0]): family for family in self.families(surveyed)}
        trials = []
        for family, twins in by_family.items():
            alike, size = list(twins.values()), self._splits_a_task(family)
            trials += [Trial(tuple(chain(*alike[at : at + size])), family) for at in range(0, len(alike), size)]
            if self._is_large and len(alike) % size:  # on small data, a fit alone gets more digits
                trials[-1] = replace(trials[-1], surveyed=surveys.pop(self._family_of(family[0]), ()))
        return [*trials, *(Trial((), (), family) for family in surveys.values())]

    def _splits_a_task(self, family: tuple[Arm, ...]) -> int:
        arm = family[0]
        searches = arm.selects and SELECTORS[arm.score].uses == "fits"
        if not MODELS[arm.model].shares_passes(arm) or searches or learns(arm, self.dataset):
            return 1
        return max(_FITS_A_PASS // len({arm.strength for arm in family}), 1)

    def rehearse(self) -> None:
        """Prepare and divide the rows in each way, so that what a run would refuse is refused without fitting."""
        dataset, arms = self.dataset, [arm for entry in self.entries for arm in entry.candidates]
        for arm in {tuple(getattr(arm, key) for key in keys_of("prepare")): arm for arm in arms}.values():
            preparation = self.material.fitters({Split(): (arm,)})[Split()][0]
            if dataset.test_X is not None:
                preparation.apply(dataset.schema, dataset.test_X)
        ways = {(arm.train_rows, arm.resample, arm.selects and SELECTORS[arm.score].needs_folds): arm for arm in arms}
        for (_, resample, needs_folds), arm in ways.items():
            for split in self.splitter.splits()[:_REHEARSED_SPLITS]:
                part = self.material.training_rows(split, arm)
                y = dataset.y if part.rows is None else dataset.y[part.rows]
                next(resampled(resample, np.empty((len(y), 0)), y, dataset.classes, arm.seed))
                if needs_folds:
                    part.inner_splits()


def plans_of(config: Config, jobs: int | None, loaded: Sequence[Dataset] = ()) -> Iterator[Plan]:
    grid.check(config)
    return map(partial(make_plan, config), range(len(config.data_names)), loaded or config.datasets(jobs))


def make_plan(config: Config, index: int, dataset: Dataset) -> Plan:
    _check_names(config, dataset)
    entries = grid.expand(config, Shape.of(dataset), with_notes=index == 0)
    for name in config.axis("selector"):
        if isinstance(name, OwnScore):
            name.check()
    if dataset.classes:
        for weights in config.axis("reweight"):
            for label, _ in weights if isinstance(weights, tuple) else ():
                find_class(label, dataset.classes, config.place("reweight"))
        cost_matrix(config.option("costs") or (), dataset.classes, config.place("costs"))
    splitter = splitter_of(config, dataset)
    check_splits(config, dataset, splitter, entries)
    return Plan(config, index, dataset, splitter, entries)


def _check_names(config: Config, dataset: Dataset) -> None:
    for transform in config.axis("transform"):
        key = "transform"
        try:
            layout, key = Layout.planned(dataset.schema, transform), "always"
            layout.find(config.option(key), key)
        except InputError as error:
            raise InputError(f"{config.place(key)}: {error}") from None
