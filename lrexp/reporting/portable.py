"""A result without absolute paths. The page travels, and should not tell where its files were."""

import os
from dataclasses import replace
from typing import Any

from lrexp.results.result import TABLES, Result
from lrexp.results.table import Table

_PATH_KEYS = ("train", "test", "names", "folds", "selector")
_SELECTOR_COLUMNS = ("selector", "a", "b")


def without_folders(result: Result) -> Result:
    result = replace(result, record=result.record | {"config": _file_names(result.record["config"])})
    named = {*result.accuracy["selector"], *result.agreement["a"], *result.agreement["b"]}
    paths = [name for name in named if isinstance(name, str) and os.path.isabs(name)]
    if not paths:
        return result
    # A user's own selector goes by the path that named it. What tells two of them apart must stay.
    folder = os.path.join(os.path.commonpath([os.path.dirname(path) for path in paths]), "")
    tables = {name: _table_without(getattr(result, name), folder) for name in TABLES}
    return replace(result, record=_without(result.record, folder), **tables)  # type: ignore[arg-type]


def _file_names(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _file_names(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_file_names(item, key) for item in value]
    return os.path.basename(value) if key in _PATH_KEYS and isinstance(value, str) and os.path.isabs(value) else value


def _without(value: Any, folder: str) -> Any:
    if isinstance(value, dict):
        return {name: _without(item, folder) for name, item in value.items()}
    if isinstance(value, list):
        return [_without(item, folder) for item in value]
    return value.replace(folder, "") if isinstance(value, str) else value


def _table_without(table: Table, folder: str) -> Table:
    in_headers = folder.replace("-", "_")
    return Table(
        {
            name.removeprefix(in_headers): _without(cells, folder) if name in _SELECTOR_COLUMNS else cells
            for name, cells in table.columns.items()
        }
    )
