"""From class probabilities to a class."""

import numpy as np

from lrexp.arm import Costs
from lrexp.data.labels import find_class
from lrexp.errors import InputError
from lrexp.matrix import Array

NEGATIVE, POSITIVE = "\0negative", "\0positive"  # stand for the two classes; no label can be spelled so


def cost_matrix(costs: Costs, classes: list[str], where: str = "costs") -> Array:
    """(true, predicted). An error that is not listed costs 1."""

    def place(label: str) -> int:
        if label not in (NEGATIVE, POSITIVE):
            return find_class(label, classes, where)
        if len(classes) != 2:
            raise InputError(
                f"{where}: false_positive and false_negative need two classes, not {len(classes)}; "
                "write {true label: {predicted label: cost}}"
            )
        return int(label == POSITIVE)

    table = 1 - np.eye(len(classes))
    for true, predicted, cost in costs:
        table[place(true), place(predicted)] = cost
    return table


def decision_matrix(rule: str | None, trained: Array, actual: Array, costs: Array) -> Array:
    """M such that `rescale` or `min-risk` predicts argmin(P @ M).

    `trained` holds the class shares that the model saw, and `actual` those of the training rows.
    Both rules start from `trained`, so neither repeats a correction that reweighting already made.
    """
    return -np.diag(1 / trained) if rule == "rescale" else (actual / trained)[:, None] * costs
