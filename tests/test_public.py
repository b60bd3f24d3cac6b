"""Other people's data, against values that were computed without lrexp."""

import numpy as np
import pytest

import lrexp
from tests.support import column, load, read_csv, rows_of, run, write

# With the least that the model on all features must score.
FILES = [
    ("a9a", [], "auc", 0.89),
    ("a9a.t", [], "auc", 0.89),
    ("adult-test.csv.gz", [], "auc", 0.89),
    ("adult-train.csv.gz", [], "auc", 0.89),
    ("agaricus.txt.test", [], "auc", 0.99),
    ("agaricus.txt.train", [], "auc", 0.99),
    ("ames.csv.gz", ["--label=price"], "r2", 0.8),
    ("attrition.csv.gz", ["--label=Attrition"], "auc", 0.8),
    ("bank-additional.csv", [], "auc", 0.9),
    ("credit.csv.gz", ["--label=Status"], "auc", 0.8),
    ("default.csv.gz", ["--label=default"], "auc", 0.94),
    ("dna.scale", [], "accuracy", 0.88),
    ("dna.scale.t", [], "accuracy", 0.88),
    *(
        (f"forman/{name}.arff.gz", [], "accuracy", 0.65)
        for name in ("oh0", "oh5", "oh10", "oh15", "tr11", "tr12", "tr23")
    ),
    ("german.csv.gz", [], "auc", 0.75),
    ("heart_scale", [], "auc", 0.85),
    ("hotel_reviews_zh.csv.gz", [], "auc", 0.9),
    ("housing_scale", [], "r2", 0.65),
    ("ionosphere.csv.gz", [], "auc", 0.85),
    ("lymphoma.svm.xz", [], "balanced_accuracy", 0.5),
    ("mammography.csv", [], "auc", 0.9),
    ("mq2008_test.qid.txt", [], "balanced_accuracy", 0.34),
    ("oil-spill.csv.gz", [], "auc", 0.8),
    ("pbcseq.csv.gz", ["--label=status"], "balanced_accuracy", 0.5),
    ("sms.tsv", [], "auc", 0.98),
    ("sonar.csv.gz", [], "auc", 0.75),
    ("svmlight_example1_test.dat", [], "auc", 0.97),
    ("svmlight_example1_train.dat", [], "auc", 0.97),
    ("titanic.csv", ["--label=Survived"], "auc", 0.83),
    ("warpar10p.svm.xz", [], "accuracy", 0.8),
    ("watermelon_3a_gbk.csv", ["--set=data.encoding=gbk"], "auc", 0.55),
    ("watermelon_3a_noheader.csv", [], "auc", 0.55),
    ("watermelon_3a_tabs.csv", [], "auc", 0.55),
    ("watermelon_3a_zh_utf8.csv", [], "auc", 0.55),
    ("yale.svm.xz", [], "accuracy", 0.6),
]


@pytest.mark.parametrize(("file", "options", "metric", "least"), FILES, ids=[file for file, *_ in FILES])
def test_init_then_run(command, outside, file, options, metric, least):
    config = write("c.yaml", command("init", outside / "public" / file, *options).stdout)
    quickly = "--set=folds=2", "--set=repeats=1", "--set=keep=[1, 3, 8]", "--jobs=1"
    rows = rows_of(command("run", config, *quickly, "--format=csv").stdout)
    assert {row["converged"] for row in rows} == {"yes"}
    assert float(rows[0][metric]) > least and ("watermelon" not in file or rows[0]["features"] == "2")


def fixed_folds(rows):
    return write("folds", "\n".join(str(row % 5) for row in range(rows)))


def test_a_small_share_of_banks_features_is_enough_inside_a_sweep(outside):
    config = {"transform": "standardize(numeric)", "reweight": "balanced", "metric": "balanced_accuracy", "repeats": 1}
    sweep = {"selector": ["none", "chi2", "weight-threshold"], "keep": ["10%", "25%", "50%"]}
    arm = run(data=outside / "public/bank-additional.csv", **config, **sweep).accuracy[1]
    assert (arm["selector"], arm["keep"], round(arm["balanced_accuracy"], 2) >= 0.85) == ("chi2", "10%", True)


def test_faces_inside_a_sweep(outside):
    data, sweep = outside / "public/warpar10p.svm.xz", {"selector": ["none", "f-test"], "keep": [5, 20, 100]}
    arms = run(data=data, folds=fixed_folds(130), **sweep).accuracy
    assert arms["accuracy"][1:3] == pytest.approx([0.4308, 0.7], abs=5e-5) and set(arms["converged"]) == {"yes"}


def test_the_order_of_pixels_does_not_decide_which_are_kept(outside):
    faces, found = load(outside / "public/yale.svm.xz"), []
    for order in (np.arange(1024), np.arange(1024)[::-1]):
        data = faces.X[:, order], faces.y
        selected = run(data={"train": data, "test": data}, selector="chi2", keep=[10, 20, 50]).selected
        found.append(order[list(map(int, selected["feature"]))].tolist())
    assert found[0] == found[1]


def test_information_over_all_classes(outside):
    config = {"selector": "mutual-information", "keep": 50, "folds": fixed_folds(96)}
    assert run(data=outside / "public/lymphoma.svm.xz", **config).accuracy[0]["accuracy"] >= 0.8645


@pytest.mark.parametrize(("file", "right"), [("sms.tsv", 0.9833), ("hotel_reviews_zh.csv.gz", 0.8899)])
def test_raw_text_straight_from_init(command, outside, file, right):
    draft = command("init", outside / "public" / file).stdout
    rows = int(draft.split(": ")[1].split()[0].replace(",", ""))
    result = lrexp.run(write("c.yaml", draft), {"selector": "none", "folds": fixed_folds(rows)}, results=None)
    assert result.accuracy[0]["accuracy"] >= right - 0.003


def test_titanics_coefficients(outside):
    drop = ["PassengerId", "Name", "Parch", "Ticket", "Fare", "Cabin", "Embarked"]
    data = {"train": outside / "public/titanic.csv", "label": "Survived", "drop": drop, "flag_gaps": False}
    rows = {
        row["feature"]: row for row in run(data=data, penalty="none", transform="standardize", repeats=1).coefficients
    }
    theirs = {
        "(intercept)": [2.43755, 0.42376],
        "Sex=female": [2.73948, 0.19398],
        "Pclass": [-1.17565, 0.12007],
        "Age": [-0.03955, 0.00776],
        "SibSp": [-0.35443, 0.10339],
    }
    assert set(rows) == set(theirs) and rows["Sex=female"]["reference"] == "male"
    np.testing.assert_allclose(
        [[rows[f]["weight"], rows[f]["std_error"]] for f in theirs], list(theirs.values()), atol=2e-5
    )
    assert [rows["Sex=female"]["low"], rows["Sex=female"]["high"]] == pytest.approx([10.583, 22.639], abs=1e-3)


@pytest.mark.parametrize("reweight", ["none", "balanced"])
def test_predicted_defaults_average_their_share(command, outside, reweight):
    file = outside / "public/default.csv.gz"
    command("run", write("c.yaml", command("init", file, "--label=default", f"--set=reweight={reweight}").stdout))
    write("p.csv", command("predict", "results/c", file).stdout)
    assert np.mean(column(read_csv("p.csv"), "p(Yes)")) == pytest.approx(0.0333, abs=0.002)
