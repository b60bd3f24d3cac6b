"""How often the verdicts are wrong, on synthetic data whose truth is known.

The tests take a few seeded data sets. `python -m tests.test_verdicts` takes many, and prints the rates.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.support import run

# rows, features in a half, kept, the effect in each half, data sets in the full measurement
EQUAL = [(100, 50, 5, (0.7, 0.7), 300), (1000, 50, 5, (0.7, 0.7), 200), (300, 100, 10, (0.3, 0.3), 250)]
DIFFERENT = [(300, 50, 5, (0.9, 0.55), 120), (1000, 50, 5, (0.8, 0.6), 120)]


def within(part, parts):
    """A score that sees only its own part of the features."""

    def score(X, y):
        return np.where(np.arange(X.shape[1]) * parts // X.shape[1] == part, abs(X.T @ (y - y.mean())), -1)

    return score


def told_apart(rows, features, keep, effects, sets, **config):
    rng, y, shift = np.random.default_rng(1), np.arange(rows) % 2, np.zeros(features)
    shift[:5] = np.linspace(1, 0.4, 5)
    found = []
    for seed in range(sets):
        X = np.hstack([rng.normal(size=(rows, features)) + np.outer(y, shift * effect) for effect in effects])
        result = run(data=(X, y), selector=[within(0, 2), within(1, 2)], keep=keep, seed=seed, **config)
        found.append(result.pairs[0]["p"] < 0.05)
    return found


def saved(result):
    return result.accuracy[result.record["datasets"][0]["model"]["arm"] - 1]


def on_noise(sets, **config):
    """For each set: whether anything is recommended, the fair figure, and the best of the 36 arms' own figures."""
    rng, found = np.random.default_rng(2), []
    grid = {"selector": ["chi2", "f-test", "weight-threshold"], "keep": [1, 2, 3, 5, 10, 20], "C": [0.01, 1]}
    for seed in range(sets):
        result = run(data=(rng.normal(size=(200, 50)), np.arange(200) % 2), seed=seed, **grid, **config)
        assert len(result.accuracy) == 36
        found.append([bool(result.kept[0]), saved(result)["fair"], max(result.accuracy[result.record["metric"]])])
    return np.array(found)


def bounds_on_the_loss(sets):
    """24 candidates are one feature each, all equally useful, so each truly loses the same against all features.

    Returns the bounds that the runs state, less that loss on many new rows.
    """
    rng, found = np.random.default_rng(3), []

    def draw(rows):
        y = np.arange(rows) % 2
        return rng.normal(size=(rows, 24)) * 0.6 + rng.normal(size=(rows, 1)) + 1.5 * (y[:, None] - 0.5), y

    new_X, new_y = draw(50_000)
    for seed in range(sets):
        (X, y), candidates = draw(400), [within(part, 24) for part in range(24)]
        result = run(data=(X, y), selector=["none", *candidates], keep=1, margin=1, seed=seed)
        small, full = (np.mean(each.pipelines[0].predict(new_X)[0] == new_y) for each in (result, run(data=(X, y))))
        found.append(saved(result)["worst_loss"] - (full - small))
    return np.array(found)


def test_equally_good_selectors_are_rarely_told_apart():
    found = [told for *design, sets in EQUAL for told in told_apart(*design, sets // 10)]
    assert sum(found) <= stats.binom.ppf(0.9, len(found), 0.05)  # what a rate of 5% gives in so few sets


def test_most_real_differences_are_found():
    assert np.mean([told for *design, sets in DIFFERENT for told in told_apart(*design, sets // 6)]) >= 0.65


@pytest.mark.parametrize("metric", ["accuracy", "auc"])
def test_scanning_many_arms_finds_nothing_in_noise(metric):
    recommended, fair, best = on_noise(20, metric=metric).mean(axis=0)
    assert recommended <= 0.05 and fair == pytest.approx(0.5, abs=0.02) and best > 0.53


def test_the_worst_loss_holds_for_the_pick_of_many():
    assert np.mean(bounds_on_the_loss(20) < 0) <= 0.05


def test_every_row_counts_once_in_unequal_folds():
    """Small groups are nearly all of one class, so a mean over groups would far exceed the share of rows right."""
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(44), [5] * 40 + [200] * 4)
    y = np.where(group < 40, 1, rng.random(1000) < 0.56)
    frame = pd.DataFrame(rng.normal(size=(1000, 5)), columns=list("abcde")).assign(y=y)
    np.savetxt("folds", group, "%d")
    by_group = {"data": {"train": frame.assign(g=group), "label": "y", "group": "g"}, "folds": 44}
    for config in ({"data": frame, "folds": "folds"}, by_group):
        result = run(**config, selector=["none", "chi2"], keep=2)
        assert np.mean(result.splits["accuracy"]) > 0.85 and result.kept == [[]]
        assert result.record["datasets"][0]["model"]["guess"] == pytest.approx(y.mean())
        assert all(row["accuracy"] == row["correct"] / 1000 for row in result.accuracy)


if __name__ == "__main__":
    for name, designs in (("equal", EQUAL), ("different", DIFFERENT)):
        runs = [told_apart(*design) for design in designs]
        print(name, *(f"{np.mean(own):.1%}" for own in runs), f"together {np.mean(np.hstack(runs)):.1%}", flush=True)
    for metric in ("accuracy", "auc"):
        recommended, fair, best = on_noise(200, metric=metric).mean(axis=0)
        print(f"noise, {metric}: recommended {recommended:.1%}, fair figure {fair:.3f}, best figure {best:.3f}")
    print(f"the worst loss is exceeded in {np.mean(bounds_on_the_loss(200) < 0):.1%}")
