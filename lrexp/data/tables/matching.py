"""More rows for a model: another table's cells in the training table's features, with no kind guessed again."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lrexp.data import labels
from lrexp.data.inputs import Input
from lrexp.data.recognise import TABLE_NAME, is_arff
from lrexp.data.source import Source
from lrexp.data.spec import DataSpec, Rows
from lrexp.data.tables import arrays, dates, delimited, formats, words
from lrexp.data.tables.cells import Cells
from lrexp.data.tables.columns import Column
from lrexp.data.tables.roles import ColumnFinder
from lrexp.data.tables.schema import Field, TableSchema
from lrexp.errors import InputError, counted, note, quoted
from lrexp.matrix import Array, Matrix

_SWITCHES = {"true": "1", "yes": "1", "false": "0", "no": "0", "1": "1", "0": "0"}


class Matcher:
    """Reads one input. Columns are matched by name, or by position where it has no header."""

    def __init__(self, schema: TableSchema, needed: Collection[int] | None, jobs: int) -> None:
        self._schema, self._jobs = schema, jobs
        places = range(len(schema.fields)) if needed is None else sorted(set(needed))
        self._needed = {field.name: field for field in (schema.fields[place] for place in places)}
        self._notations = {name: field.notation for name, field in self._needed.items()}
        self._notations[schema.label] = schema.label_notation
        self._vocabularies: dict[str, tuple[Any, int]] = {}
        self._unseen: Counter[str] = Counter()
        texts = [name for name, field in self._needed.items() if field.kind == "text"]
        self._only_text = texts[0] if len(texts) == len(self._needed) == 1 else None

    def rows(self, source: Input, data: DataSpec, need_labels: bool) -> Iterator[Rows]:
        schema, rows, empty_rows = self._schema, 0, 0
        missing = None if schema.missing is None else tuple(schema.missing)
        for block in self._blocks(source, data, need_labels):
            rows, empty_rows = rows + len(block), empty_rows + block.empty_rows
            if len(block):
                table = block.table.rename_columns(self._names(block))
                cells = replace(block, table=table, missing=missing, missing_by_value=schema.missing_by_value)
                yield self._rows_of(replace(cells, dates=data.dates), need_labels)
        for name, count in (+self._unseen).most_common(5):
            note(
                f"{source.name}: in column {quoted(name)}, {count:,} of {rows:,} cells are categories new to the model"
            )
        if empty_rows and not need_labels:
            note(f"{source.name}: skipped {counted(empty_rows, 'empty row')}; write NA in a cell to get a prediction")

    def _blocks(self, source: Input, data: DataSpec, need_labels: bool) -> Iterator[Cells]:
        if self._only_text and not need_labels and isinstance(source, Source) and self._is_plain_text(source, data):
            return formats.line_blocks(source, self._only_text)
        return formats.blocks(source, data, self._jobs, self._schema.file_columns)

    def _is_plain_text(self, source: Source, data: DataSpec) -> bool:
        """Whether nothing marks the input as a table: its name, a header, or the shape of the training file."""
        if source.kind != "text" or data.separator or TABLE_NAME.search(source.name) or is_arff(source):
            return False
        return not delimited.resembles(
            source, self._only_text or "", self._schema.separator, len(self._schema.file_columns)
        )

    def _names(self, cells: Cells) -> list[str]:
        """The block's columns under the names that training had for them."""
        schema, names = self._schema, cells.names
        if cells.has_header:
            renamed = {cells.label: schema.label} if cells.label and schema.label not in names else {}
            if cells.format == "documents" and self._only_text:
                renamed["text"] = self._only_text
            return [renamed.get(name, name) for name in names]
        unlabelled = [name for name in schema.file_columns if name != schema.label]
        features = [field.name for field in schema.fields]
        shapes = [[*unlabelled, schema.label], [*features, schema.label]] if cells.label else []
        for shape in shapes or [schema.file_columns, unlabelled, features]:
            if len(shape) == len(names):
                return shape
        raise InputError(
            f"{cells.name}:1: the table has no header and {len(names)} columns, where the training "
            f"data had {len(schema.file_columns)}; add a header that names them"
        )

    def _rows_of(self, cells: Cells, need_labels: bool) -> Rows:
        schema, finder = self._schema, ColumnFinder(cells.names, f"{cells.name}:1")
        parts = {name: self._part(field, cells[finder.require(name)]) for name, field in self._needed.items()}
        X = schema.assemble([parts.get(field.name) for field in schema.fields], len(cells), self._jobs)
        label = finder.require(schema.label) if need_labels else finder.find(schema.label)
        ids = {name: cells[found].as_written() for name in schema.id_columns if (found := finder.find(name))}
        return Rows(X, None if label is None else self._labels(cells[label]), ids)

    def _labels(self, column: Column) -> Array:
        column.notation = self._notations[self._schema.label]
        if column.notation == "text" or column.numbers is None:
            return column.levels().as_labels()
        self._notations[self._schema.label] = column.notation
        return column.numbers

    def _part(self, field: Field, column: Column) -> Matrix:
        if field.kind == "text":
            if field.name not in self._vocabularies:
                ngrams = 2 if any(" " in term for term in field.levels) else 1
                self._vocabularies[field.name] = arrays.texts(field.levels), ngrams
            terms, ngrams = self._vocabularies[field.name]
            return words.count(column.documents(), ngrams, self._jobs, terms)[1]
        if field.kind == "category":
            levels = column.levels(field.levels)
            places = _category_places(levels.texts, field)
            self._unseen[field.name] += int(levels.counts[places < 0].sum())
            return np.append(places, len(field.levels) if field.gap_level is None else field.gap_level)[levels.places]
        column.notation = self._notations[field.name]
        values = column.required(field.kind)
        self._notations[field.name] = column.notation
        return values


def _category_places(texts: list[str], field: Field) -> Array:
    """Where each text stands among the field's categories, or -1."""
    if field.gap_level is None:
        places, keys = labels.places_among(texts, field.levels), [_value]
    else:  # a model of format 1 matches exactly what it always did
        places, keys = labels.places_among(list(map(labels.unquoted, texts)), field.levels, labels.folded), []
    if sorted(map(_switch, field.levels[:3])) == ["0", "1"]:  # one program's True is another's 1
        keys.append(_switch)
    for key in keys:
        if len(unseen := np.flatnonzero(places < 0)):
            places[unseen] = labels.places_among([texts[index] for index in unseen], field.levels, key)
    return places


def _switch(text: str) -> str:
    return _SWITCHES.get(labels.spelled(text).lower(), "")


def _value(text: str) -> str:
    """The same for 0,1 and 0.1, and for a date and its midnight."""
    day_first, month_first = dates.both_readings([text])[0]
    if np.isnan(day_first) != np.isnan(month_first) or day_first == month_first:
        return f"day {np.fmin(day_first, month_first)}"
    return labels.spelled(text.replace(",", "."))
