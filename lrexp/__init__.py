"""Which features should a linear model keep, by which criterion, and is the difference real?"""

import importlib
from typing import TYPE_CHECKING, Any

from lrexp.errors import InputError

if TYPE_CHECKING:
    from lrexp.api import compare, report, run
    from lrexp.estimator import Selector as Selector
    from lrexp.saved import load

__all__ = ["InputError", "compare", "load", "report", "run"]  # without Selector, which needs scikit-learn
__version__ = "0.2.1"
_HOMES = {"compare": "api", "report": "api", "run": "api", "load": "saved", "Selector": "estimator"}


def __getattr__(name: str) -> Any:
    """Import numpy only when it is needed, which `lrexp --help` never does."""
    if name not in _HOMES:
        raise AttributeError(f"module 'lrexp' has no attribute {name!r}")
    return getattr(importlib.import_module(f"lrexp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return ["InputError", *_HOMES]
