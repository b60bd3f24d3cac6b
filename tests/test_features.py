import numpy as np
import pytest
from scipy import sparse, stats
from sklearn import feature_selection, preprocessing
from sklearn.linear_model import LogisticRegression, lars_path
from sklearn.metrics import log_loss

import lrexp
from lrexp.data.ids import IdSchema
from lrexp.selectors import ranking
from lrexp.transforms.layout import Layout
from lrexp.transforms.preparation import Preparation
from tests.support import arm_of, dense, run, synthetic, write, write_libsvm


def test_scaled_weight_ignores_units():
    X, y = synthetic()
    found = [
        run(data=write_libsvm("d", A, y), penalty="none", selector="scaled-weight").ranks["scaled_weight"]
        for A in (X, X * 10.0 ** np.arange(-4, 4))
    ]
    np.testing.assert_allclose(*found, rtol=1e-6)


def test_combine_over_classes():
    X, y = synthetic(classes=3)
    for how, rule in (("max", lambda s: s.max(axis=0)), ("mean", lambda s: np.bincount(y) / len(y) @ s)):
        ranks = run(data=write_libsvm("d", X, y), selector="chi2", combine=how).ranks
        by_class = np.array([ranks.where({"class": label})["chi2"] for label in "012"])
        np.testing.assert_allclose(ranks.where({"class": "all"})["chi2"], rule(by_class))


@pytest.mark.parametrize("size", [2, 7, 64, 1000])
def test_rank_agreement_matches_scipy(size):
    rng = np.random.default_rng(size)
    a = np.append([0, 9], rng.integers(9, size=size - 2)).astype(float)
    b = a + np.append([0, 0], rng.integers(9, size=size - 2))
    assert (ranking.ranks(a) == stats.rankdata(-a)).all()
    both = ranking.ranks(a), ranking.ranks(b)
    assert ranking.spearman(*both) == pytest.approx(stats.spearmanr(a, b).statistic)
    assert ranking.kendall(*both) == pytest.approx(stats.kendalltau(a, b).statistic)
    best = [set(np.argsort(-v, kind="stable")[: -(-size // 5)]) for v in (a, b)]
    assert ranking.top_overlap(*both) == len(best[0] & best[1]) / len(best[0])


def test_at_a_cut_the_earlier_feature_stays():
    X, y = synthetic(features=1)
    result = run(data=write_libsvm("d", np.tile(X, 4), y), selector=["chi2", "weight-threshold"], keep=2)
    assert result.selected["feature"] == ["1", "2", "1", "2"]
    assert set(result.ranks["abs_weight_rank"]) == {2.5}


def order(X, y, selector, keep, **settings):
    data = write_libsvm("d", X, y)
    selected = run(data={"train": data, "test": data}, selector=selector, keep=keep, **settings).selected
    return [int(feature) - 1 for feature in selected["feature"]]


def test_rfe_matches_scikit_learn():
    X, y = synthetic(features=15)
    peer = feature_selection.RFE(LogisticRegression(tol=1e-10), n_features_to_select=1).fit(X, y)
    assert order(X, y, "rfe", [1, 15]) == np.argsort(peer.ranking_).tolist()


def test_l1_follows_the_order_of_entry():
    X, y = synthetic(classes=0, features=10)
    X -= X.mean(axis=0)
    assert order(X, y, "l1", 5, model="ridge") == list(lars_path(X, y - y.mean(), method="lasso")[1][:5])


@pytest.mark.parametrize("search", ["forward", "backward", "rfe", "l1", "best-subset"])
@pytest.mark.parametrize("classes", [2, 3])
def test_searches_find_planted_features(search, classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 90))
    y = np.digitize(X[:, [10, 50, 80]].sum(axis=1) + 0.5 * rng.normal(size=500), [-0.7, 0.7][: classes - 1])
    alone = order(X, y, search, 3)
    assert set(alone) == {10, 50, 80}
    swept = run(data={"train": (X, y), "test": (X, y)}, selector=search, keep=[1, 3, 6]).accuracy[1]
    assert swept["log_loss"] == pytest.approx(
        log_loss(y, LogisticRegression(tol=1e-10).fit(X[:, alone], y).predict_proba(X[:, alone])), abs=1e-5
    )


def test_forward_passes_over_a_copy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 6))
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    y = (2 * X[:, 0] + X[:, 2] + rng.normal(size=400) > 0).astype(int)
    assert set(order(X, y, "f-test", 2)) == {0, 1}
    assert order(X, y, "forward", 2)[1] == 2


def prepared(transform, train, test=None):
    schema = IdSchema("libsvm", np.arange(train.shape[1]), True, [f"x{j}" for j in range(train.shape[1])])
    preparation, X = Preparation.fit(arm_of(2, transform=transform), schema, train)
    return (X if test is None else preparation.apply(schema, test)), Layout.of(schema, preparation.steps).names


@pytest.mark.parametrize("density", [1, 0.2])
@pytest.mark.parametrize(
    ("transform", "peer"),
    [
        ("standardize", lambda is_dense: preprocessing.StandardScaler(with_mean=is_dense)),
        ("minmax", lambda _: preprocessing.MinMaxScaler()),
        ("maxabs", lambda _: preprocessing.MaxAbsScaler()),
        ("binarize", lambda _: preprocessing.Binarizer()),
        ("exp", lambda _: preprocessing.FunctionTransformer(np.exp)),
        ("exp + log1p", lambda _: preprocessing.FunctionTransformer(lambda X: np.log1p(np.exp(X)))),
        ("poly(2)", lambda _: preprocessing.PolynomialFeatures(2, include_bias=False)),
        ("poly(4)", lambda _: preprocessing.PolynomialFeatures(4, include_bias=False)),
        ("interactions", lambda _: preprocessing.PolynomialFeatures(interaction_only=True, include_bias=False)),
    ],
)
def test_transforms_match_scikit_learn(transform, peer, density):
    train, test = (synthetic(features=5, density=density, seed=seed)[0] for seed in (0, 1))
    X, names = prepared(transform, train, test)
    peer = peer(density == 1).fit(dense(train))
    np.testing.assert_allclose(dense(X), peer.transform(dense(test)), atol=1e-12)
    assert sparse.issparse(X) == (density < 1 and "exp" not in transform)
    if isinstance(peer, preprocessing.PolynomialFeatures):
        assert names == [name.replace(" ", "*") for name in peer.get_feature_names_out()]


@pytest.mark.parametrize("rows", [300, 301])
def test_bins_match_scikit_learn(rows):
    train, test = (synthetic(rows, seed=seed)[0] for seed in (0, 1))
    peer = preprocessing.KBinsDiscretizer(4, quantile_method="averaged_inverted_cdf").fit(train)
    assert (dense(prepared("bins(4)", train, test)[0]) == dense(peer.transform(test))).all()


@pytest.mark.parametrize("transform", ["exp", "bins(3)", "standardize", "minmax", "poly(2)"])
def test_a_column_that_training_lacks_makes_no_feature(transform):
    X = synthetic(features=1)[0]
    found, names = prepared(transform, np.column_stack([X, 0 * X]))
    assert dense(found).any(axis=0).tolist() == ["x1" not in name for name in names]


def test_bins_keep_sparse_data_sparse_and_rare_features_alive():
    X = synthetic(density=0.1)[0]
    assert prepared("bins(3)", X)[0].nnz == X.nnz
    rare = (np.arange(100) < 3).astype(float)[:, None]
    assert sorted(dense(prepared("bins(4)", rare)[0]).sum(axis=0)) == [0, 0, 0, 3]
    assert sorted(dense(prepared("bins(4)", 1 + rare)[0]).sum(axis=0)) == [0, 0, 3, 97]


@pytest.mark.parametrize("density", [1, 0.5])
def test_chains_on_some_columns(density):
    X = abs(synthetic(features=3, density=density)[0])
    found, names = prepared("log1p(x0) + maxabs(X0) + interactions(x0 x2)", X)
    a, b, c = dense(X).T
    a = np.log1p(a) / np.log1p(a).max()
    assert names == ["x1", "log1p(x0)", "x2", "log1p(x0)*x2"]
    np.testing.assert_allclose(dense(found), np.column_stack([b, a, c, a * c]))


@pytest.mark.parametrize(
    ("transform", "message"),
    [("log1p", "column 'b' has -4"), ("exp", "column 'a' has 900"), ("log1p(bb)", "did you mean 'b'")],
)
def test_a_value_outside_the_domain_names_its_column(transform, message):
    data = write("d.csv", "a,b,y\n" + "900,-4,0\n1,2,1\n" * 5)
    with pytest.raises(lrexp.InputError, match=message):
        run(data=data, transform=transform)


def test_a_huge_expansion_is_refused_with_its_size():
    with pytest.raises(lrexp.InputError, match="would make 1,250,075,000 features"):
        prepared("poly(2)", sparse.eye_array(50_000, format="csr"))
