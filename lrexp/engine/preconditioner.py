"""A cheap likeness of each member's Hessian: its diagonal, or its part of one matrix that the batch shares."""

import numpy as np

from lrexp.engine.gram import gram, gram_cost, inverse_root
from lrexp.engine.hessian import row_sample
from lrexp.engine.passes import Passes
from lrexp.matrix import Array

_MOST_CELLS = 20_000_000


class Preconditioner:
    """It may learn from rows that a member gives no weight, since it changes the way and never the optimum.

    A matrix is built once the steps have cost more than it does, and again whenever they have cost twice that.
    """

    def __init__(self, passes: Passes, masks: Array, ridges: Array) -> None:
        self._passes, self._masks, self._ridges = passes, masks, ridges
        self._sizes = masks.sum(axis=1, dtype=float)
        self.totals: Array = np.zeros(0)  # (members, outputs) of curvature
        self._inverses = np.zeros(0, np.float32)  # (members, outputs, width) or (members, outputs, width, width)
        self._steps, self._updates = 0, 0
        rows = passes.X.shape[0]  # a sample that costs about a step, and is still large enough
        self._rows = min(
            rows, max(int(rows * passes.cost(len(masks)) / gram_cost(passes.X, rows)), 40 * masks.shape[1], 4_000)
        )
        self._rows = min(self._rows, 200 * masks.shape[1] + 2_000)

    def _is_worth_building(self, members: Array, steps: float) -> bool:
        outputs, width = self.totals.shape[1], self._masks.shape[1]
        cost = gram_cost(self._passes.X, self._rows) + (self._sizes[members] ** 3 / 12 + 50_000).sum() * min(outputs, 2)
        fits = len(self._masks) * outputs * width**2 <= _MOST_CELLS
        cost *= 2 if self._inverses.ndim == 4 else 1  # a second matrix gains less than the first did
        return fits and cost <= steps * self._passes.cost(len(members) * outputs)

    def is_due(self, members: Array, is_constant: bool) -> bool:
        """Asked once a step: whether to measure the curvature in it. It changes most at first."""
        self._steps += 1
        if is_constant:
            return self._inverses.ndim == 3 and self._is_worth_building(members, self._steps)
        return self._steps >= 1.5**self._updates and (
            self._inverses.ndim == 3 or self._is_worth_building(members, self._steps)
        )

    def update(self, members: Array, curvature: Array, totals: Array, may_build: bool = True) -> None:
        if not len(self.totals):
            self.totals, self._steps = np.zeros(totals.shape), 10
        self.totals[members] = totals.clip(1e-300)
        if not may_build:
            return
        if (
            self._is_worth_building(members, max(self._steps, 1.5**self._updates))
            and np.isfinite(curvature.sum())
            and curvature.any()
        ):
            self._build(members, curvature)
        elif self._inverses.ndim < 4:
            diagonal = self.totals[..., None].astype(np.float32) * np.append(self._passes.mean_squares, 1).astype(
                np.float32
            )
            diagonal[..., :-1] += self._ridges[:, None, None]
            self._inverses = np.reciprocal(diagonal, out=diagonal)
        self._steps, self._updates = 0, self._updates + 1

    def _build(self, members: Array, curvature: Array) -> None:
        X, taken, factors = row_sample(self._passes.X, curvature[:, None], self._rows)
        shared = gram(X, curvature[taken] * factors / curvature.sum(), self._passes.centre, self._passes.X)
        if self._inverses.ndim < 4:  # members that are done keep their diagonal
            diagonals = (
                self._inverses if self._inverses.ndim == 3 else np.zeros((*self.totals.shape, len(shared)), np.float32)
            )
            self._inverses = diagonals[..., None] * np.eye(len(shared), dtype=np.float32)
        found: dict[tuple[bytes, int], Array] = {}
        for member in members:
            own = np.flatnonzero(self._masks[member])
            for output, total in enumerate(self.totals[member]):
                # Members with the same columns and about the same ridge for their curvature share an inverse.
                octave = round(float(np.log2(self._ridges[member] / total).clip(-900, 900)))
                if (key := (own.tobytes(), octave)) not in found:
                    root = inverse_root(shared[own][:, own] + np.diag(2.0**octave * (own < len(shared) - 1)))
                    found[key] = np.zeros(shared.shape, np.float32)
                    found[key][own[:, None], own] = root.T @ root
                self._inverses[member, output] = found[key] / np.float32(total)

    def solve(self, members: Array, gradient: Array) -> Array:
        inverses = self._inverses if len(members) == len(self._inverses) else self._inverses[members]
        step = gradient * inverses if inverses.ndim == 3 else np.matvec(inverses, gradient)
        if step.shape[1] > 1:  # the optimum's classes sum to zero
            step -= step.mean(axis=1, keepdims=True)
        return step
