"""Panels on which a function is smooth, found without being told of its kinks and jumps."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.polynomial import chebyshev

from mmtheory.numerics.arrays import Bools, Floats
from mmtheory.numerics.errors import ConvergenceError
from mmtheory.numerics.precision import is_extended, like
from mmtheory.numerics.quadrature import Resolution

Function: TypeAlias = Callable[[Floats], Floats]

_EPS = np.finfo(float).eps
_FIRST_PANELS = 4096
_MAX_PANELS = 200_000
_TOLERANCE = 2e-14  # of the function's weighted peak: a hundred roundings
_LEAST_DIGITS = 1e-10  # the relative error in the integral beyond which a function is refused

# The samples include a panel's ends, because a kink just inside one is invisible to Gauss nodes.
_DEGREE = 20
_SAMPLES = chebyshev.chebpts2(_DEGREE + 1)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_SAMPLES, _DEGREE)).T
_TO_MEAN = _TO_SERIES[:, ::2] @ (1 / (1 - np.arange(0, _DEGREE + 1, 2) ** 2))


def root_normal_weight(x: Floats) -> Floats:
    """A `weight` for normal expectations, which leaves room for a function's square."""
    return np.exp(-(x**2) / 4)


def smooth_panels(
    func: Function,
    lower: float,
    upper: float,
    *,
    name: str,
    breakpoints: Iterable[float] = (),
    weight: Function = np.ones_like,
) -> Floats:
    """Split an interval into few panels, on each of which `func` is a polynomial to rounding.

    Panels are halved until the Chebyshev series of degree 20 has converged on each, which corners
    every kink and jump, and are then merged where they can be. The first samples are at most
    1/50,000 of the interval apart; a narrower spike is seen only through `breakpoints`.

    Parameters
    ----------
    func : callable
        Vectorised, with finite values.
    lower, upper : float
    name : str
        What to call `func` in an error.
    breakpoints : iterable of float
        Known kinks and jumps.
    weight : callable
        The size of the factor that `func` will be integrated against. The panels need not
        resolve it: add edges for that.

    Returns
    -------
    ndarray
        Sorted edges, from `lower` to `upper`.

    Raises
    ------
    ConvergenceError
        If `func` is too rough or too noisy, or has a pole.
    """
    inner = [point for point in breakpoints if lower < point < upper]
    edges = np.union1d(np.linspace(lower, upper, _FIRST_PANELS + 1), inner)
    fit = _ChebyshevFit(func, weight, upper - lower)
    left, right = edges[:-1], edges[1:]
    finished = []
    while left.size:
        panels = fit.on(left, right)
        kept = (left, panels.integral, panels.energy, panels.energy_error)
        finished.append([column[panels.smooth] for column in kept])
        left, right = left[~panels.smooth], right[~panels.smooth]
        middle = (left + right) / 2
        if sum(columns[0].size for columns in finished) + 2 * middle.size > _MAX_PANELS:
            raise ConvergenceError(
                f"{name} cannot be integrated to ten digits: it is too rough or too noisy near "
                f"{middle[np.argmin(np.abs(middle))]:.6g}. Is it computed in double precision?"
            )
        left, right = np.concatenate([left, middle]), np.concatenate([middle, right])
    columns = np.concatenate(finished, axis=1)
    left, integrals, energy, energy_error = columns[:, np.argsort(columns[0])]
    if energy_error.sum() > _LEAST_DIGITS * energy.sum():
        raise ConvergenceError(
            f"{name} cannot be integrated to ten digits: it is unbounded near "
            f"{left[np.argmax(energy_error)]:.6g}"
        )
    return _merged(fit, np.append(left, upper), integrals)


def edges_in_precision(found: Floats, declared: Floats, precision: Any) -> Floats:
    """Edges as precise as `precision` is, from those that `smooth_panels` found in doubles.

    A found edge is only within rounding of its kink. With more digits it would hide the kink from
    every rule alike, whereas without it the rules of two precisions disagree, which is noticed. So
    only the `declared` kinks and one at 0 are kept, with edges as dense as the found ones between.
    """
    if not is_extended(precision):
        return found
    near_zero = np.abs(found[np.abs(found) < 1e-3])
    at_zero = [0.0] if near_zero.size and near_zero.max() < 1e-12 else []
    widths = np.diff(found)
    share = 0.3 + 0.4 * (Resolution.of(precision).width % 1)  # near a half, and new for each run
    between = (found[:-1] + share * widths)[widths > 1e-6]
    return like(precision, np.array([*declared, *at_zero, *between], dtype=object))


class _FittedPanels(NamedTuple):
    smooth: Bools
    integral: Floats
    allowed_error: Floats  # in that integral
    energy: Floats  # about the integral of the weighted square
    energy_error: Floats


class _ChebyshevFit:
    """Tells whether a function is a polynomial on panels, relative to its weighted peak."""

    def __init__(self, func: Function, weight: Function, span: float) -> None:
        self.func, self.weight, self.span = func, weight, span
        self.peak = 0.0  # set by the first panels, which cover the whole interval

    def on(self, left: Floats, right: Floats) -> _FittedPanels:
        # Sample two roundings inside the ends, since the value at a jump may be the neighbour's.
        # Doubles crowd at 0, where a thousandth of the span sets the size of a rounding instead.
        rounding = _EPS * np.maximum(np.maximum(np.abs(left), np.abs(right)), 1e-3 * self.span)
        width = right - left
        half_width = np.maximum(width / 2 - 2 * rounding, 0)
        x = ((left + right) / 2)[:, None] + half_width[:, None] * _SAMPLES
        values = self.func(x.ravel()).reshape(x.shape)
        weight = np.maximum(self.weight(x.ravel()).reshape(x.shape).max(axis=1), 1e-100)
        height = np.abs(values).max(axis=1) * weight
        self.peak = self.peak or height.max(initial=1e-300)

        # Rounding x moves the value by slope * eps * |x|; this also stops the halving at a jump.
        noise = 4 * _EPS * np.abs(x).max(axis=1) * np.ptp(values, axis=1) / width
        allowed = _TOLERANCE * self.peak / weight + noise
        last_terms = np.abs(values @ _TO_SERIES[:, -3:]).max(axis=1)
        smooth = (last_terms <= allowed) | (width <= 1e-2 * _EPS * self.span)

        # A panel of a few roundings cannot be sampled, so all of its height is in question.
        error = np.where(width < 30 * rounding, height, last_terms * weight)
        share = width * height / self.peak
        return _FittedPanels(
            smooth,
            integral=width * (values @ _TO_MEAN),
            allowed_error=width * allowed,
            energy=share * height / self.peak,
            energy_error=share * error / self.peak,
        )


def _merged(fit: _ChebyshevFit, edges: Floats, integrals: Floats) -> Floats:
    """Drop alternate edges for as long as the wider panels are smooth and keep their integrals."""
    first, idle_passes = 1, 0
    while idle_passes < 2 and edges.size > 2:
        at = np.arange(first, edges.size - 1, 2)
        wider = fit.on(edges[at - 1], edges[at + 1])
        change = np.abs(wider.integral - integrals[at - 1] - integrals[at])
        at = at[wider.smooth & (change <= 4 * wider.allowed_error)]
        integrals[at - 1] += integrals[at]
        edges, integrals = np.delete(edges, at), np.delete(integrals, at)
        first = 2 if first == 1 else 1  # the even edges take turns with the odd ones
        idle_passes = 0 if at.size else idle_passes + 1
    return edges
