"""Sensible settings for a data file that comes without a config."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lrexp import matrix
from lrexp.config import loading as configs
from lrexp.config.grid import check
from lrexp.config.loading import Config, Overrides
from lrexp.data import labels
from lrexp.data.dataset import Dataset, Schema, build, format_of, read_training
from lrexp.data.source import Source
from lrexp.data.spec import DataSpec
from lrexp.data.tables import schema as table
from lrexp.data.tables.schema import TableSchema
from lrexp.errors import InputError, listed
from lrexp.transforms import chain

if TYPE_CHECKING:
    from lrexp.data.tables.cells import Cells
    from lrexp.data.tables.columns import Column

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|no|nr|number|row)\W*$|^unnamed|编号|序号)|[a-z]I[dD]$")
_RARE_CLASS = 0.2  # of the largest class
_MIXED_SCALES = 10


@dataclass
class Draft:
    spec: DataSpec
    dataset: Dataset
    cells: "Cells | None"  # a table's
    dropped: dict[str, str]  # column, and why
    settings: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)

    def choose(self, key: str, value: Any, reason: str) -> None:
        self.settings[key], self.reasons[key] = value, reason

    def in_words(self, config: Config) -> str:
        """The choices that shape a result, for commands that show no config."""
        choices = [f"label {self.spec.label}"] if self.spec.label else []
        choices += [f"without {listed(self.dropped)}"] if self.dropped else []
        keys = [key for key in ("transform", "model", "metric", "reweight") if key in config.quiet_keys]
        choices += [f"{key} {config.axis(key)[0] if key != 'metric' else config.metric}" for key in keys]
        return f"{self.dataset.name}: {'; '.join(choices) or 'default settings'}, as `lrexp init` would choose"


def drafted(
    path: str, overrides: Overrides, jobs: int, opened: Callable[[DataSpec], Source] | None = None
) -> tuple[Config, Draft]:
    """A config for a data file, in which `overrides` prevail. The file is read once."""
    config = configs.load({"data": path}, overrides, path)
    if len(config.axis("data")) > 1:
        raise InputError(f"{config.place('data')}: give one data file here, or write a config")
    spec = config.axis("data")[0]
    source = opened(spec) if opened else Source(spec.train, spec.encoding)
    result = _read(source, spec, jobs, config.is_regression if "model" in config.stated else None)
    _choose_transform(result)
    _choose_experiment(result)
    config = replace(config, stated=config.stated | {"data": [result.spec]})
    config = config.with_defaults(result.settings)
    check(config)
    return config, result


def _read(source: Source, spec: DataSpec, jobs: int, real_target: bool | None) -> Draft:
    """`real_target` is found from the labels unless it is given."""
    spec, cells = replace(spec, format=format_of(source, spec)), None
    dropped: dict[str, str] = {}
    schema: Schema
    if spec.format == "table":
        from lrexp.data.tables.cells import read_all_cells

        cells = read_all_cells(source, spec, jobs)
        spec, dropped = _column_roles(cells, spec, source.name)
        schema, rows = table.from_cells(cells, spec, source.name)
    else:
        schema, rows = read_training(source, spec, jobs)
    assert rows.labels is not None
    real_target = labels.is_real_valued(rows.labels) if real_target is None else real_target
    return Draft(spec, build(source, spec, schema, rows, real_target, jobs), cells, dropped)


def _column_roles(cells: "Cells", spec: DataSpec, name: str) -> tuple[DataSpec, dict[str, str]]:
    from lrexp.data.tables.columns import FEW_LEVELS, Column

    label, features, categorical = table.roles(cells, spec, name)
    dropped, coded = {}, []
    for feature in (feature for feature in features if feature not in categorical):
        column = Column(cells, feature)
        numbers = column.numbers()
        if numbers is not None:
            if _is_row_id(feature, numbers, feature == cells.table.column_names[0]):
                dropped[feature] = "looks like a row id"
        elif reason := _unusable_text(column):
            dropped[feature] = reason
        elif 0.5 <= column.number_share() < 0.9 and 3 < len(column.levels().texts) <= FEW_LEVELS // 2:
            coded.append(feature)  # levels such as 2, 3, 4, more
    if len(dropped) == len(features):
        dropped = {}
    return replace(spec, label=label, drop=(*spec.drop, *dropped), categorical=(*spec.categorical, *coded)), dropped


def _is_row_id(name: str, numbers: np.ndarray, is_first: bool) -> bool:
    if len(numbers) < 5 or (numbers != np.round(numbers)).any():
        return False
    distinct = len(np.unique(numbers))
    steps = np.diff(numbers)
    counts_rows = distinct == len(numbers) and ((is_first and np.ptp(numbers) == distinct - 1) or (steps == 1).all())
    return bool(counts_rows or (_ID_NAME.search(name) and distinct >= 0.9 * len(numbers)))


def _unusable_text(column: "Column") -> str | None:
    """Numbers with a stray word are not dropped: the reader refuses them with the cell."""
    levels, share = column.levels(), column.number_share()
    words = sum(any(map(str.isalpha, text)) for text in levels.texts)
    if share >= 0.9 or (share >= 0.5 and words <= 3):
        return None
    if len(levels.texts) > max(0.5 * levels.counts.sum(), 4):
        return "mostly distinct text"
    return "numbers mixed with codes" if share >= 0.5 else None


def _choose_transform(result: Draft) -> None:
    schema = result.dataset.schema
    if not isinstance(schema, TableSchema):
        low, high = matrix.column_range(result.dataset.X)
        sizes = np.maximum(high, -low)
        # Sparse files are often counts or tf-idf, whose small scales are meant.
        if schema.dense and np.ptp(sizes) and sizes.max() > _MIXED_SCALES * sizes[sizes > 0].min():
            result.choose("transform", "standardize", "the features' scales differ, and weights need a common one")
        return
    numeric = [index for index, column in enumerate(schema.fields) if column.categories is None]
    values = matrix.dense(matrix.take_columns(result.dataset.X, schema.spans[numeric]))
    spreads = [np.nanstd(column) for column in values.T if len(np.unique(column[~np.isnan(column)])) > 1]
    is_binary = np.isin(values[~np.isnan(values)], (0, 1)).all()
    if not is_binary and not all(0.5 <= spread <= 2 for spread in spreads):
        only = tuple(schema.fields[index].name for index in numeric) if len(numeric) < len(schema.fields) else ()
        link = chain.Link("standardize", columns=only)
        result.choose("transform", str(link), "weights and the penalty need the columns on one scale")


def _choose_experiment(result: Draft) -> None:
    dataset = result.dataset
    rows, features = len(dataset.y), dataset.schema.feature_count
    if not dataset.classes:
        result.choose("model", "ridge", "the label is a real number")
    else:
        sizes = np.bincount(dataset.y)
        if 2 <= sizes.min() < 5 and dataset.test_y is None:
            result.choose("folds", int(sizes.min()), "no more than the rows of the rarest class")
        if sizes.min() < _RARE_CLASS * sizes.max():
            result.choose("metric", "balanced_accuracy", "plain accuracy would reward ignoring the rare class")
            result.choose("reweight", "balanced", "so that the fit heeds the rare class too")
    first = "chi2" if dataset.classes else "f-test"
    result.choose("selector", ["none", first, "weight-threshold"], "`none` is the baseline")
    if features > 20:
        keep: list[Any] = ["1%", "5%", "20%", "50%"] if features > 200 else ["10%", "25%", "50%"]
    else:
        keep = sorted({max(round(features * share), 1) for share in (0.25, 0.5, 0.75)} - {features}) or [1]
    result.choose("keep", keep, "counts, or shares such as 10%")
    if 50 <= rows <= 5_000 and dataset.test_y is None:
        result.choose("repeats", 3, "repeating cross-validation steadies the result on few rows")
