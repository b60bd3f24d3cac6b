"""Carry out a plan: tune, judge every entry on every split, and fit the best on all training rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from lrexp.config.grid import Arm
from lrexp.evaluation.metrics import METRICS, defined_mean
from lrexp.evaluation.splitters import ALL_ROWS, Split
from lrexp.experiment.plan import Plan
from lrexp.experiment.runner import Runner
from lrexp.experiment.tasks import Outcome, PieceResult
from lrexp.fitting.fitter import Workbench
from lrexp.fitting.pipeline import Pipeline

Outcomes = dict[tuple[Split, Arm], Outcome]


@dataclass
class Trials:
    plan: Plan
    chosen: dict[tuple[int, Split], Arm] = field(default_factory=dict)  # by entry and split
    outcomes: Outcomes = field(default_factory=dict)
    spaces: dict[tuple[int, str], PieceResult] = field(default_factory=dict)  # on all rows, by data and transform

    def by_split(self, entry: int) -> list[Outcome]:
        splits = self.plan.outer_splits(self.plan.entries[entry].shown.data)
        return [self.outcomes[split, self.chosen[entry, split]] for split in splits]

    def final_arm(self, entry: int) -> Arm:
        return self.chosen[entry, ALL_ROWS]

    def best_entry(self, data: int) -> int:
        return min(self.plan.entries_of(data), key=lambda entry: self._standing(self.by_split(entry)))

    def _standing(self, outcomes: list[Outcome]) -> tuple[float, float]:
        """Lower is better: by the metric, then by fewer features."""
        metric = self.plan.config.metric
        value = float(defined_mean(np.array([outcome.metrics[metric] for outcome in outcomes])))
        loss = float(f"{-METRICS[metric].sign * value:.12g}") if value == value else np.inf
        return loss, sum(outcome.features for outcome in outcomes)

    def pipeline(self, arm: Arm) -> Pipeline:
        dataset, space = self.plan.datasets[arm.data], self.spaces[arm.data, arm.transform]
        outcome = self.outcomes[ALL_ROWS, arm]
        assert space.preparation is not None
        if outcome.predictor is None:  # cross-validation only selected on all rows, and did not refit
            bench = Workbench(dataset, np.arange(len(dataset.y)), ALL_ROWS, self.plan.protocols[arm.data], [arm])
            full = self.outcomes[ALL_ROWS, arm.full_model()].predictor
            assert full is not None
            bench.adopt(arm, full.model)
            outcome.predictor = bench.predictor(arm, np.flatnonzero(np.unpackbits(outcome.kept)[space.occurring]))
        return Pipeline(dataset.schema, dataset.classes, space.preparation, outcome.predictor)

    def run(self, runner: Runner) -> None:
        plan = self.plan
        splits = {data: list(dict.fromkeys([*plan.outer_splits(data), ALL_ROWS])) for data in range(len(plan.datasets))}
        self._tune(runner, splits)
        wanted: dict[tuple[int, Split], list[Arm]] = {(data, split): [] for data in splits for split in splits[data]}
        for (_, split), arm in self.chosen.items():
            wanted[arm.data, split].append(arm)
            if split == ALL_ROWS:  # ranks.csv describes each all-feature model, whether or not it is an arm
                wanted[arm.data, split].append(arm.full_model())
        self.outcomes = self._fit(runner, ((split, arms) for (_, split), arms in wanted.items()), "fitting")

    def _tune(self, runner: Runner, splits: dict[int, list[Split]]) -> None:
        plan, inner_splits, wanted = self.plan, {}, []
        for data, outer in splits.items():
            entries = [plan.entries[index] for index in plan.entries_of(data)]
            rivals = [arm for entry in entries if len(entry.candidates) > 1 for arm in entry.candidates]
            for split in outer if rivals else ():
                inner_splits[data, split] = plan.protocols[data].folds.inner(plan.datasets[data], split)
                wanted += [(inner, rivals) for inner in inner_splits[data, split]]
        outcomes = self._fit(runner, wanted, "tuning")
        for index, entry in enumerate(plan.entries):
            for split in splits[entry.shown.data]:
                inner = inner_splits[entry.shown.data, split] if len(entry.candidates) > 1 else []
                standings = [self._standing([outcomes[s, arm] for s in inner]) for arm in entry.candidates if inner]
                self.chosen[index, split] = entry.candidates[standings.index(min(standings)) if inner else 0]

    def _fit(self, runner: Runner, wanted: Iterable[tuple[Split, list[Arm]]], stage: str) -> Outcomes:
        pieces = [piece for split, arms in wanted for piece in self.plan.pieces(split, arms)]
        # Pieces with a full fit take longest; started first, they leave no core idle at the end.
        pieces.sort(key=lambda piece: piece.arms[0].selector != "none")
        outcomes: Outcomes = {}
        for piece, result in zip(pieces, runner.run(pieces, stage)):
            outcomes |= {(piece.split, arm): outcome for arm, outcome in zip(piece.arms, result.outcomes)}
            if piece.split == ALL_ROWS:
                self.spaces[piece.arms[0].data, piece.arms[0].transform] = result
        return outcomes
