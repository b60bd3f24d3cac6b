"""Fits to 1e-6 of the optimum, beside every peer solver.

Each peer runs in a process of its own, at ever tighter tolerances, and counts with the first that
is close enough. It is stopped once it is slower than the best peer so far. Converting the data
to a peer's own format, and compiling, are not timed.
"""

import json
import os
import select
import subprocess
import sys

import numpy as np
from threadpoolctl import threadpool_limits

from lrexp.engine import newton
from lrexp.engine.batch import solve_together
from lrexp.engine.l1 import L1Path
from lrexp.engine.losses import for_classes
from lrexp.engine.problem import Member, Problem
from tests.benchmarks import shapes, timing
from tests.benchmarks.peers import objectives, peers, strengths

PATIENCE = 30  # seconds for one attempt of the first peer


def time_peer(shape, penalty, peer, optimum, limit):
    """Seconds and relative gap, or None."""
    path = {"PYTHONPATH": str(shapes.FOLDER / "multicore")} if "multicore" in peer else {}
    python = shapes.FOLDER / "adelie/bin/python" if "adelie" in peer else sys.executable
    command = [python, "-m", "tests.benchmarks.peers", shape, penalty, peer]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, env=os.environ | path, cwd=shapes.ROOT) as child:
        try:
            while child.stdout.readline() and select.select([child.stdout], [], [], limit + 0.8)[0]:
                seconds, found = json.loads(child.stdout.readline() or "[1e9, 0]")
                if seconds > limit:
                    break
                if (gap := np.max(found / optimum) - 1) <= 1e-6:
                    return seconds, gap
        finally:
            child.kill()
    return None


def compare(shape, penalty):
    X, y = shapes.arrays(shape)
    values = strengths(X, y, penalty)

    def ours(exact=False):
        problem = Problem(X, for_classes(y, np.ones(len(y)), y.max() + 1), True)
        if penalty == "l1":
            path = L1Path(problem)
            return [path.solve(strength, 1e-10 if exact else None).coefficients for strength in values]
        found = solve_together(X, [Member(problem.loss, True, values[0])])[0].coefficients
        return [newton.minimise(problem, values[0], found, 1e-10).coefficients if exact else found]

    with threadpool_limits(1):
        optimum = objectives(X, y, penalty, ours(exact=True))
        seconds, path = timing.call(ours)
    best, name, their_gap = PATIENCE, f"none within {PATIENCE} s", None
    for peer in peers(X, y, penalty):
        if found := time_peer(shape, penalty, peer, optimum, best):
            (best, their_gap), name = found, peer.replace("_", "-")
    gaps = f"gap {np.max(objectives(X, y, penalty, path) / optimum) - 1:.0e}"
    timing.row(
        shape, seconds, name, their_gap is not None and best, gaps + (f", peer {their_gap:.0e}" if their_gap else "")
    )


def fits():
    timing.heading("One l2 or softmax fit")
    for shape in shapes.available("text", "onehot", "dense", "a9a", "wide", "20 classes", "untuned"):
        compare(shape, "l2")


def paths():
    timing.heading("An L1 path of 20 values")
    for shape in shapes.available("text", "onehot", "dense", "a9a", "wide", "untuned"):
        compare(shape, "l1")
    timing.heading("One L1 fit")
    compare("20 classes", "l1")
