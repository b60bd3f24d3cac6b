"""Pieces on a dask.distributed cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from threadpoolctl import threadpool_limits

from lrexp.data.dataset import Dataset
from lrexp.errors import InputError
from lrexp.experiment.checkpoints import code_version
from lrexp.experiment.runner import Submit
from lrexp.experiment.tasks import Piece, PieceResult, run_piece

try:
    import distributed
except ImportError:
    raise InputError('--scheduler needs dask.distributed; in the lrexp folder, run pip install ".[cluster]"') from None

_CONNECT_SECONDS = 10


class DataHolder(distributed.WorkerPlugin):
    """The scheduler sends a plugin once to each worker, also to one that joins late or restarts."""

    def __init__(self, datasets: list[Dataset]) -> None:
        self.datasets, self.code_version = datasets, code_version()

    def setup(self, worker: Any) -> None:
        threadpool_limits(1, "blas")


def _run_on_worker(holder_name: str, piece: Piece) -> PieceResult:
    worker = distributed.get_worker()
    holder = worker.plugins[holder_name]
    if holder.code_version != code_version():
        raise InputError(
            f"--scheduler: worker {worker.address} has another lrexp, Python, numpy or scipy; install the same on all"
        )
    return run_piece(holder.datasets[piece.arms[0].data], piece)


@contextmanager
def on_cluster(datasets: list[Dataset], address: str) -> Iterator[Submit]:
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: no scheduler answers ({error}); start `dask scheduler`") from None
    name = f"lrexp-{uuid4().hex}"
    with client:
        client.register_plugin(DataHolder(datasets), name=name)
        executor = client.get_executor(pure=False)
        try:
            yield lambda piece: executor.submit(_run_on_worker, name, piece)
        finally:
            client.unregister_worker_plugin(name)
