"""The moments of the residual for any convex loss, from its slope alone.

Let cap(x) = -V loss'(x) / sigma, the r of a sample that is fitted to the margin x. The proximal map
rises, so a fitted margin is below x just when omega is below x - sigma cap(x). Hence R is the
length of the set of x for which omega lies in the *strip* from there to x, counted negative where
the cap is, and

    E r = int P(strip) dy        E r^2 = 2 int E[(x - omega) / sigma; strip] dy

in the variable y = (x - anchor) / sigma; m0 integrates the difference of omega's density between
the strip's two ends. Neither the proximal map nor a second derivative of the loss appears.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from mmtheory.laws.losses.moments import (
    ClassLaw,
    ClassMoments,
    ClassSlopes,
    Score,
    in_chunks,
    packed,
)
from mmtheory.laws.losses.outline import Outline
from mmtheory.numerics.arrays import Floats, Indices
from mmtheory.numerics.batch import take
from mmtheory.numerics.bracket import increasing_root
from mmtheory.numerics.quadrature import Panels, edges_within, legendre_rule
from mmtheory.numerics.special import normal_cdf, normal_pdf

# The closed forms of a strip lose 1/cap^2 of their precision. Below this width, a Gauss rule of so
# few nodes across the strip is exact to rounding instead.
_NARROW, _NARROW_ORDER = 0.05, 5

_WIDEST_CAP = 1e150  # an exponential slope overflows far out; any cap this wide acts alike

# m0 is a small difference where the loss is nearly linear over all scores. Below this share of its
# two parts it is rounding; a fit then feels it only in proportion to its size.
_LEAST_RESOLVED = 1e-11


class Convex(Protocol):
    """A loss, as far as this module needs it."""

    kinks: Sequence[float]
    outline: Outline

    def value(self, t: Floats) -> Floats:
        """The loss."""

    def slope(self, t: Floats) -> Floats:
        """Its derivative."""


class Strip(NamedTuple):
    """For a standard normal Z, the depth a - Z on the strip where it lies between 0 and a cap."""

    chance: Floats  # P(strip)
    depth: Floats  # E[a - Z; strip]
    squared_depth: Floats
    rise: Floats  # phi(a) - phi(a - cap), the slope of the chance in a
    past: Floats  # P(a - Z > cap)
    at_cap: Floats  # phi(a - cap)


def strip(a: Floats, cap: Floats) -> Strip:
    """The moments of a strip; the last axis of `a` is that of `cap`."""
    low = a - cap
    side = np.where(a + low > 0, -1.0, 1.0)  # take both tails on the side where they are small
    tail_a, tail_low = normal_cdf(side * a), normal_cdf(side * low)
    chance, past = side * (tail_a - tail_low), (1 - side) / 2 + side * tail_low
    at_cap = normal_pdf(low)
    rise = normal_pdf(a) - at_cap
    depth = a * chance + rise
    squared_depth = a * depth + chance - cap * at_cap
    narrow = np.abs(cap) < _NARROW
    if np.count_nonzero(narrow):
        nodes, weights = (x[:, None, None] for x in legendre_rule(_NARROW_ORDER))
        r = nodes * cap[narrow]
        z = a[:, narrow] - r
        mass = weights * cap[narrow] * normal_pdf(z)
        for moment, factor in ((chance, 1), (depth, r), (squared_depth, r * r), (rise, -z)):
            moment[:, narrow] = (mass * factor).sum(axis=0)
    return Strip(chance, depth, squared_depth, rise, past, at_cap)


def moments(loss: Convex, law: ClassLaw, score: Score) -> tuple[ClassMoments, ClassSlopes]:
    """The moments of the residual on one class, and their slopes."""
    return packed(in_chunks(partial(_moments, loss), law, score), np.shape(score.v))


def train_loss(loss: Convex, law: ClassLaw, score: Score) -> Floats:
    """E loss(omega + R) over one class."""
    return in_chunks(partial(_train_loss, loss), law, score).reshape(np.shape(score.v))


def _moments(loss: Convex, law: ClassLaw, score: Score) -> Floats:
    panels = Panels(_edges(loss, law, score)[0])
    y, owner = panels.flat()
    at = take(score, owner)
    cap = _cap(loss, at, y)
    terms = law.at(owner).expect(_strip_and_slopes, y - at.shift, at.v, cap)
    chance, depth, rise, at_cap, rise_in_a, rise_in_cap = terms

    # The integrands, a row for each moment. Then their slopes in a = y - shift - v tau, as they
    # are and times tau, and their slopes in log cap.
    value = np.array([chance[0], chance[1], 2 * depth[0], rise[0]])
    m2_in_a = 2 * (chance - cap * at_cap)
    in_a, tau_in_a = (np.array([rise[k], rise[k + 1], m2_in_a[k], rise_in_a[k]]) for k in (0, 1))
    in_log_cap = cap * np.array([at_cap[0], at_cap[1], 2 * cap * at_cap[0], rise_in_cap[0]])
    # At a fixed margin x, each of dy, y and the cap is proportional to 1 / sigma.
    in_log_sigma = -value - y * in_a - in_log_cap
    table = panels.integrate(np.array([value, -in_a, -tau_in_a, in_log_sigma, in_log_cap]))

    r, slopes = packed(table, score.v.shape)  # views of the table, which is mended through them
    least_m0 = _LEAST_RESOLVED * panels.integrate(np.abs(rise[0]))
    for slope in slopes:
        slope.m0[r.m0 < least_m0] = 0
    np.maximum(r.m0, least_m0, out=r.m0)
    slopes.shift.mean[:] = -r.m0  # by its definition, m0 is minus the slope of E r in the shift
    return table


def _strip_and_slopes(a: Floats, cap: Floats) -> tuple[Floats, ...]:
    """Four fields of the strip, then the slopes of its `rise` in a and in the cap."""
    chance, depth, _, rise, _, at_cap = strip(a, cap)
    return chance, depth, rise, at_cap, -a * rise - cap * at_cap, (cap - a) * at_cap


def _train_loss(loss: Convex, law: ClassLaw, score: Score) -> Floats:
    """Integrate by parts, down from the largest fitted margin."""
    edges, fitted = _edges(loss, law, score)
    least, largest = fitted[:, 0], fitted[:, -1]
    panels = Panels(edges_within(edges, least, largest))
    y, owner = panels.flat()
    at = take(score, owner)
    cap = _cap(loss, at, y)
    share_below = law.at(owner).expect(lambda a: [normal_cdf(a)], y - cap - at.shift, at.v)[0, 0]
    fall = panels.integrate(cap * share_below) * score.sigma / score.step * score.sigma
    total: Floats = law.moments[0] * loss.value(score.anchor + score.sigma * largest) + fall
    return total


def _cap(loss: Convex, score: Score, y: Floats) -> Floats:
    x = score.anchor + score.sigma * y
    for kink in loss.kinks:  # when sigma is tiny, x rounds to the kink from both of its sides
        side = np.sign(y - (kink - score.anchor) / score.sigma)
        x = np.where(x == kink, np.nextafter(kink, kink + side), x)
    with np.errstate(over="ignore"):
        cap: Floats = -score.step / score.sigma * loss.slope(x)
    return cap.clip(-_WIDEST_CAP, _WIDEST_CAP)


def _edges(loss: Convex, law: ClassLaw, score: Score) -> tuple[Floats, Floats]:
    """Edges in y that resolve the loss, and the density of omega at each end of the strip.

    Also returns those of them to which fitting moves the edges of that density.
    """
    left_out = score.shift[:, None] + law.score_edges(score.v)
    owner = np.arange(len(left_out)).repeat(left_out.shape[1])

    def excess(y: Floats, rows: Indices) -> tuple[Floats, None]:
        # arcsinh keeps the secant steps sensible where the cap is exponentially large.
        return np.arcsinh(y - _cap(loss, take(score, owner[rows]), y) - left_out.flat[rows]), None

    fitted = increasing_root(excess, left_out.ravel())[0].reshape(left_out.shape)
    of_scores = np.hstack([left_out, fitted])
    of_loss = (np.array(loss.outline.edges) - score.anchor[:, None]) / score.sigma[:, None]
    lower, upper = of_scores.min(axis=1), of_scores.max(axis=1)
    return edges_within(np.hstack([of_scores, of_loss]), lower, upper), fitted
