"""What a run ends with: the recommended columns, the saved model and its table of coefficients."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

import lrexp
from lrexp.experiment.tasks import FinalFit
from lrexp.results.words import p_value
from tests.support import CONFIGS, read_csv, rows_of, run, synthetic


def patients(rows=400, classes=2, gaps=False):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.normal(60, 12, rows).round(), "dose": rng.lognormal(3, 1, rows).round(1)})
    frame = frame.assign(noise=rng.normal(size=rows), ward=rng.choice(["a", "b", "c"], rows, p=[0.2, 0.5, 0.3]))
    z = (frame.age - 60) / 8 + 2 * (frame.ward == "a") + rng.logistic(size=rows)
    if gaps:
        frame = frame.mask(rng.random(frame.shape) < 0.1)
    return frame.assign(y=np.digitize(z, [1, -1][: classes - 1]) if classes else z)


def design(frame):
    """Against the commonest ward, under lrexp's names."""
    wards = {f"ward={ward}": (frame.ward == ward) * 1.0 for ward in "ac"}
    return frame[["age", "dose", "noise"]].assign(**wards, **{"(intercept)": 1.0})


def table_of(data, **config):
    return pd.DataFrame(run(data=data, folds=2, repeats=1, **config).coefficients.columns).set_index("feature")


@pytest.mark.parametrize("transform", ["none", "standardize", "minmax"])
@pytest.mark.parametrize("classes", [0, 2])
def test_coefficients_match_statsmodels(classes, transform):
    frame = patients(classes=classes)
    theirs = sm.Logit(frame.y, design(frame)).fit(disp=0) if classes else sm.OLS(frame.y, design(frame)).fit()
    ours = table_of(frame, transform=transform, **({"penalty": "none"} if classes else {"model": "least-squares"}))
    ours = ours.loc[theirs.params.index]
    np.testing.assert_allclose(ours[["weight", "std_error"]].T, [theirs.params, theirs.bse], rtol=1e-4, atol=1e-6)
    interval = theirs.conf_int()[:-1]
    np.testing.assert_allclose(
        ours[["low", "high"]][:-1], np.exp(interval) if classes else interval, rtol=1e-4, atol=1e-6
    )
    assert list(ours.reference.dropna()) == ["b", "b"] and ours.odds_ratio.notna().sum() == (5 if classes else 0)


def test_softmax_coefficients_match_statsmodels():
    frame = patients(classes=3)
    theirs, ours = sm.MNLogit(frame.y, design(frame)).fit(disp=0), table_of(frame, penalty="none")
    centring = np.kron((np.eye(3) - 1 / 3)[:, 1:], np.eye(6))  # theirs are against the first class, ours sum to 0
    ours = pd.concat([ours[ours["class"] == k].loc[theirs.params.index] for k in "012"])
    np.testing.assert_allclose(ours.weight, centring @ theirs.params.T.to_numpy().ravel(), rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(
        ours.std_error**2, np.diag(centring @ theirs.cov_params().to_numpy() @ centring.T), rtol=1e-4
    )


@pytest.mark.parametrize("classes", [0, 2])
def test_errors_by_group_match_statsmodels(classes):
    frame, groups = patients(classes=classes), np.arange(400) % 50
    model = (sm.Logit if classes else sm.OLS)(frame.y, design(frame))
    theirs = model.fit(disp=0, cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
    settings = {"penalty": "none"} if classes else {"model": "least-squares"}
    ours = table_of({"train": frame.assign(g=groups), "label": "y", "group": "g"}, **settings)
    np.testing.assert_allclose(ours.std_error[theirs.params.index], theirs.bse * np.sqrt(50 / 49), rtol=1e-4)


def by_hand(table, row):
    """As a reader of coefficients.csv would."""
    total = 0.0
    for line in table:
        feature, column = line["feature"], line["column"]
        cell = row.get(column)
        if feature == "(intercept)":
            value = 1
        elif line["if_missing"]:
            cell = float(line["if_missing"]) if pd.isna(cell) else cell
            value = eval(feature, {column: cell, "log1p": np.log1p})
        else:
            value = feature == f"{column}={'?' if pd.isna(cell) else cell}"
        total += value * float(line["weight"])
    return total


@pytest.mark.parametrize(
    "settings",
    [
        {"C": 0.05, "transform": "standardize"},
        {"transform": "standardize(numeric)", "reweight": "balanced", "penalty": "l1"},
        {"transform": "standardize(numeric) + bins(4 age)", "resample": "under", "bias": False},
        {"transform": "log1p(dose) + minmax", "selector": "chi2", "keep": 3},
        {"transform": "standardize", "selector": "weight-threshold", "keep": 3, "refit": False, "unit": "column"},
        {"model": "lda", "reweight": {1: 3}},
    ],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_row_scored_by_hand_gives_the_predicted_probability(command, settings, classes):
    (frame := patients(classes=classes, gaps=True)).to_csv("d.csv", index=False)
    lrexp.run({"data": "d.csv", "folds": 2, "repeats": 1, **settings}, jobs=1)
    table, predicted = read_csv("results/d/coefficients.csv"), rows_of(command("predict", "results/d", "d.csv").stdout)
    for row, theirs in zip(frame.to_dict("records")[:60], predicted):
        z = [by_hand([line for line in table if line.get("class", "1") == str(k)], row) for k in range(classes)]
        assert special.softmax(z) == pytest.approx([float(theirs[f"p({k})"]) for k in range(classes)], abs=1e-6)


def test_no_odds_ratio_is_per_standard_deviation():
    frame = patients()
    theirs = np.exp(sm.Logit(frame.y, design(frame)).fit(disp=0).params)
    ours = {row["feature"]: row["odds_ratio"] for row in run(data=frame, penalty="none", transform="standardize").ranks}
    assert ours == pytest.approx({**theirs[:-1], "ward=b": 1}, rel=1e-4)


def test_the_saved_model_is_the_answer_and_needs_only_its_columns(command):
    (frame := patients().assign(case=[f"{row:04}" for row in range(400)])).to_csv("d.csv", index=False)
    data = {"train": "d.csv", "label": "y", "id": "case"}
    result = lrexp.run(
        {"data": data, "unit": "column", "selector": ["none", "best-subset"], "keep": "auto", "metric": "auc"}
    )
    assert Path("results/d/kept.txt").read_text() == "age\nward\n" and lrexp.load("results/d").columns == [
        "age",
        "ward",
    ]
    assert result.finding[0] == "Keep 2 of 4 columns: age, ward." and "Every split" in result.finding[3]
    full, _, small, _ = result.accuracy
    figures = [small["auc"], small["low"], small["high"], full["auc"]]
    assert list(map(float, re.findall(r"\d\.\d+", result.finding[1])[:4])) == pytest.approx(figures, abs=5e-4)
    frame[["ward", "case", "age"]].to_csv("few.csv", index=False)
    predicted = command("predict", "results/d", "few.csv").stdout
    assert predicted == command("predict", "results/d", "d.csv").stdout
    assert [row["case"] for row in rows_of(predicted)] == list(frame.case)
    frame[["ward", "case"]].to_csv("few.csv", index=False)
    assert "'age'" in command("predict", "results/d", "few.csv", status=2).stderr


def saved_settings(result):
    return result.record["datasets"][0]["model"]["settings"]


def test_random_is_never_recommended_or_tuned_to():
    """All features are equally good, so a random few are as good as any."""
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    data = rng.normal(size=(200, 6)) + 6 * y[:, None], y
    result = run(data=data, selector=["none", "random"], keep=2)
    assert saved_settings(result)["selector"] == "none" and result.finding[0] == "Keep all 6 features."
    assert set(run(data=data, selector=["random", "none"], keep=2, tune="selector").splits["selector"]) == {"none"}
    alone = lrexp.run({"name": "m", "data": {"train": data, "test": data}, "selector": "random", "keep": 2})
    assert len(alone.splits) == 10 and alone.kept == [[]] and not Path("results/m/model.npz").exists()


SGD = {"sgd": {"epochs": 3, "min_gain": 1e-9}, "solver": ["sgd", "newton"], "penalty": "l2", "repeats": 1}


def test_a_fit_that_did_not_converge_is_never_tested_tuned_to_or_saved():
    data = synthetic()
    result = run(data=data, **SGD, selector=["none", "weight-threshold"], margin=1)
    assert result.accuracy["converged"] == ["no", "no", "yes", "yes"] and saved_settings(result)["solver"] == "newton"
    assert (
        result.accuracy["low"][:2] == [None, None]
        and result.accuracy["p"][:2] == [None, None]
        and not len(result.pairs)
    )
    assert result.accuracy[3]["p"] is not None and "2 models did not converge" in result.finding[-1]
    tuned = run(data=data, **SGD, tune="solver")
    assert set(tuned.splits["solver"]) == {"newton"} and "solver sgd" in tuned.finding[-1]
    alone = run(data=data, **SGD | {"solver": "sgd"})
    assert alone.pipelines == [None] and alone.finding[0].startswith("No model is saved")


def test_a_tie_in_tuning_goes_to_the_strongest_penalty_in_any_order():
    y = np.arange(100) % 2
    X = np.random.default_rng(0).normal(size=(100, 3)) + 9 * (y[:, None] - 0.5)
    for values in ([10, 1, 0.5], [0.5, 10, 1]):
        assert set(run(data=(X, y), repeats=1, C=values, tune="C").splits["C"]) == {0.5}


def test_tied_arms_give_one_answer_in_any_order():
    y = np.arange(100) % 2
    X = np.random.default_rng(0).normal(size=(100, 3)) + np.outer(y - 0.5, [12, 0, 0])
    found = [run(data=(X, y), selector=names, keep=1, C=[1, 9]) for names in (["chi2", "f-test"], ["f-test", "chi2"])]
    assert [(saved_settings(result)["C"], result.kept) for result in found] == [(1, [["0"]])] * 2
    assert found[0].finding[1].startswith("Chosen by chi2 and f-test alike, it gives accuracy 1.000")


def test_a_stated_gap_and_its_p_are_a_row_of_the_pairs_table():
    result = lrexp.run(CONFIGS / "lrtwo.yaml", results=None)
    wins = re.findall(r"(\S+) beats (\S+) .*?\(by (?:up to )?([\d.]+), (p . [\d.]+)\)", result.finding[-1])
    for a, b, gap, p in wins:
        shown = [pair for pair in result.pairs if {pair["a"], pair["b"]} == {a, b} and pair["p"] < 0.05]
        widest = max(shown, key=lambda pair: abs(pair["delta"]))
        assert (gap, p) == (f"{abs(widest['delta']):.3f}", p_value(widest["p"]))
    assert len(wins) == 2


def test_the_next_arm_is_saved_where_the_fit_on_all_rows_fails(monkeypatch):
    real = FinalFit.run

    def failing(task, material):
        final = real(task, material)
        final.predictor.model.converged = "no" if task.arm.selects else "yes"
        return final

    monkeypatch.setattr(FinalFit, "run", failing)
    result = run(data=synthetic(), selector=["none", "chi2"], margin=1, repeats=1)
    assert saved_settings(result)["selector"] == "none" and result.accuracy["converged"] == ["yes", "no"]
