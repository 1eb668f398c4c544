"""Any number of digits: repeat a solve in mpmath at rising precision until two runs agree."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.classification.problem import Columns
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import whole_number
from mmtheory.numerics.errors import InputValueError, require_converged
from mmtheory.numerics.quadrature import Resolution
from mmtheory.numerics.special import extend, is_extended

MAX_DIGITS = 200
MAX_EXTENDED_POINTS = 1000
_GUARD_DIGITS = (8, 14, 30, 50)  # each run has its own quadrature, so agreement checks that too


def check_digits(digits: object, shape: tuple[int, ...]) -> int:
    """Return `digits` if it, and the number of points, are within the limits."""
    if (points := math.prod(shape)) > MAX_EXTENDED_POINTS:
        raise InputValueError(
            f"digits= takes at most {MAX_EXTENDED_POINTS:,} points, got {points:,}"
        )
    return whole_number("digits", digits, 1, MAX_DIGITS)


def exactly(value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """A flat extended array, in which a Fraction or an mpmath number keeps all of its digits."""
    given = np.broadcast_to(np.asarray(value), shape).ravel()
    return extend(
        [
            x if is_extended(x) or isinstance(x, numbers.Rational) else float(x)
            for x in given.tolist()
        ]
    )


def to_digits(
    digits: int, solve: Callable[[Resolution], Columns], task: str, points: Columns
) -> Columns:
    """The columns of ``solve(resolution)``, once two precisions agree on `digits` of them."""
    import mpmath

    previous: Columns | None = None
    for guard in _GUARD_DIGITS:
        with mpmath.workdps(max(digits, 20) + guard):
            columns = solve(Resolution.matching(mpmath.mpf(1)))
            require_converged(columns["converged"], f"{task} to {digits} digits", points)
            agreed = np.zeros_like(columns["converged"])
            if previous is not None:
                agreed = _agree(previous, columns, mpmath.mpf(10) ** -(digits + 1))
        if agreed.all():
            break
        previous = columns
    advice = "A function's kinks must be at 0, or for a link among its breakpoints."
    require_converged(agreed, f"{task} to {digits} digits", points, advice)
    with mpmath.workdps(digits + 2):
        return {name: +extend(x) if is_extended(x) else x for name, x in columns.items()}


def _agree(coarse: Columns, fine: Columns, tolerance: Any) -> Any:
    agreed = np.ones_like(fine["converged"])
    for name, new in fine.items():
        old = coarse[name]
        if is_extended(new):
            with np.errstate(invalid="ignore"):  # inf - inf
                close = np.abs(old - new) <= tolerance * np.abs(new)
            vanishes = (np.abs(new) < 1e-6 * tolerance) & (np.abs(new) < 1e-3 * np.abs(old))
            agreed &= close | vanishes | (old == new) | ((old != old) & (new != new))
    return agreed
