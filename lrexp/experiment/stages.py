"""Carry out a plan: tune, judge every entry on every split, and fit on all training rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from lrexp.arm import Arm
from lrexp.evaluation.metrics import METRICS, defined_mean
from lrexp.evaluation.splitters import Split
from lrexp.experiment.plan import Plan
from lrexp.experiment.runner import Runner
from lrexp.experiment.tasks import Description, FinalFit, Outcome, Survey, Surveying, Trial
from lrexp.fitting.pipeline import Pipeline


@dataclass
class Trials:
    """What the tasks of a plan found. Entries are known by their place in the plan."""

    plan: Plan
    chosen: dict[tuple[int, Split], Arm] = field(default_factory=dict)  # by entry and split
    outcomes: dict[tuple[Split, Arm], Outcome] = field(default_factory=dict)
    described: dict[Arm, tuple[Survey, Description]] = field(default_factory=dict)

    def by_split(self, entry: int) -> list[Outcome]:
        return [self.outcomes[split, self.chosen[entry, split]] for split in self.plan.splitter.splits()]

    def final_arm(self, entry: int) -> Arm:
        return self.chosen[entry, Split()]

    def best_entry(self) -> int:
        return min(range(len(self.plan.entries)), key=lambda entry: self.standing(self.by_split(entry)))

    def standing(self, outcomes: list[Outcome]) -> tuple[float, float]:
        """Lower is better: by the metric, then by fewer features."""
        metric = self.plan.config.metric
        value = float(defined_mean(np.array([outcome.judgement.metrics[metric] for outcome in outcomes])))
        loss = float(f"{-METRICS[metric].sign * value:.12g}") if value == value else np.inf
        return loss, sum(outcome.features for outcome in outcomes)

    def gather(self, runner: Runner, tasks: Iterable[Trial | Surveying], stage: str) -> None:
        # Tasks with a full fit take longest; started first, they leave no core idle at the end.
        ordered = sorted(tasks, key=lambda task: bool(task.arms) and task.arms[0].selects)
        for task, result in zip(ordered, runner.run(ordered, stage)):
            survey, arms = result, task.arms
            if isinstance(task, Trial):
                for split, outcomes in zip(task.splits, result.outcomes):
                    self.outcomes |= {(split, arm): outcome for arm, outcome in zip(task.arms, outcomes)}
                survey, arms = result.survey, task.surveyed
            self.described |= {arm: (survey, survey.descriptions[place]) for place, arm in enumerate(arms)}


def carry_out(plan: Plan, runner: Runner) -> Trials:
    trials, splits = Trials(plan), plan.splitter.splits()
    _tune(trials, runner, list(dict.fromkeys([*splits, Split()])))
    entries = range(len(plan.entries))
    # ranks.csv describes each all-feature model, whether or not it is an arm.
    final = [arm for entry in entries for arm in (trials.final_arm(entry), trials.final_arm(entry).full_model())]
    tasks: list[Trial | Surveying]
    if splits == [Split()]:
        judged = set(map(trials.final_arm, entries))
        tasks = [Trial((Split(),), tuple(a for a in arms if a in judged), arms) for arms in plan.families(final)]
    else:
        tasks = [*plan.trials({split: [trials.chosen[entry, split] for entry in entries] for split in splits})]
        tasks += map(Surveying, plan.families(final))
    trials.gather(runner, tasks, "fitting")
    return trials


def _tune(trials: Trials, runner: Runner, splits: list[Split]) -> None:
    plan = trials.plan
    rivals = [arm for entry in plan.entries if len(entry.candidates) > 1 for arm in entry.candidates]
    inner = {split: plan.splitter.inner_splits(split) if rivals else [] for split in splits}
    trials.gather(runner, plan.trials({each: rivals for own in inner.values() for each in own}), "tuning")
    for index, entry in enumerate(plan.entries):
        for split in splits:
            standings = {
                arm: trials.standing([trials.outcomes[each, arm] for each in inner[split]])
                for arm in (entry.candidates if len(entry.candidates) > 1 else ())
            }
            trials.chosen[index, split] = min(standings, key=standings.__getitem__, default=entry.candidates[0])
    trials.outcomes.clear()


def final_pipelines(trials: Trials, runner: Runner, entries: list[int]) -> list[Pipeline]:
    dataset, arms, fits = trials.plan.dataset, list(map(trials.final_arm, entries)), {}
    predictors = {arm: predictor for arm in arms if (predictor := trials.described[arm][1].predictor)}
    for arm in (arm for arm in arms if arm not in predictors):
        survey, description = trials.described[arm]
        fits[arm] = FinalFit(arm, tuple(np.sort(survey.occurring[description.order[: description.features]]).tolist()))
    predictors.update(zip(fits, runner.run(list(fits.values()), "final fit")))
    return [Pipeline(dataset.schema, dataset.classes, trials.described[a][0].preparation, predictors[a]) for a in arms]
