"""Run folders under kills, full disks, rival runs and resume."""

import itertools
import json
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import lrexp
from lrexp.experiment import runner
from lrexp.storage import folder
from tests.support import CONFIGS, DATASETS, LREXP, synthetic, write, write_libsvm

LRONE = CONFIGS / "lrone.yaml"


def tables(name, results="results"):
    found = {file.name: file.read_bytes() for file in Path(results, name).glob("*.csv")}
    assert "accuracy.csv" in found
    return found


def is_whole(name, results="results"):
    record = json.loads(Path(results, name, "run.json").read_text())
    return all(Path(results, name, file).stat().st_size for file in record["files"])


def saved_tasks():
    return list(folder.RunFolder(Path("results/c")).scratch.glob("*"))


def write_sweep():
    write_libsvm("d", *synthetic(rows=200, features=12, density=0.5))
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


MODES = {"": 0o2770, "private": 0o700, "private/empty": 0o750, "read-only": 0o555, "figures": 0o2775}
IS_ROOT = os.getuid() == 0
OWNER = (1234, 5678) if IS_ROOT else (os.getuid(), max(os.getgroups(), default=os.getgid()))


def furnish(run):
    write(run / "read-only/notes.txt", "mine")
    for name, mode in MODES.items():
        (run / name).mkdir(exist_ok=True)
        os.chown(run / name, *OWNER)
        (run / name).chmod(mode)


def is_furnished(run):
    found = {name: (run / name).stat() for name in MODES}
    assert {name: status.st_mode & 0o7777 for name, status in found.items()} == MODES
    assert {(status.st_uid, status.st_gid) for status in found.values()} == {OWNER}
    return (run / "read-only/notes.txt").read_text() == "mine"


def test_a_rerun_keeps_modes_owners_and_empty_folders_and_new_files_get_the_group():
    lrexp.run(LRONE)
    furnish(run := Path("results/lrone"))
    lrexp.run(LRONE, {"keep": 3})
    assert is_furnished(run) and not os.listdir(run / "figures")
    lrexp.report()
    assert is_furnished(run)
    assert {file.stat().st_gid for file in [*run.iterdir(), *run.glob("figures/*")]} == {OWNER[1]}


def test_a_first_run_gets_the_group_of_a_shared_results_folder():
    Path("results/.lrexp").mkdir(parents=True)
    os.chown("results", *OWNER)
    os.chmod("results", 0o2770)
    lrexp.run(LRONE)
    assert os.stat("results/lrone/run.json").st_gid == OWNER[1] and os.stat("results/lrone").st_mode & 0o2000


@pytest.mark.skipif(not IS_ROOT, reason="only root can act as two users")
@pytest.mark.parametrize("mode", [0o2770, 0o755])
def test_a_colleagues_subfolder_is_kept_or_the_run_is_refused(mode):
    write("run/theirs/notes.txt", "theirs")
    write("run/mine/notes.txt", "mine")
    for name, user, bits in ((".", 1, 0o777), ("run", 1, 0o2770), ("run/mine", 1, 0o555), ("run/theirs", 2, mode)):
        os.chown(name, user, os.getegid())
        os.chmod(name, bits)
    os.chown("run/mine/notes.txt", 1, -1)
    os.seteuid(1)
    try:
        with suppress(lrexp.InputError), folder.RunFolder(Path("run")) as run:
            run.replace({"run.json": lambda file: file.write(b"{}")})
    finally:
        os.seteuid(0)
    assert Path("run/run.json").exists() == (mode == 0o2770) and os.listdir(".lrexp/run") == ["lock"]
    assert (os.stat("run/theirs").st_uid, os.stat("run/theirs").st_mode & 0o7777) == (2, mode)
    assert [Path("run", name, "notes.txt").read_text() for name in ("mine", "theirs")] == ["mine", "theirs"]


CHANGES = {"keep": 3, "bias": False, "reweight": "none"}


def run_until(operation, way, results):
    exchange = folder._exchange if way == "swap" else lambda a, b: False
    folder._exchange = lambda a, b: (sys.audit("os.rename", a), exchange(a, b))[1]
    count = itertools.count(1)

    def hook(event, arguments):
        if event.startswith(("open", "os.")) and results in str(arguments[:1]) and next(count) == operation:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    lrexp.run(LRONE, CHANGES, results=results)


@pytest.mark.parametrize("way", ["swap", "two renames"])
def test_a_kill_at_every_file_operation_leaves_whole_results(way):
    lrexp.run(LRONE, CHANGES, results="expected")
    lrexp.run(LRONE, results="before")
    states, seen = [tables("lrone", "before"), tables("lrone", "expected")], set()
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__, "lrexp.api", "scipy.special", "scipy.linalg"])  # to start quickly
    for operation in range(1, 300):
        run = shutil.copytree("before", Path(results := f"killed-{operation}")) / "lrone"
        furnish(run)
        names = sorted(os.listdir(run))
        (process := processes.Process(target=run_until, args=(operation, way, results))).start()
        process.join()
        if way == "two renames":  # between the two there is no folder, until the next command puts it back
            with folder.RunFolder(run):
                pass
        seen.add(states.index(tables("lrone", results)))
        assert is_whole("lrone", results) and is_furnished(run)
        with folder.RunFolder(run):
            assert sorted(os.listdir(run)) == names and is_furnished(run)
        if process.exitcode != -signal.SIGKILL:
            break
    assert process.exitcode == 0 and seen == {0, 1} and operation > 20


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
    """Leaves three finished tasks behind. Returns a list that counts the tasks run from then on."""
    real, calls = runner.run_task, []

    def stopping(*arguments):
        calls.append(None)
        if len(calls) > 3:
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


@pytest.mark.parametrize("edit", ["nothing", "data", "config", "code", "a stored task"])
def test_resume_equals_an_unbroken_run_and_reuses_nothing_stale(monkeypatch, edit):
    sweep = write_sweep()
    lrexp.run(sweep, results="unedited")
    tasks_run = stop_midway(monkeypatch, sweep)
    assert not Path("results/c").exists()
    if edit == "data":
        times = os.stat("d")
        write("d", Path("d").read_text().replace("\n1 ", "\n0 ", 40))
        os.utime("d", ns=(times.st_atime_ns, times.st_mtime_ns))
    elif edit == "config":
        write(sweep, Path(sweep).read_text() + "seed: 1\n")
    elif edit == "code":
        monkeypatch.setattr("lrexp.experiment.checkpoints.code_version", lambda: "another")
    elif edit == "a stored task":
        os.truncate(saved_tasks()[0], 100)
    lrexp.run(sweep, jobs=1)
    resumed = len(tasks_run)
    lrexp.run(sweep, results="unbroken", jobs=1)
    assert len(tasks_run) - 2 * resumed == {"nothing": 3, "a stored task": 2}.get(edit, 0)
    assert tables("c") == tables("c", "unbroken")
    assert (tables("c") != tables("c", "unedited")) == (edit in ("data", "config"))
    assert not saved_tasks()


def test_ctrl_c_exits_130_and_keeps_finished_tasks():
    sweep = write_sweep()
    with subprocess.Popen([*LREXP, "run", sweep, "--set=repeats=200"], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not saved_tasks():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, "interrupted\n")
    assert not Path("results/c").exists() and saved_tasks()
