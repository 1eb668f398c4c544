"""Spectra: all that the solver knows of the features.

A spectrum is a law of eigenvalues X with signal weights w^2, whose sum C^2 is at most 1. Each
class gives the same few sums over it, in forms free of cancellation, in either precision.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mmtheory.numerics.arrays import Bools, Floats, Indices, chunks
from mmtheory.numerics.special import epsilon, sqrt


class Sums(NamedTuple):
    """Sums over a spectrum at the regulariser `lam`, with r = X / (X + lam)."""

    lam: Floats
    d1: Floats  # mean r
    d2: Floats  # mean r^2
    e1: Floats  # mean r / (X + lam)
    e2: Floats  # mean r^2 / (X + lam)
    s1: Floats  # sum w^2 r
    t1: Floats  # sum w^2 r / (X + lam)
    t2: Floats  # sum w^2 r^2 / (X + lam)
    penalty: Floats  # (1 - s1) / s1
    spread: Floats  # (sum w^2 r^2) / s1^2 - 1


class Spectrum(ABC):
    """The spectrum at each of a batch of points."""

    @abstractmethod
    def sums(self, lam: Floats) -> Sums:
        """The sums at one `lam` for each point."""

    @property
    @abstractmethod
    def mean(self) -> float:
        """The mean eigenvalue."""

    @property
    @abstractmethod
    def span(self) -> tuple[float, float]:
        """Roughly, the least and greatest eigenvalues that are not zero."""

    @property
    def reaches_zero(self) -> Bools | bool:
        """Whether eigenvalues crowd towards 0, so that 1/X has no mean."""
        return False

    def __getitem__(self, rows: Indices | slice | int) -> Self:
        return self

    def distinct(self) -> tuple[Self, int, Indices | slice]:
        """The different spectra in the batch, their number, and which one each point has."""
        return self, 1, slice(None)


@dataclass(frozen=True, eq=False)
class Discrete(Spectrum):
    """Positive eigenvalues, their shares of all the features, and signal weights that sum to 1."""

    eigenvalues: Floats
    shares: Floats
    signal: Floats

    def sums(self, lam: Floats) -> Sums:
        """The sums at one `lam` for each point."""
        if not lam.ndim:
            return Sums(lam, *self._block(lam))
        parts = chunks(lam.size or 1, self.eigenvalues.size)
        blocks = [self._block(lam[part]) for part in parts]
        return Sums(lam, *np.concatenate(blocks, axis=1))

    def _block(self, lam: Floats) -> Floats:
        shifted = self.eigenvalues + lam[..., None]
        kept, lost = self.eigenvalues / shifted, lam[..., None] / shifted
        # At lam = 0 the sums of 1/X can overflow, but the threshold does not need them.
        with np.errstate(over="ignore", invalid="ignore"):
            first = kept / shifted
            second = kept * first
            d1, d2, e1, e2 = (term @ self.shares for term in (kept, kept * kept, first, second))
            s1, rest, t1, t2 = (term @ self.signal for term in (kept, lost, first, second))
        deviation = kept * rest[..., None] - lost * s1[..., None]  # r - s1, exact near 0 and near 1
        spread = (deviation / s1[..., None]) ** 2 @ self.signal
        return np.array([d1, d2, e1, e2, s1, t1, t2, rest / s1, spread])

    @property
    def mean(self) -> float:
        """The mean eigenvalue."""
        return float(self.eigenvalues @ self.shares)

    @property
    def span(self) -> tuple[float, float]:
        """The least and greatest eigenvalues."""
        return float(self.eigenvalues.min()), float(self.eigenvalues.max())


@dataclass(frozen=True, eq=False)
class _OfActivation(Spectrum):
    """A spectrum made from an activation's linear and non-linear variances, mu1^2 and mu2^2."""

    linear: float
    nonlinear: float

    def __post_init__(self) -> None:
        # The formulas divide by mu1; this is as good as 0, to rounding.
        floor = epsilon(self.nonlinear) ** 2 * self.nonlinear
        object.__setattr__(self, "linear", max(self.linear, floor))

    @property
    def mean(self) -> float:
        """The mean eigenvalue."""
        return float(self.linear + self.nonlinear)

    @property
    def span(self) -> tuple[float, float]:
        """Roughly, the least and greatest eigenvalues that are not zero."""
        return float(self.nonlinear or self.linear), self.mean


@dataclass(frozen=True, eq=False)
class FiniteWidth(_OfActivation):
    """X = mu1^2 M + mu2^2, with M Marchenko-Pastur of ratio p/d and w^2 = (p/d) mu1^2 M / X."""

    p_over_d: Floats

    def sums(self, lam: Floats) -> Sums:
        """The sums at one `lam` for each point, from the quadratic for g = E 1/(M + z)."""
        ratio, nu = self.p_over_d, self.nonlinear / self.linear
        z = lam / self.linear + (nu + epsilon(lam) ** 4)  # never quite at the pole of the atom
        gap, total = 1 - ratio, 1 + ratio
        excess = 2 * z * total + gap * gap
        root = sqrt(z * z + excess)
        larger = root + abs(z + gap)
        g = np.where(z + gap > 0, 2 / larger, larger / (2 * ratio * z))[()]
        odds = ratio * g  # s1 / (1 - s1)
        rest = 1 / (1 + odds)
        # With D = M + z: g_j = E 1/D^j, h_j = E M/D^j, k_j = E M^2/D^j, by differentiating in z.
        h1 = g * rest
        g2, h2 = g / (rest * root), h1 / root
        above_z = excess / (root + z)
        k2 = h2 * above_z
        root_slope, half = (z + total) / root, 0.5 / root
        g3, h3 = g2 * half * (1 + 2 * odds + root_slope), h2 * half * (1 + root_slope)
        k3 = h2 * half * (above_z + (excess - z * total) / root)
        s1 = ratio * h1
        mixed2, mixed3 = k2 + nu * h2, k3 + nu * h3
        e1 = h2 + nu * g2
        return Sums(
            lam=lam,
            d1=h1 + nu * g,
            d2=mixed2 + nu * e1,
            e1=e1 / self.linear,
            e2=(mixed3 + nu * (h3 + nu * g3)) / self.linear,
            s1=s1,
            t1=ratio * h2 / self.linear,
            t2=ratio * mixed3 / self.linear,
            penalty=1 / odds,
            spread=(rest * rest + nu) / (root * s1),
        )

    @property
    def reaches_zero(self) -> Bools:
        """At the hard edge of the Marchenko-Pastur law, if mu2 = 0."""
        at_edge: Bools = np.logical_and(self.p_over_d == 1, self.nonlinear == 0)
        return at_edge

    def __getitem__(self, rows: Indices | slice | int) -> Self:
        return type(self)(self.linear, self.nonlinear, self.p_over_d[rows])

    def distinct(self) -> tuple[Self, int, Indices | slice]:
        """The different spectra in the batch, their number, and which one each point has."""
        if self.p_over_d.size == 1:
            return self, 1, slice(None)
        ratios, which = np.unique(self.p_over_d, return_inverse=True)
        return replace(self, p_over_d=ratios), ratios.size, which


@dataclass(frozen=True, eq=False)
class InfiniteWidth(_OfActivation):
    """The limit of `FiniteWidth` as p/d grows, with X divided by p/d and means taken over d."""

    def sums(self, lam: Floats) -> Sums:
        """The sums at one `lam` for each point."""
        resolvent = 1 / (self.linear + lam)
        kept = self.linear * resolvent
        t1 = kept * resolvent
        # Infinitely many vanishing eigenvalues, of total mu2^2; never quite at their pole.
        pole = 1 / (lam + epsilon(lam) ** 4 * self.mean)
        d1, e1 = kept + self.nonlinear * pole, t1 + self.nonlinear * pole**2
        return Sums(
            lam, d1, kept**2, e1, kept * t1, kept, t1, kept * t1, lam / self.linear, 0 * lam
        )
