"""The ridge with the least test error: scan, refine, and compare with the two limits."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from mmtheory.classification.problem import Columns, Problem
from mmtheory.classification.regimes import erm
from mmtheory.classification.separable import solve_separable
from mmtheory.laws.losses import LogisticLoss, Loss
from mmtheory.numerics.arrays import Floats, Indices, chunks
from mmtheory.numerics.bracket import increasing_root
from mmtheory.numerics.minimum import local_minimum

_TIE = 1e-11  # errors closer than this, relatively, are equal
_BEYOND = 32.0  # this far above the spectrum in log ridge, errors have reached their limit

Error: TypeAlias = Callable[[Floats, Indices], Floats]  # at log ridge, for the points numbered


def optimal_ridge(problem: Problem, loss: Loss) -> Columns:
    """The results of `erm` at the best ridge, which is among them."""
    size = problem.gamma.size
    converged = np.ones(size, dtype=bool)

    def error(log_ridge: Floats, rows: Indices) -> Floats:
        columns = erm(problem[rows], loss, np.exp(log_ridge))
        converged[rows[~columns["converged"]]] = False
        return columns["test_error"]

    least, greatest = problem.spectrum.span
    top = np.log(greatest + problem.gamma * problem.spectrum.mean)  # the Gram matrix over n
    best = np.zeros(size)
    for part in chunks(size, 100):
        best[part] = _best_near(error, np.arange(size)[part], _scan(loss, np.log(least), top[part]))
    converged &= np.isfinite(best)
    ridge = np.exp(np.where(converged, best, 0))
    inside = erm(problem, loss, ridge) | {"ridge": ridge}

    at_zero, at_infinity = _ridgeless_limit(problem, loss), _infinite_ridge(problem, loss, top)
    to_beat = (1 + _TIE) * np.fmin(inside["test_error"], at_zero["test_error"])
    limits = [at_infinity["test_error"] <= to_beat, at_zero["test_error"] <= to_beat]
    columns = {
        name: np.select(limits, [at_infinity[name], at_zero[name]], column)
        for name, column in inside.items()
    }
    for candidate in (inside, at_zero, at_infinity):
        converged &= candidate["converged"]
    return columns | {"converged": converged}


def _scan(loss: Loss, bottom: float, top: Floats) -> Floats:
    """A row of log ridges for each point: close together across the spectrum, sparse outside."""
    below = [-22, -17, -13]
    if isinstance(loss, LogisticLoss):  # which reaches its ridgeless limit only as 1 / log ridge
        below = [-90, -60, -40, -28, *below]
    across = np.linspace(bottom - 10, top + 5, int(top.max() - bottom) + 16, axis=1)
    return np.hstack(
        [np.add.outer(bottom + 0 * top, below), across, top[:, None] + [7, 10, 14, 19]]
    )


def _best_near(error: Error, rows: Indices, grid: Floats) -> Floats:
    """The log ridge of least error, refined from the best of each row of `grid`."""
    errors = error(grid.ravel(), rows.repeat(grid.shape[1])).reshape(grid.shape)
    column = np.argmin(np.nan_to_num(errors, nan=np.inf), axis=1)
    around = np.arange(rows.size), (column + np.array([[-1], [0], [1]])).clip(0, grid.shape[1] - 1)
    (lower, best, upper), (left, middle, right) = grid[around], errors[around]

    # Where the next ridge has no unique minimiser, search only up to the last that has.
    edge = np.flatnonzero(np.isnan(right) & ~np.isnan(middle))

    def missing(x: Floats, at: Indices) -> tuple[Floats, Floats]:
        return np.where(np.isnan(error(x, rows[edge[at]])), 1.0, -1.0), 0 * x

    ends = best[edge], upper[edge]
    last, _ = increasing_root(
        missing, np.mean(ends, axis=0), lower=ends[0], upper=ends[1], tolerance=1e-4
    )
    upper[edge] = last - 0.03  # room for the stencil of `local_minimum`
    best[edge] = (lower[edge] + upper[edge]) / 2

    curved = np.fmax(left, right) > middle * (1 + 10 * _TIE)
    dip = np.flatnonzero(curved & (lower < best) & (best < upper))
    best[dip] = local_minimum(
        lambda x, at: error(x, rows[dip[at]]), lower[dip], best[dip], upper[dip]
    )
    chosen: Floats = best
    return chosen


def _ridgeless_limit(problem: Problem, loss: Loss) -> Columns:
    """At ridge 0; on separable data, where a one-sided loss has no minimiser, its limit there."""
    columns = erm(problem, loss, 0 * problem.gamma) | {"ridge": 0 * problem.gamma}
    if loss.one_sided and problem.separable.any():
        rows = np.flatnonzero(problem.separable)
        hard = solve_separable(problem[rows])
        norm = np.inf if isinstance(loss, LogisticLoss) else 1 / hard["margin"]
        limit = {name: hard[name] for name in ("converged", "test_error")}
        with np.errstate(invalid="ignore"):
            limit |= {
                name: np.where(hard[name] == 0, 0, hard[name] * norm)
                for name in ("m", "sigma", "intercept")
            }
        for name, value in (limit | {"norm": norm, "train_loss": 0, "train_error": 0}).items():
            columns[name][rows] = value
    return columns


def _infinite_ridge(problem: Problem, loss: Loss, top: Floats) -> Columns:
    """The classifier vanishes, but its direction and so its errors have limits."""
    columns = erm(problem, loss, np.exp(top + _BEYOND))
    vanished = np.where(columns["exists"], 0.0, np.nan)
    anchor = loss.anchor(problem.labels.positive_share)
    limits = {"norm": vanished, "m": vanished, "sigma": vanished, "intercept": vanished + anchor}
    return columns | limits | {"ridge": np.full(vanished.size, np.inf)}
