"""Ways to divide rows into folds: by class, by given ids, by group and by time."""

from dataclasses import dataclass

import numpy as np

from lrexp import limits, matrix
from lrexp.data.labels import spelled
from lrexp.data.source import Source
from lrexp.errors import InputError, counted, quoted
from lrexp.matrix import Array
from lrexp.streams import Stream

_BLOCKS, _TIME_BLOCKS = 500, 50
_FOLD_IDS_AS_GROUPS = 20  # so many ids in a folds file name things such as patients
_BALANCED_GROUPS = 2_000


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

    def blocks(self, seed: int) -> Array:
        """For each row, the number of a set of rows that the tests take as independent of the other sets."""
        return blocks_of(np.arange(len(self.y)), len(self.classes), seed)

    def check(self, fold_of: Array, where: str) -> None:
        """Whichever fold is held out, every class must be left to train on."""
        if self.count < 2:
            raise InputError(f"{where}: there are too few rows, groups or fold ids to hold any out; add some")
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
        present, ids = matrix.renumbered(self.ids[rows])
        return GivenFolds(self.y[rows], self.classes, min(count, len(present)), ids)

    def blocks(self, seed: int) -> Array:
        are_groups = self.count >= _FOLD_IDS_AS_GROUPS
        return blocks_of(self.ids, len(self.classes), seed) if are_groups else super().blocks(seed)


@dataclass(frozen=True)
class GroupFolds(Folds):
    """Whole groups, about the largest first, each go to the fold that most lacks their classes."""

    groups: Array  # numbered from 0

    def fold_of(self, seed: list[int]) -> Array:
        sizes, classes = np.bincount(self.groups), max(len(self.classes), 1)
        y = self.y if self.classes else np.zeros(len(self.y), np.int64)
        order = np.argsort(-sizes * np.random.default_rng(seed).uniform(0.5, 1, len(sizes)))
        large, small, fold_of = order[:_BALANCED_GROUPS], order[_BALANCED_GROUPS:], np.empty(len(sizes), np.int32)
        # Small groups are only dealt out by class: balancing each would be slow, and gain little.
        class_of = np.zeros(len(sizes), np.int64)
        class_of[self.groups] = y
        fold_of[small[np.argsort(class_of[small], kind="stable")]] = np.arange(len(small)) % self.count
        place = np.argsort(order).clip(max=len(large))[self.groups]
        shares = np.bincount(place * classes + y, minlength=(len(large) + 1) * classes).reshape(-1, classes)
        filled = np.zeros((self.count, classes))
        for group, share in zip(large, shares / shares.sum(axis=0).clip(1)):
            fold_of[group] = fold = np.lexsort((filled.sum(axis=1), filled @ share))[0]
            filled[fold] += share
        return fold_of[self.groups]

    def within(self, rows: Array, count: int) -> Folds:
        present, groups = matrix.renumbered(self.groups[rows])
        return GroupFolds(self.y[rows], self.classes, min(count, len(present)), groups)

    def blocks(self, seed: int) -> Array:
        return blocks_of(self.groups, len(self.classes), seed)


@dataclass(frozen=True)
class TimeFolds(Folds):
    """The rows are cut into count + 1 periods. Each but the first is held out, and those before it train."""

    times: Array
    groups: Array | None

    def fold_of(self, seed: list[int]) -> Array:
        return _periods(self.times, self.count + 1) - 1

    def rows(self, fold_of: Array, fold: int) -> tuple[Array, Array]:
        train, held_out = np.flatnonzero(fold_of < fold), np.flatnonzero(fold_of == fold)
        if self.groups is not None:  # only groups that are new can show how the model does on new ones
            held_out = held_out[~np.isin(self.groups[held_out], self.groups[train])]
        return train, held_out

    def within(self, rows: Array, count: int) -> Folds:
        times, groups = self.times[rows], None if self.groups is None else self.groups[rows]
        return TimeFolds(self.y[rows], self.classes, min(count, len(np.unique(times)) - 1), times, groups)

    def blocks(self, seed: int) -> Array:
        if self.groups is not None:
            return blocks_of(self.groups, len(self.classes), seed)
        return _periods(self.times, min(_TIME_BLOCKS, len(np.unique(self.times))))

    def check(self, fold_of: Array, where: str) -> None:
        if self.count < 1:
            raise InputError(f"{where}: the training rows all have one time, so none is later; check data.time")
        for k in np.setdiff1d(np.arange(len(self.classes)), self.y[fold_of < 0]):
            raise InputError(
                f"{where}: class {quoted(self.classes[k])} has no row in the first of {self.count + 1} periods, which "
                "must train alone; lower `folds`, or remove or merge the class"
            )
        if not all(len(self.rows(fold_of, fold)[1]) for fold in range(self.count)):
            raise InputError(f"{where}: a period has no group that is new in it; use only data.time or data.group")


def _periods(times: Array, count: int) -> Array:
    """Each row's period. They are of about equal size, none is empty, and equal times stay together."""
    _, place, sizes = np.unique(times, return_inverse=True, return_counts=True)
    cuts = np.arange(1, count)
    firsts = np.searchsorted(np.cumsum(sizes) - sizes / 2, cuts * len(times) / count)
    firsts = np.maximum.accumulate((firsts - cuts).clip(0, len(sizes) - count)) + cuts
    return np.searchsorted(firsts, place, side="right")


def blocks_of(groups: Array, classes: int, seed: int) -> Array:
    """Groups, or random sets of them where they are many. With many classes a block's tallies are large."""
    count = min(_BLOCKS, max(20_000 // max(classes, 1), 50))
    return (Stream.BLOCKS.generator([seed]).permutation(groups.max() + 1) % count)[groups]


def read_folds(path: str, rows: int) -> tuple[Array, str]:
    """Each row's fold number from a file of fold ids, one a line, and the file's checksum."""
    source = Source(path)
    ids = list(filter(None, map(bytes.strip, b"".join(block for _, block in source.blocks).split(b"\n"))))
    if len(ids) == rows + 1 and ids.count(ids[0]) == 1 and not ids[0].isdigit():
        del ids[0]  # a header
    if len(ids) != rows:
        raise InputError(f"{path}: {counted(len(ids), 'fold id')} for {counted(rows, 'row')}; give one id a row")
    names = {text: spelled(text.decode(errors="replace")) for text in set(ids)}
    ordered = sorted(set(names.values()), key=lambda name: (len(name), name))
    if len(ordered) > limits.SPLITS:
        raise InputError(f"{path}: {len(ordered):,} fold ids are above the limit of {limits.SPLITS:,}; merge some")
    number = {name: index for index, name in enumerate(ordered)}
    number_of = {text: number[name] for text, name in names.items()}
    return np.fromiter(map(number_of.__getitem__, ids), np.int32, rows), source.checksum
