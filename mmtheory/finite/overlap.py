"""Complete separation, quasi-complete separation or overlap, and the columns behind it.

The three cases are those of Albert and Anderson, "On the existence of maximum likelihood
estimates in logistic regression models".
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmtheory.finite.hull import ROUGH, TIE, Hull
from mmtheory.finite.null_space import NullSpace, null_space
from mmtheory.finite.sample import binary_scale, labelled_sample
from mmtheory.numerics.arrays import Bools, Floats, Indices
from mmtheory.numerics.checks import flag

_SURE_WEIGHT = 1e-3  # of the largest in a proof of overlap; lighter rows wait for another proof


@dataclass(frozen=True, eq=False)
class _Cone:
    """The directions that put every perfect row on its own side and leave the others tied."""

    hull: Hull  # of the perfect rows, in coordinates of those directions
    coefficients: Floats  # each diverging coefficient, as a linear function of the coordinates
    columns: Indices  # the columns that those belong to

    def signs(self) -> dict[int, int]:
        """The sign that each coefficient keeps throughout the cone, or 0 if it takes both."""
        if not self.columns.size:
            return {}
        weights, inside = self.hull.nearest(ROUGH)
        assert inside is not None
        signs = np.sign(self.coefficients @ inside[0])
        for index, coefficient in enumerate(self.coefficients):
            if signs[index]:
                reversal = -signs[index] * coefficient
                hull = Hull(
                    np.vstack([self.hull.rows, reversal]),
                    np.append(self.hull.groups, 0),
                    np.vstack([self.hull.rounding, TIE * np.abs(reversal)]),
                )
                other = hull.nearest(ROUGH, np.append(np.flatnonzero(weights), weights.size)).point
                if other is not None:
                    signs[np.sign(self.coefficients @ other[0]) != signs] = 0
        return dict(zip(self.columns.tolist(), signs.astype(int).tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Separation:
    """The result of `separation`. Columns count from 0, and the intercept is column p.

    Attributes
    ----------
    kind : {"complete", "quasi-complete", "overlap"}
        Logistic regression has a finite estimate only under overlap.
    infinite : dict
        Maps each column with no finite estimate to the sign of the infinite one, or to 0 if
        either sign can occur. Aliased columns are left out. Computed on first use, with up to
        one exact fit for each column.
    aliased : list of int
        The columns that take part in an exact linear dependence, and so have no estimate of
        their own under any kind of separation.
    separating : list of int
        The columns, aliased or not, that cause separation alone: a cut through their values
        has each class on one side of it or on it. Without an intercept the cut is at 0.
    perfect_rows : ndarray
        The indices of the rows whose fitted probabilities tend to 0 or 1.

    Examples
    --------
    >>> import mmtheory as mm
    >>> mm.separation([[1, 2], [2, 4], [3, 6]], [0, 1, 0]).aliased
    [0, 1]
    """

    kind: Literal["complete", "quasi-complete", "overlap"]
    aliased: list[int]
    separating: list[int]
    perfect_rows: Indices
    _cone: _Cone = field(repr=False)
    _width: int = field(repr=False)

    @cached_property
    def infinite(self) -> dict[int, int]:
        """The sign of each infinite estimate, by column."""
        return self._cone.signs()

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return a row for each column, for ``pandas.DataFrame``; a finite estimate has NaN."""
        columns = np.arange(self._width)
        return {
            "column": columns,
            "kind": np.full(self._width, self.kind),
            "infinite": np.array([self.infinite.get(j, np.nan) for j in range(self._width)]),
            "aliased": np.isin(columns, self.aliased),
            "separating": np.isin(columns, self.separating),
        }


def separation(X: ArrayLike, y: ArrayLike, fit_intercept: bool = True) -> Separation:
    """Decide whether logistic regression has a finite estimate, and what prevents it.

    Parameters
    ----------
    X : array_like of shape (n, p)
        Finite features, on any scales; columns may be constant or dependent.
    y : array_like of shape (n,)
        Any two values. The larger in sorted order is the class +1.
    fit_intercept : bool
        Whether the model has an intercept.

    Returns
    -------
    Separation
        Values that differ only by the rounding of the entries count as tied.

    Examples
    --------
    Every row with a 1 in the first column is positive, and the others overlap:

    >>> import mmtheory as mm
    >>> X = [[0, 1], [0, 2], [0, 3], [0, 4], [1, 1.5], [1, 3.5]]
    >>> found = mm.separation(X, [1, -1, 1, -1, 1, 1])
    >>> found.kind, found.infinite, found.perfect_rows
    ('quasi-complete', {0: 1}, array([4, 5]))
    """
    X, signs = labelled_sample(X, y)
    fit_intercept = flag("fit_intercept", fit_intercept)
    rows, rounding, readout = _balanced(X, fit_intercept)
    rows *= signs[:, None]
    hull, perfect = Hull(rows, np.zeros(len(X), dtype=int), rounding), np.arange(len(X))
    tied, ties = rows[:0], None
    while perfect.size:
        weights, point = hull.nearest(ROUGH)
        if point is not None:
            break
        # Rows that cancel with positive weights score 0 in any direction that misplaces none.
        proved = (weights > _SURE_WEIGHT * weights.max()) | _opposed(hull.rows)
        ties = null_space(np.vstack([tied, rows[perfect[proved]]]))
        tied, perfect = ties.spanning, perfect[~proved]
        projected, rounding = ties.project(rows[perfect])
        remaining = projected.any(axis=1)
        perfect = perfect[remaining]
        hull = Hull(projected[remaining], np.zeros(perfect.size, dtype=int), rounding[remaining])

    aliased = _moving(null_space(np.vstack([tied, rows[perfect]])), readout)
    diverging = np.flatnonzero(~aliased & (True if ties is None else _moving(ties, readout)))
    coefficients = np.equal.outer(diverging, np.arange(rows.shape[1])).astype(float)
    coefficients[diverging == rows.shape[1] - 1] = readout
    if ties is not None:
        coefficients = ties.project(coefficients)[0]
    return Separation(
        "complete" if ties is None else "quasi-complete" if perfect.size else "overlap",
        np.flatnonzero(aliased).tolist(),
        _separating_columns(X, signs, fit_intercept),
        perfect,
        _Cone(hull, coefficients, diverging),
        rows.shape[1],
    )


def _balanced(X: Floats, fit_intercept: bool) -> tuple[Floats, Floats, Floats]:
    """Scale columns to a typical entry near 1 and rows to a largest one; centre if possible.

    Returns the rows, their rounding, and the vector that reads the last column's coefficient off
    the new ones. Each column's scale is taken before centring, so that all have one rounding.
    """
    design = np.column_stack([X, np.ones(len(X))]) if fit_intercept else X
    typical = np.frexp(design)[1].sum(axis=0) // np.maximum(np.count_nonzero(design, axis=0), 1)
    # Neither a few wild entries nor many vanishing ones should set a column's scale.
    largest = np.frexp(np.abs(design).max(axis=0))[1]
    design = np.ldexp(design, -np.maximum(typical, largest - 16))
    centre = np.zeros(design.shape[1])
    if fit_intercept:
        centre[:-1] = np.median(design[:: len(X) // 100 + 1, :-1], axis=0)
    sizes = np.maximum(np.abs(design), np.abs(centre))
    row_scales = binary_scale(sizes.max(axis=1, keepdims=True))
    readout = np.append(-2 * centre[:-1], 1)  # the column of ones now holds 1/2
    return (design - centre) / row_scales, TIE * sizes / row_scales, readout


def _opposed(rows: Floats) -> Bools:
    """Rows with one entry, which another such row cancels: all mixed levels of a factor at once."""
    single = np.count_nonzero(rows, axis=1) == 1
    mixed = np.any(rows[single] > 0, axis=0) & np.any(rows[single] < 0, axis=0)
    return np.asarray(single & rows[:, mixed].any(axis=1))


def _moving(space: NullSpace, readout: Floats) -> Bools:
    """Which of the original coefficients are not zero throughout `space`."""
    return np.append(space.moving()[:-1], space.project(readout[None])[0].any())


def _separating_columns(X: Floats, signs: Floats, fit_intercept: bool) -> list[int]:
    if fit_intercept:
        low, high = X[signs < 0], X[signs > 0]
        apart = (low.max(axis=0) <= high.min(axis=0)) | (high.max(axis=0) <= low.min(axis=0))
        alone = apart & np.any(X[0] != X, axis=0)
    else:
        scores = X * signs[:, None]
        alone = np.all(scores >= 0, axis=0) != np.all(scores <= 0, axis=0)
    return [int(column) for column in np.flatnonzero(alone)]
