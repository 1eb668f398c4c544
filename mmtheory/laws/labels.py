"""The joint law of the teacher field G and the label Y."""

import copy
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.special import ndtri

from mmtheory.laws.links import CustomLink, Link, Logistic
from mmtheory.laws.sides import Side
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.errors import InputValueError
from mmtheory.numerics.quadrature import DOUBLE, Resolution
from mmtheory.numerics.special import log, normal_cdf, normal_pdf

_WORTH_COMPRESSING = 400  # points


class Labels:
    """The law of (G, Y) under a link, for a classifier with or without an intercept.

    Attributes
    ----------
    sides : list of Side
        One for each label if the intercept is an unknown; otherwise one for both.
    pivot : float
        Where a threshold on G would split the labels in their true shares. Measuring G from there
        keeps a steep classifier's intercept from cancelling against its slope.
    positive_share : float
        P(Y = +1); 1/2 if the intercept is not an unknown.
    quantile : float
        The normal quantile of that share.
    signal : float
        E[Y G].
    correlation : float
        Between -1 and 1: that of G with the score of a probit teacher with the same E[Y], E[YG].
    noiseless : bool
        Whether a classifier that knew G would make no error.
    """

    def __init__(self, link: Link, intercept: bool, resolution: Resolution = DOUBLE) -> None:
        self.resolution = resolution
        self.link, self.intercept = link, intercept
        self.pivot, self.positive_share, self.quantile = 0.0, 0.5, 0.0
        if intercept and not link.symmetric:
            plus, minus = (Side(link, label, 0.0, 0.0, resolution).moments for label in (1, -1))
            rarity = float(min(plus[0], minus[0]))
            for name, (share, *_), least in zip(
                ("+1", "-1"), (plus, minus), link.least_shares, strict=True
            ):
                if share < least:
                    raise InputValueError(
                        f"with an intercept, a {type(link).__name__} link must give the label "
                        f"{name} a probability of at least {least:g}, got {float(share):.3g}"
                    )
            self.positive_share = plus[0]
            self.quantile = float(ndtri(rarity)) * (-1 if plus[0] > minus[0] else 1)
            signal = float(plus[1] + minus[1])
            self.pivot = -self.quantile * (1 if signal >= 0 else -1)
            self.sides = [Side(link, label, self.pivot, rarity, resolution) for label in (1, -1)]
        else:
            self.sides = [Side(link, 0, 0.0, 1.0, resolution)]
            signal = float(self.sides[0].moments[1])
        self.signal = signal
        self.correlation = np.clip(signal / (2 * normal_pdf(self.quantile)), -1, 1)
        rules = [side.rules[0] for side in self.sides]
        wrong = sum(rule.weights[0, signal * rule.nodes <= 0].sum() for rule in rules)
        self.noiseless = bool(wrong < 1e-14 * self.sides[0].rarity)

    @property
    def imbalance(self) -> float:
        """E Y; 0 if the intercept is not an unknown."""
        return 2 * self.positive_share - 1

    @property
    def first_unknown(self) -> int:
        """0 if the intercept, the first unknown of every system, must be solved for; else 1."""
        return 2 - len(self.sides)

    def shuffled(self) -> "Labels":
        """Labels in the same shares, but independent of G."""
        masses = [side.moments[0] for side in self.sides]
        link = Logistic(0).with_parameters(offset=log(masses[0] / masses[-1]))
        return labels_of(link, self.intercept, self.resolution)

    def for_batch(self, size: int) -> Self:
        """The law in the form that is quickest for `size` points."""
        return (
            self.compressed if size >= _WORTH_COMPRESSING and not self.resolution.extended else self
        )

    @cached_property
    def compressed(self) -> Self:
        """The same law, faster for large batches and good to about 1e-14 instead of rounding."""
        labels = copy.copy(self)
        labels.sides = [side.compressed() for side in self.sides]
        return labels

    def share_below(self, level: Floats, beta: Floats, v: Floats) -> Floats:
        """``P(Y beta + v tau + Z < level)``, for a standard normal Z."""
        shares = [
            side.expect(lambda a: [normal_cdf(a)], level - side.label * beta, v)[0, 0]
            for side in self.sides
        ]
        share: Floats = np.minimum(sum(shares), 1)
        return share


_remembered = lru_cache(maxsize=64)(Labels)


def labels_of(link: Link, intercept: bool, resolution: Resolution = DOUBLE) -> Labels:
    """`Labels`, shared between equal links. A user's function may have changed, and is not."""
    fresh = isinstance(link, CustomLink) or resolution.extended
    return (Labels if fresh else _remembered)(link, intercept, resolution)
