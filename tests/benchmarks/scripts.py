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


def sweep(path, solver):
    """Five folds by three C by nine selections, on all cores, with the full fit reused for |w|."""
    import numpy as np
    from joblib import Parallel, delayed
    from sklearn.feature_selection import chi2
    from sklearn.linear_model import LogisticRegression

    def accuracies(X, y, is_out, C):
        train, test = X[~is_out], X[is_out]

        def fitted(columns):
            part, held_out = (train, test) if columns is None else (train[:, columns], test[:, columns])
            model = LogisticRegression(C=C, solver=solver, tol=1e-6).fit(part, y[~is_out])
            return model, model.score(held_out, y[is_out])

        full, found = fitted(None)
        occurring = np.count_nonzero(abs(train).sum(axis=0))
        orders = [np.argsort(-score, kind="stable") for score in (chi2(abs(train), y[~is_out])[0], abs(full.coef_[0]))]
        sizes = [-(-occurring * percent // 100) for percent in (1, 5, 20, 50)]
        return [found, *(fitted(np.sort(order[:size]))[1] for order in orders for size in sizes)]

    X, y = read(path)
    folds = [np.arange(len(y)) % 5 == fold for fold in range(5)]
    found = Parallel(-1)(delayed(accuracies)(X, y, is_out, C) for is_out in folds for C in (0.1, 1, 10))
    print(json.dumps(np.reshape(found, (5, 27)).mean(axis=0).tolist()))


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
