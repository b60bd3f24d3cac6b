"""A run's folder, replaced whole or not at all, and without harm to files that others put there."""

import ctypes
import fcntl
import json
import os
import shutil
import stat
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
        self._new, self._old, self._staged = self._work / "new", self._work / "old", self._work / "staged"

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
        with suppress(OSError):  # forked workers share the lock, and may outlive an interrupted run by a task
            fcntl.flock(self._lock, fcntl.LOCK_UN)
        self._lock.close()

    def replace(self, writers: Writers) -> None:
        """RECORD must come first, and list the other files under `files`."""
        self._refuse_to_replace(writers)
        try:
            _make_for_files_of(self._new, self.path)
            for name, write in writers.items():
                with open(self._new / name, "wb") as file:
                    write(file)
            if self.path.exists():
                _mirror(self.path, self._new, _own(self.path))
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
            _make_for_files_of(self._staged, (self.path / name).parent)
            with open(self._staged / "file", "wb") as file:
                write(file)
            (self._staged / "file").replace(self.path / name)
            self._staged.rmdir()

    def _refuse_to_replace(self, writers: Writers) -> None:
        own = _own(self.path)
        for file in (self.path / name for name in writers):
            if os.path.lexists(file) and file not in own:
                raise InputError(f"{file}: lrexp did not write this file, and will not replace it; move it")

    def _tidy(self) -> None:
        """Clear away a replaced or half-written folder. Also mends whatever a killed run left."""
        shutil.rmtree(self._staged, ignore_errors=True)
        if self._old.exists() and not self.path.exists():
            self._old.rename(self.path)
        for leftover in (self._new, self._old):
            if leftover.exists():
                for file in _own(leftover):
                    file.unlink(missing_ok=True)
                _dissolve(leftover, self.path)


def _listed(file: Path) -> list[str]:
    try:
        names = json.loads(file.read_bytes())["files"]
        return [name for name in names if not os.path.isabs(name) and ".." not in Path(name).parts]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _own(folder: Path) -> list[Path]:
    """The lists come last, so that after a kill while deleting, the rest is still known to be ours."""
    return [folder / name for name in (*_listed(folder / RECORD), *_listed(folder / REPORT_LIST), REPORT_LIST, RECORD)]


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _make_for_files_of(staging: Path, folder: Path) -> None:
    """Make `staging` so like `folder` that a file written in it gets the group and access that it would get there."""
    staging.mkdir()
    if folder.exists():
        _copy_owner(folder, staging)
        shutil.copystat(folder, staging)
    elif (parent := folder.parent.stat()).st_mode & stat.S_ISGID:
        with suppress(PermissionError):
            os.chown(staging, -1, parent.st_gid)
            staging.chmod(staging.stat().st_mode | stat.S_ISGID)


def _copy_owner(folder: Path, copy: Path) -> bool:
    """Whether that was allowed: anyone may choose among their own groups, but only root may give a folder away."""
    wanted = folder.stat()
    for user, group in ((-1, wanted.st_gid), (wanted.st_uid, -1)):
        with suppress(OSError):
            os.chown(copy, user, group)
    made = copy.stat()
    return (made.st_uid, made.st_gid) == (wanted.st_uid, wanted.st_gid)


def _mirror(folder: Path, copy: Path, skipped: list[Path]) -> None:
    """Link files and remake subfolders in `copy`. What cannot be had there is moved after the swap, by `_dissolve`."""
    for path in folder.iterdir():
        twin = copy / path.name
        if _is_folder(path):
            twin.mkdir(0o700)
            if _copy_owner(path, twin):
                _mirror(path, twin, skipped)
                shutil.copystat(path, twin)  # last, since it may be read-only
                continue
            twin.rmdir()
            if not os.access(path, os.W_OK, effective_ids=True):
                raise InputError(f"{path}: this folder is another user's, so a new run cannot keep it; have it moved")
        elif path not in skipped:
            with suppress(OSError):
                os.link(path, twin, follow_symlinks=False)


def _dissolve(leftover: Path, home: Path) -> None:
    """Remove `leftover`, but move whatever only it has to `home`."""
    if not os.access(leftover, os.R_OK | os.W_OK | os.X_OK, effective_ids=True):
        leftover.chmod(0o700)
    for path in list(leftover.iterdir()):
        if not os.path.lexists(home / path.name):
            home.mkdir(exist_ok=True)
            path.rename(home / path.name)
        elif _is_folder(path):
            _dissolve(path, home / path.name)
        else:
            path.unlink()
    leftover.rmdir()


def _exchange(a: Path, b: Path) -> bool:
    """Swap two folders in one step, where the system can. Python has no call for it."""
    system, here, swap = ctypes.CDLL(None), -100, 2
    if hasattr(system, "renameat2"):
        return bool(system.renameat2(here, bytes(a), here, bytes(b), swap) == 0)
    return hasattr(system, "renamex_np") and system.renamex_np(bytes(a), bytes(b), swap) == 0
