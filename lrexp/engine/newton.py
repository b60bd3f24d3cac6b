"""Exact Newton's method, in double precision: for problems that are small, hard or without a penalty."""

from dataclasses import dataclass

import numpy as np

from lrexp.engine import hessian
from lrexp.engine.directions import Factored, by_conjugate_gradients
from lrexp.engine.losses import Point
from lrexp.engine.problem import TOLERANCE, Problem, Solution
from lrexp.matrix import Array

_MOST_STEPS, _MOST_CONJUGATE_STEPS = 300, 1_000


@dataclass
class _Outlook:
    """What the next full step promises."""

    direction: Array
    U: Array  # its scores
    gain: float
    is_exact: bool


@dataclass
class _StoppingRule:
    problem: Problem
    ridge: float
    tolerance: float

    def __post_init__(self) -> None:
        self._is_quadratic, self._negligible = self.problem.loss.is_quadratic, 0.0
        if not self.ridge:  # the optimum may be 0, which no relative tolerance reaches
            nothing = self.problem.loss.at(self.problem.scores(self.problem.zero_weights())).value
            self._negligible = float(nothing) * (1e-20 if self._is_quadratic else 1e-9)

    def before_step(self, point: Point, objective: float, outlook: _Outlook) -> str | None:
        """The status with which to end after this step, or None to go on."""
        if objective <= self._negligible:
            return "yes" if self._is_quadratic else "separable"
        if not outlook.is_exact or 4 * outlook.gain > self.tolerance * objective:
            return None
        if self._is_quadratic:
            return "yes"
        if point.is_on_a_tail(outlook.U, objective):
            return None
        # Near a true optimum steps vanish. On a separation they keep moving scores by about 1.
        return "separable" if not self.ridge and point.is_on_a_tail(outlook.U, 0) else "yes"

    def without_step(self, point: Point, objective: float, outlook: _Outlook) -> str:
        """Where rounding hides any further gain."""
        if outlook.gain > TOLERANCE * objective:
            return "no"
        return "yes" if self.ridge or self._is_quadratic or not point.is_on_a_tail(outlook.U, 0) else "separable"


def minimise(problem: Problem, ridge: float, hint: Array | None = None, tolerance: float | None = None) -> Solution:
    """Minimises loss(XW + b) + ½ ridge ‖W‖², to within the tolerance of the optimum, relative.

    X is (rows, features); `hint` and the solution are (features + 1, outputs), bias last. Without a
    ridge, separable classes have no optimum: the result is finite and says so.
    """
    # Without a ridge the optimum need not be unique, so a hint could change it, and a separation takes longer to show.
    rule = _StoppingRule(problem, ridge, (tolerance or problem.tolerance) if ridge else TOLERANCE / 200)
    solution = _Newton(problem, ridge, hint if ridge else None).run(rule)
    return _Newton(problem, ridge, None).run(rule) if solution.converged == "no" and hint is not None else solution


class _Newton:
    def __init__(self, problem: Problem, ridge: float, hint: Array | None) -> None:
        self.problem, self.ridge = problem, ridge
        self.coefficients, self.point = problem.better_start(hint, self._penalty)
        self._factored: tuple[Point, Factored] | None = None
        # Conjugate gradients serve for as long as they are cheaper than factoring.
        self._budget = hessian.cost(problem, problem.X.shape[0]) / problem.step_cost

    def _penalty(self, W: Array) -> float:
        return self.ridge / 2 * float(np.vdot(W, W))

    def run(self, rule: _StoppingRule) -> Solution:
        for _ in range(_MOST_STEPS):
            point, outlook = self.point, self._outlook()
            objective = float(point.value) + self._penalty(self.coefficients[:-1])
            if status := rule.before_step(point, objective, outlook):
                if status == "yes" and outlook.gain > 1e-15 * objective:  # one more step doubles the digits
                    self._step(outlook, objective)
                return Solution(self.coefficients, status)
            if not self._step(outlook, objective):
                return Solution(self.coefficients, rule.without_step(point, objective, outlook))
        return Solution(self.coefficients, "no")

    def _outlook(self) -> _Outlook:
        problem, point, is_exact = self.problem, self.point, False
        gradient = problem.gradient(point.gradient)
        gradient[:-1] += self.ridge * self.coefficients[:-1]
        if self._budget > 100:
            most = int(min(self._budget, _MOST_CONJUGATE_STEPS))
            direction, is_exact = by_conjugate_gradients(problem, point, self.ridge, gradient, most)
            self._budget = self._budget if is_exact or np.isinf(self._budget) else 0
        if self._budget <= 100:
            if not (self._factored and problem.loss.is_quadratic):
                self._factored = point, Factored(problem, point, self.ridge)
            direction, is_exact = self._factored[1].direction(gradient), True
        return _Outlook(direction, problem.scores(direction), -float(np.vdot(gradient, direction)) / 2, is_exact)

    @np.errstate(over="ignore", invalid="ignore")  # a trial that overflows is simply too long
    def _step(self, outlook: _Outlook, objective: float) -> bool:
        """Newton's method on the step's length, which needs no product with X. Returns whether it gained."""
        start, W, D, U = self.point, self.coefficients[:-1], outlook.direction[:-1], outlook.U
        slope, length = -2 * outlook.gain, 0.0
        # Where all rows are saturated, the full step is far too long to shorten by thirds.
        far = np.abs(U).max(initial=0) / (30 + np.abs(start.Z).max())
        change = 1.0 if self.problem.loss.is_quadratic or far < 1e3 else 1 / far
        for _ in range(4):
            for _ in range(40):
                trial = self.problem.loss.at(start.Z + (length + change) * U)
                value = trial.value + self._penalty(W + (length + change) * D)
                if value < objective + 1e-4 * change * slope:
                    break
                change /= 3
            else:
                break
            self.point, objective, length = trial, float(value), length + change
            slope = float(np.vecdot(trial.gradient.T, U.T).sum() + self.ridge * np.vdot(W + length * D, D))
            if abs(slope) < 0.2 * outlook.gain:
                break
            curvature = np.square(trial.root_hessian_times(U)).sum() + self.ridge * np.vdot(D, D)
            change = -slope / max(curvature, 2e-3 * outlook.gain, 1e-300)
        self.coefficients = self.coefficients + length * outlook.direction
        return length != 0
