import csv
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import yaml
from pyarrow import parquet
from sklearn.datasets import load_svmlight_file
from sklearn.feature_selection import SelectKBest, chi2

import lrexp
from lrexp.data import source
from lrexp.storage import model_file
from tests.support import CONFIGS, DATASETS, LREXP, column, dense, read_csv, rows_of, synthetic, write, write_libsvm

LRONE = CONFIGS / "lrone.yaml"


def test_help_imports_no_numpy():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lrexp", "--help"], capture_output=True, text=True
    )
    assert "compare" in shown.stdout and "click" in shown.stderr and "numpy" not in shown.stderr


def test_the_first_run_imports_nothing_heavy_and_fits_a_screen():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lrexp", "run", LRONE], capture_output=True, text=True
    )
    assert not re.search(r"scipy|numba|pyarrow|matplotlib|sklearn", shown.stderr)
    assert "synthetic" in shown.stdout and len(shown.stdout.splitlines()) <= 30


def test_every_shipped_config_runs(command):
    files = sorted(CONFIGS.glob("*.yaml"))
    rows = rows_of(command("run", *files, "--format=csv").stdout)
    assert {row["name"] for row in rows} == {file.stem for file in files}


def test_formats_print_one_table_and_python_returns_it(command):
    out = {
        format: command("run", LRONE, "--format", format).stdout
        for format in ("csv", "tsv", "json", "markdown", "latex")
    }
    assert out["csv"] == Path("results/lrone/accuracy.csv").read_text() == out["tsv"].replace("\t", ",")
    for theirs, ours in zip(json.loads(out["json"]), lrexp.run(LRONE).accuracy, strict=True):
        assert theirs == pytest.approx(ours)
    assert len(out["markdown"].splitlines()) == 30 and all(line[0] == "|" for line in out["markdown"].splitlines())
    assert out["latex"].startswith("\\begin{tabular}") and out["latex"].count("\\\\\n") == 29


def test_bare_compare_finds_its_source(command, caplog):
    assert "no earlier run" in command("compare", "chi2", "weights", status=2).stderr
    for name in ("configs", "datasets/lrone"):
        shutil.copytree(CONFIGS.parent / name, name)
    first = command("compare", "chi2", "weights").stdout
    assert "using configs/lrone.yaml" in caplog.text and "|w - mean(w)|" in first and "Spearman" in first
    command("run", "configs/lrone.yaml")
    command("run", CONFIGS / "counts.yaml")  # later, but chi-square cannot use it
    assert command("compare", "chi2", "weights").stdout == first
    assert "results/lrone" in caplog.text and Path("results/lrone.chi2-vs-weights/ranks.csv").exists()


def test_compare_takes_any_two_and_a_data_file(command):
    X, y = synthetic(features=30)
    view = command("compare", "forward", "l1", write_libsvm("d.svm", X, y), "--top=3", "--set=keep=3").stdout
    assert "forward rank" in view and "top 3 of 30" in view
    assert ("forward", "l1") in {(row["a"], row["b"]) for row in read_csv("results/d.forward-vs-l1/agreement.csv")}
    assert "did you mean 'weights'" in command("compare", "chi2", "wieghts", "d.svm", status=2).stderr


def test_weights_on_mixed_scales_add_the_scaled_score():
    X, y = synthetic()
    mixed = lrexp.compare("chi2", "weights", {"data": write_libsvm("d", X * 10.0 ** np.arange(8), y)}, results=None)
    assert "scaled-weight" in mixed.accuracy["selector"] and "ranges differ" in mixed.finding[1]
    assert "scaled-weight" not in lrexp.compare("chi2", "weights", "d").accuracy["selector"]  # which standardises


def test_a_config_may_replace_the_comparison_of_its_bare_data_file(command):
    command("compare", "chi2", "weights", write_libsvm("d.svm", *synthetic()))
    command("compare", "chi2", "weights", write("d.yaml", "data: d.svm"))
    assert "holds the results of d.yaml" in command("compare", "chi2", "weights", "d.svm", status=2).stderr


def test_data_from_standard_input_and_a_closed_pipe():
    rows = (DATASETS / "lrthree/train.txt").read_bytes()
    subprocess.run([*LREXP, "run", LRONE, "--set=data=-", "--set=keep=1"], input=rows, check=True, capture_output=True)
    write("many", rows * 10)
    with subprocess.Popen(
        [*LREXP, "predict", "results/lrone", "many"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as reader:
        assert reader.stdout.readline().startswith(b"prediction,p(0),")
        reader.stdout.close()
        assert (reader.stderr.read(), reader.wait()) == (b"", 0)


def customers(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    income, job = rng.lognormal(10, 1, rows).round(), rng.choice(["admin", "cook", "pilot", ""], rows)
    bought = np.log(income) + (job == "pilot") + 0.5 * rng.normal(size=rows) > 11.7
    ages = np.where(rng.random(rows) < 0.1, "", rng.integers(20, 70, rows).astype(str))
    cells = zip(range(rows), np.where(bought, "yes", "no"), (f"name {i}x" for i in range(rows)), ages, income, job)
    return "id,bought,name,age,net income,job\n" + "".join(",".join(map(str, row)) + "\n" for row in cells)


def test_init_drafts_a_config_that_runs(command):
    draft = command("init", write("shop.csv", customers()), "--label=bought").stdout
    settings = yaml.safe_load(draft)
    assert settings["data"]["drop"] == ["id", "name"] and settings["metric"] == "auc" and "reweight" not in settings
    assert settings["transform"] == "standardize(numeric)" and "200 rows" in draft and "Classes: no (" in draft
    rows = rows_of(command("run", write("shop.yaml", draft), "--format=csv").stdout)
    assert float(rows[0]["auc"]) > 0.9


def test_select_keeps_the_files_own_text(command):
    text = "# title\n+1 qid:7 2:0.50 10:1 30:1e0 # a\n-1 2:0.50 20:2\n+1 10:1 30:3\n-1 2:1\n"
    kept = command("select", "chi2", "--keep=2", input=text).stdout
    assert kept == "# title\n+1 qid:7 10:1 30:1e0 # a\n-1\n+1 10:1 30:3\n-1\n"
    kept = command("select", "weight-threshold", DATASETS / "lrone/train.txt", "--keep=20%").stdout
    assert {id for line in kept.splitlines() for id in line.split()[1:]} == {"0", "3"}


def test_select_output_reads_as_the_same_columns(command):
    X, y = synthetic(features=12)
    write("kept", command("select", "f-test", write_libsvm("d", X, y), "--keep=4").stdout)
    kept = dense(load_svmlight_file("kept", n_features=12)[0])
    assert kept.any(axis=0).sum() == 4 and (kept == X * kept.any(axis=0)).all()


def test_select_counts_the_values_as_they_are(command):
    X, y = synthetic(features=12)
    X = np.exp(X) * 10.0 ** (np.arange(12) % 4)
    write("kept", command("select", "chi2-counts", write_libsvm("d", X, y), "--keep=4").stdout)
    kept = dense(load_svmlight_file("kept", n_features=12, zero_based=False)[0]).any(axis=0)
    assert (kept == SelectKBest(chi2, k=4).fit(X, y).get_support()).all()


def test_select_keeps_whole_columns_of_a_table(command):
    text = customers().replace(",", ";")
    kept = command("select", "f-test", write("d.csv", text), "--keep=2", "--label=bought").stdout
    assert kept.splitlines() == [";".join(line.split(";")[i] for i in (1, 4, 5)) for line in text.splitlines()]
    parquet.write_table(pa.table({"a": [1, 2, 1, 2], "b": [0.5, 0.5, 2, 2], "y": [0, 0, 1, 1]}), "d.parquet")
    kept = command("select", "chi2", "d.parquet", "--keep=1").stdout_bytes
    assert parquet.read_table(io.BytesIO(kept)).to_pydict() == {"b": [0.5, 0.5, 2, 2], "y": [0, 0, 1, 1]}


@pytest.mark.parametrize(
    "settings",
    [
        {
            "transform": 'log1p("net income") + bins(3 age) + interactions + standardize',
            "selector": "l1",
            "keep": [2, 9],
        },
        {"transform": "standardize", "model": "kernel-lda", "selector": "chi2", "decision": "rescale"},
    ],
)
def test_predict_repeats_the_run(command, monkeypatch, settings):
    data = {"train": write("a.csv", customers()), "test": write("b.csv", customers(300, 1)), "label": "bought"}
    result = lrexp.run({"name": "m", "data": data | {"drop": ["id", "name"]}, **settings})
    best = result.accuracy[result.record["datasets"][0]["model"]["arm"] - 1]
    monkeypatch.setattr(source, "BLOCK_BYTES", 2000)
    predicted = command("predict", "results/m/model.npz", "b.csv")
    rows, truth = rows_of(predicted.stdout), [row["bought"] for row in read_csv("b.csv")]
    assert f"({best['correct']} of 300)" in predicted.stderr
    assert np.mean([-np.log(float(row[f"p({y})"])) for row, y in zip(rows, truth)]) == pytest.approx(best["log_loss"])
    unlabelled = "".join("\t".join(line.split(",")[:2:-1]) + "\n" for line in customers(300, 1).splitlines())
    again = command("predict", "results/m", input=unlabelled)
    assert (again.stdout, again.stderr) == (predicted.stdout, "")


def test_the_model_of_a_cross_validation_is_fitted_on_all_rows(command):
    X, y = synthetic(classes=3, density=0.3)
    config = {"name": "m", "data": write_libsvm("d", X, y), "selector": "weight-threshold", "keep": 3}
    lrexp.run(config)
    saved = model_file.load(Path("results/m/model.npz")).predictor
    direct = lrexp.run(config, {"data.test": "d"}, results=None).pipelines[0].predictor
    np.testing.assert_allclose(saved.model.coefficients, direct.model.coefficients, atol=1e-6)
    unlabelled = re.sub(r"(?m)^\d ", "99:1 ", Path("d").read_text())
    assert command("predict", "results/m", input=unlabelled).stdout == command("predict", "results/m", "d").stdout
    assert "not a whole lrexp model" in command("predict", "d", "d", status=2).stderr


def test_predict_real_targets(command):
    rmse = column(rows_of(command("run", CONFIGS / "counts.yaml", "--format=csv").stdout), "rmse")[1]
    assert command("predict", "results/counts", DATASETS / "counts/test.csv").stderr == f"rmse {rmse:.6g} on 250 rows\n"


NAMES = ["=1+1", "<b>x</b>", "a|b", "$x_1$", "含糖率", "@cmd\x1b[31m"]


def test_names_and_labels_stay_text(command):
    X, y = synthetic(features=len(NAMES), classes=3)
    with open("d.csv", "w", newline="") as file:
        csv.writer(file).writerows([[*NAMES, "y"], *([*row, ["=1+1", "<b>x</b>", "-1"][k]] for row, k in zip(X, y))])
    out = {
        f: command("compare", "chi2", "weights", "d.csv", "--format", f).stdout
        for f in ("csv", "json", "markdown", "latex", "table")
    }
    rows = rows_of(out["csv"])
    assert [row["feature"] for row in rows[:6]] == ["'=1+1", *NAMES[1:5], "'" + NAMES[5]]
    assert {row["class"] for row in rows} == {"all", "-1", "'=1+1", "<b>x</b>"} and min(column(rows, "weight")) < 0
    assert [row["feature"] for row in json.loads(out["json"])[:6]] == NAMES
    assert "\x1b" not in out["table"]
    folder = Path("results/d.chi2-vs-weights")
    for text in (out["markdown"], (folder / "summary.md").read_text()):
        assert all(escaped in text for escaped in (r"\<b\>x\</b\>", r"a\|b", r"\$x_1\$"))
    assert r"\$x\_1\$" in out["latex"] and r"a\textbar{}b" in out["latex"]
    predicted = command("predict", folder, "d.csv").stdout
    assert {row["prediction"] for row in rows_of(predicted)} == {"-1", "'=1+1", "<b>x</b>"}
    page = Path(command("report").stdout.strip()).read_text()
    assert "<b>" not in page and "&lt;b&gt;x&lt;/b&gt;" in page and "<td>=1+1</td>" in page
    figure = (folder / "figures/weights.svg").read_text()
    assert all(f">{text}</text>" in figure for text in ("$x_1$", "&lt;b&gt;x&lt;/b&gt;", "=1+1"))
