"""Ways to split many classes into two-class problems."""

import math
from functools import lru_cache
from itertools import combinations

import numpy as np

from lrexp.errors import InputError
from lrexp.matrix import Array

_MOST_OVO_CLASSES = 200


@lru_cache(4)
def code_matrix(strategy: str | None, classes: int, seed: int) -> Array:
    """(classes, problems): 1 where a class is positive in a problem, -1 negative, 0 left out."""
    own = np.eye(classes)
    if strategy == "ovr":
        return 2 * own - 1
    if strategy == "ecoc":
        return _error_correcting(classes, np.random.default_rng(seed))
    if classes > _MOST_OVO_CLASSES:
        raise InputError(f"multiclass: ovo takes at most {_MOST_OVO_CLASSES} classes, not {classes}; use softmax")
    return np.column_stack([own[b] - own[a] for a, b in combinations(range(classes), 2)])


def _error_correcting(classes: int, rng: "np.random.Generator") -> Array:
    """Of some random codes with 10 log2(classes) distinct splits, the one whose closest words differ most."""
    length = min(math.ceil(10 * math.log2(classes)), 2 ** (classes - 1) - 1)

    def draw() -> Array:
        splits: dict[bytes, Array] = {}
        while len(splits) < length:
            sides = rng.choice([-1.0, 1.0], classes)
            if sides.min() < sides.max():
                splits.setdefault((sides * sides[0]).tobytes(), sides)
        return np.column_stack(list(splits.values()))

    return min((draw() for _ in range(10)), key=lambda code: (code @ code.T - 2 * length * np.eye(classes)).max())
