"""Logistic, softmax and least-squares regression, as problems for the engine."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lrexp.arm import Arm
from lrexp.engine import sgd
from lrexp.engine.batch import solve_together
from lrexp.engine.l1 import L1Path
from lrexp.engine.losses import for_classes
from lrexp.engine.problem import Member, Problem, Solution, worst_status
from lrexp.errors import InputError
from lrexp.matrix import Array, Matrix
from lrexp.models import imbalance
from lrexp.models.model import Model
from lrexp.models.multiclass import code_matrix
from lrexp.models.registry import CLASSIFIER_KEYS, MODELS, ModelKind, Request, Sample, Uncertainty
from lrexp.models.uncertainty import uncertainty


def fit(requests: list[Request]) -> list[Model]:
    by_matrix: dict[int, list[Request]] = {}
    by_sample: dict[Sample, dict[object, list[Request]]] = {}
    for request in requests:
        if _shares_passes(request.arm):
            by_matrix.setdefault(id(request.sample.matrix), []).append(request)
        else:
            columns = None if request.columns is None else request.columns.tobytes()
            key = replace(request.arm.full_model(), C=None), columns, id(request.start)
            by_sample.setdefault(request.sample, {}).setdefault(key, []).append(request)
    models: dict[Request, Model] = {}
    for sample, groups in by_sample.items():
        for alike in groups.values():
            models.update(zip(alike, _fit_on_own_rows(alike)))
        if len(by_sample) > 1:
            sample.release()
    for together in by_matrix.values():
        models.update(zip(together, _fit_together(together)))
    return [models[request] for request in requests]


def _shares_passes(arm: Arm) -> bool:
    is_smooth = arm.solver != "sgd" and arm.penalty != "l1"
    return is_smooth and arm.resample in (None, "none") and arm.multiclass != "ovo"


def _fit_together(requests: list[Request]) -> list[Model]:
    """On the shared matrix, in which the rows that do not train have weight 0."""
    rows: dict[tuple[object, ...], tuple[Array, Array, Array | None]] = {}
    members, priors = [], []
    for request in requests:
        sample, arm = request.sample, request.arm
        if (key := (sample, arm.reweight, arm.target)) not in rows:
            weights = imbalance.row_weights(arm.reweight, sample.y, sample.classes)
            shares = imbalance.class_shares(sample.y, weights, sample.classes)
            y = sample.targets if sample.classes else sample.spread(_target(arm, sample.y))
            rows[key] = y, sample.spread(weights), shares
        members.append(list(_members(request, *rows[key][:2], request.columns)))
        priors.append(rows[key][2])
    solved = iter(solve_together(requests[0].sample.matrix, [member for own in members for member in own]))
    return [_model(request, [[next(solved) for _ in own]], p) for request, own, p in zip(requests, members, priors)]


def _fit_on_own_rows(requests: list[Request]) -> list[Model]:
    """They differ only in C, and so share their copy of the rows."""
    first, runs = requests[0], list[list[list[Solution]]]()  # by training set, then request, then output
    for X, y, weights in imbalance.training_sets(first):
        members = _members(first, _target(first.arm, y), weights, None)
        runs.append(_solutions(X, members, [request.arm for request in requests]))
    priors = imbalance.class_shares(y, weights, first.sample.classes)
    return [_model(request, list(own), priors) for request, own in zip(requests, zip(*runs))]


def _solutions(X: Matrix, members: Iterator[Member], arms: list[Arm]) -> list[list[Solution]]:
    """By arm, then member."""
    if arms[0].solver != "sgd" and arms[0].penalty != "l1" and arms[0].multiclass != "ovo":
        outputs = list(members)
        solved = iter(solve_together(X, [replace(member, ridge=arm.strength) for arm in arms for member in outputs]))
        return [[next(solved) for _ in outputs] for _ in arms]

    def by_arm(member: Member) -> list[Solution]:
        problem = member.problem(X)  # under ovo, each pair has few of the rows
        if arms[0].solver == "sgd":
            return [sgd.train(problem, arm.strength, arm.sgd, arm.seed)[0] for arm in arms]
        if arms[0].penalty == "l1":
            path = L1Path(problem)
            return [path.restart().solve(arm.strength, hint=member.start) for arm in arms]
        return solve_together(problem.X, [replace(member, loss=problem.loss, ridge=arm.strength) for arm in arms])

    return list(map(list, zip(*map(by_arm, members))))


def _target(arm: Arm, y: Array) -> Array:
    if arm.target != "log1p":
        return y
    if y.min() <= -1:
        raise InputError(f"target: log1p needs labels above -1, but one is {y.min():g}; use `target: none`")
    return np.log1p(y)


def _code(request: Request) -> Array | None:
    strategy, classes = request.arm.multiclass, len(request.sample.classes)
    return None if strategy in (None, "softmax") else code_matrix(strategy, classes, request.arm.seed)


def _members(request: Request, y: Array, weights: Array, columns: Array | None) -> Iterator[Member]:
    """One problem, or one for each two-class split of the classes."""
    arm, code, start = request.arm, _code(request), request.start
    if code is None:
        yield Member(for_classes(y, weights, len(request.sample.classes)), bool(arm.bias), arm.strength, columns, start)
        return
    for output, sides in enumerate(code.T):
        loss = for_classes((sides > 0).view(np.int8)[y], weights if sides.all() else weights * np.abs(sides)[y], 2)
        yield Member(loss, bool(arm.bias), arm.strength, columns, None if start is None else start[:, [output]])


def _model(request: Request, runs: list[list[Solution]], priors: Array | None) -> Model:
    """Each run is one training set's solutions, output by output. Runs are averaged."""
    arm, classes = request.arm, len(request.sample.classes)
    if classes:
        link = "logistic" if classes == 2 else arm.multiclass or "softmax"
    else:
        link = "log1p" if arm.target == "log1p" else "identity"
    coefficients = np.mean([np.hstack([solution.coefficients for solution in run]) for run in runs], axis=0)
    status = worst_status(solution.converged for run in runs for solution in run)
    return Model(link, coefficients, status, priors, _code(request))


def _uncertainty(request: Request, model: Model, groups: Array | None) -> Uncertainty | None:
    arm, sample = request.arm, request.sample
    if not _shares_passes(arm) or model.code is not None or model.converged != "yes":
        return None
    weights = imbalance.row_weights(arm.reweight, sample.y, sample.classes)
    loss = for_classes(_target(arm, sample.y), weights, len(sample.classes))
    return uncertainty(
        Problem(sample.sliced(request.columns), loss, bool(arm.bias)), model.coefficients, arm.strength, groups
    )


_KIND = partial(ModelKind, fit, shares_passes=_shares_passes, uncertainty=_uncertainty)
MODELS["logistic"] = _KIND(("solver", "penalty", "C", "bias", "multiclass", *CLASSIFIER_KEYS))
MODELS["ridge"] = _KIND(("alpha", "bias", "target"), for_classes=False)
MODELS["least-squares"] = _KIND(("bias", "target"), for_classes=False)
