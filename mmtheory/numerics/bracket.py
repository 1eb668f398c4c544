"""Batched scalar roots, kept inside a bracket."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.numerics.arrays import Bools, Floats, Indices

TOLERANCE = 1e-13  # the last step is taken, which leaves far less error than this
_MAX_STEPS = 200


def increasing_root(
    func: Callable[[Floats, Indices], tuple[Floats, Floats | None]],
    start: Floats,
    *,
    lower: ArrayLike = -np.inf,
    upper: ArrayLike = np.inf,
    tolerance: float = TOLERANCE,
) -> tuple[Floats, Bools]:
    """Find where each of a batch of functions passes from negative to positive.

    Newton or secant steps are taken while they stay in the bracket and shrink; otherwise the
    bracket is halved, or, while one side is open, searched for in doubling strides. Each point
    stops alone.

    Parameters
    ----------
    func : callable
        ``func(x, rows)`` gives the values at `x` of the functions numbered `rows`, and their
        slopes or None. A value may be infinite; NaN fails the point.
    start : ndarray
        One-dimensional first guesses, in a variable where a stride of 1 is sensible.
    lower, upper : array_like
        Where the functions are known to be negative and positive; they are not evaluated there.
    tolerance : float
        A point stops when its step is below ``tolerance * max(1, |x|)``. That step is taken.

    Returns
    -------
    root, converged : ndarray
    """
    root = np.array(start, dtype=float)
    converged = np.zeros(root.size, dtype=bool)
    rows = np.arange(root.size)
    x = root.copy()
    low, high = np.full(x.size, lower, dtype=float), np.full(x.size, upper, dtype=float)
    last_x, last_value = np.full((2, x.size), np.nan)
    last_step, older_step = np.full((2, x.size), np.inf)
    stride = np.ones(x.size)
    for _ in range(_MAX_STEPS):
        if not rows.size:
            break
        value, slope = func(x, rows)
        low, high = np.where(value < 0, x, low), np.where(value > 0, x, high)
        closed = np.isfinite(low) & np.isfinite(high)
        with np.errstate(all="ignore"):
            if slope is None:
                slope = (value - last_value) / (x - last_x)
            step = -value / slope
            longest = np.where(closed, older_step / 2, 2 * stride)
            trusted = (slope > 0) & (slope < np.inf) & (np.abs(step) <= longest)
            trusted &= (low <= x + step) & (x + step <= high)
            safe_step = np.where(closed, (low + high) / 2 - x, -np.sign(value) * stride)
        step = np.where(value == 0, 0.0, np.where(trusted, step, safe_step))
        root[rows] = x + step
        done = np.abs(step) <= tolerance * np.maximum(1, np.abs(x))
        converged[rows[done & ~np.isnan(value)]] = True
        going = ~done & ~np.isnan(value)
        stride = np.where(trusted, stride, 2 * stride)[going]
        older_step, last_step = last_step[going], np.abs(step[going])
        last_x, last_value, low, high = x[going], value[going], low[going], high[going]
        rows = rows[going]
        x = root[rows]
    return root, converged
