"""Everything that decides how a model is fitted."""

from dataclasses import dataclass, replace

from lrexp.engine.sgd import Schedule

REGRESSIONS = ("ridge", "least-squares")


@dataclass(frozen=True)
class Settings:
    """The config's model keys. One that means nothing to the model is None."""

    model: str = "logistic"
    kernel: str | None = None
    gamma: float | str | None = None
    alpha: float | None = None
    solver: str | None = "newton"
    penalty: str | None = "l2"
    C: float | None = 1.0
    bias: bool | None = True
    reweight: str | tuple[tuple[str, float], ...] | None = None
    resample: str | None = None
    multiclass: str | None = None
    target: str | None = None
    sgd: Schedule = Schedule()  # noqa: RUF009
    seed: int = 0

    @property
    def strength(self) -> float:
        """What multiplies the penalty when the loss is multiplied by 1."""
        return self.alpha or (1 / self.C if self.C else 0.0)

    def at_any_strength(self) -> "Settings":
        return replace(self, C=None, alpha=None)
