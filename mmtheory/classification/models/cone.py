"""How many random features it takes to separate a sample, by conic geometry.

Let D hold the columns YG and, with an intercept, Y. The other rank - 1 features span a uniformly
random subspace, and the sample is separable when that meets the cone R^n_+ + span(D). Call M the
least number of them that does. Let J be the number of positive residuals at the minimum over w of
|(Z - Dw)_+|^2, less the number of columns of D. By Crofton's formula, J has the law of
M - Bernoulli(1/2). That minimum is a chi-square with J degrees of freedom, which gives J's moments.

No classifier is fitted: w has one or two entries. docs/finite-size.md says when each of the three
ways of finding the law of M is used, and how well it does.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from scipy.special import ndtr, ndtri

from mmtheory.laws.link import Link
from mmtheory.numerics.arrays import Bools, Floats, Indices, chunks
from mmtheory.numerics.bracket import increasing_root
from mmtheory.numerics.errors import ConvergenceError
from mmtheory.numerics.quadrature import panel_rule
from mmtheory.numerics.special import normal_pdf, positive_part_moments

PowersOfResidual: TypeAlias = Callable[[Floats], list[Floats]]

_RANGE_OF_G = 10  # standard deviations; beyond them lies 1e-23, and n is at most 1e15
_DRAWS = 1 << 14  # for a standard error of at most 0.004

# J is taken as normal from this n on, if its skewness, and the shift that fitting w gives it in
# standard deviations, are both below this. The error is then under 0.02.
_LEAST_NORMAL_N, _MOST_SKEWNESS = 40, 0.3

# To sample J, it is enough to draw the points that are likeliest to have a positive residual.
_POINTS_KEPT = 128
_FEW_POSITIVE = 7  # the n gamma* up to which all the positive residuals are among those
_CELLS_PER_PANEL = 32  # G is drawn uniformly within a cell
_ZERO_RESIDUAL = 1e-6  # about the error of the minimisation

_SOLVE_ONE_IN = 8  # of the draws of D, where J is normal given D
_LEAST_EXPECTED = 1e-5  # a node of G that a sample is less likely to hit is left out
_LEAST_VARIANCE = 0.25  # of J given D: that of the fair coin in it

_MAX_NEWTON_STEPS = 500
_CONVERGED = 1e-13  # the relative gain left; its square root is the error of a residual
_JITTER, _JITTER_AT_ZERO = 1e-12, 1e-100  # a Gram matrix of few residuals, or none, is singular
_EM_STEPS = 60  # more would only fit the noise in the parity of J


def edges_in_g(link: Link, slope: float = 0, offset: float = 0) -> Floats:
    """Panels in G for the link, and for residuals within a few 1/slope of the boundary."""
    edges = [link.edges(), np.arange(-_RANGE_OF_G, _RANGE_OF_G + 1)]
    if abs(slope) > 1:
        steps = 2.0 ** np.arange(-2, np.log2(abs(slope)))
        edges.append((np.concatenate([-steps, [0], steps]) - offset) / slope)
    return np.unique(np.clip(np.concatenate(edges), -_RANGE_OF_G, _RANGE_OF_G))


class Cone:
    """The law of M for one link. w is measured from the population's `slope` and `offset`."""

    def __init__(self, link: Link, intercept: bool, slope: float, offset: float) -> None:
        self.link, self.intercept, self.slope, self.offset = link, intercept, slope, offset
        self.edges = edges_in_g(link, slope, offset)

    def cdf(self, n: Indices, m: Indices) -> Floats:
        """Return P(M <= m): by the normal approximation, except where J is far from normal."""
        g, y, mass = self._atoms(*panel_rule(self.edges))
        score, design = self._design(g[None], y[None])
        e = positive_part_moments(-score, 6)  # e[k] is E residual^k at each atom
        # A chi-square with J degrees of freedom turns the cumulants of the minimum into J's own.
        gamma, fourth, sixth = (float(mass @ e[k][0]) for k in (2, 4, 6))
        variance = fourth - gamma**2 - 2 * gamma
        third = sixth - 3 * gamma * fourth + 2 * gamma**3 - 6 * variance - 8 * gamma
        shift = _gain_from_fitting(design, mass * e[0], mass * e[2])[0]
        probability = ndtr((m + shift - n * gamma) / np.sqrt(n * variance))
        skewed = (max(abs(third) / variance, shift) > _MOST_SKEWNESS * np.sqrt(n * variance)) | (
            n < _LEAST_NORMAL_N
        )
        for size in np.unique(n[skewed]).tolist():
            few = size <= _POINTS_KEPT or size * gamma <= _FEW_POSITIVE
            method = self._by_sampling_j if few else self._by_sampling_d
            probability[n == size] = method(size, np.maximum(m[n == size], 0))
        return np.asarray(probability)

    def _by_sampling_j(self, n: int, m: Indices) -> Floats:
        """Sample J itself."""
        counts = []
        for g, y, z, present in self._samples(n):
            unsplit = ~self._split_by_g(g, y, present)
            score, design = self._design(g[unsplit], y[unsplit])
            residuals = _minimise(
                _powers_of_positive_part, z[unsplit] - score, design, present[unsplit].astype(float)
            )
            active = np.count_nonzero(present[unsplit] & (residuals > _ZERO_RESIDUAL), axis=1)
            counts.append(np.maximum(active - design.shape[1], 0))
        law = _without_coin(np.bincount(np.concatenate(counts), minlength=1) / _DRAWS)
        beyond = np.append(np.cumsum(law[::-1])[::-1], 0)  # P(M > 0), P(M > 1), ...
        return np.asarray(np.maximum(1 - beyond[np.minimum(m, law.size)], 0))

    def _samples(self, n: int) -> Iterator[tuple[Floats, Floats, Floats, Bools]]:
        """Yield padded rows of G, Y and Z: of n points, those whose residual is above a cut."""
        rng = np.random.default_rng(0)
        fine = np.linspace(
            self.edges[:-1], self.edges[1:], _CELLS_PER_PANEL, endpoint=False
        ).T.ravel()
        widths = np.diff(fine, append=_RANGE_OF_G)
        centres, labels, mass = self._atoms(fine + widths / 2, widths)
        scores, widths = self._design(centres, labels)[0], np.tile(widths, 2)

        def too_few_kept(cut: Floats, _: Indices) -> tuple[Floats, None]:
            return _POINTS_KEPT - n * ndtr(-cut[:, None] - scores) @ mass, None

        cut = (
            increasing_root(too_few_kept, np.zeros(1), tolerance=1e-3)[0]
            if n > _POINTS_KEPT
            else -np.inf
        )
        # The extremes of G are always kept: a sample's own slope may lean on either end.
        tails = np.where(n * ndtr(-np.abs(centres)) < _POINTS_KEPT / 8, 1, ndtr(-cut - scores))
        kept = mass * tails
        for rows in chunks(_DRAWS, min(n, _POINTS_KEPT), 1 << 16):
            sizes = rng.binomial(n, min(kept.sum(), 1), len(range(_DRAWS)[rows]))
            present = np.arange(sizes.max()) < sizes[:, None]
            drawn = np.repeat(
                np.arange(kept.size), rng.multinomial(present.size, kept / kept.sum())
            )
            cell = rng.permutation(drawn).reshape(present.shape)
            g = centres[cell] + widths[cell] * rng.uniform(-0.5, 0.5, cell.shape)
            yield g, labels[cell], -ndtri(tails[cell] * (1 - rng.random(cell.shape))), present

    def _by_sampling_d(self, n: int, m: Indices) -> Floats:
        """Sample D, on quadrature nodes; given D, many points share in J and it is normal."""
        g, y, mass = self._atoms(*panel_rule(self.edges, 4))
        g, y, mass = (column[n * mass > _LEAST_EXPECTED] for column in (g, y, mass))
        score, design = self._design(g, y)
        counts = np.random.default_rng(0).multinomial(n, mass / mass.sum(), _DRAWS)
        counts = counts[~self._split_by_g(g, y, counts > 0)]
        # Draws evenly spaced in a first-order guess at J stand for all the others.
        order = np.argsort(counts @ positive_part_moments(-score, 2)[2], kind="stable")
        weights = counts[order[_SOLVE_ONE_IN // 2 :: _SOLVE_ONE_IN]].astype(float)
        design = np.broadcast_to(design, (len(weights), *design.shape))
        start = np.broadcast_to(-score, weights.shape)
        e = positive_part_moments(
            _minimise(lambda a: positive_part_moments(a, 2), start, design, weights), 4
        )
        mean = np.vecdot(weights, e[2]) - _gain_from_fitting(
            design, weights * e[0], weights * (e[2] - e[1] ** 2)
        )
        spread = np.sqrt(
            np.maximum(np.vecdot(weights, e[4] - e[2] ** 2 - 2 * e[2]), _LEAST_VARIANCE)
        )
        beyond = [
            ndtr((mean - m[rows, None]) / spread).sum(axis=1) for rows in chunks(m.size, mean.size)
        ]
        inseparable: Floats = np.where(m == 0, mean.size, np.concatenate(beyond))
        return 1 - inseparable * (_SOLVE_ONE_IN / _DRAWS)

    def _atoms(self, g: Floats, widths: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the values and masses of (G, Y) for a quadrature rule in G."""
        mass = np.ravel([widths * normal_pdf(g) * self.link.probability(y, g) for y in (1, -1)])
        return np.tile(g, 2), np.repeat([1.0, -1.0], g.size), mass / mass.sum()

    def _design(self, g: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Return the population's scores, and D in a well-scaled basis, as (..., column, point)."""
        score = y * (self.slope * g + self.offset)
        first = score if abs(self.slope) > 1 else y * g
        return score, np.stack([first, y][: 1 + self.intercept], axis=-2)

    def _split_by_g(self, g: Floats, y: Floats, present: Bools) -> Bools:
        """Return which samples G separates alone, so that M = 0."""
        split = np.zeros(len(present), dtype=bool)
        for side in (g, -g):
            low = np.where(present & (y > 0), side, np.inf).min(axis=1)
            high = np.where(present & (y < 0), side, -np.inf).max(axis=1)
            split |= high < low if self.intercept else (high < 0) & (low > 0)
        return split


def _powers_of_positive_part(a: Floats) -> list[Floats]:
    residual = np.maximum(a, 0)
    return [np.sign(residual), residual, residual * residual]


def _gram(design: Floats, weights: Floats) -> Floats:
    """D' diag(weights) D, kept invertible."""
    gram = (design * weights[:, None]) @ design.mT
    size = np.trace(gram, axis1=1, axis2=2)[:, None, None]
    gram += (_JITTER * size + _JITTER_AT_ZERO) * np.eye(design.shape[1])
    return np.asarray(gram)


def _gain_from_fitting(design: Floats, curvature: Floats, noise: Floats) -> Floats:
    """How far fitting w lowers the minimum, on average."""
    ratio = np.linalg.solve(_gram(design, curvature), _gram(design, noise))
    return np.asarray(np.trace(ratio, axis1=1, axis2=2))


def _minimise(moments: PowersOfResidual, start: Floats, design: Floats, weights: Floats) -> Floats:
    """For each row, minimise the weighted second moments of start - D w by damped Newton steps."""
    best = np.array(start)
    rows, trial = np.arange(len(best)), best
    least = np.full(len(best), np.inf)
    for _ in range(_MAX_NEWTON_STEPS):
        e0, e1, e2 = moments(trial)
        value = np.vecdot(weights, e2)
        better = value <= least[rows]
        slope = design @ (weights * e1)[:, :, None]
        step = np.linalg.solve(_gram(design, weights * e0), slope)
        best[rows[better]], least[rows[better]] = trial[better], value[better]
        going = ~better | ((slope * step).sum(axis=(1, 2)) > _CONVERGED * (1 + value))
        if not going.any():
            return best
        trial = np.where(
            better[:, None], trial - (step.mT @ design)[:, 0], (trial + best[rows]) / 2
        )
        rows, trial, design, weights = rows[going], trial[going], design[going], weights[going]
    raise ConvergenceError("separable_probability did not converge for this link")


def _without_coin(law: Floats) -> Floats:
    """Return the likeliest law of M - 1, given that of J = M - 1 + a fair coin, by EM steps."""
    law = np.append(law, 0)
    guess = (law[:-1] + law[1:]) / 2
    for _ in range(_EM_STEPS):
        ratio = law / np.maximum(np.convolve(guess, [0.5, 0.5]), 1e-300)
        guess *= (ratio[:-1] + ratio[1:]) / 2
    return guess
