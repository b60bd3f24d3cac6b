"""How each config key is read, and the arms to which an axis means something. lrexp/arm.py declares the axes."""

from dataclasses import dataclass
from typing import Any

from lrexp.arm import AXES, Schedule
from lrexp.config import readers
from lrexp.config.readers import Reader, choice
from lrexp.config.yaml_tree import Node
from lrexp.data.dataset import Dataset, Schema
from lrexp.data.tables.schema import TableSchema
from lrexp.evaluation.metrics import METRICS
from lrexp.models.registry import MODELS
from lrexp.selectors.registry import SELECTORS


@dataclass(frozen=True)
class Key:
    read: Reader
    default: Any = None


def _tuned(node: Node, key: str) -> tuple[str, ...]:
    tunable = {name.lower(): name for name in AXES}
    items = node.value if isinstance(node.value, list) else [node]
    return tuple(dict.fromkeys(tunable[choice(*tunable)(item, "axis to tune")] for item in items))


# A list makes any of these an axis of the grid.
LISTED: dict[str, Key] = {"data": Key(readers.data)} | {
    key: Key(getattr(readers, axis.values) if isinstance(axis.values, str) else choice(*axis.values), axis.default)
    for key, axis in AXES.items()
}
OPTIONS: dict[str, Key] = {
    "name": Key(readers.folder_name),
    "about": Key(readers.text),
    "unit": Key(choice("feature", "column"), "feature"),
    "always": Key(readers.texts, ()),
    "folds": Key(readers.folds, 5),
    "repeats": Key(readers.repeats, "auto"),
    "tune": Key(_tuned, ()),
    "metric": Key(choice(*METRICS)),
    "margin": Key(readers.amount, 0.01),
    "sgd": Key(readers.schedule, Schedule()),
    "costs": Key(readers.costs),
    "seed": Key(readers.number(0, 2**32 - 1, whole=True), 0),
}


@dataclass(frozen=True)
class Shape:
    """What a grid needs to know of its data."""

    classes: int = 2
    schema: Schema | None = None

    @classmethod
    def of(cls, dataset: Dataset) -> "Shape":
        return cls(len(dataset.classes), dataset.schema)

    def has(self, need: str | None) -> bool:
        if need == "text":
            return isinstance(self.schema, TableSchema) and any(field.kind == "text" for field in self.schema.fields)
        return need is None or self.classes > 2


def applies(key: str, above: dict[str, Any], shape: Shape) -> bool:
    """`above` holds an arm's earlier keys."""
    axis = AXES[key]
    if not shape.has(axis.needs) or (axis.when and above[axis.when[0]] not in axis.when[1:]):
        return False
    if axis.stage == "prepare" or key in ("model", "selector"):
        return True
    if axis.stage != "select":
        return key in MODELS[above["model"]].keys
    if above["selector"] == "none":
        return False
    return above["threshold"] is None if key == "keep" else key in ("refit", *SELECTORS[above["selector"]].keys)


def needs(key: str) -> str:
    """`applies` in words."""
    axis = AXES[key]
    if axis.needs == "text":
        return "data.text"
    if axis.when:
        return f"{axis.when[0]}: {' or '.join(axis.when[1:])}"
    owner, registry = ("selector", SELECTORS) if axis.stage == "select" else ("model", MODELS)
    names = [name for name, record in registry.items() if key in record.keys]
    needed = f"{owner}: {' or '.join(names)}" if 0 < len(names) < 4 else f"a {owner} that uses it"
    return f"{needed}, and {axis.needs}" if axis.needs else needed
