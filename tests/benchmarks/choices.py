"""How many columns `init` and `run` keep, and what that costs, beside RFECV, the lasso and abess."""

import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas
from joblib import Parallel, delayed
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split

from tests.benchmarks import real_tables
from tests.benchmarks.selection import judge
from tests.benchmarks.timing import LREXP


def encoded(train, test):
    """Standardised numbers and one-hot categories, and each feature's column."""
    parts = []
    for name in train:
        both = pandas.concat([train[name], test[name]])
        if pandas.api.types.is_numeric_dtype(both):
            both = both.fillna(train[name].median())
            parts.append(((both - both[: len(train)].mean()) / (both[: len(train)].std() or 1)).to_numpy()[:, None])
        else:
            codes = pandas.factorize(both, use_na_sentinel=False)[0]
            parts.append((codes[:, None] == np.unique(codes[: len(train)])) * 1.0)
    X, owners = np.hstack(parts), np.repeat(train.columns, [part.shape[1] for part in parts])
    return X[: len(train)], X[len(train) :], np.asarray(owners)


def lasso(X, y, folds):
    """The strongest penalty within one standard error of the best."""
    models = [LogisticRegression(C=C, l1_ratio=1, solver="liblinear", random_state=0) for C in np.logspace(-3, 1, 20)]
    scores = np.array([cross_val_score(model, X, y, cv=folds, scoring="roc_auc") for model in models])
    means = scores.mean(axis=1)
    enough = means.max() - scores[means.argmax()].std(ddof=1) / np.sqrt(scores.shape[1])
    return models[np.argmax(means >= enough)].fit(X, y).coef_[0] != 0


def peers_choices(X, y):
    from abess.linear import LogisticRegression as Abess

    folds = StratifiedKFold(shuffle=True, random_state=0)
    return {
        "RFECV": RFECV(judge(), cv=folds, scoring="roc_auc").fit(X, y).support_,
        "lasso": lasso(X, y, folds),
        "abess": Abess(support_size=range(min(X.shape[1], 40) + 1), cv=5, thread=1).fit(X, y).coef_ != 0,
    }


def our_choice(train):
    """The columns that `init` leaves, so that no row id or name counts against the peers, and those that are kept."""
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(f"{folder}/part.csv", index=False)
        quietly = {"cwd": folder, "check": True, "capture_output": True}
        draft = subprocess.run([LREXP, "init", "part.csv", "--label", "label"], **quietly).stdout
        Path(folder, "part.yaml").write_bytes(draft)
        subprocess.run([LREXP, "run", "part.yaml", "--jobs=1"], **quietly)
        usable = pandas.read_csv(f"{folder}/results/part/ranks.csv")["feature"].tolist()
        return usable, Path(folder, "results/part/kept.txt").read_text().splitlines()


def one_split(name, table, seed):
    """Each method chooses on 60% of the rows. One judge refits on its columns, and scores the other 40%."""
    warnings.simplefilter("ignore")
    train, test = train_test_split(table, train_size=0.6, stratify=table["label"], random_state=seed)
    usable, ours = our_choice(train)
    X, test_X, owners = encoded(train[usable], test[usable])
    varies = np.ptp(X, axis=0) > 0  # abess refuses a constant
    X, test_X, owners = X[:, varies], test_X[:, varies], owners[varies]
    y, test_y = (np.asarray(part["label"] == table["label"].iloc[0], int) for part in (train, test))
    chosen = {"all": usable, "lrexp": ours} | {peer: set(owners[mask]) for peer, mask in peers_choices(X, y).items()}
    rows = []
    for method, kept in chosen.items():
        mask = np.isin(owners, list(kept))
        scores = judge().fit(X[:, mask], y).decision_function(test_X[:, mask]) if mask.any() else 0 * test_y
        rows.append({"table": name, "method": method, "kept": len(kept), "auc": roc_auc_score(test_y, scores)})
    return rows


def compare(title, tables, splits):
    """`splits` gives their number for a table of so many rows."""
    jobs = [delayed(one_split)(name, table, seed) for name, table in tables for seed in range(splits(len(table)))]
    if not jobs:
        return
    rows = [row for found in Parallel(-1)(jobs) for row in found]
    means = pandas.DataFrame(rows).pivot_table(index="table", columns="method", sort=False)
    kept, lost = means["kept"], means["auc"].rsub(means["auc"]["all"], axis=0)
    cells = kept.map("{:.1f}".format) + lost.map(" ({:+.3f})".format)
    cells.loc["mean"] = kept.mean().map("{:.1f}".format) + lost.mean().map(" ({:+.4f})".format)
    cells.loc["mean share"] = kept.div(kept["all"], axis=0).mean().map("{:.0%}".format)
    print(f"\n### Columns kept (test AUC lost against all columns): {title}\n\n{cells.to_markdown()}", flush=True)


def columns():
    # Few rows make a split's result noisy, and many make the peers slow.
    compare("public tables", real_tables.public(), lambda rows: 1 if rows > 10_000 else 3 if rows > 2_000 else 10)


def more_columns():
    compare("tables of KEEL and R", real_tables.packaged(), lambda rows: 1 if rows > 2_000 else 3)
