"""The joint law of the teacher field G and the label Y, as rules for integrating over it.

Every expectation of the theory has the form ``E[tau^k h(shift - v tau)]``, k = 0, 1, 2, where
``tau = Y (G - pivot)`` and h has been smoothed by the Gaussian noise in the score.
"""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import ndtri

from mmtheory.laws.links import FIELD_RADIUS, CustomLink, Link, Logistic
from mmtheory.numerics.arrays import CACHE_ELEMENTS, Bools, Floats, chunks
from mmtheory.numerics.quadrature import DOUBLE, PanelBatch, Resolution, gauss_rules, panel_rule
from mmtheory.numerics.special import epsilon, log, normal_cdf, normal_pdf

Kernel: TypeAlias = Callable[..., Sequence[Floats]]

_RAREST_CLASS = 1e-15
_WORTH_COMPRESSING = 400  # points
_GAUSS_SIZES = (12, 16, 22, 30, 40, 54, 72, 96, 128)
_HERMITE_RULE = np.polynomial.hermite_e.hermegauss(24)
_GAUSS_TOLERANCE = 2e-14


class _Rule(NamedTuple):
    """Nodes shared by all points, with the link folded into the weights."""

    nodes: Floats
    weights: Floats  # (3, nodes): times tau^0, tau^1, tau^2
    reach: float  # the largest |v| at which it resolves the kernel


def _with_powers(nodes: Floats, weights: Floats) -> Floats:
    once = weights * nodes
    return np.array([weights, once, once * nodes])


def _density_kernel(a: Floats) -> list[Floats]:
    """exp(-a^2 / 2) in doubles, without the far tail, where exp is slow to underflow."""
    exponent = np.square(a)
    exponent *= -0.5
    np.maximum(exponent, -200, out=exponent)
    return [np.exp(exponent, out=exponent)]


class Side:
    """The measure of tau on the samples of one label, or of both (`label` 0)."""

    def __init__(
        self, link: Link, label: int, pivot: float, rarity: float, resolution: Resolution
    ) -> None:
        self.link, self.label = link, label
        self.pivot = pivot = resolution.numbers([pivot])[0]
        self.rarity, self.resolution = rarity, resolution
        # Beside a rare class, only the far tail of the other is near the margin.
        self.tail_matters = rarity < 0.03 and not resolution.extended
        step = 0.375 * resolution.width
        radius = FIELD_RADIUS - DOUBLE.radius + resolution.radius
        turns = link.edges(resolution) - pivot
        turns = turns[np.abs(turns + pivot) < radius]
        self.turns = label * turns if label else np.concatenate([turns, -turns])
        edges = np.unique([*(resolution.grid(step, radius) - label * pivot), *self.turns])
        nodes, weights = panel_rule(edges, resolution.order)
        weights = weights * self.density(nodes)

        # Each tail is judged against its own half: with few wrong labels, those few decide all.
        masses = weights.reshape(-1, resolution.order).sum(axis=1)
        negligible = 1e-3 * epsilon(masses) * rarity
        first = np.sum(np.cumsum(masses) <= negligible * weights[nodes < 0].sum())
        last = masses.size - np.sum(
            np.cumsum(masses[::-1]) <= negligible * weights[nodes > 0].sum()
        )
        kept = slice(first * resolution.order, last * resolution.order)
        self.edges = edges[first : last + 1]
        reach = ((1.1 * resolution.width / step) ** 2 - 1) ** 0.5
        self.rules = [_Rule(nodes[kept], _with_powers(nodes[kept], weights[kept]), reach)]
        self.moments: Floats = self.rules[0].weights.sum(axis=1)

    def density(self, tau: Floats) -> Floats:
        """The density of the measure."""
        if self.label:
            t = self.label * tau
            return normal_pdf(t + self.pivot) * self.link.probability(self.label, t, self.pivot)
        if self.link.symmetric:
            return 2 * normal_pdf(tau) * self.link.probability(1, tau)
        return normal_pdf(tau) * (self.link.probability(1, tau) + self.link.probability(-1, -tau))

    def expect(
        self, kernel: Kernel, shift: Floats, v: Floats, *corners: Floats, local: bool = False
    ) -> Floats:
        """``E[tau^k h(shift - v tau)]`` for each h of `kernel`, with shape (h, k, points).

        ``kernel(a, *corners)`` gives the h at a. They must be polynomials in a, except within a
        normal tail of 0 and of each of `corners`; if `local`, they must vanish away from 0.
        """
        if not v.ndim:  # a lone point, in scalars
            rule = next((rule for rule in self.rules if abs(v) <= rule.reach), None)
            if rule:
                return self._by_rule(rule, kernel, shift, v, *corners)
            return self._by_panels(local, kernel, *np.array([shift, v, *corners])[:, None])[..., 0]
        choice = np.searchsorted([rule.reach for rule in self.rules], np.abs(v))
        if not choice.any() and v.size * self.rules[0].nodes.size <= CACHE_ELEMENTS:
            return self._by_rule(self.rules[0], kernel, shift, v, *corners)
        order = np.argsort(choice.astype(np.int8), kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(choice))[:-1])
        parts = []
        for rule, group in zip([*self.rules, None], groups, strict=False):
            for part in chunks(group.size, rule.nodes.size if rule else 4 * self.edges.size):
                columns = (column[group[part]] for column in (shift, v, *corners))
                if rule:
                    parts.append(self._by_rule(rule, kernel, *columns))
                else:
                    parts.append(self._by_panels(local, kernel, *columns))
        result = np.empty((*parts[0].shape[:2], v.size), dtype=parts[0].dtype)
        result[..., order] = np.concatenate(parts, axis=-1)
        return result

    def is_gentle(self, v: Floats) -> Bools:
        """Whether the density of v tau is smooth on the scale of a standard normal Z."""
        gentle: Bools = np.abs(v) >= 1.7 * np.hypot(1, self.link.steepness)
        return gentle

    def convolved(self, x: Floats, v: Floats) -> Floats:
        """The density of ``v tau + Z`` at x, times ``E[tau^k | x]``, with shape (k, points)."""
        result, gentle = np.empty((3, x.size)), self.is_gentle(v)
        if not gentle.all():
            result[:, ~gentle] = self.expect(_density_kernel, x[~gentle], v[~gentle], local=True)[0]
        nodes, weights = _HERMITE_RULE
        rows = np.flatnonzero(gentle)
        for part in chunks(rows.size, nodes.size):  # there it is quicker to integrate over Z
            at = rows[part]
            tau = (x[at] - nodes[:, None]) / v[at]
            result[:, at] = weights @ _with_powers(tau, self.density(tau)) / np.abs(v[at])
        density: Floats = result / np.sqrt(2 * np.pi)
        return density

    @staticmethod
    def _by_rule(rule: _Rule, kernel: Kernel, shift: Floats, v: Floats, *corners: Floats) -> Floats:
        values = kernel(shift - np.multiply.outer(rule.nodes, v), *corners)
        return np.array([rule.weights @ value for value in values])

    def _by_panels(
        self, local: bool, kernel: Kernel, shift: Floats, v: Floats, *corners: Floats
    ) -> Floats:
        """For a steep kernel: add each point's own panels, of width 1/|v|, around its corners."""
        window = self.resolution.grid(self.resolution.width, self.resolution.radius)
        centres = [shift, *(shift - corner for corner in corners)]
        own = np.hstack([(centre[:, None] + window) / v[:, None] for centre in centres])
        own[~(np.abs(own) < np.inf)] = (
            0  # a wild iterate gets its NaN from the kernel, not the link
        )
        lower, upper = np.full(v.size, self.edges[0]), np.full(v.size, self.edges[-1])
        if local:
            lower, upper = np.clip([own.min(axis=1), own.max(axis=1)], lower, upper)
        edges = np.hstack([own, np.broadcast_to(self.edges, (v.size, self.edges.size))])
        batch = PanelBatch(edges, lower, upper, self.resolution.order)
        tau, owner = batch.nodes, batch.owner
        weights = _with_powers(tau, batch.weights * self.density(tau))
        values = kernel(shift[owner] - v[owner] * tau, *(corner[owner] for corner in corners))
        return np.array([batch.total(weights, value) for value in values])

    def compressed(self) -> Self:
        """A copy that prefers Gauss rules of the measure itself, each as far as it proves right.

        Those need no nodes for the link, however steep or broken, and so are ten times shorter.
        """
        fine = np.union1d(self.edges, np.arange(self.edges[0], self.edges[-1], 0.45))
        nodes, weights = panel_rule(fine)
        weights = weights * self.density(nodes)
        slopes, phases = np.geomspace(0.2, 9, 33), np.array([-3.7, -1.6, -0.5, 0.1, 0.8, 2.1, 4.2])
        shifts = np.outer(np.hypot(1, slopes), phases).ravel()

        def probe(rule: _Rule) -> Floats:
            sums = self._by_rule(rule, _density_kernel, shifts, slopes.repeat(phases.size))
            return np.reshape(sums[0, 0] + sums[0, 2], (-1, phases.size))

        truth = probe(_Rule(nodes, _with_powers(nodes, weights), np.inf))
        allowed = _GAUSS_TOLERANCE * np.maximum(truth, self.rarity * truth.max(axis=1)[:, None])
        rules = [_Rule(np.empty(0), np.empty(0), 0.0)]
        for roots, masses in gauss_rules(nodes, weights, _GAUSS_SIZES):
            rule = _Rule(roots, _with_powers(roots, masses), 0.0)
            right = np.logical_and.accumulate((np.abs(probe(rule) - truth) <= allowed).all(axis=1))
            reach = slopes[right].max(initial=0)
            if reach > rules[-1].reach:
                rules.append(rule._replace(reach=reach))
        side = copy.copy(self)
        side.tail_matters = False
        side.rules = rules[1:] + [rule for rule in self.rules if rule.reach > rules[-1].reach]
        return side


class Labels:
    """The law of (G, Y) under a link, for a classifier with or without an intercept.

    Attributes
    ----------
    sides : list of Side
        One for each label if the intercept is an unknown; otherwise one for both.
    pivot : float
        Where a threshold on G would split the labels in their true shares. Measuring G from there
        keeps a steep classifier's intercept from cancelling against its slope.
    positive_share : float
        P(Y = +1); 1/2 if the intercept is not an unknown.
    correlation : float
        Between -1 and 1: that of G with the score of a probit teacher with the same E[Y], E[YG].
    noiseless : bool
        Whether a classifier that knew G would make no error.
    """

    def __init__(self, link: Link, intercept: bool, resolution: Resolution = DOUBLE) -> None:
        self.resolution = resolution
        self.link, self.intercept = link, intercept
        self.pivot, self.positive_share, self.quantile = 0.0, 0.5, 0.0
        if intercept and not link.symmetric:
            plus, minus = (Side(link, label, 0.0, 0.0, resolution).moments for label in (1, -1))
            rarity = float(min(plus[0], minus[0]))
            if rarity < _RAREST_CLASS:
                raise ValueError(
                    f"with an intercept each label needs a probability of at least "
                    f"{_RAREST_CLASS:g}, but {link} gives one of them {rarity:.3g}"
                )
            self.positive_share = plus[0]
            self.quantile = float(ndtri(rarity)) * (-1 if plus[0] > minus[0] else 1)
            signal = float(plus[1] + minus[1])
            self.pivot = -self.quantile * (1 if signal >= 0 else -1)
            self.sides = [Side(link, label, self.pivot, rarity, resolution) for label in (1, -1)]
        else:
            self.sides = [Side(link, 0, 0.0, 1.0, resolution)]
            signal = float(self.sides[0].moments[1])
        self.correlation = np.clip(signal / (2 * normal_pdf(self.quantile)), -1, 1)
        rules = [side.rules[0] for side in self.sides]
        wrong = sum(rule.weights[0, signal * rule.nodes <= 0].sum() for rule in rules)
        self.noiseless = bool(wrong < 1e-14 * self.sides[0].rarity)

    @property
    def imbalance(self) -> float:
        """E Y; 0 if the intercept is not an unknown."""
        return 2 * self.positive_share - 1

    @property
    def first_unknown(self) -> int:
        """0 if the intercept, the first unknown of every system, must be solved for; else 1."""
        return 2 - len(self.sides)

    def shuffled(self) -> "Labels":
        """Labels in the same shares, but independent of G."""
        masses = [side.moments[0] for side in self.sides]
        link = Logistic(0).with_parameters(offset=log(masses[0] / masses[-1]))
        return labels_of(link, self.intercept, self.resolution)

    def for_batch(self, size: int) -> Self:
        """The law in the form that is quickest for `size` points."""
        return (
            self.compressed if size >= _WORTH_COMPRESSING and not self.resolution.extended else self
        )

    @cached_property
    def compressed(self) -> Self:
        """The same law, faster for large batches and good to about 1e-14 instead of rounding."""
        labels = copy.copy(self)
        labels.sides = [side.compressed() for side in self.sides]
        return labels

    def share_below(self, level: Floats, beta: Floats, v: Floats) -> Floats:
        """``P(Y beta + v tau + Z < level)``, for a standard normal Z."""
        shares = [
            side.expect(lambda a: [normal_cdf(a)], level - side.label * beta, v)[0, 0]
            for side in self.sides
        ]
        share: Floats = np.minimum(sum(shares), 1)
        return share


_remembered = lru_cache(maxsize=64)(Labels)


def labels_of(link: Link, intercept: bool, resolution: Resolution = DOUBLE) -> Labels:
    """`Labels`, shared between equal links. A user's function may have changed, and is not."""
    fresh = isinstance(link, CustomLink) or resolution.extended
    return (Labels if fresh else _remembered)(link, intercept, resolution)
