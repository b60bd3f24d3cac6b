"""One verdict across data sets: mean ranks, Friedman's test and Wilcoxon's between pairs (Demšar 2006)."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from lrexp.errors import counted, listed
from lrexp.evaluation.metrics import METRICS
from lrexp.evaluation.statistics import SIGNIFICANT, holm
from lrexp.matrix import Array
from lrexp.results.table import Table
from lrexp.results.words import amount, arm_name, p_value, varying
from lrexp.selectors.ranking import ranks

COLUMNS = ("mean_rank", "wins", "ties", "losses", "p", "p_unadjusted")
_ALL_PAIRS_UP_TO = 40  # arms; with more, only the best is tested, and counted among all pairs (Bonferroni)


@dataclass
class Across:
    table: Table  # the best mean rank first
    record: dict[str, Any]


def across(by_data: list[Table], keys: list[str], metric: str) -> Across:
    """From each data set's accuracy table. Only arms that converged on every data set take part."""
    keys = [key for key in keys if key != "data"]
    found = []
    for table in by_data:  # a key such as `multiclass` may mean nothing on one data set
        used = [key for key in keys if set(table[key]) != {None}]
        found.append((used, {tuple(row[key] for key in used): row for row in table if row["converged"] != "no"}))
    arms, values = [], []
    for arm in max(found, key=lambda each: len(each[0]))[1].values():
        matches = [rows.get(tuple(arm[key] for key in used)) for used, rows in found]
        if all(matches):
            arms.append({key: arm[key] for key in keys})
            values.append([row[metric] for row in matches if row])
    if len(arms) < 2:
        return Across(Table({}), {"finding": [], "friedman_p": None, "alike": []})
    merits = METRICS[metric].sign * np.array(values)
    by_set = np.column_stack([ranks(column) for column in merits.T])
    order = np.lexsort((-merits.mean(axis=1), by_set.mean(axis=1)))
    merits, by_set = merits[order], by_set[order]
    plain, adjusted = _wilcoxon_holm(merits, by_set)
    rows = []
    for place, arm in enumerate(order):
        counts = [int(np.count_nonzero(np.sign(by_set[0] - by_set[place]) == side)) for side in (1, 0, -1)]
        against_best = [*counts, adjusted[0, place], plain[0, place]] if place else [None] * 5
        rows.append(
            arms[arm] | {metric: np.mean(values[arm])} | dict(zip(COLUMNS, [by_set[place].mean(), *against_best]))
        )
    table, friedman = Table.from_rows(rows), _friedman(by_set)
    finding = _sentences(table, varying(table, keys), metric, len(by_data), friedman)
    return Across(table, {"finding": finding, "friedman_p": friedman, "alike": _alike(adjusted)})


def _friedman(by_set: Array) -> float | None:
    from scipy.stats import friedmanchisquare

    return float(friedmanchisquare(*by_set).pvalue) if len(by_set) > 2 and np.ptp(by_set) else None


def _wilcoxon_holm(merits: Array, by_set: Array) -> tuple[Array, Array]:
    """p for each two arms, plain and adjusted. It is NaN for those that are not tested."""
    from scipy.stats import wilcoxon

    arms = len(merits)
    pairs = list(combinations(range(arms), 2)) if arms <= _ALL_PAIRS_UP_TO else [(0, b) for b in range(1, arms)]
    gaps = ((merits[a] - merits[b]) * (by_set[a] != by_set[b]) for a, b in pairs)
    p = np.array([wilcoxon(gap[gap != 0]).pvalue if np.count_nonzero(gap) > 1 else 1.0 for gap in gaps])
    plain, adjusted = np.full((2, arms, arms), math.nan)
    places = tuple(np.transpose(pairs))
    plain[places], adjusted[places] = p, holm(p) if arms <= _ALL_PAIRS_UP_TO else (p * math.comb(arms, 2)).clip(max=1)
    return plain, adjusted


def _alike(adjusted: Array) -> list[list[int]]:
    """The first and last row of each longest run of rows among which no test shows a difference."""
    runs: list[list[int]] = []
    for first in range(len(adjusted) if len(adjusted) <= _ALL_PAIRS_UP_TO else 0):
        last = first
        while last + 1 < len(adjusted) and not (adjusted[first : last + 1, last + 1] < SIGNIFICANT).any():
            last += 1
        if last > max(first, runs[-1][1] if runs else 0):
            runs.append([first, last])
    return runs


def _sentences(table: Table, keys: list[str], metric: str, sets: int, friedman: float | None) -> list[str]:
    best, second, *_ = rows = list(table)
    names = [f"[{arm_name(row, keys)}]" for row in rows]
    sentences = [
        f"Across the {sets:,} data sets, {names[0]} ranks best of {len(rows):,} (mean rank {best['mean_rank']:.2f}, "
        f"mean {METRICS[metric].label} {amount(best[metric])}), then {names[1]} ({second['mean_rank']:.2f}), "
        f"which does worse on {second['losses']} of them."
    ]
    if friedman is not None:
        verdict = "differ by more than chance" if friedman < SIGNIFICANT else "are not shown to differ"
        sentences.append(f"The ranks {verdict} (Friedman's test, {p_value(friedman)}).")
    if beaten := [name for name, row in zip(names[1:], rows[1:]) if row["p"] < SIGNIFICANT]:
        sentences.append(f"It is shown to beat {listed(beaten, 5)} (Wilcoxon's test, adjusted for all pairs).")
    else:
        pairs = math.comb(len(rows), 2)
        needed = math.floor(math.log2(2 * pairs / SIGNIFICANT)) + 1
        why = (
            f"; with {counted(pairs, 'pair')} to test, that takes at least {needed} data sets" if needed > sets else ""
        )
        sentences.append(f"It is not shown to beat any one other (Wilcoxon's test, adjusted for all pairs){why}.")
    return sentences
