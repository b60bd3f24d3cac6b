"""L1 penalties, along a path: each is solved on a working set of columns, and then checked on all."""

from itertools import count

import numpy as np

from lrexp import matrix
from lrexp.cached import cached
from lrexp.engine.batch import solve_together
from lrexp.engine.losses import Point
from lrexp.engine.problem import Member, Problem, Solution
from lrexp.engine.proximal import ProximalNewton, least_shift
from lrexp.matrix import Array, Matrix

_WORTH_SLICING = 100_000  # stored values


class L1Path:
    """Minimises loss(XW + b) + strength ‖W‖₁ for one strength after another, each from those before.

    X is (rows, features); `hint` and solutions are (features + 1, outputs), bias last.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._zeros = problem.better_start(None, np.sum)
        self._first_gradient = problem.gradient(self._zeros[1].gradient)
        self.restart()

    def restart(self) -> "L1Path":
        """Where the optimum is not unique, as among dummies, the one that is found depends on the way there."""
        self._start_at(self._zeros[0].copy(), self._zeros[1], self._first_gradient)
        return self

    def _start_at(self, coefficients: Array, point: Point, gradient: Array) -> None:
        self._coefficients, self._point, self.gradient = coefficients, point, gradient
        self._columns = np.empty(0, np.int64)
        self._solver: ProximalNewton | None = None

    def solve(self, strength: float, tolerance: float | None = None, hint: Array | None = None) -> Solution:
        problem, is_cold = self.problem, not self._coefficients[:-1].any()
        if hint is None and is_cold and self._is_nearly_smooth(strength):
            ridged = Member(problem.loss, problem.bias, 5 * strength, tolerance=1e-2)
            hint = least_shift(solve_together(problem.X, [ridged])[0].coefficients)
        if hint is not None:
            start, point = problem.better_start(hint, lambda W: strength * np.abs(W).sum())
            self._start_at(start, point, problem.gradient(point.gradient))
        solution = self._solve(strength, tolerance or problem.tolerance)
        if solution.converged == "no" and not (is_cold and hint is None):
            return self.restart()._solve(strength, tolerance or problem.tolerance)
        return solution

    def _is_nearly_smooth(self, strength: float) -> bool:
        """Whether most weights will be far from zero, so that a ridge's optimum, which is cheaper, lies near."""
        rows, outputs = self.problem.X.shape[0], self.problem.loss.outputs
        is_large = outputs > 1 and rows > 5 * self.gradient.size > 1_000
        return is_large and bool(np.median(np.abs(self.gradient[:-1])) > 20 * strength)

    def _solve(self, strength: float, tolerance: float) -> Solution:
        for attempt in count():
            solver = self._widened(strength, may_drop=not attempt)
            found, rows = solver.solve(strength, tolerance), np.append(self._columns, -1)
            self._coefficients[rows], self._point = solver.coefficients, solver.point
            is_whole = solver.problem is self.problem
            self.gradient = solver.gradient if is_whole else self.problem.gradient(solver.point.gradient)
            if found.converged == "no" or not (self._pull_outside() > strength).any():
                break
        coefficients = np.zeros_like(self._coefficients)
        coefficients[rows] = found.coefficients
        return Solution(coefficients, found.converged)

    def _pull_outside(self) -> Array:
        pull = np.abs(self.gradient[:-1]).max(axis=1, initial=0)
        pull[self._columns] = 0
        return pull

    def _widened(self, strength: float, may_drop: bool) -> ProximalNewton:
        """With the columns that are keenest to enter, and some that soon may be, so that it is seldom sliced anew."""
        if self._solver and not (self._pull_outside() > strength).any():
            return self._solver
        X, pull = self.problem.X, np.abs(self.gradient[:-1]).max(axis=1)
        is_used = np.abs(self._coefficients[:-1]).max(axis=1) > 0
        is_used[self._columns] |= not may_drop  # within one strength the set must only grow, or it could cycle
        in_use, keen = np.flatnonzero(is_used), np.flatnonzero((pull > 0.7 * strength) & ~is_used)
        self._columns = np.union1d(in_use, keen[np.argsort(-pull[keen], kind="stable")[: max(200, 2 * len(in_use))]])
        problem = self.problem
        if self._sizes[self._columns].sum() > 0.6 * self._sizes.sum() or self._sizes.sum() < _WORTH_SLICING:
            self._columns = np.arange(X.shape[1])
        else:
            part = self._by_column[:, self._columns] if matrix.is_sparse(X) else self._by_column[self._columns].T
            problem = Problem(part, problem.loss, problem.bias)
        rows = np.append(self._columns, -1)
        self._solver = ProximalNewton(problem, self._coefficients[rows], self._point, self.gradient[rows])
        return self._solver

    @cached
    def _sizes(self) -> Array:
        """About how many values each column stores."""
        X = self.problem.X
        if not matrix.is_sparse(X):
            return np.full(X.shape[1], X.shape[0])
        stride = X.nnz // 200_000 | 1
        return np.bincount(X.indices[::stride], minlength=X.shape[1]) * stride

    @cached
    def _by_column(self) -> Matrix:
        X = self.problem.X
        return X.tocsc() if matrix.is_sparse(X) else matrix.transposed(X)
