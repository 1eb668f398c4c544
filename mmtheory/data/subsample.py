"""Exact fits to random subsamples of a table."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from mmtheory.data.draws import Estimate, draw_until_precise
from mmtheory.data.population import Population, RowSampler
from mmtheory.data.rare_margins import RareMargins
from mmtheory.finite.hull import SEPARABILITY_ONLY, Hull
from mmtheory.finite.max_margin import fit_signs
from mmtheory.numerics.arrays import Floats, Indices

# The standard errors sought.
_CRITICAL_SIZE_SE = 0.015  # relative
_MARGIN_SE = 0.04  # relative
_TEST_ERROR_SE = 0.003
_SHARE_SE = 0.025

_MAX_GAP = 1e-2  # of each fit; no more is needed of a mean that is sought to 4%
_TIED_SCORE = 1e-4  # a score below this share of the margin is taken for zero
# A margin along one axis is about a tenth of its spread. So rare margins stand far above the usual
# ones only if the longest axis is some tens of times as long as the short ones.
_UNEVEN_AXES = 20
_RARE_MARGIN = 3  # times the median

Trial: TypeAlias = Callable[[np.random.Generator], dict[str, float]]


def fit_to_subsample(table: Population, n: int, rare: RareMargins | None = None) -> Trial:
    """A trial that fits `n` random rows, and gives their separability, margin and test error.

    With `rare`, the margin is replaced by a number with the same mean and a lighter tail.
    """
    X, signs, sampler = table.X, table.signs, RowSampler(table, n)

    def trial(rng: np.random.Generator) -> dict[str, float]:
        rows = sampler.draw(rng)
        fit = fit_signs(X[rows], signs[rows], table.fit_intercept, _MAX_GAP, table.rounding)
        margin, error = fit.margin, math.nan
        if fit.separable:
            scores = np.delete(signs * (X @ fit.coef + fit.intercept), rows) / margin
            error = float(np.mean((scores < -_TIED_SCORE) + (np.abs(scores) <= _TIED_SCORE) / 2))
        if rare is not None:
            margin = (margin if margin <= rare.threshold else 0) + rare.draw(rows, margin, rng)
        return {"separable": float(fit.separable), "margin": margin, "test_error": error}

    return trial


def measure_curve(table: Population, n: int, rng: np.random.Generator) -> list[Estimate]:
    """The share of subsamples of size `n` that is separable, and their margin and test error."""

    def shortfall(draws: dict[str, Floats]) -> float:
        share, margin, error = (Estimate.of_mean(column) for column in draws.values())
        ratios = 0, margin.relative_se / _MARGIN_SE, error.se / _TEST_ERROR_SE
        # Past the critical size those two rest on ever fewer draws, and less is asked of them.
        allowance = min(math.sqrt(2 * share.value), 1)
        return max(share.se / _SHARE_SE, allowance * float(np.nanmax(ratios)))

    trial = fit_to_subsample(table, n, _rare_margins(table, n))
    advice = "Rare subsamples rule the mean; put the columns on similar scales, or drop outliers."
    draws = draw_until_precise(trial, shortfall, rng, f"learning_curve at n={n}", advice)
    return [Estimate.of_mean(column) for column in draws.values()]


def _rare_margins(table: Population, n: int) -> RareMargins | None:
    """What finds the huge margins that plain draws would miss, if this table can have any."""
    spreads = np.linalg.norm(table.principal, axis=0)
    if not table.rank or spreads.max() < _UNEVEN_AXES * np.quantile(spreads, 0.25, method="lower"):
        return None
    trial, rng = fit_to_subsample(table, n), np.random.default_rng(0)
    margins = [margin for _ in range(20) if (margin := trial(rng)["margin"])]
    return RareMargins(table, n, _RARE_MARGIN * float(np.median(margins))) if margins else None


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
        # The standard error of a median is the slope of the quantile function over 2 sqrt(count).
        se = (high - low) / 0.3 / (2 * math.sqrt(lengths.size))
        return Estimate(float(np.median(lengths)) + 0.5, float(se))

    def shortfall(draws: dict[str, Floats]) -> float:
        return estimate(draws).relative_se / _CRITICAL_SIZE_SE

    return estimate(draw_until_precise(trial, shortfall, rng, "critical_size"))


def _separable_prefix(whole: Hull, order: Indices, rank: int) -> int:
    """Bisect for the most leading rows that are separable, in a table that is not."""
    groups = whole.groups[order]
    low, high = int(np.argmax(groups != groups[0])), len(order)  # `low` are separable, `high` not
    while high - low > 1:
        # A fit costs more the more rows it has, so the size at most doubles.
        size = min((low + high) // 2, 2 * max(low, rank + 1))
        weights, point = whole.take(order[:size]).nearest(SEPARABILITY_ONLY)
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
