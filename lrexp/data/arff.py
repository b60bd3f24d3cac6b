"""ARFF: its header, and sparse rows of numbers. Any other ARFF file is a table."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from lrexp import matrix
from lrexp.data.ids import IdSchema
from lrexp.data.source import Source
from lrexp.data.spec import BLOCK_ROWS, DataSpec, Rows
from lrexp.data.tables.roles import ColumnFinder
from lrexp.errors import InputError, quoted
from lrexp.matrix import Array

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|numeric|real|integer|string|date)", re.I)
_VALUE = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*,")
_ENTRY = re.compile(rf"\s*(\d+)\s+({_QUOTED}|[^,\s]+)\s*(?:,|$)")
_COMMENT = re.compile(rf"({_QUOTED})|%.*")
_ESCAPES = {"n": "\n", "r": "\n", "t": "\t"}


@dataclass
class Attribute:
    name: str
    values: list[str] | None  # of a nominal attribute
    is_numeric: bool
    declaration: str

    @property
    def omitted(self) -> str:
        """What a sparse row means by leaving it out."""
        return self.values[0] if self.values else "0" if self.is_numeric else "?"


class Arff:
    def __init__(self, source: Source) -> None:
        self.name = source.name
        self.attributes: list[Attribute] = []
        bare = ((n, _COMMENT.sub(r"\1", line).strip() if "%" in line else line) for n, line in source.lines())
        lines = ((number, line) for number, line in bare if line)
        for number, line in lines:
            if line.lower() == "@data":
                break
            if match := _ATTRIBUTE.match(line):
                values = list(map(unquoted, _VALUE.findall(match[2][1:-1] + ","))) if match[2][0] == "{" else None
                is_numeric = match[2].lower() in ("numeric", "real", "integer") or values == ["0", "1"]
                self.attributes.append(Attribute(unquoted(match[1]), values, is_numeric, line))
            elif not line.lower().startswith("@relation"):
                raise InputError(
                    f"{self.name}:{number}: {quoted(line)} is not @data, nor a numeric, nominal, string or date "
                    "@attribute; mend it"
                )
        first = next(lines, None)
        if first is None or not self.attributes:
            raise InputError(f"{self.name}:1: the file has no rows; check the path")
        self.names = [attribute.name for attribute in self.attributes]
        self.is_sparse = first[1].startswith("{")
        self.rows = chain([first], lines)

    def label(self, spec: DataSpec) -> int:
        """The last attribute, unless a sparse file has just one that is nominal: Weka moves that to the front."""
        if spec.label is not None:
            return self.place(ColumnFinder(self.names, f"{self.name}:1").named_or_numbered(spec.label))
        nominal = [j for j, attribute in enumerate(self.attributes) if attribute.values]
        return nominal[0] if self.is_sparse and len(nominal) == 1 else len(self.names) - 1

    def place(self, name: str) -> int:
        return len(self.names) - 1 - self.names[::-1].index(name)  # the label may share its name with a word

    def is_matrix(self, spec: DataSpec) -> bool:
        """Whether it is sparse numbers, with no column in a role that only tables have."""
        label = self.label(spec)
        has_roles = spec.categorical or spec.text or spec.id or spec.group or spec.time or spec.missing
        return (
            self.is_sparse and not has_roles and all(a.is_numeric for j, a in enumerate(self.attributes) if j != label)
        )

    def entries(self, number: int, line: str) -> dict[int, str]:
        """A row's values as written, by attribute. A sparse row gives only some."""
        if not line.startswith("{"):
            values = _VALUE.findall(line + ",") if "'" in line or '"' in line else line.split(",")
            if len(values) != len(self.names):
                raise InputError(
                    f"{self.name}:{number}: the row has {len(values)} values for {len(self.names)} attributes; "
                    "give one for each, and no row weight"
                )
            return dict(enumerate(values))
        *parts, rest = _ENTRY.split(line[1:-1].strip())
        entries = dict(zip(map(int, parts[1::3]), parts[2::3]))
        is_whole = line.endswith("}") and not rest and not any(parts[::3]) and 3 * len(entries) == len(parts)
        if not is_whole or max(entries, default=0) >= len(self.names):
            raise InputError(
                f"{self.name}:{number}: the row is not {{index value, ...}} with distinct indices below "
                f"{len(self.names):,}; mend it"
            )
        return entries

    def blocks(self, places: Array, width: int, label: int | None) -> Iterator[Rows]:
        """Attribute j becomes feature places[j], unless that is -1."""
        while lines := list(islice(self.rows, BLOCK_ROWS)):
            cells, columns, values = [], [], []
            for number, line in lines:
                entries = self.entries(number, line)
                if label is not None:
                    cells.append(self._label_cell(number, entries.pop(label, None), self.attributes[label]))
                row = places[np.fromiter(entries, np.int64, len(entries))]
                numbers = self._numbers(number, entries.values())
                columns.append(row[row >= 0])
                values.append(numbers[row >= 0])
            starts = matrix.starts_of(np.array(list(map(len, columns))))
            X = matrix.csr(np.concatenate(values), np.concatenate(columns), starts, width)
            X.sum_duplicates()
            X.eliminate_zeros()
            yield Rows(X, None if label is None else _labels(cells, self.attributes[label]))

    def _label_cell(self, number: int, written: str | None, attribute: Attribute) -> str | None:
        cell = attribute.omitted if written is None else unquoted(written.strip())
        if cell == "?":
            return None
        if attribute.values is None and attribute.is_numeric:
            self._numbers(number, [cell])
        elif attribute.values and cell not in attribute.values:
            raise InputError(f"{self.name}:{number}: the header does not declare the label {quoted(cell)}; mend it")
        return cell

    def _numbers(self, number: int, cells: Iterable[str]) -> Array:
        try:
            numbers = np.fromiter(map(float, cells), float)
            if np.isfinite(numbers).all():
                return numbers
        except ValueError:
            pass
        raise InputError(f"{self.name}:{number}: a value is missing or not a finite number; sparse rows need one")

    def keeping(self, kept: list[int]) -> Iterator[bytes]:
        """The file with only these ascending attributes."""
        yield "\n".join(["@relation selected", *(self.attributes[j].declaration for j in kept), "@data\n"]).encode()
        renumbered = {old: new for new, old in enumerate(kept)}
        for number, line in self.rows:
            entries = sorted((renumbered[j], cell) for j, cell in self.entries(number, line).items() if j in renumbered)
            if line.startswith("{"):
                yield ("{" + ",".join(f"{j} {cell}" for j, cell in entries) + "}\n").encode()
            else:
                yield (",".join(cell for _, cell in entries) + "\n").encode()


def unquoted(value: str) -> str:
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return value
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])


def read(file: Arff, spec: DataSpec) -> tuple[IdSchema, Rows]:
    """A whole training file for which `is_matrix` holds."""
    label, dropped = file.label(spec), set(ColumnFinder(file.names, f"{file.name}:1").all_of(spec.drop))
    ids = np.array([j for j, name in enumerate(file.names) if j != label and name not in dropped], np.int64)
    places = np.full(len(file.names), -1)
    places[ids] = np.arange(len(ids))
    blocks = list(file.blocks(places, len(ids), label))
    schema = IdSchema("arff", ids, False, [file.names[j] for j in ids.tolist()], file.names[label])
    return schema, Rows(matrix.stacked([rows.X for rows in blocks]), np.concatenate([rows.labels for rows in blocks]))


def read_like(schema: IdSchema, source: Source, need_labels: bool, jobs: int) -> Iterator[Rows]:
    """Another file in the features of `schema`, matched by name. An attribute that it lacks is zero."""
    file = Arff(source)
    finder = ColumnFinder(file.names, f"{file.name}:1")
    label_name = (finder.require if need_labels else finder.find)(schema.label or "")
    label = None if label_name is None else file.place(label_name)
    known = {name: place for place, name in enumerate(schema.names)}
    places = np.array([known.get(name, -1) for name in file.names])
    if len(known) < len(schema.ids) and len(file.names) > schema.ids[-1]:  # repeated names match by position
        places[schema.ids] = np.arange(len(schema.ids))
    if places.max() < 0:
        raise InputError(f"{file.name}:1: no attribute has the name of one in the training data; check the path")
    return file.blocks(places, len(schema.ids), label)


def _labels(cells: list[str | None], attribute: Attribute) -> Array:
    """Numbers or text by the header, so that all blocks agree."""
    are_numbers = attribute.is_numeric or all(re.fullmatch(r"[-+]?\d+(\.\d*)?", v) for v in attribute.values or [""])
    return np.array(cells, object).astype(float) if are_numbers else np.array(cells, object)
