"""Sharing work among fits, threads and processes changes no result, and leaves no process behind."""

import fcntl
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import lrexp
from lrexp import api
from lrexp.engine import passes
from lrexp.evaluation.folds import Folds
from lrexp.evaluation.splitters import AgainstTestFile, CrossValidation, Split
from lrexp.experiment import plan
from lrexp.storage.folder import RunFolder
from lrexp.threads import SharingPool, available_cores, shared_map
from tests.support import LREXP, run, write
from tests.test_cluster import wait_until
from tests.test_folder import saved_tasks, tables, write_sweep
from tests.test_optimum import untidy

forks = pytest.mark.skipif(
    sys.platform != "linux" or available_cores() < 2, reason="processes need Linux and two cores"
)


def test_an_idle_thread_helps_and_the_order_holds():
    both = threading.Barrier(2, timeout=30)

    def doubled(number):
        if number < 2:
            both.wait()
        return 2 * number

    with SharingPool(2) as pool:
        assert pool.submit(shared_map, doubled, iter(range(9))).result() == list(range(0, 18, 2))
        with pytest.raises(ZeroDivisionError):
            pool.submit(shared_map, lambda number: 1 / number, range(-3, 3)).result()


@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_ways_of_large_data_give_the_plain_result_on_any_number_of_threads(monkeypatch, is_sparse):
    X, y = untidy(3, rows=1_500)
    if is_sparse:
        X = sparse.csr_array(np.hstack([X[:, -4:], np.eye(80)[np.random.default_rng(0).integers(80, size=len(y))]]))
    config = {"data": (X, y), "selector": ["none", "f-test"], "keep": [2, 4], "repeats": 1, "metric": "log_loss"}
    plain = run(**config)
    for module, name in ((passes, "_WORTH_LANES"), (passes, "_WORTH_HALVING"), (plan, "_SMALL_DATA")):
        monkeypatch.setattr(module, name, 0)
    monkeypatch.setattr(api, "can_fork", lambda: False)
    one, three = (lrexp.run(config, results=None, jobs=jobs) for jobs in (1, 3))
    assert list(one.splits) == list(three.splits) and list(one.ranks) == list(three.ranks)
    np.testing.assert_allclose(one.splits["log_loss"], plain.splits["log_loss"], rtol=3e-4)
    np.testing.assert_allclose(one.ranks["weight"], plain.ranks["weight"], atol=3e-3)


@pytest.mark.parametrize("folds", [3, 5, 10, 11])
def test_inner_splits_that_share_a_fit_train_on_the_same_rows_and_never_on_held_out_ones(folds):
    splitter = CrossValidation(Folds(np.arange(200) % 2, ["0", "1"], folds), 2, 0)
    inner = [(outer, split) for outer in [*splitter.splits(), Split()] for split in splitter.inner_splits(outer)]
    for outer, split in inner:
        train, held_out = splitter.rows(split)
        assert np.array_equal(train, splitter.rows(splitter.trains_as(split))[0])
        assert np.array_equal(np.sort([*train, *held_out]), splitter.rows(outer)[0])
    fits = {splitter.trains_as(split) for outer, split in inner if outer != Split()}
    assert len(fits) == {3: 18, 5: 20, 10: 90, 11: 220}[folds]


def test_no_draw_tunes_on_a_test_file():
    splitter = AgainstTestFile(Folds(np.arange(200) % 2, ["0", "1"], 5), 1, 0, np.arange(50))
    for outer in splitter.splits(is_random=True):
        assert [len(splitter.rows(split)[1]) for split in splitter.inner_splits(outer)] == [40] * 5


def test_tuning_with_shared_fits_equals_tuning_without(monkeypatch):
    config = {"data": untidy(0), "transform": "standardize", "selector": ["none", "weight-threshold"], "keep": 3}
    config |= {"C": [0.001, 0.1, 10], "tune": "C", "repeats": 2, "metric": "log_loss"}
    shared = run(**config).splits
    monkeypatch.setattr(CrossValidation, "trains_as", lambda _, split: split)
    np.testing.assert_allclose(run(**config).splits["log_loss"], shared["log_loss"], rtol=3e-4)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@contextmanager
def forked_run():
    command = [*LREXP, "run", write_sweep(), "--set=repeats=50", "--jobs=2"]
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(saved_tasks)
            workers = list(map(int, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()))
            assert len(workers) == 2
            yield process, workers
            wait_until(lambda: not any(map(is_alive, workers)))
        finally:
            process.kill()


@forks
def test_workers_leave_with_a_killed_run():
    with forked_run() as (process, _):
        process.kill()


def test_a_process_that_inherited_the_lock_does_not_keep_the_folder():
    with RunFolder(Path("results/c")) as folder:
        inherited = os.dup(folder._lock.fileno())
    with open(folder._lock.name) as lock, open(inherited):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # raises if it is still held


@forks
def test_ctrl_c_gives_one_line():
    with forked_run() as (process, _):
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=30)[1] == "interrupted\n" and process.returncode == 130


@forks
def test_a_killed_worker_gives_one_line():
    with forked_run() as (process, workers):
        os.kill(workers[0], signal.SIGKILL)
        (said,) = process.communicate(timeout=30)[1].splitlines()
    assert "a worker was killed" in said and process.returncode == 1 and saved_tasks()


@forks
def test_processes_give_the_tables_and_the_errors_of_one_thread():
    for jobs in ("1", "2"):
        subprocess.run(
            [*LREXP, "run", write_sweep(), "--jobs", jobs, "--results", jobs], check=True, capture_output=True
        )
    assert tables("c", "1") == tables("c", "2")
    write("d.csv", "x,z,y\n" + "".join(f"{row - 5},{row % 7},{row % 2}\n" for row in range(60)))
    config = write("e.yaml", "data: d.csv\ntransform: log1p\nC: [1, 2, 3, 4, 5]")
    failed = subprocess.run([*LREXP, "run", config, "--jobs=2"], capture_output=True, text=True)
    (said,) = failed.stderr.splitlines()
    assert failed.returncode == 2 and "log1p takes values above -1" in said
