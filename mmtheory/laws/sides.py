"""Rules for integrating over the teacher field G, on the samples of one label Y.

Every expectation of the theory has the form ``E[tau^k h(shift - v tau)]``, k = 0, 1, 2, where
``tau = Y (G - pivot)`` and h has been smoothed by the Gaussian noise in the score.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from mmtheory.laws.links import FIELD_RADIUS, Link
from mmtheory.numerics.arrays import Bools, Floats, Indices, chunks
from mmtheory.numerics.quadrature import DOUBLE, PanelBatch, Resolution, gauss_rules, panel_rule
from mmtheory.numerics.special import epsilon, normal_pdf

Kernel: TypeAlias = Callable[..., Sequence[Floats]]

_GAUSS_SIZES = (12, 16, 22, 30, 40, 54, 72, 96, 128)
_HERMITE_RULE = np.polynomial.hermite_e.hermegauss(24)
_GAUSS_TOLERANCE = 2e-14
_NEGLIGIBLE_TAIL = 8.5  # Phi(-8.5) = 1e-17
_PASS_COST = 600  # of applying one more rule, in nodes


class _Rule(NamedTuple):
    """Nodes shared by all points, with the link folded into the weights."""

    nodes: Floats
    weights: Floats  # (3, nodes): times tau^0, tau^1, tau^2
    reach: float  # the largest |v| at which it resolves the kernel

    def integrate(self, kernel: Kernel, shift: Floats, v: Floats, *corners: Floats) -> Floats:
        a = shift - (self.nodes[:, None] if v.ndim else self.nodes) * v
        return np.array([self.weights @ value for value in kernel(a, *corners)])

    def without_tail(self, shift: Floats, v: Floats) -> Self:
        """Without the nodes that are far into the lower tail of Z at every point."""
        if v.size < 200 or not v.min() > 0:  # for a few points, looking costs more than it saves
            return self
        count = np.searchsorted(self.nodes, np.max((shift + _NEGLIGIBLE_TAIL) / v)) + 1
        return self._replace(nodes=self.nodes[:count], weights=self.weights[:, :count])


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
        self.is_compressed = False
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
        normal tail of 0 and of each of `corners`, and vanish below 0; if `local`, above it too.
        """
        if not v.ndim:  # a lone point, in scalars
            for shortest in self.rules:
                if abs(v) <= shortest.reach:
                    return shortest.integrate(kernel, shift, v, *corners)
            return self._by_panels(local, kernel, *np.array([shift, v, *corners])[:, None])[..., 0]
        choice = np.searchsorted([rule.reach for rule in self.rules], np.abs(v))
        order = np.argsort(choice.astype(np.int8), kind="stable")
        columns = np.array([shift, v, *corners]).take(order, axis=1)
        parts = []
        for rule, group in self._groups(np.bincount(choice, minlength=len(self.rules) + 1)):
            points = columns[:, group]
            if rule and self.is_compressed:
                rule = rule.without_tail(*points[:2])
            integrate = rule.integrate if rule else partial(self._by_panels, local)
            for part in chunks(points.shape[1], rule.nodes.size if rule else 4 * self.edges.size):
                parts.append(integrate(kernel, *points[:, part]))
        places = np.empty_like(order)
        places[order] = np.arange(order.size)
        return np.concatenate(parts, axis=-1).take(places, axis=-1)

    def _groups(self, counts: Indices) -> Iterator[tuple[_Rule | None, slice]]:
        """Each rule with its run of the sorted points; a few points just join a longer rule's."""
        *ends, total = np.cumsum(counts).tolist()
        start = 0
        for rule, longer, end in zip(self.rules, [*self.rules[1:], None], ends, strict=True):
            waste = (end - start) * (longer.nodes.size - rule.nodes.size) if longer else np.inf
            if end > start and (waste > _PASS_COST or end == ends[-1]):
                yield rule, slice(start, end)
                start = end
        if start < total:
            yield None, slice(start, total)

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
            sums = rule.integrate(_density_kernel, shifts, slopes.repeat(phases.size))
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
        side.tail_matters, side.is_compressed = False, True
        side.rules = rules[1:] + [rule for rule in self.rules if rule.reach > rules[-1].reach]
        return side
