"""From a config's axes to its arms."""

import dataclasses
from dataclasses import dataclass, replace
from typing import Any

from lrexp import limits
from lrexp.arm import AXES, Arm
from lrexp.config import keys
from lrexp.config.loading import Config
from lrexp.errors import InputError, note
from lrexp.evaluation.metrics import METRICS
from lrexp.models.registry import MODELS
from lrexp.selectors.registry import SELECTORS

TUNED = "tuned"  # stands in a table for a value that inner cross-validation chose
_SHARED = [key.name for key in dataclasses.fields(Arm) if key.name not in AXES]


@dataclass(frozen=True)
class Entry:
    """A row of the accuracy table: one arm, or the arms among which `tune` chooses."""

    shown: Arm  # with TUNED for the keys that vary among the candidates
    candidates: tuple[Arm, ...]


def check(config: Config) -> None:
    """Refuse what can be refused before any data is read."""
    if len({MODELS[model].for_classes for model in config.axis("model")}) > 1:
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
    _combinations(config, 2)


def expand(config: Config, classes: int, with_notes: bool = True) -> list[Entry]:
    arms = []
    reasons: dict[tuple[str, str], None] = {}
    for arm in _combinations(config, classes):
        if left_out := _meaningless(arm):
            reasons[left_out] = None
        else:
            arms.append(arm)
    for key, reason in reasons:
        if not arms:
            raise InputError(f"{config.place(key)}: {reason}; choose another {key}")
        if with_notes:
            note(f"{config.place(key)}: some arms are left out: {reason}")
    if with_notes:
        _note_unused(config, arms)
    return _grouped(arms, config.option("tune"))


def _combinations(config: Config, classes: int) -> list[Arm]:
    partials: list[dict[str, Any]] = [{key: config.option(key) for key in _SHARED}]
    for key in AXES:
        extended = []
        for partial in partials:
            extended += [{**partial, key: value} for value in _values(config, key, partial, classes)]
            if len(extended) * len(config.axis("data")) > limits.ARMS:
                raise InputError(
                    f"{config.place(key)}: the grid has more than the limit of {limits.ARMS:,} arms; shorten some lists"
                )
        partials = extended
    return [Arm(**partial) for partial in partials]


def _values(config: Config, key: str, partial: dict[str, Any], classes: int) -> list[Any]:
    if not keys.applies(key, partial, classes):
        return [None]
    if key == "penalty" and key not in config.stated and partial["solver"] == "sgd":
        return ["none"]
    if key == "threshold" and key in config.stated and "keep" in config.stated:
        return [None, *config.axis(key)]
    return config.axis(key)


def why_not(model: str, selector: str) -> str | None:
    if SELECTORS[selector].needs_classes and not MODELS[model].for_classes:
        return f"{selector} needs classes, and the target is real (f-test is its like)"
    if SELECTORS[selector].needs_weights and not MODELS[model].has_weights:
        return f"{selector} needs a weight for each feature, which {model} does not have"
    return None


def _meaningless(arm: Arm) -> tuple[str, str] | None:
    """The key to change, and why."""
    if arm.selects and (reason := why_not(arm.model, arm.selector)):
        return "selector", reason
    if arm.refit is False and not MODELS[arm.model].has_weights:
        return "refit", f"refit: off zeroes the weights of features, which {arm.model} does not have"
    if arm.solver == "sgd" and arm.penalty == "l1":
        return "penalty", "sgd cannot reach the exact zeros of penalty: l1, which needs solver: newton"
    return None


def _note_unused(config: Config, arms: list[Arm]) -> None:
    # `chi2` also chooses the statistic in ranks.csv, so any classifier has a use for it.
    checked = [key for key in AXES if key != "chi2" or config.is_regression]
    if len(config.axis("data")) > 1:  # another data set may have more classes
        checked = [key for key in checked if not AXES[key].many_classes]
    unused = {key: keys.needs(key) for key in checked if all(getattr(arm, key) is None for arm in arms)}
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
        if arm.selects and not {"keep", "threshold"} <= set(tuned):  # a count is no rival to a threshold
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
    return Entry(replace(candidates[0], **shown), tuple(candidates))


def spelled(value: Any) -> Any:
    """An axis value as a config writes it. Numbers stay numbers."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple):
        return "{" + ", ".join(f"{label}: {weight:g}" for label, weight in value) + "}"
    return int(value) if isinstance(value, float) and value.is_integer() and value < 1e15 else value
