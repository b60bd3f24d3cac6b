"""What a careful scikit-learn user would write in place of each lrexp command.

    python scripts.py JOB ARGUMENT...

Each job imports only what it needs, since its whole process is timed.
"""

import json
import sys


def read(path):
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(path)
    return (X.toarray() if 2 * X.nnz > X.shape[0] * X.shape[1] else X), y


def accuracies(X, y, trains, is_out, C, solver, sizes=None, only=None):
    """Of all features, and of the best by chi-square and by |w| at each size. The full fit is reused for |w|."""
    import numpy as np
    from sklearn.feature_selection import chi2
    from sklearn.linear_model import LogisticRegression

    train, test = X[trains], X[is_out]

    def fitted(columns):
        part, held_out = (train, test) if columns is None else (train[:, columns], test[:, columns])
        model = LogisticRegression(C=C, solver=solver, tol=1e-6).fit(part, y[trains])
        return model, model.score(held_out, y[is_out])

    full, found = fitted(None)
    occurring = np.count_nonzero(abs(train).sum(axis=0))
    orders = [np.argsort(-score, kind="stable") for score in (chi2(abs(train), y[trains])[0], abs(full.coef_[0]))]
    sizes = sizes or [-(-occurring * percent // 100) for percent in (1, 5, 20, 50)]
    sets = enumerate((np.sort(order[:size]) for order in orders for size in sizes), 1)
    return [found, *(fitted(columns)[1] if only is None or only[place] else 0 for place, columns in sets)]


def sweep(path, solver):
    """Five folds by three C by nine selections, on all cores."""
    import numpy as np
    from joblib import Parallel, delayed

    X, y = read(path)
    folds = [np.arange(len(y)) % 5 == fold for fold in range(5)]
    found = Parallel(-1)(delayed(accuracies)(X, y, ~out, out, C, solver) for out in folds for C in (0.1, 1, 10))
    print(json.dumps(np.reshape(found, (5, 27)).mean(axis=0).tolist()))


def tuned(path, solver):
    """The same with C chosen in the other four folds. Only the chosen C is fitted on the outer training rows."""
    from itertools import product

    import numpy as np
    from joblib import Parallel, delayed

    X, y = read(path)
    fold_of, values = np.arange(len(y)) % 5, (0.1, 1, 10)
    jobs = [(outer, inner, C) for outer, inner in product(range(5), repeat=2) if outer != inner for C in values]
    found = Parallel(-1)(
        delayed(accuracies)(X, y, (fold_of != outer) & (fold_of != inner), fold_of == inner, C, solver)
        for outer, inner, C in jobs
    )
    best = np.reshape(found, (5, 4, 3, 9)).mean(axis=1).argmax(axis=1)
    jobs = [(fold, place) for fold in range(5) for place in range(3) if (best[fold] == place).any()]
    found = Parallel(-1)(
        delayed(accuracies)(X, y, fold_of != fold, fold_of == fold, values[place], solver, only=best[fold] == place)
        for fold, place in jobs
    )
    print(json.dumps((sum(np.array(own) * (best[f] == p) for own, (f, p) in zip(found, jobs)) / 5).tolist()))


def texts(path, tokens):
    """Tokenises once. Then five folds by nine selections."""
    import numpy as np
    import pandas
    from joblib import Parallel, delayed
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.model_selection import StratifiedKFold

    table = pandas.read_csv(path).dropna()
    vectorizer = CountVectorizer(analyzer=tokens, ngram_range=(1, 1 + (tokens == "char")), binary=True, dtype=float)
    X, y = vectorizer.fit_transform(table.iloc[:, 1]), table.iloc[:, 0].to_numpy()
    splits, sizes = StratifiedKFold(shuffle=True, random_state=0).split(X, y), (100, 300, 1_000, 3_000)
    print(np.mean(Parallel(-1)(delayed(accuracies)(X, y, *split, 1, "newton-cg", sizes) for split in splits), axis=0))


def draft(path, separator, repeats):
    """Whole columns at a ladder of sizes: by chi-square, by weight, and by a forward search on the training loss.

    scikit-learn's own SequentialFeatureSelector cross-validates each candidate, and would take five times as long.
    """
    import numpy as np
    import pandas
    from joblib import Parallel, delayed
    from scipy.stats import chi2_contingency
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss, roc_auc_score
    from sklearn.model_selection import RepeatedStratifiedKFold

    table = pandas.read_csv(path, sep=separator, header=0 if separator == ";" else None)
    y, table = pandas.factorize(table.iloc[:, -1])[0], table.iloc[:, :-1]
    is_number = [pandas.api.types.is_numeric_dtype(table[name]) for name in table]
    blocks = [
        (table[[n]] if number else pandas.get_dummies(table[n])).to_numpy(float) for n, number in zip(table, is_number)
    ]
    sizes = [size for size in (1, 2, 3, 4, 5, 6, 8, 10, 13, 16) if size < len(blocks)]

    def one_split(train, test):
        scaled = [(b - b[train].mean()) / b[train].std() if number else b for b, number in zip(blocks, is_number)]

        def fitted(columns):
            X = np.hstack([scaled[column] for column in columns])
            return LogisticRegression(solver="newton-cholesky", tol=1e-6).fit(X[train], y[train]), X

        def loss(columns):
            model, X = fitted(columns)
            return log_loss(y[train], model.predict_proba(X[train]))

        def auc(columns):
            model, X = fitted(columns)
            return roc_auc_score(y[test], model.decision_function(X[test]))

        everything, forward = list(range(len(blocks))), []
        while len(forward) < sizes[-1]:
            forward.append(min(set(everything) - set(forward), key=lambda column: loss([*forward, column])))
        parts = np.split(fitted(everything)[0].coef_[0], np.cumsum([block.shape[1] for block in blocks]))
        by_weight = np.argsort([-(block[train] @ w).std() for block, w in zip(scaled, parts)])
        columns = (table[name].iloc[train] for name in table)
        binned = (pandas.qcut(c, 12, duplicates="drop") if number else c for c, number in zip(columns, is_number))
        by_chi2 = np.argsort([chi2_contingency(pandas.crosstab(column, y[train])).pvalue for column in binned])
        return [auc(everything), *(auc(order[:size]) for order in (forward, by_chi2, by_weight) for size in sizes)]

    splits = RepeatedStratifiedKFold(n_repeats=int(repeats), random_state=0).split(y, y)
    print(np.mean(Parallel(-1)(delayed(one_split)(*split) for split in splits), axis=0))


def fit(path, solver):
    from sklearn.linear_model import LogisticRegression

    LogisticRegression(solver=solver, tol=1e-6, max_iter=1000).fit(*read(path))


def select(path):
    from sklearn.datasets import dump_svmlight_file
    from sklearn.feature_selection import SelectPercentile, chi2

    X, y = read(path)
    dump_svmlight_file(X[:, SelectPercentile(chi2, percentile=10).fit(abs(X), y).get_support()], y, sys.stdout.buffer)


def lrone(folder):
    """The arms of configs/lrone.yaml, without its intervals, tests and files."""
    import numpy as np
    from sklearn.feature_selection import chi2
    from sklearn.linear_model import SGDClassifier

    def rows(name):
        with open(f"{folder}/{name}.txt") as file:
            lines = [list(map(int, line.split())) for line in file]
        return np.array([[j in line[1:] for j in range(10)] for line in lines], float), [line[0] for line in lines]

    (X, y), (test_X, test_y) = rows("train"), rows("test")
    for bias in (False, True):
        for reweight in (None, "balanced"):
            model = SGDClassifier(
                "log_loss", penalty=None, learning_rate="constant", eta0=0.01, shuffle=False, tol=0.01
            )
            w = model.set_params(fit_intercept=bias, class_weight=reweight).fit(X, y).coef_[0]
            print(model.score(test_X, test_y))
            for score in (chi2(X, y)[0], abs(w), abs(w - w.mean())):
                for kept in (np.argsort(-score)[:keep] for keep in (1, 2)):
                    print(model.fit(X[:, kept], y).score(test_X[:, kept], test_y))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
