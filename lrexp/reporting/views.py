"""A run's models, cut down for people. The terminal, summary.md and the report all show these."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lrexp.errors import counted
from lrexp.evaluation.metrics import METRICS
from lrexp.results.result import Result
from lrexp.results.table import Row, Table
from lrexp.results.words import arm_name, varying

SAVED, UNCONVERGED = "→", "†"
ABOUT_UNCONVERGED = f"{UNCONVERGED} did not converge, and took no part in any test."
_DATA_LINES = 3


def data_line(data: dict[str, Any], unit: str) -> str:
    rows = counted(data["rows"], "row")
    if data["unlabelled"]:
        rows += f" ({data['unlabelled']:,} more left out for lack of a label)"
    by_column = unit == "column" and data["columns"]
    parts = [f"{rows}, {counted(data['columns'], 'column') if by_column else counted(data['features'], 'feature')}"]
    label = f"label {data['label']}, " if data["label"] else ""
    if data["positive"] is not None:
        share = data["classes"][data["positive"]] / data["rows"]
        parts.append(f"{label}positive class {data['positive']} ({share:.0%})")
    else:
        parts.append(label + (counted(len(data["classes"]), "class") if data["classes"] else "a real target"))
    if data["sha256"]["train"] == data["sha256"].get("test"):
        parts.append("scored on its training rows")
    elif data["test_rows"]:
        parts.append(f"tested on {counted(data['test_rows'], 'other row')}")
    elif data["time"]:
        parts.append(f"trained on earlier rows and tested on later ones, by {data['time']}")
    else:
        repeated = f" × {data['repeats']}" if (data["repeats"] or 1) > 1 else ""
        parts.append(f"{data['folds']}-fold cross-validation{repeated}")
    if data["group"]:
        parts.append(f"rows of one {data['group']} stay together")
    return "; ".join(parts)


def heading(result: Result) -> list[str]:
    """The run's name, its data, and what all its models have in common."""
    record, datasets = result.record, result.record["datasets"]
    lines = [record["name"] + (f": {record['about']}" if record["about"] else "")]
    if len(datasets) > _DATA_LINES:
        rows, features = (_span([data[key] for data in datasets]) for key in ("rows", "features"))
        unlabelled = sum(data["unlabelled"] for data in datasets)
        left_out = f"; {counted(unlabelled, 'row')} left out for lack of a label" if unlabelled else ""
        lines.append(f"{len(datasets):,} data sets of {rows} rows and {features} features{left_out}")
    else:
        prefix = "{}: " if len(datasets) > 1 else ""
        lines += [prefix.format(data["name"]) + data_line(data, record["unit"]) for data in datasets]
    constant = {key: value for key, value in record["fixed"].items() if key not in shown_keys(result)}
    for key in set(record["keys"]) - {*shown_keys(result), "selector", "bias", "reweight"}:
        constant[key] = next((cell for cell in result.accuracy[key] if cell is not None), None)
    if "chi2" not in constant and record["chi2"] in record.get("compared", ()):
        constant["chi2"] = record["chi2"].removeprefix("chi2-")
    settings = [f"{key} {constant[key]}" for key in sorted(constant, key=str.lower) if constant[key] is not None]
    return [*lines, f"settings: {', '.join(settings)}"] if settings else lines


def _span(counts: list[int]) -> str:
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def shown_keys(result: Result) -> list[str]:
    return sorted(varying(result.accuracy, result.record["keys"]), key=lambda key: key != "data")


def metric_label(result: Result) -> str:
    return METRICS[result.record["metric"]].label


def size_column(result: Result) -> str:
    """The accuracy table's column that counts what `keep` counts."""
    return "columns" if "columns" in result.accuracy.columns else "features"


def saved_arms(result: Result) -> set[int]:
    return {data["model"]["arm"] for data in result.record["datasets"] if data["model"]}


def marked_name(row: Row, keys: Sequence[str]) -> str:
    return arm_name(row, keys) + (f" {UNCONVERGED}" if row["converged"] == "no" else "")


def fixed(value: float | None, sign: str = "") -> str:
    if value is None:
        return ""
    return f"{value:{sign}.{4 if abs(value) < 1000 else 1}f}" if abs(value) < 1e9 else f"{value:{sign}.4g}"


def _interval(low: float | None, high: float | None, sign: str = "") -> str:
    return "" if low is None else f"{fixed(low, sign)} to {fixed(high, sign)}"


def _p(p: float | None) -> str:
    return "" if p is None else "<.001" if p < 0.001 else f"{p:.3f}"


def key_cells(row: Row, keys: Sequence[str]) -> dict[str, str]:
    return {key: "" if row[key] is None else str(row[key]) for key in keys}


def without_blank_columns(table: Table) -> Table:
    def is_blank(column: Any) -> bool:
        return all(cell in ("", None) or cell != cell for cell in column)

    return table.without([name for name, column in table.columns.items() if is_blank(column)])


def _marks(row: Row, saved: set[int]) -> dict[str, str]:
    return {"": SAVED if row["arm"] in saved else UNCONVERGED if row["converged"] == "no" else ""}


def about_marks(cells: Sequence[str]) -> list[str]:
    """What the marks mean, of those that stand in these cells."""
    meanings = {SAVED: f"{SAVED} is the saved model.", UNCONVERGED: ABOUT_UNCONVERGED}
    return [meaning for mark, meaning in meanings.items() if any(mark in cell for cell in cells)]


def accuracy(result: Result, wide: bool = False) -> Table:
    """`wide` adds what a page has room for."""
    metric, keys, size, saved = result.record["metric"], shown_keys(result), size_column(result), saved_arms(result)
    rows = []
    for row in result.accuracy:
        shown: Row = _marks(row, saved) | ({"no.": str(row["arm"])} if wide else {})
        shown |= key_cells(row, keys) | {size: str(round(row[size]))}
        shown |= {metric_label(result): fixed(row[metric]), "95% interval": _interval(row["low"], row["high"])}
        shown |= {"change": fixed(row["delta"], "+")}
        if wide:
            shown |= {"its interval": _interval(row["delta_low"], row["delta_high"], "+")}
            shown |= {"against no.": str(row["baseline"] or "")}
        shown |= {"p": _p(row["p"]), "stability": "" if row["stability"] is None else f"{row['stability']:.2f}"}
        rows.append(shown | {"converged": "" if row["converged"] in ("yes", "no") else row["converged"]})
    return without_blank_columns(Table.from_rows(rows))


def metrics(result: Result) -> Table:
    labels = {name: metric.label for name, metric in METRICS.items()} | {"calibration_slope": "calibration slope"}
    names, keys, saved = [n for n in result.accuracy.columns if n in labels], shown_keys(result), saved_arms(result)
    rows = [
        _marks(row, saved) | key_cells(row, keys) | {labels[name]: fixed(row[name]) for name in names}
        for row in result.accuracy
    ]
    return without_blank_columns(Table.from_rows(rows))


def pairs(result: Result, most: int) -> Table:
    """The smallest p first, but pairs of sizes, which seldom surprise, last."""
    keys, table, rows = shown_keys(result), result.pairs, []
    order = np.lexsort((np.array(table["p"], float), np.isin(table["key"], ["keep", "train_rows"])))
    for row in table.take(order[:most]):
        shared = [key for key in keys if row[key] is not None]
        shown = {"setting": row["key"]} | key_cells(row, "ab") | {"where": arm_name(row, shared) if shared else ""}
        shown |= {
            "a - b": fixed(row["delta"], "+"),
            "95% interval": _interval(row["delta_low"], row["delta_high"], "+"),
        }
        rows.append(shown | {"p": _p(row["p"])})
    return without_blank_columns(Table.from_rows(rows))


def operating_points(result: Result, data: int) -> Table:
    """For two classes: what each pictured model finds and misses among the held-out rows."""
    about, arms = result.record["datasets"][data], result.of_data(result.accuracy, data)
    by_number, keys, rows = {row["arm"]: row for row in arms}, varying(arms, result.record["keys"]), []
    for curve in result.figure_data[data]["curves"]:
        if about["positive"] is not None and curve["confusion"]:
            (passed, alarms), (missed, found) = curve["confusion"]
            row = by_number[curve["arm"]]
            shown = _marks(row, saved_arms(result)) | {"model": arm_name(row, keys)}
            shown["precision"] = f"{found / (found + alarms):.3f}" if found + alarms else ""
            shown["recall"] = f"{found / (found + missed):.3f}" if found + missed else ""
            counts = {"found": found, "missed": missed, "false alarms": alarms, "rightly passed": passed}
            rows.append(shown | {name: str(count) for name, count in counts.items()})
    return without_blank_columns(Table.from_rows(rows))


def across_keys(result: Result) -> list[str]:
    return varying(result.across, [key for key in result.record["keys"] if key in result.across.columns])


def mean_ranks(result: Result) -> Table:
    keys, metric, rows = across_keys(result), result.record["metric"], []
    for row in result.across:
        shown = key_cells(row, keys) | {"mean rank": f"{row['mean_rank']:.2f}"}
        shown[f"mean {metric_label(result)}"] = fixed(row[metric])
        rows.append(shown | key_cells(row, ("wins", "ties", "losses")) | {"p": _p(row["p"])})
    return Table.from_rows(rows)


def data_by_selector(result: Result, most: int) -> tuple[Table, str]:
    """A column for each selector at its best-ranked settings, or else for the best settings; and what it shows."""
    keys, metric, ranked = across_keys(result), result.record["metric"], list(result.across)
    leaders: dict[Any, Row] = {}
    for place, row in enumerate(ranked):
        leaders.setdefault(row["selector"] if "selector" in keys else place, row)
    shown, datasets = list(leaders.values())[:most], result.record["datasets"]
    first = "selector" if "selector" in keys else keys[0]
    others = [key for key in keys if key != first] if first == "selector" else []
    columns = {"data": [*(data["name"] for data in datasets), *others, "mean rank"]}
    by_data = [result.of_data(result.accuracy, index) for index in range(len(datasets))]
    for leader in shown:
        # A key such as `multiclass` may mean nothing on one data set.
        cells = [table.where({key: leader[key] for key in keys if set(table[key]) != {None}}) for table in by_data]
        name = arm_name(leader, [first] if first == "selector" else keys)
        values = [fixed(table[metric][0]) if len(table) else "" for table in cells]
        columns[name] = [*values, *key_cells(leader, others).values(), f"{leader['mean_rank']:.2f}"]
    caption = f"Cells are held-out {metric_label(result)}."
    if others:
        caption += f" Each selector is at the {' and '.join(others)} that ranks best over all the sets."
    if len(shown) < len(leaders):
        caption += f" These are the best {len(shown)} of {len(leaders):,}."
    return Table(columns), caption
