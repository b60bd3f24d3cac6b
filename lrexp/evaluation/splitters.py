"""A run's splits, as small descriptions from which any worker can find the rows."""

import math
from dataclasses import dataclass

import numpy as np

from lrexp.data.dataset import Dataset
from lrexp.evaluation import folds as splits
from lrexp.matrix import Array


@dataclass(frozen=True)
class Split:
    repeat: int = 0
    fold: int | None = None  # None trains on all training rows, and holds out the test file if there is one
    inner: int | None = None  # a fold within those training rows, for `tune`

    @property
    def key(self) -> tuple[int, int, int]:
        return (self.repeat, 0 if self.fold is None else self.fold + 1, 0 if self.inner is None else self.inner + 1)


ALL_ROWS = Split()


@dataclass(frozen=True)
class Folds:
    count: int
    repeats: int
    seed: int

    def outer(self, dataset: Dataset) -> list[Split]:
        if dataset.test_y is not None:
            return [ALL_ROWS]
        return [Split(repeat, fold) for repeat in range(self.repeats) for fold in range(self.count)]

    def inner(self, dataset: Dataset, outer: Split) -> list[Split]:
        count, rows = self.count, len(dataset.y)
        if outer.fold is not None:
            rows -= math.ceil(rows / self.count)
            if dataset.groups is not None:  # the held-out fold id is gone
                count -= 1
        return [Split(outer.repeat, outer.fold, inner) for inner in range(min(count, rows))]

    def fold_of(self, dataset: Dataset, repeat: int) -> Array:
        if dataset.groups is not None:
            return dataset.groups
        return splits.assign_folds(dataset.y, bool(dataset.classes), self.count, [self.seed, repeat])

    def rows(self, dataset: Dataset, split: Split) -> tuple[Array, Array]:
        """The rows of the training file that train, and those that are held out."""
        train, held_out = np.arange(len(dataset.y)), np.empty(0, np.int64)
        if split.fold is not None:
            is_out = self.fold_of(dataset, split.repeat) == split.fold
            train, held_out = np.flatnonzero(~is_out), np.flatnonzero(is_out)
        if split.inner is not None:
            groups = None if dataset.groups is None else dataset.groups[train]
            seed = [self.seed, *split.key[:2], 4]
            is_out = splits.inner_folds(dataset.y[train], dataset.classes, groups, self.count, seed) == split.inner
            train, held_out = train[~is_out], train[is_out]
        return train, held_out
