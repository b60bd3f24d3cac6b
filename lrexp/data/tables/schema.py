"""Tables as matrices: numeric columns as they are, text columns as one-hot features."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lrexp import matrix
from lrexp.data import labels
from lrexp.data.source import Source
from lrexp.data.spec import DataSpec, Rows
from lrexp.errors import InputError, counted, listed, note, quoted, suggestion
from lrexp.matrix import Array, Matrix

if TYPE_CHECKING:  # pyarrow loads only when a table is read
    from lrexp.data.tables.cells import Cells
    from lrexp.data.tables.columns import Column, Levels

_SWITCHES = {"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0}


@dataclass
class Field:
    """A column in use. A text column has a feature per category, then one that marks missing cells."""

    name: str
    categories: list[str] | None = None

    @property
    def features(self) -> list[str]:
        if self.categories is None:
            return [self.name]
        return [f"{self.name}={category}" for category in [*self.categories, "?"]]


@dataclass
class TableSchema:
    fields: list[Field]
    label: str
    file_columns: list[str]  # all of the training file's, to place the cells of a file with no header
    dense: bool
    missing: list[str] | None = None  # the words for a missing cell, if not the usual ones
    format: str = "table"

    @property
    def names(self) -> list[str]:
        return [feature for field in self.fields for feature in field.features]

    @property
    def feature_count(self) -> int:
        """Without the markers of missing cells, which imputation removes."""
        return sum(1 if field.categories is None else len(field.categories) for field in self.fields)

    @property
    def spans(self) -> Array:
        """Field i has the features from spans[i] to spans[i + 1]."""
        return matrix.starts_of(np.array([len(field.features) for field in self.fields]))

    def read(self, source: Source, need_labels: bool, jobs: int) -> Iterator[Rows]:
        """Another table in these features, block by block. Columns are matched by name."""
        from lrexp.data.tables.cells import read_cells
        from lrexp.data.tables.columns import Column

        unseen: Counter[str] = Counter()
        rows = empty_rows = 0
        for cells in read_cells(source, None, jobs, self.file_columns):
            cells.missing = None if self.missing is None else tuple(self.missing)
            if not cells.has_header:
                cells.table = cells.table.rename_columns(self._names_by_position(cells, source.name))
            finder = ColumnFinder(cells.table.column_names, f"{source.name}:1")
            columns = [Column(cells, finder.require(field.name)) for field in self.fields]
            parts = [
                column.required_numbers() if field.categories is None else _places(column.levels(), field)
                for field, column in zip(self.fields, columns)
            ]
            unseen += {f.name: int((part < 0).sum()) for f, part in zip(self.fields, parts) if f.categories is not None}
            rows, empty_rows = rows + cells.table.num_rows, empty_rows + cells.empty_rows
            label = finder.require(self.label) if need_labels else finder.find(self.label)
            found = None if label is None else read_labels(cells, Column(cells, label), need_labels)
            yield Rows(self.assemble(parts), found)
        for name, count in unseen.most_common(5):
            note(
                f"{source.name}: in column {quoted(name)}, {count:,} of {rows:,} cells are categories new to the model"
            )
        if empty_rows and not need_labels:
            note(f"{source.name}: skipped {counted(empty_rows, 'empty row')}; write NA in a cell to get a prediction")

    def _names_by_position(self, cells: "Cells", name: str) -> list[str]:
        for names in (self.file_columns, [column for column in self.file_columns if column != self.label]):
            if len(names) == cells.table.num_columns:
                return names
        raise InputError(
            f"{name}:1: the table has no header and {cells.table.num_columns} columns, where the training "
            f"data had {len(self.file_columns)}; add a header that names them"
        )

    def assemble(self, parts: Sequence[Array]) -> Matrix:
        """From each field's numbers, or its category places (-1 for one that training never saw)."""
        spans, rows = self.spans, len(parts[0])
        if self.dense:
            by_feature = np.empty((spans[-1], rows))
            for field, part, start, end in zip(self.fields, parts, spans, spans[1:]):
                by_feature[start:end] = part if field.categories is None else part == np.arange(end - start)[:, None]
            return by_feature.T.copy()
        values = np.empty((len(parts), rows))
        columns = np.empty(values.shape, np.int32)
        for j, (field, part) in enumerate(zip(self.fields, parts)):
            values[j], columns[j] = (part, spans[j]) if field.categories is None else (part >= 0, spans[j] + part)
        filled = np.ascontiguousarray(values.T != 0)
        starts = matrix.starts_of(filled.sum(axis=1))
        return matrix.csr(values.T[filled], columns.T[filled], starts, spans[-1])


class ColumnFinder:
    """Finds a column by its name, in any letter case where that is clear."""

    def __init__(self, names: list[str], where: str) -> None:
        self._names, self._where = names, where
        self._exact = set(names)
        self._by_folded: dict[str, list[str]] = {}
        for name in names:
            self._by_folded.setdefault(name.casefold(), []).append(name)

    def find(self, name: str) -> str | None:
        alike = self._by_folded.get(name.casefold(), [])
        return name if name in self._exact else alike[0] if len(alike) == 1 else None

    def require(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise InputError(f"{self._where}: there is no column {quoted(name)}; {suggestion(name, self._names)}")
        return found

    def named_or_numbered(self, name: str) -> str:
        if name not in self._exact and name.isdecimal() and 1 <= int(name) <= len(self._names):
            return self._names[int(name) - 1]
        return self.require(name)


def roles(cells: "Cells", spec: DataSpec, name: str) -> tuple[str, list[str], set[str]]:
    """The label column, the feature columns, and those of them that the config calls categorical."""
    names = cells.table.column_names
    finder = ColumnFinder(names, f"{name}:1")
    dropped = set(map(finder.named_or_numbered, spec.drop))
    categorical = set(map(finder.named_or_numbered, spec.categorical))
    dropped |= set(cells.index) - categorical
    kept = [column for column in names if column not in dropped] or names
    label = kept[-1] if spec.label is None else finder.named_or_numbered(spec.label)
    features = [column for column in names if column != label and column not in dropped]
    if not features:
        raise InputError(f"{name}:1: the table has no column besides the label {quoted(label)}; check the separator")
    return label, features, categorical


def from_cells(cells: "Cells", spec: DataSpec, name: str) -> tuple[TableSchema, Rows]:
    """A whole training table."""
    from lrexp.data.tables.columns import Column

    label, features, categorical = roles(cells, spec, name)
    if index := [column for column in cells.index if column not in (label, *features)]:
        note(f"{name}: left out {listed(map(quoted, index))}, which the file marks as its row index")
    fields, parts = [], []
    for feature in features:
        column = Column(cells, feature)
        numbers = None if feature in categorical else column.numbers()
        if numbers is not None:
            fields.append(Field(feature))
            parts.append(numbers)
            continue
        if feature not in categorical and column.number_share() >= 0.5:
            raise column.stray_cell()
        levels = column.levels()
        column.check_na(levels)
        fields.append(Field(feature, labels.merge_spellings(levels.texts, levels.counts)))
        parts.append(_places(levels, fields[-1]))
        _note_spellings(levels.texts, fields[-1], name)
    schema = TableSchema(
        fields, label, cells.table.column_names, False, None if cells.missing is None else list(cells.missing)
    )
    schema.dense = bool(len(fields) >= matrix.DENSE_FROM * schema.spans[-1])
    return schema, Rows(schema.assemble(parts), read_labels(cells, Column(cells, label), required=True))


def _places(levels: "Levels", field: Field) -> Array:
    categories = field.categories or []
    places = labels.places_among(levels.texts, categories)
    switches = [_SWITCHES.get(category.lower()) for category in categories]
    if set(switches) == {0, 1} and len(switches) == 2:  # one program's True is another's 1
        for index in np.flatnonzero(places < 0):
            switch = _SWITCHES.get(labels.spelled(levels.texts[index]).lower())
            places[index] = -1 if switch is None else switches.index(switch)
    return np.append(places, len(categories))[levels.places]


def _note_spellings(texts: list[str], field: Field, name: str) -> None:
    variants = sorted(set(map(labels.spelled, texts)) - set(field.categories or []))
    if variants:
        note(f"{name}: in column {quoted(field.name)}, {listed(map(quoted, variants), 3)} joined a like spelling")


def read_labels(cells: "Cells", column: "Column", required: bool) -> Array | None:
    """The labels; None where some are missing and none is required."""
    values = column.numbers()
    if values is None:
        levels = column.levels()
        if len(levels.texts) > 2 and column.number_share() >= 0.9:
            raise column.stray_cell()
        values, missing = np.array([*levels.texts, ""])[levels.places], levels.places < 0
    else:
        missing = np.isnan(values)
    if missing.any() and required:
        where = cells.locate(int(missing.argmax()))
        raise InputError(
            f"{where}: the row has no label in column {quoted(column.name)}, only an empty cell or a word such as NA; "
            "fill it in, remove the row, or name another label column (data.label, or --label)"
        )
    return None if missing.any() else values
