"""The point nearest the origin in the affine hull of a few rows, to twice working precision."""

from typing import Literal

import numpy as np
from scipy.linalg import lapack

from mmtheory.finite import compensated
from mmtheory.finite.rounding import EPS
from mmtheory.numerics.arrays import Floats, Indices

_MAX_REFINEMENTS = 10
_TOLERANCE = 1e-11  # on the weights and relative scores; a tenth of what the tightest fit asks


def affine_minimum(rows: Floats, groups: Indices) -> tuple[Floats, Floats] | None:
    """Minimise ``|weights @ rows|`` over weights of either sign that sum to 1 in each group.

    This is least squares in the edges from each group's first row, refined as in Bjorck,
    "Iterative refinement of linear least squares solutions I".

    Returns
    -------
    weights, point : ndarray
        `point` is a compensated pair. None if the rows are affinely dependent.
    """
    bases = np.unique(groups, return_index=True)[1]
    others = np.delete(np.arange(len(rows)), bases)
    their_bases = bases[groups[others]]
    if others.size > rows.shape[1]:
        return None
    weights = compensated.pair(np.bincount(bases, minlength=len(rows)).astype(float))
    if not others.size:
        return weights[0], compensated.product(rows.T, weights)
    edges = _GradedQR((rows[others] - rows[their_bases]).T)
    if not np.diagonal(edges.factors).all():
        return None

    point = np.zeros((2, rows.shape[1]))
    mismatch, slopes = rows[bases].sum(axis=0), np.zeros(others.size)
    sizes = np.abs(rows).max(axis=0)
    for refinement in range(_MAX_REFINEMENTS):
        point_step, edge_step = edges.correction(mismatch, slopes)
        if not np.abs(edge_step).max() < EPS**-2:  # dependent even in twice the precision
            return None
        point = compensated.add(point, point_step)
        step = np.zeros(len(rows))
        step[others] = edge_step
        weights = compensated.add(weights, step)
        # Each group's first row takes whatever weight the others leave of 1.
        totals = compensated.product(np.equal.outer(groups[bases], groups) * 1.0, weights)
        step[others], step[bases] = 0, (1 - totals[0]) - totals[1]
        weights = compensated.add(weights, step)
        scores_settled = np.abs(point_step) @ sizes <= _TOLERANCE * (point[0] @ point[0])
        at_origin = np.all(np.abs(point[0]) <= EPS**2 * sizes)
        if refinement and (scores_settled or at_origin) and np.abs(edge_step).max() <= _TOLERANCE:
            break
        # At the minimum the weights give the point, and the rows of a group score the same on it.
        mismatch = compensated.difference(compensated.product(rows.T, weights), point)
        scores = compensated.product(rows, point)
        slopes = compensated.difference(scores[:, their_bases], scores[:, others])
    return weights[0], point


class _GradedQR:
    """A QR factorisation that keeps the digits of every row, however their sizes differ.

    That takes sorted rows and pivoted columns: Cox and Higham, "Stability of Householder QR
    factorization for weighted least squares problems".
    """

    def __init__(self, matrix: Floats) -> None:
        self.order = np.argsort(-np.abs(matrix).max(axis=1))
        workspace = 64 * (matrix.shape[1] + 1)
        self.factors, pivots, self.tau, _, _ = lapack.dgeqp3(matrix[self.order], lwork=workspace)
        self.pivots = pivots - 1

    def correction(self, mismatch: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """Solve ``d - matrix @ u = mismatch`` and ``d @ matrix = slopes`` for d and u."""
        rotated = self._rotate("T", mismatch[self.order])
        along = lapack.dtrtrs(self.factors, slopes[self.pivots], trans=1)[0]
        d, u = np.empty_like(mismatch), np.empty_like(slopes)
        u[self.pivots] = lapack.dtrtrs(self.factors, along - rotated[: u.size])[0]
        rotated[: u.size] = along
        d[self.order] = self._rotate("N", rotated)
        return d, u

    def _rotate(self, transpose: Literal["N", "T"], vector: Floats) -> Floats:
        rotated = lapack.dormqr("L", transpose, self.factors, self.tau, vector[:, None], 1)[0]
        return np.asarray(rotated[:, 0])
