"""A run's features, cut down for people: the saved model's weights, and the ranks by each score."""

from itertools import repeat
from typing import Any

import numpy as np

from lrexp.errors import printable
from lrexp.reporting.views import UNCONVERGED, key_cells, without_blank_columns
from lrexp.results.formats import rounded
from lrexp.results.result import Result
from lrexp.results.table import Row, Table
from lrexp.results.words import arm_name
from lrexp.selectors.registry import SELECTORS, column_of, label_of
from lrexp.selectors.weights import absolute_weight

INTERCEPT = "(intercept)"


def has(table: Table, column: str) -> bool:
    return column in table.columns and not np.isnan(table[column]).all()


def is_search(score: str) -> bool:
    """Whether it gives an order but no values."""
    return score in SELECTORS and SELECTORS[score].uses == "fits"


def scores_of(result: Result) -> list[str]:
    """Those that were compared; or else every selector that ran, and the weights."""
    if "compared" in result.record:
        return list(result.record["compared"])
    chi2, table = result.record["chi2"], result.accuracy
    variants = table.columns.get("chi2", [None] * len(table))
    ran = [
        selector if selector != "chi2" else chi2 if variant in (None, "tuned") else f"chi2-{variant}"
        for selector, variant in zip(table["selector"], variants)
        if selector not in ("none", "tuned")
    ]
    if "tuned" in table["selector"]:
        ran += [*result.agreement["a"], *result.agreement["b"]]
    return list(filter(None, dict.fromkeys([*(ran or [chi2]), absolute_weight.name])))


def rank_columns(result: Result, ranks: Table, scores: list[str]) -> dict[str, str]:
    """Each score's column, of those that these ranks hold."""
    columns = {score: column_of(score, result.record["chi2"]) for score in scores}
    return {score: column for score, column in columns.items() if has(ranks, f"{column}_rank")}


def _did_not_converge(result: Result, cells: Row) -> bool:
    settings = {key: cells[key] for key in result.record["model_keys"] if key in result.accuracy.columns}
    return "no" in result.accuracy.where(settings | {"selector": "none"})["converged"]


def about_fit(result: Result, data: int) -> str:
    """The settings of the all-feature model whose ranks are shown."""
    cells = result.record["datasets"][data]["shown_model"]
    keys = [key for key in result.record["model_keys"] if key != "data" and cells[key] is not None]
    parts = [arm_name(cells, keys)] if keys else []
    return ", ".join([*parts, "a fit that did not converge"] if _did_not_converge(result, cells) else parts)


def ranks(result: Result, data: int, top: int) -> tuple[Table, int]:
    """The best features, and how many there are. Those that were kept come first, unless scores are compared."""
    table, about = result.of_shown_fit(result.ranks, data), result.record["datasets"][data]
    columns = rank_columns(result, table, scores_of(result))
    if not columns:
        return Table({}), 0
    all_ranks = [table[f"{column}_rank"] for column in columns.values()]
    kept = [] if "compared" in result.record else result.kept[data]
    place_of = {name: place for place, name in enumerate(kept[: top or None])}  # no later one is shown
    places = np.fromiter(map(place_of.get, table["feature"], repeat(len(kept))), np.int64, len(table))
    by_score = all_ranks[0] if "compared" in result.record else np.min(all_ranks, axis=0)
    order = np.lexsort((by_score, places))[: top or None]
    best = table.take(order)
    shown: dict[str, Any] = {result.record["unit"]: best["feature"]}
    if 0 < len(kept) < len(table):
        shown["kept"] = ["yes" if places[row] < len(kept) else "" for row in order]
    # Over several classes, or the categories of a column, a weight has no one sign.
    is_signed = len(about["classes"]) <= 2 and result.record["unit"] == "feature"
    for score, column in columns.items():
        if score == absolute_weight.name:
            shown["w" if is_signed else "|w|"] = _for_reading(best["weight"] if is_signed else np.abs(best["weight"]))
        elif not is_search(score):
            shown[label_of(score)] = _for_reading(best[column])
        name = {"abs_weight": "|w|", "chi2": "chi2"}.get(column, score.removeprefix("chi2-").removesuffix("-weight"))
        shown[f"{name} rank"] = [f"{rank:.10g}" for rank in best[f"{column}_rank"].tolist()]
    return Table(shown), len(table)


def _for_reading(values: np.ndarray) -> list[str]:
    """With one number of decimals, unless that would hide the smaller values."""
    largest = np.abs(values).max()
    if not 0.01 <= largest < 1e9 or not (values % 1).any():
        return list(map(rounded, values.tolist()))
    return list(map(("{:.1f}" if largest >= 1000 else "{:.4f}").format, values.tolist()))


def agreement(result: Result) -> Table:
    """Spearman's correlation: a model a row, a pair of scores a column; or, for one model, a pair a row."""
    wanted, keys = set(scores_of(result)), result.record["model_keys"]
    rows: dict[Any, dict[str, str]] = {}
    for row in result.agreement:
        if {row["a"], row["b"]} <= wanted:
            if row["fit"] not in rows:
                rows[row["fit"]] = {"": UNCONVERGED if _did_not_converge(result, row) else ""} | key_cells(row, keys)
            pair = " vs ".join(label_of(row[side]) for side in "ab")
            rows[row["fit"]][pair] = "ties" if row["spearman"] is None else f"{row['spearman']:.3f}"
    if len(rows) != 1:
        return without_blank_columns(Table.from_rows(list(rows.values())))
    (only,) = rows.values()
    listed = [{"": only[""], "scores": pair, "Spearman": only[pair]} for pair in only if pair not in ("", *keys)]
    return without_blank_columns(Table.from_rows(listed))


def weights_of(result: Result, data: int) -> tuple[Table, np.ndarray]:
    """A row for each weight of the saved model, the intercept first; and its values, (rows, classes) or one column.

    A folder from before coefficients.csv gives those of the model on all features, the largest first.
    """
    classes = list(result.record["datasets"][data]["classes"])
    outputs = len(classes) if len(classes) > 2 else 1
    if result.coefficients.columns:
        table = result.of_data(result.coefficients, data)
        values = np.array(table["weight"], float).reshape(outputs, -1).T
        return table.take(range(len(values))), values
    overall = result.of_shown_fit(result.ranks, data)
    if not has(overall, "weight"):
        return Table({}), np.empty((0, outputs))
    fit = result.ranks.where({"fit": overall["fit"][0]})
    by_class = [fit.where({"class": label})["weight"] for label in classes] if outputs > 1 else [overall["weight"]]
    order = np.argsort(overall["abs_weight_rank"], kind="stable")
    return Table({"feature": overall["feature"]}).take(order), np.column_stack(by_class)[order]


def about_weights(result: Result, data: int) -> str:
    about = result.record["datasets"][data]
    if not result.coefficients.columns:
        return "Of the model on all features, after any transform."
    if len(about["classes"]) > 2:
        return "For one more unit of the feature: a positive weight speaks for that class, a negative one against it."
    label = about["label"] or "the label"
    if about["classes"]:
        effect = f"multiplies the odds that {label} is {about['positive']} by its odds ratio"
    else:
        is_logged = about["model"]["settings"].get("target") == "log1p"
        effect = f"adds its weight to {f'log(1 + {label})' if is_logged else label}"
    return f"One more unit of a feature, with the others fixed, {effect}."


def saved_model(result: Result, data: int, most: int) -> tuple[Table, int]:
    """What was kept, how steadily, and with what weights; and how many rows there are."""
    about, kept = result.record["datasets"][data], result.kept[data]
    shares = dict(zip(kept, (about["model"] or {}).get("shares") or ()))
    table, values = weights_of(result, data)
    if not len(table):
        steadiness = [f"{shares[name]:.0%}" if name in shares else "" for name in kept[:most]]
        return without_blank_columns(Table({result.record["unit"]: kept[:most], "chosen in": steadiness})), len(kept)
    order = list(range(min(most, len(table))))
    if table["feature"][0] == INTERCEPT:  # the names matter more
        order = [*order[1:], 0]
    rows = []
    for place in order:
        row = table[place]
        share = shares.get(printable(row["feature"]), shares.get(printable(row.get("column") or "")))
        shown = {"feature": row["feature"], "chosen in": "" if share is None else f"{share:.0%}"}
        if len(about["classes"]) > 2:
            shown |= {f"class {label}": digits(value, "+") for label, value in zip(about["classes"], values[place])}
        else:
            shown |= {"weight": digits(values[place, 0], "+"), "odds ratio": digits(row.get("odds_ratio"), near=1)}
            low, high = (digits(row.get(end), near=1 if about["classes"] else 0) for end in ("low", "high"))
            shown["95% interval"] = low and f"{low} to {high}"
        rows.append(shown | {"against": row.get("reference") or ""})
    return without_blank_columns(Table.from_rows(rows)), len(table)


def digits(value: float | None, sign: str = "", near: float = 0) -> str:
    """Three digits; more of a ratio that is close to 1, as that of one more dollar is."""
    if value is None:
        return ""
    if near and 0 < abs(value - near) < 0.1:
        return f"{value:.{min(1 - int(np.floor(np.log10(abs(value - near)))), 10)}f}"
    return f"{value:{sign}.0f}" if 100 <= abs(value) < 1e9 else f"{value:{sign}#.3g}"
