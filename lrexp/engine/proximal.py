"""Proximal Newton for L1 penalties."""

import numpy as np

from lrexp import matrix
from lrexp.cached import cached
from lrexp.engine import coordinates, hessian
from lrexp.engine.losses import Point
from lrexp.engine.problem import Problem, Solution
from lrexp.matrix import Array, Matrix

_MOST_STEPS = 500
_LARGEST_MATRIX = 2_500  # coefficients


def least_shift(coefficients: Array) -> Array:
    """In place. Softmax ignores a shift of all classes, and their median costs least."""
    if (outputs := coefficients.shape[1]) > 2:
        middle = np.sort(coefficients[:-1], axis=1)[:, [(outputs - 1) // 2, outputs // 2]]
        coefficients[:-1] -= np.clip(0, middle[:, :1], middle[:, 1:])
    return coefficients


class ProximalNewton:
    """Minimises loss(XW + b) + strength ‖W‖₁ from where it stands.

    X is (rows, features), dense, CSR or CSC; coefficients and their gradient are (features + 1, outputs), bias last.
    """

    def __init__(self, problem: Problem, coefficients: Array, point: Point, gradient: Array) -> None:
        self.problem, self.coefficients, self.point, self.gradient = problem, coefficients, point, gradient
        rows = [min(problem.X.shape[0], max(25 * len(self.coefficients), 2_000))]
        while rows[-1] < problem.X.shape[0]:
            rows.append(problem.X.shape[0] if 6 * rows[-1] > problem.X.shape[0] else 4 * rows[-1])
        self._samples = rows if self.coefficients.size <= _LARGEST_MATRIX else []  # for the Hessian, ever larger
        while len(self._samples) > 1 and hessian.cost(problem, self._samples[1]) < problem.step_cost:
            del self._samples[0]
        self._hessian: tuple[Point, Array, Array] | None = None

    def solve(self, strength: float, tolerance: float) -> Solution:
        failed_at = -1
        for number in range(1, _MOST_STEPS):
            objective = float(self.point.value) + strength * np.abs(self.coefficients[:-1]).sum()
            allowed = tolerance * objective
            if number % 8 == 0 and len(self._samples) > 1:  # slow progress: use more rows
                self._samples, self._hessian = self._samples[1:], None
            # Sweeps over columns are cheaper until they prove slow. Each class needs its own.
            patience = (20 + 10 * number) * self.coefficients.shape[1]
            is_cheap = (
                bool(self._samples) and hessian.cost(self.problem, self._samples[0]) < patience * self.problem.step_cost
            )
            by_matrix = is_cheap and number > failed_at + 1
            if by_matrix:
                step, U = self._step_by_matrix(strength, allowed), None
            else:
                step, U = self._step_by_columns(strength, allowed)
            new_norm = np.abs(self.coefficients[:-1] + step[:-1]).sum()
            slope = np.vdot(self.gradient, step) + strength * new_norm - (objective - self.point.value)
            U = self.problem.scores(step) if U is None else U
            is_small = abs(slope) <= allowed / 2
            if is_small and (self.problem.loss.is_quadratic or not self.point.is_on_a_tail(U, objective)):
                # The last step hardly matters to the loss, but it sets exact zeros.
                is_safe = np.abs(U).max() < 1 or self.problem.loss.is_quadratic
                return Solution(self.coefficients + step * is_safe, "yes")
            if not self._move(step, U, strength, objective, slope):
                if is_small:
                    return Solution(self.coefficients.copy(), "yes")
                if not by_matrix:
                    break
                failed_at = number  # sweeps over columns always go downhill
        return Solution(self.coefficients.copy(), "no")

    def _step_by_matrix(self, strength: float, allowed: float) -> Array:
        if self._hessian is None or hessian.has_moved(self.point, self._hessian[0]):
            self._hessian = (self.point, *hessian.centred_hessian(self.problem, self.point, self._samples[0]))
        _, centre, H = self._hessian
        return coordinates.step_by_matrix(
            H, centre, self.gradient, self.coefficients, strength, self.problem.bias, 1e-5 * allowed
        )

    def _step_by_columns(self, strength: float, allowed: float) -> tuple[Array, Array]:
        """Only weights that are non-zero, or among the keenest to become so, may move."""
        in_use, pull = self.coefficients[:-1] != 0, np.abs(self.gradient[:-1])
        waiting = pull[~in_use & (pull > strength)]
        room = max(200, int(in_use.sum()))
        bar = np.partition(waiting, -room)[-room] if len(waiting) > room else strength
        active = in_use | (pull >= bar)
        columns = np.flatnonzero(active.any(axis=1))
        rows = np.append(columns, -1)
        A = self._by_column[:, columns]
        step = np.zeros_like(self.coefficients)
        step[rows] = coordinates.step_by_columns(
            A, self.point, active[columns], self.coefficients[rows], strength, self.problem.bias, 1e-3 * allowed
        )
        return step, A @ step[columns] + step[-1]

    def _move(self, step: Array, U: Array, strength: float, objective: float, slope: float) -> bool:
        for length in 0.5 ** np.arange(40):
            point = self.problem.loss.at(self.point.Z + length * U)
            coefficients = self.coefficients + length * step
            if point.value + strength * np.abs(coefficients[:-1]).sum() <= objective + 0.01 * length * slope:
                self.point, self.coefficients = point, least_shift(coefficients)
                self.gradient = self.problem.gradient(point.gradient)
                return True
        return False

    @cached
    def _by_column(self) -> Matrix:
        X = self.problem.X
        if matrix.is_sparse(X):
            return X.tocsc()
        rows, width = X.shape
        return matrix.csr(X.T.ravel(), np.tile(np.arange(rows), width), rows * np.arange(width + 1), rows).T
