"""Everything about a run that is settled before any model is fitted."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lrexp import limits, matrix
from lrexp.config import grid
from lrexp.config.grid import Arm, Entry
from lrexp.config.keys import AXES
from lrexp.config.loading import Config, file_stem
from lrexp.data import dataset as datasets
from lrexp.data.dataset import Dataset
from lrexp.data.labels import find_class
from lrexp.errors import InputError, counted, note, quoted
from lrexp.evaluation import folds as splits
from lrexp.evaluation.metrics import undefined_metrics
from lrexp.evaluation.splitters import ALL_ROWS, Folds, Split
from lrexp.experiment.tasks import Piece
from lrexp.fitting.fitter import Protocol
from lrexp.models.decision import cost_matrix
from lrexp.selectors.scores import DATA_SCORES, WEIGHT_SCORES
from lrexp.selectors.searches import SEARCHES

_SMALL_DATA = 100_000  # stored values
_ALWAYS_SHOWN = ("selector", "keep", "bias", "reweight")


@dataclass
class Plan:
    config: Config
    datasets: list[Dataset]
    protocols: list[Protocol]
    entries: list[Entry]
    sides: list[list[str]] | None = None  # under `compare`, the selectors that each name stands for
    started: float = 0.0  # by time.perf_counter

    @property
    def data_keys(self) -> list[str]:
        """What each data set's content depends on."""
        specs = self.config.axis("data")
        return [repr((spec, dataset.checksums, dataset.classes)) for spec, dataset in zip(specs, self.datasets)]

    def entries_of(self, data: int) -> list[int]:
        return [index for index, entry in enumerate(self.entries) if entry.shown.data == data]

    def outer_splits(self, data: int) -> list[Split]:
        return self.protocols[data].folds.outer(self.datasets[data])

    @cached_property
    def data_names(self) -> list[str]:
        paths = [spec.train for spec in self.config.axis("data")]
        names = [file_stem(path) for path in paths]
        if len(set(names)) < len(names):
            names = [f"{Path(path).parent.name}-{name}".lstrip("-") for path, name in zip(paths, names)]
        times = Counter(names)
        return [f"{name}-{index}" if times[name] > 1 else name for index, name in enumerate(names, 1)]

    @cached_property
    def keys(self) -> list[str]:
        """The keys that tables show for each arm."""
        used = {key for key in AXES if any(getattr(entry.shown, key) is not None for entry in self.entries)}
        shown = used & {*self.config.swept, "threshold", "chi2"}
        return [*_ALWAYS_SHOWN, *(key for key in AXES if key in shown and key not in _ALWAYS_SHOWN)]

    def cells(self, arm: Arm, keys: Iterable[str] | None = None) -> dict[str, Any]:
        keys = self.keys if keys is None else keys
        return {key: self.data_names[arm.data] if key == "data" else grid.spelled(getattr(arm, key)) for key in keys}

    @cached_property
    def chi2(self) -> str:
        """The statistic in the `chi2` column of ranks.csv: the config's, unless the selectors name only others."""
        named = [name for name in self.config.axis("selector") if name.startswith("chi2")]
        if named and "chi2" not in named and "chi2" not in self.config.stated:
            return named[0]
        return f"chi2-{self.config.axis('chi2')[0]}"

    @cached_property
    def scores(self) -> tuple[str, ...]:
        """The scores that ranks.csv holds, other than searches."""
        standard = [] if self.config.is_regression else [self.chi2]
        in_use = [arm.score for entry in self.entries for arm in entry.candidates]
        names = dict.fromkeys([*standard, "weight-threshold", "centered-weight", *in_use])
        return tuple(name for name in names if name in DATA_SCORES or name in WEIGHT_SCORES)

    def pieces(self, split: Split, arms: Iterable[Arm]) -> list[Piece]:
        """Group arms that can share fits and warm starts. The number of cores never decides this."""
        chains: dict[Any, list[Arm]] = {}
        for arm in dict.fromkeys(arms):
            # A selector that needs no full fit gets a piece of its own, if its work is worth a thread.
            is_slow = arm.score in SEARCHES or matrix.stored(self.datasets[arm.data].X).size > _SMALL_DATA
            alone = arm.selector != "none" and arm.refit and arm.score not in WEIGHT_SCORES and is_slow
            family = replace(arm.full_model(), C=None, alpha=None), arm.score if alone else "none"
            chains.setdefault(family, []).append(arm)
        return [
            Piece(split, _in_warm_order(chain), self.protocols[chain[0].data], self.scores * (split == ALL_ROWS))
            for chain in chains.values()
        ]


def _in_warm_order(arms: list[Arm]) -> tuple[Arm, ...]:
    """From many features to few, and at each size from strong penalties to weak ones."""

    def place(arm: Arm) -> tuple[Any, ...]:
        size = (arm.threshold or 0, -arm.count_to_keep(10**9))
        return arm.selector != "none", arm.score, arm.combine or "", size, -arm.settings().strength

    return tuple(sorted(arms, key=place))


def load_data(config: Config, jobs: int) -> list[Dataset]:
    grid.check(config)
    for spec in config.axis("data"):
        for path in filter(None, (spec.train, spec.test)):
            if path != "-" and not Path(path).exists():
                # These folders are filled on request.
                target = {"original": "originals", "generated": "findings"}.get(Path(path).parent.name)
                hint = f"run `make {target}` first" if target else "a path in a config is relative to that file"
                raise InputError(f"{config.place('data')}: there is no file {path}; {hint}")
    return [datasets.load(spec, config.is_regression, jobs) for spec in config.axis("data")]


def make_plan(config: Config, loaded: list[Dataset]) -> Plan:
    entries = grid.expand(config, [len(dataset.classes) for dataset in loaded])
    protocols = []
    for dataset in loaded:
        _check_labels(config, dataset)
        folds = _folds(config, dataset)
        protocols.append(Protocol(folds, config.metric, config.option("sgd"), config.option("costs")))
    return Plan(config, loaded, protocols, entries)


def _check_labels(config: Config, dataset: Dataset) -> None:
    if not dataset.classes:
        return
    for weights in config.axis("reweight"):
        for label, _ in weights if isinstance(weights, tuple) else ():
            find_class(label, dataset.classes, config.place("reweight"))
    cost_matrix(config.option("costs") or (), dataset.classes, config.place("costs"))


def _folds(config: Config, dataset: Dataset) -> Folds:
    count, repeats, rows = config.option("folds"), config.option("repeats"), len(dataset.y)
    if isinstance(count, str):
        dataset.groups, dataset.checksums["folds"] = splits.read_folds(count, rows)
        count, repeats = int(dataset.groups.max()) + 1, 1
    folds = Folds(count, repeats, config.option("seed"))
    where = config.place("folds")
    if dataset.test_y is not None:
        _check_held_out(config, dataset, [dataset.test_y], "the test file")
        return folds
    if count * repeats > limits.SPLITS:
        raise InputError(f"{where}: {count * repeats:,} splits are above the limit of {limits.SPLITS:,}; use fewer")
    if count > rows:
        raise InputError(
            f"{dataset.name}: {counted(rows, 'row')} cannot make {count} folds; add rows, or lower `folds`"
        )
    fold_of = folds.fold_of(dataset, 0)
    splits.check_folds(dataset.y, dataset.classes, fold_of, dataset.name)
    _check_held_out(config, dataset, (dataset.y[fold_of == fold] for fold in range(count)), "a fold")
    if dataset.classes and (sizes := np.bincount(dataset.y)).min() < count < rows:
        rare = dataset.classes[sizes.argmin()]
        note(f"{dataset.name}: class {quoted(rare)} has only {sizes.min()} rows, so some folds hold none of it")
    return folds


def _check_held_out(config: Config, dataset: Dataset, held_out: Iterable[np.ndarray], what: str) -> None:
    """The compared metric must exist in every split."""
    for y in held_out:
        if config.metric in undefined_metrics(y, len(dataset.classes), dataset.test_y is None):
            raise InputError(
                f"{config.place('metric')}: {config.metric} is undefined, since {what} of {dataset.name} "
                "lacks a class or has one label only; use fewer folds, more rows or another metric"
            )
