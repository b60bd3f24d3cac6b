"""From a config's axes to its arms."""

import dataclasses
import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from lrexp import limits
from lrexp.config.keys import AXES, SELECTION_KEYS, Partial
from lrexp.config.loading import Config
from lrexp.engine.sgd import Schedule
from lrexp.errors import InputError, note
from lrexp.evaluation.metrics import METRICS
from lrexp.models.settings import REGRESSIONS, Settings
from lrexp.selectors.scores import DATA_SCORES, NEED_CLASSES, WEIGHT_SCORES

TUNED = "tuned"  # stands in a table for a value that inner cross-validation chose
MODEL_KEYS = tuple(field.name for field in dataclasses.fields(Settings) if field.name in AXES)


@dataclass(frozen=True)
class Arm:
    """One point of the grid. A key that means nothing to it is None."""

    data: int  # which of the config's data sets
    transform: str
    model: str
    kernel: str | None
    gamma: float | str | None
    alpha: float | None
    solver: str | None
    penalty: str | None
    C: float | None
    bias: bool | None
    reweight: str | tuple[tuple[str, float], ...] | None
    resample: str | None
    multiclass: str | None
    target: str | None
    selector: str
    chi2: str | None
    combine: str | None
    threshold: float | None
    keep: int | str | None
    refit: bool | None
    decision: str | None

    @property
    def score(self) -> str:
        """The selector, with `chi2` spelled out."""
        return f"chi2-{self.chi2}" if self.chi2 else self.selector

    def settings(self, sgd: Schedule = Schedule(), seed: int = 0) -> Settings:  # noqa: B008
        return Settings(**{key: getattr(self, key) for key in MODEL_KEYS}, sgd=sgd, seed=seed)

    def on_all_features(self) -> "Arm":
        return replace(self, **{**dict.fromkeys(SELECTION_KEYS), "selector": "none"})  # type: ignore[arg-type]

    def full_model(self) -> "Arm":
        """The same for arms that share their model on all features."""
        return replace(self.on_all_features(), decision=None)

    def ranking(self) -> tuple[Any, ...]:
        """The same for arms that put the features in the same order."""
        model = None if self.score in DATA_SCORES else self.settings()
        if self.selector == "l1":
            model = Settings(bias=self.bias is not False, reweight=self.reweight)
        return self.data, self.transform, self.score, self.combine, model

    def count_to_keep(self, features: int) -> int:
        if isinstance(self.keep, str):
            return math.ceil(Fraction(self.keep.removesuffix("%")) * features / 100)
        return min(self.keep or features, features)


@dataclass(frozen=True)
class Entry:
    """A row of the accuracy table: one arm, or the arms among which `tune` chooses."""

    shown: Arm  # with TUNED for the keys that vary among the candidates
    candidates: tuple[Arm, ...]


def check(config: Config) -> None:
    """Refuse what can be refused before any data is read."""
    if len({model in REGRESSIONS for model in config.axis("model")}) > 1:
        raise InputError(
            f"{config.place('model')}: regressions and classifiers have no metric in common; "
            "put them in separate configs"
        )
    if METRICS[config.metric].for_classes == config.is_regression:
        fitting = [name for name, metric in METRICS.items() if metric.for_classes != config.is_regression]
        raise InputError(
            f"{config.place('metric')}: {config.metric} does not suit model {config.axis('model')[0]}; "
            f"choose from {', '.join(fitting)}"
        )
    for key, value in (("decision", "min-risk"), ("metric", "risk")):
        if config.option("costs") is None and value in [config.metric, *config.axis("decision")]:
            raise InputError(
                f"{config.place(key)}: {value} needs `costs`, such as {{false_positive: 1, false_negative: 5}}"
            )
    for key in config.option("tune"):
        if len(config.axis(key)) < 2:
            raise InputError(f"{config.place('tune')}: {key} has only one value; give it a list to tune over")
    _combinations(config, [2] * len(config.axis("data")))


def expand(config: Config, class_counts: list[int]) -> list[Entry]:
    """`class_counts` has one number for each data set."""
    arms = []
    reasons: dict[tuple[str, str], None] = {}
    for arm in (Arm(**values) for values in _combinations(config, class_counts)):
        if left_out := _meaningless(arm):
            reasons[left_out] = None
        else:
            arms.append(arm)
    for key, reason in reasons:
        if not arms:
            raise InputError(f"{config.place(key)}: {reason}; choose another {key}")
        note(f"{config.place(key)}: some arms are left out: {reason}")
    _note_unused(config, arms)
    return _grouped(arms, config.option("tune"))


def _combinations(config: Config, class_counts: list[int]) -> list[Partial]:
    partials: list[Partial] = [{"data": index, "classes": count} for index, count in enumerate(class_counts)]
    for key in list(AXES)[1:]:
        extended = []
        for partial in partials:
            extended += [{**partial, key: value} for value in _values(config, key, partial)]
            if len(extended) > limits.ARMS:
                raise InputError(
                    f"{config.place(key)}: the grid has more than the limit of {limits.ARMS:,} arms; shorten some lists"
                )
        partials = extended
    return [{key: partial[key] for key in AXES} for partial in partials]


def _values(config: Config, key: str, partial: Partial) -> list[Any]:
    if not AXES[key].applies(partial):
        return [None]
    if key == "penalty" and key not in config.stated and partial["solver"] == "sgd":
        return ["none"]
    if key == "threshold" and key in config.stated and "keep" in config.stated:
        return [None, *config.axis(key)]
    return config.axis(key)


def why_not(model: str, selector: str) -> str | None:
    if model in REGRESSIONS and selector in ("chi2", *NEED_CLASSES):
        return f"{selector} needs classes, and the target is real (f-test is its like)"
    if model == "kernel-lda" and selector in (*WEIGHT_SCORES, "rfe", "backward"):
        return f"{selector} needs a weight for each feature, which kernel-lda does not have"
    return None


def _meaningless(arm: Arm) -> tuple[str, str] | None:
    """The key to change, and why."""
    if reason := why_not(arm.model, arm.selector):
        return "selector", reason
    if arm.kernel and arm.refit is False:
        return "refit", "refit: off zeroes the weights of features, which kernel-lda does not have"
    if arm.solver == "sgd" and arm.penalty == "l1":
        return "penalty", "sgd cannot reach the exact zeros of penalty: l1, which needs solver: newton"
    return None


def _note_unused(config: Config, arms: list[Arm]) -> None:
    # `chi2` also chooses the statistic in ranks.csv, so any classifier has a use for it.
    checked = [key for key in AXES if key != "chi2" or config.is_regression]
    unused = {key: AXES[key].needs for key in checked if all(getattr(arm, key) is None for arm in arms)}
    if all(arm.solver != "sgd" for arm in arms):
        unused["sgd"] = "solver: sgd"
    if config.is_regression:
        unused["costs"] = "a classifier"
    if all(spec.test for spec in config.axis("data")) and not config.option("tune"):
        unused["folds"] = "`tune`, or data without a test file"
    if all(spec.test for spec in config.axis("data")) or isinstance(config.option("folds"), str):
        unused["repeats"] = "cross-validation with a number of folds"
    for key, needs in unused.items():
        if key in config.stated and key not in config.quiet_keys:
            note(f"{config.place(key)}: `{key}` changes nothing here; it needs {needs}")


def _grouped(arms: list[Arm], tuned: tuple[str, ...]) -> list[Entry]:
    if not tuned:
        return [Entry(arm, (arm,)) for arm in arms]
    fixed = [key for key in AXES if key not in tuned]
    groups: dict[frozenset[tuple[str, Any]], list[Arm]] = {}
    for arm in arms:
        stated = frozenset((key, getattr(arm, key)) for key in fixed if getattr(arm, key) is not None)
        if arm.selector != "none" and not {"keep", "threshold"} <= set(tuned):  # a count is no rival to a threshold
            stated |= {("by count", arm.threshold is None)}
        groups.setdefault(stated, []).append(arm)
    position = {arm: index for index, arm in enumerate(arms)}
    # When the selector is tuned, `none` has no keep, and so competes at every keep.
    widest = [group for group in groups if not any(group < other for other in groups)]
    members = ([arm for group in groups if group <= wide for arm in groups[group]] for wide in widest)
    return [_entry(sorted(candidates, key=position.__getitem__)) for candidates in members]


def _entry(candidates: list[Arm]) -> Entry:
    shown: dict[str, Any] = {}
    for key in AXES:
        found = {getattr(arm, key) for arm in candidates} - {None}
        shown[key] = TUNED if len(found) > 1 else next(iter(found), None)
    return Entry(Arm(**shown), tuple(candidates))


def spelled(value: Any) -> Any:
    """An axis value as a config writes it. Numbers stay numbers."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple):
        return "{" + ", ".join(f"{label}: {weight:g}" for label, weight in value) + "}"
    return int(value) if isinstance(value, float) and value.is_integer() and value < 1e15 else value
