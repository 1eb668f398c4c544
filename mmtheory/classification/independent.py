"""The independent-features model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.classification import inverse
from mmtheory.classification.benign import overfitting_rates
from mmtheory.classification.digits import check_digits, to_digits
from mmtheory.classification.levels import Levels, checked, to_levels
from mmtheory.classification.model import Model
from mmtheory.classification.problem import Columns, Problem
from mmtheory.classification.results import BenignOverfitting, Threshold
from mmtheory.classification.spectra import Discrete, Spectrum
from mmtheory.classification.threshold import Boundary, boundary
from mmtheory.laws.links import Link, checked_link
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import flag, flat_points, real_array, whole_array
from mmtheory.numerics.errors import InputValueError, require_converged
from mmtheory.numerics.quadrature import DOUBLE, Resolution


@dataclass(frozen=True, eq=False, repr=False)
class IndependentFeatures(Model):
    """Features with independent entries, or Gaussian ones, and P(y = +1 | x) = link(<x, theta>).

    Parameters
    ----------
    link : Link
    covariance : float or array_like
        A common variance, the eigenvalues, or a p x p matrix. Zero eigenvalues are allowed.
    theta : array_like, optional
        The teacher, in the same basis, used as given. By default it has norm 1 and equal entries.
    weights : array_like, optional
        Makes eigenvalue j a level that holds this share of the features; ``theta[j]**2`` is then
        the level's total.
    fit_intercept : bool

    Attributes
    ----------
    levels : Levels
        The `eigenvalues`, their `shares` of the features, and `theta` in the eigenbasis.

    Examples
    --------
    >>> import mmtheory as mm
    >>> model = mm.IndependentFeatures(mm.Probit(1.5, 0.5), [4, 0.25], [0.6, 0.8], weights=[1, 3])
    >>> print(f"{model.threshold().p_over_n:.6f} {model.max_margin(p_over_n=2).test_error:.6f}")
    0.273191 0.314429
    """

    link: Link
    covariance: ArrayLike = 1.0
    theta: ArrayLike | None = None
    weights: ArrayLike | None = None
    fit_intercept: bool = False

    _RATIOS: ClassVar = ("p_over_n",)

    def __post_init__(self) -> None:
        checked_link(self.link)
        covariance, theta, weights = checked(self.covariance, self.theta, self.weights)
        vars(self).update(
            covariance=covariance if covariance.ndim else float(covariance),
            theta=theta,
            weights=weights,
            fit_intercept=flag("fit_intercept", self.fit_intercept),
        )
        self._labels  # noqa: B018  (a link that does not suit the teacher fails here, not later)

    @cached_property
    def levels(self) -> Levels:
        """The covariance and the teacher in the eigenbasis."""
        return self._to_levels(DOUBLE)

    @property
    def rho(self) -> float:
        """The standard deviation of the teacher's score <x, theta>."""
        return float(self.levels.rho)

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
        edge = self._boundary

        def solve(resolution: Resolution) -> Columns:
            nonlocal edge
            if resolution.extended:
                spectrum = self._levels_in(resolution).spectrum()
                edge = boundary(self._labels_in(resolution), spectrum, 1, edge)
            return {"p_over_n": edge.p_over_n, "converged": edge.found}

        point = {"link": np.array([self.link])}
        if digits is None:
            columns = solve(DOUBLE)
        else:
            columns = to_digits(check_digits(digits, ()), solve, "threshold", point)
        require_converged(columns.pop("converged"), "threshold", point)
        return Threshold.from_columns((), **columns)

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
        name, target = inverse.only_target(test_error=test_error, margin=margin)
        sign = 1 if name == "test_error" else -1

        def curve(p_over_n: Floats, _: object) -> Floats:
            values: Floats = getattr(self.max_margin(p_over_n=p_over_n), name)
            return sign * values

        threshold = self.threshold().p_over_n.reshape(1)
        ratio = inverse.extreme_ratio(
            curve,
            threshold,
            np.zeros(target.size, dtype=np.intp),
            sign * target.ravel(),
            largest=sign > 0,
        )
        return ratio.reshape(target.shape)[()]

    def separable_probability(self, *, n: ArrayLike, p: ArrayLike) -> Floats:
        """The probability that n samples of p Gaussian features are separable.

        It is Cover's exact count for random labels, and otherwise within 0.03 for n >= 40. With an
        intercept, a sample of one class counts as separable.

        Parameters
        ----------
        n, p : array_like of int
            The features have the model's spectrum, so p need not be the covariance's length.

        Returns
        -------
        float or ndarray

        Examples
        --------
        >>> import mmtheory as mm
        >>> print(f"{mm.IndependentFeatures(mm.Logistic(0)).separable_probability(n=80, p=40):.6f}")
        0.500000
        """
        from mmtheory.classification.finite_size import separable_probability

        shape, (samples, features) = flat_points(n=whole_array("n", n), p=whole_array("p", p))
        rank = np.maximum(np.rint(features * self._boundary.rank), 1)
        sizes = samples.astype(np.int64), rank.astype(np.int64)
        probability = separable_probability(self._labels.link, self.fit_intercept, *sizes)
        return probability.reshape(shape)[()]

    def benign_overfitting(
        self, *, n: ArrayLike, cut: ArrayLike | None = None
    ) -> BenignOverfitting:
        """The paper's rates B_n and V_n, and the exact excess error, for p = len(covariance).

        Parameters
        ----------
        n : array_like
            The number of samples.
        cut : array_like, optional
            Eigenvalues above it count as learned. By default, the cut with the least B_n + V_n.

        Returns
        -------
        BenignOverfitting

        Examples
        --------
        >>> import mmtheory as mm
        >>> spike = [1.0] + [1e-4] * 20_000
        >>> model = mm.IndependentFeatures(mm.Logistic(4), spike, theta=[1] + [0] * 20_000)
        >>> result = model.benign_overfitting(n=200)
        >>> print(f"{result.bias_bound + result.variance_bound:.4f} {result.excess_error:.4f}")
        0.0151 0.0024
        """
        if not np.ndim(self.covariance) or self.weights is not None:
            raise InputValueError(
                "benign_overfitting needs all p eigenvalues or the matrix as the covariance, "
                "without weights"
            )
        cuts = np.zeros(()) if cut is None else real_array("cut", cut, "positive")
        shape, (samples, cuts) = flat_points(n=real_array("n", n, "positive"), cut=cuts)
        columns = overfitting_rates(self.levels, samples, None if cut is None else cuts)
        sizes, which = np.unique(samples, return_inverse=True)
        error = self.max_margin(p_over_n=self.levels.eigenvalues.size / sizes).test_error[which]
        excess = error - self.bayes_error()
        return BenignOverfitting.from_columns(shape, n=samples, excess_error=excess, **columns)

    def _levels_in(self, resolution: Resolution) -> Levels:
        return self._to_levels(resolution) if resolution.extended else self.levels

    def _to_levels(self, resolution: Resolution) -> Levels:
        theta, weights = (None if x is None else np.asarray(x) for x in (self.theta, self.weights))
        return to_levels(np.asarray(self.covariance), theta, weights, resolution)

    @cached_property
    def _merged_levels(self) -> Discrete:
        return self.levels.spectrum()

    @cached_property
    def _boundary(self) -> Boundary:
        return boundary(self._labels, self._merged_levels, 1)

    def _field_link(self, resolution: Resolution) -> Link:
        return self.link.scaled(self._levels_in(resolution).rho)

    def _spectrum(self, points: Columns, resolution: Resolution) -> tuple[Spectrum, Floats]:
        extended = resolution.extended
        spectrum = self._levels_in(resolution).spectrum() if extended else self._merged_levels
        return spectrum, points["p_over_n"]

    def _problem(self, points: Columns, cost: int = 1) -> Problem:
        gamma = points["p_over_n"]
        edge = self._boundary.at(np.zeros(gamma.size, dtype=np.intp))
        return Problem(self._labels, self._merged_levels, gamma, edge)

    def _rho(self, problem: Problem) -> float:
        return self._levels_in(problem.labels.resolution).rho

    def _key(self) -> tuple[Any, ...]:
        arrays = (
            x if x is None else (np.shape(x), np.asarray(x).tobytes())
            for x in (self.covariance, self.theta, self.weights)
        )
        return (self.link, self.fit_intercept, *arrays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IndependentFeatures) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        parts = [repr(self.link)]
        for name in ("covariance", "theta", "weights"):
            if (value := getattr(self, name)) is not None:
                text = np.array2string(
                    np.asarray(value),
                    separator=", ",
                    threshold=12,
                    edgeitems=2,
                    formatter={"float": lambda x: repr(float(x))},
                )
                parts.append(f"{name}={' '.join(text.split())}")
        return f"IndependentFeatures({', '.join(parts)}, fit_intercept={self.fit_intercept})"
