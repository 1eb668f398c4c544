"""Links: the probability of the label +1, given the teacher's score."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.numerics.adaptive import root_normal_weight, smooth_panels
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import Domain, real_array, real_number
from mmtheory.numerics.errors import InputTypeError, InputValueError
from mmtheory.numerics.functions import edge_at_zero, edges_between, evaluate
from mmtheory.numerics.quadrature import DOUBLE, Resolution, panel_rule
from mmtheory.numerics.special import expit, normal_cdf, normal_pdf

FIELD_RADIUS = 13.0  # the normal tail beyond it is below rounding beside a class of 1 in 1e15


class Link(ABC):
    """The base of all links. Calling one gives P(y = +1 | t).

    Examples
    --------
    >>> Sign(flip=0.25)([-1, 1])
    array([0.25, 0.75])
    """

    least_shares: ClassVar[tuple[float, float]] = 1e-15, 1e-15  # of +1 and -1, for ten digits

    def __call__(self, t: ArrayLike) -> Floats:
        """P(y = +1 | t)."""
        return np.asarray(self.probability(1, real_array("t", t)))[()]

    @abstractmethod
    def probability(self, label: int, t: Floats, origin: float = 0) -> Floats:
        """P(y = label | origin + t), for a label of +1 or -1; a small t keeps its digits."""

    @abstractmethod
    def scaled(self, rho: float) -> Self:
        """The link ``g -> self(rho * g)``, for rho >= 0."""

    @abstractmethod
    def edges(self, resolution: Resolution) -> Floats:
        """Scores between which one panel of `resolution` integrates the link."""

    @property
    def symmetric(self) -> bool:
        """Whether the link is known to treat the labels alike: f(-t) = 1 - f(t)."""
        return False

    @property
    def steepness(self) -> float:
        """One over the scale on which the link is known to be analytic."""
        return np.inf

    def bayes_error(self) -> float:
        """E min(f(G), 1 - f(G)), for a standard normal G."""

        def commoner(g: Floats) -> Floats:  # has the same corners, and no cancellation
            return np.maximum(self.probability(1, g), self.probability(-1, g))

        known = np.union1d(self.edges(DOUBLE), DOUBLE.grid(1, FIELD_RADIUS - 1))
        found = smooth_panels(
            commoner,
            -FIELD_RADIUS,
            FIELD_RADIUS,
            name="the link",
            breakpoints=known,
            weight=root_normal_weight,
        )
        g, weights = panel_rule(np.union1d(found, known[np.abs(known) < FIELD_RADIUS]))
        rarer = np.minimum(self.probability(1, g), self.probability(-1, g))
        return float(weights @ (rarer * normal_pdf(g)))

    def with_parameters(self, **parameters: Any) -> Self:
        """A copy with other parameters, unchecked, so that they may be mpmath numbers."""
        link = copy.copy(self)
        vars(link).update(parameters)
        return link


class _Parametric(Link):
    """A symmetric curve, shifted by an offset, whose labels are flipped at random."""

    offset: float
    flip: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            domain: Domain = "probability" if name == "flip" else "finite"
            object.__setattr__(self, name, real_number(name, value, domain))

    @abstractmethod
    def _unflipped(self, label: int, t: Floats, origin: float) -> Floats: ...

    def probability(self, label: int, t: Floats, origin: float = 0) -> Floats:
        kept = self._unflipped(label, t, origin)
        if not self.flip:
            return kept
        return (kept - self.flip * kept) + self.flip * self._unflipped(-label, t, origin)

    @property
    def symmetric(self) -> bool:
        return self.offset == 0


@dataclass(frozen=True)
class _Sigmoid(_Parametric):
    strength: float = 1.0
    offset: float = 0.0
    flip: float = 0.0

    @abstractmethod
    def _curve_edges(self, resolution: Resolution) -> Floats: ...

    @property
    def steepness(self) -> float:
        return abs(self.strength)

    def scaled(self, rho: float) -> Self:
        return self.with_parameters(strength=rho * self.strength)

    def edges(self, resolution: Resolution) -> Floats:
        if abs(self.strength) < 1e-3:
            return resolution.numbers([])
        return (self._curve_edges(resolution) - self.offset) / self.strength


@dataclass(frozen=True)
class Logistic(_Sigmoid):
    """P(y = +1 | t) = flip + (1 - 2 flip) expit(offset + strength t).

    Parameters
    ----------
    strength : float
        The signal strength; 0 gives random labels.
    offset : float
        Above 0, +1 is the commoner label.
    flip : float
        The probability that a label is then reversed.

    Examples
    --------
    >>> print(f"{Logistic(strength=2)(0.5):.6f}")
    0.731059
    """

    def _unflipped(self, label: int, t: Floats, origin: float) -> Floats:
        return expit(label * (self.offset + self.strength * origin + self.strength * t))

    def _curve_edges(self, resolution: Resolution) -> Floats:
        # Panels widen with their distance from the poles at +-i pi, until exp(-x) is rounding.
        ends = [2.0, 7.0]
        while ends[-1] < 0.4 * resolution.radius**2:
            ends.append(2.5 * ends[-1])
        return resolution.numbers([-end for end in ends] + ends)


@dataclass(frozen=True)
class Probit(_Sigmoid):
    """P(y = +1 | t) = flip + (1 - 2 flip) Phi(offset + strength t).

    Parameters
    ----------
    strength, offset, flip : float
        As for `Logistic`.

    Examples
    --------
    >>> print(f"{Probit(strength=2)(0.5):.6f}")
    0.841345
    """

    def _unflipped(self, label: int, t: Floats, origin: float) -> Floats:
        return normal_cdf(label * (self.offset + self.strength * origin + self.strength * t))

    def _curve_edges(self, resolution: Resolution) -> Floats:
        return resolution.grid(0.75 * resolution.width, resolution.radius)


@dataclass(frozen=True)
class Sign(_Parametric):
    """The noiseless teacher, y = sign(t + offset), with each label then reversed at random.

    Parameters
    ----------
    offset, flip : float
        As for `Logistic`.

    Examples
    --------
    >>> Sign(offset=1)([-2, 0])
    array([0., 1.])
    """

    offset: float = 0.0
    flip: float = 0.0

    def _unflipped(self, label: int, t: Floats, origin: float) -> Floats:
        score = label * (self.offset + origin + t)
        return (np.zeros_like(score) + (score > 0) + (score >= 0)) / 2 + 0 * score

    def scaled(self, rho: float) -> Self:
        """The link ``g -> self(rho * g)``, for rho > 0."""
        if rho == 0:
            raise InputValueError(
                "a Sign link needs a teacher score that varies, but theta' covariance theta is 0; "
                "for random labels use Logistic(strength=0)"
            )
        return self.with_parameters(offset=self.offset / rho)

    def edges(self, resolution: Resolution) -> Floats:
        """The jump."""
        return resolution.numbers([-self.offset])


@dataclass(frozen=True)
class CustomLink(Link):
    """P(y = +1 | t) = f(t).

    Parameters
    ----------
    f : callable
        With values in [0, 1]; for arrays, or more slowly for single numbers.
    breakpoints : sequence of float
        Kinks and jumps of `f`. They are found without this, unless two lie within 0.0005
        standard deviations of the score, or ``digits=`` is used.

    Examples
    --------
    >>> import numpy as np
    >>> CustomLink(lambda t: np.clip(0.5 + t, 0, 1))([-1, 0.25])
    array([0.  , 0.75])
    """

    f: Callable[[Any], Any]
    breakpoints: Sequence[float] = ()
    _rho: float = field(default=1.0, init=False, repr=False)

    least_shares: ClassVar = 1e-15, 1e-7  # 1 - f cancels

    def __post_init__(self) -> None:
        if not callable(self.f):
            raise InputTypeError(f"f must be a function of the teacher's score, got {self.f!r}")
        breakpoints = real_array("breakpoints", self.breakpoints).ravel().tolist()
        object.__setattr__(self, "breakpoints", tuple(breakpoints))
        self(np.linspace(-FIELD_RADIUS, FIELD_RADIUS, 1001))

    def probability(self, label: int, t: Floats, origin: float = 0) -> Floats:
        """P(y = label | origin + t), for a label of +1 or -1."""
        scores = np.asarray((t + origin) * self._rho)
        values = evaluate(self.f, scores, "the link")
        outside = np.abs(values - 0.5) > 0.5 + 1e-15
        if outside.any():
            value, score = float(values[outside][0]), float(scores[outside][0])
            raise InputValueError(f"the link must lie between 0 and 1, got {value} at {score:.6g}")
        return np.maximum(values if label > 0 else 1 - values, 0)

    def scaled(self, rho: float) -> Self:
        """The link ``g -> self(rho * g)``, for rho >= 0."""
        link = self.with_parameters(_rho=rho * self._rho)
        if float(link._rho) != float(self._rho):
            vars(link).pop("_found_edges", None)
        return link

    def edges(self, resolution: Resolution) -> Floats:
        """The declared breakpoints, and those found by sampling."""
        if not resolution.extended:
            return self._found_edges
        known = [*self.breakpoints, *edge_at_zero(self._found_edges)]
        declared = resolution.numbers(known) / (self._rho or 1)
        return np.append(declared, edges_between(self._found_edges, resolution))

    @cached_property
    def _found_edges(self) -> Floats:
        in_doubles = self.with_parameters(_rho=float(self._rho))
        return smooth_panels(
            in_doubles,
            -FIELD_RADIUS,
            FIELD_RADIUS,
            name="the link",
            breakpoints=np.divide(self.breakpoints, in_doubles._rho or 1),
            weight=root_normal_weight,
        )[1:-1]


def checked_link(link: object) -> Link:
    """Return `link` if it is one."""
    if not isinstance(link, Link):
        raise InputTypeError(
            f"link must be a Logistic(), Probit(), Sign() or CustomLink(f), got {link!r}"
        )
    return link
