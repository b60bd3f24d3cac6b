"""Which arm to keep: the smallest whose estimated loss against the best is within the margin."""

import math
from dataclasses import dataclass

import numpy as np

from lrexp.arm import count_of
from lrexp.evaluation.metrics import METRICS
from lrexp.evaluation.statistics import Evidence
from lrexp.experiment.stages import Trials
from lrexp.matrix import Array


@dataclass
class Recommendation:
    """Arms are known by their entry."""

    entry: int
    best: int
    reference: int  # the best arm with all features, or else the best
    candidates: int
    beats_guess: bool  # if not, it is saved but not recommended
    guess: float
    fair: float  # its metric, corrected for having been chosen
    loss: float  # against the reference
    worst_loss: float
    rows_needed: int | None  # to show that the loss is within the margin
    alike: list[int]  # those with the same result from the same units, and itself
    smaller_ones_lose: bool  # there are smaller sets, and each loses more than the margin


def converged(trials: Trials, entry: int) -> bool:
    return trials.status(entry) != "no"


def size_of(trials: Trials, entry: int) -> float:
    return float(np.mean([outcome.units for outcome in trials.by_split(entry)]))


def recommend(trials: Trials, evidence: Evidence) -> Recommendation | None:
    """None if every arm is a control or did not converge."""
    plan, entries = trials.plan, range(len(trials.plan.entries))
    sign, margin, rows = METRICS[plan.config.metric].sign, plan.config.option("margin"), len(plan.dataset.y)
    sound = [e for e in entries if converged(trials, e) and not plan.entries[e].is_control]
    # Smaller shares of the rows only draw a learning curve.
    trained_on = {e: max(count_of(arm.train_rows, rows) for arm in plan.entries[e].candidates) for e in sound}
    most = max(trained_on.values(), default=0)
    sound = sorted(
        (e for e in sound if trained_on[e] == most),
        key=lambda e: (*trials.standing(trials.final_arm(e), trials.by_split(e))[:4], e),
    )
    if not sound:
        return None
    arms, guess = np.array(sound), len(entries)
    sizes = np.array([round(size_of(trials, entry)) for entry in sound])
    beats_guess = evidence.least_gains(arms, guess, sign, 0.975) > 0

    def choose(values: Array) -> Array:
        """For values (samples, arms). Of one size, the best; of equal ones, the first."""
        merit = sign * values
        is_near = merit >= merit.max(axis=1, keepdims=True) - margin - 1e-12
        is_near &= beats_guess | ~(is_near & beats_guess).any(axis=1, keepdims=True)
        is_near &= sizes == np.where(is_near, sizes, sizes.max()).min(axis=1, keepdims=True)
        merit = np.where(is_near, merit, -np.inf)
        best = merit.max(axis=1, keepdims=True)
        return (merit >= best - 1e-9 * np.abs(best)).argmax(axis=1)

    place = int(choose(evidence.values[None, arms])[0])
    entry, reference = sound[place], next((e for e in sound if not trials.final_arm(e).selects), sound[0])
    value = evidence.values[entry]
    fair = sign * min(sign * evidence.fair_value(arms, choose), sign * value)
    loss = float(sign * (evidence.values[reference] - value))
    worst = 0.0 if entry == reference else -float(evidence.least_gains(arms, reference, sign, 0.95)[place])
    held_out = rows if plan.dataset.test_y is None else len(plan.dataset.test_y)
    needed = math.ceil(held_out * ((worst - loss) / (margin - loss)) ** 2) if loss < margin < worst else None
    about_guess = bool(beats_guess[place]), float(evidence.values[guess])
    fair = float(np.clip(fair, *METRICS[plan.config.metric].bounds))
    # Two fits of the same columns can differ within the solver's tolerance, and so rank a few rows otherwise.
    is_tied = (np.abs(evidence.values[arms] - value) <= 1e-4 * abs(value)) & (sizes == sizes[place])
    units = _units(trials, entry)
    alike = [e for e in sorted(arms[is_tied].tolist()) if np.array_equal(_units(trials, e), units)]
    smaller = sign * evidence.values[arms[sizes < sizes[place]]]
    lose = len(smaller) > 0 and bool(smaller.max() < sign * evidence.values[sound[0]] - margin)
    return Recommendation(entry, sound[0], reference, len(sound), *about_guess, fair, loss, worst, needed, alike, lose)


def _units(trials: Trials, entry: int) -> Array:
    survey, found = trials.described[trials.final_arm(entry)]
    return np.sort(survey.unit_ids[found.chosen])
