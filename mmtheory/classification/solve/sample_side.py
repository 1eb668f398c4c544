"""Join a score law to a loss: the moments of the residual over both classes."""

import operator
from typing import Any, NamedTuple

import numpy as np

from mmtheory.classification.scores import Samples
from mmtheory.classification.solve.equations import Moments
from mmtheory.laws.losses import Loss
from mmtheory.laws.losses.moments import POOLED, ClassMoments, Score
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.special import normal_cdf


class Classifier(NamedTuple):
    """A classifier whose score is ``anchor + sigma (beta + v (G - pivot) + Z)``, and its step V.

    The anchor is the intercept of the best classifier that ignores the features. Measured from
    there, beta keeps its digits as sigma vanishes.
    """

    anchor: Any
    beta: Any
    v: Any
    sigma: Any
    step: Any

    def intercept(self, samples: Samples) -> Any:
        """The score where G and Z are 0."""
        return self.anchor + self.sigma * (self.beta - self.v * samples.summary.pivot)

    def on(self, label: int) -> Score:
        """The law of the margin on a class. Classes are pooled only if anchor and beta are 0."""
        if label == POOLED:
            return Score(self.anchor, self.beta, self.v, self.sigma, self.step)
        return Score(label * self.anchor, label * self.beta, self.v, self.sigma, self.step)


class MomentSlopes(NamedTuple):
    """The slopes of the moments in each field of a `Classifier`."""

    beta: Moments
    v: Moments
    log_sigma: Moments
    log_step: Moments


def anchor(samples: Samples, loss: Loss) -> Any:
    """The intercept of the best classifier that ignores the features, or the one that is held."""
    if samples.solves_intercept:
        return loss.best_constant(*samples.summary.shares)
    return samples.held_intercept


def moments(samples: Samples, loss: Loss, classifier: Classifier) -> tuple[Moments, MomentSlopes]:
    """The moments of the residual, and their slopes."""
    by_class = [loss.moments(law, classifier.on(law.label)) for law in samples.classes]
    if len(by_class) == 1:
        ((value, slopes),) = by_class
        return _pooled(value), MomentSlopes(*map(_pooled, slopes))
    (plus, plus_slopes), (minus, minus_slopes) = by_class
    # A class's shift is Y beta, so the negative class's slopes in beta change sign.
    in_beta = _both(plus_slopes.shift, ClassMoments(*map(operator.neg, minus_slopes.shift)))
    in_others = map(_both, plus_slopes[1:], minus_slopes[1:])
    return _both(plus, minus), MomentSlopes(in_beta, *in_others)


def _both(plus: ClassMoments, minus: ClassMoments) -> Moments:
    mean, m1, m2, m0 = map(operator.add, plus, minus)
    return Moments(plus.mean - minus.mean, m1, m2, m0, mean)


def _pooled(both: ClassMoments) -> Moments:
    return Moments(0.0, both.m1, both.m2, both.m0, both.mean)


def test_error(samples: Samples, classifier: Classifier) -> Floats:
    """The share of fresh samples with a negative margin."""
    return _share_below(samples, classifier, [0.0] * len(samples.classes))


def train_error(samples: Samples, loss: Loss, classifier: Classifier) -> Floats:
    """The share of training samples whose fitted margin is negative."""
    levels = [loss.inverse_prox(law.label, 0.0, classifier.step) for law in samples.classes]
    return _share_below(samples, classifier, levels)


def train_loss(samples: Samples, loss: Loss, classifier: Classifier) -> Floats:
    """The mean loss of the fitted margins."""
    total: Any = sum(loss.train_loss(law, classifier.on(law.label)) for law in samples.classes)
    return np.asarray(total)


def _share_below(samples: Samples, classifier: Classifier, levels: list[Any]) -> Floats:
    """P(omega < level), with a level for each class."""
    shares = [
        law.expect(lambda a: [normal_cdf(a)], classifier.on(law.label).gap_to(level), classifier.v)
        for law, level in zip(samples.classes, levels, strict=True)
    ]
    share: Floats = np.minimum(sum(table[0, 0] for table in shares), 1)
    return share
