"""Finished tasks on disk, so that a stopped run can go on. They hold no pickle, so opening one runs no code."""

import dataclasses
import hashlib
import json
import math
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import lrexp
from lrexp.evaluation.judging import FullJudgement, Judgement, Pictures
from lrexp.experiment import tasks
from lrexp.experiment.survey import Description, FullModel, Survey
from lrexp.fitting.coefficients import Coefficients
from lrexp.fitting.pipeline import Predictor
from lrexp.models.kernels import KernelMap
from lrexp.models.model import Model
from lrexp.selectors.merit import Scores
from lrexp.transforms.preparation import Preparation
from lrexp.transforms.steps import Step
from lrexp.transforms.words import Words

_FITTED = (Predictor, Model, KernelMap, Preparation, Step, Words, Scores, Coefficients, tasks.FinalModel)
_FOUND = (tasks.TrialResult, tasks.Outcome, Judgement, FullJudgement, Pictures, Survey, Description, FullModel)
_KINDS = {kind.__name__: kind for kind in (*_FITTED, *_FOUND)}


@cache
def code_version() -> str:
    """Changes with any edit to lrexp, and with the libraries that do its arithmetic."""
    digest = hashlib.sha256(repr((sys.version_info[:2], np.__version__)).encode())
    scipy = find_spec("scipy")  # which is slow to import
    digest.update(Path(str(scipy and scipy.origin)).with_name("version.py").read_bytes())
    for file in sorted(Path(lrexp.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()


class Checkpoints:
    """A task is found by everything that could change its result, so a stale one is never found."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._folder, self._fingerprint = folder, fingerprint
        self._any_stored = folder.is_dir()

    def _path(self, task: tasks.Task) -> Path:
        return self._folder / hashlib.sha256(repr((code_version(), self._fingerprint, task)).encode()).hexdigest()

    def save(self, task: tasks.Task, result: Any) -> None:
        """A line of JSON, then the arrays in the order in which it mentions them."""
        arrays: list[Any] = []

        def plain(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                arrays.append(np.ascontiguousarray(value))
                return {"@": "array", "dtype": value.dtype.str, "shape": value.shape}
            return {"@": type(value).__name__, **vars(value)} if dataclasses.is_dataclass(value) else value.item()

        self._folder.mkdir(exist_ok=True)
        with open(self._path(task), "wb") as file:
            file.write(json.dumps(result, default=plain).encode() + b"\n")
            file.writelines(arrays)

    def load(self, task: tasks.Task) -> Any:
        def rebuilt(fields: dict[str, Any]) -> Any:
            kind = fields.pop("@", None)
            if kind == "array":
                return np.fromfile(file, fields["dtype"], math.prod(fields["shape"])).reshape(fields["shape"])
            return fields if kind is None else _KINDS[kind](**fields)

        if not self._any_stored:
            return None
        try:
            with open(self._path(task), "rb") as file:
                return json.loads(file.readline(), object_hook=rebuilt)
        except (OSError, EOFError, ValueError, KeyError, TypeError):  # absent, or cut short by a kill
            return None
