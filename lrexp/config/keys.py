"""Every config key: how it is read, its default, and the arms to which it means something."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lrexp.config import readers as values
from lrexp.config.readers import Reader, choice
from lrexp.engine.sgd import Schedule
from lrexp.evaluation.metrics import METRICS
from lrexp.models.settings import REGRESSIONS
from lrexp.selectors.scores import DATA_SCORES, WEIGHT_SCORES
from lrexp.selectors.searches import SEARCHES

SELECTORS = ("chi2", *DATA_SCORES, *WEIGHT_SCORES, *SEARCHES)
Partial = dict[str, Any]  # the keys above this one, and `classes`, their count


@dataclass(frozen=True)
class Key:
    read: Reader
    default: Any = None
    applies: Callable[[Partial], bool] = lambda arm: True
    needs: str = ""  # `applies` in words


def _names(*names: str, applies: Callable[[Partial], bool] = lambda arm: True, needs: str = "") -> Key:
    return Key(choice(*names), names[0], applies, needs)


def _is(key: str, *names: str) -> dict[str, Any]:
    return {"applies": lambda arm: arm[key] in names, "needs": f"{key}: {' or '.join(names)}"}


_CLASSIFIER = _is("model", "logistic", "lda", "kernel-lda")
_SELECTS: dict[str, Any] = {"applies": lambda arm: arm["selector"] != "none", "needs": "a selector"}

# A list makes any of these an axis of the grid. The first varies slowest.
AXES: dict[str, Key] = {
    "data": Key(values.data),
    "transform": Key(values.transform, "none"),
    "model": _names("logistic", "lda", "kernel-lda", *REGRESSIONS),
    "kernel": _names("rbf", "linear", "polynomial", **_is("model", "kernel-lda")),
    "gamma": Key(values.gamma, "scale", **_is("kernel", "rbf", "polynomial")),
    "alpha": Key(values.positive, 1.0, **_is("model", "ridge")),
    "solver": _names("newton", "sgd", **_is("model", "logistic")),
    "penalty": _names("l2", "l1", "none", **_is("model", "logistic")),
    "C": Key(values.positive, 1.0, **_is("penalty", "l2", "l1")),
    "bias": Key(values.switch, True, **_is("model", "logistic", *REGRESSIONS)),
    "reweight": Key(values.reweight, "none", **_CLASSIFIER),
    "resample": _names("none", "under", "over", "smote", "easy-ensemble", **_CLASSIFIER),
    "multiclass": _names(
        "softmax",
        "ovr",
        "ovo",
        "ecoc",
        applies=lambda arm: arm["model"] == "logistic" and arm["classes"] > 2,
        needs="model: logistic and over two classes",
    ),
    "target": _names("none", "log1p", **_is("model", *REGRESSIONS)),
    "selector": _names("none", *SELECTORS),
    "chi2": _names("pearson", "mass", "counts", **_is("selector", "chi2")),
    "combine": _names(
        "max",
        "mean",
        applies=lambda arm: arm["classes"] > 2 and arm["selector"] not in ("none", "random", "f-test", "l1", "forward"),
        needs="over two classes and a selector that scores each",
    ),
    "threshold": Key(values.number(0), None, **_is("selector", "weight-threshold")),
    "keep": Key(values.keep, "50%", lambda arm: arm["selector"] != "none" and arm["threshold"] is None, "a selector"),
    "refit": Key(values.switch, True, **_SELECTS),
    "decision": _names("argmax", "rescale", "min-risk", **_CLASSIFIER),
}
SELECTION_KEYS = ("selector", "chi2", "combine", "threshold", "keep", "refit")


def _tuned(node: Any, key: str) -> tuple[str, ...]:
    tunable = {name.lower(): name for name in AXES if name != "data"}
    items = node.value if isinstance(node.value, list) else [node]
    return tuple(dict.fromkeys(tunable[choice(*tunable)(item, "axis to tune")] for item in items))


OPTIONS: dict[str, Key] = {
    "name": Key(values.folder_name),
    "about": Key(values.text),
    "folds": Key(values.folds, 5),
    "repeats": Key(values.number(1, 1_000, whole=True), 1),
    "tune": Key(_tuned, ()),
    "metric": Key(choice(*METRICS)),
    "margin": Key(values.number(0), 0.01),
    "sgd": Key(values.schedule, Schedule()),
    "costs": Key(values.costs),
    "seed": Key(values.number(0, 2**32 - 1, whole=True), 0),
}
