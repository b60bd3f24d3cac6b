"""A config, read and checked."""

import dataclasses
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lrexp.arm import Schedule, keys_of
from lrexp.cached import cached
from lrexp.config import readers, yaml_tree
from lrexp.config.keys import LISTED, OPTIONS
from lrexp.config.yaml_tree import Node
from lrexp.data import dataset
from lrexp.data.dataset import Dataset
from lrexp.data.source import file_stem
from lrexp.data.spec import DataSpec, InMemory
from lrexp.errors import InputError, quoted
from lrexp.models.registry import MODELS
from lrexp.selectors.own import OwnScore
from lrexp.selectors.registry import SELECTORS
from lrexp.threads import available_cores

ALWAYS_SHOWN = ("selector", "keep", "bias", "reweight")
ConfigSource = str | os.PathLike[str] | Mapping[str, Any]
Overrides = Mapping[str, Any] | Iterable[str]  # dotted keys with values, or KEY=VALUE texts


@dataclass(frozen=True)
class Comparison:
    scores: list[str]  # the first is held against the others
    scales_differ: bool


@dataclass(frozen=True)
class Config:
    stated: dict[str, Any]  # by key; a list of values for an axis
    where: dict[str, str]  # where each stated key stands
    name: str
    file: Path | None = None  # what the run's folder belongs to
    quiet_keys: frozenset[str] = field(default_factory=frozenset)  # set by lrexp, so never noted as unused
    comparison: Comparison | None = None

    def axis(self, key: str) -> list[Any]:
        return self.stated.get(key, [LISTED[key].default])

    def option(self, key: str) -> Any:
        return self.stated.get(key, OPTIONS[key].default)

    def place(self, key: str) -> str:
        return self.where.get(key, self.where["data"])

    @property
    def is_regression(self) -> bool:
        return not MODELS[self.axis("model")[0]].for_classes

    @property
    def metric(self) -> str:
        return self.option("metric") or ("r2" if self.is_regression else "accuracy")

    @property
    def swept(self) -> list[str]:
        return [key for key in LISTED if len(self.axis(key)) > 1]

    @cached
    def shown_keys(self) -> list[str]:
        """The keys that tables show for each arm, unless they mean nothing to any."""
        shown = {*self.swept, "threshold", "chi2"} - set(ALWAYS_SHOWN)
        return [*ALWAYS_SHOWN, *(key for key in LISTED if key in shown)]

    @property
    def chi2(self) -> str:
        """The statistic in the `chi2` column of ranks.csv: the config's, unless the selectors name only others."""
        named = [name for name in self.axis("selector") if name.startswith("chi2-")]
        if named and "chi2" not in self.axis("selector") and "chi2" not in self.stated:
            return named[0]
        return f"chi2-{self.axis('chi2')[0]}"

    @cached
    def data_names(self) -> list[str]:
        paths = [spec.train for spec in self.axis("data")]
        names = [file_stem(path) for path in paths]
        if len(set(names)) < len(names):
            names = [f"{Path(str(path)).parent.name}-{name}".lstrip("-") for path, name in zip(paths, names)]
        while (times := Counter(map(str.casefold, names))) and len(times) < len(names):  # they name files
            names = [f"{name}-{at}" if times[name.casefold()] > 1 else name for at, name in enumerate(names, 1)]
        return names

    @cached
    def model_keys(self) -> list[str]:
        """The swept keys that tell models on all features apart."""
        return [key for key in self.swept if key in ("data", *keys_of("prepare", "model"))]

    def datasets(self, jobs: int | None) -> Iterator[Dataset]:
        """Each is read when it is asked for, but a missing file is refused at once."""
        for spec in self.axis("data"):
            for path in filter(None, (spec.train, spec.test)):
                if isinstance(path, str) and path != "-" and not os.path.exists(path):
                    hint = "a path in a config is relative to that file"
                    raise InputError(f"{self.place('data')}: there is no file {path}; {hint}")
        jobs, ngrams = jobs or available_cores(), max(self.axis("ngrams"))
        return (dataset.load(spec, self.is_regression, jobs, ngrams) for spec in self.axis("data"))

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Config":
        """With these plain values for the keys that it does not state."""
        added = _read(yaml_tree.from_python(defaults, self.place("data")))[0]
        return replace(self, stated=added | self.stated, quiet_keys=self.quiet_keys | (set(added) - set(self.stated)))

    def resolved(self) -> dict[str, Any]:
        """As plain values with absolute paths: a config that runs from any folder."""
        keys = (key for key in [*OPTIONS, *LISTED] if key in self.stated)
        plain = {key: _plain(key, self.stated[key]) for key in keys}
        return {"name": self.name} | {key: plain[key] for key in sorted(plain, key=OPTIONS.__contains__)}


def load(source: ConfigSource, overrides: Overrides = (), where: str = "config") -> Config:
    """`where` names a mapping in messages."""
    file = None if isinstance(source, Mapping) else Path(source)
    root = yaml_tree.from_python(source, where) if file is None else yaml_tree.read_file(file)
    if not isinstance(root.value, dict):
        raise root.error("this is not a config of `key: value` lines; for a data file, draft one with `lrexp init`")
    for keys, node in _parsed(overrides):
        root = _overridden(root, keys, node)
    stated, places = _read(root)
    if "data" not in stated:
        raise root.error("the key `data` is missing; name the data file, as in `data: train.csv`")
    default_name = file.stem if file else file_stem(stated["data"][0].train)
    name = stated.pop("name", None) or readers.folder_name(Node(default_name, root.where), "name")
    return Config(stated, places, name, file)


def _read(root: Node) -> tuple[dict[str, Any], dict[str, str]]:
    stated: dict[str, Any] = {}
    given = readers.entries(root, "", [*LISTED, *OPTIONS])
    for key, node in given.items():
        if node.value is None:
            continue
        if key in OPTIONS:
            stated[key] = OPTIONS[key].read(node, key)
            continue
        items = node.value if isinstance(node.value, list) else [node]
        if not items:
            raise node.error(f"{key} is an empty list; give a value, or remove the key")
        values = [LISTED[key].read(item, key) for item in items]
        values = [spec for matches in values for spec in matches] if key == "data" else told_apart(values)
        stated[key] = list(dict.fromkeys(values))
    return stated, {key: given[key].where for key in stated}


def told_apart(values: list[Any]) -> list[Any]:
    """Callables are known by their names, which two may share."""
    times = Counter(values)
    return [
        OwnScore.of(f"{value}-{place}", function=value.function)
        if isinstance(value, OwnScore)
        and value.function
        and (times[value] > 1 or value in (*SELECTORS, "none", "tuned"))
        else value
        for place, value in enumerate(values, 1)
    ]


def _parsed(overrides: Overrides) -> Iterable[tuple[list[str], Node]]:
    if isinstance(overrides, Mapping):
        for key, value in overrides.items():
            yield key.split(".", 2), yaml_tree.from_python(value, f"overrides[{key!r}]")
        return
    for setting in overrides:
        key, equals, value = setting.partition("=")
        if not equals or not key:
            raise InputError(f"--set {quoted(setting)}: write it as KEY=VALUE, such as --set 'C=[0.1, 1]'")
        where = f"--set {key}"
        yield key.strip().split(".", 2), Node("-", where) if value == "-" else yaml_tree.parse(value, where)


def _overridden(node: Node | None, keys: list[str], new: Node, parent: str = "") -> Node:
    if not keys:
        return new
    if node and isinstance(node.value, list) and parent == "data":
        return replace(node, value=[_overridden(item, keys, new, parent) for item in node.value])
    entries = dict(node.value) if node and isinstance(node.value, dict) else {}
    if node and isinstance(node.value, str | InMemory) and parent == "data":
        entries = {"train": node}
    key = next((old for old in entries if old.lower() == keys[0].lower()), keys[0])
    entries[key] = _overridden(entries.get(key), keys[1:], new, key.lower())
    return Node(entries, (node or new).where)


def _plain(key: str, value: Any) -> Any:
    if key in LISTED and isinstance(value, list):
        return [_plain(key, item) for item in value] if len(value) > 1 else _plain(key, value[0])
    if isinstance(value, DataSpec):
        fields = {name: item for name, item in vars(value).items() if item != getattr(DataSpec(""), name)}
        return {name: _plain(name, item) for name, item in fields.items()}
    if isinstance(value, InMemory):
        return str(value)
    if isinstance(value, OwnScore):
        return f"{os.path.abspath(value.path)}:{value.rpartition(':')[2]}" if value.path else str(value)
    if isinstance(value, Schedule):
        return dataclasses.asdict(value)
    if key in ("train", "test", "names", "folds") and isinstance(value, str) and value != "-":
        return os.path.abspath(value)
    if key == "costs":
        two_class_names = {labels: name for name, labels in readers.TWO_CLASS_COSTS.items()}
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
