"""How a config divides a data set's rows, and whether they can be so divided."""

import math

import numpy as np

from lrexp import limits, matrix
from lrexp.config.grid import Entry
from lrexp.config.loading import Config
from lrexp.data.dataset import Dataset
from lrexp.errors import InputError, counted, note, quoted
from lrexp.evaluation.folds import Folds, GivenFolds, GroupFolds, TimeFolds, read_folds
from lrexp.evaluation.metrics import METRICS, Predictions
from lrexp.evaluation.splitters import MOST_TUNING_FOLDS, AgainstTestFile, CrossValidation

_STEADY_ROWS, _MOST_REPEATS, _MOST_SPLITS = 10_000, 5, 50  # for `repeats: auto`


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


def splitter_of(config: Config, dataset: Dataset) -> CrossValidation:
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


def check_splits(config: Config, dataset: Dataset, splitter: CrossValidation, entries: list[Entry]) -> None:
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
