"""A config, read and checked."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lrexp.config import readers as values
from lrexp.config import yaml_tree as nodes
from lrexp.config.keys import AXES, OPTIONS
from lrexp.config.yaml_tree import Node
from lrexp.data.spec import DataSpec
from lrexp.engine.sgd import Schedule
from lrexp.errors import InputError, quoted
from lrexp.models.settings import REGRESSIONS

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]
Overrides = Mapping[str, Any] | Iterable[str]  # dotted keys with values, or KEY=VALUE texts


@dataclass(frozen=True)
class Config:
    stated: dict[str, Any]  # by key; a list of values for an axis
    where: dict[str, str]  # where each stated key stands
    name: str
    file: Path | None = None  # what the run's folder belongs to
    quiet_keys: frozenset[str] = field(default_factory=frozenset)  # set by lrexp, so never noted as unused

    def axis(self, key: str) -> list[Any]:
        return self.stated.get(key, [AXES[key].default])

    def option(self, key: str) -> Any:
        return self.stated.get(key, OPTIONS[key].default)

    def place(self, key: str) -> str:
        return self.where.get(key, self.where["data"])

    @property
    def is_regression(self) -> bool:
        return self.axis("model")[0] in REGRESSIONS

    @property
    def metric(self) -> str:
        return self.option("metric") or ("r2" if self.is_regression else "accuracy")

    @property
    def swept(self) -> list[str]:
        return [key for key in AXES if len(self.axis(key)) > 1]

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Config":
        """With these plain values for the keys that it does not state."""
        added = _read(nodes.from_python(defaults, self.place("data")))[0]
        return replace(self, stated=added | self.stated, quiet_keys=self.quiet_keys | (set(added) - set(self.stated)))

    def resolved(self) -> dict[str, Any]:
        """As plain values with absolute paths: a config that runs from any folder."""
        keys = (key for key in [*OPTIONS, *AXES] if key in self.stated)
        plain = {key: _plain(key, self.stated[key]) for key in keys}
        return {"name": self.name} | {key: plain[key] for key in sorted(plain, key=OPTIONS.__contains__)}


def load(source: ConfigSource, overrides: Overrides = (), where: str = "config") -> Config:
    """`where` names a mapping in messages."""
    file = None if isinstance(source, Mapping) else Path(source)
    root = nodes.from_python(source, where) if file is None else nodes.read_file(file)
    if not isinstance(root.value, dict):
        raise root.error("this is not a config of `key: value` lines; for a data file, draft one with `lrexp init`")
    for keys, node in _parsed(overrides):
        root = _overridden(root, keys, node)
    stated, places = _read(root)
    if "data" not in stated:
        raise root.error("the key `data` is missing; name the data file, as in `data: train.csv`")
    default_name = file.stem if file else file_stem(stated["data"][0].train)
    name = stated.pop("name", None) or values.folder_name(Node(default_name, root.where), "name")
    return Config(stated, places, name, file)


def file_stem(path: str) -> str:
    name = "stdin" if path == "-" else Path(path).name
    for suffixes in ((".gz", ".bz2", ".xz"), (".csv", ".tsv", ".txt", ".parquet", ".svm", ".libsvm", ".dat")):
        name = Path(name).stem if name.lower().endswith(suffixes) else name
    return name.lstrip(".") or "data"


def _read(root: Node) -> tuple[dict[str, Any], dict[str, str]]:
    stated: dict[str, Any] = {}
    given = values.entries(root, "", [*AXES, *OPTIONS])
    for key, node in given.items():
        if node.value is None:
            continue
        if key in OPTIONS:
            stated[key] = OPTIONS[key].read(node, key)
            continue
        items = node.value if isinstance(node.value, list) else [node]
        if not items:
            raise node.error(f"{key} is an empty list; give a value, or remove the key")
        stated[key] = list(dict.fromkeys(AXES[key].read(item, key) for item in items))
    return stated, {key: given[key].where for key in stated}


def _parsed(overrides: Overrides) -> Iterable[tuple[list[str], Node]]:
    if isinstance(overrides, Mapping):
        for key, value in overrides.items():
            yield key.split(".", 2), nodes.from_python(value, f"overrides[{key!r}]")
        return
    for setting in overrides:
        key, equals, value = setting.partition("=")
        if not equals or not key:
            raise InputError(f"--set {quoted(setting)}: write it as KEY=VALUE, such as --set 'C=[0.1, 1]'")
        where = f"--set {key}"
        yield key.strip().split(".", 2), Node("-", where) if value == "-" else nodes.parse(value, where)


def _overridden(node: Node | None, keys: list[str], new: Node, parent: str = "") -> Node:
    if not keys:
        return new
    if node and isinstance(node.value, list) and parent == "data":
        return replace(node, value=[_overridden(item, keys, new, parent) for item in node.value])
    entries = dict(node.value) if node and isinstance(node.value, dict) else {}
    if node and isinstance(node.value, str) and parent == "data":
        entries = {"train": node}
    key = next((old for old in entries if old.lower() == keys[0].lower()), keys[0])
    entries[key] = _overridden(entries.get(key), keys[1:], new, key.lower())
    return Node(entries, (node or new).where)


def _plain(key: str, value: Any) -> Any:
    if key in AXES and isinstance(value, list):
        return [_plain(key, item) for item in value] if len(value) > 1 else _plain(key, value[0])
    if isinstance(value, DataSpec):
        fields = {name: item for name, item in dataclasses.asdict(value).items() if item != getattr(DataSpec(""), name)}
        return {name: _plain(name, item) for name, item in fields.items()}
    if isinstance(value, Schedule):
        return dataclasses.asdict(value)
    if key in ("train", "test", "names", "folds") and isinstance(value, str) and value != "-":
        return os.path.abspath(value)
    if key == "costs":
        two_class_names = {labels: name for name, labels in values.TWO_CLASS_COSTS.items()}
        table: dict[str, Any] = {}
        for true, predicted, cost in value:
            if (true, predicted) in two_class_names:
                table[two_class_names[true, predicted]] = cost
            else:
                table.setdefault(true, {})[predicted] = cost
        return table
    if isinstance(value, tuple):
        return dict(value) if key == "reweight" else list(value)
    return value
