"""Runs tasks, on this machine's threads or on a cluster's."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from typing import Any

from lrexp import matrix
from lrexp.errors import note
from lrexp.experiment.checkpoints import Checkpoints
from lrexp.experiment.tasks import Material, Task
from lrexp.threads import SharingPool

Submit = Callable[[Task], Future[Any]]
_WORTH_SAVING = 0.3  # seconds; before that, a run is quicker to repeat


def run_task(material: Material, task: Task) -> Any:
    result = task.run(material)
    matrix.release_memory(material.dataset.X)
    return result


@contextmanager
def on_threads(material: Material, jobs: int) -> Iterator[Submit]:
    pool = SharingPool(jobs)
    try:
        yield lambda task: pool.submit(run_task, material, task)
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class Runner:
    def __init__(self, submit: Submit, checkpoints: Checkpoints | None) -> None:
        self._submit, self._checkpoints = submit, checkpoints
        self._started = time.monotonic()

    def run(self, tasks: Sequence[Task], stage: str) -> list[Any]:
        stored = [self._checkpoints and self._checkpoints.load(task) for task in tasks]
        results = {index: result for index, result in enumerate(stored) if result}
        if results:
            note(f"resuming: {len(results):,} of {len(tasks):,} tasks were already done")
        futures = {self._submit(task): index for index, task in enumerate(tasks) if index not in results}
        finished: Iterator[Future[Any]] = as_completed(futures)
        if futures and sys.stderr.isatty():
            from tqdm import tqdm

            class Bar(tqdm):
                monitor_interval = 0  # its thread would outlive it, and keep the next data set from forking

            finished = iter(Bar(finished, stage, len(tasks), initial=len(results), unit="task", delay=1, leave=False))
        unsaved = []
        for future in finished:
            results[futures[future]] = future.result()
            unsaved.append(futures[future])
            while self._checkpoints and unsaved and time.monotonic() - self._started > _WORTH_SAVING:
                index = unsaved.pop()
                self._checkpoints.save(tasks[index], results[index])
        return [results[index] for index in range(len(tasks))]
