"""From a plan's trials to a result. Nothing changes a result afterwards."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import lrexp
from lrexp.arm import AXES
from lrexp.config.grid import TUNED, spelled
from lrexp.config.loading import ALWAYS_SHOWN, Config
from lrexp.data.tables.schema import TableSchema
from lrexp.evaluation.statistics import Evidence
from lrexp.experiment.plan import Plan
from lrexp.experiment.runner import Runner
from lrexp.experiment.stages import Trials, carry_out, final_models
from lrexp.fitting.coefficients import Coefficients
from lrexp.fitting.pipeline import Pipeline
from lrexp.results import arm_tables, figure_data
from lrexp.results.across import across
from lrexp.results.coefficient_table import coefficient_table
from lrexp.results.contests import Contests
from lrexp.results.evidence import evidence_of
from lrexp.results.feature_tables import FeatureTables
from lrexp.results.finding import Answer, about_comparison, about_fits
from lrexp.results.kept import Kept, kept_by
from lrexp.results.recommendation import Recommendation, recommend
from lrexp.results.result import Result
from lrexp.results.table import Table

_MOST_SHARES = 1_000  # in run.json; selected.csv has all


@dataclass
class Part:
    """One data set's share of a result. It holds none of the data."""

    tables: dict[str, Table]
    summary: dict[str, Any]
    figure_data: dict[str, Any]
    pipeline: Pipeline | None
    kept: list[str]
    fits: int


def run_part(plan: Plan, runner: Runner, earlier: list[Part]) -> Part:
    """Arms and all-feature fits are numbered on from the earlier parts."""
    config, trials, drawn = plan.config, carry_out(plan, runner), figure_data.entries_to_draw(plan)
    evidence = evidence_of(trials)
    advice, models = _answer(trials, evidence, runner, drawn)
    first_arm = 1 + sum(len(part.tables["accuracy"]) for part in earlier)
    features = FeatureTables(trials, 1 + sum(part.fits for part in earlier))
    accuracy, pairs = (
        arm_tables.accuracy(trials, evidence, advice, first_arm),
        arm_tables.pairs(trials, evidence, first_arm),
    )
    tables = {"accuracy": accuracy, "splits": arm_tables.splits(trials, first_arm), "pairs": pairs}
    tables |= {"selected": features.selected(), "ranks": features.ranks(), "agreement": features.agreement()}
    entry = advice.entry if advice else 0
    (shown, fit), kept = features.shown_fit(entry), kept_by(trials, entry)
    pipeline, coefficients = models[entry] if advice else (None, None)
    table = coefficient_table(coefficients, plan.dataset.classes)
    is_alone = len(config.data_names) == 1
    tables["coefficients"] = table if is_alone else Table({"data": [plan.name] * len(table)} | table.columns)
    answer, saved = [], None
    if advice:
        settings = plan.cells(trials.final_arm(entry), ["data", *AXES])
        settings = {key: cell for key, cell in settings.items() if cell is not None}
        tuned = [key for key in AXES if getattr(plan.entries[entry].shown, key) == TUNED and key in settings]
        answer = Answer(config, accuracy, advice, kept, {key: settings[key] for key in tuned}).sentences()
        saved = _about_model(advice, kept, settings, first_arm, "" if is_alone else f"-{plan.name}")
    about_agreement = about_comparison(tables["agreement"].where({"fit": fit}), config.comparison)
    contests = Contests(config, accuracy, pairs, len(plan.dataset.y)).sentences()
    problems = about_fits(accuracy, trials.failed, config.option("tune"), bool(advice))
    summary = _about_data(plan) | {
        "model": saved,
        "shown_model": plan.cells(shown, config.model_keys),
        "shown_fit": fit,
        "all_classes": features.all_classes,
        "finding": about_agreement + answer + contests + problems,
    }
    figures = figure_data.collect(trials, entry, first_arm, {entry: models[entry][0] for entry in drawn})
    return Part(
        tables, summary, figures, pipeline, kept.names if advice and advice.beats_guess else [], len(features.fits)
    )


def _answer(
    trials: Trials, evidence: Evidence, runner: Runner, drawn: list[int]
) -> tuple[Recommendation | None, dict[int, tuple[Pipeline, Coefficients | None]]]:
    """The recommendation, and the models on all rows of it and of the drawn entries. If it fails there, the next."""
    models: dict[int, tuple[Pipeline, Coefficients | None]] = {}
    while True:
        advice = recommend(trials, evidence)
        wanted = [e for e in dict.fromkeys([*([advice.entry] if advice else []), *drawn]) if e not in models]
        models.update(zip(wanted, final_models(trials, runner, wanted)))
        if advice is None or models[advice.entry][0].predictor.model.converged != "no":
            return advice, models
        trials.failed_at_last.add(advice.entry)


def _about_model(
    advice: Recommendation, kept: Kept, settings: dict[str, Any], first_arm: int, suffix: str
) -> dict[str, Any]:
    return {
        "file": f"model{suffix}.npz",
        "kept_file": f"kept{suffix}.txt",
        "arm": first_arm + advice.entry,
        "settings": settings,
        "recommended": advice.beats_guess,
        "guess": advice.guess,
        "reference_arm": first_arm + advice.reference,
        "shares": kept.shares and kept.shares[:_MOST_SHARES],
    }


def assemble(config: Config, parts: list[Part], seconds: dict[str, float], folder: Path | None) -> Result:
    tables = {name: Table.stacked([part.tables[name] for part in parts]) for name in parts[0].tables}
    if "class" in tables["ranks"].columns:  # data sets of two classes have only the overall rows
        ranks = [(part.tables["ranks"], part.summary["all_classes"]) for part in parts]
        filled = [Table({"class": [overall] * len(table)} | table.columns) for table, overall in ranks]
        tables["ranks"] = Table.stacked(filled, [*config.model_keys, "class"])
    unused = [key for key in config.shown_keys if key not in ALWAYS_SHOWN and set(tables["accuracy"][key]) == {None}]
    for name in ("accuracy", "splits", "pairs", "selected"):
        tables[name] = tables[name].without(unused)
    keys, verdict = [key for key in config.shown_keys if key not in unused], None
    if len(parts) > 1:
        verdict = across([part.tables["accuracy"] for part in parts], keys, config.metric)
    tables["across"] = verdict.table if verdict else Table({})
    fixed = {key: spelled(values[0]) for key, values in config.stated.items() if key in AXES and len(values) == 1}
    used = [name for name in ("numpy", "scipy", "numba", "pyarrow") if name in sys.modules]
    record = {
        "name": config.name,
        "about": config.option("about"),
        "config": config.resolved(),
        "fixed": fixed,
        "metric": config.metric,
        "unit": config.option("unit"),
        "keys": keys,
        "model_keys": config.model_keys,
        "chi2": None if config.is_regression else config.chi2,
        **({"compared": config.comparison.scores} if config.comparison else {}),
        "datasets": [part.summary for part in parts],
        **({"across": verdict.record} if verdict else {}),
        "versions": {"lrexp": lrexp.__version__, "python": sys.version.split()[0]}
        | {name: sys.modules[name].__version__ for name in used},
        "seconds": {stage: round(value, 3) for stage, value in seconds.items()},
    }
    figures, pipelines = [part.figure_data for part in parts], [part.pipeline for part in parts]
    return Result(
        **tables,
        kept=[part.kept for part in parts],
        record=record,
        figure_data=figures,
        pipelines=pipelines,
        folder=folder,
    )


def _about_data(plan: Plan) -> dict[str, Any]:
    dataset, on_test_file = plan.dataset, plan.dataset.test_y is not None
    return {
        "name": plan.name,
        "format": dataset.schema.format,
        "label": getattr(dataset.schema, "label", None),
        "rows": len(dataset.y),
        "features": dataset.schema.feature_count,
        "columns": len(dataset.schema.fields) if isinstance(dataset.schema, TableSchema) else None,
        "unlabelled": dataset.unlabelled,
        "group": getattr(dataset.schema, "group", None),
        "time": getattr(dataset.schema, "time", None),
        "classes": dict(zip(dataset.classes, np.bincount(dataset.y).tolist() if dataset.classes else [])),
        "positive": dataset.classes[1] if len(dataset.classes) == 2 else None,
        "test_rows": None if dataset.test_y is None else len(dataset.test_y),
        "folds": None if on_test_file else plan.splitter.folds.count,
        "repeats": None if on_test_file else plan.splitter.repeats,
        "sha256": dataset.checksums,
    }
