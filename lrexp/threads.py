"""Work on several threads."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_MOST_HELPERS = 7
_here = threading.local()


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def can_fork() -> bool:
    """Not beside other threads, as in a notebook, whose locks a fork would copy. Nor within another pool."""
    processes = sys.modules.get("multiprocessing")
    is_worker = processes is not None and processes.parent_process() is not None
    return sys.platform == "linux" and threading.active_count() == 1 and not is_worker


def ordered_map(
    function: Callable[[Item], Outcome], items: Iterable[Item], jobs: int, ahead: int = 0
) -> Iterator[Outcome]:
    """`map` on threads. It reads only a few items ahead, so an endless input needs constant memory."""
    waiting: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(jobs)
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > jobs + ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class SharingPool(ThreadPoolExecutor):
    """Its tasks can hand parts of their work to threads that have run out of tasks, by `shared_map`."""

    def __init__(self, jobs: int) -> None:
        super().__init__(jobs, initializer=lambda: setattr(_here, "pool", self))
        self.jobs = jobs


def shared_map(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`map`, with the help of any idle threads of the pool that this runs in."""
    pool: SharingPool | None = getattr(_here, "pool", None)
    if pool is None or pool.jobs == 1 or (isinstance(items, Sized) and len(items) < 2):
        return list(map(function, items))
    taking, outcomes = threading.Lock(), dict[int, Outcome]()
    work = [(enumerate(items), function)]  # emptied at the end, since a helper that stays queued must hold no data

    def work_through() -> None:
        numbered, do = work[0]
        while True:
            with taking:
                taken = next(numbered, None)
            if taken is None:
                return
            outcomes[taken[0]] = do(taken[1])

    # The context holds numpy's error state.
    helpers = [pool.submit(copy_context().run, work_through) for _ in range(min(pool.jobs - 1, _MOST_HELPERS))]
    work_through()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    work.clear()
    return [outcomes.pop(number) for number in range(len(outcomes))]
