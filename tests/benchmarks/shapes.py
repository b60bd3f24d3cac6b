"""Seeded synthetic data of several shapes, kept in .bench/ between runs."""

import os
from pathlib import Path

import numpy as np
from scipy import sparse

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / ".bench"


def coin_flips(margin, rng, spread, offset=0.0):
    return (rng.logistic(size=len(margin)) < spread * (margin - margin.mean()) / margin.std() + offset).astype(int)


def few_weights(size, share, rng):
    return np.where(rng.random(size) < share, rng.standard_normal(size), 0)


def text(rng, rows=100_000, words=50_000):
    """Tf-idf rows of unit length, with about 80 words each from a Zipf law."""
    odds = rng.permutation(1 / np.arange(10, words + 10))
    odds /= odds.sum()
    starts = np.append(0, np.cumsum(1 + rng.negative_binomial(4, 1 / 21, rows)))
    drawn = rng.choice(words, starts[-1], p=odds).astype(np.int32)
    X = sparse.csr_array((-np.log(odds)[drawn], drawn, starts.astype(np.int32)), shape=(rows, words))
    X.sum_duplicates()
    X.data /= np.repeat(np.sqrt(X.power(2).sum(axis=1)), np.diff(X.indptr))
    X.data = X.data.round(6)
    return X, coin_flips(X @ few_weights(words, 0.1, rng), rng, 4)


def onehot(rng, rows=300_000):
    """22 correlated categorical fields as 300 binary columns."""
    causes, columns = rng.standard_normal((rows, 4)), []
    for fields in np.array_split(np.arange(300, dtype=np.int32), 22):
        hidden = causes @ rng.standard_normal(4) + rng.standard_normal(rows)
        columns.append(fields[np.searchsorted(np.linspace(-2.5, 2.5, len(fields) - 1), hidden / hidden.std())])
    starts = np.arange(0, 22 * rows + 1, 22, dtype=np.int32)
    X = sparse.csr_array((np.ones(22 * rows), np.column_stack(columns).ravel(), starts), shape=(rows, 300))
    return X, coin_flips(X @ few_weights(300, 0.4, rng), rng, 2.5, -2.5)


def correlated(rng, rows, features):
    return rng.standard_normal((rows, features)) + rng.normal(0, 1 / 3, (rows, 10)) @ rng.standard_normal(
        (10, features)
    )


def dense(rng, rows=60_000, features=100):
    """Correlated columns, off centre, on scales from 0.1 to 10."""
    X = correlated(rng, rows, features)
    y = coin_flips(X @ few_weights(features, 0.3, rng), rng, 3)
    return ((X + 1) * np.exp(rng.uniform(-2.3, 2.3, features))).round(6), y


def wide(rng):
    X = correlated(rng, 200, 20_000).round(6)
    return X, coin_flips(X @ few_weights(20_000, 0.005, rng), rng, 3)


def twenty_classes(rng):
    X = correlated(rng, 30_000, 100).round(6)
    return X, (X @ rng.normal(0, 0.2, (100, 20)) + rng.gumbel(size=(len(X), 20))).argmax(axis=1)


def a9a(_):
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(public("a9a"))
    return sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32))), (y > 0).astype(int)


SHAPES = {
    "text": text,
    "onehot": onehot,
    "dense": dense,
    "a9a": a9a,
    "wide": wide,
    "20 classes": twenty_classes,
    "untuned": lambda _: text(np.random.default_rng(2027), 170_000, 13_000),  # a check on the rest: never tune on it
    "text x10": lambda rng: text(rng, 1_000_000),
    "dense x2": lambda rng: dense(rng, 120_000),
}


def available(*names):
    return [name for name in names if name != "a9a" or "LREXP_TEST_DATA" in os.environ]


def public(name):
    """Other people's data, where LREXP_TEST_DATA names its folder."""
    return Path(os.environ["LREXP_TEST_DATA"], "public", name).resolve() if "LREXP_TEST_DATA" in os.environ else None


def documents():
    """The text shape as raw text, in made-up words."""
    path = FOLDER / "documents.csv"
    if not path.exists():
        (X, y), letters = arrays("text"), np.array(list("abcdefghijklmnopqrstuvwxyz"))
        words = np.array(
            ["".join(letters[[j // 26**k % 26 for k in range(4 + j % 3)]]) for j in range(X.shape[1])], object
        )
        rows = (f"{label},{' '.join(words[X.indices[a:b]])}\n" for label, a, b in zip(y, X.indptr, X.indptr[1:]))
        path.write_text("label,text\n" + "".join(rows))
    return path


def arrays(name):
    path = FOLDER / f"{name}.npz"
    if not path.exists():
        X, y = SHAPES[name](np.random.default_rng(0))
        parts = {"data": X.data, "indices": X.indices, "indptr": X.indptr} if sparse.issparse(X) else {"X": X}
        FOLDER.mkdir(exist_ok=True)
        np.savez(FOLDER / "part.npz", y=y, shape=X.shape, **parts)
        (FOLDER / "part.npz").rename(path)
    with np.load(path) as saved:
        if "X" in saved:
            return saved["X"], saved["y"]
        return sparse.csr_array((saved["data"], saved["indices"], saved["indptr"]), tuple(saved["shape"])), saved["y"]


def libsvm_file(name):
    path = FOLDER / f"{name}.svm"
    if not path.exists():
        X, y = arrays(name)
        X = sparse.csr_array(X)
        with open(FOLDER / "part.svm", "w") as file:
            for label, start, end in zip(y.tolist(), X.indptr.tolist(), X.indptr[1:].tolist()):
                cells = np.column_stack([X.indices[start:end] + 1, X.data[start:end]]).ravel().tolist()
                file.write(f"{label}" + " %d:%.16g" * (end - start) % tuple(cells) + "\n")
        (FOLDER / "part.svm").rename(path)
    return path
