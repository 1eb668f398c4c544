"""One pass over a score law, which finds all that the solver needs to know of it beforehand."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from mmtheory.classification.scores.law import RandomLabels, ScoreLaw
from mmtheory.numerics.arrays import Floats, chunks
from mmtheory.numerics.errors import InputValueError
from mmtheory.numerics.precision import doubles, epsilon, like
from mmtheory.numerics.quadrature import Panels, Resolution

_WIDEST = 3 / 8  # of the widest normal panel, which places the ends of a class to within 3
_NODES_PER_LAW = 400  # about
_NEGLIGIBLE = 1e-3  # roundings; a panel with less of the mass is left out of every later integral
_SAME_CUT = 1e-12  # the error of a quantile of the labels' shares, with room to spare
_NOISELESS = 1e-14  # of the rarer class; the search for a link's jump leaves a sliver of this size


class Summary(NamedTuple):
    """A few numbers about each law. With no intercept to fit, the classes count as balanced."""

    positive_share: Any  # P(Y = +1), or 1/2 with no intercept to fit
    negative_share: Any
    pivot: Any  # the origin of G in tau = Y (G - pivot): the cut of the nearest probit teacher
    mean: Any  # E G, which only an intercept feels
    variance: Any  # of G about that mean
    covariance: Any  # E[Y (G - mean)]
    quantile: Any  # the normal quantile of the positive share
    correlation: Any  # of G with that teacher's noisy field; for a normal G, the biserial one
    noiseless: Any  # whether the sign of G - pivot makes no error

    @property
    def shares(self) -> tuple[Any, Any]:
        """The positive share, then the negative."""
        return self.positive_share, self.negative_share

    @property
    def imbalance(self) -> Any:
        """E Y."""
        return self.positive_share - self.negative_share

    @property
    def rarer_share(self) -> Any:
        """The probability of the rarer label."""
        return np.minimum(self.positive_share, self.negative_share)

    @property
    def label_variance(self) -> Any:
        """Var Y."""
        return 4 * self.positive_share * self.negative_share


class Survey:
    """Both labels' masses on the nodes of one rule for each of a batch of laws."""

    def __init__(self, law: ScoreLaw, edges: Floats) -> None:
        self.law, self.edges = law, edges
        self.panels = panels = Panels(edges, _WIDEST * Resolution.of(edges).width)
        on_panels = law.at(panels.owner)
        self.masses = {y: panels.weights * on_panels.density(y, panels.nodes, 0.0) for y in (1, -1)}

    def shares(self) -> tuple[Floats, Floats]:
        """P(Y = +1) and P(Y = -1)."""
        return self._total(self.masses[1], 1), self._total(self.masses[-1], 1)

    def bayes_error(self) -> Floats:
        """The error of predicting the likelier label, if the edges include the decisions."""
        return self._total(np.minimum(self.masses[1], self.masses[-1]), 1)

    def summary(self, intercept: bool) -> Summary:
        """The summary for a classifier that fits an intercept, or does not."""
        g, both = self.panels.nodes, self.masses[1] + self.masses[-1]
        if intercept:
            plus, minus = self.shares()
            self._require_both_labels(plus, minus)
            mean = self._total(both, g)
        else:
            plus = minus = like(g, np.full(len(self.edges), 0.5))
            mean = 0 * plus
        centred = g - mean[self.panels.owner]
        variance = self._total(both, centred * centred)
        covariance = self._total(self.masses[1] - self.masses[-1], centred)

        rarer = doubles(np.minimum(plus, minus))
        quantile = np.where(plus > minus, -1, 1) * ndtri(rarer)
        pearson = doubles(covariance) / np.sqrt(doubles(4 * plus * minus * variance))
        pivot, correlation = self.law.nearest_probit(quantile, pearson)
        pivot = self._on_an_edge(like(g, pivot)) if intercept else like(g, 0 * pivot)
        says_plus = (g > pivot[self.panels.owner]) == (covariance[self.panels.owner] > 0)
        wrong = self._total(np.where(says_plus, self.masses[-1], self.masses[1]), 1)
        noiseless = wrong < _NOISELESS * rarer
        return Summary(
            plus, minus, pivot, mean, variance, covariance, quantile, correlation, noiseless
        )

    def moments(self, label: int, pivot: Floats) -> tuple[Floats, Floats, Floats]:
        """E tau^k over one class, for k = 0, 1, 2."""
        tau, mass = label * (self.panels.nodes - pivot[self.panels.owner]), self.masses[label]
        return self._total(mass, 1), self._total(mass, tau), self._total(mass, tau * tau)

    def support(self, label: int, summary: Summary) -> tuple[Floats, Floats]:
        """The least and greatest tau of one class that are not negligible.

        Each side of the pivot is judged against its own mass, since with few wrong labels those
        few decide the threshold.
        """
        panels, owner = self.panels, self.panels.owner
        mass, above = self.masses[label].sum(axis=0), panels.nodes[-1] > summary.pivot[owner]
        halves = [self._total(self.masses[label], side)[owner] for side in (above, ~above)]
        floor = _NEGLIGIBLE * epsilon(mass) * summary.rarer_share[owner]
        kept = mass > floor * np.where(above, *halves)
        lower, upper = self.edges[:, -1].copy(), self.edges[:, 0].copy()
        np.minimum.at(lower, owner[kept], panels.left[kept])
        np.maximum.at(upper, owner[kept], panels.right[kept])
        ends = label * (lower - summary.pivot), label * (upper - summary.pivot)
        return ends if label > 0 else ends[::-1]

    def _on_an_edge(self, cut: Floats) -> Floats:
        """A cut within rounding of an edge is a jump of the law, and is moved exactly onto it."""
        nearest = np.abs(self.edges - cut[:, None]).argmin(axis=1)
        edge = self.edges[np.arange(cut.size), nearest]
        return np.where(np.abs(edge - cut) < _SAME_CUT, edge, cut)

    def _total(self, masses: Floats, values: Any) -> Floats:
        return self.panels.sum_by_integral((masses * values).sum(axis=0))

    def _require_both_labels(self, plus: Floats, minus: Floats) -> None:
        for name, share, least in zip(
            ("-1", "+1"), (minus, plus), self.law.least_shares, strict=True
        ):
            if (share < least).any():
                raise InputValueError(
                    f"with an intercept, this link must give the label {name} a probability of at "
                    f"least {least:g}, got {float(share.min()):.3g}"
                )


def surveys(law: ScoreLaw, with_decisions: bool = False) -> Iterator[Survey]:
    """Survey a batch of laws, a few at a time."""
    edges = law.edges(with_decisions)
    for part in chunks(len(edges), _NODES_PER_LAW):
        yield Survey(law.at(part), edges[part])


def bayes_error(law: ScoreLaw) -> Floats:
    """The error of predicting the likelier label from G, for each law."""
    return np.concatenate([survey.bayes_error() for survey in surveys(law, with_decisions=True)])


def without_signal(law: ScoreLaw) -> RandomLabels:
    """Labels in the same shares, but independent of G."""
    shares = zip(*(survey.shares() for survey in surveys(law)), strict=True)
    plus, minus = map(np.concatenate, shares)
    return RandomLabels(plus, minus, law.symmetric, law.least_shares)
