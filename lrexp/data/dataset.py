"""A data set, loaded from its files."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from lrexp import matrix
from lrexp.cached import cached
from lrexp.data import labels
from lrexp.data.ids import IdSchema
from lrexp.data.inputs import Input, Memory, opened
from lrexp.data.recognise import is_arff, recognise
from lrexp.data.source import Source
from lrexp.data.spec import DataSpec, LabelledRows, Rows
from lrexp.data.tables.schema import TableSchema
from lrexp.errors import InputError, listed, quoted
from lrexp.matrix import Array, Matrix

if TYPE_CHECKING:  # pyarrow loads only when a table is read
    from lrexp.data.tables.cells import Cells

Schema = IdSchema | TableSchema
LARGEST_VALUE = 1e100  # sums of squares must stay finite
_TABLE_KEYS = ("label", "drop", "categorical", "text", "id", "group", "time", "separator", "sheet")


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
    groups: Array | None = None  # from data.group, numbered from 0 in the order of the values
    test_groups: Array | None = None  # numbered on their own
    times: Array | None = None  # from data.time
    unlabelled: int = 0  # training and test rows that were left out
    labelled: Array | None = None  # for each row of the training file, where some were left out

    @cached
    def names(self) -> list[str]:
        return self.schema.names

    @cached
    def has_gaps(self) -> bool:
        return bool(np.isnan(matrix.stored(self.X).sum()))


def load(spec: DataSpec, real_target: bool, jobs: int = 1, ngrams: int = 1) -> Dataset:
    source = opened(spec.train, spec.encoding)
    content = read_content(source, replace(spec, format=format_of(source, spec)), jobs)
    if not isinstance(content, tuple):
        from lrexp.data.tables.training import from_cells

        content = from_cells(content, spec, real_target, jobs, ngrams)
    return build(source, spec, *content, real_target, jobs)


def format_of(source: Input, spec: DataSpec) -> str | None:
    """None for an array."""
    if isinstance(source, Memory):
        return "table" if source.is_table else None
    if not isinstance(source, Source) or source.kind != "text":
        return "table"
    return "arff" if is_arff(source) else spec.format or ("table" if spec.separator else recognise(source))


def read_content(
    source: Input, spec: DataSpec, jobs: int, as_written: bool = False
) -> "Cells | tuple[Schema, LabelledRows]":
    """A whole training file in `spec.format`: a table's cells, which have yet to get roles, or else its rows.

    Without `as_written`, a text table's numbers may lose their spelling.
    Each reader is imported when it is needed, since loading one takes longer than reading a small file.
    """
    if spec.format == "arff":
        from lrexp.data import arff

        assert isinstance(source, Source)
        file = arff.Arff(source)
        if file.is_matrix(spec):
            return _labelled(*arff.read(file, spec), source.name)
        from lrexp.data.tables import formats

        return formats.joined(formats.arff_blocks(file, file.names[file.label(spec)]), spec, source.name)
    if spec.format == "table":
        from lrexp.data.tables import delimited, formats

        if isinstance(source, Source) and source.kind == "text" and not as_written:
            return formats.joined(delimited.blocks_with_numbers(source, spec, jobs), spec, source.name)
        return formats.joined(formats.blocks(source, spec, jobs), spec, source.name)
    for key in _TABLE_KEYS:
        if getattr(spec, key):
            raise InputError(
                f"{source.name}: data.{key} is for tables, but this is {spec.format or 'an array'}; remove it"
            )
    if isinstance(source, Memory):
        schema = IdSchema("array", np.arange(source.X.shape[1]), not matrix.is_sparse(source.X))
        rows = source.rows(len(schema.ids), schema.dense, need_labels=True)
    else:
        from lrexp.data.libsvm import reader as libsvm

        assert isinstance(source, Source) and spec.format
        schema, rows = libsvm.read(source, spec.format, jobs)
    schema, training = _labelled(schema, rows, source.name)
    if spec.names:
        schema = replace(schema, given_names=_read_names(Source(spec.names, spec.encoding), schema.ids))
    return schema, training


def _labelled(schema: IdSchema, rows: Rows, name: str) -> tuple[IdSchema, LabelledRows]:
    assert rows.labels is not None
    labelled = ~labels.is_blank(rows.labels)
    if not labelled.any():
        raise InputError(f"{name}:1: the file has no rows{' with a label' if len(labelled) else ''}; check the path")
    if not len(schema.ids):
        raise InputError(f"{name}:1: no row has a feature; check the separator and data.format")
    if labelled.all():
        return schema, LabelledRows(rows.X, rows.labels)
    return schema, LabelledRows(rows.X[labelled], rows.labels[labelled], labelled)


def build(
    source: Input, spec: DataSpec, schema: Schema, training: LabelledRows, real_target: bool, jobs: int
) -> Dataset:
    """From the training file's rows; reads the test file."""
    classes = [] if real_target else labels.find_classes(training.labels, spec.positive, source.name)
    y = _targets(training.X, training.labels, classes, source.name)
    dataset = Dataset(source.name, schema, classes, training.X, y, {"train": source.checksum})
    dataset.groups, dataset.times, dataset.labelled = training.groups, training.times, training.labelled
    dataset.unlabelled = 0 if training.labelled is None else int((~training.labelled).sum())
    if spec.test:
        _add_test(dataset, opened(spec.test, spec.encoding), spec, jobs)
    matrix.release_memory(dataset.X)
    return dataset


def _add_test(dataset: Dataset, source: Input, spec: DataSpec, jobs: int) -> None:
    schema = dataset.schema
    if isinstance(schema, TableSchema):  # the group column's cells come along as if they were ids
        schema = replace(schema, id_columns=[schema.group] if schema.group else [])
    spec = replace(spec, header=None) if spec.header else spec  # the training file's names show if there is one
    blocks = [rows for rows in schema.all_rows(source, spec, True, jobs) if rows.X.shape[0]]
    if not blocks:
        raise InputError(f"{source.name}:1: the file has no rows; check the path")
    X, found = matrix.stacked([rows.X for rows in blocks]), np.concatenate([rows.labels for rows in blocks])
    kept = np.flatnonzero(~labels.is_blank(found))
    if not len(kept):
        raise InputError(f"{source.name}:1: no row has a label; use `lrexp predict` for such a file")
    dataset.test_X = X if len(kept) == len(found) else X[kept]
    dataset.test_y = _targets(dataset.test_X, found, dataset.classes, source.name)[kept]
    dataset.unlabelled += len(found) - len(kept)
    dataset.checksums["test"] = source.checksum
    for column in blocks[0].ids:
        cells = [cell.strip() for rows in blocks for cell in rows.ids[column]]
        if gaps := [row for row in kept.tolist() if not cells[row]]:
            raise InputError(f"{source.name}: row {gaps[0] + 1:,} has no group in column {quoted(column)}; fill it in")
        dataset.test_groups = labels.group_codes([cells[row] for row in kept.tolist()])


def _targets(X: Matrix, found: Array, classes: list[str], name: str) -> Array:
    if matrix.largest_size(X) > LARGEST_VALUE:
        raise InputError(f"{name}: a value is larger in size than the limit of {LARGEST_VALUE:g}; rescale it")
    if not classes:
        if found.dtype.kind != "f":
            texts = [value for value in labels.distinct(found)[0] if isinstance(value, str)]
            words = sorted(texts, key=lambda text: not any(map(str.isalpha, text)))
            raise InputError(
                f"{name}: regression needs numeric labels, but they are {listed(map(quoted, words), 3)}; "
                "use a classifier, or name another column in data.label"
            )
        if matrix.largest_size(found) > LARGEST_VALUE:
            raise InputError(f"{name}: a label is larger in size than the limit of {LARGEST_VALUE:g}; rescale it")
        return found
    y = labels.encode(found, classes)
    if (y < 0).any() and (unseen := (y < 0) & ~labels.is_blank(found)).any():
        row = int(unseen.argmax())
        raise InputError(
            f"{name}: row {row + 1:,} has the label {quoted(labels.spelled(found[row]))}, which "
            f"training never saw (it has {listed(map(quoted, classes))}); mend the label or remove those rows"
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
