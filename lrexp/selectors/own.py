"""The user's own `score(X, y)`, named as `file.py:function` or `package.module:function`, or given as a callable."""

import hashlib
import importlib
import re
import sys
import threading
import traceback
import types
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from lrexp.cached import cached
from lrexp.errors import InputError, suggestion
from lrexp.matrix import Array
from lrexp.selectors.registry import Selector
from lrexp.selectors.training import Training

NAMED = re.compile(r"(.+\.py|[\w.]+):(\w+)")
_loading = threading.RLock()


class OwnScore(str):
    """Its name, which carries its code to wherever the arm is fitted. Nothing is read or run before it is used."""

    path: str | None = None  # of its file, if it is named by one
    function: Callable[..., Any] | None = None  # if it was given as such

    @classmethod
    def of(cls, name: str, path: str | None = None, function: Callable[..., Any] | None = None) -> "OwnScore":
        score = cls(name)
        score.path, score.function = path, function
        return score

    @property
    def record(self) -> Selector:
        return Selector(self, self._scores)

    def __repr__(self) -> str:
        """Resume compares this. What a callable depends on cannot be known, so it never matches an earlier run."""
        return f"<{self!s} {hashlib.sha256(self._source).hexdigest()}>"

    @cached
    def _source(self) -> bytes:
        if self.function:
            return uuid.uuid4().bytes
        path = self.path or getattr(self._module(), "__file__", None)
        try:
            return Path(path).read_bytes() if path else b""
        except OSError as error:
            raise InputError(f"selector {self}: {path} cannot be read: {error.strerror}") from None

    def check(self) -> None:
        self._function()

    def _module(self) -> types.ModuleType:
        if not self.path:
            return self._guarded(importlib.import_module, self.rpartition(":")[0])
        name = f"lrexp_score_{hashlib.sha256(self._source + self.path.encode()).hexdigest()}"
        with _loading:
            if name not in sys.modules:
                sys.modules[name] = module = types.ModuleType(name)
                module.__file__ = self.path
                try:
                    self._guarded(exec, self._guarded(compile, self._source, self.path, "exec"), vars(module))
                except InputError:
                    del sys.modules[name]
                    raise
            return sys.modules[name]

    def _function(self) -> Callable[..., Any]:
        if self.function:
            return self.function
        names, name = vars(self._module()), self.rpartition(":")[2]
        if not callable(names.get(name)):
            hint = suggestion(name, [key for key, value in names.items() if callable(value)])
            raise InputError(f"selector {self}: there is no function {name!r}; {hint}")
        return names[name]

    def _guarded(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in frame.filename
            ]
            frame = next((frame for frame in reversed(frames) if frame.filename == frames[0].filename), None)
            where = f"{frame.filename}:{frame.lineno}: " if frame else ""
            raise InputError(f"{where}selector {self} failed with {type(error).__name__}: {error}") from error

    def _scores(self, training: Training) -> Array:
        """It gets copies, so that it cannot change what other arms see."""
        found = self._guarded(self._function(), training.X.copy(), training.y.copy())
        if isinstance(found, tuple) and len(found) == 2 and np.ndim(found[0]):  # with p-values
            found = found[0]
        features = training.X.shape[1]
        try:
            scores = np.asarray(found, float)
        except (TypeError, ValueError):
            scores = np.empty(())
        if scores.shape not in ((features,), (1, features), (features, 1)):
            got = f"shape {scores.shape}" if scores.ndim else f"a {type(found).__name__}"
            raise InputError(f"selector {self} must return one number for each of {features:,} features, not {got}")
        if np.isnan(scores).all():
            raise InputError(f"selector {self} returned NaN for every feature, so it ranks none; check its formula")
        return np.nan_to_num(scores.reshape(-1, 1), nan=-1e300, neginf=-1e300, posinf=1e300)
