"""Random streams. Each use of chance has its own, so that adding one moves no other."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    RANDOM_SELECTOR = 1
    SEARCH_FOLDS = 2
    TUNING_FOLDS = 4
    BLOCKS = 5
    SEARCH_ROWS = 6
    NORMAL_DRAWS = 7
    TRAINING_SHARE = 8

    def generator(self, seed: Iterable[int]) -> "np.random.Generator":
        return np.random.default_rng([*seed, self])
