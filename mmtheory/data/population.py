"""A table as the population that subsamples are drawn from."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import svd

from mmtheory.data import cavity
from mmtheory.finite.hull import ROUGH, TIE, Hull
from mmtheory.finite.sample import binary_scale, labelled_sample
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import flag


@dataclass(frozen=True, eq=False)
class Population:
    """Checked features and labels of -1 and +1, in the coordinates that each method needs."""

    X: Floats
    signs: Floats
    fit_intercept: bool

    @classmethod
    def of(cls, X: ArrayLike, y: ArrayLike, fit_intercept: bool) -> Self:
        """Check a user's table."""
        return cls(*labelled_sample(X, y), flag("fit_intercept", fit_intercept))

    @cached_property
    def hull(self) -> Hull:
        """What decides whether rows are separable, which the columns' scales do not affect."""
        return Hull.of_sample(self.X, self.signs, self.fit_intercept).levelled()

    @cached_property
    def separable(self) -> bool:
        """Whether the whole table is, exactly."""
        return self.hull.nearest(ROUGH).point is not None

    @cached_property
    def _factors(self) -> tuple[Floats, Floats]:
        """Orthonormal columns, and what multiplies them to give X, centred for an intercept."""
        scales = binary_scale(np.abs(self.X).max(axis=0))
        scaled = self.X / scales
        rounding = TIE * np.linalg.norm(scaled)
        if self.fit_intercept:
            scaled -= scaled[0].copy()  # leaves a constant column exactly zero
            scaled -= scaled.mean(axis=0)
        left, values, right = svd(scaled, full_matrices=False, check_finite=False)
        rank = np.count_nonzero(values > 8 * rounding)
        return left[:, :rank], values[:rank, None] * right[:rank] * scales

    @property
    def rank(self) -> int:
        """The number of independent features, not counting the intercept."""
        return len(self._factors[1])

    @cached_property
    def white(self) -> Floats:
        """Uncorrelated features of mean square 1, which separate the same subsamples as X."""
        return np.asarray(np.sqrt(len(self.X)) * self._factors[0])

    @cached_property
    def principal(self) -> Floats:
        """X on its principal axes: as many columns as its rank, and the same margins."""
        left, rest = self._factors
        axes, values, _ = svd(rest, full_matrices=False, check_finite=False)
        return np.asarray(left @ (axes * values))

    @cached_property
    def predicted_critical_size(self) -> float | None:
        """By the cavity method: infinite for a separable table, and None if not converged."""
        if self.separable:  # the iteration might still return a size
            return math.inf
        share = cavity.critical_share(self._signed(self.white)) if self.rank else None
        return None if share is None else share * len(self.X)

    @cached_property
    def contradictions(self) -> tuple[int, int]:
        """How many single rows, and pairs of rows, no hyperplane can classify."""
        rows = self._signed(self.X / binary_scale(np.abs(self.X).max(axis=0)))
        rows *= np.random.default_rng(0).uniform(1, 2, rows.shape[1])
        keys = rows.sum(axis=1)  # opposite rows get opposite keys
        which = np.unique(np.abs(keys), return_inverse=True)[1]
        return int(np.sum(keys == 0)), int(
            np.bincount(which, keys > 0) @ np.bincount(which, keys < 0)
        )

    def predict(self, n: int) -> cavity.Prediction | None:
        """By the cavity method, for subsamples of size `n`; None if not converged."""
        return cavity.predict(self._signed(self.principal), n, self.fit_intercept)

    def _signed(self, features: Floats) -> Floats:
        """The rows y x, or y (x, 1) with an intercept."""
        ones = np.ones((len(features), int(self.fit_intercept)))
        return np.asarray(np.hstack([features, ones]) * self.signs[:, None])
