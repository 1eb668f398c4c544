"""A user's function, made safe to integrate."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.errors import InputTypeError, InputValueError
from mmtheory.numerics.quadrature import Resolution
from mmtheory.numerics.special import extend, is_extended


def evaluate(func: Callable[[Any], Any], x: Floats, name: str) -> Floats:
    """Apply `func`, written for arrays or for single numbers, and demand finite real values."""
    if not x.size:
        return x
    if is_extended(x):
        return _evaluate_extended(func, x, name)
    flat = x.ravel().repeat(2 if x.size == 1 else 1)  # some NumPy versions cast [x] to a scalar
    with np.errstate(all="ignore"):  # as in 1 / (1 + exp(-x)); the values are checked below
        try:
            values = np.asarray(func(flat.copy()))
        except (TypeError, ValueError, NameError):
            values = np.array(None)
        if values.shape != flat.shape:
            values = np.array([_at_number(func, item, name) for item in flat.tolist()])
    if values.shape != flat.shape or values.dtype.kind not in "biufO":
        raise InputTypeError(f"{name} must return one real number for each input")
    values = values.astype(float, copy=False)
    if not np.isfinite(values).all():
        at = np.argmin(np.isfinite(values))
        raise InputValueError(f"{name} must be finite, got {values[at]} at {flat[at]:.6g}")
    return values[: x.size].reshape(x.shape)


def require_elementwise(func: Callable[[Any], Any], lower: float, upper: float, name: str) -> None:
    """Refuse a function whose value at one input depends on the others, or on chance."""
    x = np.linspace(lower, upper, 64)
    together = evaluate(func, x, name)
    backwards = evaluate(func, x[::-1], name)[::-1]
    try:
        alone = np.concatenate([evaluate(func, x[[k]], name) for k in range(x.size)])
    except InputValueError:  # as when it divides by the spread of its inputs
        alone = np.full(x.size, np.nan)
    for other in (backwards, alone):
        # Vectorised libraries may round differently at the end of an array.
        agrees = np.isclose(other, together, rtol=1e-9, atol=1e-12 * np.abs(together).max())
        if not agrees.all():
            k = np.argmin(agrees)
            raise InputValueError(
                f"{name} must be elementwise and repeatable, but at {x[k]:.6g} it gave "
                f"{together[k]:.6g} and, among other inputs, {other[k]:.6g}"
            )


def _at_number(func: Callable[[float], Any], x: float, name: str) -> Any:
    try:
        return func(x)
    except (ArithmeticError, ValueError, NameError) as error:
        raise InputValueError(f"{name} cannot be evaluated at {x:.6g}: {error}") from error


def _evaluate_extended(func: Callable[[Any], Any], x: Floats, name: str) -> Floats:
    refusal = f"digits= needs {name} to compute with mpmath numbers, but it works only in doubles"
    try:
        values = [func(item) for item in x.flat]
    except (TypeError, AttributeError) as error:
        raise InputTypeError(refusal) from error
    # A step function returns a few constants; anything else in doubles has been rounded.
    if len({float(value) for value in values if not is_extended(value)}) > 8:
        raise InputTypeError(refusal)
    return extend(np.array([v if is_extended(v) else float(v) for v in values])).reshape(x.shape)


def edge_at_zero(edges: Floats) -> list[float]:
    """``[0]`` if panels found in doubles break at 0 and nowhere near it, else ``[]``.

    Any other found edge is only near its kink. In extended precision that would hide the kink
    from every rule, whereas leaving it out makes rules disagree, which is noticed.
    """
    near = edges[np.abs(edges) < 1e-3]
    return [0.0] if near.size and np.abs(near).max() < 1e-12 else []


def edges_between(edges: Floats, resolution: Resolution) -> Floats:
    """Edges as dense as those found in doubles, but away from them, and so from any kink."""
    widths = np.diff(edges)
    inside = edges[:-1] + widths * (0.3 + 0.4 * (resolution.width % 1))  # moves with the digits
    return resolution.numbers(inside[widths > 1e-6])
