"""Moments of a residual r that is linear where it is not zero, with Z integrated in closed form.

They are E[r], E[tau r], E[r^2] and P(r != 0), as an array of shape (4, 3, points): each value, then
its slopes in -shift and in v.
"""

import numpy as np

from mmtheory.laws.sides import Side
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.special import normal_cdf, normal_pdf

_FRACTION_TERMS = 120


def ramp_moments(side: Side, shift: Floats, v: Floats) -> Floats:
    """The moments of r = (shift - v tau - Z)_+."""
    if side.tail_matters:
        active, edge, r, square = side.expect(_ramp_to_the_last_digit, shift, v)
        return _with_slopes(active, edge, r[0], r[1], square[0])
    active, edge = side.expect(_cdf_and_pdf, shift, v)
    return _piecewise_moments(active, edge, shift, v)


def linear_moments(side: Side, shift: Floats, v: Floats) -> Floats:
    """The moments of r = shift - v tau - Z."""
    active = np.add.outer(side.moments, 0 * v)
    return _piecewise_moments(active, 0 * active, shift, v)


def _cdf_and_pdf(a: Floats) -> tuple[Floats, Floats]:
    return normal_cdf(a), normal_pdf(a)


def _ramp_to_the_last_digit(a: Floats) -> tuple[Floats, ...]:
    """Phi, phi, E(a - Z)_+ and E(a - Z)_+^2, without the cancellation of closed forms at a < 0."""
    cdf, pdf = _cdf_and_pdf(a)
    r = a * cdf + pdf
    square = a * r + cdf
    tail = (a < -1.25) & (a > -9)
    depth = -a[tail]
    # Laplace's continued fraction gives the ratios of successive E(a - Z)_+^k / k!.
    ratios = [2 / (depth + np.sqrt(depth**2 + 4 * _FRACTION_TERMS + 2))]
    for k in range(_FRACTION_TERMS, 0, -1):
        ratios = [1 / (depth + k * ratios[0]), *ratios[:2]]
    cdf[tail], r[tail], half_square = pdf[tail] * np.cumprod(ratios, axis=0)
    square[tail] = 2 * half_square
    return cdf, pdf, r, square


def _piecewise_moments(active: Floats, edge: Floats, shift: Floats, v: Floats) -> Floats:
    """From E[tau^k Phi(a)] and E[tau^k phi(a)], since E(a - Z)_+ = a Phi(a) + phi(a)."""
    r, tau_r = (shift * active[k] - v * active[k + 1] + edge[k] for k in (0, 1))
    return _with_slopes(active, edge, r, tau_r, shift * r - v * tau_r + active[0])


def _with_slopes(active: Floats, edge: Floats, r: Floats, tau_r: Floats, square: Floats) -> Floats:
    return np.array(
        [
            [r, -active[0], -active[1]],
            [tau_r, -active[1], -active[2]],
            [square, -2 * r, -2 * tau_r],
            [active[0], -edge[0], -edge[1]],
        ]
    )
