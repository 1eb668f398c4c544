"""The hard-margin linear classifier of one data matrix, with a certificate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmtheory.finite.hull import ROUGH, Hull
from mmtheory.finite.sample import binary_scale, labelled_sample
from mmtheory.numerics.arrays import Floats, Indices
from mmtheory.numerics.checks import flag
from mmtheory.numerics.errors import ConvergenceError


@dataclass(frozen=True, eq=False)  # == on array fields would raise
class MaxMarginFit:
    """The result of `fit_max_margin`.

    Attributes
    ----------
    separable : bool
        Whether some hyperplane has every row strictly on its own side.
    margin : float
        The least of ``y * (X @ coef + intercept)``; 0 if not separable.
    margin_upper : float
        No classifier has a larger margin. It exceeds `margin` by at most a share 1e-8.
    coef : ndarray
        Of norm 1; NaN if not separable.
    intercept : float
        0 if none was fitted; NaN if not separable.
    dual : ndarray
        A weight >= 0 for each row. They sum to 1, half in each class if there is an intercept,
        and ``(dual * y) @ X`` is ``margin_upper * coef``. If the rows are not separable that
        vector is zero, which proves it.
    support : ndarray
        The indices of the rows with a positive weight.

    Examples
    --------
    >>> import mmtheory as mm
    >>> mm.fit_max_margin([[0], [1], [5]], ["a", "b", "b"]).dual
    array([0.5, 0.5, 0. ])
    """

    separable: bool
    margin: float
    margin_upper: float
    coef: Floats
    intercept: float
    dual: Floats
    support: Indices

    def __post_init__(self) -> None:
        for array in (self.coef, self.dual, self.support):
            array.flags.writeable = False

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return the fields that are single numbers, as one row for ``pandas.DataFrame``."""
        names = ("separable", "margin", "margin_upper", "intercept")
        return {name: np.array([getattr(self, name)]) for name in names}


def fit_max_margin(X: ArrayLike, y: ArrayLike, fit_intercept: bool = True) -> MaxMarginFit:
    """Fit the hard-margin linear classifier exactly.

    Parameters
    ----------
    X : array_like of shape (n, p)
        Finite features, on any scales; columns may be constant or dependent.
    y : array_like of shape (n,)
        Any two values. The larger in sorted order is the class +1.
    fit_intercept : bool
        Whether to fit an intercept, which is not penalised.

    Returns
    -------
    MaxMarginFit
        A gap between the classes within the rounding of the entries, 1e-15 of their size,
        counts as no gap.

    Raises
    ------
    ConvergenceError
        If the primal and dual bounds on the margin cannot be brought within 1e-8.

    Examples
    --------
    >>> import mmtheory as mm
    >>> fit = mm.fit_max_margin([[0, 0], [-3, 1], [3, 4], [7, 2]], [0, 0, 1, 1])
    >>> print(f"{fit.margin:.6f} {fit.margin_upper:.6f} {fit.intercept:.6f}", fit.coef, fit.support)
    2.500000 2.500000 -2.500000 [0.6 0.8] [0 2]
    """
    return fit_signs(*labelled_sample(X, y), flag("fit_intercept", fit_intercept))


def fit_signs(X: Floats, signs: Floats, fit_intercept: bool, max_gap: float = 1e-8) -> MaxMarginFit:
    """Fit checked features to labels of -1 and +1. Without an intercept, one class will do."""
    sizes = np.abs(X).max(axis=0)
    unit = float(binary_scale(sizes.max()))
    hull = Hull.of_sample(X / unit, signs, fit_intercept)
    # The rounding of large columns could hide small ones, so separability is judged on one scale.
    uneven = sizes.max() > 1e6 * sizes.min(where=sizes > 0, initial=np.inf)
    weights, point = hull.levelled().nearest(ROUGH) if uneven else hull.nearest(max_gap / 100)
    if point is None:
        dual, no_coef = weights / weights.sum(), np.full(X.shape[1], np.nan)
        return MaxMarginFit(False, 0.0, 0.0, no_coef, np.nan, dual, np.flatnonzero(dual))
    if uneven:
        weights, point = hull.nearest(max_gap / 100, start=np.flatnonzero(weights))
    if point is None or not (gap := hull.gap(weights, point)) <= max_gap:
        raise ConvergenceError(
            f"fit_max_margin did not converge on {len(X)} x {X.shape[1]} features: the rows are "
            "separable, but rounding hides the margin. Put the columns on similar scales."
        )
    dual, distance = weights / weights.sum(), float(np.linalg.norm(point[0]))
    coef, upper = point[0] / distance, unit * distance / (1 + fit_intercept)
    intercept = -float(dual @ (X @ coef)) if fit_intercept else 0.0
    return MaxMarginFit(True, upper * (1 - gap), upper, coef, intercept, dual, np.flatnonzero(dual))
