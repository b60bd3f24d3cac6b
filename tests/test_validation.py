"""Groups, time and shares of the rows. A score of our own shows which rows each fit is given."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from lrexp.evaluation.folds import GroupFolds, TimeFolds
from lrexp.evaluation.splitters import search_splits
from tests.support import read_csv, run, synthetic, write


def visits(rows=240):
    rng, (X, y) = np.random.default_rng(0), synthetic(rows, 4)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        y=y, patient=rng.integers(40, size=rows), day=rng.integers(60, size=rows)
    )
    frame.insert(0, "row", np.arange(1.0, rows + 1))
    return frame


def rows_seen(frame, data, **config):
    seen = []

    def watching(X, y):
        seen.append(frozenset(X[:, 0].astype(int) - 1))
        return np.arange(X.shape[1])

    result = run(data={"train": frame, "label": "y", **data}, selector=watching, **config)
    return set(seen), result


TUNED = {"folds": 3, "C": [0.1, 1], "tune": "C", "keep": 2}


def test_no_fit_has_part_of_a_group():
    frame = visits()
    seen, _ = rows_seen(frame, {"group": "patient"}, repeats=2, **TUNED)
    assert len(seen) == (2 * 3 + 1) * (1 + 3)
    assert all(frame.patient.isin(frame.patient[list(rows)]).sum() == len(rows) for rows in seen)


def test_every_fit_has_only_rows_before_those_that_it_lacks():
    frame = visits()
    seen, result = rows_seen(frame, {"time": "day"}, **TUNED)
    assert len(seen) > 4 and all((frame.day <= frame.day[list(rows)].max()).sum() == len(rows) for rows in seen)
    assert result.splits["rows"] == pytest.approx([60] * 3, abs=8)


def test_the_folds_of_a_search_follow_groups_and_time():
    frame, train = visits(), np.arange(30, 240)
    y, patient, day = (frame[name].to_numpy() for name in ("y", "patient", "day"))
    for own, out in search_splits(GroupFolds(y, ["0", "1"], 5, patient), train, (0,)):
        assert len(out) and not set(patient[train[own]]) & set(patient[train[out]])
    for own, out in search_splits(TimeFolds(y, ["0", "1"], 5, day, patient), train, (0,)):
        assert day[train[own]].max() < day[train[out]].min() and not set(patient[train[own]]) & set(patient[train[out]])


def test_changing_later_rows_changes_no_earlier_model():
    frame = visits().assign(
        ward=lambda frame: np.where(frame.a > 0, "x", "z"), b=lambda frame: frame.b.mask(frame.c > 1)
    )
    changed, is_late = frame.copy(), frame.day >= 52
    changed.loc[is_late, ["a", "b", "c", "ward", "y"]] = [1e4, -50, np.nan, "new", 1]
    config = TUNED | {"selector": ["none", "forward", "best-subset", "chi2"], "transform": ["standardize", "bins(3 a)"]}
    first, second = (run(data={"train": own, "label": "y", "time": "day"}, **config).splits for own in (frame, changed))
    for a, b in zip(first, second, strict=True):
        assert (a["log_loss"] == pytest.approx(b["log_loss"], abs=1e-5)) == (a["fold"] < 3)


def test_random_labels_of_repeated_patients_are_at_chance_straight_from_init(command):
    rng, patient = np.random.default_rng(0), np.arange(400) // 4
    frame = pd.DataFrame(rng.normal(size=(100, 60))[patient] + 0.1 * rng.normal(size=(400, 60))).add_prefix("x")
    frame.assign(patient_id=[f"P{p}" for p in patient], y=rng.permutation(100)[patient] % 2).to_csv(
        "d.csv", index=False
    )
    config = write("c.yaml", command("init", "d.csv", "--set=selector=[none, chi2]", "--set=repeats=1").stdout)
    assert "Nothing is recommended" in command("run", config).stdout
    assert float(read_csv("results/c/accuracy.csv")[0]["auc"]) == pytest.approx(0.5, abs=0.15)
    assert run(data={"train": "d.csv", "drop": "patient_id"}, metric="auc", repeats=1).accuracy[0]["auc"] > 0.8


def test_intervals_count_groups_and_not_their_rows():
    (X, y), widths = synthetic(100, 3), []
    for copies in (1, 8):
        frame = pd.DataFrame(X).add_prefix("x").assign(y=y, g=range(100)).loc[np.repeat(range(100), copies)]
        arm = run(data={"train": frame, "label": "y", "group": "g"}, C=1 / copies, metric="brier").accuracy[0]
        widths.append(arm["high"] - arm["low"])
    assert widths[1] == pytest.approx(widths[0], rel=0.05)


def test_shares_of_the_rows_are_nested_and_stratified():
    frame = visits()
    seen, result = rows_seen(frame, {"test": frame}, train_rows=["10%", 100, "100%"], keep=5)
    seen = sorted(seen, key=len)
    assert list(map(len, seen)) == [24, 100, 240] and all(a < b for a, b in pairwise(seen))
    assert all(abs(frame.y[list(rows)].sum() - frame.y.mean() * len(rows)) <= 1 for rows in seen)
    assert result.record["datasets"][0]["model"]["settings"]["train_rows"] == "100%"


def test_the_finding_says_when_the_better_criterion_changes_with_the_rows():
    X, y = synthetic(1000, 8)
    good, poor = -np.arange(8), np.arange(8)

    def early(X, y):
        return good if len(y) < 300 else poor

    def late(X, y):
        return poor if len(y) < 300 else good

    finding = run(data=(X, y), selector=[early, late], keep=4, train_rows=["100%", "20%"], repeats=1).finding[-1]
    assert (
        "the better criterion changes: at 20%, early beats late" in finding and "at 100%, late beats early" in finding
    )
