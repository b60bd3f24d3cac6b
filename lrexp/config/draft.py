"""Sensible settings for data that comes without a config."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lrexp import matrix
from lrexp.config import loading
from lrexp.config.grid import check
from lrexp.config.loading import Config, Overrides
from lrexp.data.dataset import Dataset
from lrexp.data.guess import Guess, guess
from lrexp.data.tables.schema import TableSchema
from lrexp.errors import InputError
from lrexp.selectors.best_subset import best_subset
from lrexp.selectors.scores import f_test
from lrexp.selectors.weights import absolute_weight
from lrexp.transforms.layout import NUMERIC

_RARE_CLASS = 0.2  # of the largest class
_MIXED_SCALES = 10
_AUC_MARGIN = 0.0075  # a chosen set loses more on new rows than it seems to; docs/performance.md has the figures


@dataclass
class Draft:
    guess: Guess
    settings: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)

    @property
    def dataset(self) -> Dataset:
        return self.guess.dataset

    def choose(self, key: str, value: Any, reason: str) -> None:
        self.settings[key], self.reasons[key] = value, reason

    def in_words(self, config: Config) -> str:
        """The choices that shape a result, for commands that show no config."""
        spec, reasons = self.guess.spec, self.guess.reasons
        choices = [f"{key} {getattr(spec, key)}" for key in ("label", "group") if getattr(spec, key)]
        choices += [f"without some columns ({reasons['drop']})"] if "drop" in reasons else []
        keys = [key for key in ("transform", "model", "metric") if key in config.quiet_keys]
        choices += [f"{key} {config.axis(key)[0] if key != 'metric' else config.metric}" for key in keys]
        return f"{self.dataset.name}: {'; '.join(choices) or 'default settings'}, as `lrexp init` would choose"


def drafted(data: Any, overrides: Overrides, jobs: int, keep_copy: bool = False) -> tuple[Config, Draft]:
    """A config for a data file or data in memory, in which `overrides` prevail. A file is read once."""
    config = loading.load({"data": data}, overrides, data if isinstance(data, str) else "data")
    if len(config.axis("data")) > 1:
        raise InputError(f"{config.place('data')}: give one data file here, or write a config")
    real_target = config.is_regression if "model" in config.stated else None
    draft = Draft(guess(config.axis("data")[0], real_target, jobs, keep_copy, max(config.axis("ngrams"))))
    _choose_transform(draft)
    _choose_experiment(draft)
    config = replace(config, stated=config.stated | {"data": [draft.guess.spec]}).with_defaults(draft.settings)
    check(config)
    return config, draft


def _choose_transform(draft: Draft) -> None:
    schema, X = draft.dataset.schema, draft.dataset.X
    if isinstance(schema, TableSchema):
        if any(column.kind in ("number", "date") for column in schema.fields):
            is_a_name = any(column.name == NUMERIC for column in schema.fields)
            transform = "standardize" if is_a_name else f"standardize({NUMERIC})"
            draft.choose("transform", transform, "weights and the penalty need the columns on one scale")
        return
    low, high = matrix.column_range(X)
    sizes = np.maximum(high, -low)
    # Sparse files are often counts or tf-idf, whose small scales are meant.
    if schema.dense and sizes.any() and sizes.max() > _MIXED_SCALES * sizes[sizes > 0].min(initial=1):
        draft.choose("transform", "standardize", "the features' scales differ, and weights need a common one")


def _choose_experiment(draft: Draft) -> None:
    dataset, schema = draft.dataset, draft.dataset.schema
    if not dataset.classes:
        draft.choose("model", "ridge", "the label is a quantity")
    else:
        sizes = np.bincount(dataset.y)
        if 2 <= sizes.min() < 5 and dataset.test_y is None:
            draft.choose("folds", int(sizes.min()), "no more than the rows of the rarest class")
        if len(sizes) == 2:
            draft.choose("metric", "auc", "how well the model ranks the rows, at any threshold")
            draft.choose("margin", _AUC_MARGIN, "what a smaller model may lose in that metric")
        elif sizes.min() < _RARE_CLASS * sizes.max():
            draft.choose("metric", "balanced_accuracy", "plain accuracy would reward ignoring the rare classes")
    if isinstance(schema, TableSchema) and all(column.kind != "text" for column in schema.fields):
        draft.choose("unit", "column", "a column is kept or dropped whole")
    selectors = ["none", best_subset.name, "chi2" if dataset.classes else f_test.name, absolute_weight.name]
    draft.choose("selector", selectors, "`none` keeps everything, as the baseline")
    draft.choose("keep", "auto", "a ladder of sizes; or give counts, or shares such as 10%")
