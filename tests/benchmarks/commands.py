"""Whole processes, from start to exit."""

import json
import shutil
import statistics
import subprocess
import tempfile
from itertools import islice

import numpy as np
from scipy import sparse

from tests.benchmarks import shapes, timing
from tests.benchmarks.timing import LREXP, SCRIPTS, process

# The faster of scikit-learn's two Newton solvers on each shape.
SOLVERS = {"text": "newton-cg", "onehot": "newton-cg", "dense": "newton-cholesky", "untuned": "newton-cg"}


def config(name, **keys):
    path = shapes.FOLDER / f"{name}.yaml"
    path.write_text(json.dumps(keys))
    return path


def our_sweep(shape, times, **more):
    rows = len(shapes.arrays(shape)[1])
    (shapes.FOLDER / "folds").write_text("".join(f"{row % 5}\n" for row in range(rows)))
    axes = {
        "C": [0.1, 1, 10],
        "selector": ["none", "chi2-counts", "weight-threshold"],
        "keep": ["1%", "5%", "20%", "50%"],
    }
    return process(
        LREXP,
        "run",
        config("sweep", data=str(shapes.libsvm_file(shape)), folds="folds", **axes, **more),
        "--format=json",
        times=times,
    )


def sweeps():
    timing.heading("The sweep: 5 folds, 3 values of C, 9 selections")
    ratios = []
    for shape, solver in SOLVERS.items():
        ours = our_sweep(shape, times=3)
        accuracies = [arm["accuracy"] for arm in json.loads(ours.output.read_text())]
        theirs = process(*SCRIPTS, "sweep", shapes.libsvm_file(shape), solver, times=1)
        apart = np.abs(np.subtract(accuracies, json.loads(theirs.output.read_text()))).max()
        allowed = 3 * 12 * sparse.csr_array(shapes.arrays(shape)[0]).nnz / 1e6 + 300
        remark = f"accuracies within {apart:.5f}; {ours.megabytes:.0f} MB of {allowed:.0f} allowed"
        timing.row(shape, ours.seconds, f"scikit-learn {solver}", theirs.seconds, remark)
        ratios.append(theirs.seconds / ours.seconds)
    print(f"\nGeometric mean of the first three: {statistics.geometric_mean(ratios[:3]):.1f}×")


def tuned():
    timing.heading("The sweep with `tune: [C]`")
    for shape in ("text", "onehot", "dense"):
        ours = our_sweep(shape, times=2, tune=["C"])
        accuracies = [arm["accuracy"] for arm in json.loads(ours.output.read_text())]
        theirs = process(*SCRIPTS, "tuned", shapes.libsvm_file(shape), SOLVERS[shape], times=1)
        apart = np.abs(np.subtract(accuracies, json.loads(theirs.output.read_text()))).max()
        timing.row(shape, ours.seconds, "scikit-learn", theirs.seconds, f"accuracies within {apart:.5f}")


def drafts():
    timing.heading("`init`'s draft, run")
    for name, separator in (("bank-additional.csv", ";"), ("adult-train.csv.gz", ",")):
        if file := shapes.public(name):
            (shapes.FOLDER / "draft.yaml").write_bytes(subprocess.check_output([LREXP, "init", file]))
            ours = process(LREXP, "run", "draft.yaml")
            repeats = json.loads((shapes.FOLDER / "results/draft/run.json").read_text())["datasets"][0]["repeats"]
            theirs = process(*SCRIPTS, "draft", file, separator, repeats, times=1)
            timing.row(name, ours.seconds, "scikit-learn", theirs.seconds)


def texts():
    timing.heading("Raw text to the table of selectors")
    axes = {"selector": ["none", "chi2-counts", "weight-threshold"], "keep": [100, 300, 1_000, 3_000], "repeats": 1}
    for file, tokens in ((shapes.public("hotel_reviews_zh.csv.gz"), "char"), (shapes.documents(), "word")):
        if file:
            ours = process(LREXP, "run", config("texts", data={"train": str(file), "label": "1", "text": "2"}, **axes))
            timing.row(
                file.name, ours.seconds, "scikit-learn", process(*SCRIPTS, "texts", file, tokens, times=1).seconds
            )


def scaling():
    small, large = our_sweep("text", times=2), our_sweep("text x10", times=1)
    print(
        f"\nThe sweep on ten times the rows of text ({shapes.libsvm_file('text x10').stat().st_size / 1e9:.1f} GB): "
        f"{large.seconds:.0f} s and {large.megabytes:.0f} MB, which is {large.seconds / small.seconds:.1f}× the time "
        f"and {large.megabytes / small.megabytes:.1f}× the memory."
    )


def against(work, ours, **peers):
    times = {
        name.replace("_", "-"): process(*command, times=2).seconds
        for name, command in peers.items()
        if shutil.which(command[0])
    }
    timing.row(work, ours.seconds, min(times, key=times.get), min(times.values()))


def commands():
    timing.heading("Other commands")
    if not shutil.which("liblinear-train"):
        print("| LIBLINEAR's programs are not installed (Debian: liblinear-tools), so they are left out | | | | | |")
    lrone = [LREXP, "run", shapes.ROOT / "configs/lrone.yaml"]
    timing.row(
        "`run configs/lrone.yaml`",
        process(*lrone, times=10).seconds,
        "scikit-learn",
        process(*SCRIPTS, "lrone", shapes.ROOT / "datasets/lrone", times=10).seconds,
    )
    for shape, solver in (("text", "newton-cg"), ("dense x2", "newton-cholesky")):
        file = shapes.libsvm_file(shape)
        with open(file) as lines:
            (shapes.FOLDER / "few").write_text("".join(islice(lines, 100)))
        fit = [LREXP, "run", config("fit", data={"train": str(file), "test": "few"})]
        train = ["liblinear-train", "-s", "0", "-B", "1", "-e", "1e-4", file, "liblinear.model"]
        size = f"{shape} ({file.stat().st_size / 1e6:.0f} MB)"
        against(
            f"file to model, {size}", process(*fit), scikit_learn=[*SCRIPTS, "fit", file, solver], liblinear_train=train
        )
        if shutil.which("liblinear-predict"):
            predict = ["liblinear-predict", "-b", "1", file, "liblinear.model", "predictions"]
            against(f"`predict`, {size}", process(LREXP, "predict", "results/fit", file), liblinear_predict=predict)
        against(
            f"`select`, {size}",
            process(LREXP, "select", "chi2-counts", file, "--keep=10%"),
            scikit_learn=[*SCRIPTS, "select", file],
        )
    with tempfile.TemporaryDirectory() as empty:
        timing.row(
            "file to model, dense x2, first run with compiling",
            process(*fit, times=1, env={"NUMBA_CACHE_DIR": empty}).seconds,
            "",
            0,
        )
    our_sweep("text", times=1)
    timing.row("`report` on the text sweep", process(LREXP, "report", "results/sweep", times=2).seconds, "", 0)
