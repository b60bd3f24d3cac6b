import csv
import io
import sys
from pathlib import Path

import numpy as np
from scipy import sparse

import lrexp
from lrexp.config import grid, loading
from lrexp.config.keys import Shape
from lrexp.data import dataset
from lrexp.data.spec import DataSpec
from lrexp.models.registry import Request, Sample, fit_models

ROOT = Path(__file__).parent.parent
CONFIGS, DATASETS = ROOT / "configs", ROOT / "datasets"
LREXP = [sys.executable, "-m", "lrexp"]


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(name)


def write_libsvm(name, X, y):
    rows = (" ".join(f"{j}:{value!r}" for j, value in enumerate(row, 1) if value) for row in dense(X).tolist())
    return write(name, "".join(f"{label} {row}\n" for label, row in zip(np.asarray(y).tolist(), rows)))


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def load(name, real_target=False, **keys):
    return dataset.load(DataSpec(str(name), **keys), real_target, jobs=2)


def run(**config):
    return lrexp.run(config, results=None, jobs=1)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def read_csv(path):
    return rows_of(Path(path).read_text())


def column(rows, name):
    return [float(row[name]) for row in rows]


def synthetic(rows=300, features=8, classes=2, density=1.0, seed=0):
    """Correlated features, of which the first few decide the class. No classes gives a real target."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(rows, features)) + 0.5 * rng.normal(size=(rows, 1))) * (
        rng.random((rows, features)) < density
    )
    W = rng.normal(size=(features, max(classes, 1))) * (np.arange(features) < 4)[:, None] / np.sqrt(density)
    y = (X @ W + rng.gumbel(size=(rows, W.shape[1]))).argmax(axis=1) if classes else X @ W[:, 0] + rng.normal(size=rows)
    return (X if density == 1 else sparse.csr_array(X)), y


def labels(count):
    return [str(k) for k in range(count)]


def arm_of(classes, **settings):
    return grid.expand(loading.load({"data": "unread", **settings}), Shape(classes), with_notes=False)[0].shown


def fit(X, y, **settings):
    classes = labels(y.max() + 1) if y.dtype.kind == "i" else []
    return fit_models([Request(arm_of(len(classes), **settings), Sample(X, y, classes))])[0]
