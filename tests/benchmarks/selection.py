"""`best-subset` beside abess."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from lrexp.selectors.best_subset import best_subset
from lrexp.selectors.search import Search
from lrexp.selectors.training import Training
from tests.benchmarks import shapes, timing
from tests.support import arm_of

SIZES = range(1, 31)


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
