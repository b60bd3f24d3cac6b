"""Which column of a table is which."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lrexp.data.spec import DataSpec
from lrexp.errors import InputError, quoted, suggestion

if TYPE_CHECKING:
    from lrexp.data.tables.cells import Cells


def check_names(names: list[str], where: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{where}: two columns are named {quoted(repeated[0])}; rename one")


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
            advice = suggestion(name, (other[:100] for other in self._names))
            raise InputError(f"{self._where}: there is no column {quoted(name)}; {advice}")
        return found

    def named_or_numbered(self, name: str) -> str:
        if name not in self._exact and name.isdecimal() and 1 <= int(name) <= len(self._names):
            return self._names[int(name) - 1]
        return self.require(name)

    def all_of(self, entries: Iterable[str]) -> list[str]:
        """From names, numbers and ranges of numbers such as 3-7."""
        found = []
        for entry in entries:
            span = None if entry in self._exact else re.fullmatch(r"(\d{1,9})-(\d{1,9})", entry)
            if span and 1 <= int(span[1]) <= int(span[2]) <= len(self._names):
                found += self._names[int(span[1]) - 1 : int(span[2])]
            else:
                found.append(self.named_or_numbered(entry))
        return found


@dataclass
class Roles:
    label: str
    features: list[str]
    categorical: set[str]
    text: set[str]
    ids: list[str]
    group: str | None
    time: str | None


def find_roles(cells: "Cells", spec: DataSpec) -> Roles:
    where = f"{cells.name}:1"
    finder = ColumnFinder(cells.names, where)
    dropped, categorical, text = (set(finder.all_of(entries)) for entries in (spec.drop, spec.categorical, spec.text))
    ids = list(dict.fromkeys(finder.all_of(spec.id)))
    label, group, time = (name and finder.named_or_numbered(name) for name in (spec.label, spec.group, spec.time))
    if cells.format == "documents":
        if "label" not in cells.names:
            raise InputError(f"{cells.name}: the folder has no subfolders; put each class's text files in its own")
        text, ids = {"text"}, ["file"]
    if both := text & categorical:
        raise InputError(f"{where}: column {quoted(min(both))} is in data.text and data.categorical; choose one")
    apart = {*dropped, *ids, group, time, *(set(cells.index) - categorical - text)}
    no_label = apart | text
    label = label or cells.label or ([name for name in cells.names if name not in no_label] or cells.names)[-1]
    for key, names in (("group", [group]), ("time", [time]), ("text", text)):
        if label in names:
            raise InputError(f"{where}: column {quoted(label)} is the label and in data.{key}; change one of them")
    features = [name for name in cells.names if name != label and name not in apart]
    if not features:
        raise InputError(f"{where}: the table has no column besides the label {quoted(label)}; check the separator")
    return Roles(label, features, (categorical | cells.categorical) - text, text, ids, group, time)
