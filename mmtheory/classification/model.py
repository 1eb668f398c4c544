"""What both models share: everything but the spectrum and the names of the ratios."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import Field, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.classification.digits import check_digits, exactly, to_digits
from mmtheory.classification.optimal_ridge import optimal_ridge
from mmtheory.classification.problem import Columns, Problem
from mmtheory.classification.regimes import erm
from mmtheory.classification.results import Erm, FixedPoint, MaxMargin
from mmtheory.classification.separable import Refinement, solve_separable
from mmtheory.classification.spectra import Spectrum
from mmtheory.laws.labels import Labels, labels_of
from mmtheory.laws.links import Link
from mmtheory.laws.losses import LOSSES
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import flat_points, one_of, real_array
from mmtheory.numerics.errors import InputTypeError, InputValueError, require_converged
from mmtheory.numerics.quadrature import DOUBLE, Resolution
from mmtheory.numerics.special import sqrt

_ALL_RATIOS = ("p_over_n", "p_over_d", "n_over_d")
_LEAST_RIDGE = 1e-100
_MAX_CONDITION = 1e150  # beyond it, the ridgeless limit underflows
_FAINT = 1e-5  # a strength at which ratios to it have reached their limit, and not yet lost digits


class Model(ABC):
    """The base of `IndependentFeatures` and `RandomFeatures`.

    Independent features take the ratio `p_over_n`; random features take `p_over_d` and `n_over_d`.
    Numeric arguments broadcast against each other.

    Examples
    --------
    >>> import mmtheory as mm
    >>> isinstance(mm.IndependentFeatures(mm.Sign()), Model)
    True
    """

    link: Link
    fit_intercept: bool
    _RATIOS: ClassVar[tuple[str, ...]]
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def has_intercept(self) -> bool:
        """Whether the classifier has an intercept, fitted or through the features' mean."""
        return self.fit_intercept

    def max_margin(
        self,
        *,
        p_over_n: ArrayLike | None = None,
        p_over_d: ArrayLike | None = None,
        n_over_d: ArrayLike | None = None,
        digits: int | None = None,
    ) -> MaxMargin:
        """The margin, test error and overlaps of the max-margin classifier.

        Parameters
        ----------
        p_over_n, p_over_d, n_over_d : array_like
            The model's ratios.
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
        given = self._ratios(p_over_n, p_over_d, n_over_d)
        shape, columns = self._solve_separable("max_margin", given, digits)
        return MaxMargin.from_columns(shape, **columns)

    def fixed_point(
        self,
        *,
        kappa: ArrayLike,
        p_over_n: ArrayLike | None = None,
        p_over_d: ArrayLike | None = None,
        n_over_d: ArrayLike | None = None,
        digits: int | None = None,
    ) -> FixedPoint:
        """The solution (c1, c2, s) of system (212) at a given margin, and T of (213).

        Parameters
        ----------
        kappa : array_like
            The margin asked for; at least 0.
        p_over_n, p_over_d, n_over_d, digits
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
        given = self._ratios(p_over_n, p_over_d, n_over_d) | {"kappa": kappa}
        shape, columns = self._solve_separable("fixed_point", given, digits)
        del columns["pi1"], columns["pi2"]
        return FixedPoint.from_columns(shape, **columns)

    def erm(
        self,
        *,
        loss: str,
        ridge: ArrayLike,
        p_over_n: ArrayLike | None = None,
        p_over_d: ArrayLike | None = None,
        n_over_d: ArrayLike | None = None,
    ) -> Erm:
        """The minimiser of ``mean loss(y score) + ridge |theta|^2 / 2``.

        Parameters
        ----------
        loss : {"logistic", "hinge", "squared_hinge", "square"}
        ridge : array_like
            At least 0. scikit-learn's C is ``1 / (n ridge)``. The intercept is not penalised.
        p_over_n, p_over_d, n_over_d : array_like
            The model's ratios.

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
        one_of("loss", loss, LOSSES)
        shape, points = broadcast(self._ratios(p_over_n, p_over_d, n_over_d) | {"ridge": ridge})
        if np.any((points["ridge"] > 0) & (points["ridge"] < _LEAST_RIDGE)):
            raise InputValueError(f"ridge must be 0 or at least {_LEAST_RIDGE:g}")
        problem = self._problem(points, LOSSES[loss].cost)
        if not points["ridge"].all():
            _require_invertible(problem.spectrum, "ridge=0")
        columns = erm(problem, LOSSES[loss], points["ridge"])
        require_converged(columns.pop("converged"), f"erm with the {loss} loss", points)
        return self._erm_record(shape, problem, loss, points | columns)

    def optimal_ridge(
        self,
        *,
        loss: str,
        p_over_n: ArrayLike | None = None,
        p_over_d: ArrayLike | None = None,
        n_over_d: ArrayLike | None = None,
    ) -> Erm:
        """The result of `erm` at the ridge with the least test error.

        Where no finite ridge does better than a limit, `ridge` is 0 or inf and the other fields
        are their limits; a tie goes to inf.

        Parameters
        ----------
        loss, p_over_n, p_over_d, n_over_d
            As for `erm`.

        Returns
        -------
        Erm

        Examples
        --------
        >>> import mmtheory as mm
        >>> model = mm.RandomFeatures(mm.Logistic(strength=4), "tanh")
        >>> best = model.optimal_ridge(loss="square", p_over_d=2, n_over_d=3)
        >>> print(f"{best.ridge:.4f} {best.test_error:.4f}")
        0.1905 0.2439
        """
        one_of("loss", loss, LOSSES)
        shape, points = broadcast(self._ratios(p_over_n, p_over_d, n_over_d))
        problem = self._problem(points)
        _require_invertible(problem.spectrum, "optimal_ridge")
        columns = optimal_ridge(problem, LOSSES[loss])
        require_converged(columns.pop("converged"), f"optimal_ridge of the {loss} loss", points)
        return self._erm_record(shape, problem, loss, points | columns)

    def bayes_error(self) -> float:
        """The least test error of any classifier: E min(f, 1 - f), for the link f.

        Examples
        --------
        >>> import mmtheory as mm
        >>> print(f"{mm.IndependentFeatures(mm.Probit(1)).bayes_error():.10f}")
        0.2500000000
        """
        return self._field_link(DOUBLE).bayes_error()

    @abstractmethod
    def _field_link(self, resolution: Resolution) -> Link:
        """The link as a function of a standard normal teacher field."""

    @abstractmethod
    def _spectrum(self, points: Columns, resolution: Resolution) -> tuple[Spectrum, Floats]:
        """The spectrum and p/n at each point."""

    @abstractmethod
    def _rho(self, problem: Problem) -> Floats | float:
        """The rho of pi1 = rho c1; exactly 0 if the features are blind to the teacher."""

    @cached_property
    def _labels(self) -> Labels:
        return self._labels_in(DOUBLE)

    def _labels_in(self, resolution: Resolution) -> Labels:
        return labels_of(self._field_link(resolution), self.has_intercept, resolution)

    def __reduce__(self) -> tuple[Any, ...]:  # leaves the cached quadrature rules behind
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def _ratios(self, *values: ArrayLike | None) -> dict[str, ArrayLike]:
        given = {name: x for name, x in zip(_ALL_RATIOS, values, strict=True) if x is not None}
        if tuple(given) != self._RATIOS:
            raise InputTypeError(
                f"{type(self).__name__} takes {' and '.join(self._RATIOS)}, "
                f"got {' and '.join(given) or 'no ratio'}"
            )
        return given

    def _problem(self, points: Columns, cost: int = 1) -> Problem:
        return Problem.locate(self._labels, *self._spectrum(points, DOUBLE), cost)

    def _solve_separable(
        self, task: str, given: Mapping[str, ArrayLike], digits: int | None
    ) -> tuple[tuple[int, ...], Columns]:
        shape, points = broadcast(given)
        if digits is None:
            problem = self._problem(points)
            columns = self._in_paper_variables(
                problem, points | solve_separable(problem, points.get("kappa"))
            )
        else:
            digits = check_digits(digits, shape)
            refinement = Refinement(self._problem(points), points.get("kappa"))

            def solve(resolution: Resolution) -> Columns:
                exact = {name: exactly(value, shape) for name, value in given.items()}
                spectrum, gamma = self._spectrum(exact, resolution)
                columns = refinement.solve(
                    self._labels_in(resolution), spectrum, gamma, exact.get("kappa")
                )
                return self._in_paper_variables(refinement.problem, exact | columns)

            columns = to_digits(digits, solve, task, points)
        require_converged(columns.pop("converged"), task, points)
        return shape, columns

    def _in_paper_variables(self, problem: Problem, columns: Columns) -> Columns:
        """Replace m and sigma, which describe the score, by the overlaps."""
        m, sigma, penalty = columns.pop("m"), columns.pop("sigma"), problem.boundary.penalty
        rho = self._rho(problem)
        c1 = m * sqrt(1 + penalty) * (rho != 0)
        with np.errstate(invalid="ignore"):  # an unbounded norm has no c2
            c2 = sqrt(sigma**2 - m**2 * penalty)
        overlaps = {"c1": c1, "c2": c2, "pi1": rho * c1, "pi2": m**2 + sigma**2}
        return columns | overlaps | {"p_over_n": problem.gamma}

    def _erm_record(
        self, shape: tuple[int, ...], problem: Problem, loss: str, columns: Columns
    ) -> Erm:
        if loss == "logistic":
            is_mle = np.where((columns["ridge"] == 0) & (problem.distance < 0), 1, np.nan)
            sigma = is_mle * columns["sigma"]
            columns["inflation"] = self._inflation(is_mle * columns["m"], columns)
            columns["noise_sd"] = sigma / np.sqrt(problem.gamma * problem.boundary.rank)
            columns["lrt_scale"] = sigma**2 / columns["step"]
        columns = self._in_paper_variables(problem, columns)
        names = {field.name for field in fields(Erm)}
        return Erm.from_columns(shape, **{name: columns[name] for name in names & set(columns)})

    def _inflation(self, m: Floats, points: Columns) -> Floats:
        """The slope of the fitted score on the teacher's; without a signal, its limit."""
        strength = getattr(self._labels.link, "strength", np.nan)
        rows = np.flatnonzero(~np.isnan(m))
        if abs(strength) < _FAINT and rows.size:
            link = self._labels.link.with_parameters(strength=_FAINT)
            spectrum, gamma = self._spectrum(points, DOUBLE)
            faint = Problem.locate(labels_of(link, self.has_intercept), spectrum[rows], gamma[rows])
            columns = erm(faint, LOSSES["logistic"], np.zeros(rows.size))
            require_converged(columns["converged"], "the inflation", {"p_over_n": faint.gamma})
            m[rows], strength = columns["m"], _FAINT
        return m / (strength or np.nan)


def _require_invertible(spectrum: Spectrum, task: str) -> None:
    least, greatest = spectrum.span
    if least < greatest / _MAX_CONDITION:
        raise InputValueError(
            f"{task} needs positive eigenvalues within a factor {_MAX_CONDITION:g} of each other, "
            f"got {least:.3g} and {greatest:.3g}; set the smallest to 0"
        )


def broadcast(given: Mapping[str, ArrayLike]) -> tuple[tuple[int, ...], Columns]:
    """Check named arguments, of which ratios are positive, and broadcast them to flat columns."""
    arrays = {
        name: real_array(name, value, "ratio" if name in _ALL_RATIOS else "scale")
        for name, value in given.items()
    }
    shape, columns = flat_points(**arrays)
    return shape, dict(zip(arrays, columns, strict=True))
