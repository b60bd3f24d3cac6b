"""Work on several threads."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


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
