"""The tables about features: ranks, agreement and selected. All come from all training rows."""

from itertools import combinations
from typing import Any

import numpy as np

from lrexp.arm import Arm, keys_of
from lrexp.evaluation.statistics import normal_p
from lrexp.experiment.stages import Trials
from lrexp.fitting.fitter import ranking_of
from lrexp.matrix import Array
from lrexp.models.registry import MODELS
from lrexp.results.kept import chosen_by_split
from lrexp.results.table import Table
from lrexp.selectors import ranking
from lrexp.selectors.merit import combined, log_tail
from lrexp.selectors.registry import SELECTORS, column_of
from lrexp.selectors.scores import chi2_pearson
from lrexp.selectors.weights import absolute_weight, centered_weight
from lrexp.transforms.layout import Layout

AGREEMENT_COLUMNS = ("a", "b", "spearman", "kendall", "top_overlap", "mean_weight", "intercept")


class FeatureTables:
    def __init__(self, trials: Trials, first_fit: int) -> None:
        self._trials, self._plan, self._config = trials, trials.plan, trials.plan.config
        self._arms = list(map(trials.final_arm, range(len(self._plan.entries))))
        models = dict.fromkeys(arm.full_model() for arm in self._arms)
        self.fits = {model: number for number, model in enumerate(models, first_fit)}
        self._classes, self.all_classes = self._plan.dataset.classes, "all"
        while self.all_classes in self._classes:
            self.all_classes = f"({self.all_classes})"
        self._names: dict[tuple[Any, ...], Array] = {}
        self._ranked = {model: self._rank(model) for model in models}

    def _unit_names(self, arm: Arm) -> Array:
        if (key := tuple(getattr(arm, key) for key in keys_of("prepare"))) not in self._names:
            survey = self._trials.described[arm][0]
            names = Layout.of(self._plan.dataset.schema, survey.preparation.steps).unit_names(arm.unit)
            self._names[key] = np.array(names, object)[survey.unit_ids]
        return self._names[key]

    def _shares(self, model: Arm) -> Array | None:
        return self._trials.described[model][0].class_shares if self._config.axis("combine")[0] == "mean" else None

    def shown_fit(self, entry: int) -> tuple[Arm, int]:
        """The entry's all-feature model, unless only another has weights."""
        arms = [self._arms[entry], *self._arms]
        model = next((arm for arm in arms if MODELS[arm.model].has_weights), arms[0]).full_model()
        return model, self.fits[model]

    def _rank(self, model: Arm) -> dict[str, Array]:
        """By each score, over all classes. A search's units that are always kept come first."""
        merits = {name: s.merit(self._shares(model)) for name, s in self._trials.full_models[model].scores.items()}
        for arm in self._arms:
            if arm.selects and arm.score not in merits and arm.full_model() == model:
                order = self._trials.described[arm][1].order
                merits[arm.score] = np.full(len(self._unit_names(model)), len(order) + 1.0)
                merits[arm.score][order] = np.arange(len(order), 0, -1)
        return {str(name): ranking.ranks(merit) for name, merit in merits.items()}

    def ranks(self) -> Table:
        parts, classes = [], list(enumerate(self._classes)) if len(self._classes) > 2 else []
        for model in self._ranked:
            names = self._unit_names(model).tolist()
            for k, label in [(None, self.all_classes), *classes]:
                cells = self._plan.cells(model, self._config.model_keys) | ({"class": label} if classes else {})
                columns = {key: [cell] * len(names) for key, cell in cells.items()} | {"feature": names}
                parts.append(Table(columns | self._rank_columns(model, k) | {"fit": [self.fits[model]] * len(names)}))
        return Table.stacked(parts)

    def _rank_columns(self, model: Arm, k: int | None) -> dict[str, Any]:
        """For class k, or over all classes."""
        found, ranks = self._trials.full_models[model], self._ranked[model]
        if k is not None:
            ranks = {
                name: ranking.ranks(s.merit(column=k)) for name, s in found.scores.items() if s.values.shape[1] > 1
            }
        columns: dict[str, Any] = {}
        for name, own_ranks in ranks.items():
            column, scores = column_of(name, self._config.chi2), found.scores.get(name)
            values = (
                len(own_ranks) + 1 - own_ranks if scores is None else combined(scores.values, self._shares(model), k)
            )
            is_one_test = scores is not None and (k is not None or scores.values.shape[1] == 1)
            if name == absolute_weight.name and found.weights is not None:
                signed = found.weights[:, k or 0]
                columns["weight"] = np.where(np.isnan(signed), values, signed) if is_one_test else values
            else:
                columns[column] = values
            columns[f"{column}_rank"] = own_ranks
            if name == centered_weight.name and found.odds_ratios is not None:
                columns["odds_ratio"] = found.odds_ratios
            if name == chi2_pearson.name and is_one_test and scores and scores.degrees is not None:
                columns[f"{column}_df"] = degrees = scores.degrees.astype(float)
                columns[f"{column}_p"] = (
                    np.exp(log_tail(values, degrees)) if degrees.max() > 1 else normal_p(values**0.5)
                )
        if "chi2" in columns:
            columns["chi2_variant"] = [self._config.chi2.removeprefix("chi2-")] * len(columns["chi2"])
        return columns

    def agreement(self) -> Table:
        rows = []
        for model, ranks in self._ranked.items():
            about_weights, predictor = {}, self._trials.described[model][1].predictor
            if predictor and MODELS[model.model].has_weights and len(self._classes) <= 2:
                coefficients = predictor.model.class_coefficients[:, 0]
                about_weights = {"mean_weight": coefficients[:-1].mean(), "intercept": coefficients[-1]}
            for (a, first), (b, second) in combinations(ranks.items(), 2):
                measures = [
                    measure(first, second) for measure in (ranking.spearman, ranking.kendall, ranking.top_overlap)
                ]
                pair = dict(zip(AGREEMENT_COLUMNS, [a, b, *measures]))
                rows.append(
                    self._plan.cells(model, self._config.model_keys) | pair | about_weights | {"fit": self.fits[model]}
                )
        return Table.from_rows(rows, [*self._config.model_keys, *AGREEMENT_COLUMNS, "fit"])

    def selected(self) -> Table:
        """Where a ranking's sets are nested, a unit stands once, under the smallest size that holds it."""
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
            for entry in sorted(entries, key=lambda entry: len(described[self._arms[entry]][1].chosen)):
                arm = self._arms[entry]
                survey, found = described[arm]
                places = found.chosen[listed:]
                unused = keys_of("model") if SELECTORS[arm.score].uses == "data" else ()
                cells = {key: None if key in unused else cell for key, cell in plan.cells(arm, keys).items()}
                chosen = chosen_by_split(self._trials, entry)
                share = (
                    np.full(len(places), np.nan) if chosen is None else chosen[:, survey.unit_ids[places]].mean(axis=0)
                )
                columns = {key: [cell] * len(places) for key, cell in cells.items()}
                columns |= {"feature": self._unit_names(arm)[places].tolist()}
                parts.append(Table(columns | {"rank": np.arange(listed + 1.0, len(found.chosen) + 1), "share": share}))
                listed = len(found.chosen) if found.is_nested else 0
        return Table.stacked(parts, [*keys, "feature", "rank", "share"])


_SIZES = ("selector", "keep", "threshold", "chi2")
