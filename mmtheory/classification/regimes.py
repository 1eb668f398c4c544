"""Which regime a regularised loss is in at each point, and its results there.

Most points have a root of the equations. The others have no unique minimiser, or an explicit one.
"""

import numpy as np

from mmtheory.classification.erm import COLUMNS, erm_columns, solve_erm
from mmtheory.classification.null_hinge import null_threshold
from mmtheory.classification.problem import Columns, Problem
from mmtheory.laws.labels import labels_of
from mmtheory.laws.losses import Hinge, Loss
from mmtheory.numerics.arrays import Bools, Floats, Indices

_BALANCED = 1e-4  # |E Y| below which the imbalance of a sample, not of its law, may decide b
_LEAST_STIFFNESS = 1e-3  # below it, even a million samples leave b uncertain by a whole sigma
_ROUNDING = 4e-15  # of a distance from a threshold


def erm(problem: Problem, loss: Loss, ridge: Floats) -> Columns:
    """The results of `erm_columns` at every point, with "exists"."""
    if not loss.one_sided:
        return _least_squares(problem, loss, ridge)
    exists = (ridge > 0) | (problem.distance < -_ROUNDING)
    if isinstance(loss, Hinge) and problem.labels.intercept:
        return _hinge_with_intercept(problem, loss, ridge, exists)
    return _solve(problem, loss, ridge, exists, problem.distance) | {"exists": exists}


def _least_squares(problem: Problem, loss: Loss, ridge: Floats) -> Columns:
    labels, distance = problem.labels, 1 - 1 / (problem.gamma * problem.boundary.rank)
    at_peak = (ridge == 0) & (np.abs(distance) < _ROUNDING)
    interpolates = (ridge == 0) & (distance > -_ROUNDING)
    # The interpolator of least norm is the limit of a vanishing ridge, reached to rounding.
    ridge = np.where(interpolates, 1e-50 * problem.spectrum.span[0], ridge)
    columns = _solve(problem, loss, ridge, ~at_peak, distance)
    _assign(columns, interpolates, train_loss=0, train_error=0)
    m = labels.signal / (1 + problem.boundary.penalty[at_peak])
    _assign(
        columns, at_peak, test_error=0.5, norm=np.inf, sigma=np.inf, m=m, intercept=labels.imbalance
    )
    return columns | {"exists": np.ones(ridge.size, dtype=bool)}


def _hinge_with_intercept(problem: Problem, loss: Hinge, ridge: Floats, exists: Bools) -> Columns:
    labels = problem.labels
    if abs(labels.imbalance) < _BALANCED:
        unshifted = problem
        if not labels.link.symmetric:
            unshifted_labels = labels_of(labels.link, intercept=False)
            unshifted = Problem.locate(unshifted_labels, problem.spectrum, problem.gamma)
        columns = _solve(unshifted, loss, ridge, exists, unshifted.distance)
        loose = (ridge > 0) & _intercept_is_loose(columns)
        exists = exists & ~loose
        if unshifted is problem:
            _assign(columns, loose, **dict.fromkeys(COLUMNS, np.nan))
            return columns | {"exists": exists}
    beyond_null, rows = np.ones(ridge.size), np.flatnonzero(~problem.separable)
    if rows.size:
        beyond_null[rows] -= null_threshold(problem[rows], loss) / problem.gamma[rows]
    distance = np.minimum(np.abs(problem.distance), np.abs(beyond_null))
    columns = _solve(problem, loss, ridge, exists & (beyond_null > 1e-12), distance)
    null, minority = exists & (beyond_null <= 1e-12), labels.sides[0].rarity
    _assign(columns, null, test_error=minority, train_error=minority, train_loss=2 * minority)
    _assign(columns, null, norm=0, m=0, sigma=0, intercept=np.sign(labels.imbalance))
    columns["converged"] &= ~np.isnan(beyond_null)
    return columns | {"exists": exists}


def _assign(columns: Columns, where: Bools, **values: Floats | float) -> None:
    for name, value in values.items():
        columns[name][where] = value


def _solve(problem: Problem, loss: Loss, ridge: Floats, wanted: Bools, distance: Floats) -> Columns:
    def task(chunk: Problem, rows: Indices) -> Columns:
        root = solve_erm(chunk, loss, ridge[rows], distance[rows])
        return erm_columns(chunk, loss, ridge[rows], root)

    return problem.fill(wanted, task, dict.fromkeys(COLUMNS, np.nan), cost=loss.cost)


def _intercept_is_loose(columns: Columns) -> Bools:
    """Whether so few samples sit on the hinge's corner that nothing holds the intercept."""
    return columns["m0"] < _LEAST_STIFFNESS * np.minimum(columns["step"] / columns["sigma"], 1)
