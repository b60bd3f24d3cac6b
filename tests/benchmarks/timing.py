import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from tests.benchmarks.shapes import FOLDER

LREXP = Path(sys.executable).with_name("lrexp")
SCRIPTS = [sys.executable, Path(__file__).with_name("scripts.py")]
# A child starts with its parent's peak memory on record, so a small process must stand between.
_MEASURE = (
    "import os, subprocess, sys, time; start = time.perf_counter(); "
    "_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stderr=subprocess.DEVNULL).pid, 0); "
    "print(time.perf_counter() - start, usage.ru_maxrss, file=sys.stderr); sys.exit(bool(status))"
)


@dataclass
class Process:
    seconds: float
    megabytes: float
    output: Path


def process(*command, times=3, env=None):
    """The fastest of some runs."""
    runs = []
    for _ in range(times):
        with open(FOLDER / "output", "wb") as output:
            measured = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
            done = subprocess.run(
                measured, stdout=output, stderr=subprocess.PIPE, cwd=FOLDER, env=os.environ | (env or {}), check=True
            )
        runs.append(list(map(float, done.stderr.split())))
    seconds, kilobytes = min(runs)
    return Process(seconds, kilobytes * 1024 / 1e6, FOLDER / "output")


def call(function, times=3, enough=2.0):
    """The fastest of some calls, and the result. A slow call is not repeated."""
    best = float("inf")
    for _ in range(times):
        start = time.perf_counter()
        result = function()
        best = min(best, time.perf_counter() - start)
        if best > enough:
            break
    return best, result


def row(work, ours, peer, theirs, remark=""):
    ratio = f"{theirs / ours:.1f}×" if theirs else ""
    print(f"| {work} | {ours:.3g} | {peer} | {f'{theirs:.3g}' if theirs else ''} | {ratio} | {remark} |", flush=True)


def heading(title):
    print(
        f"\n### {title}\n\n| work | lrexp, s | fastest peer | peer, s | ratio | |\n|---|---:|---|---:|---:|---|",
        flush=True,
    )
