"""Runs on a Dask cluster that lacks workers, loses one or loses its scheduler, and runs that are killed."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import distributed
import pytest

import lrexp
from tests.support import LREXP
from tests.test_folder import saved_tasks, tables, write_sweep


def local_cluster(workers, processes=False):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(
        n_workers=workers, processes=processes, scheduler_kwargs={"dashboard": False}, **options
    )


@contextmanager
def running(cluster, *options):
    command = [*LREXP, "run", write_sweep(), "--scheduler", cluster.scheduler_address, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_jobs_and_a_cluster_that_loses_a_worker_give_identical_tables():
    for jobs in (1, 2):
        lrexp.run(write_sweep(), {"repeats": 5}, results=f"jobs-{jobs}", jobs=jobs)
    with local_cluster(2, processes=True) as cluster, distributed.Client(cluster) as client:
        victim = next(iter(client.run(os.getpid).values()))
        Path("away").mkdir()
        client.run(os.chdir, str(Path("away").resolve()))  # so that the workers cannot find the data file
        with running(cluster, "--set=repeats=5") as process:
            wait_until(saved_tasks)
            os.kill(victim, signal.SIGKILL)
            assert not Path("results/c").exists() and process.wait(120) == 0
    assert tables("c") == tables("c", "jobs-1") == tables("c", "jobs-2")


@pytest.mark.parametrize("then", ["a worker joins", "the scheduler goes"])
def test_with_no_workers_the_run_says_so_and_waits(then):
    with local_cluster(0) as cluster, running(cluster) as process:
        wait_until(lambda: cluster.scheduler.tasks)
        cluster.scale(1) if then == "a worker joins" else cluster.close()
        said = process.communicate(timeout=60)[1].splitlines()
    assert "has no workers" in said[0]
    assert len(said) == 2 and ("wrote" if then == "a worker joins" else "the scheduler was lost") in said[1], said


@pytest.mark.parametrize("how", ["closed", "cut off"])
def test_a_lost_scheduler_gives_one_line(how):
    with local_cluster(1) as cluster, running(cluster, "--set=repeats=50") as process:
        wait_until(saved_tasks)
        if how == "cut off":  # with no farewell
            cluster.sync(cut_off, cluster.scheduler)
        else:
            cluster.close()
        said = process.communicate(timeout=25)[1].splitlines()
    assert process.returncode == 1 and len(said) == 1 and "the scheduler was lost" in said[0], said
    assert saved_tasks()


async def cut_off(scheduler):
    for stream in list(scheduler.client_comms.values()):
        stream.abort()


def test_a_killed_run_leaves_nothing_on_the_workers():
    with local_cluster(1) as cluster, running(cluster, "--set=repeats=50") as process:
        wait_until(saved_tasks)
        (worker,) = cluster.workers.values()
        assert len(worker.data)
        process.kill()
        wait_until(lambda: not len(worker.data) and not cluster.scheduler.tasks)
