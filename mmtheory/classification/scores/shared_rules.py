"""Quicker integrals over a class, where many points have the same law and can share their nodes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from mmtheory.classification.scores.classes import (
    ClassOnPanels,
    normal_bump,
    widest_panel,
    with_powers,
)
from mmtheory.laws.losses.moments import Integrand
from mmtheory.numerics.arrays import Floats, Indices, Rows, chunks
from mmtheory.numerics.quadrature import Panels, Resolution, gauss_rules

_FULL_REACH = 2.5  # the |v| up to which the full rule serves; steeper classifiers are uncommon

_GAUSS_SIZES = (12, 16, 22, 30, 40, 54, 72, 96, 128)  # each a third longer than the last
_GAUSS_TOLERANCE = 2e-14  # a hundred roundings
_PROBED_SLOPES = np.geomspace(0.2, 9, 33)  # at which the Gauss rules are tried, 13% apart
# These are unevenly spaced, so that they cannot all fall on zeros of a rule's error.
_PROBED_GAPS = np.array([-3.7, -1.6, -0.5, 0.1, 0.8, 2.1, 4.2])

_NEGLIGIBLE_TAIL = 8.5  # Phi(-8.5) = 1e-17
_PASS_COST = 600  # the overhead of one more NumPy pass, timed in nodes
_WORTH_TRIMMING = 10 * _PASS_COST  # nodes; finding the tail takes a pass, and saves a tenth or so


class Rule(NamedTuple):
    """Nodes in tau, with the density folded into the weights."""

    nodes: Floats
    weights: Floats  # (3, nodes): times tau^0, tau^1, tau^2
    reach: float  # the largest |v| at which it resolves an integrand

    def integrate(self, integrand: Integrand, gap: Floats, v: Floats, *kinks: Floats) -> Floats:
        """``E[tau^k h(gap - v tau)]`` for each h of `integrand`."""
        a = gap - (self.nodes[:, None] if v.ndim else self.nodes) * v
        return np.array([self.weights @ value for value in integrand(a, *kinks)])

    def without_tail(self, gap: Floats, v: Floats, *kinks: Floats) -> Self:
        """Without the nodes that are far below every kink at all points, where h is 0."""
        if v.size * self.nodes.size < _WORTH_TRIMMING or not v.min() > 0:
            return self
        lowest = min((kink.min(initial=0) for kink in kinks), default=0)
        count = np.searchsorted(self.nodes, np.max((gap + (_NEGLIGIBLE_TAIL - lowest)) / v)) + 1
        return self._replace(nodes=self.nodes[:count], weights=self.weights[:, :count])


@dataclass(frozen=True, eq=False)
class ClassWithRules(ClassOnPanels):
    """One law for all points. Each takes the shortest rule that reaches its v, or else panels."""

    rules: tuple[Rule, ...] = ()
    rarer_share: float = 0.5
    is_compressed: bool = False

    @classmethod
    def of(cls, general: ClassOnPanels, point: int, rarer_share: float) -> Self:
        """The class at one of the points of `general`."""
        one = general.at(point)
        own = slice(one.which, one.which + 1)
        law = general.law.at(one.which), one.pivot[own], one.edges[own]
        alone = cls(*law, 0, one.label, one.moments, one.tail_matters, rarer_share=rarer_share)
        return alone.with_attributes(rules=(alone._rule(_FULL_REACH),))

    def at(self, rows: Rows) -> Self:
        """It is the same at every point."""
        return self

    def expect(
        self, integrand: Integrand, gap: Floats, v: Floats, *kinks: Floats, local: bool = False
    ) -> Floats:
        """``E[tau^k h(gap - v tau)]`` for each h of `integrand`, with shape (h, k, points)."""
        on_panels = partial(super().expect, integrand, local=local)
        if not v.ndim:
            for shortest in self.rules:
                if abs(v) <= shortest.reach:
                    return shortest.integrate(integrand, gap, v, *kinks)
            return on_panels(gap, v, *kinks)
        choice = np.searchsorted([rule.reach for rule in self.rules], np.abs(v))
        order = np.argsort(choice.astype(np.int8), kind="stable")
        columns = np.array([gap, v, *kinks]).take(order, axis=1)
        sums = []
        for rule, group in self._groups(np.bincount(choice, minlength=len(self.rules) + 1)):
            points = columns[:, group]
            if rule is None:
                sums.append(on_panels(*points))
                continue
            rule = rule.without_tail(*points) if self.is_compressed else rule
            for part in chunks(points.shape[1], rule.nodes.size):
                sums.append(rule.integrate(integrand, *points[:, part]))
        places = np.empty_like(order)
        places[order] = np.arange(order.size)
        return np.concatenate(sums, axis=-1).take(places, axis=-1)

    def _groups(self, counts: Indices) -> Iterator[tuple[Rule | None, slice]]:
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

    def _rule(self, reach: float) -> Rule:
        panels = Panels(self.edges, widest_panel(Resolution.of(self.edges), reach))
        nodes, weights = panels.nodes.T.ravel(), panels.weights.T.ravel()
        return Rule(nodes, with_powers(nodes, weights * self.density(nodes, 0)), reach)

    @cached_property
    def compressed(self) -> Self:
        """A copy that prefers Gauss rules of the measure itself, each as far as it proves right.

        Those need no nodes for the link, however steep or broken, and so are several times
        shorter. They are good to about 1e-14 instead of to rounding.
        """
        slopes = _PROBED_SLOPES.repeat(_PROBED_GAPS.size)
        gaps = np.outer(np.hypot(1, _PROBED_SLOPES), _PROBED_GAPS).ravel()

        def probe(rule: Rule) -> Floats:
            mass, _, second = rule.integrate(normal_bump, gaps, slopes)[0]
            return np.reshape(mass + second, (-1, _PROBED_GAPS.size))

        fine = self._rule(_PROBED_SLOPES[-1])
        truth = probe(fine)
        # This class's tail must be right down to the mass of the rarer class, which it balances.
        least_that_matters = self.rarer_share * truth.max(axis=1, keepdims=True)
        allowed = _GAUSS_TOLERANCE * np.maximum(truth, least_that_matters)
        rules, longest_reach = [], 0.0
        for nodes, weights in gauss_rules(fine.nodes, fine.weights[0], _GAUSS_SIZES):
            rule = Rule(nodes, with_powers(nodes, weights), 0.0)
            right = (np.abs(probe(rule) - truth) <= allowed).all(axis=1)
            reach = _PROBED_SLOPES[np.logical_and.accumulate(right)].max(initial=0)
            if reach > longest_reach:
                rules.append(rule._replace(reach=reach))
                longest_reach = reach
        rules += [rule for rule in self.rules if rule.reach > longest_reach]
        return self.with_attributes(rules=tuple(rules), is_compressed=True, tail_matters=False)


@dataclass(frozen=True, eq=False)
class ClassByLaw(ClassOnPanels):
    """A few laws with many points each: every law's points share its compressed rules."""

    alone: Mapping[int, ClassWithRules]

    def expect(
        self, integrand: Integrand, gap: Floats, v: Floats, *kinks: Floats, local: bool = False
    ) -> Floats:
        """``E[tau^k h(gap - v tau)]`` for each h of `integrand`, with shape (h, k, points)."""
        if not np.ndim(self.which):
            return self.alone[self.which].expect(integrand, gap, v, *kinks, local=local)
        order = np.argsort(self.which, kind="stable")
        laws, starts = np.unique(self.which[order], return_index=True)
        sums = [
            self.alone[law].expect(integrand, *(x[rows] for x in (gap, v, *kinks)), local=local)
            for law, rows in zip(laws, np.split(order, starts[1:]), strict=True)
        ]
        return np.concatenate(sums, axis=-1).take(np.argsort(order), axis=-1)
