"""Which rows train and which are held out."""

import numpy as np

from lrexp import limits
from lrexp.data.labels import spelled
from lrexp.data.source import Source
from lrexp.errors import InputError, counted, quoted
from lrexp.matrix import Array


def assign_folds(y: Array, stratified: bool, folds: int, seed: list[int]) -> Array:
    """Each row's fold: rows are shuffled, then dealt out class by class."""
    order = np.random.default_rng(seed).permutation(len(y))
    if stratified:
        order = order[np.argsort(y[order].astype(np.int16), kind="stable")]
    fold_of = np.empty(len(y), np.int32)
    fold_of[order] = np.arange(len(y)) % folds
    return fold_of


def inner_folds(y: Array, classes: list[str], groups: Array | None, folds: int, seed: list[int]) -> Array:
    """Folds within training rows. Rows that share a fold id stay together."""
    if groups is None:
        fold_of = assign_folds(y, bool(classes), folds, seed)
    else:
        fold_of = np.unique(groups, return_inverse=True)[1] % folds
    check_folds(y, classes, fold_of, "inner cross-validation")
    return fold_of


def check_folds(y: Array, classes: list[str], fold_of: Array, where: str) -> None:
    """Whichever fold is held out, every class must be left to train on."""
    if not fold_of.any():
        raise InputError(f"{where}: there are too few rows or fold ids to hold any out; add some")
    for k, label in enumerate(classes):
        folds = fold_of[y == k]
        if not len(folds) or (folds == folds[0]).all():
            raise InputError(
                f"{where}: class {quoted(label)} has {counted(len(folds), 'row')}, all in one fold, which "
                "leaves none to train on; add rows of it, or remove or merge the class"
            )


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
