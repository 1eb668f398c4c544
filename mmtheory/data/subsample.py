"""Exact fits to random subsamples of a table."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, softmax

from mmtheory.data.draws import Estimate, draw_until_precise
from mmtheory.data.population import Population
from mmtheory.finite.hull import ROUGH, Hull
from mmtheory.finite.max_margin import fit_signs
from mmtheory.numerics.arrays import Floats, Indices

# The standard errors sought.
_CRITICAL_SIZE_SE = 0.015  # relative
_MARGIN_SE = 0.04  # relative
_TEST_ERROR_SE = 0.003
_SHARE_SE = 0.025


def fit_to_subsample(
    table: Population, n: int
) -> Callable[[np.random.Generator], dict[str, float]]:
    """A trial that fits `n` random rows, and gives their separability, margin and test error."""
    X = table.X
    positive, negative = np.flatnonzero(table.signs > 0), np.flatnonzero(table.signs < 0)
    # With an intercept one class alone has no margin, so the hypergeometric law loses its ends.
    least = int(table.fit_intercept)
    counts = np.arange(max(least, n - negative.size), min(n - least, positive.size) + 1)
    cells = np.array([counts, positive.size - counts, n - counts, negative.size - n + counts])
    chances = softmax(-gammaln(cells + 1).sum(axis=0))

    def trial(rng: np.random.Generator) -> dict[str, float]:
        count = rng.choice(counts, p=chances)
        chosen = np.append(
            rng.choice(positive, count, False), rng.choice(negative, n - count, False)
        )
        fit = fit_signs(X[chosen], table.signs[chosen], table.fit_intercept, max_gap=1e-2)
        error = math.nan
        if fit.separable:
            scores = np.delete(table.signs * (X @ fit.coef + fit.intercept), chosen) / fit.margin
            error = float(np.mean((scores < -1e-4) + (np.abs(scores) <= 1e-4) / 2))  # a tie is half
        return {"separable": float(fit.separable), "margin": fit.margin, "test_error": error}

    return trial


def measure_curve(table: Population, n: int, rng: np.random.Generator) -> list[Estimate]:
    """The share of subsamples of size `n` that is separable, and their margin and test error."""

    def shortfall(draws: dict[str, Floats]) -> float:
        share, margin, error = (Estimate.of_mean(column) for column in draws.values())
        ratios = 0, margin.relative_se / _MARGIN_SE, error.se / _TEST_ERROR_SE
        # Past the critical size those rest on ever fewer draws, and less is asked of them.
        slack = min(math.sqrt(2 * share.value), 1)
        return max(share.se / _SHARE_SE, slack * float(np.nanmax(ratios)))

    draws = draw_until_precise(fit_to_subsample(table, n), shortfall, rng)
    return [Estimate.of_mean(column) for column in draws.values()]


def measure_critical_size(table: Population, rng: np.random.Generator) -> Estimate:
    """The median over random row orders of the longest separable prefix, plus one half."""

    def trial(rng: np.random.Generator) -> dict[str, int]:
        return {"length": _separable_prefix(table.hull, rng.permutation(len(table.X)), table.rank)}

    def estimate(draws: dict[str, Floats]) -> Estimate:
        lengths = np.sort(draws["length"])
        # Spreading equal lengths over their unit interval gives the quantiles a slope.
        first, last = np.searchsorted(lengths, lengths), np.searchsorted(lengths, lengths, "right")
        spread = lengths + (np.arange(lengths.size) + 0.5 - first) / (last - first)
        low, high = np.quantile(spread, [0.35, 0.65])
        se = (high - low) / 0.3 / (2 * math.sqrt(lengths.size))
        return Estimate(float(np.median(lengths)) + 0.5, float(se))

    return estimate(
        draw_until_precise(
            trial, lambda draws: estimate(draws).relative_se / _CRITICAL_SIZE_SE, rng
        )
    )


def _separable_prefix(whole: Hull, order: Indices, rank: int) -> int:
    """Bisect for the most leading rows that are separable, in a table that is not."""
    groups = whole.groups[order]
    low, high = int(np.argmax(groups != groups[0])), len(order)  # separable, and not
    while high - low > 1:
        size = min((low + high) // 2, 2 * max(low, rank + 1))
        weights, point = whole.take(order[:size]).nearest(ROUGH)
        if point is None:
            high = int(np.flatnonzero(weights)[-1]) + 1  # the proof needs no later row
        else:
            # The same direction serves for as long as it leaves a gap between the classes.
            ahead = order[: min(high - 1, 2 * size)]
            scores, own = whole.rows[ahead] @ point[0], whole.groups[ahead]
            least = [np.minimum.accumulate(np.where(own == g, scores, np.inf)) for g in set(own)]
            gaps = np.sum(least, axis=0)
            rounding = 100 * np.max(whole.rounding[ahead] @ np.abs(point[0]))
            low = max(size, int(np.sum(gaps > rounding)))
    return low
