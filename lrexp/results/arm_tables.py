"""The tables about arms: accuracy, splits and pairs."""

import numpy as np

from lrexp.arm import AXES, Arm
from lrexp.config.grid import spelled
from lrexp.engine.problem import worst_status
from lrexp.evaluation import statistics
from lrexp.evaluation.metrics import METRICS
from lrexp.evaluation.statistics import Differences, Evidence
from lrexp.experiment.plan import Plan
from lrexp.experiment.stages import Trials
from lrexp.experiment.tasks import Outcome
from lrexp.matrix import Array
from lrexp.models.decision import cost_matrix
from lrexp.results.table import Row, Table

DIFFERENCE_COLUMNS = ("delta", "delta_low", "delta_high", "p")
_NEAREST_VALUES = 20  # on a longer axis, values further apart than this are not paired


def accuracy_and_pairs(trials: Trials, first_arm: int) -> tuple[Table, Table, int]:
    """Also how many arms cannot be told from the best one."""
    plan, rows, metric = trials.plan, [], trials.plan.config.metric
    arms = [entry.shown for entry in plan.entries]
    outcomes = list(map(trials.by_split, range(len(arms))))
    evidence = _evidence(plan, outcomes)
    lows, highs = np.clip(evidence.intervals(), *METRICS[metric].bounds)
    baselines = _baselines(arms)
    compared = np.flatnonzero(baselines != np.arange(len(arms)))
    differences = dict(zip(compared.tolist(), _adjusted(evidence.differences(compared, baselines[compared]))))
    for entry, (arm, by_split) in enumerate(zip(arms, outcomes)):
        means = {n: np.mean([o.judgement.metrics[n] for o in by_split]) for n in by_split[0].judgement.metrics}
        features = sum(outcome.features for outcome in by_split) / len(by_split)
        rows.append(
            plan.cells(arm)
            | {"features": spelled(features), metric: means[metric], "low": lows[entry], "high": highs[entry]}
            | _counts(by_split)
            | means
            | differences.get(entry, dict.fromkeys(DIFFERENCE_COLUMNS))
            | {"stability": _stability(trials, entry), "converged": worst_status(o.converged for o in by_split)}
            | {"arm": first_arm + entry, "baseline": first_arm + baselines[entry] if entry in differences else None}
        )
    pairs, best = _pairs(plan, first_arm, evidence), trials.best_entry()
    # To beat every arm the best must beat each, so its own tests need no adjustment. Those in the tables count too.
    others = np.delete(np.arange(len(arms)), best)
    p = evidence.differences(others, np.full(len(others), best)).p
    tests = [({first_arm + best, first_arm + other}, value) for other, value in zip(others, p)]
    tests += [({row["arm"], row["baseline"]}, row["p"]) for row in rows if row["baseline"]]
    tests += [({pair["arm_a"], pair["arm_b"]}, pair["p"]) for pair in pairs]
    ties = {frozenset(both) for both, p in tests if first_arm + best in both and p >= statistics.SIGNIFICANT}
    names = ["key", "a", "b", *plan.config.shown_keys, *DIFFERENCE_COLUMNS, "arm_a", "arm_b"]
    return Table.from_rows(rows), Table.from_rows(pairs, names), len(ties)


def splits(trials: Trials, first_arm: int) -> Table:
    """Tuned keys hold what the split chose."""
    plan, rows = trials.plan, []
    for entry in range(len(plan.entries)):
        for split, outcome in zip(plan.splitter.splits(), trials.by_split(entry)):
            place = {"repeat": split.repeat + 1, "fold": "test" if split.fold is None else split.fold + 1}
            results = {"features": outcome.features} | outcome.judgement.metrics | _counts([outcome])
            cells = plan.cells(trials.chosen[entry, split])
            rows.append(cells | place | results | {"converged": outcome.converged, "arm": first_arm + entry})
    return Table.from_rows(rows)


def _counts(outcomes: list[Outcome]) -> dict[str, int]:
    rows, correct = {"rows": sum(o.judgement.rows for o in outcomes)}, [o.judgement.correct for o in outcomes]
    return rows if None in correct else {"correct": sum(filter(None, correct))} | rows


def _evidence(plan: Plan, outcomes: list[list[Outcome]]) -> Evidence:
    dataset, name, costs = plan.dataset, plan.config.metric, plan.config.option("costs")
    metric, held_out = METRICS[name], float(np.mean([outcome.judgement.rows for outcome in outcomes[0]]))
    step = metric.counts_rows / held_out
    if name == "risk":
        step *= cost_matrix(costs, dataset.classes).max()
    elif metric.needs_every_class:  # one row weighs more in a rare class
        step *= len(dataset.y) / len(dataset.classes) / np.bincount(dataset.y).min()
    if dataset.test_y is None:
        values = np.array([[outcome.judgement.metrics[name] for outcome in by_split] for by_split in outcomes])
        return statistics.CrossValidated(values, held_out / (len(dataset.y) - held_out), step)
    tallies = [np.asarray(by_split[0].judgement.evidence) for by_split in outcomes]
    if name == "accuracy":
        return statistics.RowsRight(np.array(tallies), len(dataset.test_y))
    return statistics.Bootstrapped(metric, tallies, step, plan.splitter.seed)


def _adjusted(differences: Differences) -> list[dict[str, float]]:
    columns = (*differences[:3], statistics.holm(differences.p))
    return [dict(zip(DIFFERENCE_COLUMNS, row)) for row in zip(*(column.tolist() for column in columns))]


def _baselines(arms: list[Arm]) -> Array:
    """The same arm without selection; failing that, or for such an arm itself, the first one."""
    unselected = {arm: index for index, arm in enumerate(arms) if arm.selector == "none"}
    first = next(iter(unselected.values()), 0)
    return np.array([first if arm in unselected else unselected.get(arm.on_all_features(), first) for arm in arms])


def times_kept(outcomes: list[Outcome]) -> Array:
    """In how many of the outcomes each prepared column is kept."""
    return np.sum([np.unpackbits(outcome.kept) for outcome in outcomes], axis=0)


def _stability(trials: Trials, entry: int) -> float | None:
    planned, by_split = trials.plan.entries[entry], trials.by_split(entry)
    if planned.shown.selector == "none" or len({arm.transform for arm in planned.candidates}) > 1:
        return None
    counts = times_kept(by_split)
    occurring = trials.described[trials.final_arm(entry)][0].occurring
    features = max(len(occurring), int(np.count_nonzero(counts)))
    return statistics.stability(counts, len(by_split), features)


def _pairs(plan: Plan, first_arm: int, evidence: Evidence) -> list[Row]:
    """Arms that differ in one key, leaving aside keys that mean nothing to one of them.

    Each key's pairs are one family for Holm's adjustment.
    """
    arms = [entry.shown for entry in plan.entries]
    keys = [key for key in plan.config.shown_keys if key not in ("data", "threshold")]
    codes = np.array([_codes(arms, key) for key in keys]).T
    selects = np.array([arm.selector != "none" for arm in arms])
    found: dict[str, list[tuple[int, int]]] = {key: [] for key in AXES}
    for a, own in enumerate(codes):
        later = codes[a + 1 :]
        distance = np.abs(later - own) * ((later >= 0) & (own >= 0))
        near = (np.count_nonzero(distance, axis=1) == 1) & (distance.sum(axis=1) <= _NEAREST_VALUES)
        for offset in np.flatnonzero(near & (selects[a + 1 :] == selects[a])).tolist():
            b, key = a + 1 + offset, keys[distance[offset].argmax()]
            if key == "keep" and (arms[a].keep is None) != (arms[b].keep is None):
                continue  # a count against a threshold
            found["threshold" if key == "keep" and arms[a].keep is None else key].append((a, b))
    rows = []
    for key, pairs in found.items():
        for (a, b), difference in zip(pairs, _adjusted(evidence.differences(*np.array(pairs).T)) if pairs else ()):
            first, second = plan.cells(arms[a]), plan.cells(arms[b])
            shared = {name: second[name] if cell is None else cell for name, cell in first.items() if name != key}
            arm_numbers = {"arm_a": first_arm + a, "arm_b": first_arm + b}
            rows.append({"key": key, "a": first[key], "b": second[key]} | shared | difference | arm_numbers)
    return rows


def _codes(arms: list[Arm], key: str) -> list[int]:
    """Each arm's value as its place on the axis, or -1. A threshold counts as a kind of `keep`."""
    values = [getattr(arm, key) for arm in arms]
    if key == "keep":
        values = [arm.keep if arm.threshold is None else (arm.threshold,) for arm in arms]
    places = {value: place for place, value in enumerate(dict.fromkeys(values))} | {None: -1}
    return [places[value] for value in values]
