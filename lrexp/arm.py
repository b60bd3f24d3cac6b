"""An arm: every setting that decides how a pipeline is fitted. Each key is declared here, once."""

import math
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from typing import Any, Literal

Stage = Literal["prepare", "model", "select", "decide"]
ClassWeights = tuple[tuple[str, float], ...]
Costs = tuple[tuple[str, str, float], ...]  # true label, predicted label, cost


@dataclass(frozen=True)
class Schedule:
    rate: float = 0.01
    epochs: int = 100
    min_gain: float = 0.05
    shuffle: bool = False


@dataclass(frozen=True)
class Axis:
    stage: Stage
    values: str | tuple[str, ...]  # the kind of value, which config/readers.py reads, or the valid names
    default: Any
    when: tuple[str, ...] = ()  # an earlier key, and the values of it under which this one has a meaning
    needs: Literal["text", "over two classes"] | None = None  # what the data must have for it to mean something


def _axis(stage: Stage, values: str | tuple[str, ...], default: Any = None, **conditions: Any) -> Any:
    default = values[0] if isinstance(values, tuple) else default
    return field(default=None, metadata={"axis": Axis(stage, values, default, **conditions)})


@dataclass(frozen=True)
class Arm:
    """One point of the grid, on which the first key varies slowest. A key that means nothing to it is None."""

    train_rows: int | str = _axis("prepare", "size", "100%")
    ngrams: int | None = _axis("prepare", "ngrams", 1, needs="text")
    terms: str | None = _axis("prepare", ("presence", "counts", "tf-idf"), needs="text")
    min_rows: int | None = _axis("prepare", "count", 1, needs="text")
    transform: str = _axis("prepare", "transform", "none")
    model: str = _axis("model", "model", "logistic")
    kernel: str | None = _axis("model", ("rbf", "linear", "polynomial"))
    gamma: float | str | None = _axis("model", "gamma", "scale", when=("kernel", "rbf", "polynomial"))
    alpha: float | None = _axis("model", "positive", 1.0)
    solver: str | None = _axis("model", ("newton", "sgd"))
    penalty: str | None = _axis("model", ("l2", "l1", "none"))
    C: float | None = _axis("model", "positive", 1.0, when=("penalty", "l2", "l1"))
    bias: bool | None = _axis("model", "switch", True)
    reweight: str | ClassWeights | None = _axis("model", "reweight", "none")
    resample: str | None = _axis("model", ("none", "under", "over", "smote", "easy-ensemble"))
    multiclass: str | None = _axis("model", ("softmax", "ovr", "ovo", "ecoc"), needs="over two classes")
    target: str | None = _axis("model", ("none", "log1p"))
    selector: str = _axis("select", "selector", "none")
    chi2: str | None = _axis("select", ("pearson", "mass", "counts"))
    combine: str | None = _axis("select", ("max", "mean"), needs="over two classes")
    threshold: float | None = _axis("select", "amount")
    keep: int | str | None = _axis("select", "keep", "50%")
    refit: bool | None = _axis("select", "switch", True)
    decision: str | None = _axis("decide", ("argmax", "rescale", "min-risk"))
    # The same for all arms of a run:
    unit: str = "feature"
    always: tuple[str, ...] = ()
    sgd: Schedule = Schedule()
    costs: Costs | None = None
    seed: int = 0

    @property
    def selects(self) -> bool:
        return self.selector != "none"

    @property
    def score(self) -> str:
        """The selector, with `chi2` spelled out."""
        return f"chi2-{self.chi2}" if self.chi2 else self.selector

    @property
    def strength(self) -> float:
        """What multiplies the penalty when the loss is multiplied by 1."""
        return self.alpha or (1 / self.C if self.C else 0.0)

    def on_all_features(self) -> "Arm":
        return replace(self, **_UNSELECTED)

    def full_model(self) -> "Arm":
        """The same for arms that share their model on all features."""
        return replace(self, **_UNSELECTED, decision=None)


AXES: dict[str, Axis] = {key.name: key.metadata["axis"] for key in fields(Arm) if key.metadata}


def keys_of(*stages: Stage) -> tuple[str, ...]:
    return tuple(key for key, axis in AXES.items() if axis.stage in stages)


_UNSELECTED: dict[str, Any] = dict.fromkeys(keys_of("select")) | {"selector": "none"}


def count_of(size: int | str | None, total: int) -> int:
    """A count or a share such as `5%` of a total, rounded up; None is all."""
    if isinstance(size, str):
        return math.ceil(Fraction(size.removesuffix("%")) * total / 100)
    return min(size or total, total)
