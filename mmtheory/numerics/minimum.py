"""Batched minima of smooth functions of one variable."""

from collections.abc import Callable

import numpy as np

from mmtheory.numerics.arrays import Floats, Indices
from mmtheory.numerics.bracket import increasing_root

_STEP = 0.01
_STENCIL = _STEP * np.array([-2, -1, 1, 2])
_SLOPE = np.array([1, -8, 8, -1]) / (12 * _STEP)
_CURVATURE = np.array([1, -1, -1, 1]) / (3 * _STEP**2)


def local_minimum(
    func: Callable[[Floats, Indices], Floats], lower: Floats, middle: Floats, upper: Floats
) -> Floats:
    """Where each ``func(x, rows)`` is least, given that it is lower at `middle` than at the ends.

    It finds the root of a fourth-order difference, which locates a minimum to about 1e-9 where
    comparing values stops at 1e-7. The functions must vary on a scale of 1 or more.
    """

    def slope(x: Floats, rows: Indices) -> tuple[Floats, Floats]:
        values = func((x[:, None] + _STENCIL).ravel(), rows.repeat(_STENCIL.size))
        values = values.reshape(-1, _STENCIL.size)
        return values @ _SLOPE, values @ _CURVATURE

    root, converged = increasing_root(slope, middle, lower=lower, upper=upper, tolerance=1e-9)
    return np.where(converged, root, np.nan)
