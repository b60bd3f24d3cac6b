"""A drafted config as commented YAML."""

import dataclasses
import os
from typing import Any

import numpy as np
import yaml

from lrexp.config.draft import Draft
from lrexp.config.keys import LISTED
from lrexp.config.loading import Config
from lrexp.errors import counted, listed, printable


def _flow(value: Any) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=10**9, sort_keys=False)
    return text.strip()[1:-1]


def _line(key: str, value: Any, comment: str = "") -> str:
    text = f"{key}: {_flow(value)}"
    return f"{text:<44} # {printable(comment)}" if comment else text


def as_yaml(config: Config, draft: Draft) -> str:
    """Paths are absolute, so that the config runs wherever it is saved."""
    dataset, plain = draft.dataset, config.resolved()
    shape = f"{counted(len(dataset.y), 'row')}, {counted(dataset.schema.feature_count, 'feature')}"
    lines = [f"# {printable(os.path.basename(dataset.name))}: {shape}"]
    if dataset.classes:
        sizes = zip(dataset.classes, np.bincount(dataset.y).tolist())
        balance = listed((f"{label} ({size:,} rows, {size / len(dataset.y):.0%})" for label, size in sizes), 12)
        lines.append(f"# Classes: {printable(balance)}")
        if len(dataset.classes) > 10 and all(label.lstrip("-").isdecimal() for label in dataset.classes):
            lines.append("# If the label is a quantity, such as an age, draft again with --set model=ridge.")
    else:
        lines.append(f"# The label is a real number, from {dataset.y.min():g} to {dataset.y.max():g}.")
    data = plain.pop("data") | ({"positive": dataset.classes[1]} if len(dataset.classes) == 2 else {})
    dropped: dict[str, list[str]] = {}
    for column, reason in draft.dropped.items():
        dropped.setdefault(reason, []).append(column)
    comments = {
        "train": "" if os.path.isfile(draft.spec.train) else "this was a pipe; put the file's path here",
        "label": "the column to predict; choose another with --label",
        "drop": "; ".join(f"{reason}: {listed(columns, 4)}" for reason, columns in dropped.items()),
        "categorical": "read as categories, although some levels are numbers",
    }
    lines.append("data:")
    for field in dataclasses.fields(draft.spec):
        if field.name in data:
            lines.append(_line(f"  {field.name}", data[field.name], comments.get(field.name, "")))
    for key in sorted(plain, key=lambda key: key not in LISTED):
        if key != "name" or "name" in config.where:
            lines.append(_line(key, plain[key], draft.reasons.get(key, "") if key in config.quiet_keys else ""))
    lines.append("# Add lists such as `C: [0.1, 1, 10]` to compare more; each combination is an arm.")
    return "\n".join(lines) + "\n"
