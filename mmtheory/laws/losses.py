"""Losses, each as the Gaussian moments of its proximal residual.

A training sample's score, were it left out, would be ``omega = Y anchor + sigma (c + v tau + Z)``
with ``c = Y beta``. Fitting the sample adds ``R = prox(omega) - omega``, where prox is that of the
loss times the step V. The solver needs, with r = R / sigma, the *moments*

    E[r],  E[tau r],  E[r^2],  m0 = -E[dR/d omega]

as an array of shape (4, 5, points): each value, then its slopes in c, v, log sigma and log V.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from mmtheory.laws.ramp import linear_moments, ramp_moments
from mmtheory.laws.sides import Side
from mmtheory.numerics.arrays import Floats, chunks
from mmtheory.numerics.quadrature import DOUBLE, ORDER, PanelBatch, legendre_rule
from mmtheory.numerics.special import expit, normal_cdf, normal_pdf, softplus


class Score(NamedTuple):
    """The law of omega on one side, and the proximal step."""

    anchor: float  # Y times the intercept of the best classifier with theta = 0
    c: Floats
    v: Floats
    sigma: Floats
    step: Floats

    def distance_to(self, level: Floats | float) -> Floats:
        """The shift at which ``(level - omega) / sigma = shift - v tau - Z``."""
        return (level - self.anchor) / self.sigma - self.c


class Loss(ABC):
    """A convex, margin-based loss."""

    slope_at_zero: ClassVar[float]  # -loss'(0)
    curvature: ClassVar[float]  # a typical second derivative, for the first guess
    cost: ClassVar[int] = 5  # of a point, relative to a maximum margin
    one_sided: ClassVar[bool] = True  # it never rises, so that separable data have no minimiser

    def anchor(self, positive_share: float) -> float:
        """The best intercept for theta = 0."""
        return 2 * positive_share - 1

    def typical_margin(self, step: Floats) -> Floats | float:
        """Roughly, the score to which a long step lifts a sample; for the first guess."""
        return 1.0

    @abstractmethod
    def moments(self, side: Side, score: Score) -> Floats:
        """The moments on one side."""

    @abstractmethod
    def train_loss(self, side: Side, score: Score) -> Floats:
        """E loss(omega + R) on one side."""


class SquaredHinge(Loss):
    """(1 - t)_+^2, for which R = (1 - omega)_+ 2V / (1 + 2V)."""

    slope_at_zero, curvature = 2.0, 2.0
    _unit_moments = staticmethod(ramp_moments)

    def moments(self, side: Side, score: Score) -> Floats:
        """The moments on one side."""
        unit = self._unit_moments(side, score.distance_to(1), score.v)
        left = 1 / (1 + 2 * score.step)
        power = np.array([1, 1, 2, 1])[:, None]
        in_sigma = unit[:, 1] * (1 - score.anchor) / score.sigma
        in_step = unit[:, 0] * power * left
        moments = np.concatenate([unit, in_sigma[:, None], in_step[:, None]], axis=1)
        scaled: Floats = moments * ((2 * score.step * left) ** power)[:, None]
        return scaled

    def train_loss(self, side: Side, score: Score) -> Floats:
        """E loss(omega + R) on one side."""
        square: Floats = self._unit_moments(side, score.distance_to(1), score.v)[2, 0]
        return square * (score.sigma / (1 + 2 * score.step)) ** 2


class Square(SquaredHinge):
    """(1 - t)^2."""

    one_sided = False
    _unit_moments = staticmethod(linear_moments)


class Hinge(Loss):
    """(1 - t)_+, for which R = clip(1 - omega, 0, V)."""

    slope_at_zero, curvature = 1.0, 1.0

    def anchor(self, positive_share: float) -> float:
        """The majority label, unless there is hardly one."""
        imbalance = 2 * positive_share - 1
        return float(np.sign(imbalance)) if abs(imbalance) > 1e-12 else 0.0

    def moments(self, side: Side, score: Score) -> Floats:
        """The moments on one side."""
        cap = score.step / score.sigma
        uncapped, square, between, capped, at_ends, at_cap = side.expect(
            self._clipped, score.distance_to(1), score.v, cap
        )
        r, square = uncapped + cap * capped, square + cap**2 * capped
        in_shift = np.array([between[:2], between[1:], 2 * uncapped[:2], at_ends[:2]])
        in_step = cap * np.array([capped[0], capped[1], 2 * cap * capped[0], at_cap[0]])
        in_sigma = -in_shift[:, 0] * (1 - score.anchor) / score.sigma - in_step
        values = np.array([r[0], r[1], square[0], between[0]])
        return np.stack([values, -in_shift[:, 0], -in_shift[:, 1], in_sigma, in_step], axis=1)

    @staticmethod
    def _clipped(a: Floats, cap: Floats) -> tuple[Floats, ...]:
        """With r = a - Z: E[r^k; 0 < r < cap] for k = 1, 2, 0, P(r > cap), and two slopes."""
        low = a - cap
        side = np.where(a + low > 0, -1.0, 1.0)  # take both tails on the side where they are small
        tail_a, tail_low = normal_cdf(side * a), normal_cdf(side * low)
        between, capped = side * (tail_a - tail_low), (1 - side) / 2 + side * tail_low
        at_a, at_low = normal_pdf(a), normal_pdf(low)
        first = a * between + (at_a - at_low)
        second = a * first + between - cap * at_low
        narrow = cap < 0.05  # those forms lose 1/cap^2 of their precision
        if narrow.any():
            nodes, weights = legendre_rule(5)
            r = nodes[:, None, None] * cap[narrow]
            mass = weights[:, None, None] * cap[narrow] * normal_pdf(a[:, narrow] - r)
            for power, moment in enumerate([between, first, second]):
                moment[:, narrow] = (mass * r**power).sum(axis=0)
        return first, second, between, capped, at_a - at_low, at_low

    def train_loss(self, side: Side, score: Score) -> Floats:
        """E loss(omega + R) on one side."""
        shortfall: Floats = ramp_moments(side, score.distance_to(1 - score.step), score.v)[0, 0]
        return score.sigma * np.maximum(shortfall, 0)


class LogisticLoss(Loss):
    """log(1 + exp(-t)). Z has no closed form, so R is integrated against the density of omega."""

    slope_at_zero, curvature, cost = 0.5, 0.5, 100
    # R bends where the fitted score is near +-log V. Panels end at these offsets from there.
    _BENDS = np.array([*np.arange(-21, 0.1, 1.5), 2.5, 6, 12, 22, 40])

    def anchor(self, positive_share: float) -> float:
        """The log odds."""
        return float(np.log(positive_share / (1 - positive_share)))

    def typical_margin(self, step: Floats) -> Floats:
        """Roughly, the score to which a long step lifts a sample; for the first guess."""
        return 1 + 0.6 * np.log1p(step / 4)

    def moments(self, side: Side, score: Score) -> Floats:
        """The moments on one side."""
        return np.concatenate([self._moments(side, part) for part in _parts(score)], axis=-1)

    def _moments(self, side: Side, score: Score) -> Floats:
        batch, weights, omega = self._rule(side, score)
        sigma, step = score.sigma[batch.owner], score.step[batch.owner]
        residual = self._residual(omega, step)
        share = residual / step  # expit(-fitted score)
        stiffness = residual * expit(omega + residual)  # V loss''
        give = 1 / (1 + stiffness)
        r, taken = residual / sigma, stiffness * give
        bend = taken * give * (2 * share - 1) * give
        moments = []
        # For each moment: the power of tau and of 1/sigma, its integrand, and that one's slopes
        # in omega / sigma and in log V.
        for k, power, value, in_score, in_step in (
            (0, 1, r, -taken, r * give),
            (1, 1, r, -taken, r * give),
            (0, 2, r * r, -2 * r * taken, 2 * r * r * give),
            (0, 0, taken, sigma * bend, taken * give + bend * residual),
        ):
            in_sigma = batch.nodes * in_score - power * value
            columns = [(k, value), (k, in_score), (k + 1, in_score), (k, in_sigma), (k, in_step)]
            moments.append([batch.total(weights[j], column) for j, column in columns])
        return np.array(moments)

    def train_loss(self, side: Side, score: Score) -> Floats:
        """E loss(omega + R) on one side."""
        losses = []
        for part in _parts(score):
            batch, weights, omega = self._rule(side, part)
            fitted = omega + self._residual(omega, part.step[batch.owner])
            losses.append(batch.total(weights[0], softplus(-fitted)))
        return np.concatenate(losses)

    def _rule(self, side: Side, score: Score) -> tuple[PanelBatch, Floats, Floats]:
        """Nodes x = c + v tau + Z, their weights times E[tau^k | x], and omega there."""
        anchor, (c, v, sigma, step) = score.anchor, (column[:, None] for column in score[1:])
        fitted = np.maximum(np.log(np.maximum(step, 1)) + self._BENDS, 0)
        fitted = np.hstack([fitted, -fitted])
        bends = (fitted - step / (1 + np.exp(fitted)) - anchor) / sigma
        # Z smooths the density over a few units around each turn of the link. Snapping all edges
        # to one lattice merges those that nearly coincide.
        width, radius = DOUBLE.width, DOUBLE.radius
        around = np.floor(v * side.turns / width)[..., None] + np.arange(-2, 4)
        around[side.is_gentle(score.v)] = 0
        lattice = np.hstack([np.round(v * side.edges / width), around.reshape(len(v), -1)])
        lattice = np.hstack([lattice, np.outer(np.abs(v) < 3, np.arange(-7, 8))])
        ends = np.sort(v * side.edges[[0, -1]])
        spread = np.hypot(v * np.abs(side.edges[[0, -1]]).max(), radius)
        lower, upper = (c + np.clip(ends + radius * np.array([-1, 1]), -spread, spread)).T
        edges = np.hstack([bends, c + width * lattice])
        # R is analytic within pi of the real axis of omega, so while sigma is moderate the
        # midpoint rule converges geometrically, and needs fewer nodes than those panels.
        strip = np.minimum(np.pi / score.sigma, 8.5)
        needed = np.ceil((upper - lower) * (38 + strip**2 / 2) / (2 * np.pi * strip * ORDER))
        even = needed <= 20
        fractions = np.arange(edges.shape[1]) / needed[even, None]
        edges[even] = lower[even, None] + (upper - lower)[even, None] * fractions
        batch = PanelBatch(edges, lower, upper, even=even)
        owner = np.broadcast_to(batch.owner, batch.nodes.shape).ravel()
        shift = batch.nodes.ravel() - score.c[owner]
        density = side.convolved(shift, score.v[owner])
        weights = density.reshape(3, *batch.nodes.shape) * batch.weights
        return batch, weights, anchor + score.sigma[batch.owner] * batch.nodes

    @staticmethod
    def _residual(omega: Floats, step: Floats) -> Floats:
        """Solve R = V expit(-omega - R) by Halley's method, from above; it is convex in log R."""
        log_step = np.log(step)
        omega = np.minimum(omega, log_step + 500)  # beyond, R is as good as 0
        log_r = np.minimum(log_step - np.maximum(omega, 0), np.log(np.maximum(log_step - omega, 1)))
        for _ in range(100):
            residual = np.exp(log_r)
            fitted = omega + residual
            tail = np.exp(-np.abs(fitted))
            rise = residual * np.where(fitted > 0, 1, tail) / (1 + tail)  # R expit(fitted)
            newton = (log_r - log_step + np.maximum(fitted, 0) + np.log1p(tail)) / (1 + rise)
            bend = rise * (1 + residual - rise) / (1 + rise)
            change = newton / np.maximum(1 - newton * bend / 2, 0.5)
            log_r -= change
            size = np.abs(change)  # a step leaves an error of about R^2 size^3
            pending = (size * (size * (1 + residual)) ** 2 > 1e-16) & (size > 1e-13)
            if not pending.any():
                break
        return np.where(pending, np.nan, np.exp(log_r))


def _parts(score: Score) -> list[Score]:
    """Few enough points at a time that their nodes fit in the cache."""
    columns = score[1:]
    return [Score(score.anchor, *(x[part] for x in columns)) for part in chunks(score.v.size, 400)]


LOSSES: dict[str, Loss] = {
    "logistic": LogisticLoss(),
    "hinge": Hinge(),
    "squared_hinge": SquaredHinge(),
    "square": Square(),
}
