"""Single methods in one process, beside scikit-learn, imbalanced-learn and pandas."""

import warnings
from functools import partial

import numpy as np
import pandas
from imblearn import ensemble, over_sampling, under_sampling
from scipy import sparse
from sklearn import feature_selection, linear_model, multiclass, preprocessing
from sklearn.datasets import load_svmlight_file
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import lrexp
from lrexp.data import dataset
from lrexp.data.ids import IdSchema
from lrexp.data.spec import DataSpec
from lrexp.models import imbalance
from lrexp.selectors.registry import SELECTORS
from lrexp.selectors.training import Training
from lrexp.threads import available_cores
from lrexp.transforms.preparation import Preparation
from tests.benchmarks import shapes, timing
from tests.support import arm_of, fit


def beside(work, ours, **peers):
    """lrexp holds BLAS to one thread, as in a run; peers may use all."""
    with threadpool_limits(1, "blas"):
        ours()
        seconds = timing.call(ours)[0]
    with warnings.catch_warnings(action="ignore"):
        times = {name: timing.call(peer)[0] for name, peer in peers.items()}
    timing.row(work, seconds, min(times, key=times.get, default=""), min(times.values(), default=0))


def fitting(X, y, **settings):
    return partial(fit, X, y, **settings)


def on(X, y, peer, method="fit"):
    return lambda: getattr(peer, method)(X, y)


def logistic(solver):
    return linear_model.LogisticRegression(solver=solver, tol=1e-6, max_iter=1000)


def reading():
    timing.heading("Reading")
    for shape in ("text", "onehot", "dense"):
        file = shapes.libsvm_file(shape)
        ours = lambda file=file: dataset.load(DataSpec(str(file)), False, available_cores())  # noqa: E731
        beside(f"libsvm, {shape}", ours, load_svmlight_file=lambda file=file: load_svmlight_file(file))
    X, y = shapes.arrays("dense")
    table, file = pandas.DataFrame(X).add_prefix("x"), shapes.FOLDER / "table.csv"
    table = table.assign(**{f"x{j}": "c" + (X[:, j] // X[:, j].std()).astype(str) for j in range(10)}, y=y)
    table.to_csv(file, index=False)
    table.to_parquet(file.with_suffix(".parquet"))
    for name, path, read in (
        ("CSV", file, pandas.read_csv),
        ("Parquet", file.with_suffix(".parquet"), pandas.read_parquet),
    ):
        beside(
            f"{name}, dense with 10 text columns",
            partial(dataset.load, DataSpec(str(path)), False, available_cores()),
            pandas=lambda path=path, read=read: pandas.get_dummies(read(path)).to_numpy(float),
        )


def models():
    timing.heading("Models")
    for shape in ("text", "dense"):
        X, y = shapes.arrays(shape)
        peer = linear_model.SGDClassifier(
            "log_loss", penalty=None, learning_rate="constant", eta0=0.01, max_iter=5, tol=None, shuffle=False
        )
        beside(
            f"five sgd epochs, {shape}",
            fitting(X, y, solver="sgd", sgd={"epochs": 5, "min_gain": -1e30}),
            SGDClassifier=on(X, y, peer),
        )
        target = X @ np.random.default_rng(0).normal(size=X.shape[1]) + y
        beside(f"ridge, {shape}", fitting(X, target, model="ridge", alpha=1), Ridge=on(X, target, linear_model.Ridge()))
    beside(
        "least-squares, dense",
        fitting(X, target, model="least-squares"),
        LinearRegression=on(X, target, linear_model.LinearRegression()),
    )
    lda = LinearDiscriminantAnalysis(solver="lsqr")
    beside("lda, dense", fitting(X, y, model="lda"), LinearDiscriminantAnalysis=on(X, y, lda))
    beside("lda, text", fitting(*shapes.arrays("text"), model="lda"))
    beside(
        "kernel-lda, dense",
        fitting(X, y, model="kernel-lda", kernel="rbf"),
        Nystroem=on(X, y, make_pipeline(Nystroem(n_components=1000), lda)),
    )
    X, y = shapes.arrays("20 classes")
    for name, peer in (
        ("ovr", multiclass.OneVsRestClassifier),
        ("ovo", multiclass.OneVsOneClassifier),
        ("ecoc", lambda model: multiclass.OutputCodeClassifier(model, code_size=2.2, random_state=0)),
    ):
        solvers = {solver: on(X, y, peer(logistic(solver))) for solver in ("lbfgs", "newton-cholesky")}
        beside(f"{name}, 20 classes", fitting(X, y, multiclass=name), **solvers)


def resamplers():
    timing.heading("Resampling, with one row in ten positive")
    for shape in ("dense", "text"):
        X, y = shapes.arrays(shape)
        y = y * (np.arange(len(y)) % 5 == 0)
        for name, peer in (
            ("under", under_sampling.RandomUnderSampler),
            ("over", over_sampling.RandomOverSampler),
            ("smote", over_sampling.SMOTE),
        ):
            ours = lambda name=name, X=X, y=y: list(imbalance.resampled(name, X, y, ["0", "1"], 0))  # noqa: E731
            beside(f"{name}, {shape}", ours, **{peer.__name__: on(X, y, peer(), "fit_resample")})
        peer = ensemble.EasyEnsembleClassifier(
            estimator=logistic("newton-cg" if shape == "text" else "newton-cholesky")
        )
        beside(
            f"easy-ensemble, {shape}", fitting(X, y, resample="easy-ensemble"), EasyEnsembleClassifier=on(X, y, peer)
        )


def transforms():
    timing.heading("Transforms")
    X, text, onehot = abs(shapes.arrays("dense")[0]), shapes.arrays("text")[0], shapes.arrays("onehot")[0][:50_000]
    for name, data, peer in (
        ("standardize", X, preprocessing.StandardScaler()),
        ("standardize", text, preprocessing.StandardScaler(with_mean=False)),
        ("minmax", X, preprocessing.MinMaxScaler()),
        ("maxabs", text, preprocessing.MaxAbsScaler()),
        ("binarize", text, preprocessing.Binarizer()),
        ("log1p", X, preprocessing.FunctionTransformer(np.log1p, validate=True)),
        ("exp", X / 10, preprocessing.FunctionTransformer(np.exp, validate=True)),
        ("bins(5)", X, preprocessing.KBinsDiscretizer(5)),
        ("poly(2)", X[:, :30].copy(), preprocessing.PolynomialFeatures(include_bias=False)),
        ("interactions", onehot, preprocessing.PolynomialFeatures(interaction_only=True, include_bias=False)),
    ):
        schema = IdSchema("libsvm", np.arange(data.shape[1]), not sparse.issparse(data))
        ours = lambda name=name, schema=schema, data=data: Preparation.fit(arm_of(2, transform=name), schema, data)  # noqa: E731
        beside(
            f"{name}, {'dense' if schema.dense else 'sparse'}",
            ours,
            **{type(peer).__name__: on(data, None, peer, "fit_transform")},
        )


def selectors():
    timing.heading("Selectors")
    for shape in ("text", "dense"):
        X, y = shapes.arrays(shape)
        for name, peers in (
            ("chi2-counts", {"chi2": lambda X=X, y=y: feature_selection.chi2(abs(X), y)}),
            ("f-test", {"f_classif": lambda X=X, y=y: feature_selection.f_classif(X, y)}),
            ("chi2-pearson", {}),
        ):
            beside(
                f"{name}, {shape}",
                lambda name=name, X=X, y=y: SELECTORS[name].function(Training(X, y, ["0", "1"])),
                **peers,
            )
    X, y = shapes.arrays("text")
    for name in ("best-subset", "l1", "rfe", "forward", "backward", "mrmr"):
        beside(f"{name} to 50 features, text", partial(lrexp.Selector(name, 50).fit, X, y))
    X, y = shapes.arrays("dense")
    peer = feature_selection.RFE(logistic("newton-cholesky"), n_features_to_select=90, step=10)
    beside("rfe to 90 features, dense", partial(lrexp.Selector("rfe", 90).fit, X, y), RFE=on(X, y, peer))


def whole_runs():
    timing.heading("Whole runs from Python")
    dense, rng = str(shapes.libsvm_file("dense")), np.random.default_rng(0)
    tuned = {"data": dense, "selector": "chi2", "keep": [5, 20, 50], "C": [0.1, 1, 10], "tune": ["C", "keep"]}
    beside("`tune` over 9 arms, dense", lambda: lrexp.run(tuned, results=None))
    many = {
        "data": {"train": dense, "test": dense},
        "selector": ["none", "chi2", "f-test"],
        "keep": range(1, 101),
        "refit": False,
    }
    beside("201 arms with a bootstrap of AUC, dense", lambda: lrexp.run(many | {"metric": "auc"}, results=None))
    X, y = rng.normal(size=(6_000, 20)), np.arange(6_000) % 200
    beside("`ovo` with 200 classes, one fit", fitting(X + rng.normal(size=(200, 20))[y], y, multiclass="ovo"))
    file = shapes.FOLDER / "million.txt"
    file.write_text(
        "".join(
            f"{row % 2} {' '.join(map(str, ids))}\n"
            for row, ids in enumerate(rng.integers(1_200_000, size=(25_000, 90)).tolist())
        )
    )
    million = {"data": {"train": file, "test": file, "format": "0-1"}, "selector": ["none", "chi2"], "keep": "1%"}
    beside("ranks of a million features, written", lambda: lrexp.run(million, results=shapes.FOLDER / "results"))
