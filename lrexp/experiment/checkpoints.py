"""Finished pieces on disk, so that a stopped run can go on."""

import hashlib
import sys
import zipfile
from functools import cache
from pathlib import Path

import numpy as np

import lrexp
from lrexp import records
from lrexp.experiment.tasks import STORED, Piece, PieceResult


@cache
def code_version() -> str:
    """Changes with any edit to lrexp, and with the libraries that do its arithmetic."""
    from importlib.metadata import version

    digest = hashlib.sha256(repr((sys.version_info[:2], np.__version__, version("scipy"))).encode())
    for file in sorted(Path(lrexp.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()


class Checkpoints:
    """A piece is found by everything that could change its result, so a stale one is never found."""

    def __init__(self, folder: Path, data_keys: list[str]) -> None:
        self._folder, self._data_keys = folder, data_keys
        self._any_stored = folder.is_dir()

    def _path(self, piece: Piece) -> Path:
        key = repr((code_version(), self._data_keys[piece.arms[0].data], piece))
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()}.npz"

    def load(self, piece: Piece) -> PieceResult | None:
        try:
            return records.load(self._path(piece), STORED) if self._any_stored else None
        except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):  # absent, or cut short by a kill
            return None

    def save(self, piece: Piece, result: PieceResult) -> None:
        self._folder.mkdir(exist_ok=True)
        with open(self._path(piece), "wb") as file:
            records.save(file, result, 0)
