"""Check that a function is a loss, and find the features of it that decide how a fit behaves."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mmtheory.numerics.adaptive import Function, smooth_panels
from mmtheory.numerics.arrays import Bools, Floats
from mmtheory.numerics.bracket import increasing_root
from mmtheory.numerics.checks import real_array
from mmtheory.numerics.errors import InputValueError
from mmtheory.numerics.functions import evaluate, require_elementwise
from mmtheory.numerics.quadrature import ORDER, panel_rule

_SEARCHED = 50.0  # kinks are found out to this margin, either way
_FAR = 1e15  # a slope that has not changed sign by this margin never does
_AGREEMENT = 1e-9  # between the loss and the integral of its slope
_UNDERFLOWED = 1e-100  # of the slope at 0: exponential tails get there, and powers of t do not
_ROUND_DIGITS = 11  # a margin that is this near to a shorter decimal is taken for that
_BESIDE, _LEAST_JUMP = 1e-12, 1e-8  # a slope that changes so much within so little has jumped

# Edges in units of the tangent margin, which is 2 for exp(-t). A panel holds 4 e-folds of that
# near 0, and 16 on the way to where it underflows. Further out they double, for powers of t.
_EDGES = np.r_[0:20:2, 20:380:8, 380 * 2.0 ** np.arange(40)]


class Outline(NamedTuple):
    """What the solver must know of a loss, besides its values."""

    argmin_low: float  # the least margin at which the loss is least; inf if there is none
    argmin_high: float  # the greatest; inf if the loss never rises again
    tangent_margin: float  # that of the squared hinge with the loss's height and slope at 0
    light_tail: bool = True  # whether the slope vanishes exponentially fast, or faster
    linear_at_zero: bool = False  # as the hinge is, which can leave the intercept undetermined
    edges: tuple[float, ...] = ()  # between which one panel integrates the slope

    @property
    def never_rises(self) -> bool:
        """Whether larger margins are never worse, so that separable data have no one minimiser."""
        return self.argmin_high == np.inf

    @property
    def has_flat_bottom(self) -> bool:
        """Whether the loss is least on an interval, and rises beyond it."""
        return self.argmin_low < self.argmin_high < np.inf


def outline_of(value: Function, slope: Function, kinks: Sequence[float]) -> Outline:
    """The outline of a loss; or an error, if it is not convex, bounded below and falling at 0."""
    declared = real_array("kinks", kinks).ravel()

    def loss_at(t: Floats) -> Floats:
        return evaluate(value, t, "the loss")

    def slope_at(t: Floats) -> Floats:
        return evaluate(slope, t, "the slope of the loss")

    require_elementwise(value, -_SEARCHED, _SEARCHED, "the loss")
    require_elementwise(slope, -_SEARCHED, _SEARCHED, "the slope of the loss")
    # arcsinh keeps every kink, and stops a slope that grows exponentially from dwarfing the rest.
    unit = abs(slope_at(np.zeros(1))[0]) or 1.0
    found = smooth_panels(
        lambda t: np.arcsinh(slope_at(t) / unit),
        -_SEARCHED,
        _SEARCHED,
        name="the slope of the loss",
        breakpoints=declared,
    )
    edges = np.union1d(found, declared)
    _require_convex(loss_at, slope_at, np.union1d(edges, np.arange(-_SEARCHED, _SEARCHED)))

    just_past_zero = slope_at(np.array([np.finfo(float).tiny]))[0]
    if not just_past_zero < 0:
        raise InputValueError(f"the loss must be falling at 0, but its slope is {just_past_zero}")
    argmin_low = _first_margin_where(lambda t: slope(t) >= 0)
    argmin_high = _first_margin_where(lambda t: slope(t) > 0)
    if (
        argmin_low < np.inf
        and abs(slope_at(np.array([0.99 * argmin_low]))[0]) < _UNDERFLOWED * unit
    ):
        argmin_low = np.inf  # the slope has only underflowed
    at_zero, far, lowest = loss_at(np.minimum([0, _FAR**0.5, _FAR], argmin_low))
    if far - lowest > (at_zero - far) / 10:  # as for -log t, which falls alike in every decade
        raise InputValueError(f"the loss must be bounded below, but is {lowest} at {_FAR:g}")
    tangent_margin = 2 * (at_zero - lowest) / -just_past_zero
    light_tail = (
        argmin_low < np.inf
        or abs(slope_at(np.array([1e4 * tangent_margin]))[0]) < _UNDERFLOWED * unit
    )
    near_zero = slope_at(1e-3 * tangent_margin * np.array([-1.0, 1.0]))
    all_edges = np.unique([*edges, *tangent_margin * _EDGES, *-tangent_margin * _EDGES]).tolist()
    return Outline(
        argmin_low=argmin_low,
        argmin_high=argmin_high,
        tangent_margin=tangent_margin,
        light_tail=light_tail,
        linear_at_zero=near_zero[0] == near_zero[1],
        edges=tuple(all_edges),
    )


def jumps_of(slope: Function, edges: Sequence[float]) -> list[float]:
    """The margins at which the slope jumps, to the last bit. Each is within rounding of an edge."""
    inner = np.array([edge for edge in edges if abs(edge) <= _SEARCHED])
    low, high = inner - _BESIDE, inner + _BESIDE
    below, above = (evaluate(slope, t, "the slope of the loss") for t in (low, high))
    jumps = above - below > _LEAST_JUMP * (np.abs(above) + np.abs(below) + abs(slope(0 * inner)))
    low, high, halfway = low[jumps], high[jumps], (below + above)[jumps] / 2
    for _ in range(np.finfo(float).nmant):
        middle = (low + high) / 2
        is_past = slope(middle) > halfway
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    # The jump is on one of two neighbouring doubles; a user's kink is the rounder of them.
    round_number = np.round(high, _ROUND_DIGITS) + 0.0
    is_round = (low <= round_number) & (round_number <= high)
    return sorted(set(np.where(is_round, round_number, high).tolist()))


def _require_convex(loss_at: Function, slope_at: Function, edges: Floats) -> None:
    """The slope must never fall, and must be the derivative of the loss."""
    t, weights = panel_rule(edges)
    slopes, values = slope_at(t), loss_at(edges)
    falls = np.diff(slopes) < -_AGREEMENT * np.maximum(np.abs(slopes[1:]), np.abs(slopes[:-1]))
    if falls.any():
        raise InputValueError(f"the loss must be convex, but is not near {t[falls.argmax()]:.6g}")
    rise = (weights * slopes).reshape(-1, ORDER).sum(axis=1)
    size = np.abs(values[1:]) + np.abs(values[:-1]) + abs(loss_at(np.zeros(1))[0]) + np.abs(rise)
    wrong = np.abs(np.diff(values) - rise) > _AGREEMENT * size
    if wrong.any():
        k = int(wrong.argmax())
        raise InputValueError(
            f"the slope must be the derivative of the loss, but from {edges[k]:.6g} to "
            f"{edges[k + 1]:.6g} it adds up to {rise[k]:.6g} and the loss changes by "
            f"{values[k + 1] - values[k]:.6g}"
        )


def _first_margin_where(holds: Callable[[Floats], Bools]) -> float:
    """The least t > 0 from which a condition on the slope holds, or inf."""
    with np.errstate(all="ignore"):
        if not holds(np.array([_FAR]))[0]:
            return np.inf
        root, _ = increasing_root(
            lambda t, _: (np.where(holds(t), 1.0, -1.0), 0 * t), np.ones(1), lower=0
        )
    return float(f"{root[0]:.12g}")  # the search is good to 13 digits, and a kink is often round
