import math

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, LeaveOneOut, PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lrexp
from lrexp.evaluation.metrics import METRICS
from lrexp.selectors.registry import SELECTORS
from tests.support import CONFIGS, dense, run, synthetic, write, write_libsvm


@pytest.fixture
def folded():
    X, y = synthetic(features=12)
    fold_of = np.arange(len(y)) % 4
    return X, y, fold_of, {"data": write_libsvm("d", X, y), "folds": write("f", "\n".join(map(str, fold_of)))}


def peer_pipeline(k=3, C=1):
    return make_pipeline(StandardScaler(), SelectKBest(f_classif, k=k), LogisticRegression(C=C, tol=1e-10))


def test_cross_validation_matches_scikit_learn(folded):
    X, y, fold_of, config = folded
    result = run(**config, transform="standardize", selector="f-test", keep=[3, "50%"], C=[0.01, 1])
    for arm in result.accuracy:
        peer = peer_pipeline(arm["features"], arm["C"])
        theirs = cross_val_score(peer, X, y, cv=PredefinedSplit(fold_of), scoring="neg_log_loss")
        assert result.splits.where({"arm": arm["arm"]})["log_loss"] == pytest.approx(-theirs, abs=1e-5)
    assert result.accuracy["features"] == [3, 6, 3, 6]


def test_tuning_matches_nested_grid_search(folded):
    X, y, fold_of, config = folded
    axes = {"keep": [1, 3, 8], "C": [0.03, 3]}
    result = run(**config, **axes, transform="standardize", selector="f-test", tune=list(axes), metric="log_loss")
    assert [(row["keep"], row["C"]) for row in result.accuracy] == [("tuned", "tuned")]
    assert result.accuracy[0]["fair"] == pytest.approx(result.accuracy[0]["log_loss"])  # nested, so already fair
    for fold, split in enumerate(result.splits):
        train, grid = fold_of != fold, {"selectkbest__k": axes["keep"], "logisticregression__C": axes["C"]}
        search = GridSearchCV(peer_pipeline(), grid, cv=PredefinedSplit(fold_of[train]), scoring="neg_log_loss")
        assert (split["C"], split["keep"]) == tuple(search.fit(X[train], y[train]).best_params_.values())
        assert split["log_loss"] == pytest.approx(-search.score(X[~train], y[~train]), abs=1e-5)


def test_a_tuned_selector_competes_with_none_at_every_keep(folded):
    result = run(**folded[3], selector=["none", "random"], keep=[1, 2], tune="selector")
    assert result.accuracy["keep"] == [1, 2] and set(result.splits["selector"]) == {"none"}


@pytest.mark.parametrize("tuning", [{}, {"tune": "C", "C": [0.1, 10], "folds": 3}], ids=["plain", "tuned"])
def test_no_selector_finds_anything_in_noise(tuning):
    rng = np.random.default_rng(0)
    data, names = (rng.normal(size=(100, 2000)), np.arange(100) % 2), [name for name in SELECTORS if name != "chi2"]
    names = [name for name in names if not (tuning and name == "backward")]  # it takes thousands of fits
    result = run(data=data, selector=names, keep=10, repeats=1, **tuning)
    # Three standard errors of 100 coin flips. Selecting on all rows first would score about 0.8.
    assert result.accuracy["accuracy"] == pytest.approx([0.5] * len(names), abs=0.15)


@pytest.mark.parametrize("resample", ["none", "over", "smote", "easy-ensemble"])
def test_held_out_rows_never_reach_a_fit(resample):
    """Each row has a feature of its own, so any trace of a held-out row would give it a weight."""
    y = (np.arange(60) % 3 == 0).astype(int)
    result = run(data=write_libsvm("d", np.eye(60), y), resample=resample, repeats=1)
    assert result.splits["features"] == [48] * 5 and len(result.ranks) == 60
    assert result.accuracy[0]["rows"] == 60 and result.accuracy[0]["auc"] == 0.5


def test_the_test_file_does_not_change_the_model():
    train = write("train.csv", "age,job,y\n" + "1,a,0\n,b,1\n3,?,1\n8,a,0\n" * 3)
    tests = write("a.csv", "age,job,y\n2,a,0\n,,1\n"), write("b.csv", "age,job,y\n1e6,new,1\n,b,0\n7e5,b,0\n")
    first, second = (
        run(data={"train": train, "test": test}, transform="standardize", selector="chi2") for test in tests
    )
    assert list(first.ranks) == list(second.ranks) and list(first.selected) == list(second.selected)


def test_folds_are_stratified_and_repeats_differ():
    X = synthetic(rows=100)[0]
    result = run(data=write_libsvm("d", X, (np.arange(100) < 20) * 1), C=1e-9, repeats=2)
    assert result.splits["correct"] == [16] * 10
    assert result.splits["auc"][:5] != result.splits["auc"][5:]


def test_baselines_pairs_and_selected(folded):
    result = run(**folded[3], selector=["none", "chi2", "weight-threshold"], keep=[2, 4], bias=[False, True])
    assert result.accuracy["baseline"] == [None, 1, 1, 1, 1, 1, 6, 6, 6, 6]
    accuracy = result.accuracy["accuracy"]
    for row in list(result.accuracy)[1:]:
        assert row["delta"] == pytest.approx(row["accuracy"] - accuracy[row["baseline"] - 1])
    assert sorted(result.pairs["key"]) == ["bias"] * 5 + ["keep"] * 4 + ["selector"] * 4
    for pair in result.pairs:
        assert pair["delta"] == pytest.approx(accuracy[pair["arm_a"] - 1] - accuracy[pair["arm_b"] - 1])
        assert pair["delta_low"] < pair["delta"] < pair["delta_high"]
    by_chi2 = result.selected.where({"selector": "chi2"})
    assert by_chi2["keep"] == [2, 2, 4, 4] and by_chi2["rank"].tolist() == [1, 2, 3, 4]
    assert len(result.selected) == 12 and by_chi2["share"][0] == 1


def test_the_finding_names_winners_but_not_among_ties():
    finding = " ".join(lrexp.run(CONFIGS / "lrtwo.yaml", results=None).finding)
    assert "chi2-pearson beats chi2-mass" in finding and "Corrected for being the pick of 16 models" in finding
    finding = " ".join(lrexp.run(CONFIGS / "lrone.yaml", results=None).finding)
    assert "Keep 2 of 10 features: 0, 3." in finding and "beats" not in finding
    assert "chi2, weight-threshold and centered-weight alike, they give" in finding and "with bias" not in finding
    assert "Keep all 10 features" in lrexp.run(CONFIGS / "lrone.yaml", {"keep": 1}, results=None).finding[0]
    assert "min-risk beats argmax" in lrexp.run(CONFIGS / "costs.yaml", results=None).finding[-1]


def test_a_threshold_that_keeps_nothing_predicts_the_larger_class(folded):
    arm = run(**folded[3], selector="weight-threshold", threshold=100).accuracy[0]
    assert arm["features"] == 0 and arm["auc"] == 0.5


RANDOM_AXES = {
    "transform": [
        "none",
        "standardize",
        "minmax + exp + log1p",
        "maxabs + exp",
        "binarize",
        "bins(3)",
        "poly(2 1 2)",
        "interactions",
    ],
    "selector": ["none", *SELECTORS],
    "keep": [1, 3, "50%", 100, "auto"],
    "train_rows": ["100%", "80%", 70],
    "ngrams": [1, 2],
    "terms": ["presence", "counts", "tf-idf"],
    "min_rows": [1, 3],
    "threshold": [0.05, 50],
    "refit": [True, False],
    "chi2": ["pearson", "mass", "counts"],
    "combine": ["max", "mean"],
    "kernel": ["linear", "rbf", "polynomial"],
    "gamma": ["scale", 0.1],
    "alpha": [0.01, 100],
    "solver": ["newton", "sgd"],
    "penalty": ["l2", "l1", "none"],
    "C": [0.001, 1, 1000],
    "bias": [True, False],
    "reweight": ["none", "balanced", {1: 3}],
    "resample": ["none", "under", "over", "smote", "easy-ensemble"],
    "decision": ["argmax", "rescale", "min-risk"],
    "multiclass": ["softmax", "ovr", "ovo", "ecoc"],
    "target": ["none", "log1p"],
}


def random_table(rng, X, y):
    rows, data = len(y), {"label": "y"}
    frame = pd.DataFrame(X, columns=list("12345")).assign(y=y, kind=rng.choice(["a", "b", "c", None], rows))
    frame.loc[rng.random(rows) < 0.1, "3"] = np.nan
    roles = {
        "group": rng.integers(40, size=rows),
        "time": pd.Series(y).groupby(y).rank(method="first", pct=True) if y.dtype.kind == "i" else range(rows),
        "text": [" ".join(rng.choice(["red", "green", "blue", "tall", "small"], 3)) for _ in range(rows)],
    }
    for role in (role for role in roles if rng.random() < 0.3 and not (role == "time" and "group" in data)):
        frame[role], data[role] = roles[role], role
    return data | {"train": frame}


def random_config(seed):
    rng = np.random.default_rng(seed)

    def some(values):
        return [values[i] for i in rng.permutation(len(values))[: 1 + (rng.random() < 0.25)]]

    classes = int(rng.choice([0, 2, 2, 3]))
    X, y = synthetic(120, 5, 0, rng.choice([1, 0.3]), seed)
    y = np.argsort(np.argsort(y)) ** 2 * classes // 120**2 if classes else np.exp(y / 3)
    config = {key: some(values) for key, values in RANDOM_AXES.items() if rng.random() < 0.6}
    config["model"] = some(["logistic", "logistic", "lda", "kernel-lda"] if classes else ["ridge", "least-squares"])
    config["metric"] = some([name for name, metric in METRICS.items() if metric.for_classes == bool(classes)])[0]
    config["tune"] = [
        key
        for key, value in config.items()
        if isinstance(value, list) and len(set(map(str, value))) > 1 and rng.random() < 0.2
    ]
    data = {"train": write_libsvm("d", X, y)} if rng.random() < 0.4 else random_table(rng, dense(X), y)
    config["data"] = data | ({"test": data["train"]} if rng.random() < 0.4 else {})
    if "time" in data:  # an early period has too few rows for SMOTE, or for folds within it
        config |= {"resample": some(["none", "over"]), "tune": []}
    config |= {"unit": some(["feature", "column"])[0], "always": some([None, None, "1", ["1", "2"]])[0]}
    return config | {
        "repeats": some([1, 2])[0],
        "folds": 3,
        "costs": {1: {0: 4}},
        "seed": seed,
        "sgd": {"epochs": 5, "shuffle": seed % 2 == 0},
    }


@pytest.mark.parametrize("seed", range(80))
def test_random_configs_give_finite_results(seed):
    config, result = random_config(seed), None
    for attempt in (config, config | {"selector": "f-test", "refit": True, "solver": "newton", "tune": []}):
        try:
            result = lrexp.run(attempt, jobs=1)
            break
        except lrexp.InputError as error:
            assert "; choose another" in str(error)  # every arm of the draw was meaningless
    for row in result.accuracy:
        interval = ["low", "high"] if row["converged"] != "no" else []
        assert all(math.isfinite(row[name]) for name in (config["metric"], "features", *interval))
    for table in (result.accuracy, result.pairs, result.ranks, result.splits):
        assert all(math.isfinite(cell) for row in table for cell in row.values() if isinstance(cell, float))


@pytest.mark.parametrize("positives", [2, 3])
def test_a_few_rare_rows_give_wide_intervals_and_no_advice(positives):
    for seed in range(10):
        X, y = np.random.default_rng(seed).normal(size=(200, 4)), (np.arange(200) < positives) * 1
        settings = {"metric": "balanced_accuracy", "reweight": "balanced", "selector": ["none", "chi2"], "repeats": 3}
        result = run(data=write_libsvm("d", X, y), folds=positives, **settings)
        assert result.accuracy[0]["low"] <= 0.5 and "constant guess" in result.finding[0]


def test_leave_one_out_pools_its_rows_and_gives_no_metric_that_needs_two():
    X, y = synthetic(rows=30)
    arm, theirs = (
        run(data=(X, y), folds=30).accuracy[0],
        cross_val_predict(LogisticRegression(), X, y, cv=LeaveOneOut()),
    )
    assert (
        arm["accuracy"] == arm["correct"] / 30
        and arm["f1"] == pytest.approx(f1_score(y, theirs))
        and arm["auc"] is None
    )
    with pytest.raises(lrexp.InputError, match="auc is undefined"):
        run(data=(X, y), folds=30, metric="auc")


def test_tuning_keep_leaves_thresholds_as_arms(folded):
    arms = run(
        **folded[3], selector="weight-threshold", keep=[1, 2], threshold=[0.1, 100], tune="keep", resample="smote"
    ).accuracy
    assert list(zip(arms["keep"], arms["threshold"])) == [("tuned", None), (None, 0.1), (None, 100)]
