"""Loops that numpy cannot vectorise: written once, and compiled only when that pays."""

import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

# Loading numba takes about as long as this many passes through an uncompiled inner loop.
WORTH_COMPILING = 600_000
_compiling = threading.Lock()
_registered: set[Callable[..., Any]] = set()


class Kernel:
    """A function that runs as plain Python until it has had enough work, and compiled from then on.

    Both forms give the same bits, so a result does not depend on which one ran.
    """

    def __init__(self, function: Callable[..., Any], *helpers: Callable[..., Any], sums_freely: bool = False) -> None:
        """`sums_freely` lets the compiler reorder sums, for a function that only ever runs compiled."""
        self.plain, self._helpers = function, helpers
        self._options = {
            "nogil": True,
            "error_model": "numpy",
            "fastmath": {"reassoc", "contract"} if sums_freely else False,
        }
        self._dispatcher: Any = None
        self._work = 0

    def for_work(self, steps: int) -> Callable[..., Any]:
        self._work += steps
        return self.compiled if self._work > WORTH_COMPILING else self.plain

    def compiled(self, *arguments: Any) -> Any:
        dispatcher = self._dispatcher or self._jit(cache=True)
        try:
            return dispatcher(*arguments)
        except (EOFError, pickle.UnpicklingError, OSError):  # the cache is damaged, or cannot be written
            with suppress(OSError):
                dispatcher.recompile()  # which empties it for the next run
            return self._jit(cache=False)(*arguments)

    def _jit(self, cache: bool) -> Any:
        with _compiling:
            if self._dispatcher is None or not cache:
                import numba
                from numba.extending import register_jitable

                for helper in set(self._helpers) - _registered:
                    _registered.add(helper)
                    register_jitable(forceinline=True, error_model="numpy")(helper)
                try:
                    self._dispatcher = _loading_quickly(numba.njit(cache=cache, **self._options)(self.plain))
                except RuntimeError:  # no folder can hold the cache
                    self._dispatcher = numba.njit(**self._options)(self.plain)
        return self._dispatcher


def _loading_quickly(dispatcher: Any) -> Any:
    """Before it reads its cache, numba imports all that compiling could need, which takes a quarter of a second."""
    with suppress(ImportError, AttributeError):  # it has no public way around that
        from numba.core.runtime import rtsys

        rtsys.initialize(dispatcher.targetctx)
        dispatcher._cache.load_overload = dispatcher._cache._load_overload
    return dispatcher
