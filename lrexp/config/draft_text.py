"""A drafted config as commented YAML."""

import dataclasses
import os
from typing import Any

import numpy as np
import yaml

from lrexp.config.draft import Draft
from lrexp.config.keys import LISTED
from lrexp.config.loading import Config
from lrexp.data.tables.schema import TableSchema
from lrexp.errors import counted, listed, printable
from lrexp.transforms.layout import Layout


def _flow(value: Any) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=10**9, sort_keys=False)
    return text.strip()[1:-1]


def _line(key: str, value: Any, comment: str = "") -> str:
    text = f"{key}: {_flow(value)}"
    return f"{text:<44} # {printable(comment)}" if comment else text


def _path_from(folder: str | None, typed: str) -> str:
    """As typed, unless the config goes to another folder than the working one."""
    is_here = folder is None or os.path.samefile(folder, ".")
    return (
        typed if is_here or typed == "-" or os.path.isabs(typed) else os.path.relpath(os.path.realpath(typed), folder)
    )


def as_yaml(config: Config, draft: Draft, folder: str | None) -> str:
    """`folder` is where the config will be saved, if that is known."""
    dataset, spec, plain = draft.dataset, draft.guess.spec, config.resolved()
    is_by_column = config.option("unit") == "column" and isinstance(dataset.schema, TableSchema)
    size = (
        (len(Layout(dataset.schema).input_names), "column")
        if is_by_column
        else (dataset.schema.feature_count, "feature")
    )
    shape = f"{counted(len(dataset.y), 'row')}, {counted(*size)}"
    lines = [f"# {printable(os.path.basename(dataset.name))}: {shape}"]
    if dataset.classes:
        sizes = zip(dataset.classes, np.bincount(dataset.y).tolist())
        balance = listed((f"{label} ({size:,} rows, {size / len(dataset.y):.0%})" for label, size in sizes), 12)
        lines.append(f"# Classes: {printable(balance)}")
        if len(dataset.classes) > 10 and all(label.lstrip("-").isdecimal() for label in dataset.classes):
            lines.append("# If the label is a quantity, such as an age, draft again with --set model=ridge.")
    else:
        lines.append(f"# The label is a quantity, from {dataset.y.min():g} to {dataset.y.max():g}.")
    data = plain.pop("data") | ({"positive": dataset.classes[1]} if len(dataset.classes) == 2 else {})
    data |= {key: _path_from(folder, getattr(spec, key)) for key in ("train", "test", "names") if key in data}
    if isinstance(config.option("folds"), str):
        plain["folds"] = _path_from(folder, config.option("folds"))
    comments = {"label": "the column to predict; choose another with --label"} | draft.guess.reasons
    if not os.path.exists(str(spec.train)) or str(spec.train).startswith("/dev/"):
        comments["train"] = "this was a pipe; put the file's path here"
    lines.append("data:")
    for field in dataclasses.fields(spec):
        if field.name in data:
            lines.append(_line(f"  {field.name}", data[field.name], comments.get(field.name, "")))
    if draft.guess.date_columns and not spec.time:
        lines.append(
            _line("  # time", draft.guess.date_columns[0], "to train on earlier rows, and judge on later ones")
        )
    for key in sorted(plain, key=lambda key: key not in LISTED):
        if key != "name" or "name" in config.where:
            lines.append(_line(key, plain[key], draft.reasons.get(key, "") if key in config.quiet_keys else ""))
    lines.append("# Add lists such as `C: [0.1, 1, 10]` to compare more; every combination is tried.")
    return "\n".join(lines) + "\n"
