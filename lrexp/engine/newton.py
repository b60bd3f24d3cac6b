"""Newton's method for smooth objectives, with the cheapest Hessian that does the job."""

from collections import deque
from dataclasses import replace

import numpy as np

from lrexp import matrix
from lrexp.engine import hessian
from lrexp.engine.hessian import Preconditioner, Recipe
from lrexp.engine.losses import Point, Squared
from lrexp.engine.problem import TOLERANCE, Problem, Solution
from lrexp.matrix import Array

_MOST_STEPS = 5_000
_REMEMBERED_STEPS = 12


class NewtonPath:
    """Minimises loss(XW + b) + ½ ridge ‖W‖² for one ridge after another, each from the last.

    X is (rows, features); `start` and solutions are (features + 1, outputs), bias last. A solution
    is within TOLERANCE of the optimum, relative. Without a ridge, separable classes have no
    optimum: the result is finite and says so.
    """

    def __init__(self, problem: Problem, start: Array | None = None) -> None:
        self.problem, self._start = _with_equal_rows_merged(problem), start
        self._descent: _Descent | None = None

    def solve(self, ridge: float) -> Solution:
        problem, (rows, features) = self.problem, self.problem.X.shape
        if features > rows and rows <= hessian.LARGEST_FACTOR:
            # Try plain steps for as long as solving among the rows would take.
            per_value = 2 * problem.X.nnz / features if matrix.is_sparse(problem.X) else rows / 30
            worth = int((matrix.stored(problem.X).size * per_value + rows**3) / problem.step_cost)
            if ridge and worth > 30 and (solution := self._descend(ridge, min(worth, _MOST_STEPS))).converged == "yes":
                return solution
            solution = _solve_among_rows(problem, ridge)
            if solution.converged == "separable":
                return solution
            self._descent, self._start = None, solution.coefficients
        return self._descend(ridge, _MOST_STEPS)

    def _descend(self, ridge: float, most_steps: int) -> Solution:
        if self._descent is not None and self._descent.ridge and ridge:
            self._descent.change_ridge(ridge)
        else:
            start = _rough_start(self.problem, ridge) if self._start is None else self._start
            self._descent = _Descent(self.problem, ridge, start)
        return self._descent.run(most_steps)


def _with_equal_rows_merged(problem: Problem) -> Problem:
    """A few 0-1 features leave few distinct rows, each of which can stand once with their total weight."""
    (rows, features), loss = problem.X.shape, problem.loss
    patterns = 2.0 ** min(features, 60) * (loss.outputs + 1)
    if rows < 2_000 or patterns > 8 * rows or isinstance(loss, Squared):
        return problem
    values = matrix.stored(problem.X)
    if any(((part != 0) & (part != 1)).any() for part in (values[:100], values)):
        return problem
    pattern = (problem.X @ 2.0 ** np.arange(features)).astype(np.int64) + (loss.y << features)
    weights = np.bincount(pattern, loss.weights)
    present = np.flatnonzero(weights)
    X = (present[:, None] >> np.arange(features) & 1).astype(float)
    return Problem(X, replace(loss, y=present >> features, weights=weights[present]), problem.bias)


def _rough_start(problem: Problem, ridge: float) -> Array:
    """On very tall data, the optimum of a tenth of the rows saves the first full steps."""
    rows, features = problem.X.shape
    if not ridge or isinstance(problem.loss, Squared) or rows < max(20_000, 200 * features):
        return problem.zero_weights()
    taken = np.flatnonzero(np.random.default_rng(0).random(rows) < 0.1)
    sample = Problem(problem.X[taken], problem.loss.on_rows(taken, 1.0), problem.bias)
    return _Descent(sample, ridge, sample.zero_weights(), tolerance=1e-2).run(20).coefficients


def _solve_among_rows(problem: Problem, ridge: float) -> Solution:
    """The optimal W is a combination of the rows, so wide data reduces to a square problem."""
    X = problem.X
    products = matrix.dense(X @ X.T)
    row_means = products.mean(axis=0)
    if problem.bias:
        products += row_means.mean() - row_means - row_means[:, None]
    values, vectors = np.linalg.eigh(products)
    real = values > 1e-13 * max(values[-1], row_means.mean() * len(values))
    roots, vectors = np.sqrt(values[real]), vectors[:, real]
    square = replace(problem, X=vectors * roots)
    solution = _Descent(square, ridge, square.zero_weights(), TOLERANCE / 100).run(_MOST_STEPS)
    shares = (vectors / roots) @ solution.coefficients[:-1]
    bias = solution.coefficients[-1]
    if problem.bias:
        shares -= shares.mean(axis=0)
        bias = bias - row_means @ shares
    return Solution(np.vstack([problem.column_products(shares), bias]), solution.converged)


class _Descent:
    """Steps along -M⁻¹g, where M approximates the Hessian and recent steps correct it (L-BFGS).

    A step costs one product with X and one with Xᵀ. When steps have cost more than a better M
    would, it moves up to that one, and so ends as exact Newton on hard problems.
    """

    def __init__(self, problem: Problem, ridge: float, start: Array, tolerance: float | None = None) -> None:
        self.problem, self.ridge, self.coefficients = problem, ridge, start.copy()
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
        first = 0
        if (
            isinstance(self.problem.loss, Squared) and ladder[-1].cost < 7 * self.problem.step_cost
        ):  # one exact step solves it
            return ladder[-1:]
        for index, recipe in enumerate(ladder):
            steps = 4 if ladder[first].shape == "diagonal" else 0.9
            if recipe.cost <= steps * self.problem.step_cost + 300_000:
                first = index
        return ladder[first:]

    def run(self, most_steps: int) -> Solution:
        negligible = 0.0
        if not self.ridge:  # the optimum may be 0, which no relative tolerance reaches
            nothing = self.problem.loss.at(self.problem.scores(self.problem.zero_weights())).value
            negligible = nothing * (1e-20 if isinstance(self.problem.loss, Squared) else 1e-9)
        steps_on_recipe = quiet_steps = 0
        for _ in range(most_steps):
            objective = self._objective(self.point, self.coefficients)
            allowed = self.tolerance * objective
            proven = bool(self.ridge) and self._gap_bound() <= 0.9 * allowed
            outdated = self._is_exact_and_cheap() or self.inverse.is_outdated(self.point)
            if not proven and outdated and self.inverse.point is not self.point:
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
            if proven or estimated or objective <= negligible:
                return self._finish(direction, objective <= negligible)
            if not self._step(direction, objective, -2 * decrement):  # rounding hides any further gain
                if not self.history:
                    return self._finish(direction, False, "yes" if decrement <= TOLERANCE * objective else "no")
                self.history.clear()
            steps_on_recipe += 1
            spent = steps_on_recipe * self.problem.step_cost
            if len(self.ladder) > 1 and steps_on_recipe >= 8 and spent > 2 * self.ladder[1].cost:
                self.ladder, steps_on_recipe = self.ladder[1:], 0
                self.inverse = self._preconditioner()
        return Solution(self.coefficients.copy(), "no")

    def _step(self, direction: Array, objective: float, slope: float) -> bool:
        step = self._line_search(direction, objective, slope)
        if step is None:
            return False
        previous, self.gradient = self.gradient, self._gradient()
        change = self.gradient - previous
        if (agreement := float(np.vdot(step, change))) > 0:
            self.history.append((step, change, agreement))
        return True

    def _is_exact(self) -> bool:
        return self.ladder[0].shape == "full" and self.ladder[0].rows == self.problem.X.shape[0]

    def _is_exact_and_cheap(self) -> bool:
        changes = not isinstance(self.problem.loss, Squared)
        return self._is_exact() and changes and (not self.ridge or self.ladder[0].cost < 2 * self.problem.step_cost)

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

    def _line_search(self, direction: Array, objective: float, slope: float) -> Array | None:
        """Newton's method on the step length. It needs no product with X beyond the first."""
        U, Z = self.problem.scores(direction), self.point.Z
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
        self.point = best
        self.coefficients += length * direction
        return length * direction

    def _finish(self, direction: Array, no_loss: bool, status: str = "yes") -> Solution:
        may_separate = not self.ridge and not isinstance(self.problem.loss, Squared)
        # Near a true optimum steps vanish. On a separation they keep moving scores by about 1.
        if may_separate and (no_loss or np.abs(self.problem.scores(direction)).max() > 0.2):
            return Solution(self.coefficients, "separable")
        if self._is_exact() and status == "yes":  # a last exact step doubles the digits for nothing
            return Solution(self.coefficients + direction, status)
        return Solution(self.coefficients.copy(), status)
