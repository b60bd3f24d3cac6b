"""`lrexp show`, and what every command makes of a damaged folder."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import lrexp
from lrexp.errors import InputError
from lrexp.reporting import paper, terminal
from lrexp.reporting.summary import summary
from lrexp.storage import run_files
from tests.support import CONFIGS, ROOT, rows_of, synthetic, write, write_libsvm

LRTWO, FOLDER = CONFIGS / "lrtwo.yaml", Path("results/lrtwo")
needs_latex = pytest.mark.skipif(
    not shutil.which("pdflatex") or subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode,
    reason="there is no pdflatex with booktabs on PATH",
)


def test_show_prints_what_is_stored_and_changes_nothing(command):
    def state():
        return {path: path.stat().st_mtime_ns for path in Path("results").rglob("*")}

    result = lrexp.run(LRTWO)
    before = state()
    assert result.finding[0] in " ".join(command("show").stdout.split())
    assert [row["finding"] for row in json.loads(command("show", FOLDER, "--format=json").stdout)] == result.finding
    assert command("show", "ranks", "lrtwo", "--format=csv").stdout == (FOLDER / "ranks.csv").read_text()
    assert state() == before
    assert "did you mean 'coefficients'" in command("show", "coeficients", status=2).stderr
    assert "no rows of across" in command("show", "across", status=2).stderr
    assert "did you mean 'keep'" in command("show", "--rows=kep", status=2).stderr
    assert "two different keys" in command("show", "--rows=keep", "--columns=keep", status=2).stderr
    assert "no run here yet" in command("show", "--results=elsewhere", status=2).stderr


def test_a_pivot_averages_nothing(command):
    result = lrexp.run(LRTWO, {"C": [0.1, 1]})
    rows = rows_of(command("show", "--rows=keep", "--columns=selector", "--format=csv").stdout)
    assert [(row["keep"], row["C"]) for row in rows[:3]] == [("1", "0.1"), ("1", "1"), ("2", "0.1")] and len(rows) == 10
    for model in result.accuracy:
        name = "all features" if model["selector"] == "none" else model["selector"]
        own = [row for row in rows if float(row["C"]) == model["C"] and model["keep"] in (None, int(row["keep"]))]
        assert [float(row[name]) for row in own] == pytest.approx([model["accuracy"]] * (1 if model["keep"] else 5))


def test_a_pivot_keeps_counts_and_thresholds_apart(command):
    lrexp.run(LRTWO, {"selector": "weight-threshold", "keep": [1, 2], "threshold": [0.5, 1]})
    rows = rows_of(command("show", "--columns=keep", "--format=csv").stdout)
    assert [row["threshold"] for row in rows if row["keep 1"]] == [""] and len(rows) == 3


@pytest.mark.parametrize(("metric", "best"), [("accuracy", max), ("log_loss", min)])
def test_a_pivot_has_the_best_in_bold_and_marks_what_is_shown_worse(command, metric, best):
    result = lrexp.run(LRTWO, {"metric": metric, "selector": ["chi2-mass", "chi2-pearson"]})
    lines = command("show", "--rows=keep", "--format=markdown").stdout.splitlines()
    for line, pair in zip(lines[2:7], result.pairs.where({"key": "selector"}), strict=True):
        assert f"**{best(result.accuracy.where({'keep': pair['keep']})[metric]):.4f}**" in line
        assert ("\\*" in line) == (pair["p"] < 0.05)
    assert "\\*" in lines[2] and "worse than the best" in lines[-1]


@needs_latex
def test_latex_compiles_with_awkward_names(command):
    names = ["a_b&c", "100%#1", "[x]{y}~^", "含糖率é"]
    awkward = write("names", "\\end{tabular}\n*$<|>\nπ²\uffff\n")
    X, _ = synthetic(features=3)
    data = [
        {"train": write_libsvm(name, X, (X[:, i % 3] > 0).astype(int)), "names": awkward}
        for i, name in enumerate(names)
    ]
    lrexp.run({"name": "m", "data": data, "selector": ["chi2", "random"], "keep": [1, "50%"], "repeats": 1})
    options = (["--rows=data", "--columns=selector"], ["--columns=data"], ["coefficients"], ["finding"])
    tables = [command("show", *each, "--format=latex").stdout for each in options]
    for word in ("\\toprule", "\\textbf", "\\rlap{$^*$}", "含糖率"):
        assert word in tables[0]
    body = "\n".join(tables)
    write("t.tex", f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\\end{{document}}")
    compiled = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], capture_output=True, stdin=subprocess.DEVNULL)
    assert compiled.returncode == 0, compiled.stdout.decode(errors="replace")


DAMAGE = {
    "cut short": lambda text: text[: len(text) // 2],
    "empty": lambda text: "",
    "a list": lambda text: "[1]\n",
    "no keys": lambda text: '{"format_version": 2}\n',
    "a line lost": lambda text: "".join(text.splitlines(keepends=True)[:-1]),
}


@pytest.mark.parametrize("name", ["run.json", "details.json", "accuracy.csv", "ranks.csv"])
def test_a_damaged_file_gives_one_line(command, name):
    config = write("c.yaml", f"data: {write_libsvm('d', *synthetic())}\nrepeats: 1\n")
    command("run", config)
    file = Path("results/c", name)
    whole = file.read_text()
    for damage in DAMAGE.values():
        file.write_text(damage(whole))
        for arguments in [["report"], ["show"], *([["run", config]] if name == "run.json" else [])]:
            assert re.fullmatch(rf"\S*{file}: this file is damaged.*again\n", command(*arguments, status=2).stderr)
        if name == "run.json":
            assert command("compare", "chi2", "weights", status=2).stderr.count("\n") == 1
    if name != "run.json":
        command("run", config)
        assert file.read_text() == whole


def changed_copies(value):
    """With each key in turn left out, and with each value of another kind."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name: item for name, item in value.items() if name != key}
            yield from (value | {key: other} for other in (None, "x", [], *changed_copies(inner)))
    elif isinstance(value, list) and value:
        yield from ([other, *value[1:]] for other in (None, *changed_copies(value[0])))


@pytest.mark.parametrize("stored", [None, ROOT / "tests/stored/1/libsvm"], ids=["today", "format 1"])
def test_no_change_to_one_key_gives_a_traceback(stored):
    if stored:
        shutil.copytree(stored, FOLDER)
    else:
        lrexp.run(LRTWO, {"keep": 2, "selector": ["none", "chi2"]})
    refused = 0
    for file in (FOLDER / "run.json", FOLDER / "details.json"):
        whole = file.read_text()
        for changed in changed_copies(json.loads(whole)):
            file.write_text(json.dumps(changed))
            try:
                run_files.inputs_exist(run_files.read_record(FOLDER))
                result = run_files.read(FOLDER)
                terminal.run_view(result), paper.pivoted(result, [], None, "table"), summary(result)
            except InputError:
                refused += 1
        file.write_text(whole)
    assert refused > 100
