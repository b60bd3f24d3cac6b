"""Write the small data sets in this folder. Seeded: it gives the same files each time.

Needs numpy and scikit-learn, which `make test` installs in .venv-test.
"""

import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits

HERE = Path(__file__).parent

# Of the study's LROne data: its class sizes, and how many rows of each class have each feature.
POSITIVES, NEGATIVES, TEST_ROWS = 222, 77, 93
IN_POSITIVES = [149, 116, 109, 145, 110, 110, 102, 123, 113, 103]
IN_NEGATIVES = [0, 35, 38, 0, 37, 41, 41, 41, 41, 47]

# Density and sugar ratio of 8 good melons, then 9 others.
WATERMELONS = """.697 .460 .774 .376 .634 .264 .608 .318 .556 .215 .403 .237 .481 .149 .437 .211
.666 .091 .243 .267 .245 .057 .343 .099 .639 .161 .657 .198 .360 .370 .593 .042 .719 .103"""


def write_rows(path, X, y, with_values=True, first_id=1):
    def line(row, label):
        ids = np.flatnonzero(row)
        cells = [f"{j + first_id}:{row[j]:.6g}" if with_values else str(j + first_id) for j in ids]
        return " ".join([str(int(label)), *cells]) + "\n"

    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(map(line, X, y)))


def write_table(path, header, rows):
    path.parent.mkdir(exist_ok=True)
    with open(path, "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def write_split(folder, X, y, test_rows):
    order = np.random.default_rng(0).permutation(len(y))
    for name, rows in (("test", order[:test_rows]), ("train", order[test_rows:])):
        write_rows(folder / f"{name}.txt", X[rows], y[rows])


def lrone(folder):
    rng = np.random.default_rng(0)

    def drawn(rows, totals):
        return np.column_stack([rng.permutation(rows) < total for total in totals])

    positives = drawn(POSITIVES, IN_POSITIVES)
    # Feature 3 is in every positive row that lacks feature 0, and in enough of the others.
    lacking = ~positives[:, 0]
    positives[:, 3] = lacking
    positives[rng.choice(np.flatnonzero(~lacking), IN_POSITIVES[3] - lacking.sum(), replace=False), 3] = True
    train = rng.permutation(np.vstack([positives, drawn(NEGATIVES, IN_NEGATIVES)]))
    for name, X in (("train", train), ("test", rng.random((TEST_ROWS, 10)) < 0.5)):
        write_rows(folder / f"{name}.txt", X, X[:, 0] | X[:, 3], with_values=False, first_id=0)


def lrtwo(folder):
    cancer = load_breast_cancer()
    X = cancer.data
    write_split(folder, np.round(2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1, 4), 1 - cancer.target, 169)
    (folder / "names.txt").write_text("".join(f"{j} {name}\n" for j, name in enumerate(cancer.feature_names, 1)))


def lrthree(folder):
    write_split(folder, *load_digits(return_X_y=True), test_rows=597)


def ideal(folder):
    write_rows(folder / "train.txt", np.ones((100, 10)), [0] * 40 + [1] * 60, with_values=False, first_id=0)


def watermelon(folder):
    pairs = np.array(WATERMELONS.split(), float).reshape(-1, 2)
    rows = [[*pair, "yes" if index < 8 else "no"] for index, pair in enumerate(pairs.tolist())]
    write_table(folder / "melons.csv", ["density", "sugar", "good"], rows)


def gaussians(folder):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2_000)
    X = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], len(y)) + np.outer(y, [1.5, 0])
    write_table(folder / "points.csv", ["x1", "x2", "class"], zip(*X.round(3).T.tolist(), y.tolist()))


def imbalance(folder):
    rng = np.random.default_rng(0)
    rare = rng.random(2_000) < 0.05
    X = rng.normal(size=(len(rare), 4)) + np.outer(rare, [1.5, 1, 0.5, 0])
    rows = zip(*X.round(2).T.tolist(), np.where(rare, "fault", "fine").tolist())
    write_table(folder / "parts.csv", ["heat", "noise", "wear", "age", "state"], rows)


def counts(folder):
    rng = np.random.RandomState(0)
    Z = rng.normal(size=(1_000, 3))
    y = Z @ rng.normal(size=3)
    rows = np.array([*zip(*rng.poisson(10 * np.exp(Z)).T.tolist(), y.round(8).tolist())], object)
    order = np.random.RandomState(0).permutation(len(rows))
    for name, taken in (("test", order[:250]), ("train", order[250:])):
        write_table(folder / f"{name}.csv", ["a", "b", "c", "y"], rows[taken])


def reviews(folder):
    """Bags of words: a few tell the verdict, some often and weakly, some seldom and surely."""
    rng = np.random.default_rng(0)
    neutral = [
        "the",
        "a",
        "room",
        "bed",
        "staff",
        "we",
        "was",
        "and",
        "our",
        "stay",
        "hotel",
        "night",
        "breakfast",
        "view",
        "street",
        "lift",
        "desk",
        "key",
        "door",
        "floor",
    ]
    neutral += [
        "window",
        "shower",
        "towel",
        "coffee",
        "lobby",
        "parking",
        "station",
        "walk",
        "weekend",
        "trip",
        "bar",
        "pool",
        "garden",
        "city",
        "price",
    ]
    telling = {
        "good": ("clean quiet friendly helpful", "spotless superb delightful"),
        "bad": ("small noisy slow dated", "filthy rude mouldy"),
    }
    rows = []
    for verdict in rng.choice(list(telling), 600):
        words = list(rng.choice(neutral, rng.integers(8, 16)))
        for side, (common, rare) in telling.items():
            words += [word for word in common.split() if rng.random() < (0.35 if side == verdict else 0.12)]
            words += [word for word in rare.split() if rng.random() < (0.08 if side == verdict else 0.002)]
        rows.append([" ".join(rng.permutation(words)).capitalize() + ".", verdict])
    write_table(folder / "reviews.csv", ["review", "verdict"], rows)


def customers(folder):
    """Leaving depends on the contract, the months so far and the calls; the other columns add nothing to those."""
    rng, rows = np.random.default_rng(0), 2_000
    contract, months = (
        rng.choice(["monthly", "one year", "two years"], rows, p=[0.5, 0.3, 0.2]),
        rng.integers(1, 73, rows),
    )
    calls, fee = rng.poisson(1.5, rows), rng.uniform(20, 110, rows).round(2)
    odds = 1.8 * (contract == "monthly") - 0.7 * (contract == "two years") - 0.04 * months + 0.45 * calls - 1.2
    table = {
        "customer": [f"C{number:04}" for number in range(rows)],
        "age": np.where(rng.random(rows) < 0.05, "", rng.integers(18, 85, rows).astype(str)),
        "region": rng.choice(["north", "south", "east", "west"], rows),
        "contract": contract,
        "payment": np.where(rng.random(rows) < 0.4 + 0.3 * (contract == "monthly"), "card", "transfer"),
        "months": months,
        "fee": [f"${value:.2f}" for value in fee],
        "paid": (months * fee).round(),
        "calls": calls,
        "left": np.where(rng.logistic(size=rows) < odds, "yes", "no"),
    }
    write_table(folder / "customers.csv", table, zip(*table.values()))


def write_all(parent):
    for make in (lrone, lrtwo, lrthree, ideal, watermelon, gaussians, imbalance, counts, reviews, customers):
        make(parent / make.__name__)


if __name__ == "__main__":
    write_all(HERE)
