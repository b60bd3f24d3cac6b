"""`lrexp.Selector`: any of lrexp's selectors as a scikit-learn transformer."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from lrexp import matrix
from lrexp.config import grid, loading
from lrexp.data.dataset import Dataset
from lrexp.data.ids import IdSchema
from lrexp.errors import InputError
from lrexp.filters import choose
from lrexp.matrix import Array

try:
    from sklearn.base import BaseEstimator
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.multiclass import type_of_target
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError:
    raise ImportError('lrexp.Selector needs scikit-learn; in the lrexp folder, run pip install ".[sklearn]"') from None


class Selector(SelectorMixin, BaseEstimator):
    """Keeps the best `keep` features, a count or a share such as "10%", by a selector's name or your own score(X, y).

    `settings` holds other config keys, such as {"C": 0.1, "transform": "standardize"}. They shape the choice, never the
    values that `transform` returns. After `fit`, `kept_` has the features' places, the best first.
    """

    def __init__(
        self,
        selector: str | Callable[..., Any] = "chi2",
        keep: int | str = "50%",
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.selector, self.keep, self.settings = selector, keep, settings

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, order="C", ensure_min_samples=2)
        defaults = {"model": "ridge"} if type_of_target(y, raise_unknown=True) == "continuous" else {}
        stated = {"data": "-", **defaults, **(self.settings or {}), "selector": self.selector, "keep": self.keep}
        grid.check(config := loading.load(stated, where="Selector"))
        classes: list[str] = []
        if not config.is_regression:
            labels, y = np.unique(y, return_inverse=True)
            if len(classes := list(map(str, labels.tolist()))) < 2:
                raise InputError("Selector: y has one class only")
        if matrix.is_sparse(X):
            X = matrix.sparse(X).copy()
            X.sum_duplicates()
        names = getattr(self, "feature_names_in_", None)
        schema = IdSchema(
            "array", np.arange(X.shape[1]), not matrix.is_sparse(X), None if names is None else list(names)
        )
        self.kept_ = choose(config, Dataset("X", schema, classes, X, y if classes else y.astype(float), {}))
        return self

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.kept_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.target_tags.required = True, True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
