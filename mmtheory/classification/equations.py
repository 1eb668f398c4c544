"""The equations that every classifier shares, with their analytic Jacobian.

They are system (212) of Montanari, Ruan, Saeed and Sohn in scale-free form; docs/theory.md derives
them and uses the same letters. A *jet* is an array whose first row is a value and whose other rows
are its slopes in the unknowns: beta, v, a third unknown, and log lambda.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mmtheory.classification.spectra import Sums
from mmtheory.laws.labels import Labels
from mmtheory.laws.ramp import ramp_moments
from mmtheory.laws.sides import Side
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.special import log

VALUE, BETA, V, THIRD, LOG_LAMBDA = range(5)
_REFLECTION = np.outer([1, -1, 1, 1, 1], [-1, 1, 1, 1])  # Y = -1 turns slopes in beta, and E[Y r]


class Moments(NamedTuple):
    """Jets of the moments of the residual r over both labels."""

    balance: Floats  # E[Y r]
    m1: Floats  # E[tau r]
    m2: Floats  # E[r^2]
    m0: Floats  # P(r > 0), or for a general loss -E[dR/d omega]
    mean: Floats  # E[r], a value only


def over_labels(labels: Labels, on_side: Callable[[Side], Floats]) -> Moments:
    """Add up each side's jets, whose first slope is in c = Y beta."""
    side, *others = labels.sides
    total = on_side(side)
    mean = +total[0, VALUE]
    for minus in map(on_side, others):
        mean += minus[0, VALUE]
        total += (minus.T * _REFLECTION).T
    balance, m1, m2, m0 = total
    return Moments(balance, m1, m2, m0, mean)


def margin_moments(labels: Labels, beta: Floats, v: Floats, u: Floats) -> Moments:
    """The moments of r = (u - Y (beta + u E Y) - v tau - Z)_+, with u as the third unknown.

    For large u the intercept tends to u E Y; measured from there, it does not cancel against u.
    """

    def on_side(side: Side) -> Floats:
        weight = 1 - side.label * labels.imbalance
        jets = np.zeros((4, 5, *v.shape), dtype=v.dtype)
        jets[:, :THIRD] = ramp_moments(side, weight * u - side.label * beta, v)
        jets[:, THIRD] = -weight * jets[:, BETA]
        return jets

    return over_labels(labels, on_side)


def logarithm(jet: Floats) -> Floats:
    """The jet of the logarithm."""
    result: Floats = jet / jet[VALUE]
    result[VALUE] = log(jet[VALUE])
    return result


def spectral_m0(gamma: Floats, sums: Sums) -> Floats:
    """The jet of gamma d1, which (d) equates to m0. Put for m0, it makes (a) and (e) convex."""
    jet = np.zeros((5, *gamma.shape), dtype=gamma.dtype)
    jet[VALUE], jet[LOG_LAMBDA] = gamma * sums.d1, -gamma * sums.lam * sums.e1
    return jet


def alignment(moments: Moments, m0: Floats, v: Floats, penalty: Floats, slope: Floats) -> Floats:
    """(e) E[Y r] = 0 and (a) m1 = m0 v penalty; `slope` is the penalty's, in log lambda."""
    pull = m0 * (v * penalty) - moments.m1
    pull[V] += m0[VALUE] * penalty
    pull[LOG_LAMBDA] += m0[VALUE] * v * slope
    return np.array([-moments.balance, pull]) / abs(moments.mean)


def penalty_slope(sums: Sums) -> Floats:
    """The slope of (1 - s1) / s1 in log lambda."""
    return sums.lam * sums.t1 / sums.s1**2


def dual_energy(moments: Moments, m0: Floats, gamma: Floats) -> Floats:
    """The jet of gamma m2 / m0^2."""
    relative: Floats = moments.m2 / moments.m2[VALUE] - 2 * m0 / m0[VALUE]
    relative[VALUE] = 1
    energy: Floats = relative * (gamma * moments.m2[VALUE] / m0[VALUE] ** 2)
    return energy


def stationarity(moments: Moments, m0: Floats, energy: Floats, v: Floats, sums: Sums) -> Floats:
    """(e), (a), (b) and (d), where `m0` is `spectral_m0`."""
    support = logarithm(moments.m0 / m0[VALUE])
    support[LOG_LAMBDA] -= m0[LOG_LAMBDA] / m0[VALUE]
    balance, pull = alignment(moments, m0, v, sums.penalty, penalty_slope(sums))
    return np.array([balance, pull, logarithm(noise_variance(energy, v, sums)), support])


def noise_variance(energy: Floats, v: Floats, sums: Sums) -> Floats:
    """The right side of (b): the variance of the score's noise over sigma^2, which must be 1."""
    spread_slope = 2 * sums.lam * ((1 + sums.spread) * sums.s1 * sums.t1 - sums.t2) / sums.s1**2
    return _quadratic_form(energy, sums.d2, -2 * sums.lam * sums.e2, v, sums.spread, spread_slope)


def squared_norm(energy: Floats, v: Floats, sums: Sums) -> Floats:
    """The right side of (c): |theta|^2 / sigma^2."""
    weight = sums.t1 / sums.s1**2
    slope = 2 * (sums.t2 - sums.t1) / sums.s1**2 + 2 * weight * sums.lam * sums.t1 / sums.s1
    return _quadratic_form(energy, sums.e1, 2 * (sums.e2 - sums.e1), v, weight, slope)


def _quadratic_form(
    energy: Floats, noise: Floats, noise_slope: Floats, v: Floats, signal: Floats, slope: Floats
) -> Floats:
    """The jet of ``energy noise + v^2 signal``, given the two weights' slopes in log lambda."""
    jet = energy * noise
    jet[VALUE] += v * v * signal
    jet[V] += 2 * v * signal
    jet[LOG_LAMBDA] += energy[VALUE] * noise_slope + v * v * slope
    return jet


def v_scale(v: Floats, moments: Moments, m0: Floats, s1: Floats) -> Floats:
    """The size of v, or where the labels are random, the size it would have if they were not."""
    return abs(v) + s1 * abs(moments.mean) / m0


def extras(moments: Moments, energy: Floats, v: Floats, sums: Sums) -> Floats:
    """What results need from a root: m0, m2, E r, and |theta|^2 / sigma^2 by (c)."""
    norm = energy[VALUE] * sums.e1 + (v / sums.s1) ** 2 * sums.t1
    return np.array([moments.m0[VALUE], moments.m2[VALUE], moments.mean, norm])
