"""A data set, loaded from its files."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lrexp import matrix
from lrexp.data import labels
from lrexp.data.libsvm import reader as libsvm
from lrexp.data.libsvm.reader import IdSchema
from lrexp.data.recognise import recognise
from lrexp.data.source import Source
from lrexp.data.spec import DataSpec, Rows
from lrexp.data.tables import schema as table
from lrexp.data.tables.schema import TableSchema
from lrexp.errors import InputError, listed, quoted
from lrexp.matrix import Array, Matrix

Schema = IdSchema | TableSchema
LARGEST_VALUE = 1e100  # sums of squares must stay finite


@dataclass
class Dataset:
    name: str  # for messages
    schema: Schema
    classes: list[str]  # empty for a real target; of two, the positive one comes last
    X: Matrix
    y: Array  # class numbers, or real targets
    checksums: dict[str, str]
    test_X: Matrix | None = None
    test_y: Array | None = None
    groups: Array | None = None  # each row's fold id, where a file gives them

    @cached_property
    def names(self) -> list[str]:
        return self.schema.names


def format_of(source: Source, spec: DataSpec) -> str:
    return "table" if source.is_parquet else spec.format or recognise(source)


def read_training(source: Source, spec: DataSpec, jobs: int) -> tuple[Schema, Rows]:
    format = format_of(source, spec)
    if format == "table":
        from lrexp.data.tables.cells import read_all_cells

        return table.from_cells(read_all_cells(source, spec, jobs), spec, source.name)
    for key in ("label", "drop", "categorical"):
        if getattr(spec, key):
            raise InputError(f"{source.name}: data.{key} is for tables, but this file is {format}; remove it")
    schema, rows = libsvm.read(source, format, jobs)
    if not rows.X.shape[0]:
        raise InputError(f"{source.name}:1: the file has no rows; check the path")
    if not len(schema.ids):
        raise InputError(f"{source.name}:1: no row has a feature; check the separator and data.format")
    if spec.names:
        schema = replace(schema, given_names=_read_names(Source(spec.names, spec.encoding), schema.ids))
    return schema, rows


def read_like(schema: Schema, source: Source, jobs: int) -> Rows:
    """A whole labelled file in the features of `schema`."""
    blocks = [rows for rows in schema.read(source, True, jobs) if rows.X.shape[0]]
    if not blocks:
        raise InputError(f"{source.name}:1: the file has no rows; check the path")
    return Rows(matrix.stacked([rows.X for rows in blocks]), np.concatenate([rows.labels for rows in blocks]))


def load(spec: DataSpec, real_target: bool, jobs: int = 1) -> Dataset:
    source = Source(spec.train, spec.encoding)
    return build(source, spec, *read_training(source, spec, jobs), real_target, jobs)


def build(source: Source, spec: DataSpec, schema: Schema, rows: Rows, real_target: bool, jobs: int) -> Dataset:
    """From the training file's rows; reads the test file."""
    assert rows.labels is not None
    classes = [] if real_target else labels.find_classes(rows.labels, spec.positive, source.name)
    dataset = Dataset(source.name, schema, classes, rows.X, _targets(rows, classes, source.name), {})
    dataset.checksums["train"] = source.checksum
    if spec.test:
        test_source = Source(spec.test, spec.encoding)
        test = read_like(schema, test_source, jobs)
        dataset.test_X, dataset.test_y = test.X, _targets(test, classes, test_source.name)
        dataset.checksums["test"] = test_source.checksum
    matrix.release_memory(dataset.X)
    return dataset


def _targets(rows: Rows, classes: list[str], name: str) -> Array:
    assert rows.labels is not None
    if matrix.largest_size(rows.X) > LARGEST_VALUE:
        raise InputError(f"{name}: a value is larger in size than the limit of {LARGEST_VALUE:g}; rescale it")
    if not classes:
        if rows.labels.dtype.kind != "f":
            raise InputError(
                f"{name}: regression needs numeric labels, but they are {listed(np.unique(rows.labels), 3)}; "
                "use a classifier, or name another column in data.label"
            )
        if matrix.largest_size(rows.labels) > LARGEST_VALUE:
            raise InputError(f"{name}: a label is larger in size than the limit of {LARGEST_VALUE:g}; rescale it")
        return rows.labels
    y = labels.encode(rows.labels, classes)
    if (y < 0).any():
        row = int(y.argmin())
        raise InputError(
            f"{name}: row {row + 1:,} has the label {quoted(labels.spelled(rows.labels[row].item()))}, which "
            f"training never saw (it has {listed(classes)}); mend the label or remove those rows"
        )
    return y


def _read_names(source: Source, ids: Array) -> list[str]:
    """Names from lines of `id name`, or from one name a line in the order of the ids."""
    lines = [line for _, line in source.lines()]
    pairs = [re.fullmatch(r"(\d{1,19})[\s:,=]+(.+)", line) for line in lines]
    if all(pairs):
        by_id = {int(pair[1]): pair[2] for pair in pairs if pair}
        return [by_id.get(feature, str(feature)) for feature in ids.tolist()]
    first = int(ids[0] > 0)
    if len(lines) != ids[-1] + 1 - first:
        raise InputError(
            f"{source.name}: {len(lines):,} names do not match the ids {first} to {ids[-1]}; "
            "write each line as `id name`"
        )
    return [lines[feature - first] for feature in ids.tolist()]
