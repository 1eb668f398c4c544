"""Linear dependence among columns, judged against the rounding of their entries."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from mmtheory.finite.hull import TIE
from mmtheory.numerics.arrays import Bools, Floats, Indices


class NullSpace(NamedTuple):
    """The w with ``w[basic] = -relations @ w[free]``."""

    spanning: Floats  # independent rows whose null space this is
    inverse: Floats  # of their basic columns
    basic: Indices
    free: Indices
    relations: Floats

    def moving(self) -> Bools:
        """Which coordinates are not zero throughout the space."""
        moving = np.ones(self.spanning.shape[1], dtype=bool)
        rounding = np.outer(np.linalg.norm(self.inverse, axis=1), self._basis_rounding())
        moving[self.basic] = np.any(np.abs(self.relations) > rounding, axis=1)
        return moving

    def project(self, rows: Floats) -> tuple[Floats, Floats]:
        """The rows as functions of ``w[free]``, and the rounding of that; less is made zero."""
        projected = rows[:, self.free] - rows[:, self.basic] @ self.relations
        reach = np.abs(rows).max(axis=1) + np.linalg.norm(
            rows[:, self.basic] @ self.inverse, axis=1
        )
        rounding = np.outer(reach, self._basis_rounding())
        projected[np.abs(projected) <= rounding] = 0
        return projected, rounding

    def _basis_rounding(self) -> Floats:
        """What rounding the entries adds to a row's product with each basis vector."""
        return np.asarray(2 * TIE * (1 + np.abs(self.relations).sum(axis=0)))


def null_space(rows: Floats) -> NullSpace:
    """The null space of rows whose largest entries are all near 1."""
    triangle, row_order = qr(rows.T, mode="r", pivoting=True, check_finite=False)
    pivots = np.abs(np.diagonal(triangle))
    rank = np.count_nonzero(pivots > 2 * TIE * np.sqrt(pivots.size) * pivots.max(initial=0))
    spanning = rows[row_order[:rank]]
    columns = qr(spanning, mode="r", pivoting=True, check_finite=False)[1]
    basic, free = np.split(columns.astype(np.intp), [rank])
    inverse = np.asarray(np.linalg.inv(spanning[:, basic]), dtype=float)
    relations = np.asarray(np.linalg.solve(spanning[:, basic], spanning[:, free]), dtype=float)
    return NullSpace(spanning, inverse, basic, free, relations)
