"""Results cut down for people. The terminal, summary.md and the report all show these."""

from typing import Any

import numpy as np

from lrexp.errors import counted
from lrexp.evaluation.metrics import METRICS
from lrexp.evaluation.statistics import SIGNIFICANT
from lrexp.results.formats import rounded
from lrexp.results.result import Result
from lrexp.results.table import Table
from lrexp.results.words import arm_name, varying
from lrexp.selectors.registry import SELECTORS, column_of, label_of
from lrexp.selectors.weights import STUDY_WEIGHTS, absolute_weight


def data_line(data: dict[str, Any]) -> str:
    parts = [f"{counted(data['rows'], 'row')}, {counted(data['features'], 'feature')}"]
    label = f"label {data['label']}, " if data["label"] else ""
    if data["positive"] is not None:
        parts.append(
            f"{label}positive class {data['positive']} ({data['classes'][data['positive']] / data['rows']:.0%})"
        )
    else:
        parts.append(label + (counted(len(data["classes"]), "class") if data["classes"] else "a real target"))
    if data["sha256"]["train"] == data["sha256"].get("test"):
        parts.append("scored on its training rows")
    elif data["test_rows"]:
        parts.append(f"tested on {counted(data['test_rows'], 'other row')}")
    else:
        parts.append(f"{data['folds']}-fold cross-validation" + f" × {data['repeats']}" * (data["repeats"] > 1))
    return "; ".join(parts)


def heading(result: Result) -> list[str]:
    """The run's name, its data, and what all arms have in common."""
    record = result.record
    datasets = record["datasets"]
    lines = [record["name"] + (f": {record['about']}" if record["about"] else "")]
    lines += [(f"{data['name']}: " if len(datasets) > 1 else "") + data_line(data) for data in datasets]
    constant = dict(record["fixed"])
    for key in set(record["keys"]) - {*shown_keys(result), "selector", "bias", "reweight"}:
        constant[key] = next((cell for cell in result.accuracy[key] if cell is not None), None)
    if "chi2" not in constant and "compared" in record and record["chi2"] in record["compared"]:
        constant["chi2"] = record["chi2"].removeprefix("chi2-")
    settings = [f"{key} {constant[key]}" for key in sorted(constant, key=str.lower) if constant[key] is not None]
    return lines + [", ".join(settings)] * bool(settings)


def shown_keys(result: Result) -> list[str]:
    keys = varying(result.accuracy, result.record["keys"])
    return sorted(keys, key=lambda key: key != "data")


def _fixed(value: float | None, sign: str = "") -> str:
    if value is None:
        return ""
    return f"{value:{sign}.4f}" if abs(value) < 1e7 else f"{value:{sign}.4g}"


def _interval(low: float | None, high: float | None, sign: str = "") -> str:
    return "" if low is None else f"{_fixed(low, sign)} to {_fixed(high, sign)}"


def _p(p: float | None) -> str:
    return "" if p is None else "<.001" if p < 0.001 else f"{p:.3f}"


def _key_cells(row: dict[str, Any], keys: list[str]) -> dict[str, str]:
    return {key: "" if row[key] is None else str(row[key]) for key in keys}


def accuracy(result: Result, wide: bool = False) -> Table:
    """`wide` adds what a page has room for."""
    metric, keys, table = result.record["metric"], shown_keys(result), result.accuracy
    usual = "accuracy" if "accuracy" in table.columns else "r2"
    rows = []
    for row in table:
        shown = {"arm": row["arm"]} if wide else {}
        shown |= _key_cells(row, keys) | {"features": round(row["features"])}
        shown |= {metric: _fixed(row[metric]), "95% interval": _interval(row["low"], row["high"])}
        shown |= {"delta": _fixed(row["delta"], "+")}
        if wide:
            shown |= {"its interval": _interval(row["delta_low"], row["delta_high"], "+"), "against": row["baseline"]}
        shown |= {"p": _p(row["p"])}
        shown |= {usual: _fixed(row[usual])}
        shown |= {"stability": "" if row["stability"] is None else f"{row['stability']:.2f}"}
        rows.append(shown | {"converged": "" if row["converged"] == "yes" else row["converged"]})
    return _without_blank_columns(Table.from_rows(rows))


def metrics(result: Result) -> Table:
    keys, names = shown_keys(result), [name for name in result.accuracy.columns if name in METRICS]
    rows = [
        {"arm": row["arm"]} | _key_cells(row, keys) | {name: _fixed(row[name]) for name in names}
        for row in result.accuracy
    ]
    return Table.from_rows(rows)


def accuracy_by_size(result: Result) -> Table | None:
    """A long table folded to a column for each `keep`; None where that would not help."""
    metric, table = result.record["metric"], result.accuracy
    sizes = [size for size in dict.fromkeys(table["keep"]) if size is not None]
    selecting = [row for row in table if row["selector"] != "none"]
    if len(table) <= 20 or not 2 <= len(sizes) <= 7 or any(row["keep"] is None for row in selecting):
        return None
    keys = [key for key in shown_keys(result) if key != "keep"]
    unselected = {row["arm"]: row for row in table if row["selector"] == "none"}
    if set(unselected) - {row["baseline"] for row in selecting}:
        return None
    rows: dict[Any, dict[str, str]] = {}
    for row in selecting:
        shown = rows.setdefault(tuple(row[key] for key in keys), _key_cells(row, keys))
        differs = row["p"] is not None and row["p"] < SIGNIFICANT
        shown[f"keep {row['keep']}"] = "*" * differs + _fixed(row[metric])
        shown["all features"] = _fixed(unselected[row["baseline"]][metric]) if row["baseline"] in unselected else ""
    names = [*keys, *(f"keep {size}" for size in sizes), "all features"]
    return _without_blank_columns(Table.from_rows(list(rows.values()), names))


def _without_blank_columns(table: Table) -> Table:
    return Table({name: column for name, column in table.columns.items() if set(column) - {"", None}})


def pairs(result: Result, most: int) -> Table:
    """The smallest p first, but pairs of sizes, which seldom surprise, last."""
    keys, table = shown_keys(result), result.pairs
    rows = [
        _key_cells(row, ["key", "a", "b"])
        | {
            "where": ""
            if all(row[key] is None for key in keys)
            else arm_name(row, [k for k in keys if row[k] is not None])
        }
        | {"a - b": _fixed(row["delta"], "+"), "95% interval": _interval(row["delta_low"], row["delta_high"], "+")}
        | {"p": _p(row["p"])}
        for row in table.take(np.lexsort((table["p"], [key == "keep" for key in table["key"]]))[:most])
    ]
    return _without_blank_columns(Table.from_rows(rows))


def main_scores(result: Result) -> list[str]:
    standard = [result.record["chi2"], *STUDY_WEIGHTS]
    return result.record.get("compared") or list(filter(None, standard))


def model_name(result: Result, cells: dict[str, Any]) -> str:
    keys = [key for key in result.record["model_keys"] if cells[key] is not None]
    return arm_name(cells, keys) if keys else ""


def ranks(result: Result, data: int, top: int) -> tuple[Table, int]:
    """One model's best features by the first score, and how many features there are."""
    table = result.of_shown_fit(result.ranks, data)
    columns = {score: column_of(score, result.record["chi2"]) for score in main_scores(result)}
    columns = {s: c for s, c in columns.items() if not np.isnan(table.columns.get(f"{c}_rank", np.nan)).all()}
    if not columns:
        return Table({}), len(table)
    best = table.take(np.argsort(table[f"{next(iter(columns.values()))}_rank"], kind="stable")[: top or None])
    shown: dict[str, Any] = {"feature": best["feature"]}
    for score, column in columns.items():
        title, column_with_values = ("w", "weight") if score == absolute_weight.name else (label_of(score), column)
        if score not in SELECTORS or SELECTORS[score].uses != "fits":
            shown[title] = _column_for_reading(best[column_with_values])
        ranked = (
            "|w|"
            if title == "w"
            else "chi2"
            if column == "chi2"
            else score.removeprefix("chi2-").removesuffix("-weight")
        )
        shown[f"{ranked} rank"] = [f"{rank:.10g}" for rank in best[f"{column}_rank"].tolist()]
    return Table(shown), len(table)


def _column_for_reading(values: np.ndarray) -> list[str]:
    """With one number of decimals, unless that would hide the smaller values."""
    sizes = np.abs(values)
    if not 0.01 <= sizes.max() < 1e9:
        return list(map(rounded, values.tolist()))
    return [f"{value:.{1 if sizes.max() >= 1000 else 4}f}" for value in values.tolist()]


def agreement(result: Result) -> Table:
    """Spearman's correlation: a model a row, a pair of scores a column."""
    wanted, keys = set(main_scores(result)), result.record["model_keys"]
    rows: dict[Any, dict[str, str]] = {}
    for row in result.agreement:
        if {row["a"], row["b"]} <= wanted:
            shown = rows.setdefault(tuple(row[key] for key in keys), _key_cells(row, keys))
            pair = " vs ".join(label_of(row[side]) for side in "ab")
            shown[pair] = "ties" if row["spearman"] is None else f"{row['spearman']:.3f}"
    return Table.from_rows(list(rows.values()))
