"""From scores to ranks, and how well two rankings agree."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from lrexp.matrix import Array


def _settled(scores: Array) -> Array:
    """To about ten digits, so that scores which differ only by rounding tie."""
    mantissa, exponent = np.frexp(scores)
    return np.ldexp(np.round(mantissa * 2.0**33), exponent - 33)


def best_first(scores: Array, tie_breaker: Callable[[], Array] | None = None, cuts: Sequence[int] = ()) -> Array:
    """Of equal scores the earlier comes first, unless they lie on both sides of a cut and other scores differ."""
    settled = -_settled(scores)
    order = np.argsort(settled)  # several times faster than a stable sort, so ties are put in order afterwards
    runs = np.cumsum(np.diff(settled[order], prepend=np.nan) != 0)
    order = np.sort(runs * len(order) + order) % max(len(order), 1)
    if tie_breaker and any(0 < cut < len(order) and settled[order[cut - 1]] == settled[order[cut]] for cut in cuts):
        return np.lexsort((-_settled(tie_breaker()), settled))
    return order


def ranks(scores: Array) -> Array:
    """1 is the best; equal scores share their mean rank."""
    _, place, counts = np.unique(-_settled(scores), return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[place]


def spearman(a: Array, b: Array) -> float:
    """Of two sets of ranks; NaN where one is all ties."""
    a, b = a - a.mean(), b - b.mean()
    scale = math.sqrt((a @ a) * (b @ b))
    return float(a @ b) / scale if scale else math.nan


def kendall(a: Array, b: Array) -> float:
    """Tau-b of two sets of ranks, in n log n. scipy.stats has it too, but is slower to import than a small run."""
    size = len(a)
    a, b = (2 * a).astype(np.int64), (2 * b).astype(np.int64)
    joint = np.sort(a * (2 * size + 1) + b)
    pairs = size * (size - 1) // 2
    tied_a, tied_b, tied_both = (_tied_pairs(values) for values in (a, b, joint))
    discordant = _inversions(joint % (2 * size + 1))
    scale = math.sqrt((pairs - tied_a) * (pairs - tied_b))
    return (pairs - tied_a - tied_b + tied_both - 2 * discordant) / scale if scale else math.nan


def _tied_pairs(values: Array) -> int:
    counts = np.unique(values, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2


def _inversions(values: Array) -> int:
    """Merge sort, a level at a time: how far right-hand items move left is how many they pass."""
    size = 1 << max(len(values) - 1, 1).bit_length()
    keys = np.full(size, 2 * values.max() + 2, np.int32)
    keys[: len(values)] = 2 * values
    total, half = 0, 1
    while half < size:
        runs = keys.reshape(-1, 2 * half)
        runs[:, half:] |= 1  # the lowest bit marks the right-hand run
        runs.sort(axis=1)
        places = np.arange(2 * half)
        total += len(runs) * int(places[half:].sum()) - int((runs & 1).sum(axis=0) @ places)
        keys &= ~1
        half *= 2
    return total


def top_overlap(a: Array, b: Array) -> float:
    """The share in common among the best fifth of each of two sets of ranks."""
    top = math.ceil(len(a) / 5)

    def best(ranks: Array) -> Array:
        return np.argpartition(ranks * 2 * len(ranks) + np.arange(len(ranks)), top - 1)[:top]

    return len(np.intersect1d(best(a), best(b), assume_unique=True)) / top
