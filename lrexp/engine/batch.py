"""Many smooth problems on one matrix."""

from dataclasses import dataclass

import numpy as np

from lrexp import matrix
from lrexp.engine.losses import Loss
from lrexp.engine.newton import NewtonPath
from lrexp.engine.problem import Problem, Solution
from lrexp.matrix import Array, Matrix


@dataclass(eq=False)
class Member:
    """loss(X[:, columns] W + b) + ½ ridge ‖W‖². A row of weight 0 takes no part."""

    loss: Loss
    bias: bool
    ridge: float
    columns: Array | None = None  # None for all
    start: Array | None = None  # only a hint
    tolerance: float | None = None  # where less than the usual will do

    def problem(self, X: Matrix) -> Problem:
        """With a copy of its own rows and columns."""
        X = X if self.columns is None else matrix.take_columns(X, self.columns)
        if self.loss.weights.all():
            return Problem(X, self.loss, self.bias)
        rows = np.flatnonzero(self.loss.weights)
        return Problem(matrix.take_rows(X, rows), self.loss.on_rows(rows), self.bias)


def solve_together(X: Matrix, members: list[Member]) -> list[Solution]:
    return [NewtonPath(m.problem(X), m.start if m.ridge else None).solve(m.ridge) for m in members]
