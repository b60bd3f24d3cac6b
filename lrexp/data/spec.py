"""What a reader is asked for, and what it returns."""

from dataclasses import dataclass

from lrexp.matrix import Array, Matrix


@dataclass(frozen=True)
class DataSpec:
    """The `data` key of a config."""

    train: str
    test: str | None = None
    format: str | None = None
    label: str | None = None
    positive: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    missing: tuple[str, ...] | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    names: str | None = None


@dataclass
class Rows:
    X: Matrix  # NaN marks a missing cell
    labels: Array | None  # floats where all labels are numbers, else text
