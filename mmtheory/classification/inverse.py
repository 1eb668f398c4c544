"""The ratio at which a curve meets a target, with no assumption that the curve is monotone."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.numerics.arrays import Bools, Floats, Indices, chunks
from mmtheory.numerics.bracket import increasing_root
from mmtheory.numerics.checks import MAX_RATIO, real_array
from mmtheory.numerics.errors import InputTypeError, require_converged
from mmtheory.numerics.minimum import local_minimum

# Logarithms of the distance above the threshold, in units of the threshold. Curves turn on a scale
# of 1 in the middle; at the ends they have settled on their limits.
_SCAN = np.r_[-27, -20, -14, -10, -7:12:0.5, 12:36:1.5, 40, 46, 54, 64, 80]
_ROUNDING = 1e-13


def only_target(**targets: ArrayLike | None) -> tuple[str, Floats]:
    """The name and checked value of the one target that was given."""
    given = [(name, value) for name, value in targets.items() if value is not None]
    if len(given) != 1:
        raise InputTypeError(f"give exactly one of {' and '.join(targets)}")
    name, value = given[0]
    return name, real_array(name, value, "probability" if name == "test_error" else "non-negative")


def extreme_ratio(
    curve: Callable[[Floats, Indices], Floats],
    thresholds: Floats,
    which: Indices,
    target: Floats,
    largest: bool,
) -> Floats:
    """The least, or `largest`, separable ratio at which a curve is at most its target; or NaN.

    Parameters
    ----------
    curve : callable
        ``curve(ratio, at)`` evaluates the curves numbered `at`.
    thresholds : ndarray
        Where each curve starts; inf if it never does.
    which, target : ndarray
        For each question, its curve and its target.
    largest : bool
    """
    units = np.where(thresholds > 0, thresholds, 1)

    def ratio(x: Floats, at: Indices) -> Floats:
        # With no threshold to round against, the scan can stretch down to the least ratio.
        x = np.where(thresholds[at] > 0, x, np.minimum(x, 3.4 * x + 24))
        ratios: Floats = np.minimum(thresholds[at] + units[at] * np.exp(x), MAX_RATIO)
        return ratios

    def along(x: Floats, at: Indices) -> Floats:
        return curve(ratio(x, at), at)

    xs, values = _scan(along, np.isfinite(thresholds))
    if largest:
        xs, values = xs[:, ::-1], values[:, ::-1]
    generous = target + _ROUNDING * np.minimum(np.abs(target), 1)  # for a limit that equals it
    first = np.empty(target.size, dtype=np.intp)
    for part in chunks(target.size, _SCAN.size):
        met = values[which[part]] <= target[part, None]
        met[:, 0] |= values[which[part], 0] <= generous[part]
        first[part] = np.where(met.any(axis=1), met.argmax(axis=1), -1)
    answer = np.where(first == 0, np.inf if largest else thresholds[which], np.nan)

    rows = np.flatnonzero(first > 0)
    at, goal = which[rows], target[rows]
    outer, inner = xs[at, first[rows] - 1], xs[at, first[rows]]
    above, below = values[at, first[rows] - 1] - goal, values[at, first[rows]] - goal

    def shortfall(x: Floats, some: Indices) -> tuple[Floats, None]:
        return (along(x, at[some]) - goal[some]) * (1 if largest else -1), None

    start = outer + (inner - outer) * above / (above - below)
    ends = np.sort([outer, inner], axis=0)
    x, converged = increasing_root(shortfall, start, lower=ends[0], upper=ends[1], tolerance=1e-12)
    require_converged(converged, "the search for a ratio", {"target": np.abs(goal)})
    answer[rows] = ratio(x, at)
    return answer


def _scan(along: Callable[[Floats, Indices], Floats], exists: Bools) -> tuple[Floats, Floats]:
    """Each curve on the grid, with every dip moved to its true minimum so that none is missed."""
    xs = np.tile(_SCAN, (exists.size, 1))
    values = np.full(xs.shape, np.nan)
    at = np.flatnonzero(exists).repeat(_SCAN.size)
    values[exists] = along(xs[exists].ravel(), at).reshape(-1, _SCAN.size)
    depth = np.minimum(values[:, :-2], values[:, 2:]) - values[:, 1:-1]
    rise = np.maximum(values[:, :-2], values[:, 2:]) - values[:, 1:-1]
    at, left = np.nonzero((depth > 0) & (rise > 1e3 * _ROUNDING * np.abs(values[:, 1:-1])))
    x = local_minimum(lambda x, rows: along(x, at[rows]), *(_SCAN[left + k] for k in range(3)))
    xs[at, left + 1], values[at, left + 1] = x, along(x, at)
    return xs, values
