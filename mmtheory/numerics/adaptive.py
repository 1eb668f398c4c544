"""Panels on which a function is smooth, found without being told of its kinks and jumps."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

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
        If `func` is too rough or too noisy.
    """
    inner = [point for point in breakpoints if lower < point < upper]
    edges = np.union1d(np.linspace(lower, upper, _FIRST_PANELS + 1), inner)
    judge = _Judge(func, weight, edges)
    left, right = edges[:-1], edges[1:]
    while left.size:
        rough = ~judge.inspect(left, right)[0]
        left, right = left[rough], right[rough]
        middle = (left + right) / 2
        edges = np.concatenate([edges, middle])
        if edges.size > _MAX_PANELS:
            raise ConvergenceError(
                f"{name} cannot be integrated to ten digits: it is too rough or too noisy near "
                f"{middle[np.argmin(np.abs(middle))]:.6g}. Is it computed in double precision?"
            )
        left, right = np.concatenate([left, middle]), np.concatenate([middle, right])
    return _merged(judge, np.unique(edges))


class _Judge:
    """Decides whether a function is smooth on panels, relative to its weighted peak."""

    def __init__(self, func: Function, weight: Function, edges: Floats) -> None:
        self.func, self.weight = func, weight
        self.span = edges[-1] - edges[0]
        x = self._samples(edges[:-1], edges[1:]).ravel()
        self.tolerance = _TOLERANCE * np.max(np.abs(func(x)) * weight(x))

    def _samples(self, left: Floats, right: Floats) -> Floats:
        # A hair inside the ends, where the value at a jump belongs to the neighbour.
        hair = _EPS * np.maximum(np.maximum(np.abs(left), np.abs(right)), 1e-3 * self.span)
        half = np.maximum((right - left) / 2 - 2 * hair, 0)
        return ((left + right) / 2)[:, None] + half[:, None] * _SAMPLES

    def inspect(self, left: Floats, right: Floats) -> tuple[Bools, Floats, Floats]:
        """Return whether each panel is smooth, the integral there, and the error allowed in it."""
        x = self._samples(left, right)
        values = self.func(x.ravel()).reshape(x.shape)
        width = right - left
        # Rounding x moves the value by slope * eps * |x|; this also stops the halving at a jump.
        rounding = 4 * _EPS * np.abs(x).max(axis=1) * np.ptp(values, axis=1) / width
        weight = np.maximum(self.weight(x.ravel()).reshape(x.shape).max(axis=1), 1e-100)
        allowed = self.tolerance / weight + rounding
        tail = np.abs(values @ _TO_SERIES[:, -3:]).max(axis=1)
        smooth = (tail <= allowed) | (width <= 1e-2 * _EPS * self.span)
        return smooth, width * (values @ _TO_MEAN), width * allowed


def _merged(judge: _Judge, edges: Floats) -> Floats:
    """Drop alternate edges for as long as the wider panels are smooth and keep their integrals."""
    integrals = judge.inspect(edges[:-1], edges[1:])[1]
    first, idle_passes = 1, 0
    while idle_passes < 2 and edges.size > 2:
        at = np.arange(first, edges.size - 1, 2)
        smooth, integral, allowed = judge.inspect(edges[at - 1], edges[at + 1])
        at = at[smooth & (np.abs(integral - integrals[at - 1] - integrals[at]) <= 4 * allowed)]
        integrals[at - 1] += integrals[at]
        edges, integrals = np.delete(edges, at), np.delete(integrals, at)
        first, idle_passes = 3 - first, 0 if at.size else idle_passes + 1
    return edges
