"""Runs pieces, on this machine's threads or on a cluster's."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager

from lrexp.data.dataset import Dataset
from lrexp.errors import note
from lrexp.experiment.checkpoints import Checkpoints
from lrexp.experiment.tasks import Piece, PieceResult, run_piece

Submit = Callable[[Piece], Future[PieceResult]]
_WORTH_SAVING = 0.3  # seconds; before that, a run is quicker to repeat


@contextmanager
def on_threads(datasets: list[Dataset], jobs: int) -> Iterator[Submit]:
    pool = ThreadPoolExecutor(jobs)
    try:
        yield lambda piece: pool.submit(run_piece, datasets[piece.arms[0].data], piece)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class Runner:
    def __init__(self, submit: Submit, checkpoints: Checkpoints | None) -> None:
        self._submit, self._checkpoints = submit, checkpoints
        self._started = time.monotonic()

    def run(self, pieces: list[Piece], stage: str) -> list[PieceResult]:
        stored = [self._checkpoints and self._checkpoints.load(piece) for piece in pieces]
        results = {index: result for index, result in enumerate(stored) if result}
        if results:
            note(f"resuming: {len(results):,} of {len(pieces):,} pieces were already done")
        futures = {self._submit(piece): index for index, piece in enumerate(pieces) if index not in results}
        finished: Iterator[Future[PieceResult]] = as_completed(futures)
        if sys.stderr.isatty():
            from tqdm import tqdm

            finished = iter(
                tqdm(finished, stage, len(pieces), initial=len(results), unit="piece", delay=1, leave=False)
            )
        unsaved = []
        for future in finished:
            results[futures[future]] = future.result()
            unsaved.append(futures[future])
            while self._checkpoints and unsaved and time.monotonic() - self._started > _WORTH_SAVING:
                index = unsaved.pop()
                self._checkpoints.save(pieces[index], results[index])
        return [results[index] for index in range(len(pieces))]
