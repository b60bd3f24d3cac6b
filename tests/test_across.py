"""Several data sets in one run."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import lrexp
from tests.support import column, read_csv, run, synthetic, write, write_libsvm

SELECTORS = ["f-test", "best-subset", "random"]


@pytest.mark.parametrize(("metric", "sign"), [("auc", 1), ("log_loss", -1)])
def test_the_verdict_matches_scipy(metric, sign):
    for seed in range(9):
        X, y = synthetic(150, 20, classes=2 + seed % 2, seed=seed)
        write_libsvm(f"a [b]/sets/{seed}.svm", X, y)
    config = f"data: sets/*.svm\nselector: {SELECTORS}\nkeep: 3\nfolds: 2\nrepeats: 1\nmetric: {metric}"
    result = lrexp.run(write("a [b]/c.yaml", config), jobs=1)
    rows = read_csv("results/c/across.csv")
    merits = sign * np.array([result.accuracy.where({"selector": row["selector"]})[metric] for row in rows])
    ranks = stats.rankdata(-merits.round(9), axis=0)
    assert column(rows, "mean_rank") == pytest.approx(sorted(ranks.mean(axis=1))) and merits.shape == (3, 9)
    assert result.record["across"]["friedman_p"] == pytest.approx(stats.friedmanchisquare(*ranks).pvalue)
    gaps = [(a - b).round(9) for a, b in combinations(merits, 2)]
    plain = [stats.wilcoxon(gap[gap != 0]).pvalue for gap in gaps]
    assert column(rows[1:], "p") == pytest.approx(multipletests(plain, method="holm")[1][:2])
    assert column(rows[1:], "losses") == [(gap > 0).sum() for gap in gaps[:2]]
    assert "is shown to beat" in result.finding[-1] and "random" in result.finding[-1]


def test_a_pattern_without_a_match_is_refused():
    with pytest.raises(lrexp.InputError, match=r"there is no file sets/\*.svm"):
        run(data="sets/*.svm")


def test_data_sets_of_one_name_keep_their_own_models():
    sets = {name: synthetic(60, seed=seed) for seed, name in enumerate(["d.txt", "d.svm", "d-1.txt", "D.libsvm"])}
    result = lrexp.run({"name": "m", "data": [write_libsvm(name, *data) for name, data in sets.items()], "repeats": 1})
    assert len({file.name.lower() for file in Path("results/m").glob("*.npz")}) == 4
    for about, pipeline, (X, _) in zip(result.record["datasets"], result.pipelines, sets.values()):
        model = lrexp.load(Path("results/m", about["model"]["file"]))
        np.testing.assert_allclose(model.predict_proba(X), pipeline.predict(X)[1])
