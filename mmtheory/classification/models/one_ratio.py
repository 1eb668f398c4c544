"""The questions of a model whose spectrum is fixed, so that its only ratio is p/n."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.classification.models.base import Model, Parts, only_one, takes_ratios
from mmtheory.classification.models.results import Erm, FixedPoint, MaxMargin, Threshold
from mmtheory.classification.scores import ScoreLaw
from mmtheory.classification.solve.inverse import extreme_ratio
from mmtheory.classification.solve.margin import max_margin
from mmtheory.classification.solve.problem import Problem
from mmtheory.classification.spectra import FeatureSpectrum
from mmtheory.laws.losses import Loss, LossName
from mmtheory.numerics.arrays import Columns, Floats, Indices
from mmtheory.numerics.errors import require_converged
from mmtheory.numerics.grid import Grid
from mmtheory.numerics.precision import Convert, doubles, to_digits


class OneRatioModel(Model):
    """A model whose features are the same at every size. Its methods take `p_over_n`."""

    ratios: ClassVar = ("p_over_n",)

    @property
    def rho(self) -> float:
        """The standard deviation of the teacher's score, of which the link is a function."""
        return 1.0

    @abstractmethod
    def _spectrum(self, convert: Convert) -> tuple[FeatureSpectrum, Any]:
        """The spectrum in the precision of `convert`, and the `Parts.rho` that goes with it."""

    def threshold(self, *, digits: int | None = None) -> Threshold:
        """The p/n above which the data are separable.

        Parameters
        ----------
        digits : int, optional
            As for `max_margin`.

        Returns
        -------
        Threshold

        Examples
        --------
        >>> import mmtheory as mm
        >>> print(f"{mm.IndependentFeatures(mm.Logistic(strength=1)).threshold().p_over_n:.10f}")
        0.4389390669
        """
        grid = self._grid()

        def solve(convert: Convert) -> Columns:
            problem = self._at_any_ratio(grid, convert)
            return {
                "p_over_n": np.full(grid.size, problem.critical_gamma),
                "converged": problem.located,
            }

        points = grid.columns or {"link": np.array([self.link])}
        return Threshold.of_model(self, grid, to_digits(solve, digits, "threshold", points))

    @takes_ratios
    def max_margin(self, *, p_over_n: ArrayLike, digits: int | None = None) -> MaxMargin:
        """The margin, test error and overlaps of the max-margin classifier.

        Parameters
        ----------
        p_over_n : array_like
        digits : int, optional
            Return mpmath numbers with this many right digits, at most 200.

        Returns
        -------
        MaxMargin

        Examples
        --------
        >>> import mmtheory as mm
        >>> model = mm.IndependentFeatures(mm.Logistic(strength=2))
        >>> model.max_margin(p_over_n=[0.2, 1, 10]).margin.round(4)
        array([0.    , 0.6226, 3.0566])
        """
        return self._max_margin(digits, p_over_n=p_over_n)

    @takes_ratios
    def fixed_point(
        self, *, kappa: ArrayLike, p_over_n: ArrayLike, digits: int | None = None
    ) -> FixedPoint:
        """The solution (c1, c2, s) of system (212) at a given margin, and the surrogate loss.

        Parameters
        ----------
        kappa : array_like
            The margin asked for; at least 0.
        p_over_n, digits
            As for `max_margin`.

        Returns
        -------
        FixedPoint

        Examples
        --------
        >>> import mmtheory as mm
        >>> model = mm.IndependentFeatures(mm.Logistic(strength=2))
        >>> model.fixed_point(kappa=[0.3, 1.5], p_over_n=1.5).infeasibility.round(6)
        array([-0.33143 ,  0.370402])
        """
        return self._fixed_point(kappa, digits, p_over_n=p_over_n)

    @takes_ratios
    def erm(self, *, loss: LossName | Loss, ridge: ArrayLike, p_over_n: ArrayLike) -> Erm:
        """The minimiser of ``mean loss(y score) + ridge |theta|^2 / 2``.

        Parameters
        ----------
        loss : {"logistic", "hinge", "squared_hinge", "square"} or Loss
        ridge : array_like
            At least 0. scikit-learn's C is ``1 / (n ridge)``. The intercept is not penalised.
        p_over_n : array_like

        Returns
        -------
        Erm

        Examples
        --------
        >>> import mmtheory as mm
        >>> model = mm.IndependentFeatures(mm.Logistic(strength=5**0.5))
        >>> mle = model.erm(loss="logistic", ridge=0, p_over_n=[0.1, 0.5])
        >>> mle.exists, mle.inflation.round(4)
        (array([ True, False]), array([1.1678,    nan]))
        """
        return self._erm(loss, ridge, p_over_n=p_over_n)

    @takes_ratios
    def optimal_ridge(self, *, loss: LossName | Loss, p_over_n: ArrayLike) -> Erm:
        """The result of `erm` at the ridge with the least test error.

        Where no finite ridge does better than a limit, `ridge` is 0 or inf and the other fields
        are their limits; a tie goes to inf.

        Parameters
        ----------
        loss, p_over_n
            As for `erm`.

        Returns
        -------
        Erm

        Examples
        --------
        >>> import mmtheory as mm
        >>> best = mm.IndependentFeatures(mm.Sign()).optimal_ridge(loss="hinge", p_over_n=0.01)
        >>> print(f"{best.ridge:.1e} {best.test_error:.6f}")
        7.8e-07 0.004876
        """
        return self._optimal_ridge(loss, p_over_n=p_over_n)

    def ratio_for(
        self, *, test_error: ArrayLike | None = None, margin: ArrayLike | None = None
    ) -> Floats:
        """The p/n at which the max-margin classifier meets a target.

        Parameters
        ----------
        test_error : array_like
            Asks for the largest p/n with this error or less, which may be inf.
        margin : array_like
            Asks for the least p/n with this margin or more. Give one of the two.

        Returns
        -------
        float or ndarray
            NaN where no p/n meets the target.

        Examples
        --------
        >>> import mmtheory as mm
        >>> model = mm.IndependentFeatures(mm.Logistic(strength=2))
        >>> model.ratio_for(test_error=[0.3, 0.4, 0.5]).round(4)
        array([   nan, 1.4726,    inf])
        """
        (name,) = given = only_one(test_error=test_error, margin=margin)
        grid, sign = self._grid(**given), 1 if name == "test_error" else -1
        links, which = grid.subgrid(*self.link.varying())
        problem = self._at_any_ratio(links)
        require_converged(problem.located, "the threshold", links.columns)

        def curve(p_over_n: Floats, rows: Indices) -> Floats:
            columns = max_margin(problem.at(rows).at_gamma(p_over_n))
            require_converged(columns["converged"], "max_margin", {"p_over_n": p_over_n})
            return sign * columns[name]

        thresholds = np.full(links.size, problem.critical_gamma)
        return grid.shaped(
            extreme_ratio(curve, thresholds, which, sign * grid[name], largest=sign > 0)
        )

    def _parts(self, law: ScoreLaw, convert: Convert) -> Parts:
        spectrum, rho = self._spectrum(convert)
        return Parts(law, self.fit_intercept, lambda at: (spectrum, at["p_over_n"]), rho)

    def _at_any_ratio(self, grid: Grid, convert: Convert = doubles) -> Problem:
        """The problem at p/n = 1, for what does not depend on the ratio."""
        samples, parts = self._samples(grid, convert)
        ones = convert(np.ones(grid.size))
        return Problem.locate(
            samples, *parts.features({"p_over_n": ones}), grid.shape, exactly=True
        )
