"""Splitters say which rows train and which are held out, and nothing else."""

from dataclasses import dataclass, replace

import numpy as np

from lrexp import limits
from lrexp.data.labels import spelled
from lrexp.data.source import Source
from lrexp.errors import InputError, counted, quoted
from lrexp.matrix import Array
from lrexp.selectors.training import InnerSplits
from lrexp.streams import Stream

_SEARCH_FOLDS = 3


@dataclass(frozen=True)
class Split:
    """A small name, from which any worker can find the rows."""

    repeat: int = 0
    fold: int | None = None  # None trains on all training rows
    inner: int | None = None  # a fold within those training rows, for `tune`

    def seed(self, seed: int) -> tuple[int, ...]:
        return seed, self.repeat, *(0 if fold is None else fold + 1 for fold in (self.fold, self.inner))


@dataclass(frozen=True)
class Folds:
    """Stratified folds: rows are shuffled, then dealt out class by class."""

    y: Array
    classes: list[str]
    count: int

    def fold_of(self, seed: list[int]) -> Array:
        order = np.random.default_rng(seed).permutation(len(self.y))
        if self.classes:
            order = order[np.argsort(self.y[order].astype(np.int16), kind="stable")]
        fold_of = np.empty(len(order), np.int32)
        fold_of[order] = np.arange(len(order)) % self.count
        return fold_of

    def rows(self, fold_of: Array, fold: int) -> tuple[Array, Array]:
        return np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)

    def within(self, rows: Array, count: int) -> "Folds":
        return Folds(self.y[rows], self.classes, min(count, len(rows)))

    def check(self, fold_of: Array, where: str) -> None:
        """Whichever fold is held out, every class must be left to train on."""
        if self.count < 2:
            raise InputError(f"{where}: there are too few rows or fold ids to hold any out; add some")
        for k, label in enumerate(self.classes):
            folds = fold_of[self.y == k]
            if not len(folds) or (folds == folds[0]).all():
                raise InputError(
                    f"{where}: class {quoted(label)} has {counted(len(folds), 'row')}, all in one fold, which "
                    "leaves none to train on; add rows of it, or remove or merge the class"
                )


@dataclass(frozen=True)
class GivenFolds(Folds):
    ids: Array

    def fold_of(self, seed: list[int]) -> Array:
        return self.ids % self.count

    def within(self, rows: Array, count: int) -> Folds:
        present, ids = np.unique(self.ids[rows], return_inverse=True)
        return GivenFolds(self.y[rows], self.classes, min(count, len(present)), ids)


@dataclass(frozen=True)
class CrossValidation:
    folds: Folds
    repeats: int
    seed: int

    def splits(self) -> list[Split]:
        return [Split(repeat, fold) for repeat in range(self.repeats) for fold in range(self.folds.count)]

    def inner_splits(self, outer: Split) -> list[Split]:
        count = self.folds.within(self.rows(outer)[0], self.folds.count).count
        return [replace(outer, inner=inner) for inner in range(count)]

    def rows(self, split: Split) -> tuple[Array, Array]:
        """The rows of the training file that train, and those of it that are held out."""
        train, held_out = np.arange(len(self.folds.y)), np.empty(0, np.int64)
        if split.fold is not None:
            train, held_out = self.folds.rows(self.folds.fold_of([self.seed, split.repeat]), split.fold)
        if split.inner is not None:
            seed = [*split.seed(self.seed)[:3], Stream.TUNING_FOLDS]
            inner, fold_of = _inner(self.folds, train, self.folds.count, seed)
            train, held_out = (train[part] for part in inner.rows(fold_of, split.inner))
        return train, held_out


@dataclass(frozen=True)
class AgainstTestFile(CrossValidation):
    """All training rows train, and the test file is held out. The folds serve only within the training rows."""

    def splits(self) -> list[Split]:
        return [Split()]


def search_splits(folds: Folds, train: Array | None, seed: tuple[int, ...]) -> InnerSplits:
    """As places among the training rows, which are all if None."""
    rows = np.arange(len(folds.y)) if train is None else train
    inner, fold_of = _inner(folds, rows, _SEARCH_FOLDS, [*seed, Stream.SEARCH_FOLDS])
    return [inner.rows(fold_of, fold) for fold in range(inner.count)]


def _inner(folds: Folds, train: Array, count: int, seed: list[int]) -> tuple[Folds, Array]:
    inner = folds.within(train, count)
    inner.check(fold_of := inner.fold_of(seed), "inner cross-validation")
    return inner, fold_of


def read_folds(path: str, rows: int) -> tuple[Array, str]:
    """Each row's fold number from a file of fold ids, one a line, and the file's checksum."""
    source = Source(path)
    ids = [line for _, block in source.blocks for line in map(bytes.strip, block.split(b"\n")) if line]
    if len(ids) == rows + 1 and ids.count(ids[0]) == 1 and not ids[0].isdigit():
        del ids[0]  # a header
    if len(ids) != rows:
        raise InputError(f"{path}: {counted(len(ids), 'fold id')} for {counted(rows, 'row')}; give one id a row")
    names = {text: spelled(text.decode(errors="replace")) for text in set(ids)}
    ordered = sorted(set(names.values()), key=lambda name: (len(name), name))
    if len(ordered) > limits.SPLITS:
        raise InputError(f"{path}: {len(ordered):,} fold ids are above the limit of {limits.SPLITS:,}; merge some")
    number = {name: index for index, name in enumerate(ordered)}
    return np.array([number[names[text]] for text in ids], np.int32), source.checksum
