"""The random-features model."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.classification.models.base import Model, Parts, only_one, takes_ratios
from mmtheory.classification.models.results import (
    Erm,
    FixedPoint,
    MaxMargin,
    Threshold,
    WideLimit,
    Width,
)
from mmtheory.classification.scores import Samples, ScoreLaw, survey
from mmtheory.classification.solve.inverse import extreme_ratio
from mmtheory.classification.solve.margin import max_margin
from mmtheory.classification.solve.problem import Problem
from mmtheory.classification.solve.threshold import critical_odds
from mmtheory.classification.spectra import (
    DiscreteSpectrum,
    FeatureSpectrum,
    InfiniteWidth,
    RandomLayer,
    WidthsOfLayer,
)
from mmtheory.laws.activations import Activation
from mmtheory.laws.link import Link
from mmtheory.laws.losses import Loss, LossName
from mmtheory.numerics.arrays import Columns, Floats, Indices
from mmtheory.numerics.checks import flag
from mmtheory.numerics.errors import require_converged
from mmtheory.numerics.grid import Grid
from mmtheory.numerics.precision import Convert, doubles, to_digits


@dataclass(frozen=True, eq=False, repr=False, init=False)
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

    ratios: ClassVar = ("p_over_d", "n_over_d")

    def __init__(
        self, link: Link, activation: Any, fit_intercept: bool = False, center: bool = False
    ) -> None:
        vars(self).update(
            link=link,
            activation=activation if isinstance(activation, Activation) else Activation(activation),
            fit_intercept=fit_intercept,
            center=flag("center", center),
        )
        super().__post_init__()

    @property
    def has_intercept(self) -> bool:
        """Whether the classifier has an intercept, fitted or through the features' mean."""
        return self._has_intercept(self.activation.mu0)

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
        given = only_one(n_over_d=n_over_d, p_over_d=p_over_d)
        grid = self._grid(**given)
        other_ratio = self._widths_needed if "n_over_d" in given else self._samples_allowed

        def solve(convert: Convert) -> Columns:
            samples, parts = self._samples(grid, convert)
            return other_ratio(grid, samples, parts, convert)

        return Threshold.of_model(self, grid, to_digits(solve, digits, "threshold", grid.columns))

    @takes_ratios
    def max_margin(
        self, *, p_over_d: ArrayLike, n_over_d: ArrayLike, digits: int | None = None
    ) -> MaxMargin:
        """The margin, test error and overlaps of the max-margin classifier.

        Parameters
        ----------
        p_over_d, n_over_d : array_like
        digits : int, optional
            Return mpmath numbers with this many right digits, at most 200.

        Returns
        -------
        MaxMargin

        Examples
        --------
        >>> import mmtheory as mm
        >>> model = mm.RandomFeatures(mm.Logistic(strength=4), "tanh")
        >>> model.max_margin(p_over_d=[0.5, 1, 4], n_over_d=2).margin.round(6)
        array([0.      , 0.09227 , 0.498705])
        """
        return self._max_margin(digits, p_over_d=p_over_d, n_over_d=n_over_d)

    @takes_ratios
    def fixed_point(
        self,
        *,
        kappa: ArrayLike,
        p_over_d: ArrayLike,
        n_over_d: ArrayLike,
        digits: int | None = None,
    ) -> FixedPoint:
        """As `IndependentFeatures.fixed_point`, at these two ratios.

        Examples
        --------
        >>> import mmtheory as mm
        >>> model = mm.RandomFeatures(mm.Logistic(strength=4), "tanh")
        >>> model.fixed_point(kappa=[0.4, 0.6], p_over_d=4, n_over_d=2).infeasibility > 0
        array([False,  True])
        """
        return self._fixed_point(kappa, digits, p_over_d=p_over_d, n_over_d=n_over_d)

    @takes_ratios
    def erm(
        self, *, loss: LossName | Loss, ridge: ArrayLike, p_over_d: ArrayLike, n_over_d: ArrayLike
    ) -> Erm:
        """As `IndependentFeatures.erm`, at these two ratios.

        Examples
        --------
        >>> import mmtheory as mm
        >>> model = mm.RandomFeatures(mm.Logistic(strength=4), "tanh")
        >>> model.erm(loss="logistic", ridge=[0.01, 1], p_over_d=2, n_over_d=3).test_error.round(4)
        array([0.2426, 0.2892])
        """
        return self._erm(loss, ridge, p_over_d=p_over_d, n_over_d=n_over_d)

    @takes_ratios
    def optimal_ridge(
        self, *, loss: LossName | Loss, p_over_d: ArrayLike, n_over_d: ArrayLike
    ) -> Erm:
        """As `IndependentFeatures.optimal_ridge`, at these two ratios.

        Examples
        --------
        >>> import mmtheory as mm
        >>> model = mm.RandomFeatures(mm.Logistic(strength=4), "tanh")
        >>> best = model.optimal_ridge(loss="square", p_over_d=2, n_over_d=3)
        >>> print(f"{best.ridge:.4f} {best.test_error:.4f}")
        0.1905 0.2439
        """
        return self._optimal_ridge(loss, p_over_d=p_over_d, n_over_d=n_over_d)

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
        grid = self._grid(n_over_d=n_over_d)
        samples, _ = self._samples(grid)
        return WideLimit.of_model(self, grid, grid.columns | self._wide_limit(grid, samples))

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
        target = only_one(test_error=test_error, margin_fraction=margin_fraction)
        grid = self._grid(n_over_d=n_over_d, **target)
        return grid.shaped(self._least_widths(grid))

    def _width_table(self, n_over_d: ArrayLike, **target: ArrayLike) -> Width:
        """The answers of `width_for` beside their questions, for the command line."""
        grid = self._grid(n_over_d=n_over_d, **target)
        width = self._least_widths(grid)
        answers = {"p_over_d": width, "p_over_n": width / grid["n_over_d"]}
        return Width.of_model(self, grid, grid.columns | answers)

    def _has_intercept(self, mu0: float) -> bool:
        return self.fit_intercept or (mu0 != 0 and not self.center)

    def _parts(self, law: ScoreLaw, convert: Convert) -> Parts:
        mu0, mu1, mu2 = self.activation.coefficients(convert(0))

        def features(at: Columns) -> tuple[FeatureSpectrum, Floats]:
            p_over_n = at["p_over_d"] / at["n_over_d"]
            if mu1:
                return RandomLayer(mu1**2, mu2**2, at["p_over_d"]), p_over_n
            return DiscreteSpectrum(convert([mu2**2]), convert([1]), convert([1])), p_over_n

        if mu1:
            return Parts(law, self._has_intercept(mu0), features)
        # With no linear part the features are isotropic noise, and carry nothing of the teacher.
        return Parts(survey.without_signal(law), self._has_intercept(mu0), features, rho=0)

    def _samples_allowed(
        self, grid: Grid, samples: Samples, parts: Parts, convert: Convert
    ) -> Columns:
        p_over_d = grid.converted(convert)["p_over_d"]
        spectrum, gamma = parts.features({"p_over_d": p_over_d, "n_over_d": p_over_d})
        problem = Problem.locate(samples, spectrum, gamma, grid.shape, exactly=True)
        p_over_n = np.full(grid.size, problem.critical_gamma)
        bounded = p_over_n != 0
        n_over_d = np.where(bounded, p_over_d / np.where(bounded, p_over_n, 1), convert(np.inf))
        ratios = {"p_over_d": p_over_d, "n_over_d": n_over_d, "p_over_n": p_over_n}
        return ratios | {"converged": problem.located}

    def _widths_needed(
        self, grid: Grid, samples: Samples, parts: Parts, convert: Convert
    ) -> Columns:
        n_over_d = grid.converted(convert)["n_over_d"]
        _, mu1, mu2 = self.activation.coefficients(n_over_d)
        reachable = converged = np.ones(grid.size, dtype=bool)
        if not (mu1 and mu2):
            # Without a linear part, gamma* is the same at every width. With nothing else, the
            # rank stops growing at p = d. Either way p = d settles the matter.
            spectrum, gamma = parts.features({"p_over_d": 1 + 0 * n_over_d, "n_over_d": n_over_d})
            square = Problem.locate(samples, spectrum, gamma, grid.shape, exactly=True)
            p_over_d = square.critical_gamma * n_over_d
            reachable, converged = square.separable, square.located
        if mu1:
            widths = WidthsOfLayer((mu2 / mu1) ** 2, n_over_d)
            quick = samples.for_batch(grid.size)
            found = critical_odds(quick, widths, reachable.reshape(grid.shape), n_over_d)
            p_over_d = np.where(reachable, widths.p_over_d(found["odds"]), convert(np.inf))
            converged = converged & found["converged"]
        ratios = {"p_over_d": p_over_d, "n_over_d": n_over_d, "p_over_n": p_over_d / n_over_d}
        return ratios | {"converged": converged}

    def _wide_limit(self, grid: Grid, samples: Samples) -> Columns:
        _, mu1, mu2 = self.activation.coefficients()
        # At mu1 = 0 the equations have only a limit, which this tiny mu1 reaches to rounding.
        spectrum = InfiniteWidth(max(abs(mu1), math.ulp(1) * mu2) ** 2, mu2**2)
        columns = max_margin(Problem.locate(samples, spectrum, 1 / grid["n_over_d"], grid.shape))
        require_converged(columns["converged"], "wide_limit", grid.columns)
        return columns | {"normalized_margin": columns["margin"]}

    def _least_widths(self, grid: Grid) -> Floats:
        curves, which = grid.subgrid(*self.link.varying(), "n_over_d")
        samples, parts = self._samples(curves)
        thresholds = self._widths_needed(curves, samples, parts, doubles)
        require_converged(thresholds["converged"], "the threshold", curves.columns)

        def solve(p_over_d: Floats, rows: Indices) -> Columns:
            ratios = {"p_over_d": p_over_d, "n_over_d": curves["n_over_d"][rows]}
            columns = max_margin(
                Problem.locate(samples.at(rows), *parts.features(ratios), rows.shape)
            )
            require_converged(columns["converged"], "max_margin", ratios)
            return columns

        if "test_error" in grid.columns:
            target = grid["test_error"]

            def curve(p_over_d: Floats, rows: Indices) -> Floats:
                return solve(p_over_d, rows)["test_error"]
        else:
            limit = self._wide_limit(curves, samples)["normalized_margin"]
            fraction = grid["margin_fraction"]
            target = np.where(fraction < 1, -fraction, -np.inf)  # the limit itself is never reached

            def curve(p_over_d: Floats, rows: Indices) -> Floats:
                return -solve(p_over_d, rows)["margin"] / np.sqrt(p_over_d) / limit[rows]

        return extreme_ratio(curve, thresholds["p_over_d"], which, target, largest=False)
