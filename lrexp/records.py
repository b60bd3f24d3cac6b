"""Store a tree of dataclasses and arrays in one .npz file, without pickle."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np


def save(file: BinaryIO, record: Any, format_version: int) -> None:
    arrays: dict[str, Any] = {}
    names: dict[int, str] = {}  # an array used twice is stored once

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = names.setdefault(id(value), f"array_{len(names)}")
            arrays[name] = value
            return {"array": name}
        if dataclasses.is_dataclass(value):
            fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return {"record": type(value).__name__, "fields": fields}
        if isinstance(value, dict):
            return {"mapping": {key: encode(item) for key, item in value.items()}}
        if isinstance(value, list | tuple):
            return [encode(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    structure = np.frombuffer(json.dumps(encode(record)).encode(), np.uint8)
    np.savez(file, format_version=format_version, structure=structure, allow_pickle=False, **arrays)


def format_version(path: Path) -> int:
    with np.load(path) as arrays:
        return int(arrays["format_version"])


def load(path: Path, types: Iterable[type]) -> Any:
    """Rebuild what `save` stored. Only the given dataclasses are ever made; tuples return as lists."""
    by_name = {kind.__name__: kind for kind in types}
    with np.load(path) as arrays:

        def decode(value: Any) -> Any:
            if isinstance(value, list):
                return [decode(item) for item in value]
            if not isinstance(value, dict):
                return value
            if "array" in value:
                return arrays[value["array"]]
            if "mapping" in value:
                return {key: decode(item) for key, item in value["mapping"].items()}
            return by_name[value["record"]](**decode({"mapping": value["fields"]}))

        return decode(json.loads(arrays["structure"].tobytes()))
