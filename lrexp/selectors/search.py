"""What searches are given and return, and the score tests that guide them.

The steps that a search takes never depend on `keep`, which only says where it may stop. So one
search serves every `keep`, and gives each the features that it would get alone.
"""

from dataclasses import dataclass, field

import numpy as np

from lrexp import matrix
from lrexp.arm import Arm
from lrexp.cached import cached
from lrexp.engine.gram import inverse_root
from lrexp.engine.hessian import sampled_gram
from lrexp.engine.passes import suits_lanes
from lrexp.matrix import Array, Matrix
from lrexp.models.imbalance import row_weights
from lrexp.selectors.ranking import best_first
from lrexp.selectors.training import Training

_POOL, _POOL_FEATURES, _ALL_FEATURES = 60, 1_000, 400  # which candidates get the exact score test


@dataclass
class Selection:
    order: Array  # the free units, the best first
    sets: dict[int, Array] = field(default_factory=dict)  # by size, where the best set is not the start of `order`

    @property
    def by_entry(self) -> Array:
        """The units by the smallest set that holds each."""
        if not self.sets:
            return self.order
        listed = np.concatenate([*(self.sets[size] for size in sorted(self.sets)), self.order])
        return listed[np.sort(np.unique(listed, return_index=True)[1])]

    def best(self, count: int) -> Array:
        return self.sets.get(count, self.order[:count])


@dataclass
class Search:
    training: Training
    arm: Arm
    fewest: int  # the smallest and largest `keep`
    most: int
    _gram: tuple[Array, Array] | None = field(default=None, init=False)

    @cached
    def weights(self) -> Array:
        return row_weights(self.arm.reweight, self.training.y, self.training.classes)

    def features(self, free: Array) -> Array:
        """Of a model with these free units. Those that are always kept come first."""
        return self.training.units.features(np.append(self.training.units.forced, free))

    def columns(self, features: Array) -> Matrix:
        X = self.training.X
        if not matrix.is_sparse(X):
            return self._by_column[features].T
        taken = self._by_column[:, features]
        is_small = X.shape[0] * len(features) < max((3 if suits_lanes(X) else 8) * taken.nnz, 50_000)
        return taken.toarray() if is_small else taken.tocsr()

    def gram(self, features: Array, curvature: Array) -> Array:
        """XᵀCX of the centred features. That of most features is kept, for as long as C keeps its shape."""
        X, total, rows = self.training.X, curvature.sum(), max(30 * len(features), 5_000)
        if 2 * len(features) <= X.shape[1]:
            return sampled_gram(self.columns(features), curvature, rows)
        if self._gram is None or np.abs(curvature / total - self._gram[0]).sum() > 0.1:
            self._gram = curvature / total, sampled_gram(X, curvature / total, rows)
        return total * self._gram[1][features][:, features]

    @cached
    def _by_column(self) -> Matrix:
        return self.training.X.tocsc() if matrix.is_sparse(self.training.X) else matrix.transposed(self.training.X)


class Tests:
    """Score and Wald tests of units, from a quadratic model of the loss around one fit.

    With residuals R (rows, outputs) and one curvature a row, a set S of features gains
    bₛᵀ Hₛₛ⁻¹ bₛ, where H = XᵀCX + ridge and b = Xᵀ(R + CXW), for centred X. That is on the scale of chi-square.
    """

    def __init__(
        self, search: Search, active: Array, W: Array, residuals: Array, curvature: Array, ridge: float
    ) -> None:
        """W holds the fit's weights for search.features(active)."""
        self._search, self._active, self._W, self._ridge, self._curvature = search, active, W, ridge, curvature
        training, self._units = search.training, search.training.units
        residuals = residuals - curvature[:, None] * (residuals.sum(axis=0) / curvature.sum())
        self._pull = (residuals.T @ training.X).T
        self._outputs = max(len(training.classes) - 1, 1)
        # As if each feature were uncorrelated with all others.
        alone = matrix.divided(np.square(self._pull).sum(axis=1), training.variance * curvature.sum() + ridge)
        self.marginal = self._units.reduced(np.add, alone) - self._outputs * (self._units.degrees - 1)
        is_waiting = self._units.is_free.copy()
        is_waiting[active] = False
        self._waiting = np.flatnonzero(is_waiting)

    @cached
    def waiting(self) -> Array:
        """The free units that are not active, the most promising first."""
        return self._most_promising(self._waiting, len(self._waiting))

    def _most_promising(self, units: Array, count: int) -> Array:
        if count < len(units):  # of many thousands, only these need sorting
            bar = np.partition(marginal := self.marginal[units], -count)[-count]
            units = units[marginal >= bar - 1e-9 * abs(bar)]
        return units[best_first(self.marginal[units])][:count]

    @cached
    def pool(self) -> Array:
        """The waiting units that are worth an exact test."""
        sizes = self._units.sizes[self._waiting]
        if sizes.sum() <= _ALL_FEATURES:
            return self.waiting
        narrow = self._most_promising(self._waiting[sizes <= _POOL_FEATURES], _POOL)
        return narrow[np.cumsum(self._units.sizes[narrow]) <= _POOL_FEATURES]

    @cached
    def is_affordable(self) -> bool:
        """A text column, for one, is too wide for exact tests."""
        waits = (self._units.sizes[self._most_promising(self._waiting, 1)] > _POOL_FEATURES).any()
        return len(self._W) <= _POOL_FEATURES and not waits

    @cached
    def _quadratic(self) -> tuple[Array, Array, Array]:
        """H and b, and each of their features' unit."""
        features = self._search.features(np.append(self._active, self.pool))
        H, varies = self._search.gram(features, self._curvature), self._search.training.variance[features] > 0
        H *= varies * varies[:, None]
        b = (self._pull[features] + H[:, : len(self._W)] @ self._W) * varies[:, None]
        H[np.diag_indices(len(H))] += self._ridge + 1e-7 * H.diagonal() + ~varies
        return H, b, self._units.of[features]

    def gains(self, chosen: Array) -> Array:
        """By unit: what adding it to the chosen ones would gain, or what dropping it would lose. Others have NaN."""
        H, b, unit_of = self._quadratic
        is_in = ~self._units.is_free
        is_in[chosen] = True
        inside, outside = np.flatnonzero(is_in[unit_of]), np.flatnonzero(~is_in[unit_of])
        root = inverse_root(H[inside][:, inside])
        whitened, across = root @ b[inside], root @ H[inside][:, outside]
        gains = np.full(len(is_in), np.nan)
        _quadratic_forms(gains, unit_of, inside, root.T @ whitened, root, None)
        _quadratic_forms(gains, unit_of, outside, b[outside] - across.T @ whitened, across, H)
        return gains

    def weights(self, chosen: Array) -> Array:
        """The quadratic model's best W for search.features(chosen)."""
        H, b, unit_of = self._quadratic
        first = np.zeros(len(self._units), np.int64)
        first[unit_of[::-1]] = np.arange(len(unit_of))[::-1]
        units = np.append(self._units.forced, chosen)
        sizes = self._units.sizes[units]
        places = np.arange(sizes.sum()) + np.repeat(first[units] - (np.cumsum(sizes) - sizes), sizes)
        return np.linalg.solve(H[places][:, places], b[places])


def _quadratic_forms(out: Array, unit_of: Array, features: Array, v: Array, A: Array, H: Array | None) -> None:
    """out[u] = vᵤᵀ Mᵤᵤ⁻¹ vᵤ, where M is AᵀA, or H - AᵀA on these features. A unit's features stand side by side."""
    unit_of = unit_of[features]
    diagonal = np.einsum("ij,ij->j", A, A)
    out[unit_of] = matrix.divided(
        np.square(v).sum(axis=1), diagonal if H is None else H.diagonal()[features] - diagonal
    )
    starts = np.flatnonzero(np.append(True, unit_of[1:] != unit_of[:-1]))
    sizes = np.append(starts[1:], len(unit_of)) - starts
    if sizes.max() <= 1:
        return
    M = A.T @ A if H is None else H[features][:, features] - A.T @ A
    widths = np.where(sizes > 1, 3 ** np.ceil(np.log(sizes) / np.log(3)), 0)  # blocks are padded to a few sizes
    for width in set(widths.tolist()) - {0}:
        own = np.flatnonzero(widths == width)
        is_real = (within := np.arange(sizes[own].max())) < sizes[own, None]
        places = np.where(is_real, starts[own, None] + within, 0)
        blocks = M[places[:, :, None], places[:, None, :]]
        blocks = np.where(is_real[:, :, None] & is_real[:, None, :], blocks, np.eye(len(within)))
        parts = v[places] * is_real[:, :, None]
        out[unit_of[starts[own]]] = (np.linalg.solve(blocks, parts) * parts).sum(axis=(1, 2))


def placed(coefficients: Array, features: Array, wanted: Array) -> Array:
    """Coefficients for other features, with zeros where there were none."""
    spread = np.zeros((max(features.max(initial=0), wanted.max(initial=0)) + 2, coefficients.shape[1]))
    spread[np.append(features, -1)] = coefficients
    return spread[np.append(wanted, -1)]
