"""Splitters say which rows train and which are held out, and nothing else."""

from dataclasses import dataclass, field, replace

import numpy as np

from lrexp.arm import count_of
from lrexp.cached import cached
from lrexp.evaluation.folds import Folds, GivenFolds, TimeFolds, blocks_of
from lrexp.matrix import Array
from lrexp.selectors.training import InnerSplits
from lrexp.streams import Stream

_SEARCH_FOLDS, MOST_TUNING_FOLDS, _DRAWS = 3, 10, 10
_FEWEST_SHARED_FOLDS = 5


@dataclass(frozen=True)
class Split:
    """A small name, from which any worker can find the rows."""

    repeat: int = 0
    fold: int | None = None  # None trains on all training rows
    inner: int | None = None  # a fold within those training rows, for `tune`

    def seed(self, seed: int) -> tuple[int, ...]:
        return seed, self.repeat, *(0 if fold is None else fold + 1 for fold in (self.fold, self.inner))


@dataclass(frozen=True)
class CrossValidation:
    folds: Folds
    repeats: int
    seed: int
    _recent: dict[int, Array] = field(default_factory=dict, kw_only=True, repr=False)

    @property
    def inflation(self) -> float:
        """How far the variance exceeds that of independent rows, since each row also trains other rows' models.

        The figures are from simulations, which tests/test_verdicts.py repeats.
        """
        return 1.25 if isinstance(self.folds, TimeFolds) else 1.25 + 1 / self.repeats

    @cached
    def blocks(self) -> Array:
        """Of the file whose rows are held out."""
        return self.folds.blocks(self.seed)

    def splits(self, is_random: bool = False) -> list[Split]:
        """`is_random` says that the arm's result depends on a draw."""
        return [Split(repeat, fold) for repeat in range(self.repeats) for fold in range(self.folds.count)]

    def held_out(self, split: Split) -> Array:
        """An outer split's rows among `blocks`."""
        return self.rows(split)[1]

    def inner_splits(self, outer: Split) -> list[Split]:
        if outer.fold is None and self._tunes_on_other_folds:  # all rows, whose folds are fitted anyway
            return self.splits()[: self.folds.count]
        return [replace(outer, inner=inner) for inner in range(self._inner(outer, self.rows(outer)[0])[0].count)]

    def rows(self, split: Split) -> tuple[Array, Array]:
        """The rows of the training file that train, and those of it that are held out."""
        train, held_out = np.arange(len(self.folds.y)), np.empty(0, np.int64)
        if split.fold is not None:
            train, held_out = self.folds.rows(self.fold_of(split.repeat), split.fold)
        if split.inner is not None:
            inner, fold_of = self._inner(split, train)
            train, held_out = (train[part] for part in inner.rows(fold_of, split.inner))
        return train, held_out

    def fold_of(self, repeat: int) -> Array:
        if (found := self._recent.get(repeat)) is None:
            if len(self._recent) >= 10:
                self._recent.clear()
            found = self._recent[repeat] = self.folds.fold_of([self.seed, repeat])
        return found

    def trains_as(self, split: Split) -> Split:
        """The first split with the same training rows: fold a within fold b leaves the same as b within a."""
        if split.fold is None or split.inner is None or split.inner >= split.fold or not self._tunes_on_other_folds:
            return split
        return Split(split.repeat, split.inner, split.fold - 1)

    @property
    def _tunes_on_other_folds(self) -> bool:
        """That halves the inner fits. With few folds it would leave them too few rows."""
        return type(self.folds) in (Folds, GivenFolds) and _FEWEST_SHARED_FOLDS <= self.folds.count <= MOST_TUNING_FOLDS

    def _inner(self, split: Split, train: Array) -> tuple[Folds, Array]:
        seed = [*split.seed(self.seed)[:3], Stream.TUNING_FOLDS]
        folds = self.folds
        if split.fold is not None and self._tunes_on_other_folds:
            folds = GivenFolds(folds.y, folds.classes, folds.count, self.fold_of(split.repeat))
        return _inner(folds, train, min(folds.count, MOST_TUNING_FOLDS), seed)


@dataclass(frozen=True)
class AgainstTestFile(CrossValidation):
    """All training rows train, and the test file is held out. The folds serve only within the training rows."""

    test_groups: Array
    inflation = 1.0
    _tunes_on_other_folds = False

    @cached
    def blocks(self) -> Array:
        return blocks_of(self.test_groups, len(self.folds.classes), self.seed)

    def splits(self, is_random: bool = False) -> list[Split]:
        return [Split(draw) for draw in range(_DRAWS if is_random else 1)]

    def held_out(self, split: Split) -> Array:
        return np.arange(len(self.test_groups))


def search_splits(folds: Folds, train: Array | None, seed: tuple[int, ...]) -> InnerSplits:
    """As places among the training rows, which are all if None."""
    rows = np.arange(len(folds.y)) if train is None else train
    inner, fold_of = _inner(folds, rows, _SEARCH_FOLDS, [*seed, Stream.SEARCH_FOLDS])
    return [inner.rows(fold_of, fold) for fold in range(inner.count)]


def _inner(folds: Folds, train: Array, count: int, seed: list[int]) -> tuple[Folds, Array]:
    inner = folds.within(train, count)
    inner.check(fold_of := inner.fold_of(seed), "inner cross-validation")
    return inner, fold_of


def training_share(y: Array, classes: int, size: int | str, seed: tuple[int, ...]) -> Array:
    """Some of the rows, with each class in its share. A larger share holds every smaller one."""
    order = Stream.TRAINING_SHARE.generator(seed).permutation(len(y))
    if classes:
        order, sizes = order[np.argsort(y[order], kind="stable")], np.bincount(y)
        progress = (np.arange(len(y)) - (np.cumsum(sizes) - sizes)[y[order]]) / sizes[y[order]]
        order = order[np.argsort(progress, kind="stable")]
    return np.sort(order[: max(count_of(size, len(y)), classes, 2)])
