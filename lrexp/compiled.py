"""Loops that numpy cannot vectorise: written once, and compiled only when that pays."""

import threading
from collections.abc import Callable
from typing import Any

# Loading numba takes about as long as this many passes through an uncompiled inner loop.
WORTH_COMPILING = 600_000
_compiling = threading.Lock()
_registered: set[Callable[..., Any]] = set()


class Kernel:
    """A function that runs as plain Python until it has had enough work, and compiled from then on.

    Both forms give the same bits, so a result does not depend on which one ran.
    """

    def __init__(self, function: Callable[..., Any], *helpers: Callable[..., Any]) -> None:
        self.plain = function
        self._helpers = helpers
        self._compiled: Callable[..., Any] | None = None
        self._work = 0

    def for_work(self, steps: int) -> Callable[..., Any]:
        self._work += steps
        return self.compiled if self._work > WORTH_COMPILING else self.plain

    @property
    def compiled(self) -> Callable[..., Any]:
        with _compiling:
            if self._compiled is None:
                import numba
                from numba.extending import register_jitable

                for helper in set(self._helpers) - _registered:
                    _registered.add(helper)
                    register_jitable(forceinline=True, error_model="numpy")(helper)
                self._compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(self.plain)
        return self._compiled
