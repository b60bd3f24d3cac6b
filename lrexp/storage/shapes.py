"""What a run's files must hold, so that a damaged one is refused before anything relies on it."""

from dataclasses import dataclass
from typing import Any

from lrexp.evaluation.metrics import METRICS
from lrexp.results.table import Table


@dataclass
class Each:
    """A mapping with any keys, whose values have one shape."""

    shape: Any


# A shape is a type, None, [each item's], {key: its value's}, Each, or a tuple of alternatives. A key? may be absent.
_NUMBER = int | float
_COUNTS = ([[_NUMBER]], None)
_HISTOGRAM = {"name": str, "counts": [_NUMBER], "edges": [_NUMBER]}
_FILES = {"train?": str, "test?": str, "names?": str}
_MODEL = {
    "arm": int,
    "settings": dict,
    "kept_file": str | None,
    "recommended": bool | None,
    "shares": ([_NUMBER], None),
}
_DATA = {
    **dict.fromkeys(("name", "all_classes"), str),
    **dict.fromkeys(("rows", "features", "unlabelled", "shown_fit"), int),
    **dict.fromkeys(("label", "group", "time", "positive"), str | None),
    **dict.fromkeys(("columns", "test_rows", "folds", "repeats"), int | None),
    **{"classes": Each(int), "sha256": {"train": object}, "model": (_MODEL, None), "shown_model": dict},
    "finding": [str],
}
ANY_RECORD = {"format_version": int, "config": {"data": (_FILES, [_FILES])}, "config_file": str | None, "files": [str]}
RECORD = {
    **dict.fromkeys(("name", "metric", "unit"), str),
    **{"about": str | None, "chi2": str | None, "fixed": dict, "versions": dict, "keys": [str], "model_keys": [str]},
    **{"compared?": [str], "across?": {"finding": [str], "alike": [[int]]}, "datasets": [_DATA]},
}
_CURVE = {"arm": int, "roc": [_NUMBER], "precision": [_NUMBER], "confusion": _COUNTS, "calibration": _COUNTS}
_BOUNDARY = {
    **{"names": [str], "x": [_NUMBER], "y": [_NUMBER], "points": [[_NUMBER]], "labels": [int]},
    "panels": [{"arm": int, "leads": {"class": [int], "lead": [_NUMBER]}}],
}
FIGURE_DATA = [
    {
        "confusion": _COUNTS,
        "curves": [_CURVE],
        "histograms": [{"before": _HISTOGRAM, "after": _HISTOGRAM}],
        "boundary": (_BOUNDARY, None),
    }
]


def require(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def check(value: Any, shape: Any, place: str = "its content") -> None:
    """Raises ValueError, which names the key at fault."""
    if isinstance(shape, tuple):
        shape = next((option for option in shape if type(option) is type(value)), shape[0])
    if isinstance(shape, Each):
        check(list(value.values()) if isinstance(value, dict) else None, [shape.shape], place)
    elif isinstance(shape, list):
        check(value, list, place)
        for item in value:
            check(item, shape[0], place)
    elif isinstance(shape, dict):
        check(value, dict, place)
        for key, inner in shape.items():
            if (name := key.removesuffix("?")) in value:
                check(value[name], inner, f"`{name}`")
            else:
                require(name != key, f"`{name}` is missing")
    else:
        require(value is None if shape is None else isinstance(value, shape), f"{place} is of the wrong kind")


def check_record(record: dict[str, Any], tables: dict[str, Table]) -> None:
    """Its shape, and that it speaks of these tables."""
    check(record, RECORD)
    accuracy, datasets = tables["accuracy"], record["datasets"]
    require(record["metric"] in METRICS, "`metric` is unknown")
    require(datasets and ("across" in record or not len(tables["across"])), "`datasets` or `across` is missing")
    needed = [record["metric"], *record["keys"], "selector", "features", "low", "high", "p", "converged", "arm"]
    require(set(needed) <= set(accuracy.columns), "it names columns that accuracy.csv lacks")
    require(all(tables[name].columns for name in ("pairs", "ranks", "agreement")), "`files` lacks a table")
    for data in datasets:
        require(data["rows"] > 0 and data["positive"] in (None, *data["classes"]), "its classes or rows are wrong")
        require(set(record["model_keys"]) <= set(data["shown_model"]), "`shown_model` lacks a key")
        require(data["name"] in accuracy.columns.get("data", [data["name"]]), "accuracy.csv lacks its data")
        has_weights = data["name"] in tables["coefficients"].columns.get("data", [data["name"]])
        require(data["model"] or not (has_weights and len(tables["coefficients"])), "`model` is missing")
        require(not data["model"] or data["model"]["arm"] in accuracy["arm"], "accuracy.csv lacks its model")


def check_figure_data(figure_data: Any, record: dict[str, Any], accuracy: Table) -> None:
    check(figure_data, FIGURE_DATA)
    require(len(figure_data) == len(record["datasets"]), "it is of another number of data sets")
    for details, data in zip(figure_data, record["datasets"]):
        classes = len(data["classes"])
        for counts in filter(None, (each["confusion"] for each in [details, *details["curves"]])):
            require(list(map(len, counts)) == [classes] * classes, "`confusion` is of other classes")
        for curve in details["curves"]:
            require(curve["arm"] in accuracy["arm"], "`curves` is of other models")
            require(len(curve["roc"]) == len(curve["precision"]) > 1, "a curve is cut short")
            bins = list(map(len, curve["calibration"] or []))
            require(not bins or bins == [bins[0]] * 3, "`calibration` is cut short")
