"""Coordinate descent on the quadratic model of an L1 problem.

Both solvers minimise gᵀd + ½ dᵀHd + strength ‖W + d‖₁ and return the step d, shaped like the
coefficients. One has H as a matrix; the other works on the columns of X, for wide data.
"""

import numpy as np

from lrexp.compiled import Kernel
from lrexp.engine import hessian
from lrexp.engine.losses import Point
from lrexp.matrix import Array, Matrix

_MOST_SWEEPS = 2_000


def _shrunk(value: float, slope: float, curvature: float, strength: float) -> float:
    """The best value of one coordinate."""
    pull = curvature * value - slope
    return 0.0 if abs(pull) <= strength else (pull - np.sign(pull) * strength) / curvature


def _is_enough(gain: float, total_gain: float, enough: float, share: float) -> bool:
    """Far from the optimum a rough step will do, since the next model will differ anyway."""
    return gain <= enough or 1000 * enough < gain <= share * total_gain


def _sweep_matrix(H: Array, slopes: Array, values: Array, strengths: Array, sweeps: int, enough: float) -> bool:
    """Update `values` and their `slopes` in place. Returns whether the sweeps sufficed."""
    total_gain = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for j in range(len(values)):
            if H[j, j] > 0:
                change = _shrunk(values[j], slopes[j], H[j, j], strengths[j]) - values[j]
                if change != 0:
                    values[j] += change
                    gain += H[j, j] * change * change
                    for other in range(len(values)):
                        slopes[other] += change * H[j, other]
        total_gain += gain
        if _is_enough(gain, total_gain, enough, 1e-5):
            return True
    return False


def _sweep_columns(
    A: tuple[Array, Array, Array],
    order: Array,
    moments: tuple[float, Array, Array],
    curvature: Array,
    residual: Array,
    values: Array,
    strength: float,
) -> float:
    """One pass over the CSC columns in `order`, updating `values` and `residual`. Returns the gain."""
    entries, rows, starts = A
    total, centre, spread = moments
    residual_sum, gain = residual.sum(), 0.0
    for j in order:
        if spread[j] <= 0:
            continue
        slope = -centre[j] * residual_sum
        first, end = np.uint64(starts[j]), np.uint64(starts[j + 1])
        for at in range(first, end):
            slope += entries[at] * residual[np.uint64(rows[at])]
        change = _shrunk(values[j], slope, spread[j], strength) - values[j]
        if change != 0:
            values[j] += change
            gain += spread[j] * change * change
            residual_sum += change * centre[j] * total
            for at in range(first, end):
                row = np.uint64(rows[at])
                residual[row] += change * entries[at] * curvature[row]
    return gain


_SWEEP_MATRIX = Kernel(_sweep_matrix, _shrunk, _is_enough)
_SWEEP_COLUMNS = Kernel(_sweep_columns, _shrunk)


def step_by_matrix(
    H: Array, centre: Array, gradient: Array, coefficients: Array, strength: float, bias: bool, enough: float
) -> Array:
    """H and `centre` are from `hessian.centred_hessian`."""
    strengths = np.tile(np.append(np.full(len(centre), strength), 0 if bias else 1e300), coefficients.shape[1])
    start = coefficients.T.flatten()
    slopes, values = hessian.centred(gradient, centre).T.flatten(), start.copy()
    sweeps = max(30, len(H) // 40)
    for jumps in range(_MOST_SWEEPS // sweeps):
        # Along nearly equal columns sweeps gain little however far they have to go, so jump at least once.
        if _SWEEP_MATRIX.compiled(H, slopes, values, strengths, sweeps, enough) and (jumps or len(H) > 600):
            break
        _solve_support(H, slopes, values, strengths)
    return hessian.uncentre((values - start).reshape(coefficients.shape[::-1]).T.copy(), centre)


def _solve_support(H: Array, slopes: Array, values: Array, strengths: Array) -> None:
    """Sweeps crawl along correlated columns; jump towards the optimum for the present signs."""
    for _ in range(2 if len(H) > 600 else 40_000 // len(H)):  # each round drops the weights that reach zero
        free = np.flatnonzero(((values != 0) | (strengths == 0)) & (H.diagonal() > 0))
        block, pull = H[np.ix_(free, free)], slopes[free] + strengths[free] * np.sign(values[free])
        block.flat[:: len(block) + 1] *= 1 + 1e-12
        jump = -np.linalg.solve(block, pull)
        if not jump @ block @ jump < -2 * jump @ pull or jump @ pull >= 0:  # rounding spoiled it
            return
        crossing = (strengths[free] > 0) & (jump * values[free] < 0)
        reach = np.divide(-values[free], jump, out=np.full(len(free), np.inf), where=crossing)
        length = reach.min(initial=1.0)
        # Stop where the first weight reaches zero, or go all the way and hold each at zero, whichever gains more.
        options = np.where(reach == length, -values[free], length * jump), np.where(reach < 1, -values[free], jump)
        jump = min(options, key=lambda jump: jump @ (block @ jump / 2 + pull))
        values[free] += jump
        slopes += jump @ H[free]
        if length == 1:
            return


def step_by_columns(
    A: Matrix, point: Point, active: Array, coefficients: Array, strength: float, bias: bool, enough: float
) -> Array:
    """A is CSC with the columns that may move; `active` (columns, outputs) says for which outputs."""
    curvature = np.ascontiguousarray(point.curvature.T).clip(1e-14 * point.curvature.max())
    totals, centres, spreads = hessian.centred_moments(A, curvature.T, bias)
    centres, spreads = np.ascontiguousarray(centres.T), np.ascontiguousarray(spreads.T)
    values, residuals = coefficients[:-1].T.copy(), point.gradient.T.copy()
    coupling = None if point.coupling is None else np.ascontiguousarray(point.coupling.T)
    moved = np.zeros_like(residuals)  # under softmax, each class's share of the pull on the others
    pull, felt = np.zeros(A.shape[0]), np.zeros_like(residuals)
    orders = [np.flatnonzero(column) for column in active.T]
    shifts, shuffler, total_gain = np.zeros(len(orders)), np.random.default_rng(0), 0.0
    for _ in range(_MOST_SWEEPS):
        gain = 0.0
        for k, (order, residual) in enumerate(zip(orders, residuals)):
            if coupling is not None:
                now = coupling[k] * (pull - moved[k])
                residual -= now - felt[k]
                felt[k], before = now, residual.copy()
            moments = (totals[k], centres[k], spreads[k])
            gain += _SWEEP_COLUMNS.compiled(
                (A.data, A.indices, A.indptr),
                shuffler.permutation(order),
                moments,
                curvature[k],
                residual,
                values[k],
                strength,
            )
            if bias:
                shift = -residual.sum() / totals[k]
                residual += shift * curvature[k]
                shifts[k] += shift
            if coupling is not None:
                change = coupling[k] * (residual - before) / curvature[k]
                moved[k] += change
                pull += change
        total_gain += gain
        if _is_enough(gain, total_gain, enough, 0.01):
            break
    return np.vstack([values.T - coefficients[:-1], shifts])
