"""The study's published numbers, and others recomputed independently, through the command line."""

import json
import math
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from lrexp.engine import sgd
from lrexp.engine.losses import Logistic
from lrexp.engine.problem import Problem
from tests.support import CONFIGS, DATASETS, ROOT, column, load, read_csv, rows_of, run, write


def numbers(text):
    return [float(word) for word in text.split()]


def published(text):
    return pytest.approx(numbers(text), rel=1e-5, abs=5e-7)


LRONE_MASS = "11355.8 81.0208 487.556 11018.4 350.297 837.993 1259.29 361.004 706.618 2475.33"


@pytest.fixture
def project(tmp_path):
    for name in ("configs/original", "datasets"):
        shutil.copytree(ROOT / name, name, ignore=shutil.ignore_patterns("original", "generated"))
    shutil.copy(ROOT / "Makefile", ".")


@pytest.fixture
def original(project, outside):
    subprocess.run(["make", "-s", "originals", f"ORIGINALS_URL={(outside / 'original').as_uri()}"], check=True)
    return lambda name: f"configs/original/{name}.yaml"


def right(command, config, *settings):
    rows = rows_of(command("run", config, "--format=csv", *(f"--set={s}" for s in settings)).stdout)
    return {(row["selector"], row.get("chi2", ""), row["keep"]): int(row["correct"]) for row in rows}


def spearman(name):
    return {(row["a"], row["b"]): float(row["spearman"]) for row in read_csv(f"results/{name}/agreement.csv")}


def test_lrone(command, original):
    assert right(command, original("lrone"), "chi2=[mass, pearson, counts]")["none", "", ""] == 93
    ranks = read_csv("results/original-lrone/ranks.csv")
    assert [row["feature"] for row in ranks] == list("0123456789")
    assert column(ranks, "weight") == published(
        "2.5668 0.12814 -0.135231 2.55564 -0.0892993 -0.256378 -0.279498 -0.100414 -0.185509 -0.447792"
    )
    assert column(ranks, "chi2") == published(LRONE_MASS)
    assert column(ranks, "centered_weight") == published(
        "2.19115 0.247506 0.510877 2.17999 0.464945 0.632024 0.655144 0.476060 0.561155 0.823438"
    )
    assert column(ranks, "chi2_pearson") == published(
        "103.015826 1.056820 0.001447 97.646396 0.051303 0.312624 1.221226 0.107573 0.125959 4.903110"
    )
    assert column(ranks, "chi2_counts") == published(
        "51.680180 0.523108 0.000736 50.292793 0.026081 0.154744 0.637161 0.048570 0.061084 2.443356"
    )
    assert column(read_csv("results/original-lrone/agreement.csv")[:1], "mean_weight") == published("0.375646")
    rho = spearman("original-lrone")
    found = [rho["chi2-mass", "weight-threshold"], rho["chi2-mass", "centered-weight"]]
    found += [rho["weight-threshold", "chi2-pearson"], rho["centered-weight", "chi2-pearson"]]
    assert found == pytest.approx([0.964, 1.0, 0.867, 0.782], abs=5e-4)
    assert right(command, original("lrone"), "sgd.epochs=1")["none", "", ""] == 76


def test_lrtwo(command, original):
    assert right(command, original("lrtwo"))["none", "", ""] == 167
    ranks = read_csv("results/original-lrtwo/ranks.csv")
    assert column(ranks, "weight") == published(
        "-0.0414852 0.0974799 0.118787 0.257041 0.547778 0.203394 0.157669 1.4241 0.616544 0.0734307 -0.082194 "
        "0.127154 -0.117253 0.0548999"
    )
    assert column(ranks, "chi2") == published(
        "582.223 214.274 1356.59 11789.5 259.979 621.773 1462.74 582.223 582.223 533.89 582.223 1907.78 1293.47 111.91"
    )
    rho = spearman("original-lrtwo")
    found = [rho["chi2-mass", "weight-threshold"], rho["chi2-mass", "centered-weight"]]
    assert found == pytest.approx([0.327, -0.484], abs=5e-4)
    best = read_csv("results/original-lrtwo/selected.csv")
    assert [r["feature"] for r in best if (r["selector"], r["keep"]) == ("weight-threshold", "3")] == ["8", "9", "5"]
    refitted = right(command, original("lrtwo"), "solver=newton", "bias=on", "refit=on", "keep=3")
    assert refitted["chi2", "mass", "3"] == 132 and refitted["chi2", "pearson", "3"] >= 163


def test_the_unscaled_files_give_finite_weights(command, original):
    files = [f"data.{part}=datasets/original/australian_{part}.txt" for part in ("train", "test")]
    right(command, original("lrtwo"), *files)
    weights = column(read_csv("results/original-lrtwo/ranks.csv"), "weight")
    assert np.isfinite(weights).all() and any(weights)


def test_a1a_zeroing(command, original):
    assert right(command, original("a1a")) == {
        ("none", "", ""): 26068,
        ("weight-threshold", "", ""): 25883,
        ("weight-threshold", "", "40"): 25883,
        ("chi2", "mass", "40"): 25100,
        ("chi2", "pearson", "40"): 25946,
        ("centered-weight", "", "40"): 25855,
    }
    assert {row["features"] for row in read_csv("results/original-a1a/accuracy.csv")[1:]} == {"40"}
    rho = spearman("original-a1a")
    found = [rho["chi2-mass", "weight-threshold"], rho["chi2-mass", "centered-weight"]]
    assert found == pytest.approx([0.771, 0.693], abs=5e-4)


def test_lrthree(command, original):
    assert right(command, original("lrthree"), "solver=newton", "selector=none")["none", "", ""] == pytest.approx(
        618, abs=2
    )


@pytest.mark.parametrize(
    ("file", "min_gain", "epochs"),
    [("SamplesTrain.txt", 0.05, 13), ("australian_scale_train.txt", 0.05, 3), ("svm_ala_train.txt", 0.01, 6)],
)
def test_epochs(outside, file, min_gain, epochs):
    data = load(outside / "original" / file)
    problem = Problem(data.X, Logistic(data.y, np.ones(len(data.y))), bias=False)
    assert sgd.train(problem, 0, sgd.Schedule(min_gain=min_gain))[1] == epochs


def test_ideal(command):
    command("run", CONFIGS / "ideal.yaml")
    rows = read_csv("results/ideal/ranks.csv")

    def weights(*settings):
        return column([row for row in rows if (row["solver"], row["bias"], row["reweight"]) == settings], "weight")

    assert weights("sgd", "off", "none") == published("0.145187 " * 10)
    assert weights("newton", "off", "balanced") == pytest.approx([0] * 10, abs=1e-9)
    assert weights("newton", "on", "none") == pytest.approx([0] * 10, abs=1e-9)
    on = [r for r in read_csv("results/ideal/agreement.csv") if (r["solver"], r["bias"]) == ("newton", "on")]
    assert float(on[0]["intercept"]) == pytest.approx(math.log(1.5))
    command("run", CONFIGS / "ideal.yaml", "--set=penalty=none")
    rows = read_csv("results/ideal/ranks.csv")
    assert weights("newton", "off", "none") == published("0.0405465 " * 10)


def test_the_synthetic_lrone_has_the_published_chi_square(command):
    ranks = rows_of(command("compare", "chi2", "weights", CONFIGS / "lrone.yaml", "--format=csv").stdout)
    assert column(ranks[:10], "chi2") == published(LRONE_MASS)


@pytest.mark.parametrize(
    ("train", "test", "correct"),
    [
        ("a9a", "a9a.t", 13835),
        ("agaricus.txt.train", "agaricus.txt.test", 1611),
        ("dna.scale", "dna.scale.t", 1124),
        ("svmlight_example1_train.dat", "svmlight_example1_test.dat", 582),
    ],
)
def test_default_engine(command, outside, train, test, correct):
    config = write("c.yaml", f"data: {{train: '{outside}/public/{train}', test: '{outside}/public/{test}'}}")
    assert json.loads(command("run", config, "--format=json").stdout)[0]["correct"] == pytest.approx(correct, abs=2)


def test_watermelon(command):
    assert column(rows_of(command("run", CONFIGS / "watermelon.yaml", "--format=csv").stdout), "correct")[:2] == [
        12,
        12,
    ]
    weights = column(read_csv("results/watermelon/ranks.csv")[:4], "weight")
    assert weights == published("2.490667 12.558165 3.158330 12.521196")
    assert [weight / 17 for weight in weights[:2]] == published("0.146510 0.738716")  # Fisher's direction
    assert column(read_csv("results/watermelon/agreement.csv")[::3], "intercept") == published("-4.168785 -4.428865")


def test_ridge_on_counts(command):
    rows = rows_of(command("run", CONFIGS / "counts.yaml", "--format=csv").stdout)
    assert column(rows, "r2") == pytest.approx([0.62241862, 0.87493424], abs=1e-8)


def test_heart_scale_needs_more_than_two_features(outside):
    result = run(data=outside / "public/heart_scale", selector=["none", "chi2"], keep=[1, 2, 4])
    assert all(arm["delta"] < -0.01 for arm in list(result.accuracy)[1:3]) and len(result.kept[0]) > 2


def test_missing_originals_say_what_to_run(command, project):
    assert "there is no file datasets/original/" in command("run", "configs/original/a1a.yaml", status=2).stderr
    assert all("make originals" in file.read_text() for file in Path("configs/original").iterdir())


def test_a_wrong_download_is_not_kept(project, tmp_path):
    write("mirror/SamplesTest.txt", "something else\n")
    target = "datasets/original/SamplesTest.txt"
    made = subprocess.run(["make", target, f"ORIGINALS_URL={(tmp_path / 'mirror').as_uri()}"], capture_output=True)
    assert made.returncode and b"SHA-256" in made.stderr
    assert not list((tmp_path / "datasets/original").iterdir())


def test_the_script_makes_the_shipped_data(tmp_path):
    import runpy

    runpy.run_path(str(DATASETS / "make.py"))["write_all"](tmp_path)
    made = list(tmp_path.glob("*/*"))
    assert len(made) == 15
    assert all(file.read_bytes() == (DATASETS / file.relative_to(tmp_path)).read_bytes() for file in made)
