"""The random-features model."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.classification import inverse
from mmtheory.classification.digits import check_digits, exactly, to_digits
from mmtheory.classification.model import Model, broadcast
from mmtheory.classification.problem import Columns, Problem
from mmtheory.classification.results import Threshold, WideLimit
from mmtheory.classification.separable import solve_separable
from mmtheory.classification.spectra import FiniteWidth, InfiniteWidth
from mmtheory.classification.threshold import boundary, critical_width
from mmtheory.laws.activations import Activation
from mmtheory.laws.labels import Labels
from mmtheory.laws.links import Link, checked_link
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import flag, flat_points, real_array
from mmtheory.numerics.errors import InputTypeError, require_converged
from mmtheory.numerics.quadrature import DOUBLE, Resolution
from mmtheory.numerics.special import sqrt


@dataclass(frozen=True, init=False)
class RandomFeatures(Model):
    """Features ``activation(W z)`` of a standard normal z in d dimensions, with unit rows in W.

    P(y = +1 | z) is the link of one coordinate of z.

    Parameters
    ----------
    link : Link
    activation : Activation, str, callable or sympy expression
    fit_intercept : bool
        An activation with a mean, such as ReLU, gives the classifier an intercept in any case.
    center : bool
        Subtract that mean from the features.

    Examples
    --------
    >>> import mmtheory as mm
    >>> model = mm.RandomFeatures(mm.Logistic(strength=4, offset=3), "relu")
    >>> print(f"{model.max_margin(p_over_d=4, n_over_d=2).test_error:.6f}")
    0.234754
    """

    link: Link
    activation: Activation
    fit_intercept: bool
    center: bool

    _RATIOS: ClassVar = ("p_over_d", "n_over_d")

    def __init__(
        self, link: Link, activation: Any, fit_intercept: bool = False, center: bool = False
    ) -> None:
        vars(self).update(
            link=checked_link(link),
            activation=activation if isinstance(activation, Activation) else Activation(activation),
            fit_intercept=flag("fit_intercept", fit_intercept),
            center=flag("center", center),
        )
        self._labels  # noqa: B018  (a link that cannot be integrated fails here, not later)

    @property
    def has_intercept(self) -> bool:
        """Whether the classifier has an intercept, fitted or through the features' mean."""
        return self.fit_intercept or (self.activation.mu0 != 0 and not self.center)

    def threshold(
        self,
        *,
        n_over_d: ArrayLike | None = None,
        p_over_d: ArrayLike | None = None,
        digits: int | None = None,
    ) -> Threshold:
        """The separability boundary, at a given amount of data or a given width.

        Parameters
        ----------
        n_over_d, p_over_d : array_like
            Give one. The other is inf where no width suffices, or where no amount of data is too
            much; both need a linear activation.
        digits : int, optional
            As for `max_margin`.

        Returns
        -------
        Threshold

        Examples
        --------
        >>> import mmtheory as mm
        >>> model = mm.RandomFeatures(mm.Logistic(strength=4), "tanh")
        >>> model.threshold(n_over_d=[0.5, 2, 20]).p_over_d.round(6)
        array([0.230753, 0.733141, 4.634245])
        """
        given = {
            name: x for name, x in (("n_over_d", n_over_d), ("p_over_d", p_over_d)) if x is not None
        }
        if len(given) != 1:
            raise InputTypeError("threshold takes exactly one of n_over_d and p_over_d")
        shape, points = broadcast(given)
        solve = self._widths_needed if "n_over_d" in given else self._samples_allowed
        (name,) = given
        columns, state = solve(self._labels, points[name], None)

        def refine(resolution: Resolution) -> Columns:
            nonlocal state
            columns, state = solve(self._labels_in(resolution), exactly(given[name], shape), state)
            return columns

        if digits is not None:
            columns = to_digits(check_digits(digits, shape), refine, "threshold", points)
        require_converged(columns.pop("converged"), "threshold", points)
        return Threshold.from_columns(shape, **columns)

    def _samples_allowed(self, labels: Labels, p_over_d: Floats, near: Any) -> tuple[Columns, Any]:
        spectrum = FiniteWidth(*self._variances(labels.resolution), p_over_d)
        edge = boundary(labels, spectrum, p_over_d.size, near)
        bounded = edge.p_over_n != 0
        n_over_d = np.where(bounded, p_over_d / np.where(bounded, edge.p_over_n, 1), np.inf)
        columns = {"p_over_d": p_over_d, "n_over_d": n_over_d, "p_over_n": edge.p_over_n}
        return columns | {"converged": edge.found}, edge

    def _widths_needed(self, labels: Labels, n_over_d: Floats, near: Any) -> tuple[Columns, Any]:
        spectrum = InfiniteWidth(*self._variances(labels.resolution))
        root = critical_width(labels, spectrum, n_over_d, near)
        p_over_d = root.extras[0]
        columns = {"p_over_d": p_over_d, "n_over_d": n_over_d, "p_over_n": p_over_d / n_over_d}
        return columns | {"converged": root.converged}, root.x

    def wide_limit(self, *, n_over_d: ArrayLike) -> WideLimit:
        """The max-margin classifier as p/d tends to infinity.

        Parameters
        ----------
        n_over_d : array_like

        Returns
        -------
        WideLimit

        Examples
        --------
        >>> import mmtheory as mm
        >>> limit = mm.RandomFeatures(mm.Logistic(strength=4), "tanh").wide_limit(n_over_d=2)
        >>> print(f"{limit.normalized_margin:.6f} {limit.test_error:.6f}")
        0.291706 0.254851
        """
        shape, points = broadcast({"n_over_d": n_over_d})
        spectrum = InfiniteWidth(*self._variances(DOUBLE))
        columns = solve_separable(Problem.locate(self._labels, spectrum, 1 / points["n_over_d"]))
        require_converged(columns["converged"], "wide_limit", points)
        kept = {name: columns[name] for name in ("separable", "test_error", "support_fraction")}
        return WideLimit.from_columns(shape, normalized_margin=columns["margin"], **points, **kept)

    def width_for(
        self,
        *,
        n_over_d: ArrayLike,
        test_error: ArrayLike | None = None,
        margin_fraction: ArrayLike | None = None,
    ) -> Floats:
        """The least p/d at which the max-margin classifier meets a target.

        Parameters
        ----------
        n_over_d : array_like
        test_error : array_like
            The largest error to accept.
        margin_fraction : array_like
            The least ``margin / sqrt(p/d)`` to accept, as a share of its value at infinite width.
            Give one of the two.

        Returns
        -------
        float or ndarray
            The threshold if any separable width will do, and NaN if none will.

        Examples
        --------
        >>> import mmtheory as mm
        >>> model = mm.RandomFeatures(mm.Logistic(strength=4), "tanh")
        >>> model.width_for(n_over_d=2, test_error=[0.4, 0.27, 0.2]).round(4)
        array([0.7331, 4.1125,    nan])
        """
        name, target = inverse.only_target(test_error=test_error, margin_fraction=margin_fraction)
        arrays = {"n_over_d": real_array("n_over_d", n_over_d, "ratio"), name: target}
        shape, (ratios, target) = flat_points(**arrays)
        ratios, which = np.unique(ratios, return_inverse=True)
        if name == "margin_fraction":
            limit = self.wide_limit(n_over_d=ratios).normalized_margin
            target = np.where(target < 1, -target, -np.inf)  # the limit itself is never reached

        def curve(p_over_d: Floats, at: Any) -> Floats:
            result = self.max_margin(p_over_d=p_over_d, n_over_d=ratios[at])
            if name == "test_error":
                return result.test_error
            fraction: Floats = result.margin / np.sqrt(p_over_d) / limit[at]
            return -fraction

        threshold = np.asarray(self.threshold(n_over_d=ratios).p_over_d)
        return inverse.extreme_ratio(curve, threshold, which, target, largest=False).reshape(shape)[
            ()
        ]

    def _variances(self, resolution: Resolution) -> tuple[float, float]:
        _, mu1, mu2 = self.activation.coefficients(resolution)
        return mu1**2, mu2**2

    def _field_link(self, resolution: Resolution) -> Link:
        return self.link

    def _labels_in(self, resolution: Resolution) -> Labels:
        labels = super()._labels_in(resolution)
        # With mu1 = 0 the features carry nothing of the teacher, not even at infinite width.
        return labels if self.activation.mu1 else labels.shuffled()

    def _spectrum(self, points: Columns, resolution: Resolution) -> tuple[FiniteWidth, Floats]:
        p_over_d = points["p_over_d"]
        return FiniteWidth(*self._variances(resolution), p_over_d), p_over_d / points["n_over_d"]

    def _rho(self, problem: Problem) -> Floats:
        edge = problem.boundary
        return (self.activation.mu1 != 0) / sqrt((1 + edge.penalty) * edge.t1)  # (222)
