"""YAML as a tree of texts that know their line.

Scalars stay text, so each key decides what `yes` or `1e-4` means to it.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lrexp import limits
from lrexp.data.spec import InMemory
from lrexp.errors import InputError, quoted

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node] | InMemory | Callable[..., Any] | None"
    where: str  # for messages: `file:line`, or the option that gave it
    folder: Path = Path()  # what its paths are relative to
    size: int = 1  # values within, with aliases expanded

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}")


def read_file(path: Path) -> Node:
    try:
        with open(path, "rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > limits.CONFIG_BYTES:
        raise InputError(
            f"{path}:1: a config may hold at most {limits.CONFIG_BYTES >> 10} KB; "
            f"if this is a data file, start with `lrexp init {path}`"
        )
    return parse(content, str(path), path.parent if path.is_file() else Path(), numbered=True)


def parse(content: str | bytes, name: str, folder: Path = Path(), numbered: bool = False) -> Node:
    builder = _Builder(yaml.parse(content, _LOADER), name, folder, numbered)
    try:
        return builder.document()
    except yaml.MarkedYAMLError as error:
        problem = f"{error.context}: {error.problem}" if error.context else error.problem
        hint = "indent with spaces, not tabs, and quote text that holds %, @, * or a colon"
        raise InputError(f"{builder.where(error.problem_mark)}: not valid YAML ({problem}); {hint}") from None
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n" if isinstance(content, bytes) else "\n") + 1  # type: ignore[arg-type]
        raise InputError(f"{name}:{line}: this is not UTF-8 text ({error.reason}); save it as UTF-8") from None


def is_data(value: Any) -> bool:
    """A data frame, an Arrow table, or (X, y)."""
    if isinstance(value, tuple) and len(value) == 2 and len(getattr(value[1], "shape", ())) < 2:
        value = value[0]
    return isinstance(value, InMemory) or len(getattr(value, "shape", ())) == 2


def from_python(value: Any, where: str, depth: int = 0) -> Node:
    if depth > limits.CONFIG_DEPTH:
        raise InputError(f"{where}: values are nested deeper than the limit of {limits.CONFIG_DEPTH}")
    if is_data(value):
        return Node(value if isinstance(value, InMemory) else InMemory(value), where)
    if callable(value):
        return Node(value, where)
    if isinstance(value, Mapping):
        return Node({str(key): from_python(item, where, depth + 1) for key, item in value.items()}, where)
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", None):
        return Node([from_python(item, where, depth + 1) for item in value], where)
    if isinstance(value, os.PathLike):
        return Node(os.fspath(value), where)
    return Node(None if value is None else str(value), where)


class _Builder:
    """Works from parser events, so that it can stop at a limit before reading the rest."""

    def __init__(self, events: Iterator[Any], name: str, folder: Path, numbered: bool) -> None:
        self._events, self._name, self._folder, self._numbered = events, name, folder, numbered
        self._anchors: dict[str, Node] = {}
        self._values = 0

    def where(self, mark: Any) -> str:
        return f"{self._name}:{mark.line + 1}" if self._numbered and mark else self._name

    def document(self) -> Node:
        root = Node(None, f"{self._name}:1" if self._numbered else self._name)
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (node := self._node(event, 0)).value is not None:
                if root.value is not None:
                    raise node.error("a second YAML document starts here; put each config in its own file")
                root = node
        return root

    def _node(self, event: Any, depth: int) -> Node:
        where, before = self.where(event.start_mark), self._values
        alias = self._anchors.get(event.anchor or "") if isinstance(event, yaml.AliasEvent) else None
        self._values += alias.size if alias else 1
        if self._values > limits.CONFIG_VALUES:
            raise InputError(
                f"{where}: with aliases expanded, a config may hold at most {limits.CONFIG_VALUES:,} values"
            )
        if depth > limits.CONFIG_DEPTH:
            raise InputError(f"{where}: values are nested deeper than the limit of {limits.CONFIG_DEPTH}")
        if isinstance(event, yaml.AliasEvent):
            if alias is None:
                raise InputError(f"{where}: no anchor &{event.anchor} stands before this alias; add it")
            return alias
        value: str | list[Node] | dict[str, Node] | None
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = list(self._children(depth))
        else:
            value = self._mapping(self._children(depth))
        node = Node(value, where, self._folder, self._values - before)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _mapping(self, children: Iterator[Node]) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, item in zip(children, children):
            if not isinstance(key.value, str):
                raise key.error("a key must be plain text; check the colons and brackets")
            if ":" in key.value and item.value is None:
                spaced = key.value.replace(":", ": ", 1)
                raise key.error(f"YAML reads {quoted(key.value)} as one word; add a space, as in {quoted(spaced)}")
            if key.value in own:
                raise key.error(f"the key {quoted(key.value)} is given twice; keep one, or use a list")
            if key.value == "<<" and isinstance(item.value, dict):
                merged |= item.value
            else:
                own[key.value] = Node(item.value, key.where, item.folder, item.size)
        return merged | own
