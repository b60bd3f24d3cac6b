"""What earlier releases stored, in today's form. tests/stored holds a sample of each."""

from typing import Any

from lrexp.arm import AXES
from lrexp.results.table import Table


def model_from_1(tree: dict[str, Any]) -> dict[str, Any]:
    """Format 1 wrapped each record as {"record": class name, "fields": ...}."""
    pipeline = _unwrapped(tree)
    schema, predictor, imputer = pipeline["schema"], pipeline["predictor"], pipeline["preparation"]["imputer"]
    model = predictor["model"]
    return {
        "input": dict.fromkeys(("label", "group", "time", "separator", "label_notation"))
        | {"id_columns": [], "missing_by_value": False, "names": schema.get("given_names")}
        | schema,
        "columns": _columns_from_1(schema["fields"], imputer) if imputer else None,
        "classes": pipeline["classes"],
        "medians": imputer and imputer["medians"],
        "words": None,
        "transforms": [step | {"features": step["columns"]} for step in pipeline["preparation"]["steps"]],
        "kernel": model["kernel"],
        "model": model
        | predictor
        | {"trained_shares": model["priors"], "features": predictor["columns"], "correction": None},
    }


def _columns_from_1(fields: list[dict[str, Any]], imputer: dict[str, Any]) -> list[dict[str, Any]]:
    """Numbers had no flag, and a gap among categories read as the commonest one."""
    columns, start, modes = [], 0, iter(imputer["modes"].tolist())
    for field in fields:
        levels = field["categories"]
        column = {"name": field["name"], "kind": "number" if levels is None else "category", "levels": levels or []}
        gap = None if levels is None else max(next(modes) - start, -1)
        columns.append(column | {"gap_level": gap, "flagged": False, "has_gaps": False, "notation": None})
        start += 1 if levels is None else len(levels) + 1
    return columns


def _unwrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unwrapped(item) for key, item in value["fields" if "record" in value else "mapping"].items()}
    return list(map(_unwrapped, value)) if isinstance(value, list) else value


def column_kinds_of_1(names: list[str]) -> dict[str, str]:
    """Format 1 did not record them."""
    texts = ("data", "feature", "class", "key", "converged", "chi2_variant")
    by_feature = names[names.index("feature") :] if "feature" in names else ()
    kinds = dict.fromkeys(names, "number") | dict.fromkeys((*AXES, "a", "b", "fold"), "mixed")
    kinds |= dict.fromkeys(by_feature, "array") | dict.fromkeys(texts, "text")
    return {name: kinds[name] for name in names}


def run_from_1(record: dict[str, Any], tables: dict[str, Table]) -> None:
    """In place. Format 1 knew an all-feature fit only by its settings, which its tables hold to ten digits."""
    fits: dict[tuple[Any, ...], int] = {}

    def fit_of(cells: Any) -> int:
        return fits.setdefault(tuple(f"{c:.10g}" if isinstance(c, float) else str(c) for c in cells), len(fits) + 1)

    for name in ("ranks", "agreement"):
        settings = zip(range(len(tables[name])), *(tables[name][key] for key in record["model_keys"]))
        tables[name] = Table(tables[name].columns | {"fit": [fit_of(cells) for _, *cells in settings]})
    tables["ranks"] = tables["ranks"].without(["odds_ratio"])  # they were per standard deviation, not per unit
    record["unit"] = "feature"
    for data in record["datasets"]:
        data |= {"columns": None, "unlabelled": 0, "group": None, "time": None}
        data["model"] |= dict.fromkeys(("kept_file", "recommended", "guess", "reference_arm", "shares"))
        data |= {"shown_fit": fit_of(data["shown_model"][key] for key in record["model_keys"]), "all_classes": "all"}


def figure_data_from_1(figure_data: list[dict[str, Any]]) -> None:
    """In place."""
    for details in figure_data:
        details["curves"] = [{"confusion": None, "calibration": None} | curve for curve in details["curves"]]
