"""A finished run: its tables, finding, models and record."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import lrexp
from lrexp.config.grid import spelled
from lrexp.config.keys import AXES
from lrexp.evaluation.metrics import METRICS, Predictions
from lrexp.experiment.plan import Plan
from lrexp.experiment.tasks import MOST_CONFUSED_CLASSES
from lrexp.experiment.trials import Trials
from lrexp.fitting.pipeline import Pipeline
from lrexp.models.decision import cost_matrix
from lrexp.results import arm_tables
from lrexp.results.feature_tables import FeatureTables
from lrexp.results.figure_data import details
from lrexp.results.finding import Finding
from lrexp.results.table import Table

TABLES = ("accuracy", "splits", "pairs", "selected", "ranks", "agreement")


@dataclass
class Result:
    accuracy: Table
    splits: Table
    pairs: Table
    selected: Table
    ranks: Table
    agreement: Table
    record: dict[str, Any]  # the content of run.json
    details: list[dict[str, Any]] = field(repr=False)  # for the figures, by data set
    pipelines: list[Pipeline] = field(default_factory=list, repr=False)  # the best arm's, by data set
    folder: Path | None = None

    @property
    def finding(self) -> list[str]:
        """Sentences, which start with the data set's name where there are several."""
        datasets = self.record["datasets"]
        prefix = "{}: " if len(datasets) > 1 else ""
        return [prefix.format(data["name"]) + sentence for data in datasets for sentence in data["finding"]]

    def of_data(self, table: Table, data: int) -> Table:
        """One data set's rows of a table."""
        return table.where({"data": self.record["datasets"][data]["name"]}) if "data" in table.columns else table

    def of_model(self, table: Table, arm: dict[str, Any]) -> Table:
        """The rows of ranks or agreement for an arm's all-feature model, over all classes."""
        cells = {key: arm[key] for key in self.record["model_keys"]}
        return table.where(cells | ({"class": "all"} if "class" in table.columns else {}))


def assemble(trials: Trials) -> Result:
    plan, config = trials.plan, trials.plan.config
    accuracy, pairs, ties = arm_tables.accuracy_and_pairs(trials)
    features = FeatureTables(trials)
    indices = range(len(plan.datasets))
    record = {
        "name": config.name,
        "about": config.option("about"),
        "config": config.resolved(),
        "fixed": {
            key: spelled(values[0])
            for key, values in config.stated.items()
            if key in AXES and key != "data" and len(values) == 1
        },
        "metric": config.metric,
        "keys": plan.keys,
        "model_keys": features.model_keys,
        "chi2": None if config.is_regression else plan.chi2,
        "datasets": [_describe_data(plan, data) for data in indices],
        "versions": _versions(),
    }
    result = Result(
        accuracy,
        arm_tables.splits(trials),
        pairs,
        features.selected(),
        features.ranks(),
        features.agreement(),
        record,
        [details(trials, data) for data in indices],
    )
    for data, described in enumerate(result.record["datasets"]):
        best = trials.best_entry(data)
        arm = trials.final_arm(best)
        result.pipelines.append(trials.pipeline(arm))
        file = "model.npz" if len(indices) == 1 else f"model-{described['name']}.npz"
        settings = {key: cell for key, cell in plan.cells(arm, vars(arm)).items() if cell is not None}
        described["model"] = {"file": file, "arm": best + 1, "settings": settings}
        with_weights = (a for a in map(trials.final_arm, [best, *plan.entries_of(data)]) if not a.kernel)
        described["shown_model"] = plan.cells(next(with_weights, arm), features.model_keys)
        finding = Finding(
            result.of_data(accuracy, data),
            result.of_data(pairs, data),
            plan.keys,
            config.metric,
            config.option("margin"),
        )
        described["finding"] = finding.sentences(
            best + 1, ties[data], bool(config.option("tune")), _constant_guess(plan, data)
        )
    return result


def _constant_guess(plan: Plan, data: int) -> float | None:
    """The best that a model without features could score on the held-out rows."""
    dataset, protocol = plan.datasets[data], plan.protocols[data]
    y, metric = dataset.y if dataset.test_y is None else dataset.test_y, METRICS[protocol.metric]
    if not dataset.classes:
        return metric.of(Predictions(y, np.full(len(y), y.mean())))
    if len(dataset.classes) > MOST_CONFUSED_CLASSES:
        return None
    if protocol.metric == "auc":
        return 0.5
    shares = np.bincount(y, minlength=len(dataset.classes)) / len(y)
    if protocol.metric == "log_loss":
        return float(-shares @ np.log(shares.clip(1e-300)))
    costs, P = cost_matrix(protocol.costs or (), dataset.classes), np.broadcast_to(shares, (len(y), len(shares)))
    values = [metric.of(Predictions(y, np.full(len(y), k), P, costs)) for k in range(len(shares))]
    return max(values, key=lambda value: metric.sign * value)


def _describe_data(plan: Plan, data: int) -> dict[str, Any]:
    dataset, folds = plan.datasets[data], plan.protocols[data].folds
    sizes = np.bincount(dataset.y).tolist() if dataset.classes else []
    on_test_file = dataset.test_y is not None
    return {
        "name": plan.data_names[data],
        "format": dataset.schema.format,
        "label": getattr(dataset.schema, "label", None),
        "rows": len(dataset.y),
        "features": dataset.schema.feature_count,
        "classes": dict(zip(dataset.classes, sizes)),
        "positive": dataset.classes[1] if len(dataset.classes) == 2 else None,
        "test_rows": None if dataset.test_y is None else len(dataset.test_y),
        "folds": None if on_test_file else folds.count,
        "repeats": None if on_test_file else folds.repeats,
        "sha256": dataset.checksums,
    }


def _versions() -> dict[str, str]:
    used = {
        name: sys.modules[name].__version__ for name in ("numpy", "scipy", "numba", "pyarrow") if name in sys.modules
    }
    return {"lrexp": lrexp.__version__, "python": sys.version.split()[0]} | used
