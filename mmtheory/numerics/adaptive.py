"""Panels on which a function is smooth, found without being told of its kinks and jumps."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.polynomial import chebyshev

from mmtheory.numerics.arrays import Bools, Floats
from mmtheory.numerics.errors import ConvergenceError

Function: TypeAlias = Callable[[Floats], Floats]

_EPS = np.finfo(float).eps
_FIRST_PANELS = 4096
_MAX_PANELS = 200_000
_TOLERANCE = 2e-14

# Samples include a panel's ends: a kink just inside one is invisible to Gauss nodes.
_SAMPLES = chebyshev.chebpts2(21)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_SAMPLES, 20)).T
_TO_MEAN = _TO_SERIES[:, ::2] @ (1 / (1 - np.arange(0, 21, 2) ** 2))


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
    judge = _Judge(func, weight, edges)
    left, right = edges[:-1], edges[1:]
    finished = []
    while left.size:
        panels = judge.inspect(left, right)
        finished.append([column[panels.smooth] for column in (left, *panels[1:])])
        left, right = left[~panels.smooth], right[~panels.smooth]
        middle = (left + right) / 2
        if sum(columns[0].size for columns in finished) + 2 * middle.size > _MAX_PANELS:
            raise ConvergenceError(
                f"{name} cannot be integrated to ten digits: it is too rough or too noisy near "
                f"{middle[np.argmin(np.abs(middle))]:.6g}. Is it computed in double precision?"
            )
        left, right = np.concatenate([left, middle]), np.concatenate([middle, right])
    columns = np.concatenate(finished, axis=1)
    left, integrals, _, energy, doubt = columns[:, np.argsort(columns[0])]
    if doubt.sum() > 1e-10 * energy.sum():
        raise ConvergenceError(
            f"{name} cannot be integrated to ten digits: it is unbounded near "
            f"{left[np.argmax(doubt)]:.6g}"
        )
    return _merged(judge, np.append(left, upper), integrals)


class _Panels(NamedTuple):
    smooth: Bools
    integral: Floats
    allowed: Floats  # the error allowed in that integral
    energy: Floats  # about the integral of the weighted square
    doubt: Floats  # about the error in that


class _Judge:
    """Decides whether a function is smooth on panels, relative to its weighted peak."""

    def __init__(self, func: Function, weight: Function, edges: Floats) -> None:
        self.func, self.weight = func, weight
        self.span = edges[-1] - edges[0]
        self.peak = 0.0

    def inspect(self, left: Floats, right: Floats) -> _Panels:
        # A hair inside the ends, where the value at a jump belongs to the neighbour.
        hair = _EPS * np.maximum(np.maximum(np.abs(left), np.abs(right)), 1e-3 * self.span)
        width = right - left
        x = ((left + right) / 2)[:, None] + np.maximum(width / 2 - 2 * hair, 0)[:, None] * _SAMPLES
        values = self.func(x.ravel()).reshape(x.shape)
        weight = np.maximum(self.weight(x.ravel()).reshape(x.shape).max(axis=1), 1e-100)
        height = np.abs(values).max(axis=1) * weight
        self.peak = self.peak or height.max(initial=1e-300)
        # Rounding x moves the value by slope * eps * |x|; this also stops the halving at a jump.
        rounding = 4 * _EPS * np.abs(x).max(axis=1) * np.ptp(values, axis=1) / width
        allowed = _TOLERANCE * self.peak / weight + rounding
        tail = np.abs(values @ _TO_SERIES[:, -3:]).max(axis=1)
        smooth = (tail <= allowed) | (width <= 1e-2 * _EPS * self.span)
        tail = np.where(width < 30 * hair, height / weight, tail)  # too narrow to look inside
        share = width * height / self.peak
        energy, doubt = share * height / self.peak, share * tail * weight / self.peak
        return _Panels(smooth, width * (values @ _TO_MEAN), width * allowed, energy, doubt)


def _merged(judge: _Judge, edges: Floats, integrals: Floats) -> Floats:
    """Drop alternate edges for as long as the wider panels are smooth and keep their integrals."""
    first, idle_passes = 1, 0
    while idle_passes < 2 and edges.size > 2:
        at = np.arange(first, edges.size - 1, 2)
        wider = judge.inspect(edges[at - 1], edges[at + 1])
        change = np.abs(wider.integral - integrals[at - 1] - integrals[at])
        at = at[wider.smooth & (change <= 4 * wider.allowed)]
        integrals[at - 1] += integrals[at]
        edges, integrals = np.delete(edges, at), np.delete(integrals, at)
        first, idle_passes = 3 - first, 0 if at.size else idle_passes + 1
    return edges
