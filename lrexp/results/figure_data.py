"""What the report's figures need beyond the tables, so that a run folder needs no data file."""

from dataclasses import replace
from typing import Any

import numpy as np

from lrexp import matrix
from lrexp.data.dataset import Dataset
from lrexp.errors import InputError
from lrexp.evaluation.curves import calibration_curve
from lrexp.experiment.plan import Plan
from lrexp.experiment.stages import Trials
from lrexp.fitting.pipeline import Pipeline
from lrexp.matrix import Array
from lrexp.results.arm_tables import calibration_points
from lrexp.results.evidence import judgements_of
from lrexp.transforms.layout import Layout
from lrexp.transforms.preparation import Preparation

_CURVES, _BOUNDARIES, _POINTS, _GRID, _HISTOGRAMS, _HISTOGRAM_ROWS = 12, 6, 400, 70, 4, 5_000


def _unselected(plan: Plan) -> list[int]:
    entries = list(range(len(plan.entries)))
    return [entry for entry in entries if not plan.entries[entry].shown.selects] or entries


def _pictured(plan: Plan, best: int) -> list[int]:
    return list(dict.fromkeys([best, *_unselected(plan)]))[:_CURVES]


def entries_to_draw(plan: Plan) -> list[int]:
    """Those whose decision boundary is drawn."""
    return _unselected(plan)[:_BOUNDARIES] if plan.dataset.classes and plan.dataset.X.shape[1] == 2 else []


def collect(trials: Trials, best: int, first_arm: int, drawn: dict[int, Pipeline]) -> dict[str, Any]:
    dataset = trials.plan.dataset
    pictures = {e: [j.pictures for j in judgements_of(trials, e) if j.pictures] for e in _pictured(trials.plan, best)}
    found: dict[str, Any] = {"confusion": None, "curves": []}
    for entry, own in pictures.items():
        counts = [each.confusion for each in own if each.confusion is not None]
        confusion = np.sum(counts, axis=0).tolist() if counts else None
        found["confusion"] = confusion if entry == best else found["confusion"]
        if curves := [each.curves for each in own if each.curves is not None]:
            points = calibration_points(judgements_of(trials, entry))
            found["curves"].append(
                dict(zip(("roc", "precision"), _rounded(np.mean(curves, axis=0))))
                | {"arm": first_arm + entry, "confusion": confusion}
                | {"calibration": None if points is None else _rounded(calibration_curve(points))}
            )
    preparations = (survey.preparation for survey, _ in trials.described.values())
    reshaping = [p for p in preparations if p.steps and not p.steps[0].expands]
    reshaping.sort(key=lambda p: not any(step.name in ("log1p", "exp") for step in p.steps))
    found["histograms"] = _histograms(dataset, reshaping[0]) if reshaping else []
    found["boundary"] = _boundary(dataset, {first_arm + e: p for e, p in drawn.items()}) if drawn else None
    return found


def _rounded(values: Array) -> list[Any]:
    return np.round(values, 4).tolist()


def _even_sample(rows: int, most: int) -> Array:
    return np.unique(np.linspace(0, rows - 1, min(rows, most)).astype(int))


def _histograms(dataset: Dataset, preparation: Preparation) -> list[dict[str, Any]]:
    """Of the first columns that the chain changes, before any step that expands them."""
    schema, X = dataset.schema, dataset.X[_even_sample(len(dataset.y), _HISTOGRAM_ROWS)]
    count = next((i for i, step in enumerate(preparation.steps) if step.expands), len(preparation.steps))
    leading = replace(preparation, steps=preparation.steps[:count])
    before, after = replace(preparation, steps=[]).apply(schema, X), leading.apply(schema, X)
    columns = leading.steps[0].columns
    candidates = np.arange(X.shape[1]) if columns is None else columns
    candidates = candidates[np.argsort(-matrix.column_counts(before)[candidates], kind="stable")[:50]]
    values = [(column, matrix.dense(before[:, [column]]).ravel()) for column in candidates]
    names, found = Layout.of(schema, leading.steps).names, []
    for column, old in [(column, old) for column, old in values if len(np.unique(old)) > 2][:_HISTOGRAMS]:
        sides = {
            "before": (dataset.names[column], old),
            "after": (names[column], matrix.dense(after[:, [column]]).ravel()),
        }
        found.append({side: _histogram(*named) for side, named in sides.items()})
    return found


def _histogram(name: str, values: Array) -> dict[str, Any]:
    low, high = values.min(), values.max()
    edges = np.linspace(low, max(high, low + 1e-9 * max(abs(low), 1e-90)), 26)
    return {"name": name, "counts": np.histogram(values, edges)[0].tolist(), "edges": edges.tolist()}


def _boundary(dataset: Dataset, pipelines: dict[int, Pipeline]) -> dict[str, Any] | None:
    rows = _even_sample(len(dataset.y), _POINTS)
    points = matrix.dense(dataset.X[rows])
    rows, points = rows[~np.isnan(points).any(axis=1)], points[~np.isnan(points).any(axis=1)]
    if not len(points) or not np.ptp(points, axis=0).all():
        return None
    for padding in (0.05, 0.0):  # the margin may lie outside a transform's domain
        axes = [np.linspace(v.min() - padding * np.ptp(v), v.max() + padding * np.ptp(v), _GRID) for v in points.T]
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        try:
            panels = [{"arm": arm, "leads": _leads(pipeline, grid)} for arm, pipeline in pipelines.items()]
        except InputError:
            continue
        sample = {"points": points.tolist(), "labels": dataset.y[rows].tolist()}
        return {"names": dataset.names, "x": axes[0].tolist(), "y": axes[1].tolist(), "panels": panels} | sample
    return None


def _leads(pipeline: Pipeline, grid: Array) -> dict[str, Any]:
    """The class at each grid point, and how far it leads the next, from which a smooth border can be drawn."""
    predicted, P = replace(pipeline, predictor=replace(pipeline.predictor, correction=None)).predict(grid)
    assert P is not None
    merit = np.sort(P if pipeline.predictor.decision is None else -P @ pipeline.predictor.decision, axis=1)
    return {"class": predicted.tolist(), "lead": _rounded(merit[:, -1] - merit[:, -2])}
