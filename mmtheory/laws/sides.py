"""Rules for integrating over the teacher field G, on the samples of one label Y.

Every expectation of the theory has the form ``E[tau^k h(shift - v tau)]``, k = 0, 1, 2, where
``tau = Y (G - pivot)`` and h has been smoothed by the Gaussian noise in the score.
"""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from mmtheory.laws.links import FIELD_RADIUS, Link
from mmtheory.numerics.arrays import CACHE_ELEMENTS, Bools, Floats, chunks
from mmtheory.numerics.quadrature import DOUBLE, PanelBatch, Resolution, gauss_rules, panel_rule
from mmtheory.numerics.special import epsilon, normal_pdf

Kernel: TypeAlias = Callable[..., Sequence[Floats]]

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
