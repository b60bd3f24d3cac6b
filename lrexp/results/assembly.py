"""From a plan's trials to a result. Nothing changes a result afterwards."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import lrexp
from lrexp.arm import AXES
from lrexp.config.grid import spelled
from lrexp.config.loading import ALWAYS_SHOWN, Config
from lrexp.evaluation.judging import MOST_CONFUSED_CLASSES
from lrexp.evaluation.metrics import METRICS, Predictions
from lrexp.experiment.plan import Plan
from lrexp.experiment.runner import Runner
from lrexp.experiment.stages import carry_out, final_pipelines
from lrexp.fitting.pipeline import Pipeline
from lrexp.models.decision import cost_matrix
from lrexp.results import arm_tables, figure_data
from lrexp.results.feature_tables import FeatureTables
from lrexp.results.finding import Finding, about_comparison
from lrexp.results.result import TABLES, Result
from lrexp.results.table import Table


@dataclass
class Part:
    """One data set's share of a result. It holds none of the data."""

    tables: dict[str, Table]
    summary: dict[str, Any]
    figure_data: dict[str, Any]
    pipeline: Pipeline
    fits: int


def run_part(plan: Plan, runner: Runner, earlier: list[Part]) -> Part:
    """Arms and all-feature fits are numbered on from the earlier parts."""
    config, trials = plan.config, carry_out(plan, runner)
    best, drawn = trials.best_entry(), figure_data.entries_to_draw(plan)
    pipeline, *others = final_pipelines(trials, runner, [best, *drawn])
    first_arm = 1 + sum(len(part.tables["accuracy"]) for part in earlier)
    features = FeatureTables(trials, 1 + sum(part.fits for part in earlier))
    accuracy, pairs, ties = arm_tables.accuracy_and_pairs(trials, first_arm)
    tables = {"accuracy": accuracy, "splits": arm_tables.splits(trials, first_arm), "pairs": pairs}
    tables |= {"selected": features.selected(), "ranks": features.ranks(), "agreement": features.agreement()}
    shown, fit = features.shown_fit(best)
    finding = Finding(accuracy, pairs, config.shown_keys, config.metric, config.option("margin"))
    sentences = about_comparison(tables["agreement"].where({"fit": fit}), config.comparison)
    sentences += finding.sentences(first_arm + best, ties, bool(config.option("tune")), _constant_guess(plan))
    settings = {
        key: cell for key, cell in plan.cells(trials.final_arm(best), ["data", *AXES]).items() if cell is not None
    }
    file = "model.npz" if len(config.data_names) == 1 else f"model-{plan.name}.npz"
    summary = _about_data(plan) | {
        "model": {"file": file, "arm": first_arm + best, "settings": settings},
        "shown_model": plan.cells(shown, config.model_keys),
        "shown_fit": fit,
        "all_classes": features.all_classes,
        "finding": sentences,
    }
    figures = figure_data.collect(trials, best, first_arm, dict(zip(drawn, others)))
    return Part(tables, summary, figures, pipeline, len(features.fits))


def assemble(config: Config, parts: list[Part], seconds: dict[str, float], folder: Path | None) -> Result:
    tables = {name: Table.stacked([part.tables[name] for part in parts]) for name in TABLES}
    if "class" in tables["ranks"].columns:  # data sets of two classes have only the overall rows
        ranks = [(part.tables["ranks"], part.summary["all_classes"]) for part in parts]
        filled = [Table({"class": [overall] * len(table)} | table.columns) for table, overall in ranks]
        tables["ranks"] = Table.stacked(filled, [*config.model_keys, "class"])
    unused = [key for key in config.shown_keys if key not in ALWAYS_SHOWN and set(tables["accuracy"][key]) == {None}]
    for name in ("accuracy", "splits", "pairs", "selected"):
        tables[name] = tables[name].without(unused)
    fixed = {key: spelled(values[0]) for key, values in config.stated.items() if key in AXES and len(values) == 1}
    used = [name for name in ("numpy", "scipy", "numba", "pyarrow") if name in sys.modules]
    record = {
        "name": config.name,
        "about": config.option("about"),
        "config": config.resolved(),
        "fixed": fixed,
        "metric": config.metric,
        "keys": [key for key in config.shown_keys if key not in unused],
        "model_keys": config.model_keys,
        "chi2": None if config.is_regression else config.chi2,
        **({"compared": config.comparison.scores} if config.comparison else {}),
        "datasets": [part.summary for part in parts],
        "versions": {"lrexp": lrexp.__version__, "python": sys.version.split()[0]}
        | {name: sys.modules[name].__version__ for name in used},
        "seconds": {stage: round(value, 3) for stage, value in seconds.items()},
    }
    figures, pipelines = [part.figure_data for part in parts], [part.pipeline for part in parts]
    return Result(**tables, record=record, figure_data=figures, pipelines=pipelines, folder=folder)


def _constant_guess(plan: Plan) -> float | None:
    """The best that a model without features could score on the held-out rows."""
    dataset, config = plan.dataset, plan.config
    y, metric = dataset.y if dataset.test_y is None else dataset.test_y, METRICS[config.metric]
    if not dataset.classes:
        return metric.of(Predictions(y, np.full(len(y), y.mean())))
    if len(dataset.classes) > MOST_CONFUSED_CLASSES:
        return None
    if config.metric == "auc":
        return 0.5
    shares = np.bincount(y, minlength=len(dataset.classes)) / len(y)
    if config.metric == "log_loss":
        return float(-shares @ np.log(shares.clip(1e-300)))
    costs, P = (
        cost_matrix(config.option("costs") or (), dataset.classes),
        np.broadcast_to(shares, (len(y), len(shares))),
    )
    values = [metric.of(Predictions(y, np.full(len(y), k), P, costs)) for k in range(len(shares))]
    return max(values, key=lambda value: metric.sign * value)


def _about_data(plan: Plan) -> dict[str, Any]:
    dataset, on_test_file = plan.dataset, plan.dataset.test_y is not None
    return {
        "name": plan.name,
        "format": dataset.schema.format,
        "label": getattr(dataset.schema, "label", None),
        "rows": len(dataset.y),
        "features": dataset.schema.feature_count,
        "classes": dict(zip(dataset.classes, np.bincount(dataset.y).tolist() if dataset.classes else [])),
        "positive": dataset.classes[1] if len(dataset.classes) == 2 else None,
        "test_rows": None if dataset.test_y is None else len(dataset.test_y),
        "folds": None if on_test_file else plan.splitter.folds.count,
        "repeats": None if on_test_file else plan.splitter.repeats,
        "sha256": dataset.checksums,
    }
