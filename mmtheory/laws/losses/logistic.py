"""The logistic loss. Its proximal map is cheap, so R is integrated against the density of omega."""

from typing import Any

import numpy as np

from mmtheory.laws.losses.loss import Loss
from mmtheory.laws.losses.moments import (
    ClassLaw,
    ClassMoments,
    ClassSlopes,
    Score,
    in_chunks,
    packed,
)
from mmtheory.laws.losses.outline import Outline
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.quadrature import ORDER, Panels, edges_within
from mmtheory.numerics.special import expit, softplus

# R turns from falling linearly in omega to falling exponentially where the fitted margin is near
# +-log V. Panels end at these margins, counted from there. Below, omega is exponential in the
# margin, so they are evenly spaced until omega is 1e9; above, they widen as R dies away.
_TURNS = np.array([*np.arange(-21, 0.1, 1.5), 2.5, 6, 12, 22, 40])

_LOG_ROUNDING = 38  # exp(-38) = 3e-17
_MOST_EVEN_PANELS = 20  # about as many as the turns and the density's own edges would make
_MAX_STEPS = 100
_ROUNDING, _LEAST_CHANGE = 1e-16, 1e-13  # the second is the rounding of a log R of several hundred
_NEGLIGIBLE_MARGIN = 500  # this far above log V, R is as good as 0 and does not yet underflow


class LogisticLoss(Loss):
    """log(1 + exp(-t))."""

    outline = Outline(argmin_low=np.inf, argmin_high=np.inf, tangent_margin=4 * np.log(2))
    work = 100

    def value(self, t: Floats) -> Floats:
        """The loss at each margin."""
        return softplus(-t)

    def slope(self, t: Floats) -> Floats:
        """Its derivative."""
        return -expit(-t)

    def moments(self, law: ClassLaw, score: Score) -> tuple[ClassMoments, ClassSlopes]:
        """The moments of the residual on one class, and their slopes."""
        return packed(in_chunks(_moments, law, score), np.shape(score.v))

    def train_loss(self, law: ClassLaw, score: Score) -> Floats:
        """E loss(omega + R) over one class."""
        return in_chunks(_train_loss, law, score).reshape(np.shape(score.v))

    def best_constant(self, positive_share: Any, negative_share: Any) -> Any:
        """The log odds."""
        return np.log(positive_share / negative_share)


def _moments(law: ClassLaw, score: Score) -> Floats:
    panels, weights, omega = _rule(law, score)
    sigma, step = score.sigma[panels.owner], score.step[panels.owner]
    residual = _residual(omega, step)
    curvature = residual * expit(omega + residual)  # V loss'' at the fitted margin
    prox_slope = 1 / (1 + curvature)
    r, taken = residual / sigma, curvature * prox_slope  # taken = -dR/d omega
    taken_slope = taken * prox_slope**2 * (2 * residual / step - 1)

    # For each moment: the power of tau, the power of 1/sigma, the integrand, and the integrand's
    # slopes in omega / sigma and in log V.
    integrands = (
        (0, 1, r, -taken, r * prox_slope),
        (1, 1, r, -taken, r * prox_slope),
        (0, 2, r * r, -2 * r * taken, 2 * r * r * prox_slope),
        (0, 0, taken, sigma * taken_slope, taken * prox_slope + taken_slope * residual),
    )
    table = []
    for k, power, value, in_score, in_step in integrands:
        in_sigma = panels.nodes * in_score - power * value
        columns = [(k, value), (k, in_score), (k + 1, in_score), (k, in_sigma), (k, in_step)]
        table.append([panels.total(weights[j], column) for j, column in columns])
    return np.swapaxes(np.array(table), 0, 1)


def _train_loss(law: ClassLaw, score: Score) -> Floats:
    panels, weights, omega = _rule(law, score)
    fitted = omega + _residual(omega, score.step[panels.owner])
    return panels.total(weights[0], softplus(-fitted))


def _rule(law: ClassLaw, score: Score) -> tuple[Panels, Floats, Floats]:
    """Nodes y = shift + v tau + Z, their weights times E[tau^k | y], and omega there."""
    anchor, shift, _, sigma, step = (column[:, None] for column in score)
    fitted = np.maximum(np.log(np.maximum(step, 1)) + _TURNS, 0)
    fitted = np.hstack([fitted, -fitted])
    turns = (fitted - step * expit(-fitted) - anchor) / sigma
    of_density = shift + law.score_edges(score.v)
    lower, upper = of_density[:, 0], of_density[:, -1]
    edges = edges_within(np.hstack([turns, of_density]), lower, upper)

    # R is analytic within pi of the real axis of omega, and a normal density grows by
    # exp(depth^2 / 2) at a depth off it. So the midpoint rule's error is below rounding at this
    # spacing, and while sigma is moderate it needs fewer nodes than those panels do.
    depth = np.minimum(np.pi / score.sigma, np.sqrt(2 * _LOG_ROUNDING))
    widest = ORDER * 2 * np.pi * depth / (_LOG_ROUNDING + depth**2 / 2)
    even = upper - lower <= _MOST_EVEN_PANELS * widest
    edges[even, 1:] = upper[even, None]
    panels = Panels(edges, np.where(even, widest, np.inf)[:, None], even)

    y, owner = panels.flat()
    density = law.at(owner).score_density(y - score.shift[owner], score.v[owner])
    weights = density.reshape(3, *panels.nodes.shape) * panels.weights
    return panels, weights, score.anchor[panels.owner] + score.sigma[panels.owner] * panels.nodes


def _residual(omega: Floats, step: Floats) -> Floats:
    """Solve R = V expit(-omega - R) by Halley's method, from above; it is convex in log R."""
    log_step = np.log(step)
    omega = np.minimum(omega, log_step + _NEGLIGIBLE_MARGIN)
    # Two upper bounds: R < V exp(-max(omega, 0)), and R exp(R) < V exp(-omega).
    log_r = np.minimum(log_step - np.maximum(omega, 0), np.log(np.maximum(log_step - omega, 1)))
    for _ in range(_MAX_STEPS):
        residual = np.exp(log_r)
        fitted = omega + residual
        tail = np.exp(-np.abs(fitted))
        curvature = residual * np.where(fitted > 0, 1, tail) / (1 + tail)  # R expit(fitted)
        excess = log_r - log_step + np.maximum(fitted, 0) + np.log1p(tail)
        newton = excess / (1 + curvature)
        bend = curvature * (1 + residual - curvature) / (1 + curvature)
        change = newton / np.maximum(1 - newton * bend / 2, 0.5)  # at most twice Newton's step
        log_r -= change
        size = np.abs(change)  # a step leaves an error of about R^2 size^3
        pending = (size * (size * (1 + residual)) ** 2 > _ROUNDING) & (size > _LEAST_CHANGE)
        if not pending.any():
            break
    return np.where(pending, np.nan, np.exp(log_r))
