"""Carry out a plan: tune, judge every entry on every split, and fit on all training rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from lrexp.arm import Arm
from lrexp.engine.problem import worst_status
from lrexp.evaluation import judging
from lrexp.evaluation.splitters import Split
from lrexp.experiment.plan import Plan
from lrexp.experiment.runner import Runner
from lrexp.experiment.survey import Description, FullModel, Survey
from lrexp.experiment.tasks import FinalFit, Outcome, Trial
from lrexp.fitting.coefficients import Coefficients
from lrexp.fitting.pipeline import Pipeline


@dataclass
class Trials:
    """What the tasks of a plan found. Entries are known by their place in the plan."""

    plan: Plan
    chosen: dict[tuple[int, Split], Arm] = field(default_factory=dict)  # by entry and split
    outcomes: dict[tuple[Split, Arm], Outcome] = field(default_factory=dict)
    described: dict[Arm, tuple[Survey, Description]] = field(default_factory=dict)
    full_models: dict[Arm, FullModel] = field(default_factory=dict)
    failed: Counter[Arm] = field(default_factory=Counter)  # how often tuning passed over a candidate
    failed_at_last: set[int] = field(default_factory=set)  # entries whose fit on all rows did not converge

    def splits(self, entry: int) -> list[Split]:
        return self.plan.splitter.splits(self.plan.entries[entry].is_control)

    def by_split(self, entry: int) -> list[Outcome]:
        return [self.outcomes[split, self.chosen[entry, split]] for split in self.splits(entry)]

    def final_arm(self, entry: int) -> Arm:
        return self.chosen[entry, Split()]

    def status(self, entry: int) -> str:
        """Whether all its fits converged."""
        return "no" if entry in self.failed_at_last else worst_status(o.converged for o in self.by_split(entry))

    def standing(self, arm: Arm, outcomes: list[Outcome]) -> tuple[Any, ...]:
        """Lower is better. Ties go to fewer features, the stronger penalty and a smooth metric, never to list order."""
        metric, judgements = self.plan.config.metric, [outcome.judgement for outcome in outcomes]
        size = sum(outcome.units for outcome in outcomes) / len(outcomes)
        smooth = judging.shortfall(judgements, judging.tie_breaker(metric))
        return judging.shortfall(judgements, metric), size, -arm.strength, smooth, [str(v) for v in vars(arm).values()]

    def gather(self, runner: Runner, tasks: Iterable[Trial], stage: str) -> None:
        # Tasks with a full fit take longest; started first, they leave no core idle at the end.
        ordered = sorted(tasks, key=lambda task: (task.arms or task.surveyed)[0].selects)
        for task, result in zip(ordered, runner.run(ordered, stage)):
            for split, outcomes in zip(task.splits, result.outcomes):
                self.outcomes |= {(split, arm): outcome for arm, outcome in zip(task.arms, outcomes)}
            survey = result.survey
            for place, arm in enumerate(task.surveyed):
                self.described[arm] = survey, survey.descriptions[place]
                if full_model := survey.full_models[place]:
                    self.full_models[arm] = full_model


def carry_out(plan: Plan, runner: Runner) -> Trials:
    trials, entries = Trials(plan), range(len(plan.entries))
    _tune(trials, runner)
    wanted: dict[Split, list[Arm]] = {}
    for entry in entries:
        for split in trials.splits(entry):
            if (split, arm := trials.chosen[entry, split]) not in trials.outcomes:
                wanted.setdefault(split, []).append(arm)
    # ranks.csv describes each all-feature model, whether or not it is an arm.
    surveyed = [a for entry in entries for a in (trials.final_arm(entry), trials.final_arm(entry).full_model())]
    if judged := set(wanted.pop(Split(), ())):  # against a test file, the same fits serve both
        both = [Trial((Split(),), tuple(a for a in arms if a in judged), arms) for arms in plan.families(surveyed)]
        trials.gather(runner, [*plan.trials(wanted), *both], "fitting")
    else:
        trials.gather(runner, plan.trials(wanted, surveyed), "fitting")
    return trials


def _tune(trials: Trials, runner: Runner) -> None:
    plan, inner, wanted = trials.plan, {}, dict[Split, list[Arm]]()
    choices = [
        (i, entry.rivals, split) for i, entry in enumerate(plan.entries) for split in {*trials.splits(i), Split()}
    ]
    choices.sort(key=lambda choice: (choice[2].seed(0), choice[0]))
    for _, rivals, split in choices:
        if len(rivals) > 1:
            if split not in inner:
                inner[split] = plan.splitter.inner_splits(split)
            for each in inner[split]:
                wanted.setdefault(each, []).extend(rivals)
    trials.gather(runner, plan.trials(wanted), "tuning")
    for index, rivals, split in choices:
        if len(rivals) == 1:
            trials.chosen[index, split] = rivals[0]
            continue
        outcomes = {arm: [trials.outcomes[each, arm] for each in inner[split]] for arm in rivals}
        failed = [arm for arm in rivals if any(outcome.converged == "no" for outcome in outcomes[arm])]
        trials.failed.update(failed)
        trials.chosen[index, split] = min(rivals, key=lambda arm: (arm in failed, trials.standing(arm, outcomes[arm])))
    trials.outcomes = {(split, arm): found for (split, arm), found in trials.outcomes.items() if split.inner is None}


def final_models(trials: Trials, runner: Runner, entries: list[int]) -> list[tuple[Pipeline, Coefficients | None]]:
    dataset, arms = trials.plan.dataset, list(map(trials.final_arm, entries))
    described = [trials.described[arm] for arm in arms]
    fitted = runner.run(
        [FinalFit(arm, found.chosen, found.features, found.predictor) for arm, (_, found) in zip(arms, described)],
        "final fit",
    )
    return [
        (Pipeline(dataset.schema, dataset.classes, survey.preparation, final.predictor), final.coefficients)
        for (survey, _), final in zip(described, fitted)
    ]
