"""Linear dependence among columns, judged against the rounding of their entries."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from mmtheory.finite.rounding import equalising_weights
from mmtheory.numerics.arrays import Bools, Floats, Indices


class NullSpace(NamedTuple):
    """The vectors w with ``w[basic] = -relations @ w[free]``, for any ``w[free]``."""

    spanning: Floats  # independent rows whose null space this is
    inverse: Floats  # of their basic columns
    basic: Indices
    free: Indices
    relations: Floats
    basis_rounding: Floats  # the error that rounding puts in a row's product with each basis vector

    def nonzero_coordinates(self) -> Bools:
        """Which coordinates are not zero throughout the space."""
        nonzero = np.ones(self.spanning.shape[1], dtype=bool)
        rounding = np.outer(np.linalg.norm(self.inverse, axis=1), self.basis_rounding)
        nonzero[self.basic] = np.any(np.abs(self.relations) > rounding, axis=1)
        return nonzero

    def project(self, rows: Floats) -> tuple[Floats, Floats]:
        """The rows as functions of ``w[free]``, and the rounding of each entry of the result.

        An entry that is no larger than its rounding is set to zero.
        """
        projected = rows[:, self.free] - rows[:, self.basic] @ self.relations
        # A row brings its own rounding, and that of the spanning rows that are subtracted from it.
        subtracted = np.linalg.norm(rows[:, self.basic] @ self.inverse, axis=1)
        rounding = np.outer(np.abs(rows).max(axis=1) + subtracted, self.basis_rounding)
        projected[np.abs(projected) <= rounding] = 0
        return projected, rounding


def null_space(rows: Floats, rounding: Floats) -> NullSpace:
    """The null space of rows whose largest entries are near 1, given each column's `rounding`."""
    weights = equalising_weights(rounding)
    triangle, row_order = qr((rows * weights).T, mode="r", pivoting=True, check_finite=False)
    pivots = np.abs(np.diagonal(triangle))
    longest = np.linalg.norm(rows, axis=1).max(initial=0)
    rank = np.count_nonzero(pivots > 2 * rounding.min() * np.sqrt(pivots.size) * longest)
    spanning = rows[row_order[:rank]]
    columns = qr(spanning * weights, mode="r", pivoting=True, check_finite=False)[1]
    basic, free = np.split(columns.astype(np.intp), [rank])
    inverse = np.asarray(np.linalg.inv(spanning[:, basic]), dtype=float)
    relations = np.asarray(np.linalg.solve(spanning[:, basic], spanning[:, free]), dtype=float)
    basis_rounding = 2 * (rounding[free] + rounding[basic] @ np.abs(relations))
    return NullSpace(spanning, inverse, basic, free, relations, basis_rounding)
