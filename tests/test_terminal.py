import re
import subprocess
from pathlib import Path

import pytest

import lrexp
from lrexp.reporting import terminal
from tests.support import CONFIGS, LREXP, synthetic, write, write_libsvm


@pytest.fixture(autouse=True)
def hundred_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")


def flowing(text):
    return " ".join(text.split())


def test_a_drafted_run_fits_a_screen_and_marks_the_saved_model(command):
    X, y = synthetic(rows=400, features=150)
    rows = (",".join(map(str, [*row, "" if i < 3 else "ab"[k]])) for i, (row, k) in enumerate(zip(X.round(3), y)))
    data = write("d.csv", "\n".join([",".join([*(f"x{j}" for j in range(150)), "y"]), *rows]))
    config = write("d.yaml", command("init", data, "--label=y").stdout)
    result = lrexp.run(config, {"repeats": 1, "selector": ["none", "chi2", "f-test", "weight-threshold"]})
    view = terminal.run_view(result)
    assert len(result.accuracy) > 50 and len(view.splitlines()) <= 34 and max(map(len, view.splitlines())) <= 100
    assert "397 rows (3 more left out for lack of a label), 150 columns" in view and "features" not in view
    saved = result.accuracy[result.record["datasets"][0]["model"]["arm"] - 1]
    assert re.search(rf"(?m)^ +{saved['keep']} .*→ \*?{saved['auc']:.4f}", view)
    assert flowing(view).endswith(" ".join(f"- {sentence}" for sentence in result.finding))
    assert not re.search(r"\barms?\b|Holm", view + Path("results/d/summary.md").read_text())


@pytest.mark.parametrize(("key", "words"), [("group", "rows of one who stay"), ("time", "later ones, by who")])
def test_the_heading_names_the_group_or_time(key, words):
    X, y = synthetic(features=1)
    write("d.csv", "who,x,y\n" + "".join(f"{i // 3},{x},{k}\n" for i, ((x,), k) in enumerate(zip(X, y))))
    result = lrexp.run({"data": {"train": "d.csv", "label": "y", key: "who"}, "repeats": 1}, results=None)
    assert words in flowing(terminal.run_view(result))


def test_compare_leads_with_the_comparison_and_folds_equal_selectors(command):
    view = command("compare", "chi2", "weights", CONFIGS / "lrone.yaml").stdout
    assert view.index("Spearman") < view.lower().index("criterion") < view.index("11355.8") < view.index("Keep 2 of")
    assert "chi2, weight-threshold and centered-weight score the same" in flowing(view)
    assert view.count("0.7742") == 1 and len(view.splitlines()) <= 45


def test_several_data_sets_give_one_table_and_end_with_the_verdict():
    data = [write_libsvm(f"set{seed}", *synthetic(seed=seed)) for seed in range(5)]
    result = lrexp.run({"name": "m", "data": data, "selector": ["chi2", "random"], "keep": [1, 2, 4], "repeats": 1})
    view, best = terminal.run_view(result), result.across[0]
    own = result.accuracy.where({"data": "set3", "selector": best["selector"], "keep": best["keep"]})[0]
    assert re.search(rf"(?m)^set3 +{own['accuracy']:.4f} ", view) and view.count("set3") == 1
    assert flowing(view).endswith(result.record["across"]["finding"][-1]) and len(view.splitlines()) <= 36


def test_a_reader_that_has_had_enough_stops_no_run():
    data = write_libsvm("d", *synthetic())
    configs = [write(f"{name}.yaml", f"data: {data}\nrepeats: 1\n") for name in "abc"]
    with subprocess.Popen([*LREXP, "run", *configs], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
        assert process.wait() == 0
    assert all(Path("results", name, "run.json").exists() for name in "abc")
