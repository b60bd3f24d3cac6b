"""Wide, many-classed, damaged and oddly named input: early refusals, one-line errors and bounded memory."""

import json
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import lrexp
from lrexp import filters
from lrexp.data.spec import DataSpec
from lrexp.storage import model_file
from tests.support import CONFIGS, LREXP, ROOT, column, read_csv, rows_of, run, synthetic, write, write_libsvm


def table(rows=60, features=3, y=None, **more):
    X, classes = synthetic(rows, features)
    pd.DataFrame(X.round(3)).add_prefix("x").assign(**more, y=classes if y is None else y).to_csv("d.csv", index=False)
    return "d.csv"


def test_the_draft_of_a_wide_table_is_short_and_runs(command):
    draft = command("init", table(60, 20_000, kind=["a", "b", "c"] * 20)).stdout
    quickly = "--set=folds=2", "--set=repeats=1", "--set=keep=[1, 5]", "--format=csv"
    assert (
        len(draft) < 1500 and rows_of(command("run", write("c.yaml", draft), *quickly).stdout)[0]["columns"] == "20001"
    )


def test_a_draft_survives_dropping_columns(command):
    config = write("c.yaml", command("init", table(kind=["a", "b", "c"] * 20), "--set=repeats=1").stdout)
    for drop, left in (("x0", 3), ("[x0, x1, x2]", 1)):
        assert lrexp.run(config, [f"data.drop={drop}"], results=None).accuracy[0]["columns"] == left


def test_a_draft_keeps_its_path_as_typed_where_that_works():
    write_libsvm("data/d.svm", *synthetic(60))
    for config, path in (("c.yaml", "data/d.svm"), (write("other/c.yaml", ""), "../data/d.svm")):
        with open(config, "w") as file:
            subprocess.run([*LREXP, "init", "data/d.svm"], stdout=file, check=True)
        assert yaml.safe_load(Path(config).read_text())["data"]["train"] == path


def test_a_whole_number_that_counts_something_is_offered_as_a_regression(command):
    rings = np.random.default_rng(0).poisson(np.exp(2.2 + 0.3 * synthetic(2000, 3)[0][:, 0]))
    assert yaml.safe_load(command("init", table(2000, y=rings)).stdout)["model"] == "ridge"
    draft = command("init", table(600, y=np.arange(600) % 12)).stdout
    assert "model" not in yaml.safe_load(draft) and "--set model=ridge" in draft


def test_a_class_named_all_is_not_the_overall_rows():
    X, y = synthetic(classes=3)
    named, plain = (run(data=(X, np.array(names)[y]), repeats=1) for names in (["all", "b", "c"], ["a", "b", "c"]))
    assert len(set(named.ranks["class"])) == 4
    assert list(named.of_shown_fit(named.ranks, 0)["chi2"]) == list(plain.of_shown_fit(plain.ranks, 0)["chi2"])


def test_control_characters_reach_no_error_note_or_draft(command, caplog):
    odd = "a\x1b[31m\x07"
    data = table(y=[odd] * 3 + ["b"] * 57, **{odd: np.arange(60) % 7})
    shown = command("init", data).output + command("run", write("c.yaml", "data: d.csv")).output + caplog.text
    for setting in ("transform=log1p(nothing)", "reweight={z: 2}", "data.label=nothing", "always=a31m"):
        shown += command("run", "c.yaml", f"--set={setting}", status=2).output
    table(y=["new" + odd] * 60, **{odd: np.arange(60) % 7})
    shown += command("predict", "results/c", data).stderr
    assert "has only 3 rows" in shown and "never saw" in shown and not {"\x1b", "\x07"} & set(shown)


def test_predicting_a_thousand_classes_holds_few_rows_at_once():
    y = np.arange(4000) % 1000
    data = write_libsvm("d", np.random.default_rng(0).normal(size=(4000, 2)), y)
    pipeline = run(data={"train": data, "test": data}, model="lda").pipelines[0]
    write("many", Path(data).read_text() * 10)
    tracemalloc.start()
    try:
        rows = sum(map(len, filters.predict(pipeline, DataSpec("many"), filters.Scorecard(pipeline.classes), 1)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rows == 40_000 and peak < 8 * 1000 * rows / 4


def test_a_blank_label_costs_one_row_of_the_accuracy(command):
    command("run", write("c.yaml", f"data: {table()}"))
    frame = pd.read_csv("d.csv", dtype=str)
    frame.loc[7, "y"] = None
    predicted = command("predict", "results/c", input=frame.to_csv(index=False))
    right = sum(row["prediction"] == y for row, y in zip(rows_of(predicted.stdout), frame.y, strict=True))
    assert f"({right} of 59)" in predicted.stderr


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (60, "transform: log1p(x9)", "c.yaml:2: transform: log1p names 'x9', which is not a feature"),
        (60, "transform: log1p", "log1p takes values above -1"),
        (60, "transform: exp\ndata: {train: d.csv, test: test.csv}", "exp takes values up to 100"),
        (60, "selector: chi2\nalways: x9", "c.yaml:3: always names 'x9', which is not a feature"),
        (60, "transform: poly(6) + poly(6)", "above the limit"),
        (60, "folds: ids\nC: [1, 2]\ntune: C", "too few rows, groups or fold ids"),
        (60, "selector: forward\nfolds: ids", "too few rows, groups or fold ids"),
        (60, "selector: 'none.py:score'", "cannot be read"),
        (60, "resample: smote\ntrain_rows: 7", "smote needs"),
        (60, "repeats: 1001", "from 1 to 1000"),
        (10_000, f"folds: 10000\nC: {list(range(1, 20))}\ntune: C", "above the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_dry_run_refuses_what_the_run_would(command, rows, settings, message):
    write("ids", "0\n1\n" * 30)
    write("test.csv", "x0,x1,x2,y\n1,2,3,0\n1,2,300,1\n")
    data = f"data: {table(rows)}\n"
    config = write("c.yaml", settings if "data:" in settings else data + settings)
    for options in (["--dry-run"], []):
        assert message in command("run", config, *options, status=2).stderr


def test_a_damaged_model_is_refused_or_predicts_the_same(command):
    command("run", write("c.yaml", f"data: {table(kind=['a', 'b', 'c'] * 20)}\ntransform: standardize"))
    whole, right = Path("results/c/model.npz").read_bytes(), lrexp.load("results/c").predict_proba("d.csv")
    flipped = (
        whole[:at] + bytes([whole[at] ^ bits]) + whole[at + 1 :] for at in range(0, len(whole), 5) for bits in (12, 255)
    )
    for content in [b"", whole[:100], whole[:-30], *flipped]:
        try:
            model = lrexp.load(write("m.npz", content))
        except lrexp.InputError as error:
            assert str(error).startswith("m.npz: ")
        else:
            assert (model.predict_proba("d.csv") == right).all()


@pytest.mark.parametrize(
    "change", [lambda array: array[:-1], lambda array: array.astype(str), lambda array: array * 99]
)
def test_a_model_whose_parts_do_not_fit_is_refused(command, change):
    command("run", write("c.yaml", f"data: {table()}\ntransform: standardize(x0 x1)\nselector: chi2"))
    arrays = dict(np.load("results/c/model.npz"))
    features = json.loads(arrays["structure"].tobytes())["model"]["features"]["array"]
    np.savez("m.npz", **arrays | {features: change(arrays[features])})
    assert "not a whole lrexp model" in command("predict", "m.npz", "d.csv", status=2).stderr


@pytest.mark.parametrize("kind", ["libsvm", "table"])
def test_a_model_of_format_1_predicts_as_it_did_also_when_saved_again(command, kind):
    folder = ROOT / "tests/stored/1" / kind
    with open("again.npz", "wb") as file:
        model_file.save(model_file.load(folder), file)
    for model in (folder, "again.npz"):
        assert command("predict", model, folder / "rows.txt").stdout == (folder / "predictions.csv").read_text()


def test_smote_gives_the_same_on_any_number_of_threads():
    config = {"data": synthetic(features=15), "resample": "smote", "repeats": 1}
    one, two = (list(lrexp.run(config, results=None, jobs=jobs).splits) for jobs in (1, 2))
    assert one == two


def test_a_reader_that_leaves_early_costs_no_config_its_run():
    configs = [CONFIGS / f"{name}.yaml" for name in ("lrone", "counts", "watermelon")]
    with subprocess.Popen([*LREXP, "run", *configs], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.close()
    assert process.returncode == 0 and column(read_csv("results/watermelon/accuracy.csv"), "correct")[0] == 12
