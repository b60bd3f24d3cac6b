"""Which features should a linear model keep, by which criterion, and is the difference real?"""

from typing import TYPE_CHECKING, Any

from lrexp.errors import InputError

if TYPE_CHECKING:
    from lrexp.api import compare, report, run

__all__ = ["InputError", "compare", "report", "run"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Import numpy only when it is needed, which `lrexp --help` never does."""
    if name not in __all__:
        raise AttributeError(f"module 'lrexp' has no attribute {name!r}")
    from lrexp import api

    return getattr(api, name)
