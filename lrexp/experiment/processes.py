"""Tasks in forked processes, which inherit the data. On small data, threads would mostly wait for the interpreter."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from lrexp.experiment.runner import Submit, run_task
from lrexp.experiment.tasks import Material, Task

_inherited: list[Material] = []


def _start_worker(material: Material) -> None:
    def leave_with_parent() -> None:  # even a killed one, whose lock on the run's folder this process shares
        parent.join()
        os._exit(1)

    parent: Any = multiprocessing.parent_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    _inherited.append(material)


def _run(task: Task) -> Any:
    return run_task(_inherited[0], task)


@contextmanager
def in_processes(material: Material, jobs: int) -> Iterator[Submit]:
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start_worker, (material,))
    try:
        yield lambda task: pool.submit(_run, task)
        pool.shutdown()
    except BrokenExecutor:
        raise ChildProcessError(0, "a worker was killed, perhaps for lack of memory; run again to go on") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
