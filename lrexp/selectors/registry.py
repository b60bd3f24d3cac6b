"""Every selector is one record here. No other file knows a selector's name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from lrexp.arm import keys_of


@dataclass(frozen=True)
class Selector:
    """What `function` is given depends on what it `uses`.

    data: a Training, for a score of each feature. weights: also those of the arm's model on all
    features. fits: a Search, for a Selection.
    """

    name: str
    function: Callable[..., Any]
    uses: Literal["data", "weights", "fits"] = "data"
    label: str = ""  # for people, if not its name
    column: str = ""  # in ranks.csv, if not its name
    keys: tuple[str, ...] = ()  # those of an arm's selection keys that it heeds, beside keep and refit
    model_keys: tuple[str, ...] = keys_of("model")  # those that can change its ranking, unless it uses only data
    needs_classes: bool = False
    needs_weights: bool = False  # a model with a weight for each feature
    needs_folds: bool = False  # it judges its steps by inner cross-validation
    is_control: bool = False  # it only shows what chance gives, and is never recommended


class _Registry(dict[str, Selector]):
    def __missing__(self, name: Any) -> Selector:
        """The name of a user's own score carries its record."""
        if not hasattr(name, "record"):
            raise KeyError(name)
        return name.record


SELECTORS = _Registry()


def selector(name: str, **about: Any) -> Callable[[Callable[..., Any]], Selector]:
    def register(function: Callable[..., Any]) -> Selector:
        SELECTORS[name] = Selector(name, function, **about)
        return SELECTORS[name]

    return register


def label_of(name: str) -> str:
    return (name in SELECTORS and SELECTORS[name].label) or name


def column_of(name: str, chi2: str | None) -> str:
    """A score's column in ranks.csv, given the statistic that stands there as `chi2`."""
    return "chi2" if name == chi2 else (name in SELECTORS and SELECTORS[name].column) or name.replace("-", "_")
