"""Tasks on a dask.distributed cluster."""

import logging
import pickle
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from lrexp.errors import InputError, note
from lrexp.experiment.checkpoints import code_version
from lrexp.experiment.runner import Submit, run_task
from lrexp.experiment.tasks import Material, Task

try:
    import distributed
    from distributed.protocol.pickle import dumps  # which also takes a user's lambda
except ImportError:
    raise InputError('--scheduler needs dask.distributed; in the lrexp folder, run pip install ".[cluster]"') from None

_CONNECT_SECONDS = 10


def _run_on_worker(version: str, material: Material, task: Task) -> Any:
    if version != code_version():
        raise InputError(
            f"--scheduler: worker {distributed.get_worker().address} has another lrexp, Python, numpy or scipy; "
            "install the same on all"
        )
    threadpool_limits(1, "blas")
    return run_task(material, task)


@contextmanager
def _quiet_client_log() -> Iterator[None]:
    """Dask logs tracebacks of what is raised here in a line."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("distributed.client", "distributed.batched"))}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


@contextmanager
def _client(address: str) -> Iterator[Any]:
    where = f"--scheduler {address}"
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{where}: no scheduler answers ({error}); start `dask scheduler`") from None
    with client:
        try:
            yield client
        except distributed.KilledWorker:
            raise ConnectionError(0, "a task kept killing its worker; check the workers' memory", where) from None
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError | distributed.comm.CommClosedError):
                raise
            raise ConnectionError(0, "the scheduler was lost; run again to go on", where) from None


@contextmanager
def on_cluster(material: Material, address: str) -> Iterator[Submit]:
    with _quiet_client_log(), _client(address) as client:
        if not client.nthreads():
            note(f"the scheduler at {address} has no workers yet; waiting for one")
        # As a task's result, the data reaches workers that join late, and is freed when this client is gone.
        with warnings.catch_warnings(action="ignore"):  # Dask warns of any large argument
            held = client.submit(pickle.loads, dumps(material), pure=False)
        executor = client.get_executor(pure=False)
        yield lambda task: executor.submit(_run_on_worker, code_version(), held, task)
