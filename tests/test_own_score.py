"""The user's own `score(X, y)`."""

import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_selection import f_classif

import lrexp
from lrexp.experiment import runner
from lrexp.storage import run_files
from tests.support import column, read_csv, rows_of, run, synthetic, write, write_libsvm

SOURCE = """\
from pathlib import Path

from sklearn.feature_selection import f_classif

Path("imported").touch()


def score(X, y):
    Path("imported").touch()
    return f_classif(X, y)[0]
"""


@pytest.fixture
def config():
    write("study/mine.py", SOURCE)
    write_libsvm("study/d.svm", *synthetic(120))
    return write("study/c.yaml", "data: d.svm\nselector: [f-test, 'mine.py:score']\nkeep: 3\nrepeats: 1")


def test_by_file_module_and_callable(config, monkeypatch):
    monkeypatch.syspath_prepend(Path(write("lib/my_scores.py", SOURCE)).parent.resolve())
    scores = ["f-test", "study/mine.py:score", "my_scores:score", "sklearn.feature_selection:f_classif", f_classif]
    arms = lrexp.run(config, {"selector": scores}, results=None).accuracy
    del sys.modules["my_scores"]
    assert arms["selector"] == [*scores[:4], "f_classif"] and arms["log_loss"] == pytest.approx(
        arms["log_loss"][:1] * 5
    )


def test_in_compare_and_select(command, config):
    assert "exactly as f-test does" in command("compare", "study/mine.py:score", "f-test", config).stdout.replace(
        "\n", " "
    )
    assert "exactly as" in lrexp.compare(f_classif, "f-test", synthetic(), {"keep": 2}, results=None).finding[0]
    own, theirs = (
        command("select", name, "study/d.svm", "--keep=2").stdout for name in ("study/mine.py:score", "f-test")
    )
    assert own == theirs


def test_on_a_cluster(config):
    from distributed import LocalCluster

    scores = ["f-test", "study/mine.py:score", lambda X, y: f_classif(X, y)[0]]
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        where = {"results": None, "scheduler": cluster.scheduler_address}
        losses = lrexp.run(config, {"selector": scores}, **where).accuracy["log_loss"]
        write("study/mine.py", "def score(X, y):\n    return 1 / 0")
        with pytest.raises(lrexp.InputError, match="mine.py:2: .* ZeroDivisionError"):
            lrexp.run(config, **where)
    assert losses == pytest.approx(lrexp.run(config, {"selector": "f-test"}, results=None).accuracy["log_loss"] * 3)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def score(X, y):\n    return X.nothing", "mine.py:2: selector mine.py:score failed with AttributeError"),
        ("def score(X, y):\n    raise SystemExit(0)", "failed with SystemExit"),
        ("def score(X):\n    pass", "failed with TypeError"),
        ("def score(X, y)", "failed with SyntaxError"),
        ("import no_such_module", "mine.py:1: selector mine.py:score failed with ModuleNotFoundError"),
        ("def scores(X, y): pass", "no function 'score'; did you mean 'scores'"),
        ("def score(X, y): pass", "one number for each of 8 features, not a NoneType"),
        ("def score(X, y): return y", "one number for each of 8 features, not shape ("),
        ("def score(X, y): return ['a'] * 8", "one number for each of 8 features"),
        ("def score(X, y): return [float('nan')] * 8", "NaN for every feature"),
    ],
)
def test_a_fault_gets_one_line(command, config, source, message):
    write("study/mine.py", source)
    error = command("run", config, "--jobs=1", status=2).stderr
    assert message in error and error.count("\n") == 1


def test_it_cannot_change_the_data():
    def harmful(X, y):
        found = f_classif(X, y)[0]
        X[:], y[:] = 0, 0
        return found

    harmed, plain = (run(data=synthetic(), selector=score, repeats=1).accuracy for score in (harmful, "f-test"))
    assert harmed["log_loss"] == pytest.approx(plain["log_loss"])


def test_resume_notices_a_changed_source(config, monkeypatch, caplog):
    def stopped_run():
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(runner, "_WORTH_SAVING", 0)
            patch.setattr(run_files, "write", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
            lrexp.run(config)

    stopped_run()
    same = lrexp.run(config).accuracy["accuracy"]
    assert "resuming" in caplog.text and same[0] == same[1]
    stopped_run()
    write("study/mine.py", SOURCE.replace("return ", "return -"))
    assert lrexp.run(config).accuracy["accuracy"][1] < same[1] - 0.1


def test_code_that_a_stored_folder_names_is_never_run(command, config):
    command("run", config)
    assert len(set(column(read_csv("results/c/accuracy.csv"), "accuracy"))) == 1
    Path("imported").unlink()
    write("study/mine.py", SOURCE + "# changed, so that it would be run afresh")
    command("report")
    assert len(rows_of(command("predict", "results/c", "study/d.svm").stdout)) == 120
    assert np.isfinite(lrexp.load("results/c").predict_proba("study/d.svm")).all()
    command("compare", "chi2", "weights")
    assert not Path("imported").exists()
