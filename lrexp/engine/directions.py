"""Newton's direction -H⁻¹g for loss + ½ ridge ‖W‖², by factoring H or by conjugate gradients."""

import numpy as np

from lrexp.engine.gram import inverse_root
from lrexp.engine.hessian import centred, centred_hessian, centred_moments, uncentre
from lrexp.engine.losses import Point
from lrexp.engine.problem import Problem
from lrexp.matrix import Array, divided

_MOST_REFINED_CELLS = 50_000_000


def _finished(step: Array, centre: Array) -> Array:
    uncentre(step, centre)
    return step - step.mean(axis=1, keepdims=True) if step.shape[1] > 1 else step  # the optimum's classes sum to zero


class Factored:
    """H at one point, as R with RᵀR = H⁻¹."""

    def __init__(self, problem: Problem, point: Point, ridge: float) -> None:
        self._problem, self._point, self._ridge = problem, point, ridge
        self.centre, H = centred_hessian(problem, point, problem.X.shape[0])
        outputs, width = problem.loss.outputs, len(self.centre) + 1
        is_bias = np.arange(len(H)) % width == width - 1
        uncentred = np.outer(H.diagonal()[is_bias], np.append(self.centre**2, 0)).ravel()
        H.flat[:: len(H) + 1] += ridge * ~is_bias
        if not problem.bias:
            H[is_bias] = H[:, is_bias] = 0
        if outputs > 1:  # adding one vector to every class changes nothing; give that direction some curvature
            own = H.diagonal().reshape(outputs, width).min(axis=0)
            H += np.tile(np.diag(own / outputs), (outputs, outputs))
        self._root = inverse_root(H)
        # A sum of products is only as exact as the columns' size before they were centred.
        uncentred += H.diagonal()
        size = np.maximum(H.diagonal(), 1e-6 * uncentred)
        if (np.square(self._root).sum(axis=0) * size).max() > 1e10:
            self._root = self._careful_root(H, size, uncentred)

    def _careful_root(self, H: Array, size: Array, uncentred: Array) -> Array:
        """For columns so nearly dependent that H has lost their differences to rounding, such as powers of a year.

        The weak directions are measured again on X itself. Those that prove empty get no step, so
        that columns which repeat each other share their weight evenly.
        """
        problem, point = self._problem, self._point
        scale = np.divide(1, np.sqrt(size), out=np.zeros(len(H)), where=H.diagonal() > 1e-26 * uncentred + 1e-290)
        values, vectors = np.linalg.eigh(H * scale * scale[:, None])
        directions = vectors.T * scale
        weak = (values < 1e-6) & directions.any(axis=1)
        if not 0 < weak.sum() * point.Z.size <= _MOST_REFINED_CELLS:
            return directions[values > 1e-13] / np.sqrt(values[values > 1e-13, None])
        images = []
        for direction in directions[weak]:
            step = uncentre(direction.reshape(problem.loss.outputs, -1).T.copy(), self.centre)
            images.append(np.append(point.root_hessian_times(problem.scores(step)), self._ridge**0.5 * step[:-1]))
        _, lengths, rotation = np.linalg.svd(np.linalg.qr(np.transpose(images), mode="r"), full_matrices=False)
        refined = rotation @ directions[weak]
        real = lengths > 1e-12 * np.maximum(np.sqrt(refined**2 @ uncentred), 1)
        strong = directions[values >= 1e-6] / np.sqrt(values[values >= 1e-6, None])
        return np.vstack([strong, refined[real] / lengths[real, None]])

    def direction(self, gradient: Array) -> Array:
        step = -self._root @ centred(gradient, self.centre).T.ravel() @ self._root
        return _finished(step.reshape(gradient.shape[::-1]).T.copy(), self.centre)


def by_conjugate_gradients(
    problem: Problem, point: Point, ridge: float, gradient: Array, most: int
) -> tuple[Array, bool]:
    """Without forming H. Also returns whether `most` steps were enough."""
    totals, centre, spreads = centred_moments(problem.X, point.curvature, problem.bias)
    diagonal = np.vstack([spreads + ridge, totals])
    inverse = divided(np.ones(diagonal.shape), np.where(diagonal > 1e-290, diagonal, 0))

    def preconditioned(residual: Array) -> Array:
        residual = residual - residual.mean(axis=1, keepdims=True) if residual.shape[1] > 1 else residual
        return _finished(centred(residual, centre) * inverse, centre)

    direction, residual = np.zeros_like(gradient), -gradient
    heading = preconditioned(residual)
    size = first_size = np.vdot(residual, heading)
    for _ in range(most):
        image = problem.gradient(point.hessian_times(problem.scores(heading)))
        image[:-1] += ridge * heading[:-1]
        if not (curvature := np.vdot(heading, image)) > 1e-14 * size:  # flat, as far as rounding can tell
            return (direction if direction.any() else heading), True
        direction += size / curvature * heading
        residual -= size / curvature * image
        earlier, size = size, np.vdot(residual, turn := preconditioned(residual))
        if size <= 1e-5 * first_size:
            return direction, True
        heading = turn + size / earlier * heading
    return direction, False
