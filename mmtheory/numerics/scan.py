"""Scan a curve, then refine: its least value and its first crossing, however many dips it has.

A batch of curves is a function ``curve(x, rows)`` of flat arrays: the values at `x` of the curves
numbered `rows`. The curves must vary on the scale of the scan or more slowly. `Scan` works from
values alone; a caller that knows the slopes picks its own `Cells`.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from mmtheory.numerics.arrays import Bools, Floats, Indices, chunks
from mmtheory.numerics.bracket import TOLERANCE, increasing_root

Curves: TypeAlias = Callable[[Floats, Indices], Floats]
WithSlopes: TypeAlias = Callable[[Floats, Indices], tuple[Floats, Floats | None]]

FLAT = 1e-10  # values closer than this, relatively, may differ by the solver's error alone

# Differences of the fourth order locate a minimum to about 1e-9, where comparing values stops at
# 1e-7. This step balances their error, step^4 / 30, against rounding divided by the step.
STENCIL_STEP = 0.01
_LOCATED = 1e-9
_STENCIL = STENCIL_STEP * np.array([-2, -1, 1, 2])
_SLOPE = np.array([1, -8, 8, -1]) / (12 * STENCIL_STEP)
_CURVATURE = np.array([1, -1, -1, 1]) / (3 * STENCIL_STEP**2)


class Cells(NamedTuple):
    """Intervals that a scan has picked out, each on the curve with some row. An end may be open."""

    rows: Indices
    lower: Floats
    upper: Floats

    @classmethod
    def where(cls, chosen: Bools, lower: Floats, upper: Floats) -> "Cells":
        """The `chosen` cells of a table with a row for each curve; the ends broadcast to it."""
        lower, upper = (np.broadcast_to(end, chosen.shape)[chosen] for end in (lower, upper))
        return cls(np.nonzero(chosen)[0], np.minimum(lower, upper), np.maximum(lower, upper))

    def roots(
        self, func: WithSlopes, start: Floats | None = None, tolerance: float = TOLERANCE
    ) -> tuple[Floats, Bools]:
        """Where `func` rises through 0 in each cell, and whether that converged."""
        if start is None:  # the middle, or a unit away from a lone finite end
            lower = np.where(self.lower > -np.inf, self.lower, self.upper - 2)
            start = (lower + np.where(self.upper < np.inf, self.upper, lower + 2)) / 2
        return increasing_root(
            lambda x, at: func(x, self.rows[at]),
            start,
            lower=self.lower,
            upper=self.upper,
            tolerance=tolerance,
        )

    def minima(self, curve: Curves, start: Floats) -> Floats:
        """Where `curve` is least in each cell, given that `start` is lower than the ends."""

        def slope(x: Floats, rows: Indices) -> tuple[Floats, Floats]:
            values = curve((x[:, None] + _STENCIL).ravel(), rows.repeat(_STENCIL.size))
            values = values.reshape(-1, _STENCIL.size)
            return values @ _SLOPE, values @ _CURVATURE

        root, converged = self.roots(slope, start, tolerance=_LOCATED)
        return np.where(converged, root, start)


class Scan(NamedTuple):
    """Curves sampled in order, a row for each; NaN where one does not exist."""

    x: Floats
    values: Floats

    def with_dips_refined(self, curve: Curves) -> "Scan":
        """Move the lowest sample of every dip to the dip's true minimum."""
        left, middle, right = self.values[:, :-2], self.values[:, 1:-1], self.values[:, 2:]
        is_dip = (middle < left) & (middle <= right)
        is_dip &= np.maximum(left, right) - middle > FLAT * abs(middle)
        if not is_dip.any():
            return self
        dips, sampled = Cells.where(is_dip, self.x[:, :-2], self.x[:, 2:]), self.x[:, 1:-1][is_dip]
        minima = dips.minima(curve, start=sampled)
        at_minima = curve(minima, dips.rows)
        x, values = self.x.copy(), self.values.copy()
        x[:, 1:-1][is_dip] = np.where(at_minima < middle[is_dip], minima, sampled)
        values[:, 1:-1][is_dip] = np.fmin(at_minima, middle[is_dip])
        return Scan(x, values)

    def argmin(self) -> Floats:
        """Where each curve is least; the first such sample, if there are several."""
        column = np.argmin(np.nan_to_num(self.values, nan=np.inf), axis=1)
        return np.take_along_axis(self.x, column[:, None], axis=1)[:, 0]

    def first_at_most(self, rows: Indices, level: Floats) -> Indices:
        """The first sample at or below each `level` on the curves numbered `rows`; else -1."""
        first = np.empty(level.size, dtype=np.intp)
        for part in chunks(level.size, self.x.shape[1]):
            met = self.values[rows[part]] <= level[part, None]
            first[part] = np.where(met.any(axis=1), met.argmax(axis=1), -1)
        return first

    def crossing(
        self, curve: Curves, rows: Indices, level: Floats, column: Indices
    ) -> tuple[Floats, Bools]:
        """Solve ``curve = level`` between the sample `column`, which is below, and the one before.

        Returns the roots, and whether each converged.
        """
        before, after = self.x[rows, column - 1], self.x[rows, column]
        excess, deficit = self.values[rows, column - 1] - level, level - self.values[rows, column]
        start = before + (after - before) * excess / (excess + deficit)
        rising = np.sign(before - after)  # makes each function increase in x

        def gap(x: Floats, at: Indices) -> tuple[Floats, None]:
            return rising[at] * (curve(x, rows[at]) - level[at]), None

        cells = Cells(np.arange(rows.size), np.minimum(before, after), np.maximum(before, after))
        return cells.roots(gap, start, tolerance=FLAT / 100)
