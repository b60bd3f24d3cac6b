"""What each feature is, is called and is made from, after some steps. None of it depends on rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from lrexp.cached import cached
from lrexp.data.dataset import Schema
from lrexp.data.tables.schema import TableSchema
from lrexp.errors import InputError, quoted, suggestion
from lrexp.matrix import Array
from lrexp.transforms import chain, expansions
from lrexp.transforms.steps import Step

NUMERIC = "numeric"  # names all numeric columns, unless one is called so
RENAMED = {"log1p": "log1p({})", "exp": "exp({})", "binarize": "{}>0"}
# Each feature's column, and the inputs that make each column after the inputs themselves.
Sources = tuple[Array, list[tuple[int, ...]]]


class Kind(IntEnum):
    NUMBER = 0  # of a table
    VALUE = 1  # of a file without column types
    FLAG = 2  # marks a number's gaps
    CATEGORY = 3  # of which a row has at most one in a column
    OTHER = 4


@dataclass
class Layout:
    schema: Schema
    before: "Layout | None" = None
    step: Step | None = None

    @classmethod
    def of(cls, schema: Schema, steps: Iterable[Step] = ()) -> "Layout":
        layout = cls(schema)
        for step in steps:
            layout = cls(schema, layout, step)
        return layout

    @classmethod
    def planned(cls, schema: Schema, transform: str) -> "Layout":
        layout = cls(schema)
        for link in chain.parse(transform):
            layout = cls(schema, layout, layout.step_for(link))
        return layout

    def step_for(self, link: chain.Link) -> Step:
        """Without its parameters."""
        columns = self.find(link.columns, f"transform: {link.name}") if link.columns else None
        if columns is not None and (self.kinds[columns] != Kind.FLAG).any():
            columns = columns[self.kinds[columns] != Kind.FLAG]
        return Step(link.name, link.number, columns)

    def find(self, wanted: Iterable[str], where: str) -> Array:
        """A column may go by its present name, or by the name that it had in the file."""
        found = []
        for name in wanted:
            if name == NUMERIC and NUMERIC not in self.column_names:
                found.append(np.flatnonzero(self.kinds <= Kind.VALUE))
                continue
            features, columns = self._places.get(name) or self._places_in_any_case.get(name.casefold(), ([], []))
            if not (features or columns):
                hint = suggestion(name, [*self.column_names[:1000], *self.names[:1000]])
                raise InputError(f"{where} names {quoted(name)}, which is not a feature; {hint}")
            found += [np.array(features, np.int64), np.flatnonzero(np.isin(self.sources[0], columns))]
        return np.unique(np.concatenate([np.empty(0, np.int64), *found]))

    @cached
    def _places(self) -> dict[str, tuple[list[int], list[int]]]:
        places: dict[str, tuple[list[int], list[int]]] = {}
        for side, names in enumerate((self.names, self.column_names)):
            for place, name in enumerate(names):
                places.setdefault(name, ([], []))[side].append(place)
        return places

    @cached
    def _places_in_any_case(self) -> dict[str, tuple[list[int], list[int]]]:
        return {name.casefold(): places for name, places in self._places.items()}

    def split(self) -> tuple[Array, Array]:
        """The earlier features that the step takes, and those that it leaves."""
        assert self.before and self.step
        every = np.arange(len(self.before.kinds))
        return (
            (every, every[:0])
            if self.step.columns is None
            else (self.step.columns, np.delete(every, self.step.columns))
        )

    def _levels(self, taken: int) -> list[tuple[Array, Array]]:
        assert self.step
        degree, gap = self.step.number or 2, int(self.step.name == "interactions")
        expansions.check_size(self.step.name, expansions.term_count(taken, degree, gap), 0)
        return expansions.terms(taken, degree, gap)

    @cached
    def kinds(self) -> Array:
        if self.before is None or self.step is None:
            if not isinstance(self.schema, TableSchema):
                return np.full(self.schema.feature_count, Kind.VALUE)
            by_kind = {"category": Kind.CATEGORY, "text": Kind.OTHER}
            kinds = np.repeat(
                [by_kind.get(field.kind, Kind.FLAG) for field in self.schema.fields], np.diff(self.schema.spans)
            )
            kinds[self.schema.spans[:-1][[field.kind not in by_kind for field in self.schema.fields]]] = Kind.NUMBER
            return kinds
        kinds, (taken, left) = self.before.kinds.copy(), self.split()
        if not self.step.expands:
            if self.step.name in ("binarize", "exp"):
                kinds[taken[(kinds[taken] > Kind.VALUE) != (self.step.name == "binarize")]] = Kind.OTHER
            return kinds
        if self.step.name == "bins":
            made = [np.repeat(np.where(kinds[taken] <= Kind.VALUE, Kind.CATEGORY, Kind.OTHER), self.step.number)]
        else:
            made = [kinds[taken]]
            for parents, factors in self._levels(len(taken)):
                larger = np.maximum(made[-1][parents], made[0][factors])
                made.append(np.where(larger <= Kind.VALUE, larger, Kind.OTHER))
        return np.concatenate([kinds[left], *made])

    @cached
    def names(self) -> list[str]:
        return self.schema.names if self.before is None else self.renamed(self.before.names)

    def renamed(self, names: list[str], bins: list[str] | None = None) -> list[str]:
        """From names before the step to names after it."""
        assert self.step
        if not (self.step.expands or self.step.name in RENAMED):
            return names
        (taken, left), count = (part.tolist() for part in self.split()), self.step.number
        if self.step.name == "bins":
            made = bins or [f"{names[j]}[{k}/{count}]" for j in taken for k in range(1, count + 1)]
        elif self.step.expands:
            made = expansions.product_names([names[j] for j in taken], count or 2, self.step.name == "interactions")
        else:
            changed = {j: RENAMED[self.step.name].format(names[j]) for j in taken}
            return [changed.get(j, name) for j, name in enumerate(names)]
        return [names[j] for j in left] + made

    @cached
    def sources(self) -> Sources:
        """The products of two columns are a column of their own."""
        if self.before is None or self.step is None:
            widths = np.diff(self.schema.spans) if isinstance(self.schema, TableSchema) else 1
            return np.repeat(np.arange(self.input_count), widths), []
        if not self.step.expands:
            return self.before.sources
        (owners, products), (taken, left) = self.before.sources, self.split()
        if self.step.name == "bins":
            return np.append(owners[left], np.repeat(owners[taken], self.step.number)), products
        columns = [*((j,) for j in range(self.input_count)), *products]
        numbers, made = {column: number for number, column in enumerate(columns)}, [owners[taken]]
        for parents, factors in self._levels(len(taken)):
            known = list(numbers)
            pairs, place = np.unique(made[-1][parents] * len(known) + made[0][factors], return_inverse=True)
            joined = (tuple(sorted({*known[pair // len(known)], *known[pair % len(known)]})) for pair in pairs.tolist())
            made.append(np.array([numbers.setdefault(column, len(numbers)) for column in joined], np.int64)[place])
        return np.concatenate([owners[left], *made]), list(numbers)[self.input_count :]

    @property
    def input_count(self) -> int:
        return len(self.schema.fields) if isinstance(self.schema, TableSchema) else self.schema.feature_count

    @cached
    def input_names(self) -> list[str]:
        return (
            [field.name for field in self.schema.fields] if isinstance(self.schema, TableSchema) else self.schema.names
        )

    @cached
    def column_names(self) -> list[str]:
        return self.input_names + ["*".join(self.input_names[j] for j in column) for column in self.sources[1]]

    def inputs_of(self, features: Array) -> list[int]:
        """The input's columns that these features are made from."""
        (owners, products), count = self.sources, self.input_count
        is_used = np.bincount(owners[features], minlength=count) > 0
        for product in np.flatnonzero(is_used[count:]):
            is_used[list(products[product])] = True
        return np.flatnonzero(is_used[:count]).tolist()

    def unit_names(self, unit: str) -> list[str]:
        return self.column_names if unit == "column" else self.names
