"""A run's held-out results as evidence for the tests."""

import numpy as np

from lrexp import matrix
from lrexp.evaluation import judging, statistics
from lrexp.evaluation.judging import MOST_CONFUSED_CLASSES, FullJudgement
from lrexp.evaluation.metrics import METRICS, Predictions
from lrexp.evaluation.statistics import Evidence
from lrexp.experiment.plan import Plan
from lrexp.experiment.stages import Trials
from lrexp.matrix import Array
from lrexp.models.decision import cost_matrix


def judgements_of(trials: Trials, entry: int) -> list[FullJudgement]:
    return [found for outcome in trials.by_split(entry) if isinstance(found := outcome.judgement, FullJudgement)]


def evidence_of(trials: Trials) -> Evidence:
    """Its arms are the plan's entries, and last the best constant guess."""
    plan, splitter, name = trials.plan, trials.plan.splitter, trials.plan.config.metric
    metric, splits = METRICS[name], splitter.splits()
    held_out = [splitter.held_out(split) for split in splits[: len(splits) // splitter.repeats]]
    rows = np.concatenate(held_out)
    used = np.flatnonzero(sizes := np.bincount(splitter.blocks[rows]))
    places = [np.searchsorted(used, matrix.renumbered(splitter.blocks[splitter.held_out(s)])[0]) for s in splits]

    def influences(tallies: list[Array]) -> Array:
        """Several draws on a test file all fall in its one repeat."""
        by_repeat = np.zeros((splitter.repeats, len(used), *tallies[0].shape[1:]))
        for index, tally in enumerate(tallies):
            by_repeat[splits[index % len(splits)].repeat, places[index % len(splits)]] += tally
        return np.array([statistics.influences(metric, tally) for tally in by_repeat])

    judged = [judgements_of(trials, entry) for entry in range(len(plan.entries))]
    y = plan.dataset.y if plan.dataset.test_y is None else plan.dataset.test_y
    guess = _constant_guess(plan, y, held_out)
    values = [*(judging.pooled(own, name) for own in judged), metric.value(np.vstack(guess).sum(axis=0)[None])[0]]
    pulls = np.array([influences([judgement.by_block for judgement in own]) for own in judged])
    pulls = np.vstack([pulls, np.broadcast_to(influences(guess)[:1], (1, *pulls.shape[1:]))])
    own_variance = np.zeros(len(values))
    for entry in (entry for entry, planned in enumerate(plan.entries) if planned.is_control):
        if len(draws := (by_split := judging.by_split(judged[entry], name))[~np.isnan(by_split)]) > 1:
            own_variance[entry] = draws.var(ddof=1) / len(draws)
    # Satterthwaite's count: a few large groups among small ones are few.
    squares = sizes[used].astype(float) ** 2
    degrees, step = squares.sum() ** 2 / (squares @ squares) - 1, metric.step / len(rows)
    if metric.by_class:
        counts = (counts := np.bincount(y[rows]))[counts > 0]
        degrees, step = min(degrees, len(counts) * (counts.min() - 0.5)), metric.step / (len(counts) * counts.min())
    elif name == "risk":
        step *= cost_matrix(plan.config.option("costs"), plan.dataset.classes).max()
    evidence = Evidence(np.array(values), pulls, splitter.inflation, max(degrees, 1), step, own_variance, splitter.seed)
    if name == "accuracy" and plan.dataset.test_y is not None and plan.dataset.test_groups is None:
        evidence.exact_p = lambda a, b: _mcnemar(judged[a], judged[b])
    return evidence


def _mcnemar(a: list[FullJudgement], b: list[FullJudgement]) -> float | None:
    if len(a) > 1 or len(b) > 1:
        return None
    only_a, only_b = (int(np.bitwise_count(x[0].right & ~y[0].right).sum()) for x, y in ((a, b), (b, a)))
    return statistics.mcnemar(only_a, only_b)


def _constant_guess(plan: Plan, y: Array, held_out: list[Array]) -> list[Array]:
    """The tallies, split by split, of the best that a model without features could do on these rows."""
    metric, classes, truth = METRICS[plan.config.metric], plan.dataset.classes, y[np.concatenate(held_out)]
    shares = np.bincount(truth, minlength=len(classes)) / len(truth) if classes else None
    costs = cost_matrix(plan.config.option("costs") or (), classes) if classes else None

    def guessing(value: float, truth: Array) -> Predictions:
        P = None if shares is None else np.broadcast_to(shares, (len(truth), len(shares)))
        return Predictions(truth, np.full(len(truth), value), P, costs, float(plan.dataset.y[0]))

    if shares is None:
        best = truth.mean()
    else:
        commonest = np.argsort(-shares, kind="stable")[: MOST_CONFUSED_CLASSES if metric.step == 1 else 1]
        best = max(commonest, key=lambda k: metric.sign * metric.of(guessing(k, truth)))
    blocks = plan.splitter.blocks
    return [metric.tally(guessing(best, y[rows]), matrix.renumbered(blocks[rows])[1]) for rows in held_out]
