"""A spectrum condensed to a few nodes an octave, and its sums at a given kappa.

Every sum in the theory is of a rational function of the eigenvalue x, with its only pole at
-kappa. Between 2^e and 2^(e+1) a polynomial of degree 23 matches such a function to rounding,
whatever kappa is. So the levels of an octave can hand their weights to 24 Chebyshev nodes, once,
and a solve then costs the same for ten million levels as for a thousand.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from mmtheory.numerics.arrays import Bools, Floats, Indices, chunks

_NODES = chebyshev.chebpts1(24)  # the error falls as (3 + sqrt(8))^-24
_FROM_MOMENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _NODES.size - 1)).T


class Freedom(NamedTuple):
    """The degrees of freedom D = whole - shortfall + excess, in parts that keep their digits."""

    whole: Floats  # the multiplicity of the octaves above kappa
    shortfall: Floats  # sum m kappa/(x + kappa) over those
    excess: Floats  # sum m x/(x + kappa) over the rest, and T/kappa
    shortfall_slope: Floats  # in log kappa
    excess_slope: Floats  # in -log kappa

    @property
    def total(self) -> Floats:
        """D itself."""
        return self.whole - self.shortfall + self.excess

    @property
    def slope(self) -> Floats:
        """G, the slope of D in -log kappa."""
        return self.shortfall_slope + self.excess_slope

    def unused(self, size: Floats) -> Floats:
        """Return ``size - D``: the samples or features that the fit does not use up."""
        return size - self.whole + self.shortfall - self.excess


class ErrorSums(NamedTuple):
    """Sums over the levels, of which a share a = x/(x + kappa) is learned and b = 1 - a missed."""

    bias: Floats  # E0 + sum E b^2
    bias_slope: Floats  # sum E a b^2, half the slope in log kappa
    feature_bias: Floats  # sum E a b
    variance: Floats  # sum m a^2
    variance_slope: Floats  # sum m a^2 b, half the slope in -log kappa


def shares(eigenvalues: Floats, log_kappa: Floats) -> tuple[Floats, Floats]:
    """Return x/(x + kappa) and kappa/(x + kappa) for positive x, a row for each kappa."""
    with np.errstate(over="ignore", invalid="ignore"):
        root = np.exp(-log_kappa / 2)[:, None]  # kappa itself may underflow
        ratio = eigenvalues * root * root
        missed = 1 / (1 + ratio)
        return np.fmin(ratio * missed, 1), missed  # fmin turns inf * 0 into 1


class Octaves:
    """The levels of a spectrum, grouped by powers of two from the largest eigenvalue down."""

    def __init__(
        self,
        eigenvalues: Floats,
        multiplicity: Floats,
        energy: Floats,
        tail_trace: float,
        tail_energy: float,
    ) -> None:
        self.tail_trace = tail_trace
        self.lost_energy = tail_energy + float(energy[eigenvalues == 0].sum())
        positive = np.flatnonzero(eigenvalues)
        # Octaves are numbered by minus the binary exponent, which grows as eigenvalues fall.
        depth = -np.frexp(eigenvalues[positive])[1].astype(np.int16)
        order = np.argsort(depth, kind="stable")  # a radix sort, in linear time
        depths, starts = np.unique(depth[order], return_index=True)
        floors = np.ldexp(0.5, -depths)
        nodes, counts, traces = [np.empty((3, 0))], [], []
        for floor, rows in zip(floors, np.split(positive[order], starts)[1:], strict=True):
            levels = np.stack([eigenvalues[rows], multiplicity[rows], energy[rows]])
            nodes.append(_condensed(levels, floor))
            counts.append(levels[1].sum())
            traces.append(levels[0] @ levels[1])
        self.eigenvalues, self.multiplicity, self.energy = np.concatenate(nodes, axis=1)
        self.log_floors = np.log(floors)  # the lower end of each octave
        self._octave = np.repeat(np.arange(floors.size), [part.shape[1] for part in nodes[1:]])
        # Entry k is for a cut after k octaves.
        self.count_above = np.cumsum([0.0, *counts])
        self.trace_below = np.cumsum([tail_trace, *traces[::-1]])[::-1]
        self.rank = np.inf if tail_trace else float(self.count_above[-1])

    def freedom(self, log_kappa: Floats) -> Freedom:
        """Sum the degrees of freedom at each kappa."""

        def terms(learned: Floats, missed: Floats, above: Bools) -> Sequence[Floats]:
            shortfall, excess = missed * above, learned * ~above
            parts = (shortfall, excess, shortfall * learned, excess * missed)
            return [part @ self.multiplicity for part in parts]

        shortfall, excess, *slopes = self._sums(terms, 4, log_kappa)
        with np.errstate(over="ignore"):
            tail = np.exp(np.log(self.tail_trace) - log_kappa) if self.tail_trace else 0.0
        whole = self.count_above[self._cut(log_kappa)]
        return Freedom(whole, shortfall, excess + tail, slopes[0], slopes[1] + tail)

    def error_sums(self, log_kappa: Floats) -> ErrorSums:
        """Sum the parts of the risk at each kappa."""

        def terms(learned: Floats, missed: Floats, _: Bools) -> Sequence[Floats]:
            both = learned * missed
            biases = [x @ self.energy for x in (missed * missed, both * missed, both)]
            return biases + [x @ self.multiplicity for x in (learned * learned, learned * both)]

        bias, *others = self._sums(terms, 5, log_kappa)
        return ErrorSums(bias + self.lost_energy, *others)

    def _cut(self, log_kappa: Floats) -> Indices:
        """Count the octaves that lie wholly above each kappa."""
        return np.searchsorted(-self.log_floors, -log_kappa)

    def _sums(
        self,
        terms: Callable[[Floats, Floats, Bools], Sequence[Floats]],
        count: int,
        log_kappa: Floats,
    ) -> Floats:
        sums = np.empty((count, log_kappa.size))
        for rows in chunks(log_kappa.size, 2 * self.eigenvalues.size):
            above = self._octave < self._cut(log_kappa[rows])[:, None]
            sums[:, rows] = terms(*shares(self.eigenvalues, log_kappa[rows]), above)
        return sums


def _condensed(levels: Floats, floor: float) -> Floats:
    """Move one octave's rows (eigenvalue, multiplicity, energy) onto nodes, if those are fewer."""
    if levels.shape[1] <= _NODES.size:
        return levels
    moments = sum(
        levels[1:, rows] @ chebyshev.chebvander(levels[0, rows] / floor * 2 - 3, _NODES.size - 1)
        for rows in chunks(levels.shape[1], 4)
    )
    return np.vstack([floor * ((_NODES + 3) / 2), moments @ _FROM_MOMENTS.T])
