"""A result as the files of a run's folder, and back."""

import csv
import json
import math
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from lrexp import limits
from lrexp.config.loading import Config
from lrexp.errors import InputError, printable
from lrexp.results import formats
from lrexp.results.result import TABLES, Result
from lrexp.results.table import Table
from lrexp.storage import migrations, model_file
from lrexp.storage.folder import RECORD, RunFolder, Writers

# Every later release must open folders of this version. A change to their files needs a new one and a migration.
FORMAT_VERSION = 2
_FIGURE_DATA = "details.json"


def write(result: Result, summary: str, folder: RunFolder, config_file: Path | None) -> None:
    def text(parts: Iterable[str], file: BinaryIO) -> None:
        file.writelines(part.encode(errors="replace") for part in parts)

    tables = {name: table for name in TABLES if (table := getattr(result, name)).columns}
    writers: Writers = {f"{name}.csv": partial(text, formats.stream([table], "csv")) for name, table in tables.items()}
    writers["summary.md"] = partial(text, [summary])
    writers[_FIGURE_DATA] = partial(text, [json.dumps(result.figure_data)])
    for data, pipeline, kept in zip(result.record["datasets"], result.pipelines, result.kept):
        if pipeline:
            writers[data["model"]["file"]] = partial(model_file.save, pipeline)
            writers[data["model"]["kept_file"]] = partial(text, [printable(name) + "\n" for name in kept])
    kinds = {name: {key: _kind(cells) for key, cells in table.columns.items()} for name, table in tables.items()}
    about_folder = {"config_file": _owner(folder.path, config_file), "files": list(writers), "columns": kinds}
    record = {"format_version": FORMAT_VERSION} | result.record | about_folder
    folder.replace({RECORD: partial(text, [json.dumps(record, indent=1, ensure_ascii=False), "\n"])} | writers)


def _kind(column: Any) -> str:
    """How to read a column back. In a mixed one, such as `keep`, no text looks like a number."""
    if isinstance(column, np.ndarray):
        return "array"
    types = set(map(type, column)) - {type(None)}
    return "number" if str not in types else "text" if len(types) == 1 else "mixed"


def _owner(folder: Path, config_file: Path | None) -> str | None:
    """Relative to the folder, so that moving a whole project changes nothing."""
    if config_file is None or not (config_file.is_file() or config_file.is_dir()):
        return None
    return os.path.relpath(config_file.resolve(), folder.resolve())


def check_owner(folder: Path, config: Config) -> None:
    """A folder may be replaced by its own config, or by a config for the bare data file that made it."""
    if not (folder / RECORD).exists():
        return
    owner = read_record(folder)["config_file"]
    data_files = filter(
        None, (_owner(folder, Path(spec.train)) for spec in config.axis("data") if isinstance(spec.train, str))
    )
    if owner not in (_owner(folder, config.file), *data_files):
        other = os.path.normpath(folder / owner) if owner else "a config that was not a file"
        raise InputError(
            f"{folder}: this holds the results of {other}; set another `name`, use --results, or remove the folder"
        )


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        version = int(record["format_version"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder}: this is not the folder of an lrexp run, with its {RECORD}; name another") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{folder}: the run has format {version}, from a later lrexp; upgrade lrexp")
    return dict(record)


def latest_first(results: Path) -> list[Path]:
    records = [file for file in results.glob(f"*/{RECORD}") if file.parent.name != ".lrexp"]
    return [file.parent for file in sorted(records, key=lambda file: -file.stat().st_mtime_ns)]


def latest(results: Path) -> Path:
    if not (folders := latest_first(results)):
        raise InputError(f"{results}: there is no run here yet; start with `lrexp run CONFIG`")
    return folders[0]


def inputs_exist(record: dict[str, Any]) -> bool:
    data = record["config"]["data"]
    specs = data if isinstance(data, list) else [data]
    return all(os.path.exists(spec[key]) for spec in specs for key in ("train", "test", "names") if key in spec)


def read(folder: Path) -> Result:
    """Without the pipelines, which `model_file.load` opens."""
    record = read_record(folder)
    try:
        tables = {name: _read_table(folder, name, record) for name in TABLES}
        if record["format_version"] == 1:
            migrations.run_from_1(record, tables)
        figure_data = json.loads((folder / _FIGURE_DATA).read_bytes())
        files = [data["model"] and data["model"]["kept_file"] for data in record["datasets"]]
        kept: list[list[str]] = [(folder / file).read_text("utf-8").splitlines() if file else [] for file in files]
    except (OSError, ValueError, LookupError, TypeError, StopIteration, csv.Error) as error:
        raise InputError(f"{folder}: a file of the run is missing or was changed ({error}); run it again") from None
    return Result(**tables, kept=kept, record=record, figure_data=figure_data, pipelines=[], folder=folder)


def _read_table(folder: Path, table: str, record: dict[str, Any]) -> Table:
    if f"{table}.csv" not in record["files"]:
        return Table({})
    csv.field_size_limit(limits.LINE_BYTES)
    with open(folder / f"{table}.csv", newline="", encoding="utf-8") as file:
        rows = csv.reader(file)
        names = next(rows)
        cells = list(zip(*rows, strict=True)) or [()] * len(names)
    kinds = record["columns"][table] if record["format_version"] > 1 else migrations.column_kinds_of_1(names)
    columns: dict[str, Any] = {}
    for name, column in zip(names, cells, strict=True):
        if kinds[name] == "array":
            columns[name] = np.array([float(cell) if cell else math.nan for cell in column])
        else:
            columns[name] = list(map({cell: _cell(cell, kinds[name]) for cell in set(column)}.__getitem__, column))
    return Table(columns)


def _cell(text: str, kind: str) -> Any:
    if not text:
        return None
    if kind == "text" or (kind == "mixed" and not formats.NUMBER.fullmatch(text)):
        return formats.unguard_formula(text)
    return int(text) if text.lstrip("-").isdecimal() else float(text)
