"""Many smooth problems on one matrix: which of them go together, and which way each is solved."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from operator import itemgetter

import numpy as np

from lrexp import matrix
from lrexp.engine import hessian, newton
from lrexp.engine.descent import Descent
from lrexp.engine.gram import gram_cost
from lrexp.engine.passes import Passes
from lrexp.engine.problem import TOLERANCE, Member, Problem, Solution
from lrexp.engine.rows import equal_rows_merged, on_other_rows
from lrexp.matrix import Array, Matrix
from lrexp.threads import shared_map

_SMALL = 300_000  # stored values, up to which a step's cost is mostly Python's
_MOST_STEPS = 1_000
_LONG_ROW = 2_000  # its squared length, over the ridge
_SAMPLED = 12  # one row in so many


def solve_together(X: Matrix, members: list[Member]) -> list[Solution]:
    """Minimises each member's objective to within TOLERANCE, relative. Solutions are (own features + 1, outputs)."""
    solutions: dict[Member, Solution] = {}
    wide: dict[tuple[int, bytes, bool], list[Member]] = {}
    for member in members:
        if _is_wide(X, member):
            columns = b"" if member.columns is None else member.columns.tobytes()
            wide.setdefault((id(member.loss.weights), columns, member.bias), []).append(member)
    for alike in wide.values():
        solutions.update(zip(alike, _among_rows(X, alike)))
    moments = cache(lambda: np.array(matrix.column_moments(X if matrix.is_sparse(X) else X[:: len(X) // 4_000 | 1])))

    def solved(narrowed: tuple[list[Member], Array, Matrix]) -> list[tuple[Member, Solution]]:
        batch, held, part = narrowed
        places = np.zeros(X.shape[1], np.int32)
        places[held] = np.arange(len(held))
        within = [replace(m, columns=places if m.columns is None else places[m.columns]) for m in batch]
        return list(zip(batch, _solve_batch(*equal_rows_merged(part, within), lambda: moments()[:, held])))

    batches = list(_batches(X, [member for member in members if member.ridge and member not in solutions]))
    solutions.update(chain(*(shared_map if len(batches) > 1 else map)(solved, _with_their_columns(X, batches))))
    return [solutions.get(member) or _exactly(X, member, member.start) for member in members]


def _with_their_columns(X: Matrix, batches: list[list[Member]]) -> Iterator[tuple[list[Member], Array, Matrix]]:
    """Each batch with columns that hold all its members', and the matrix of those."""
    held, part = np.arange(X.shape[1]), X
    # The better half of a sparse matrix's columns holds most of its values, so a copy would cost much and spare little.
    worth_copying = 0.5 if matrix.is_sparse(X) and X.nnz > _SMALL else 0.9
    for batch in batches:
        is_used = np.zeros(X.shape[1], bool)
        for member in batch:
            is_used[slice(None) if member.columns is None else member.columns] = True
        if is_used.sum() < worth_copying * len(held) or is_used[held].sum() < is_used.sum():
            # Batches come from wide to narrow, so the last one's columns often hold this one's.
            held, part = (held, part) if is_used[held].sum() == is_used.sum() else (np.arange(X.shape[1]), X)
            held, part = held[is_used[held]], matrix.take_columns(part, np.flatnonzero(is_used[held]))
        yield batch, held, part


def _exactly(X: Matrix, member: Member, hint: Array | None) -> Solution:
    return newton.minimise(member.problem(X), member.ridge, hint, member.tolerance)


def _width(X: Matrix, member: Member) -> int:
    return X.shape[1] if member.columns is None else len(member.columns)


def _batches(X: Matrix, members: list[Member]) -> Iterator[list[Member]]:
    """Members of one kind and of like width, the widest first."""
    rows, is_small = X.shape[0], matrix.stored(X).size <= _SMALL
    most = 64 if is_small else 16 if matrix.is_sparse(X) else 32
    slack = 200_000 / rows + (0 if matrix.is_sparse(X) else 30)  # what a step costs anyway, in columns
    kinds: dict[tuple[type, int, bool], list[Member]] = {}
    for member in sorted(members, key=lambda member: -_width(X, member)):
        batch = kinds.setdefault((type(member.loss), member.loss.outputs, member.bias), [])
        is_full = (len(batch) + 1) * member.loss.outputs > most * (4 if member.loss.outputs > 1 and is_small else 1)
        if batch and (is_full or _width(X, member) + slack < 0.6 * (_width(X, batch[0]) + slack)):
            yield batch.copy()
            batch.clear()
        batch.append(member)
    yield from kinds.values()


def _solve_batch(X: Matrix, members: list[Member], moments: Callable[..., Array]) -> list[Solution]:
    """Those that descent cannot prove go on to exact Newton, as do all where that is cheaper."""
    (rows, width), first, outputs = X.shape, members[0], members[0].loss.outputs
    exact_steps = 2 if first.loss.is_quadratic else 6 if first.start is None else 3
    # Of a Newton step, for a member that has all the columns.
    exact_cost = hessian.cost(Problem(X, first.loss, first.bias), rows) + 25 * rows * outputs + 200_000
    if len(members) * exact_steps * exact_cost < 3_000_000 + 2 * gram_cost(X, min(rows, 4_000)) or not width:
        return [_exactly(X, member, member.start) for member in members]
    passes = Passes(X, len(members) * outputs, first.bias, moments())
    masks, starts = np.zeros((len(members), width + 1), np.float32), np.zeros((len(members), outputs, width + 1))
    for mask, start, member in zip(masks, starts, members):
        mask[member.columns], mask[-1] = 1, member.bias
        if member.start is None:
            start[:, -1] = member.loss.best_constant() if member.bias else 0
        else:
            start[:, member.columns], start[:, -1] = member.start[:-1].T, member.start[-1]
            start[:, -1] += start[:, :-1] @ passes.centre
    if first.start is None and not first.loss.is_quadratic and rows > max(20_000, 20 * _SAMPLED * width):
        starts = _rough_optima(X, members, masks, starts, moments())
    cost = passes.cost(len(members) * outputs)
    aim = TOLERANCE / 100 if cost < 1_000_000 else TOLERANCE  # where steps are cheap, a few more buy digits
    most_steps = int(np.clip(8 * len(members) * exact_cost / cost, 30, _MOST_STEPS))
    found, is_proven = Descent(passes, members, masks, aim).run(starts, most_steps)
    solutions = []
    for member, coefficients, proven in zip(members, found, is_proven):
        with np.errstate(all="ignore"):
            own = np.vstack(
                [coefficients[:, member.columns].T, coefficients[:, -1] - coefficients[:, :-1] @ passes.centre]
            )
        solutions.append(Solution(own, "yes") if proven else _exactly(X, member, own))
    return solutions


def _rough_optima(X: Matrix, members: list[Member], masks: Array, starts: Array, moments: Array) -> Array:
    """On tall data, the optimum of some of the rows saves half of the steps on all."""
    taken = np.flatnonzero(np.random.default_rng(0).random(X.shape[0]) < 1 / _SAMPLED)
    sampled = [replace(m, tolerance=None) for m in on_other_rows(members, itemgetter(taken), itemgetter(taken))]
    passes = Passes(matrix.take_rows(X, taken), starts[..., 0].size, members[0].bias, moments)
    return Descent(passes, sampled, masks, 1e-2).approach(starts, 8)


def _is_wide(X: Matrix, member: Member) -> bool:
    if _width(X, member) < min(X.shape[0] / 2, hessian.LARGEST_FACTOR):
        return False
    rows = int(np.count_nonzero(member.loss.weights))
    if rows >= _width(X, member) or rows > (1_000 if member.ridge else hessian.LARGEST_FACTOR):
        return False
    # Steps on a sparse matrix are cheap, but long rows, such as the word counts of long texts, need thousands.
    return not matrix.is_sparse(X) or X.data @ X.data >= _LONG_ROW * member.ridge * X.shape[0]


def _among_rows(X: Matrix, members: list[Member]) -> list[Solution]:
    """The optimal W is a combination of the rows, which these members share. That makes wide data square."""
    problem = members[0].problem(X)
    A, rows = problem.X, np.flatnonzero(members[0].loss.weights)
    origin = A.mean(axis=0) if problem.bias and not matrix.is_sparse(A) else np.zeros(A.shape[1])
    A = A - origin if origin.any() else A
    products = matrix.dense(A @ A.T)
    row_means = products.mean(axis=0) if problem.bias else np.zeros(len(rows))
    products += row_means.mean() - row_means - row_means[:, None]
    values, vectors = np.linalg.eigh(products)
    real = values > 1e-13 * max(values[-1], row_means.mean() * len(values))
    roots, vectors = np.sqrt(values[real]), vectors[:, real]
    square = [replace(member, loss=member.loss.on_rows(rows), columns=None, start=None) for member in members]
    solutions = []
    for member, own, solution in zip(members, square, solve_together(vectors * roots, square)):
        shares = (vectors / roots) @ solution.coefficients[:-1]
        shares -= shares.mean(axis=0) if problem.bias else 0
        W = A.T @ shares
        coefficients = np.vstack([W, solution.coefficients[-1] - row_means @ shares - origin @ W])
        # Rounding in the products hides the small directions of badly scaled columns.
        is_whole = solution.converged == "separable" or (
            real.sum() >= len(rows) - problem.bias and values[real].min(initial=1) > 1e-9 * values[-1]
        )
        if is_whole or not member.ridge:
            solutions.append(Solution(coefficients, solution.converged))
        else:
            solutions.append(newton.minimise(replace(problem, loss=own.loss), member.ridge, coefficients))
    return solutions
