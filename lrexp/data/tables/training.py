"""A training table: what kind each column is, and the matrix that they make."""

import numpy as np

from lrexp import matrix
from lrexp.data import labels
from lrexp.data.spec import DataSpec, LabelledRows
from lrexp.data.tables import words
from lrexp.data.tables.cells import Cells
from lrexp.data.tables.columns import Column
from lrexp.data.tables.roles import Roles, find_roles
from lrexp.data.tables.schema import Field, TableSchema
from lrexp.errors import InputError, listed, note, quoted
from lrexp.matrix import Array, Matrix

_MOST_NUMBERED_CLASSES = 20  # where one of them is a word


def from_cells(
    cells: Cells, spec: DataSpec, real_target: bool, jobs: int, ngrams: int
) -> tuple[TableSchema, LabelledRows]:
    roles = find_roles(cells, spec)
    used = {roles.label, roles.group, roles.time, *roles.ids, *roles.features}
    if index := [name for name in cells.index if name not in used]:
        note(f"{cells.name}: left out {listed(map(quoted, index))}, which the file marks as its row index")
    label = cells[roles.label]
    found = _training_labels(label, real_target)
    labelled = ~labels.is_blank(found)
    if not labelled.any():
        raise InputError(
            f"{cells.name}:1: no row has a label in column {quoted(label.name)}; name another in data.label"
        )
    cells = cells if labelled.all() else cells.take(np.flatnonzero(labelled))
    cells.prepare([name for name in roles.features if name not in roles.text], jobs)
    fields, parts = zip(*(_field(cells, name, roles, spec.flag_gaps, ngrams, jobs) for name in roles.features))
    if doubts := [column.doubt for column in (*map(cells.__getitem__, roles.features), label) if column.doubt]:
        note(f"{cells.name}: {listed(doubts, 3)}")
    has_text, width = any(field.kind == "text" for field in fields), sum(field.width for field in fields)
    if not width:
        raise InputError(f"{cells.name}:1: the text holds no word of two or more characters; check data.text")
    schema = TableSchema(
        list(fields),
        roles.label,
        cells.names,
        dense=not has_text and len(fields) >= matrix.DENSE_FROM * width,
        missing=None if cells.missing is None else list(cells.missing),
        format="arff" if cells.format == "arff" else "table",
        id_columns=roles.ids,
        group=roles.group,
        time=roles.time,
        separator=cells.separator,
        label_notation=label.notation if found.dtype.kind == "f" else "text",
        missing_by_value=True,
    )
    return schema, LabelledRows(
        schema.assemble(parts, len(cells), jobs),
        found[labelled],
        None if labelled.all() else labelled,
        _groups(cells[roles.group]) if roles.group else None,
        _times(cells[roles.time]) if roles.time else None,
    )


def _field(cells: Cells, name: str, roles: Roles, flag_gaps: bool, ngrams: int, jobs: int) -> tuple[Field, Matrix]:
    column = cells[name]
    if name in roles.text:
        terms, counts = words.count(column.documents(), ngrams, jobs)
        return Field(name, "text", terms.to_pylist()), counts
    if name not in roles.categorical:
        kind, values = ("number", column.numbers) if column.numbers is not None else ("date", column.days)
        if values is not None:
            has_gaps = bool(np.isnan(values).any())
            return Field(name, kind, [], has_gaps and flag_gaps, None, has_gaps, column.notation), values
        if column.number_share >= 0.5:
            raise column.stray_cell()
    levels = column.levels()
    column.check_na(levels)
    categories = labels.merge_spellings(levels.texts, levels.counts)
    if variants := sorted(set(map(labels.spelled, levels.texts)) - set(categories)):
        note(f"{cells.name}: in column {quoted(name)}, {listed(map(quoted, variants), 3)} joined a like spelling")
    places = np.append(labels.places_among(levels.texts, categories), len(categories))[levels.places]
    return Field(name, "category", categories, has_gaps=bool((levels.places < 0).any())), places


def _training_labels(column: Column, real_target: bool) -> Array:
    if column.numbers is not None:
        return column.numbers
    levels = column.levels()
    if len(levels.texts) > (2 if real_target else _MOST_NUMBERED_CLASSES) and column.number_share >= 0.9:
        raise column.stray_cell()
    column.check_na(levels)
    return levels.as_labels()


def _groups(column: Column) -> Array:
    levels = column.levels()
    _refuse_gaps(column, levels.places < 0, "group")
    return labels.group_codes(levels.texts)[levels.places]


def _times(column: Column) -> Array:
    times = column.numbers if column.numbers is not None else column.days
    if times is None:
        if column.number_share >= 0.5:
            raise column.stray_cell()
        raise column.refusal(0, "is neither a date nor a number, as data.time needs; name another column")
    _refuse_gaps(column, np.isnan(times), "time")
    return np.array(times)


def _refuse_gaps(column: Column, is_gap: Array, key: str) -> None:
    if is_gap.any():
        raise column.refusal(
            int(is_gap.argmax()), f"is a gap, but data.{key} needs every cell; fill it in or remove the row"
        )
