"""Solving with an approximate Hessian."""

import numpy as np

from lrexp.engine.gram import inverse_root
from lrexp.engine.hessian import Recipe, centred, centred_hessian, centred_moments, uncentre
from lrexp.engine.losses import Point
from lrexp.engine.problem import Problem
from lrexp.matrix import Array

_MOST_REFINED_CELLS = 50_000_000


class Preconditioner:
    """The inverse of one approximation to the Hessian of loss + ½ ridge ‖W‖², built at `point`."""

    def __init__(self, problem: Problem, point: Point, ridge: float, recipe: Recipe) -> None:
        self.recipe, self.point, self._problem = recipe, point, problem
        self.bias_curvature = point.curvature.sum(axis=0).clip(1e-300)
        if recipe.shape == "diagonal":
            _, self.centre, self._hessian = centred_moments(problem.X, point.curvature, problem.bias)
        else:
            self.centre, self._hessian = centred_hessian(problem, point, recipe.rows, recipe.shape == "full")
        self.invert(ridge)

    def invert(self, ridge: float) -> None:
        if self.recipe.shape == "diagonal":
            diagonal = np.vstack([self._hessian + ridge, self.bias_curvature])
            self._inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-290)
            return
        outputs, width = len(self.bias_curvature), len(self.centre) + 1
        H = self._hessian.reshape(-1, *self._hessian.shape[-2:]).copy()
        index = np.arange(H.shape[1])
        is_bias = index % width == width - 1
        H[:, index, index] += ridge * ~is_bias
        if not self._problem.bias:
            H[:, is_bias] = H[:, :, is_bias] = 0
        if self.recipe.shape == "full" and outputs > 1:
            # Adding one vector to every class changes nothing; give that direction some curvature.
            own = H[0].diagonal().reshape(outputs, width).min(axis=0)
            H[0] += np.tile(np.diag(own / outputs), (outputs, outputs))
        self._inverse = np.array([inverse_root(block) for block in H])
        if self.recipe.shape == "full":
            # A sum of products is only as exact as the columns' size before they were centred.
            uncentred = np.outer(self.bias_curvature, np.append(self.centre**2, 0)).ravel() + H[0].diagonal()
            size = np.maximum(H[0].diagonal(), 1e-6 * uncentred)
            if (np.square(self._inverse[0]).sum(axis=0) * size).max() > 1e10:
                self._inverse = self._careful_root(H[0], ridge, size, uncentred)[None]

    def _careful_root(self, H: Array, ridge: float, size: Array, uncentred: Array) -> Array:
        """For columns so nearly dependent that H has lost their differences to rounding, such as powers of a year.

        The weak directions are measured again on X itself. Those that prove empty get no step, so
        that columns which repeat each other share their weight evenly.
        """
        problem, outputs = self._problem, len(self.bias_curvature)
        scale = np.divide(1, np.sqrt(size), out=np.zeros(len(H)), where=H.diagonal() > 1e-26 * uncentred + 1e-290)
        values, vectors = np.linalg.eigh(H * scale * scale[:, None])
        directions = vectors.T * scale
        weak = (values < 1e-6) & directions.any(axis=1)
        if not 0 < weak.sum() * self.point.Z.size <= _MOST_REFINED_CELLS:
            return directions[values > 1e-13] / np.sqrt(values[values > 1e-13, None])
        images = []
        for direction in directions[weak]:
            step = uncentre(direction.reshape(outputs, -1).T.copy(), self.centre)
            images.append(np.append(self.point.root_hessian_times(problem.scores(step)), ridge**0.5 * step[:-1]))
        _, lengths, rotation = np.linalg.svd(np.linalg.qr(np.transpose(images), mode="r"))
        refined = rotation @ directions[weak]
        real = lengths > 1e-12 * np.maximum(np.sqrt(refined**2 @ uncentred), 1)
        strong = directions[values >= 1e-6] / np.sqrt(values[values >= 1e-6, None])
        return np.vstack([strong, refined[real] / lengths[real, None]])

    def solve(self, gradient: Array) -> Array:
        step = centred(gradient, self.centre)
        if self.recipe.shape == "diagonal":
            step *= self._inverse
        else:
            halfway = self._inverse @ step.T.reshape(len(self._inverse), -1, 1)
            step = (halfway.mT @ self._inverse).reshape(step.shape[::-1]).T.copy()
        uncentre(step, self.centre)
        if step.shape[1] > 1:  # the optimum's classes sum to zero
            step -= step @ np.full((step.shape[1], 1), 1 / step.shape[1])
        return step

    def is_outdated(self, point: Point) -> bool:
        if np.may_share_memory(point.curvature, self.point.curvature):
            return False
        change = np.subtract(point.curvature, self.point.curvature)
        return np.abs(change, out=change).sum() > 0.25 * self.bias_curvature.sum()
