"""L-BFGS for the members of a batch together. Each step is one pass over the matrix that they share."""

from collections import deque
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from lrexp.engine.losses import Loss
from lrexp.engine.passes import Passes
from lrexp.engine.preconditioner import Preconditioner
from lrexp.engine.problem import TOLERANCE, Member
from lrexp.matrix import Array

_REMEMBERED_STEPS = 6
_ROUNDING = {np.float32: 1e-5, np.float64: 1e-13}  # what a sum over many rows may hide, relative
_NOTHING = {np.float32: 1e-12, np.float64: 1e-20}  # a relative gain that is lost in the gradient's own rounding


def _dots(a: Array, b: Array) -> Array:
    return np.vecdot(a.reshape(len(a), -1), b.reshape(len(b), -1))


@dataclass
class _State:
    """Member by member. Coefficients and gradients are (members, outputs, features + 1), for centred columns."""

    coefficients: Array
    value: Array
    gradient: Array

    def take(self, members: Array) -> "_State":
        return _State(self.coefficients[members], self.value[members], self.gradient[members])


class _Objective:
    """Of some members, in one precision."""

    def __init__(self, passes: Passes, members: list[Member], masks: Array, dtype: Any) -> None:
        self.passes, self.members, self.masks, self.dtype = passes, members, masks, dtype
        self.ridges = np.array([member.ridge for member in members])
        self.curvature = np.zeros(0)  # each row's sum over members and outputs, where it was last asked for
        self.total_curvature = np.zeros(0)  # (members, outputs), likewise
        losses = [member.loss for member in members]
        distinct = {id(loss.weights): loss.weights for loss in losses}
        weights = np.array([*distinct.values()], dtype)
        place_of = [list(distinct).index(id(loss.weights)) for loss in losses]
        ys = [losses[0].y] if all(loss.y is losses[0].y for loss in losses) else [loss.y for loss in losses]

        @lru_cache(2)  # all blocks' weights would take as much memory as a second matrix
        def loss_of(block: int) -> Loss:
            rows = passes.blocks[block]
            return replace(losses[0], y=np.array([y[rows] for y in ys]), weights=weights[place_of, rows])

        self._loss_of = loss_of

    def at(self, coefficients: Array, with_curvature: bool, with_value: bool = True) -> _State:
        (members, outputs, width), blocks = coefficients.shape, self.passes.blocks
        values, totals = np.zeros((len(blocks), members)), np.zeros((len(blocks), members * outputs))
        if with_curvature:
            self.curvature = np.zeros(self.passes.X.shape[0])

        def residuals(block: int, Z: Array) -> Array:
            point = self._loss_of(block).at(Z.reshape(members, outputs, -1).mT)
            values[block] = point.value if with_value else 0
            if with_curvature:
                by_vector = point.curvature.mT.reshape(Z.shape)
                self.curvature[blocks[block]] = np.ones(len(Z), Z.dtype) @ by_vector
                totals[block] = by_vector @ np.ones(Z.shape[1], Z.dtype)
            return point.gradient.mT.reshape(Z.shape)

        gradient = self.passes.gradient(coefficients.reshape(-1, width), residuals).reshape(coefficients.shape)
        if with_curvature:
            self.total_curvature = totals.sum(axis=0).reshape(members, outputs)
        pull = self.ridges.astype(self.dtype)[:, None, None] * coefficients
        pull[..., -1] = 0
        gradient += pull
        gradient *= self.masks[:, None]
        return _State(coefficients, values.sum(axis=0) + _dots(pull, coefficients) / 2, gradient)


class Descent:
    """Minimises each member's objective in single precision, and then proves the gap small in double.

    `masks` (members, features + 1) marks the coefficients that each member has. All have a ridge.
    """

    def __init__(self, passes: Passes, members: list[Member], masks: Array, aim: float) -> None:
        """`aim` is the relative gap to try for, if a member does not name its own."""
        self._passes, self._members, self._masks = passes, members, masks
        self._aims = np.array([member.tolerance or aim for member in members])
        self._spreads = masks[:, :-1] @ passes.mean_squares
        self._preconditioner = Preconditioner(passes, masks, np.array([member.ridge for member in members]))
        self._history: deque[tuple[Array, Array, Array]] = deque(maxlen=_REMEMBERED_STEPS)

    @np.errstate(all="ignore")  # a member whose values overflow is simply not proven
    def approach(self, starts: Array, most_steps: int) -> Array:
        """In place, and in single precision, which proves nothing."""
        self._descend(starts, np.float32, 0.5 * self._aims, most_steps)
        return starts

    @np.errstate(all="ignore")
    def run(self, starts: Array, most_steps: int) -> tuple[Array, Array]:
        """The coefficients, and for which members the gap is proven to be within the tolerance."""
        coefficients, allowed = self.approach(starts, most_steps), self._aims.clip(TOLERANCE)
        return coefficients, self._descend(coefficients, np.float64, allowed, most_steps) <= allowed

    def _descend(self, coefficients: Array, dtype: Any, aims: Array, most_steps: int) -> Array:
        """In place. Returns bounds on the relative gaps."""
        self._history.clear()
        members = np.arange(len(coefficients))
        gaps, objective = np.full(len(members), np.inf), self._objective(members, dtype)
        is_first = dtype == np.float32
        state = objective.at(coefficients.astype(dtype), with_curvature=True)
        self._preconditioner.update(members, objective.curvature, objective.total_curvature, may_build=is_first)
        lengths, quiet = np.ones(len(members)), np.zeros(len(members))
        for step in range(most_steps + 1):
            earlier_gaps = gaps.copy()
            coefficients[members], gaps[members] = state.coefficients, self._gaps(members, state, objective.ridges)
            # Under a very strong penalty zeros are within the tolerance, but only a step gives weights that rank rows.
            is_unfinished = (gaps[members] > aims[members]) | (is_first and not step)
            is_active = is_unfinished & (quiet < 5) & (lengths > 1e-8) & np.isfinite(state.value)
            if step == most_steps or not is_active.any():
                break
            if 2 * is_active.sum() <= len(members) and len(members) > 2:
                members, lengths, quiet = members[is_active], lengths[is_active], quiet[is_active]
                state = state.take(is_active)
                self._history = deque(
                    ((a[is_active], b[is_active], c[is_active]) for a, b, c in self._history), _REMEMBERED_STEPS
                )
                objective, is_active = self._objective(members, dtype), is_active[is_active]
            move = self._direction(members, state.gradient)
            move *= (lengths * is_active).astype(np.float32)[:, None, None]
            # The pass in double precision can judge what looks like the last step.
            if (
                is_first
                and step
                and (2 * gaps**2 <= aims * earlier_gaps)[members[is_active]].all()
                and lengths.min() == 1
            ):
                coefficients[members] += move
                break
            slope = _dots(move, state.gradient)
            wants_curvature = self._preconditioner.is_due(members, objective.members[0].loss.is_quadratic)
            # Near the optimum the slopes at both ends of a step give its gain, more exactly than rounded sums do.
            is_near = is_first and bool((-slope < 1e-3 * state.value).all())
            trial = objective.at(state.coefficients + move, wants_curvature, not is_near)
            gain = -(slope + _dots(move, trial.gradient)) / 2
            trial.value = state.value - gain if is_near else trial.value
            rise = trial.value / state.value - 1
            is_better = ((rise <= _ROUNDING[dtype]) & (gain >= 0)) | (rise < -_ROUNDING[dtype])
            self._remember(move, (trial.gradient - state.gradient).astype(np.float32, copy=False))
            if wants_curvature and is_better.all():
                self._preconditioner.update(members, objective.curvature, objective.total_curvature)
            failed = np.flatnonzero(~is_better)
            for part, earlier in zip(vars(trial).values(), vars(state).values()):
                part[failed] = earlier[failed]
            state, lengths = trial, np.where(is_better, (3 * lengths).clip(max=1), lengths / 4)
            quiet += ~(-slope > _NOTHING[dtype] * state.value)
        return gaps

    def _objective(self, members: Array, dtype: Any) -> _Objective:
        return _Objective(self._passes, [self._members[member] for member in members], self._masks[members], dtype)

    def _gaps(self, members: Array, state: _State, ridges: Array) -> Array:
        """The ridge makes the objective strongly convex, so a small gradient proves a small gap.

        The bias has no ridge. Moving it to its best shifts each weight's gradient by its own times
        the distance between two means of that column, for which the column's spread stands in.
        """
        by_bias = np.square(state.gradient[..., -1])
        by_weights = _dots(state.gradient, state.gradient) + by_bias.sum(axis=1) * (self._spreads[members] - 1)
        of_bias = (by_bias / self._preconditioner.totals[members]).sum(axis=1)
        return np.fmin((by_weights / ridges / 2 + 10 * of_bias) / np.abs(state.value), np.inf)  # NaN becomes infinite

    def _remember(self, move: Array, change: Array) -> None:
        """Also a step that was too long tells the curvature along it."""
        agreement = _dots(move, change)
        is_usable = np.isfinite(agreement) & (agreement > 1e-30)
        change[~is_usable] = move[~is_usable] = 0
        self._history.append((move, change, np.where(is_usable, 1 / agreement, 0)))

    def _direction(self, members: Array, gradient: Array) -> Array:
        direction, shares = np.negative(gradient, dtype=np.float32), []
        for move, change, inverse in reversed(self._history):
            shares.append(_dots(move, direction) * inverse)
            direction -= shares[-1][:, None, None] * change
        direction = self._preconditioner.solve(members, direction)
        if self._history:
            _, change, inverse = self._history[-1]
            scale = 1 / (inverse * _dots(change, self._preconditioner.solve(members, change)))
            direction *= np.where(inverse > 0, scale.clip(0.05, 20), 1)[:, None, None]
        for (move, change, inverse), share in zip(self._history, reversed(shares)):
            direction += (share - _dots(change, direction) * inverse)[:, None, None] * move
        return direction
