"""A run's folder, replaced whole or not at all, and without harm to files that others put there."""

import ctypes
import fcntl
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

from lrexp.errors import InputError, note

RECORD = "run.json"
REPORT_LIST = "figures/.written.json"  # what `report` added
Writers = dict[str, Callable[[BinaryIO], object]]  # by file name


class RunFolder:
    """As a context, holds the folder's lock. The system frees that when the process dies."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._work = path.parent / ".lrexp" / path.name
        self.scratch = self._work / "pieces"
        self._new, self._old = self._work / "new", self._work / "old"

    def __enter__(self) -> Self:
        if self.path.is_symlink() or (self.path.exists() and not self.path.is_dir()):
            raise InputError(f"{self.path}: this is in the way of the run's folder; move it, or set another `name`")
        try:
            self._work.mkdir(parents=True, exist_ok=True)
        except (NotADirectoryError, FileExistsError):
            raise InputError(f"{self.path.parent}: this is not a folder; choose another with --results") from None
        self._lock = open(self._work / "lock", "a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note(f"waiting for another lrexp that is writing {self.path}")
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        except OSError:  # some network file systems have no locks
            pass
        self._tidy()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def replace(self, writers: Writers) -> None:
        """RECORD must come first, and list the other files under `files`."""
        self._refuse_to_replace(writers)
        try:
            self._new.mkdir()
            for name, write in writers.items():
                with open(self._new / name, "wb") as file:
                    write(file)
            self._link_others()
            if not (self.path.exists() and _exchange(self._new, self.path)):
                with suppress(FileNotFoundError):
                    self.path.rename(self._old)
                self._new.rename(self.path)
        finally:
            self._tidy()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def add(self, writers: Writers) -> None:
        """The files of a report, each whole or not at all."""
        self._refuse_to_replace(writers)
        (self.path / REPORT_LIST).parent.mkdir(exist_ok=True)
        names = sorted({*writers, *_listed(self.path / REPORT_LIST)})
        listing: Writers = {REPORT_LIST: lambda file: file.write(json.dumps({"files": names}).encode())}
        for name, write in (listing | writers).items():
            with open(self._work / "part", "wb") as file:
                write(file)
            (self._work / "part").replace(self.path / name)

    def _refuse_to_replace(self, writers: Writers) -> None:
        for name in _others(self.path):
            if name in writers:
                raise InputError(f"{self.path / name}: lrexp did not write this file, and will not replace it; move it")

    def _link_others(self) -> None:
        for name in _others(self.path):
            (self._new / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):  # where links fail, `_tidy` moves the file after the swap
                os.link(self.path / name, self._new / name, follow_symlinks=False)

    def _tidy(self) -> None:
        """Clear away a replaced or half-written folder. Also mends whatever a killed run left."""
        if self._old.exists() and not self.path.exists():
            self._old.rename(self.path)
        for leftover in (self._new, self._old):
            if not leftover.exists():
                continue
            for name in _others(leftover):
                if not os.path.lexists(self.path / name):
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    (leftover / name).rename(self.path / name)
            # The lists go last, so that after a kill the rest is still known to be ours.
            for name in _own(leftover):
                (leftover / name).unlink(missing_ok=True)
            shutil.rmtree(leftover)


def _listed(file: Path) -> list[str]:
    try:
        names = json.loads(file.read_bytes())["files"]
        return [name for name in names if not os.path.isabs(name) and ".." not in Path(name).parts]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _own(folder: Path) -> list[str]:
    return [*_listed(folder / RECORD), *_listed(folder / REPORT_LIST), REPORT_LIST, RECORD]


def _others(folder: Path) -> list[str]:
    """The files, links and empty folders in it that lrexp did not write."""
    found = []
    for parent, folders, files in os.walk(folder):
        paths = [Path(parent, name) for name in folders]
        leaves = [path for path in paths if path.is_symlink() or not (any(path.iterdir()) or path.name == "figures")]
        found += [str(path.relative_to(folder)) for path in [*leaves, *(Path(parent, name) for name in files)]]
    return sorted(set(found) - set(_own(folder)))


def _exchange(a: Path, b: Path) -> bool:
    """Swap two folders in one step, where the system can. Python has no call for it."""
    system, here, swap = ctypes.CDLL(None), -100, 2
    if hasattr(system, "renameat2"):
        return bool(system.renameat2(here, bytes(a), here, bytes(b), swap) == 0)
    return hasattr(system, "renamex_np") and system.renamex_np(bytes(a), bytes(b), swap) == 0
