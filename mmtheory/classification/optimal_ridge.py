"""The ridge with the least test error: scan, refine, and compare with the two limits."""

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


def optimal_ridge(problem: Problem, loss: Loss) -> Columns:
    """The results of `erm` at the best ridge, which is among them."""
    size = problem.gamma.size
    converged = np.ones(size, dtype=bool)

    def error(log_ridge: Floats, rows: Indices) -> Floats:
        columns = erm(problem[rows], loss, np.exp(log_ridge))
        converged[rows[~columns["converged"]]] = False
        return columns["test_error"]

    least, greatest = problem.spectrum.span
    # The logistic loss reaches its ridgeless limit only as 1 / log ridge.
    tail = [-90, -60, -40, -28] if isinstance(loss, LogisticLoss) else []
    offsets = np.array(
        [
            *tail,
            -22,
            -17,
            -13,
            *np.arange(-10, np.log(greatest / least) + 6),
        ]
    )
    top = np.log(greatest * (1 + problem.gamma * problem.spectrum.mean / greatest))
    best, best_error = np.zeros(size), np.zeros(size)
    for part in chunks(size, offsets.size):
        rows = np.arange(size)[part]
        # Stretched at each point, to end where the ridge dwarfs the Gram matrix.
        stretch = (
            np.log(least)
            + offsets
            + np.outer(top[rows] - np.log(greatest), offsets > -10)
            * (offsets + 10)
            / (offsets[-1] + 10)
        )
        grid = np.hstack([stretch, stretch[:, -1:] + [2, 5, 9, 14]])
        best[rows] = _refine(error, rows, grid)
        best_error[rows] = error(best[rows], rows)

    at_zero, at_infinity = _ridgeless_limit(problem, loss), _infinite_ridge(problem, loss, top)
    to_zero = at_zero["test_error"] <= best_error * (1 + _TIE)
    to_infinity = at_infinity["test_error"] <= np.fmin(best_error, at_zero["test_error"]) * (
        1 + _TIE
    )
    inside = erm(problem, loss, np.exp(best)) | {"ridge": np.exp(best)}
    converged &= at_zero["converged"] & at_infinity["converged"]
    columns = {
        name: np.select([to_infinity, to_zero], [at_infinity[name], at_zero[name]], column)
        for name, column in inside.items()
    }
    return columns | {"converged": converged & np.isfinite(best)}


def _refine(error, rows: Indices, grid: Floats) -> Floats:
    """The log ridge of least error near the best of each row of `grid`."""
    errors = error(grid.ravel(), rows.repeat(grid.shape[1])).reshape(grid.shape)
    column = np.argmin(np.nan_to_num(errors, nan=np.inf), axis=1)
    around = (column + np.array([[-1], [0], [1]])).clip(0, grid.shape[1] - 1)
    (lower, best, upper), (left, middle, right) = (
        x[np.arange(rows.size), around] for x in (grid, errors)
    )

    # Where the next ridge has no unique minimiser, go to the last that has.
    edge = np.flatnonzero(np.isnan(right) & ~np.isnan(middle))

    def missing(x: Floats, at: Indices) -> tuple[Floats, Floats]:
        return np.where(np.isnan(error(x, rows[edge[at]])), 1.0, -1.0), 0 * x

    start = (best[edge] + upper[edge]) / 2
    upper[edge] = (
        increasing_root(missing, start, lower=best[edge], upper=upper[edge], tolerance=1e-4)[0]
        - 0.03
    )
    lower[edge] = np.minimum(lower[edge], upper[edge] - 0.1)
    best[edge] = np.minimum(best[edge], upper[edge] - 0.01)

    curved = np.fmax(left, right) > middle * (1 + 10 * _TIE)
    dip = np.flatnonzero(curved & (lower < best) & (best < upper))
    best[dip] = local_minimum(
        lambda x, at: error(x, rows[dip[at]]), lower[dip], best[dip], upper[dip]
    )
    return best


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
