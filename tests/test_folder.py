"""Run folders under kills, full disks, rival runs, resume and clusters."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import distributed
import pytest

import lrexp
from lrexp.experiment import runner
from lrexp.results.result import TABLES
from lrexp.storage import folder
from tests.support import CONFIGS, DATASETS, LREXP, synthetic, write, write_libsvm

LRONE = CONFIGS / "lrone.yaml"
PIECES = 25  # of the sweep below: five folds and all rows, by two resamplings, by rfe and the others; one final fit


def tables(name, results="results"):
    return {table: Path(results, name, f"{table}.csv").read_bytes() for table in TABLES}


def is_whole(name):
    record = json.loads(Path("results", name, "run.json").read_text())
    return all(Path("results", name, file).stat().st_size for file in record["files"])


@pytest.fixture
def sweep():
    write_libsvm("d", *synthetic(rows=600, features=40, density=0.3))
    return write(
        "c.yaml", "data: d\nselector: [none, chi2, rfe, random]\nkeep: [2, 9]\nC: [0.1, 1]\nresample: [none, under]\n"
    )


def test_other_files_survive_a_new_run_and_a_stale_report_goes():
    lrexp.run(LRONE)
    lrexp.report()
    for name in ("notes.txt", "figures/mine.png", "deep/er/file"):
        write(f"results/lrone/{name}", name)
    lrexp.run(LRONE, {"keep": 3})
    assert all(
        Path("results/lrone", name).read_text() == name for name in ("notes.txt", "figures/mine.png", "deep/er/file")
    )
    assert os.listdir("results/lrone/figures") == ["mine.png"] and not Path("results/lrone/report.html").exists()


def test_another_configs_folder_and_a_strangers_file_are_refused():
    lrexp.run(LRONE)
    before = tables("lrone")
    with pytest.raises(lrexp.InputError, match="holds the results of .*configs/lrone.yaml"):
        lrexp.run(write("lrone.yaml", f"data: {DATASETS}/lrone/train.txt"))
    write("results/mine/accuracy.csv", "precious")
    with pytest.raises(lrexp.InputError, match="did not write this file"):
        lrexp.run(LRONE, {"name": "mine"})
    write("results/lrone/report.html", "mine")
    with pytest.raises(lrexp.InputError, match="did not write this file"):
        lrexp.report("results/lrone")
    assert tables("lrone") == before and Path("results/mine/accuracy.csv").read_text() == "precious"


KILLER = """
import os, sys, lrexp.api, lrexp.storage.folder as folder
config, left = sys.argv[1], int(sys.argv[2])
exchange = folder._exchange if sys.argv[3] == "swap" else lambda a, b: False
folder._exchange = lambda a, b: (sys.audit("os.rename", a), exchange(a, b))[1]
def hook(event, arguments):
    global left
    if event.startswith(("open", "os.")) and "results" in str(arguments[:1]):
        left -= 1
        if not left:
            os.kill(os.getpid(), 9)
sys.addaudithook(hook)
lrexp.run(config, {"keep": 3, "bias": False, "reweight": "none"})
"""


@pytest.mark.parametrize("way", ["swap", "two renames"])
def test_a_kill_at_every_file_operation_leaves_whole_results(way):
    lrexp.run(LRONE, {"keep": 3, "bias": False, "reweight": "none"}, results="expected")
    lrexp.run(LRONE)
    write("results/lrone/notes.txt", "mine")
    shutil.copytree("results", "before")
    states = [tables("lrone"), tables("lrone", "expected")]
    seen = set()
    for operation in range(1, 200):
        killed = subprocess.run([sys.executable, "-c", KILLER, LRONE, str(operation), way]).returncode
        if way == "two renames":  # between the two there is no folder, until the next command puts it back
            with folder.RunFolder(Path("results/lrone")):
                pass
        seen.add(states.index(tables("lrone")))
        assert is_whole("lrone") and Path("results/lrone/notes.txt").read_text() == "mine"
        with folder.RunFolder(Path("results/lrone")):
            assert sorted(os.listdir("results/lrone")) == sorted(os.listdir("before/lrone"))
        if not killed:
            break
        shutil.rmtree("results")
        shutil.copytree("before", "results")
    assert seen == {0, 1} and 20 < operation < 199


def test_a_full_disk_leaves_the_earlier_results():
    lrexp.run(LRONE)
    before = tables("lrone")
    failed = subprocess.run(
        [*LREXP, "run", LRONE, "--set=keep=[3, 4]"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3500, 3500)),
        capture_output=True,
        text=True,
    )
    assert failed.returncode == 1 and "File too large" in failed.stderr and "Traceback" not in failed.stderr
    assert tables("lrone") == before and is_whole("lrone")


def test_runs_at_once_leave_one_whole_result():
    expected = []
    for keep in range(1, 5):
        lrexp.run(LRONE, {"keep": keep}, results="alone")
        expected.append(tables("lrone", "alone"))
    rivals = [
        subprocess.Popen([*LREXP, "run", LRONE, f"--set=keep={keep}"], stdout=subprocess.DEVNULL)
        for keep in range(1, 5)
    ]
    assert [rival.wait() for rival in rivals] == [0] * 4
    assert tables("lrone") in expected and is_whole("lrone")


def stop_midway(monkeypatch, config):
    """Leaves seven finished pieces behind. Returns a list that counts the pieces run from then on."""
    real, calls = runner.run_task, []

    def stopping(*arguments):
        calls.append(None)
        if len(calls) > 7:
            time.sleep(0.2)
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(runner, "_WORTH_SAVING", 0)
    monkeypatch.setattr(runner, "run_task", stopping)
    with pytest.raises(KeyboardInterrupt):
        lrexp.run(config, jobs=1)
    later = []
    monkeypatch.setattr(runner, "run_task", lambda *arguments: later.append(None) or real(*arguments))
    return later


@pytest.mark.parametrize("edit", ["nothing", "data", "config", "code", "a stored piece"])
def test_resume_equals_an_unbroken_run_and_reuses_nothing_stale(monkeypatch, sweep, edit):
    lrexp.run(sweep, results="unedited")
    pieces_run = stop_midway(monkeypatch, sweep)
    assert not Path("results/c").exists()
    if edit == "data":
        times = os.stat("d")
        write("d", Path("d").read_text().replace("\n1 ", "\n0 ", 40))
        os.utime("d", ns=(times.st_atime_ns, times.st_mtime_ns))
    elif edit == "config":
        write(sweep, Path(sweep).read_text() + "seed: 1\n")
    elif edit == "code":
        monkeypatch.setattr("lrexp.experiment.checkpoints.code_version", lambda: "another")
    elif edit == "a stored piece":
        os.truncate(next(Path("results/.lrexp/c/pieces").iterdir()), 500)
    lrexp.run(sweep)
    resumed = len(pieces_run)
    lrexp.run(sweep, results="unbroken")
    assert len(pieces_run) - 2 * resumed == {"nothing": 7, "a stored piece": 6}.get(edit, 0)
    assert tables("c") == tables("c", "unbroken")
    assert (tables("c") != tables("c", "unedited")) == (edit in ("data", "config"))
    assert not Path("results/.lrexp/c/pieces").exists()


def test_ctrl_c_exits_130_and_keeps_finished_pieces(sweep):
    with subprocess.Popen([*LREXP, "run", sweep, "--set=repeats=200"], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(Path().glob("results/.lrexp/c/pieces/*")):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, "interrupted\n")
    assert not Path("results/c").exists() and list(Path().glob("results/.lrexp/c/pieces/*"))


def test_jobs_and_a_cluster_that_loses_a_worker_give_identical_tables(monkeypatch, sweep):
    monkeypatch.setattr(runner, "_WORTH_SAVING", 0)
    for jobs in (1, 2):
        lrexp.run(sweep, results=f"jobs-{jobs}", jobs=jobs)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victim, done_at_kill = next(iter(client.run(os.getpid).values())), []

        def kill_midway():
            while not (done := list(Path().glob("results/.lrexp/c/pieces/*"))) and not Path("results/c").exists():
                time.sleep(0.01)
            os.kill(victim, signal.SIGKILL)
            done_at_kill.append(len(done))

        killer = threading.Thread(target=kill_midway, daemon=True)
        killer.start()
        Path("away").mkdir()
        client.run(os.chdir, str(Path("away").resolve()))  # so that the workers cannot find the data file
        lrexp.run(sweep, scheduler=cluster.scheduler_address)
        killer.join()
    assert 0 < done_at_kill[0] < PIECES - 2
    assert tables("c") == tables("c", "jobs-1") == tables("c", "jobs-2")
