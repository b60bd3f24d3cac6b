"""How well lrexp chooses, beside abess, RFECV and the lasso."""

import subprocess
import warnings

import numpy as np
import pandas
from scipy import sparse
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from threadpoolctl import threadpool_limits

from lrexp.selectors.best_subset import best_subset
from lrexp.selectors.search import Search
from lrexp.selectors.training import Training
from tests.benchmarks import shapes, timing
from tests.benchmarks.timing import LREXP
from tests.support import arm_of

SIZES = range(1, 31)
# The two-class tables of ten or more columns: how pandas reads each, and its label if that is not the last.
TABLES = {
    "adult-train.csv.gz": ({"header": None}, None),
    "attrition.csv.gz": ({}, "Attrition"),
    "bank-additional.csv": ({"sep": ";"}, None),
    "credit.csv.gz": ({}, "Status"),
    "german.csv.gz": ({"header": None}, None),
    "ionosphere.csv.gz": ({"header": None}, None),
    "oil-spill.csv.gz": ({"header": None}, None),
    "sonar.csv.gz": ({"header": None}, None),
    "titanic.csv": ({}, "Survived"),
}


def judge(**options):
    return LogisticRegression(solver="newton-cholesky", **options)


def subsets():
    """Both search sizes 1 to 30 with next to no penalty, and one judge refits their sets."""
    from abess.linear import LogisticRegression as Abess

    timing.heading("`best-subset`, sizes 1 to 30")
    for shape in ("dense", "wide", "onehot"):
        X, y = shapes.arrays(shape)

        def ours(X=X, y=y):
            training = Training(X, y, ["0", "1"])
            found = best_subset.function(Search(training, arm_of(2, C=100), 1, 30))
            return [training.occurring[found.best(size)] for size in SIZES]

        def theirs(sizes, A=sparse.csc_matrix(X) if sparse.issparse(X) else X, y=y):  # noqa: B008
            return Abess(support_size=sizes, alpha=[0.01 / len(y) / 2], thread=0).fit(A, y)

        def loss(columns, X=X, y=y):
            A = X[:, columns].toarray() if sparse.issparse(X) else X[:, columns]
            model = judge(C=100).fit(A, y)
            return np.logaddexp(0, (1 - 2 * y) * model.decision_function(A)).sum() + np.square(model.coef_).sum() / 200

        with threadpool_limits(1, "blas"):
            ours()
            seconds, sets = timing.call(ours)
        their_seconds = timing.call(lambda theirs=theirs: theirs(list(SIZES)))[0]
        # abess returns only the size that it likes best, so some sizes are fitted again for their sets.
        ratios = [loss(sets[size - 1]) / loss(np.flatnonzero(theirs([size]).coef_)) for size in (2, 5, 10, 20, 30)]
        timing.row(
            shape, seconds, "abess", their_seconds, f"objective {min(ratios):.4f} to {max(ratios):.4f} of abess's"
        )


def encoded(train, test):
    """Standardised numbers and one-hot categories, and each feature's column."""
    parts = []
    for name in train:
        both = pandas.concat([train[name], test[name]])
        if pandas.api.types.is_numeric_dtype(both):
            both = both.fillna(train[name].median())
            parts.append(((both - both[: len(train)].mean()) / (both[: len(train)].std() or 1)).to_numpy()[:, None])
        else:
            parts.append((both.fillna("?").to_numpy()[:, None] == train[name].fillna("?").unique().to_numpy()) * 1.0)
    X, owners = np.hstack(parts), np.repeat(train.columns, [part.shape[1] for part in parts])
    return X[: len(train)], X[len(train) :], np.asarray(owners)


def lasso(X, y, folds):
    """The strongest penalty within one standard error of the best."""
    models = [LogisticRegression(C=C, l1_ratio=1, solver="liblinear", random_state=0) for C in np.logspace(-3, 1, 20)]
    scores = np.array([cross_val_score(model, X, y, cv=folds, scoring="roc_auc", n_jobs=-1) for model in models])
    means = scores.mean(axis=1)
    enough = means.max() - scores[means.argmax()].std(ddof=1) / np.sqrt(scores.shape[1])
    return models[np.argmax(means >= enough)].fit(X, y).coef_[0] != 0


def peers_choices(X, y):
    from abess.linear import LogisticRegression as Abess

    folds = StratifiedKFold(shuffle=True, random_state=0)
    return {
        "RFECV": RFECV(judge(), cv=folds, scoring="roc_auc", n_jobs=-1).fit(X, y).support_,
        "lasso": lasso(X, y, folds),
        "abess": Abess(support_size=range(min(X.shape[1], 40) + 1), cv=5, thread=1).fit(X, y).coef_ != 0,
    }


def columns(seeds=(0, 1, 2)):
    """Each method chooses on 60% of the rows. One judge refits on its columns, and scores the other 40%."""
    warnings.simplefilter("ignore")
    rows = []
    for name, (options, label) in TABLES.items() if shapes.public("") else ():
        table = pandas.read_csv(shapes.public(name), **options).rename(columns=lambda column: f"c{column}")
        label = table.columns[-1] if label is None else f"c{label}"
        for seed in seeds[:1] if len(table) > 10_000 else seeds:  # the peers take minutes on Adult
            train, test = train_test_split(table, train_size=0.6, stratify=table[label], random_state=seed)
            train.to_csv(shapes.FOLDER / "part.csv", index=False)
            draft = subprocess.check_output([LREXP, "init", "part.csv", "--label", label], cwd=shapes.FOLDER)
            (shapes.FOLDER / "part.yaml").write_bytes(draft)
            timing.process(LREXP, "run", "part.yaml", times=1)
            # The peers get the columns that `init` leaves, so that no row id or name counts against them.
            usable = pandas.read_csv(shapes.FOLDER / "results/part/ranks.csv")["feature"].tolist()
            X, test_X, owners = encoded(train[usable], test[usable])
            y, test_y = (np.asarray(part[label] == table[label].iloc[0], int) for part in (train, test))
            chosen = {"all": usable, "lrexp": (shapes.FOLDER / "results/part/kept.txt").read_text().splitlines()}
            chosen |= {peer: set(owners[mask]) for peer, mask in peers_choices(X, y).items()}
            for method, kept in chosen.items():
                mask = np.isin(owners, list(kept))
                scores = judge().fit(X[:, mask], y).decision_function(test_X[:, mask]) if mask.any() else 0 * test_y
                rows.append({"table": name, "method": method, "kept": len(kept), "auc": roc_auc_score(test_y, scores)})
    if rows:
        means = pandas.DataFrame(rows).pivot_table(index="table", columns="method", sort=False)
        kept, lost = means["kept"], means["auc"].rsub(means["auc"]["all"], axis=0)
        cells = kept.map("{:.1f}".format) + lost.map(" ({:+.3f})".format)
        cells.loc["mean"] = kept.mean().map("{:.1f}".format) + lost.mean().map(" ({:+.4f})".format)
        cells.loc["mean share"] = kept.div(kept["all"], axis=0).mean().map("{:.0%}".format)
        print("\n### Columns kept (test AUC lost against all columns)\n\n" + cells.to_markdown(), flush=True)
