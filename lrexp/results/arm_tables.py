"""The tables about arms: accuracy, splits and pairs."""

import numpy as np

from lrexp.arm import AXES, Arm
from lrexp.config.grid import spelled
from lrexp.evaluation import curves, judging, statistics
from lrexp.evaluation.judging import FullJudgement
from lrexp.evaluation.metrics import METRICS
from lrexp.evaluation.statistics import Differences, Evidence
from lrexp.experiment.stages import Trials
from lrexp.experiment.tasks import Outcome
from lrexp.matrix import Array
from lrexp.results.evidence import judgements_of
from lrexp.results.kept import chosen_by_split
from lrexp.results.recommendation import Recommendation, converged
from lrexp.results.table import Row, Table

DIFFERENCE_COLUMNS = ("delta", "delta_low", "delta_high", "p")
_NEAREST_VALUES = 20  # on a longer axis, values further apart than this are not paired


def accuracy(trials: Trials, evidence: Evidence, advice: Recommendation | None, first_arm: int) -> Table:
    """An arm that did not converge has no interval and no test."""
    plan, rows, metric = trials.plan, [], trials.plan.config.metric
    arms = [entry.shown for entry in plan.entries]
    is_sound = np.array([converged(trials, entry) for entry in range(len(arms))])
    lows, highs = np.where(is_sound, np.clip(evidence.intervals(), *METRICS[metric].bounds)[:, :-1], np.nan)
    baselines = _baselines(arms)
    compared = np.flatnonzero((baselines != np.arange(len(arms))) & is_sound & is_sound[baselines])
    differences = dict(zip(compared.tolist(), _rows_of(evidence.differences(compared, baselines[compared]))))
    for entry, arm in enumerate(arms):
        outcomes, judgements = trials.by_split(entry), judgements_of(trials, entry)
        values = {name: judging.pooled(judgements, name) for name in judgements[0].totals}
        if (points := calibration_points(judgements)) is not None:
            values["calibration_slope"] = curves.calibration_slope(points)
        about_saved = dict.fromkeys(("fair", "worst_loss"))
        if advice and advice.entry == entry:
            about_saved = {"fair": advice.fair, "worst_loss": advice.worst_loss}
        rows.append(
            plan.cells(arm)
            | _sizes(arm, outcomes)
            | {metric: values[metric], "low": lows[entry], "high": highs[entry]}
            | _counts(judgements)
            | values
            | differences.get(entry, dict.fromkeys(DIFFERENCE_COLUMNS))
            | {"stability": _stability(trials, entry), "converged": trials.status(entry)}
            | {"arm": first_arm + entry, "baseline": first_arm + baselines[entry] if entry in differences else None}
            | about_saved
        )
    return Table.from_rows(rows)


def calibration_points(judgements: list[FullJudgement]) -> Array | None:
    points = [j.pictures.calibration for j in judgements if j.pictures and j.pictures.calibration is not None]
    return np.hstack(points) if points else None


def splits(trials: Trials, first_arm: int) -> Table:
    """Tuned keys hold what the split chose."""
    plan, rows = trials.plan, []
    for entry in range(len(plan.entries)):
        judgements = judgements_of(trials, entry)
        values = {name: judging.by_split(judgements, name).tolist() for name in judgements[0].totals}
        for index, (split, outcome) in enumerate(zip(trials.splits(entry), trials.by_split(entry))):
            arm = trials.chosen[entry, split]
            place = {"repeat": split.repeat + 1, "fold": "test" if split.fold is None else split.fold + 1}
            results = _sizes(arm, [outcome]) | {name: own[index] for name, own in values.items()}
            results |= _counts([judgements[index]]) | {"converged": outcome.converged, "arm": first_arm + entry}
            rows.append(plan.cells(arm) | place | results)
    return Table.from_rows(rows)


def _sizes(arm: Arm, outcomes: list[Outcome]) -> Row:
    sizes = {"features": spelled(sum(outcome.features for outcome in outcomes) / len(outcomes))}
    return (
        {"columns": spelled(sum(o.units for o in outcomes) / len(outcomes))} | sizes if arm.unit == "column" else sizes
    )


def _counts(judgements: list[FullJudgement]) -> Row:
    rows = {"rows": sum(judgement.rows for judgement in judgements)}
    if "accuracy" not in judgements[0].totals:
        return rows
    return {"correct": int(sum(judgement.totals["accuracy"][0, 0] for judgement in judgements))} | rows


def _rows_of(differences: Differences) -> list[Row]:
    return [dict(zip(DIFFERENCE_COLUMNS, row)) for row in zip(*(column.tolist() for column in differences))]


def _baselines(arms: list[Arm]) -> Array:
    """The same arm without selection; failing that, or for such an arm itself, the first one."""
    unselected = {arm: index for index, arm in enumerate(arms) if arm.selector == "none"}
    first = next(iter(unselected.values()), 0)
    return np.array([first if arm in unselected else unselected.get(arm.on_all_features(), first) for arm in arms])


def _stability(trials: Trials, entry: int) -> float | None:
    if not trials.plan.entries[entry].shown.selects or (chosen := chosen_by_split(trials, entry)) is None:
        return None
    survey, found = trials.described[trials.final_arm(entry)]
    counts = chosen.sum(axis=0)
    counts[np.delete(survey.unit_ids, found.order) if trials.final_arm(entry).selects else []] = 0  # always kept
    return statistics.stability(counts, len(chosen), max(len(found.order), int(np.count_nonzero(counts))))


def pairs(trials: Trials, evidence: Evidence, first_arm: int) -> Table:
    """Arms that differ in one key, leaving aside keys that mean nothing to one of them.

    Each key's pairs are one family for the adjustment.
    """
    plan = trials.plan
    arms = [entry.shown for entry in plan.entries]
    is_sound = np.array([converged(trials, entry) for entry in range(len(arms))])
    keys = [key for key in plan.config.shown_keys if key not in ("data", "threshold")]
    codes = np.array([_codes(arms, key) for key in keys]).T
    selects = np.array([arm.selector != "none" for arm in arms])
    found: dict[str, list[tuple[int, int]]] = {key: [] for key in AXES}
    for a, own in enumerate(codes):
        later = codes[a + 1 :]
        distance = np.abs(later - own) * ((later >= 0) & (own >= 0))
        near = (np.count_nonzero(distance, axis=1) == 1) & (distance.sum(axis=1) <= _NEAREST_VALUES)
        for offset in np.flatnonzero(
            near & (selects[a + 1 :] == selects[a]) & is_sound[a + 1 :] & is_sound[a]
        ).tolist():
            b, key = a + 1 + offset, keys[distance[offset].argmax()]
            if key == "keep" and (arms[a].keep is None) != (arms[b].keep is None):
                continue  # a count against a threshold
            found["threshold" if key == "keep" and arms[a].keep is None else key].append((a, b))
    rows = []
    for key, own in found.items():
        for (a, b), difference in zip(own, _rows_of(evidence.differences(*np.array(own).T)) if own else ()):
            first, second = plan.cells(arms[a]), plan.cells(arms[b])
            shared = {name: second[name] if cell is None else cell for name, cell in first.items() if name != key}
            arm_numbers = {"arm_a": first_arm + a, "arm_b": first_arm + b}
            rows.append({"key": key, "a": first[key], "b": second[key]} | shared | difference | arm_numbers)
    return Table.from_rows(rows, ["key", "a", "b", *plan.config.shown_keys, *DIFFERENCE_COLUMNS, "arm_a", "arm_b"])


def _codes(arms: list[Arm], key: str) -> list[int]:
    """Each arm's value as its place on the axis, or -1. A threshold counts as a kind of `keep`."""
    values = [getattr(arm, key) for arm in arms]
    if key == "keep":
        values = [arm.keep if arm.threshold is None else (arm.threshold,) for arm in arms]
    places = {value: place for place, value in enumerate(dict.fromkeys(values))} | {None: -1}
    return [places[value] for value in values]
