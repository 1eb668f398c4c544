"""Score laws: the joint law of the label Y and the teacher's field G."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmtheory.laws.link import FIELD_RADIUS, RAREST, Link
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.batch import Batch
from mmtheory.numerics.precision import like
from mmtheory.numerics.quadrature import Resolution, edges_within
from mmtheory.numerics.special import normal_cdf, normal_pdf


class ScoreLaw(Batch, ABC):
    """One law of (Y, G), or a batch of them. A subclass needs `density` and `edges`.

    The equations use nothing of G but that the noise Z in a score is independent of it.
    """

    @abstractmethod
    def density(self, label: int, g: Floats, origin: Any) -> Floats:
        """The density of G at ``origin + g``, jointly with Y = label.

        `origin` is an argument of its own so that, beside a steep link, g can keep its digits.
        """

    @abstractmethod
    def edges(self, with_decisions: bool = False) -> Floats:
        """A sorted row for each law, from one end of G's range to the other.

        Between edges the density is as smooth as a standard normal one. `with_decisions` adds the
        points at which the likelier label changes.
        """

    @property
    def is_immutable(self) -> bool:
        """Whether the law is a hashable value, so that its quadrature rules may be remembered."""
        return False

    @property
    def symmetric(self) -> bool:
        """Whether (-Y, -G) is known to have the same law, so that the best intercept is 0."""
        return False

    @property
    def steepness(self) -> Floats | float:
        """One over the scale on which the density is known to be analytic."""
        return np.inf

    @property
    def rounds_at_the_origin(self) -> bool:
        """Whether `density` adds g to the origin, and so blurs a jump by the origin's rounding."""
        return True

    @property
    def least_shares(self) -> tuple[float, float]:
        """How rare the labels -1 and +1 may be, if an intercept is to keep its digits."""
        return RAREST, RAREST

    def nearest_probit(self, quantile: Floats, correlation: Floats) -> tuple[Floats, Floats]:
        """The nearest probit teacher: the G at which it cuts, and its correlation with G.

        The cut becomes the *pivot*, the origin of G, which keeps a steep classifier's intercept
        from cancelling against its slope. The correlation sets the first guess at that slope. A
        poor answer costs speed, or digits for nearly noiseless labels, and nothing else.

        Parameters
        ----------
        quantile : ndarray
            The normal quantile of P(Y = +1).
        correlation : ndarray
            That of Y and G.
        """
        return 0 * quantile, correlation


@dataclass(frozen=True)
class LinkLaw(ScoreLaw):
    """A standard normal G, and P(Y | G) from a link."""

    link: Link

    per_point = ("link",)

    def density(self, label: int, g: Floats, origin: Any) -> Floats:
        """The density of G at ``origin + g``, jointly with Y = label."""
        return normal_pdf(origin + g) * self.link.scaled(1, origin).probability(label, g)

    def edges(self, with_decisions: bool = False) -> Floats:
        """The link's edges, within the range of a normal G."""
        return _within_normal_range(np.atleast_2d(self.link.edges(with_decisions)))

    @property
    def is_immutable(self) -> bool:
        """Whether the link is a single one that cannot change, in doubles."""
        link = self.link
        return link.is_immutable and all(isinstance(x, float) for x in vars(link).values())

    @property
    def symmetric(self) -> bool:
        """Whether the link is."""
        return self.link.symmetric

    @property
    def steepness(self) -> Floats | float:
        """That of the link."""
        return self.link.steepness

    @property
    def rounds_at_the_origin(self) -> bool:
        """A named link moves the origin into its offset instead."""
        return not self.link.is_immutable

    @property
    def least_shares(self) -> tuple[float, float]:
        """Those of the link."""
        return self.link.least_shares

    def nearest_probit(self, quantile: Floats, correlation: Floats) -> tuple[Floats, Floats]:
        """The cut that gives the labels their shares, and Pearson's biserial correlation."""
        tail = normal_cdf(-np.abs(quantile))
        biserial = correlation * np.sqrt(tail * (1 - tail)) / normal_pdf(quantile)
        return np.where(correlation >= 0, -quantile, quantile), np.clip(biserial, -1, 1)


@dataclass(frozen=True, eq=False)
class RandomLabels(ScoreLaw):
    """Labels that are independent of a standard normal G, as they are to features blind to it."""

    positive_share: Floats
    negative_share: Floats
    balanced: bool
    least: tuple[float, float]

    per_point = ("positive_share", "negative_share")

    def density(self, label: int, g: Floats, origin: Any) -> Floats:
        """The density of G at ``origin + g``, jointly with Y = label."""
        return normal_pdf(origin + g) * (self.positive_share if label > 0 else self.negative_share)

    def edges(self, with_decisions: bool = False) -> Floats:
        """Just the range of G."""
        return _within_normal_range(0 * self.positive_share[:, None])

    @property
    def symmetric(self) -> bool:
        """Whether the shares are known to be equal."""
        return self.balanced

    @property
    def steepness(self) -> float:
        """The density has no feature but that of G."""
        return 0.0

    @property
    def least_shares(self) -> tuple[float, float]:
        """Those of the law that the shares were computed from."""
        return self.least


def _within_normal_range(edges: Floats) -> Floats:
    radius = FIELD_RADIUS - Resolution().radius + Resolution.of(edges).radius
    ends = like(edges, np.full(len(edges), radius))
    return edges_within(edges, -ends, ends)
