"""What all models share: from a user's arguments to the solver's parts, and back to a result."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.classification.models.results import (
    Erm,
    FixedPoint,
    MaxMargin,
    Threshold,
    column_names,
    require_free_names,
)
from mmtheory.classification.scores import LinkLaw, Samples, ScoreLaw, survey
from mmtheory.classification.solve.fixed_point import fixed_point
from mmtheory.classification.solve.margin import max_margin
from mmtheory.classification.solve.optimal_ridge import LEAST_RIDGE, optimal_ridge
from mmtheory.classification.solve.problem import Problem
from mmtheory.classification.solve.regimes import erm
from mmtheory.classification.spectra import FeatureSpectrum
from mmtheory.laws.link import Link, checked_link
from mmtheory.laws.losses import NAMED_LOSSES, Loss, LossName, checked_loss
from mmtheory.numerics.arrays import Columns, Floats
from mmtheory.numerics.checks import Domain, flag
from mmtheory.numerics.errors import InputTypeError, InputValueError, require_converged
from mmtheory.numerics.grid import Grid
from mmtheory.numerics.precision import Convert, doubles, to_digits
from mmtheory.numerics.special import sqrt
from mmtheory.numerics.values import Value

Method = TypeVar("Method", bound=Callable[..., Any])

_ALL_RATIOS = ("p_over_n", "p_over_d", "n_over_d")
_DOMAINS: dict[str, Domain] = {
    **dict.fromkeys(_ALL_RATIOS, "ratio"),
    "kappa": "scale",
    "ridge": "scale",
    "test_error": "probability",
    "margin": "non-negative",
    "margin_fraction": "non-negative",
    "n": "positive",
    "p": "positive",
    "cut": "positive",
}
_NAMES_IN_USE = {*_DOMAINS, *column_names()}
_MAX_CONDITION = 1e150  # beyond it, the ridgeless limit underflows
_FAINT = 1e-5  # a strength at which ratios to it have reached their limit, and not yet lost digits


class Parts(NamedTuple):
    """All that a model gives the solver."""

    law: ScoreLaw
    has_intercept: bool
    features: Callable[[Columns], tuple[FeatureSpectrum, Floats]]  # and p/n, from the ratios
    rho: Any = None  # of pi1 = rho c1. None stands for (222), a teacher of norm 1 in the features


class Model(Value, ABC):
    """The base of all models: a link and a kind of features.

    The numeric arguments of a method broadcast against each other and against the link's
    parameters.

    Attributes
    ----------
    link : Link
    fit_intercept : bool
    ratios : tuple of str
        The names of the ratios that its methods take.

    Examples
    --------
    >>> import mmtheory as mm
    >>> model = mm.RandomFeatures(mm.Sign(), "relu")
    >>> isinstance(model, mm.Model), model.ratios
    (True, ('p_over_d', 'n_over_d'))
    """

    link: Link
    fit_intercept: bool
    ratios: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        require_free_names(checked_link(self.link), _NAMES_IN_USE)
        object.__setattr__(self, "fit_intercept", flag("fit_intercept", self.fit_intercept))
        # A lone link that does not suit the model fails here, not later.
        if not self.link.varying():
            self._samples(self._grid())

    @property
    def has_intercept(self) -> bool:
        """Whether the classifier has an intercept, fitted or through the features' mean."""
        return self.fit_intercept

    @abstractmethod
    def threshold(self, *args: Any, **kwargs: Any) -> Threshold:
        """Where the data become separable."""

    @abstractmethod
    def max_margin(self, *args: Any, **kwargs: Any) -> MaxMargin:
        """The margin, test error and overlaps of the max-margin classifier."""

    @abstractmethod
    def fixed_point(self, *args: Any, **kwargs: Any) -> FixedPoint:
        """The solution of system (212) at a given margin, and the surrogate loss."""

    @abstractmethod
    def erm(self, *args: Any, **kwargs: Any) -> Erm:
        """The minimiser of a loss plus a ridge penalty."""

    @abstractmethod
    def optimal_ridge(self, *args: Any, **kwargs: Any) -> Erm:
        """The result of `erm` at the ridge with the least test error."""

    def bayes_error(self) -> Floats:
        """The least test error of any classifier: E min(f, 1 - f), for the link f.

        Examples
        --------
        >>> import mmtheory as mm
        >>> print(f"{mm.IndependentFeatures(mm.Probit(1)).bayes_error():.10f}")
        0.2500000000
        """
        grid = self._grid()
        return grid.shaped(survey.bayes_error(LinkLaw(self._links(grid)[0])))

    def field_link(self) -> Link:
        """The link as a function of the teacher's score over its standard deviation."""
        return self.link.scaled(self._field_scale(doubles))

    def _field_scale(self, convert: Convert) -> Any:
        """The standard deviation of the link's argument, in the precision of `convert`."""
        return convert(1)[()]

    @abstractmethod
    def _parts(self, law: ScoreLaw, convert: Convert) -> Parts:
        """The parts, given the law of the labels and the teacher's field."""

    def _grid(self, **arguments: ArrayLike) -> Grid:
        """The points of a call: those of the link's arrays and of the arguments."""
        checked = {name: (value, _DOMAINS[name]) for name, value in arguments.items()}
        return Grid(**self.link.swept_arguments(), **checked)

    def _links(self, grid: Grid, convert: Convert = doubles) -> tuple[Link, Any]:
        """The distinct links of a grid, on the field, and which one each point has."""
        links, which = self.link.distinct(grid)
        return links.scaled(self._field_scale(convert)), which

    def _samples(self, grid: Grid, convert: Convert = doubles) -> tuple[Samples, Parts]:
        """The samples at each point of a grid."""
        links, which = self._links(grid, convert)
        parts = self._parts(LinkLaw(links), convert)
        return Samples.of(parts.law, parts.has_intercept).at(which), parts

    def _problem(self, grid: Grid, convert: Convert = doubles) -> tuple[Problem, Parts, Columns]:
        """The problem at each point of a grid, its parts, and the grid's columns."""
        samples, parts = self._samples(grid, convert)
        points = grid.converted(convert)
        return Problem.locate(samples, *parts.features(points), grid.shape), parts, points

    def _max_margin(self, digits: int | None, **ratios: ArrayLike) -> MaxMargin:
        grid = self._grid(**ratios)

        def solve(convert: Convert) -> Columns:
            problem, parts, points = self._problem(grid, convert)
            return _with_overlaps(problem, parts, points | max_margin(problem))

        return MaxMargin.of_model(self, grid, to_digits(solve, digits, "max_margin", grid.columns))

    def _fixed_point(self, kappa: ArrayLike, digits: int | None, **ratios: ArrayLike) -> FixedPoint:
        grid = self._grid(**ratios, kappa=kappa)

        def solve(convert: Convert) -> Columns:
            problem, parts, points = self._problem(grid, convert)
            return _with_overlaps(problem, parts, points | fixed_point(problem, points["kappa"]))

        return FixedPoint.of_model(
            self, grid, to_digits(solve, digits, "fixed_point", grid.columns)
        )

    def _erm(self, loss: LossName | Loss, ridge: ArrayLike, **ratios: ArrayLike) -> Erm:
        checked, grid = checked_loss(loss), self._grid(**ratios, ridge=ridge)
        if np.any((grid["ridge"] > 0) & (grid["ridge"] < LEAST_RIDGE)):
            raise InputValueError(f"ridge must be 0 or at least {LEAST_RIDGE:g}")
        problem, parts, points = self._problem(grid)
        if not grid["ridge"].all():
            _require_invertible(problem.spectrum, "ridge=0")
        columns = erm(problem, checked, grid["ridge"])
        require_converged(columns["converged"], f"erm with the loss {loss!r}", points)
        return self._erm_result(grid, problem, parts, loss, points | columns)

    def _optimal_ridge(self, loss: LossName | Loss, **ratios: ArrayLike) -> Erm:
        checked, grid = checked_loss(loss), self._grid(**ratios)
        problem, parts, points = self._problem(grid)
        _require_invertible(problem.spectrum, "optimal_ridge")
        columns = optimal_ridge(problem, checked)
        require_converged(columns["converged"], f"optimal_ridge of the loss {loss!r}", points)
        return self._erm_result(grid, problem, parts, loss, points | columns)

    def _erm_result(
        self, grid: Grid, problem: Problem, parts: Parts, loss: LossName | Loss, columns: Columns
    ) -> Erm:
        if loss == "logistic":  # the three numbers of Sur and Candes
            is_mle = np.where((columns["ridge"] == 0) & (problem.distance < 0), 1, np.nan)
            sigma = is_mle * columns["sigma"]
            columns["inflation"] = self._inflation(grid, problem, is_mle * columns["m"])
            columns["noise_sd"] = sigma / np.sqrt(problem.gamma * problem.ridgeless.d1)
            columns["lrt_scale"] = sigma**2 / columns["step"]
        return Erm.of_model(self, grid, {**_with_overlaps(problem, parts, columns), "loss": loss})

    def _inflation(self, grid: Grid, problem: Problem, m: Floats) -> Floats:
        """The slope of the fitted score on the teacher's; without a signal, its limit."""
        if "strength" not in self.link.per_point:
            return np.full(m.size, np.nan)
        links, which = self.link.distinct(grid)
        which = np.broadcast_to(which, m.shape)
        strength = np.full(m.size, vars(links.at(which))["strength"] * self._field_scale(doubles))
        rows = np.flatnonzero((np.abs(strength) < _FAINT) & ~np.isnan(m))
        if rows.size:
            strength[rows] = _FAINT
            faint = links.at(which[rows]).with_attributes(strength=_FAINT).scaled(1.0)
            parts, some = self._parts(LinkLaw(faint), doubles), problem.at(rows)
            samples = Samples.of(parts.law, parts.has_intercept)
            limit = Problem.locate(samples, some.spectrum, some.gamma, some.shape)
            columns = erm(limit, NAMED_LOSSES["logistic"], np.zeros(rows.size))
            require_converged(columns["converged"], "the inflation", {"p_over_n": limit.gamma})
            m[rows] = columns["m"]
        inflation: Floats = m / strength
        return inflation


def takes_ratios(method: Method) -> Method:
    """Give a method an error that names the model's ratios, when it is called with others."""

    @functools.wraps(method)
    def checked(model: Model, /, *args: Any, **kwargs: Any) -> Any:
        given = tuple(name for name in _ALL_RATIOS if name in kwargs)
        if given != model.ratios:
            raise InputTypeError(
                f"{type(model).__name__} takes {' and '.join(model.ratios)}, "
                f"got {' and '.join(given) or 'no ratio'}"
            )
        return method(model, *args, **kwargs)

    return cast(Method, checked)


def only_one(**arguments: ArrayLike | None) -> dict[str, ArrayLike]:
    """The one argument that was given, by name."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if len(given) != 1:
        raise InputTypeError(f"give exactly one of {' and '.join(arguments)}")
    return given


def _with_overlaps(problem: Problem, parts: Parts, columns: Columns) -> Columns:
    """Add the paper's variables, which follow from m and sigma. The odds are (1 - C^2) / C^2."""
    m, sigma, odds = columns["m"], columns["sigma"], problem.ridgeless.odds
    rho = 1 / sqrt((1 + odds) * problem.ridgeless.t1) if parts.rho is None else parts.rho
    c1 = m * sqrt(1 + odds) * (rho != 0)  # without a teacher, m is rounding
    with np.errstate(invalid="ignore"):  # an unbounded norm has no c2
        c2 = sqrt(sigma**2 - m**2 * odds)
    overlaps = {"c1": c1, "c2": c2, "pi1": rho * c1, "pi2": m**2 + sigma**2}
    return columns | overlaps | {"p_over_n": problem.gamma}


def _require_invertible(spectrum: FeatureSpectrum, task: str) -> None:
    least, greatest = spectrum.span
    if least < greatest / _MAX_CONDITION:
        raise InputValueError(
            f"{task} needs positive eigenvalues within a factor {_MAX_CONDITION:g} of each other, "
            f"got {least:.3g} and {greatest:.3g}; set the smallest to 0"
        )
