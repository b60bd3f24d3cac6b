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
from lrexp.config.keys import AXES
from lrexp.config.loading import Config
from lrexp.errors import InputError
from lrexp.reporting.summary import summary
from lrexp.results import formats
from lrexp.results.result import TABLES, Result
from lrexp.results.table import Table
from lrexp.storage.folder import RECORD, RunFolder, Writers

# Every later release must open folders of this version. A change to their files needs a new one and a migration.
FORMAT_VERSION = 1
_DETAILS = "details.json"
_TEXT_COLUMNS = ("data", "feature", "class", "key", "converged", "chi2_variant")


def write(result: Result, folder: RunFolder, config_file: Path | None) -> None:
    def text(parts: Iterable[str], file: BinaryIO) -> None:
        file.writelines(part.encode(errors="replace") for part in parts)

    writers: Writers = {f"{name}.csv": partial(text, formats.stream([getattr(result, name)], "csv")) for name in TABLES}
    writers["summary.md"] = partial(text, [summary(result)])
    writers[_DETAILS] = partial(text, [json.dumps(result.details)])
    for data, pipeline in zip(result.record["datasets"], result.pipelines):
        writers[data["model"]["file"]] = pipeline.save
    about_folder = {"config_file": _owner(folder.path, config_file), "files": list(writers)}
    result.record = {"format_version": FORMAT_VERSION} | result.record | about_folder
    folder.replace({RECORD: partial(text, [json.dumps(result.record, indent=1, ensure_ascii=False), "\n"])} | writers)
    result.folder = folder.path


def _owner(folder: Path, config_file: Path | None) -> str | None:
    """Relative to the folder, so that moving a whole project changes nothing."""
    if config_file is None or not config_file.is_file():
        return None
    return os.path.relpath(config_file.resolve(), folder.resolve())


def check_owner(folder: Path, config: Config) -> None:
    """A folder may be replaced by its own config, or by a config for the bare data file that made it."""
    if not (folder / RECORD).exists():
        return
    owner = read_record(folder)["config_file"]
    data_files = filter(None, (_owner(folder, Path(spec.train)) for spec in config.axis("data")))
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


def inputs_exist(record: dict[str, Any]) -> bool:
    data = record["config"]["data"]
    specs = data if isinstance(data, list) else [data]
    return all(os.path.isfile(spec[key]) for spec in specs for key in ("train", "test", "names") if key in spec)


def read(folder: Path) -> Result:
    """Without the pipelines, which `Pipeline.load` opens."""
    record = read_record(folder)
    try:
        tables = {name: _read_table(folder / f"{name}.csv") for name in TABLES}
        return Result(**tables, record=record, details=json.loads((folder / _DETAILS).read_bytes()), folder=folder)  # type: ignore[arg-type]
    except (OSError, ValueError, StopIteration) as error:
        raise InputError(f"{folder}: a file of the run is missing or was changed ({error}); run it again") from None


def _read_table(path: Path) -> Table:
    csv.field_size_limit(limits.LINE_BYTES)
    with open(path, newline="", encoding="utf-8") as file:
        rows = csv.reader(file)
        names = next(rows)
        cells = list(zip(*rows, strict=True)) or [()] * len(names)
    columns: dict[str, Any] = {}
    by_feature = names.index("feature") if "feature" in names else len(names)
    for position, (name, column) in enumerate(zip(names, cells, strict=True)):
        if position > by_feature and name not in _TEXT_COLUMNS:
            columns[name] = np.array([float(cell) if cell else math.nan for cell in column])
        else:
            meaning = {cell: _cell(cell, name in _TEXT_COLUMNS, name in (*AXES, "a", "b")) for cell in set(column)}
            columns[name] = [meaning[cell] for cell in column]
    return Table(columns)


def _cell(text: str, is_text: bool, may_be_text: bool) -> Any:
    if not text:
        return None
    if is_text or (not formats.NUMBER.fullmatch(text) and (may_be_text or text == "test")):
        return formats.unguard_formula(text)
    return int(text) if text.lstrip("-").isdecimal() else float(text)
