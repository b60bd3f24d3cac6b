"""A batch's problems on fewer rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from lrexp import matrix
from lrexp.engine.problem import Member
from lrexp.matrix import Array, Matrix

_WORTH_MERGING = 2_000  # rows


def equal_rows_merged(X: Matrix, members: list[Member]) -> tuple[Matrix, list[Member]]:
    """A few 0-1 features leave few distinct rows. Each stands once for each label, with the weight of all."""
    (rows, width), y, values = X.shape, members[0].loss.y, matrix.stored(X)
    is_narrow = rows > _WORTH_MERGING and width < np.log2(20 * rows / (members[0].loss.outputs + 1))
    share_classes = not any(member.loss.is_quadratic or member.loss.y is not y for member in members)
    if not (is_narrow and share_classes and (values == (values > 0)).all()):
        return X, members
    patterns, places = matrix.renumbered((X @ 2.0 ** np.arange(width)).astype(np.int64) + (y.astype(np.int64) << width))
    examples = np.empty(len(patterns), np.int64)
    examples[places] = np.arange(rows)
    return matrix.take_rows(X, examples), on_other_rows(members, lambda y: y[examples], partial(np.bincount, places))


def on_other_rows(
    members: list[Member], of_y: Callable[[Array], Array], of_weights: Callable[[Array], Array]
) -> list[Member]:
    """Members that shared their labels or weights still do."""
    ys = {key: of_y(y) for key, y in {id(m.loss.y): m.loss.y for m in members}.items()}
    weights = {key: of_weights(own) for key, own in {id(m.loss.weights): m.loss.weights for m in members}.items()}
    return [replace(m, loss=replace(m.loss, y=ys[id(m.loss.y)], weights=weights[id(m.loss.weights)])) for m in members]
