"""A result as the files of a run's folder, and back."""

import csv
import io
import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from lrexp import limits
from lrexp.config.loading import Config
from lrexp.errors import InputError, printable
from lrexp.results import formats
from lrexp.results.result import TABLES, Result
from lrexp.results.table import Table
from lrexp.storage import migrations, model_file, shapes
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
            writers[data["model"]["kept_file"]] = partial(text, [_lines(kept)])
    kinds = {name: {key: _kind(cells) for key, cells in table.columns.items()} for name, table in tables.items()}
    about_folder: dict[str, Any] = {
        "config_file": _owner(folder.path, config_file),
        "files": list(writers),
        "columns": kinds,
    }
    about_folder["table_rows"] = {name: len(table) for name, table in tables.items()}
    record = {"format_version": FORMAT_VERSION} | result.record | about_folder
    folder.replace({RECORD: partial(text, [json.dumps(record, indent=1, ensure_ascii=False), "\n"])} | writers)


def _lines(names: list[str]) -> str:
    return "\n".join([*(names if "".join(names).isprintable() else map(printable, names)), ""])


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


@contextmanager
def _reading(folder: Path, name: str) -> Iterator[None]:
    """Whatever goes wrong within is the fault of this file."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else getattr(error, "strerror", error)
        # Without its record, a rerun cannot tell which of the folder's files are its own.
        advice = "remove the folder and run its config again" if name == RECORD else "run its config again"
        raise InputError(f"{folder / name}: this file is damaged or was changed ({problem}); {advice}") from None


def read_record(folder: Path) -> dict[str, Any]:
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder}: this is not the folder of an lrexp run, with its {RECORD}; name another")
    with _reading(folder, RECORD):
        record = json.loads((folder / RECORD).read_bytes())
        shapes.check(record, {"format_version": int})
        if record["format_version"] <= FORMAT_VERSION:
            shapes.check(record, shapes.ANY_RECORD)
            return dict(record)
    raise InputError(f"{folder}: the run has format {record['format_version']}, from a later lrexp; upgrade lrexp")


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
    record, tables = read_record(folder), {name: Table({}) for name in TABLES}
    is_first_format = record["format_version"] == 1
    for name in (name for name in TABLES if f"{name}.csv" in record["files"]):
        with _reading(folder, RECORD):
            kinds = None if is_first_format else dict(record["columns"][name])
            shapes.require(set((kinds or {}).values()) <= {"array", "number", "text", "mixed"}, "`columns` is wrong")
            rows = record.get("table_rows", {}).get(name)
        with _reading(folder, f"{name}.csv"):
            tables[name] = _read_table(folder / f"{name}.csv", kinds)
            shapes.require(rows in (None, len(tables[name])), f"it should have {rows} rows")
    with _reading(folder, RECORD):
        if is_first_format:
            migrations.run_from_1(record, tables)
        shapes.check_record(record, tables)
    with _reading(folder, _FIGURE_DATA):
        figure_data = json.loads((folder / _FIGURE_DATA).read_bytes())
        if is_first_format:
            migrations.figure_data_from_1(figure_data)
        shapes.check_figure_data(figure_data, record, tables["accuracy"])
    kept = [_read_kept(folder, data["model"] and data["model"]["kept_file"]) for data in record["datasets"]]
    return Result(**tables, kept=kept, record=record, figure_data=figure_data, pipelines=[], folder=folder)


def _read_kept(folder: Path, name: str | None) -> list[str]:
    if not name:
        return []
    with _reading(folder, name):
        return (folder / Path(name).name).read_text("utf-8").splitlines()


def _read_table(path: Path, kinds: dict[str, str] | None) -> Table:
    csv.field_size_limit(limits.LINE_BYTES)
    text = path.read_bytes().decode()
    shapes.require(text.endswith("\n"), "it is cut short")
    rows = csv.reader(io.StringIO(text, newline=""))
    names = next(rows)
    cells = list(chain.from_iterable(rows))  # one flat list is far faster to cut into columns than a list of rows
    shapes.require(names and len(cells) % len(names) == 0, "its rows differ in length")
    kinds = kinds or migrations.column_kinds_of_1(names)
    shapes.require(names == list(kinds), "it has other columns")
    columns: dict[str, Any] = {}
    for place, name in enumerate(names):
        column = cells[place :: len(names)]
        if kinds[name] == "array":
            columns[name] = np.array([float(cell) if cell else math.nan for cell in column])
        elif kinds[name] == "text" and "'" not in "".join(column):
            columns[name] = [cell or None for cell in column]
        else:
            columns[name] = list(map({cell: _cell(cell, kinds[name]) for cell in set(column)}.__getitem__, column))
    return Table(columns)


def _cell(text: str, kind: str) -> Any:
    if not text:
        return None
    if kind == "text" or (kind == "mixed" and not formats.NUMBER.fullmatch(text)):
        return formats.unguard_formula(text)
    return int(text) if text.lstrip("-").isdecimal() else float(text)
