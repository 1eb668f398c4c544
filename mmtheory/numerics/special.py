"""Elementary functions in two precisions, so that an equation is written once.

An array of doubles goes to NumPy or SciPy. An *extended* array, one of mpmath numbers with dtype
object, goes to mpmath at its working precision.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from mmtheory.numerics.arrays import Floats


def is_extended(x: Any) -> bool:
    """Whether `x` is an mpmath number or an array of them."""
    return x.dtype.kind == "O" if isinstance(x, np.ndarray) else hasattr(x, "_mpf_")


def extend(x: Any) -> Floats:
    """Convert numbers to an extended array. A double converts exactly."""
    import mpmath

    given = np.asarray(x)
    numbers = np.fromiter(map(mpmath.mpmathify, given.ravel().tolist()), object, given.size)
    return numbers.reshape(given.shape)


def epsilon(x: Any) -> Any:
    """The spacing of numbers near 1, in the precision of `x`."""
    if not is_extended(x):
        return math.ulp(1)
    import mpmath

    return +mpmath.eps


def _in_both(double: Callable[[Any], Any], mpmath_name: str) -> Callable[[Any], Floats]:
    def function(x: Any) -> Any:
        if not is_extended(x):
            return double(x)
        import mpmath

        return np.frompyfunc(getattr(mpmath, mpmath_name), 1, 1)(x)

    return function


def _normal_pdf(x: Floats) -> Floats:
    density: Floats = np.exp(-0.5 * x * x) * (2 * math.pi) ** -0.5
    return density


def _expit(x: Floats) -> Floats:
    probability: Floats = 1 / (1 + np.exp(np.minimum(-x, 700)))  # three times quicker than SciPy's
    return probability


sqrt = _in_both(np.sqrt, "sqrt")
exp = _in_both(np.exp, "exp")
log = _in_both(np.log, "log")
log1p = _in_both(np.log1p, "log1p")
sin = _in_both(np.sin, "sin")
tanh = _in_both(np.tanh, "tanh")
erf = _in_both(special.erf, "erf")
expit = _in_both(_expit, "sigmoid")
normal_cdf = _in_both(special.ndtr, "ncdf")
normal_pdf = _in_both(_normal_pdf, "npdf")


def softplus(x: Floats) -> Floats:
    """log(1 + exp(x)), without overflow."""
    return np.maximum(x, 0) + log1p(exp(-np.abs(x)))


def positive_part_moments(a: Floats, order: int) -> list[Floats]:
    """E (a + Z)_+^k for a standard normal Z, for k from 0 to `order`."""
    moments = [normal_cdf(a)]
    moments.append(a * moments[0] + normal_pdf(a))
    for k in range(1, order):
        moments.append(a * moments[k] + k * moments[k - 1])
    return moments
