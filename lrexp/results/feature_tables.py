"""The tables about features: ranks, agreement and selected. All come from all training rows."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from lrexp.config.grid import MODEL_KEYS, TUNED, Arm
from lrexp.evaluation.splitters import ALL_ROWS
from lrexp.evaluation.statistics import normal_p
from lrexp.experiment.trials import Trials
from lrexp.matrix import Array
from lrexp.results.arm_tables import times_kept
from lrexp.results.table import Table
from lrexp.selectors import ranking
from lrexp.selectors.scores import DATA_SCORES
from lrexp.selectors.searches import SEARCHES
from lrexp.selectors.training import combined

AGREEMENT_COLUMNS = ("a", "b", "spearman", "kendall", "top_overlap", "mean_weight", "intercept")


def column_of(score: str, chi2: str) -> str:
    """A score's column in ranks.csv, given the statistic that stands there as `chi2`."""
    return {chi2: "chi2", "weight-threshold": "abs_weight"}.get(score, score.replace("-", "_"))


@dataclass
class _Ranked:
    """One all-feature model's scores."""

    coefficients: Array | None  # (features + 1, classes or 1)
    by_class: dict[str, Array]
    overall: dict[str, Array]
    ranks: dict[str, Array]


class FeatureTables:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._plan = trials, trials.plan
        self._arms = [trials.final_arm(entry) for entry in range(len(self._plan.entries))]
        self._models = list(dict.fromkeys(arm.full_model() for arm in self._arms))
        self.model_keys = [key for key in self._plan.config.swept if key in ("data", "transform", *MODEL_KEYS)]
        self._names = {
            (data, transform): np.array(space.preparation.labels(self._plan.datasets[data].schema)[0], object)
            for (data, transform), space in trials.spaces.items()
            if space.preparation
        }
        self._ranked = {model: self._rank(model) for model in self._models}

    def _rank(self, model: Arm) -> _Ranked:
        outcome = self._trials.outcomes[ALL_ROWS, model]
        assert outcome.predictor is not None
        y, how = self._plan.datasets[model.data].y, self._plan.config.axis("combine")[0]
        overall = {name: combined(scores, y, how) for name, scores in outcome.scores.items()}
        for arm in self._arms:
            if arm.selector in SEARCHES and arm.selector not in overall and arm.full_model() == model:
                order = self._trials.outcomes[ALL_ROWS, arm].order
                assert order is not None
                overall[arm.selector] = (len(order) - np.argsort(order)).astype(float)
        ranks = {name: ranking.ranks(scores) for name, scores in overall.items()}
        return _Ranked(
            None if model.kernel else outcome.predictor.model.class_coefficients, outcome.scores, overall, ranks
        )

    def _occurring(self, arm: Arm) -> Array:
        return self._trials.spaces[arm.data, arm.transform].occurring

    def ranks(self) -> Table:
        parts = []
        any_multiclass = any(len(dataset.classes) > 2 for dataset in self._plan.datasets)
        for model, ranked in self._ranked.items():
            classes = self._plan.datasets[model.data].classes
            names = self._names[model.data, model.transform][self._occurring(model)].tolist()
            for k, label in [(None, "all"), *(enumerate(classes) if len(classes) > 2 else ())]:
                cells = self._plan.cells(model, self.model_keys) | ({"class": label} if any_multiclass else {})
                columns = {key: [cell] * len(names) for key, cell in cells.items()} | {"feature": names}
                parts.append(Table(columns | self._rank_columns(model, ranked, k)))
        return Table.stacked(parts)

    def _rank_columns(self, model: Arm, ranked: _Ranked, k: int | None) -> dict[str, Any]:
        """For class k, or over all classes."""
        scores, ranks = ranked.overall, ranked.ranks
        if k is not None:
            scores = {name: values[:, k] for name, values in ranked.by_class.items() if values.shape[1] > 1}
            ranks = {name: ranking.ranks(values) for name, values in scores.items()}
        one_test = k is not None or len(self._plan.datasets[model.data].classes) <= 2
        columns: dict[str, Any] = {}
        for name, values in scores.items():
            column = column_of(name, self._plan.chi2)
            if name == "weight-threshold" and ranked.coefficients is not None:
                columns["weight"] = ranked.coefficients[:-1, k or 0] if one_test else values
            else:
                columns[column] = values
            columns[f"{column}_rank"] = ranks[name]
            if name == "centered-weight" and one_test and self._plan.datasets[model.data].classes:
                columns["odds_ratio"] = np.exp(columns["weight"].clip(-700, 700))
        if "chi2-pearson" in scores and one_test:
            columns[f"{column_of('chi2-pearson', self._plan.chi2)}_p"] = normal_p(np.sqrt(scores["chi2-pearson"]))
        if "chi2" in columns:
            columns["chi2_variant"] = [self._plan.chi2.removeprefix("chi2-")] * len(columns["chi2"])
        return columns

    def agreement(self) -> Table:
        rows = []
        for model, ranked in self._ranked.items():
            about_weights = {}
            if ranked.coefficients is not None and ranked.coefficients.shape[1] == 1:
                about_weights = {
                    "mean_weight": ranked.coefficients[:-1].mean(),
                    "intercept": ranked.coefficients[-1, 0],
                }
            for (a, first), (b, second) in combinations(ranked.ranks.items(), 2):
                measures = [
                    measure(first, second) for measure in (ranking.spearman, ranking.kendall, ranking.top_overlap)
                ]
                pair = dict(zip(AGREEMENT_COLUMNS, [a, b, *measures]))
                rows.append(self._plan.cells(model, self.model_keys) | pair | about_weights)
        return Table.from_rows(rows, [*self.model_keys, *AGREEMENT_COLUMNS])

    def selected(self) -> Table:
        """A feature stands once for each ranking, under the smallest `keep` or `threshold` that holds it."""
        plan, outcomes = self._plan, self._trials.outcomes
        keys = [key for key in plan.keys if key not in ("refit", "decision") and key in (*plan.config.swept, *_SIZES)]
        by_ranking: dict[Any, list[int]] = {}
        for entry, arm in enumerate(self._arms):
            if arm.selector != "none":
                by_ranking.setdefault((arm.ranking(), arm.threshold is None), []).append(entry)
        parts = []
        for entries in by_ranking.values():
            listed = 0
            for entry in sorted(entries, key=lambda entry: outcomes[ALL_ROWS, self._arms[entry]].features):
                arm = self._arms[entry]
                outcome = outcomes[ALL_ROWS, arm]
                assert outcome.order is not None
                columns = self._occurring(arm)[outcome.order[listed : outcome.features]]
                cells = plan.cells(arm, keys) | {
                    key: None for key in keys if key in MODEL_KEYS and arm.score in DATA_SCORES
                }
                share = np.full(len(columns), np.nan)
                if plan.entries[entry].shown.transform != TUNED:
                    by_split = self._trials.by_split(entry)
                    share = times_kept(by_split)[columns] / len(by_split)
                found = {
                    "feature": self._names[arm.data, arm.transform][columns].tolist(),
                    "rank": np.arange(listed + 1.0, outcome.features + 1),
                    "share": share,
                }
                parts.append(Table({key: [cell] * len(columns) for key, cell in cells.items()} | found))
                listed = outcome.features
        return Table.stacked(parts, [*keys, "feature", "rank", "share"])


_SIZES = ("selector", "keep", "threshold", "chi2")
