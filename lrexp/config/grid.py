"""From a config's axes to its arms."""

import dataclasses
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lrexp import limits
from lrexp.arm import AXES, Arm
from lrexp.cached import cached
from lrexp.config import keys
from lrexp.config.keys import Shape
from lrexp.config.loading import Config
from lrexp.data.dataset import Schema
from lrexp.errors import InputError, note
from lrexp.evaluation.metrics import METRICS
from lrexp.models.registry import MODELS
from lrexp.selectors.registry import SELECTORS
from lrexp.transforms.layout import Layout

TUNED = "tuned"  # stands in a table for a value that inner cross-validation chose
_LADDER = [1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 70]
_LADDER += [step * 10**power for power in range(2, 7) for step in (1, 2, 5)]
_SHARED = [key.name for key in dataclasses.fields(Arm) if key.name not in AXES]


@dataclass(frozen=True)
class Entry:
    """A row of the accuracy table: one arm, or the arms among which `tune` chooses."""

    shown: Arm  # with TUNED for the keys that vary among the candidates
    candidates: tuple[Arm, ...]

    @cached
    def rivals(self) -> list[Arm]:
        """Tuning never chooses a control over a real selector."""
        return [arm for arm in self.candidates if not _is_control(arm)] or list(self.candidates)

    @property
    def is_control(self) -> bool:
        return _is_control(self.rivals[0])


def _is_control(arm: Arm) -> bool:
    return arm.selects and SELECTORS[arm.selector].is_control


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
        if len(config.axis(key)) < 2 and config.axis(key) != ["auto"]:
            raise InputError(f"{config.place('tune')}: {key} has only one value; give it a list to tune over")
    _combinations(config, Shape())


def expand(config: Config, shape: Shape, with_notes: bool = True) -> list[Entry]:
    arms = []
    reasons: dict[tuple[str, str], None] = {}
    for arm in _combinations(config, shape):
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


def _combinations(config: Config, shape: Shape) -> list[Arm]:
    partials: list[dict[str, Any]] = [{key: config.option(key) for key in _SHARED}]
    for key in AXES:
        extended = []
        for partial in partials:
            extended += [{**partial, key: value} for value in _values(config, key, partial, shape)]
            if len(extended) * len(config.axis("data")) > limits.ARMS:
                raise InputError(
                    f"{config.place(key)}: the grid has more than the limit of {limits.ARMS:,} arms; shorten some lists"
                )
        partials = extended
    return [Arm(**partial) for partial in partials]


def _values(config: Config, key: str, partial: dict[str, Any], shape: Shape) -> list[Any]:
    if not keys.applies(key, partial, shape):
        return [None]
    if key == "penalty" and key not in config.stated and partial["solver"] == "sgd":
        return ["none"]
    if key == "threshold" and key in config.stated and "keep" in config.stated:
        return [None, *config.axis(key)]
    if key == "keep" and "auto" in config.axis(key) and shape.schema:
        ladder = _ladder(_units(shape.schema, partial["transform"], partial["unit"], partial["always"]), config)
        return list(
            dict.fromkeys(size for given in config.axis(key) for size in (ladder if given == "auto" else [given]))
        )
    return config.axis(key)


def _units(schema: Schema, transform: str, unit: str, always: tuple[str, ...]) -> int:
    """How many there are to choose among."""
    layout = Layout.planned(schema, transform)
    forced = layout.find(always, "always")
    if unit == "column":
        return len(np.setdiff1d(layout.sources[0], layout.sources[0][forced]))
    return len(layout.kinds) - (len(Layout(schema).kinds) - schema.feature_count) - len(forced)


def _ladder(units: int, config: Config) -> list[int]:
    """Steps of about a quarter, and wider ones where fits are dear. It ends with all units, unless `none` is those."""
    sizes = [size for size in _LADDER if size < units]
    return sizes if sizes and "none" in config.axis("selector") else [*sizes, max(units, 1)]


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
    if len(config.axis("data")) > 1:  # another data set may have what they need
        checked = [key for key in checked if not AXES[key].needs]
    unused = {key: keys.needs(key) for key in checked if all(getattr(arm, key) is None for arm in arms)}
    if all(arm.solver != "sgd" for arm in arms):
        unused["sgd"] = "solver: sgd"
    if config.is_regression:
        unused["costs"] = "a classifier"
    if all(spec.test for spec in config.axis("data")) and not config.option("tune"):
        unused["folds"] = "`tune`, or data without a test file"
    if (
        all(spec.test for spec in config.axis("data"))
        or isinstance(config.option("folds"), str)
        or all(spec.time for spec in config.axis("data"))
    ):
        unused["repeats"] = "cross-validation with a number of folds, and no data.time"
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
    if isinstance(value, str):
        return str(value)  # a user's own score is more than its name
    if isinstance(value, tuple):
        return "{" + ", ".join(f"{label}: {weight:g}" for label, weight in value) + "}"
    return int(value) if isinstance(value, float) and value.is_integer() and value < 1e15 else value
