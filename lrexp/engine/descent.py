"""The steps of Newton's method, with the cheapest Hessian that does the job."""

from collections import deque

import numpy as np

from lrexp.engine import hessian
from lrexp.engine.hessian import Recipe
from lrexp.engine.losses import TAIL_STEP, Point, Squared
from lrexp.engine.preconditioner import Preconditioner
from lrexp.engine.problem import TOLERANCE, Problem, Solution
from lrexp.matrix import Array

_REMEMBERED_STEPS = 12


class Descent:
    """Steps along -M⁻¹g, where M approximates the Hessian and recent steps correct it (L-BFGS).

    A step costs one product with X and one with Xᵀ. When steps have cost more than a better M
    would, it moves up to that one, and so ends as exact Newton on hard problems.
    """

    def __init__(self, problem: Problem, ridge: float, start: Array, tolerance: float | None = None) -> None:
        self.problem, self.ridge, self.coefficients = problem, ridge, start.copy()
        self._is_quadratic = isinstance(problem.loss, Squared)
        self._moved_far = not self._is_quadratic  # in the last step, if there was one
        # Without a ridge, go far enough to see a separation.
        self.tolerance = (tolerance or problem.tolerance) if ridge else TOLERANCE / 200
        self.point = problem.loss.at(problem.scores(start))
        self.ladder = self._affordable_first(hessian.recipes(problem))
        self.history: deque[tuple[Array, Array, float]] = deque(maxlen=_REMEMBERED_STEPS)
        self.gradient, self.inverse = self._gradient(), self._preconditioner()

    def change_ridge(self, ridge: float) -> None:
        """Scores, gradient and Hessian all carry over, so this needs no product with X."""
        self.gradient[:-1] += (ridge - self.ridge) * self.coefficients[:-1]
        self.ridge = ridge
        self.inverse.invert(ridge)
        self.history.clear()

    def _affordable_first(self, ladder: list[Recipe]) -> list[Recipe]:
        if not self.ridge:  # a sample may miss a column, and nothing else gives it curvature
            exact = [recipe for recipe in ladder if recipe.rows == self.problem.X.shape[0]]
            return exact[-1:] if exact[-1].cost < 100 * self.problem.step_cost else exact
        if self._is_quadratic and ladder[-1].cost < 10 * self.problem.step_cost:  # one exact step solves it
            return ladder[-1:]
        first = 0
        for index, recipe in enumerate(ladder):
            steps = 4 if ladder[first].shape == "diagonal" else 0.9
            if recipe.cost <= steps * self.problem.step_cost + 300_000:
                first = index
        return ladder[first:]

    def run(self, most_steps: int) -> Solution:
        negligible = 0.0
        if not self.ridge:  # the optimum may be 0, which no relative tolerance reaches
            nothing = self.problem.loss.at(self.problem.scores(self.problem.zero_weights())).value
            negligible = nothing * (1e-20 if self._is_quadratic else 1e-9)
        steps_on_recipe = quiet_steps = 0
        for _ in range(most_steps):
            objective = self._objective(self.point, self.coefficients)
            allowed = self.tolerance * objective
            proven = bool(self.ridge) and self._gap_bound() <= 0.9 * allowed
            outdated = self._is_exact_and_cheap() or self.inverse.is_outdated(self.point)
            if not proven and outdated and not self._is_quadratic and self.inverse.point is not self.point:
                self.inverse = self._preconditioner()
            direction = self._direction()
            decrement = -np.vdot(self.gradient, direction) / 2
            quiet_steps = quiet_steps + 1 if decrement < 1e-4 * allowed else 0
            # Only a full Hessian from nearby makes the decrement a fair estimate of what is left to gain.
            by_hessian = self.ladder[0].shape == "full" and 4 * decrement <= allowed
            if by_hessian and not proven and hessian.has_moved(self.point, self.inverse.point):
                self.inverse = self._preconditioner()
                continue
            estimated = by_hessian or quiet_steps > 5
            if objective <= negligible:
                return self._solution("yes" if self._is_quadratic else "separable")
            if (proven or (estimated and not self._moved_far)) and not self._is_exact_and_cheap():
                return self._solution("yes")
            U = self.problem.scores(direction)
            on_a_tail = estimated and not self._is_quadratic and self.point.is_on_a_tail(U, objective)
            if proven or (estimated and not on_a_tail):
                # Near a true optimum steps vanish. On a separation they keep moving scores by about 1.
                if not (self.ridge or self._is_quadratic) and self.point.is_on_a_tail(U, 0):
                    return self._solution("separable")
                if self._is_exact_and_cheap() and decrement > 1e-15 * objective:  # one more step doubles the digits
                    self._step(direction, U, objective, -2 * decrement)
                return self._solution("yes")
            if not self._step(direction, U, objective, -2 * decrement):  # rounding hides any further gain
                if self.history:
                    self.history.clear()
                elif on_a_tail and not self.ridge:
                    return self._solution("separable")
                else:
                    return self._solution("yes" if decrement <= TOLERANCE * objective else "no")
            steps_on_recipe += 1
            spent = steps_on_recipe * self.problem.step_cost
            if len(self.ladder) > 1 and steps_on_recipe >= 8 and spent > 2 * self.ladder[1].cost:
                self.ladder, steps_on_recipe = self.ladder[1:], 0
                self.inverse = self._preconditioner()
        return self._solution("no")

    def _solution(self, converged: str) -> Solution:
        return Solution(self.coefficients.copy(), converged)

    def _step(self, direction: Array, U: Array, objective: float, slope: float) -> bool:
        """U holds the scores of `direction`."""
        step = self._line_search(direction, U, objective, slope)
        if step is None:
            return False
        previous, self.gradient = self.gradient, self._gradient()
        change = self.gradient - previous
        if (agreement := float(np.vdot(step, change))) > 0:
            self.history.append((step, change, agreement))
        return True

    def _is_exact_and_cheap(self) -> bool:
        recipe = self.ladder[0]
        is_exact = recipe.shape == "full" and recipe.rows == self.problem.X.shape[0]
        return is_exact and (not self.ridge or recipe.cost < 2 * self.problem.step_cost)

    def _preconditioner(self) -> Preconditioner:
        if self.ladder[0].shape == "full":
            self.history.clear()
        return Preconditioner(self.problem, self.point, self.ridge, self.ladder[0])

    def _objective(self, point: Point, coefficients: Array) -> float:
        return point.value + self.ridge / 2 * float(np.vdot(coefficients[:-1], coefficients[:-1]))

    def _gradient(self) -> Array:
        gradient = self.problem.gradient(self.point)
        gradient[:-1] += self.ridge * self.coefficients[:-1]
        return gradient

    def _gap_bound(self) -> float:
        """The ridge makes the objective strongly convex, so a small gradient proves a small gap."""
        by_weights = hessian.centred(self.gradient, self.inverse.centre)[:-1]
        by_bias = self.gradient[-1] ** 2 @ (1 / self.inverse.bias_curvature)
        return np.vdot(by_weights, by_weights) / self.ridge / 2 + 10 * by_bias

    def _direction(self) -> Array:
        direction, shares = -self.gradient, []
        for step, change, agreement in reversed(self.history):
            shares.append(np.vdot(step, direction) / agreement)
            direction -= shares[-1] * change
        direction = self.inverse.solve(direction)
        for (step, change, agreement), share in zip(self.history, reversed(shares)):
            direction += (share - np.vdot(change, direction) / agreement) * step
        return direction

    def _line_search(self, direction: Array, U: Array, objective: float, slope: float) -> Array | None:
        """Newton's method on the step length. It needs no product with X."""
        Z = self.point.Z
        ridge_curvature = self.ridge * np.vdot(direction[:-1], direction[:-1])
        best, length, current_slope = self.point, 0.0, slope
        for _ in range(4):
            change = -current_slope / max(best.second_derivative(U) + ridge_curvature, -1e-3 * slope, 1e-300)
            for _ in range(40):
                trial = self.problem.loss.at(Z + (length + change) * U)
                coefficients = self.coefficients + (length + change) * direction
                value = self._objective(trial, coefficients)
                if value < objective + 1e-4 * change * current_slope:
                    break
                change /= 3
            else:
                break
            best, objective, length = trial, value, length + change
            current_slope = np.vdot(best.gradient, U) + self.ridge * np.vdot(coefficients[:-1], direction[:-1])
            if abs(current_slope) < -0.2 * slope:
                break
        if not length:
            return None
        self._moved_far = not self._is_quadratic and (
            not self.ridge or abs(length) * max(U.max(), -U.min()) > TAIL_STEP
        )
        self.point = best
        self.coefficients += length * direction
        return length * direction
