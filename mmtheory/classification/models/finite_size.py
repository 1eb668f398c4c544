"""The probability that n samples of Gaussian features are separable."""

import numpy as np
from scipy.special import betainc

from mmtheory.classification.models.cone import Cone, edges_in_g
from mmtheory.classification.scores import LinkLaw, Samples
from mmtheory.classification.solve.threshold import threshold
from mmtheory.laws.link import Link
from mmtheory.numerics.arrays import Floats, Indices
from mmtheory.numerics.batch import take
from mmtheory.numerics.errors import ConvergenceError
from mmtheory.numerics.quadrature import ORDER, panel_rule
from mmtheory.numerics.special import normal_pdf


def separable_probability(link: Link, intercept: bool, n: Indices, rank: Indices) -> Floats:
    """Return P(separable) at each of the flat arrays `n` and `rank`, which omits the intercept."""
    g, weights = panel_rule(edges_in_g(link))
    positive = link(g)
    if np.allclose(positive, 0.5 if intercept else link(-g), rtol=0, atol=1e-15):
        return _cover(n, rank + intercept)  # which needs only that y x and -y x are equally likely
    samples = Samples.of(LinkLaw(link), intercept)
    gamma, beta, slope = take(threshold(samples, np.zeros(1)), 0)
    if np.isnan(gamma):
        raise ConvergenceError(f"the threshold did not converge for {link}")
    probability = np.ones(n.size)
    if gamma:
        cone = Cone(link, intercept, slope, beta - slope * samples.summary.pivot)
        probability = cone.cdf(n, rank - 1)

    # That has an absolute error, which a small probability cannot afford. The truth is at least
    # the chance that G alone splits the sample or, independently, that the other features do.
    plus, minus = (weights * normal_pdf(g) * link.probability(y, g) for y in (1, -1))
    by_g, one_class = _chance_that_g_splits(g, plus, minus, n, intercept)
    probability = np.maximum(probability, by_g + (1 - by_g) * _cover(n, np.maximum(rank - 1, 0)))
    return np.where(rank + intercept >= n, 1.0, np.where(rank == 0, one_class, probability))


def _chance_that_g_splits(
    g: Floats, plus: Floats, minus: Floats, n: Indices, intercept: bool
) -> tuple[Floats, Floats]:
    """A lower bound on that chance, exact without an intercept; and the chance of one class.

    A fixed cut through G, facing either way, splits a sample if it is right on every point.
    """
    total = plus.sum() + minus.sum()
    # Every panel ends at a whole number of nodes, so these sums are exact integrals.
    below = [np.append(0, np.cumsum(mass))[::ORDER] for mass in (plus, minus)]
    above = [np.append(np.cumsum(mass[::-1])[::-1], 0)[::ORDER] for mass in (plus, minus)]
    wrong = np.array([below[0] + above[1], below[1] + above[0]]) / total
    if not intercept:
        wrong = wrong[:, [np.count_nonzero(g < 0) // ORDER]]

    def never(chance: Floats) -> Floats:
        """The probability that n samples all avoid an event, summed over the events."""
        with np.errstate(divide="ignore"):
            logs = np.outer(np.log1p(-np.minimum(chance, 1)), n)
        return np.asarray(np.exp(logs).sum(axis=0))

    one_class = never(wrong[:, 0]) if intercept else np.zeros(n.size)
    # One cut's two directions exclude each other, but two different cuts' do not.
    best = wrong[:, wrong.min(axis=0).argmin()]
    return np.maximum(never(best), one_class), one_class


def _cover(n: Indices, dimension: Indices) -> Floats:
    """Cover's count for random labels: P(Binomial(n - 1, 1/2) < dimension)."""
    tail = betainc(np.maximum(n - dimension, 1), np.maximum(dimension, 1), 0.5)
    return np.where(dimension >= n, 1.0, np.where(dimension == 0, 0.0, tail))
