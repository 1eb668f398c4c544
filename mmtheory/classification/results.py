"""The results of the classification theory. Fields share one shape, or are scalars."""

from dataclasses import dataclass
from typing import ClassVar

from mmtheory.numerics.arrays import Bools, Floats
from mmtheory.numerics.records import Record


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _AtRatios(Record):
    p_over_d: Floats | None = None
    n_over_d: Floats | None = None
    p_over_n: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Threshold(_AtRatios):
    """Where the data become separable.

    Attributes
    ----------
    p_over_n, p_over_d, n_over_d
        The ratios on the boundary; the last two are None for independent features.
    """

    inputs: ClassVar = ("n_over_d",)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MaxMargin(_AtRatios):
    """The max-margin classifier, of norm 1. Where it does not exist, fields but `margin` are NaN.

    Attributes
    ----------
    separable : bool
    margin
        0 where the data are not separable.
    test_error, support_fraction
        The shares of fresh samples that are misclassified, and of training samples on the margin.
    pi1, pi2
        The limits of <theta, theta*> and |theta|^2 in the inner product of the covariance.
    c1, c2, s
        The solution of system (212) at this margin.
    intercept
        With what an activation's mean adds to every score.
    """

    inputs: ClassVar = ("p_over_d", "n_over_d", "p_over_n")
    separable: Bools
    margin: Floats
    test_error: Floats
    support_fraction: Floats
    pi1: Floats
    pi2: Floats
    c1: Floats
    c2: Floats
    s: Floats
    intercept: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FixedPoint(_AtRatios):
    """System (212) at a given kappa; NaN where the data are not separable at any margin.

    Attributes
    ----------
    c1, c2, s, intercept
        Its solution.
    infeasibility
        T of (213): negative below the maximum margin, and positive above.
    surrogate_loss
        The limit of (40), the least mean of ``(kappa - y score)_+^2`` at norm 1.
    """

    inputs: ClassVar = ("kappa", "p_over_d", "n_over_d", "p_over_n")
    kappa: Floats
    separable: Bools
    c1: Floats
    c2: Floats
    s: Floats
    intercept: Floats
    infeasibility: Floats
    surrogate_loss: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WideLimit(Record):
    """The max-margin classifier of random features at infinite width.

    Attributes
    ----------
    normalized_margin
        The limit of margin / sqrt(p/d).
    separable, test_error, support_fraction
        As for `MaxMargin`.
    """

    inputs: ClassVar = ("n_over_d",)
    n_over_d: Floats
    separable: Bools
    normalized_margin: Floats
    test_error: Floats
    support_fraction: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Width(Record):
    """Answers of `width_for`, beside their questions."""

    inputs: ClassVar = ("n_over_d", "test_error", "margin_fraction")
    n_over_d: Floats
    test_error: Floats | None = None
    margin_fraction: Floats | None = None
    p_over_d: Floats
    p_over_n: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Erm(_AtRatios):
    """The minimiser of the mean loss plus ``ridge |theta|^2 / 2``; NaN unless it `exists`.

    Attributes
    ----------
    exists : bool
        Whether the training scores have a unique finite minimiser.
    test_error, train_error, train_loss
        The loss excludes the penalty.
    norm, intercept, pi1, pi2
        The least |theta| that gives those scores, and the rest as for `MaxMargin`.
    inflation, noise_sd, lrt_scale
        For the logistic loss at ridge 0, else NaN; None for other losses. These are alpha, sigma
        and the factor on the chi-square law of the likelihood-ratio statistic, of Sur and Candes.
    """

    inputs: ClassVar = ("p_over_d", "n_over_d", "p_over_n", "ridge")
    ridge: Floats
    exists: Bools
    test_error: Floats
    train_loss: Floats
    train_error: Floats
    norm: Floats
    intercept: Floats
    pi1: Floats
    pi2: Floats
    inflation: Floats | None = None
    noise_sd: Floats | None = None
    lrt_scale: Floats | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BenignOverfitting(Record):
    """The rates B_n and V_n of (30), beside the exact excess error that they bound.

    Attributes
    ----------
    cut
        Eigenvalues above it count as learned.
    bias_bound, variance_bound
        Their sum bounds the excess error up to an unknown constant.
    excess_error
        The max-margin test error less the Bayes error; NaN where the data are not separable.
    """

    inputs: ClassVar = ("n", "cut")
    n: Floats
    cut: Floats
    bias_bound: Floats
    variance_bound: Floats
    excess_error: Floats
