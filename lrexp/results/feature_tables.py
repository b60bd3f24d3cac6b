"""The tables about features: ranks, agreement and selected. All come from all training rows."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from lrexp.arm import Arm, keys_of
from lrexp.config.grid import TUNED
from lrexp.evaluation.statistics import normal_p
from lrexp.experiment.stages import Trials
from lrexp.fitting.fitter import ranking_of
from lrexp.matrix import Array
from lrexp.models.registry import MODELS
from lrexp.results.arm_tables import times_kept
from lrexp.results.table import Table
from lrexp.selectors import ranking
from lrexp.selectors.registry import SELECTORS, column_of
from lrexp.selectors.scores import absolute_weight, centered_weight, chi2_pearson
from lrexp.selectors.training import combined

AGREEMENT_COLUMNS = ("a", "b", "spearman", "kendall", "top_overlap", "mean_weight", "intercept")


@dataclass
class _Ranked:
    """One all-feature model's scores."""

    coefficients: Array | None  # (features + 1, classes or 1)
    by_class: dict[str, Array]
    overall: dict[str, Array]
    ranks: dict[str, Array]


class FeatureTables:
    def __init__(self, trials: Trials, first_fit: int) -> None:
        self._trials, self._plan, self._config = trials, trials.plan, trials.plan.config
        self._arms = list(map(trials.final_arm, range(len(self._plan.entries))))
        models = dict.fromkeys(arm.full_model() for arm in self._arms)
        self.fits = {model: number for number, model in enumerate(models, first_fit)}
        self._classes, self.all_classes = self._plan.dataset.classes, "all"
        while self.all_classes in self._classes:
            self.all_classes = f"({self.all_classes})"
        surveys = {model.transform: trials.described[model][0] for model in models}
        self._names = {
            transform: np.array(survey.preparation.labels(self._plan.dataset.schema)[0], object)[survey.occurring]
            for transform, survey in surveys.items()
        }
        self._ranked = {model: self._rank(model) for model in models}

    def shown_fit(self, entry: int) -> tuple[Arm, int]:
        """The entry's all-feature model, unless only another has weights."""
        arms = [self._arms[entry], *self._arms]
        model = next((arm for arm in arms if MODELS[arm.model].has_weights), arms[0]).full_model()
        return model, self.fits[model]

    def _rank(self, model: Arm) -> _Ranked:
        found, how = self._trials.described[model][1], self._config.axis("combine")[0]
        assert found.predictor is not None
        overall = {name: combined(scores, self._plan.dataset.y, how) for name, scores in found.scores.items()}
        for arm in self._arms:
            if arm.selects and arm.score not in overall and arm.full_model() == model:
                order = self._trials.described[arm][1].order
                overall[arm.score] = (len(order) - np.argsort(order)).astype(float)
        coefficients = found.predictor.model.class_coefficients if MODELS[model.model].has_weights else None
        return _Ranked(coefficients, found.scores, overall, {name: ranking.ranks(s) for name, s in overall.items()})

    def ranks(self) -> Table:
        parts, classes = [], list(enumerate(self._classes)) if len(self._classes) > 2 else []
        for model, ranked in self._ranked.items():
            names = self._names[model.transform].tolist()
            for k, label in [(None, self.all_classes), *classes]:
                cells = self._plan.cells(model, self._config.model_keys) | ({"class": label} if classes else {})
                columns = {key: [cell] * len(names) for key, cell in cells.items()} | {"feature": names}
                parts.append(Table(columns | self._rank_columns(ranked, k) | {"fit": [self.fits[model]] * len(names)}))
        return Table.stacked(parts)

    def _rank_columns(self, ranked: _Ranked, k: int | None) -> dict[str, Any]:
        """For class k, or over all classes."""
        scores, ranks = ranked.overall, ranked.ranks
        if k is not None:
            scores = {name: values[:, k] for name, values in ranked.by_class.items() if values.shape[1] > 1}
            ranks = {name: ranking.ranks(values) for name, values in scores.items()}
        one_test = k is not None or len(self._classes) <= 2
        columns: dict[str, Any] = {}
        for name, values in scores.items():
            column = column_of(name, self._config.chi2)
            if name == absolute_weight.name and ranked.coefficients is not None:
                columns["weight"] = ranked.coefficients[:-1, k or 0] if one_test else values
            else:
                columns[column] = values
            columns[f"{column}_rank"] = ranks[name]
            if name == centered_weight.name and one_test and self._classes:
                columns["odds_ratio"] = np.exp(columns["weight"].clip(-700, 700))
        if chi2_pearson.name in scores and one_test:
            columns[f"{column_of(chi2_pearson.name, self._config.chi2)}_p"] = normal_p(
                np.sqrt(scores[chi2_pearson.name])
            )
        if "chi2" in columns:
            columns["chi2_variant"] = [self._config.chi2.removeprefix("chi2-")] * len(columns["chi2"])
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
                rows.append(
                    self._plan.cells(model, self._config.model_keys) | pair | about_weights | {"fit": self.fits[model]}
                )
        return Table.from_rows(rows, [*self._config.model_keys, *AGREEMENT_COLUMNS, "fit"])

    def selected(self) -> Table:
        """A feature stands once for each ranking, under the smallest `keep` or `threshold` that holds it."""
        plan, described = self._plan, self._trials.described
        keys = [key for key in self._config.shown_keys if key in (*self._config.swept, *_SIZES)]
        keys = [key for key in keys if key not in ("refit", "decision")]
        by_ranking: dict[Any, list[int]] = {}
        for entry, arm in enumerate(self._arms):
            if arm.selects:
                by_ranking.setdefault((ranking_of(arm), arm.threshold is None), []).append(entry)
        parts = []
        for entries in by_ranking.values():
            listed = 0
            for entry in sorted(entries, key=lambda entry: described[self._arms[entry]][1].features):
                arm = self._arms[entry]
                survey, found = described[arm]
                places = found.order[listed : found.features]
                unused = keys_of("model") if SELECTORS[arm.score].uses == "data" else ()
                cells = {key: None if key in unused else cell for key, cell in plan.cells(arm, keys).items()}
                share, by_split = np.full(len(places), np.nan), self._trials.by_split(entry)
                if plan.entries[entry].shown.transform != TUNED:
                    share = times_kept(by_split)[survey.occurring[places]] / len(by_split)
                columns = {key: [cell] * len(places) for key, cell in cells.items()}
                columns |= {"feature": self._names[arm.transform][places].tolist()}
                parts.append(Table(columns | {"rank": np.arange(listed + 1.0, found.features + 1), "share": share}))
                listed = found.features
        return Table.stacked(parts, [*keys, "feature", "rank", "share"])


_SIZES = ("selector", "keep", "threshold", "chi2")
