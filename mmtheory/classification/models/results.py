"""The results of the classification theory. Fields share one shape, or are scalars."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

from mmtheory.laws.link import Link
from mmtheory.laws.losses import Loss, LossName
from mmtheory.numerics.arrays import Bools, Floats
from mmtheory.numerics.errors import InputValueError
from mmtheory.numerics.grid import Grid
from mmtheory.numerics.records import Record, shaped

if TYPE_CHECKING:
    from mmtheory.classification.models.base import Model

# A field that is None for some models or losses. The caller knows which; a type checker does not.
FloatsOrNone: TypeAlias = Floats | Any


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SweptRecord(Record):
    """A result whose first columns are those parameters of its link that are arrays."""

    link_parameters: Mapping[str, Floats] = field(repr=False)

    @classmethod
    def of_link(cls, link: Link, grid: Grid, /, **columns: Any) -> Self:
        """As `from_columns`, for a grid that includes the parameters of `link`."""
        parameters = {name: shaped(grid[name], grid.shape) for name in link.varying()}
        return cls.from_columns(grid, link_parameters=parameters, **columns)

    def input_names(self) -> tuple[str, ...]:
        """Return the names of the columns that were given, likeliest x axis first."""
        return (*super().input_names(), *self.link_parameters)

    def _present(self) -> dict[str, Any]:
        return {**self.link_parameters, **super()._present()}

    if not TYPE_CHECKING:  # a checker would take any misspelt field for a parameter

        def __getattr__(self, name: str) -> Any:
            if name in (parameters := vars(self).get("link_parameters", {})):
                return parameters[name]
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _OfModel(SweptRecord):
    model: Model = field(repr=False)

    @classmethod
    def of_model(cls, model: Model, grid: Grid, columns: Mapping[str, Any]) -> Self:
        """The result that has those of `columns` which are its fields."""
        own = {name: x for name, x in columns.items() if name in cls.__dataclass_fields__}
        return cls.of_link(model.link, grid, model=model, **own)

    def _caption(self) -> str:
        return f"{type(self).__name__} of {self.model!r}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _AtRatios(_OfModel):
    p_over_d: FloatsOrNone = None
    n_over_d: FloatsOrNone = None
    p_over_n: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Threshold(_AtRatios):
    """Where the data become separable.

    Attributes
    ----------
    p_over_n, p_over_d, n_over_d
        The ratios on the boundary; the last two are None except for random features.
    model : Model

    Examples
    --------
    >>> import mmtheory as mm
    >>> print(mm.IndependentFeatures(mm.Logistic(strength=[0, 2])).threshold().p_over_n)
    [0.5        0.34493013]
    """

    inputs: ClassVar = ("n_over_d",)

    def input_names(self) -> tuple[str, ...]:
        """Return the columns that were given. One link's boundary is always drawn against n/d."""
        if self.link_parameters and "p_over_d" in self._arguments:
            return ("p_over_d", *self.link_parameters)
        return super().input_names()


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
    m, sigma
        A fresh sample's score is ``m G + sigma Z + intercept``. They are `extra` columns.
    model : Model

    Examples
    --------
    >>> import mmtheory as mm
    >>> fit = mm.IndependentFeatures(mm.Logistic(strength=2)).max_margin(p_over_n=1)
    >>> print(f"{fit.margin:.4f} {fit.m:.4f} {fit.sigma:.4f}")
    0.6226 0.4625 0.8866
    """

    inputs: ClassVar = ("p_over_d", "n_over_d", "p_over_n")
    extra_fields: ClassVar = ("m", "sigma")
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
    m: Floats = field(repr=False)
    sigma: Floats = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FixedPoint(_AtRatios):
    """System (212) at a given kappa, which is defined only where the data are `separable`.

    Attributes
    ----------
    c1, c2, s, intercept
        Its solution; NaN below the threshold.
    infeasibility
        T of (213): negative below the maximum margin, and positive above. NaN below the threshold.
    surrogate_loss
        The limit of (40), the least mean of ``(kappa - y score)_+^2`` at norm 1 or less. It exists
        on both sides of the threshold.
    model : Model

    Examples
    --------
    >>> import mmtheory as mm
    >>> model = mm.IndependentFeatures(mm.Logistic(strength=2))
    >>> print(model.fixed_point(kappa=[0.5, 1], p_over_n=0.2).surrogate_loss)
    [0.11267566 0.45368609]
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
class WideLimit(_OfModel):
    """The max-margin classifier of random features at infinite width.

    Attributes
    ----------
    normalized_margin
        The limit of margin / sqrt(p/d).
    separable, test_error, support_fraction, model
        As for `MaxMargin`.

    Examples
    --------
    >>> import mmtheory as mm
    >>> limit = mm.RandomFeatures(mm.Logistic(strength=4), "tanh").wide_limit(n_over_d=2)
    >>> print(f"{limit.support_fraction:.4f}")
    0.5528
    """

    inputs: ClassVar = ("n_over_d",)
    n_over_d: Floats
    separable: Bools
    normalized_margin: Floats
    test_error: Floats
    support_fraction: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Width(_OfModel):
    """Answers of `width_for`, beside their questions."""

    inputs: ClassVar = ("n_over_d", "test_error", "margin_fraction")
    n_over_d: Floats
    test_error: FloatsOrNone = None
    margin_fraction: FloatsOrNone = None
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
    norm, intercept, pi1, pi2, m, sigma
        The least |theta| that gives those scores, and the rest as for `MaxMargin`.
    inflation, noise_sd, lrt_scale
        For the logistic loss at ridge 0, else NaN; None for other losses. These are alpha, sigma
        and the factor on the chi-square law of the likelihood-ratio statistic, of Sur and Candes.
    model : Model
    loss : str or Loss
        As given.

    Examples
    --------
    >>> import mmtheory as mm
    >>> fit = mm.IndependentFeatures(mm.Sign()).erm(loss="square", ridge=0, p_over_n=0.5)
    >>> print(fit.loss, f"{fit.norm:.4f}")
    square 1.0000
    """

    inputs: ClassVar = ("p_over_d", "n_over_d", "p_over_n", "ridge")
    extra_fields: ClassVar = ("m", "sigma")
    loss: LossName | Loss = field(repr=False)
    ridge: Floats
    exists: Bools
    test_error: Floats
    train_loss: Floats
    train_error: Floats
    norm: Floats
    intercept: Floats
    pi1: Floats
    pi2: Floats
    inflation: FloatsOrNone = None
    noise_sd: FloatsOrNone = None
    lrt_scale: FloatsOrNone = None
    m: Floats = field(repr=False)
    sigma: Floats = field(repr=False)

    def _caption(self) -> str:
        return f"{super()._caption()} with the loss {self.loss!r}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BenignOverfitting(_OfModel):
    """The rates B_n and V_n of (30), beside the exact excess error that they bound.

    Attributes
    ----------
    cut
        Eigenvalues above it count as learned.
    bias_bound, variance_bound
        Their sum bounds the excess error up to an unknown constant.
    excess_error
        The max-margin test error less the Bayes error; NaN where the data are not separable.
    model : Model

    Examples
    --------
    >>> import mmtheory as mm
    >>> model = mm.IndependentFeatures(mm.Logistic(4), [1] + [1e-3] * 1000, [1] + [0] * 1000)
    >>> print(model.benign_overfitting(n=100).cut)
    0.001
    """

    inputs: ClassVar = ("n", "cut")
    n: Floats
    cut: Floats
    bias_bound: Floats
    variance_bound: Floats
    excess_error: Floats


def column_names() -> set[str]:
    """The fields of all the results of a model."""
    kinds = (MaxMargin, FixedPoint, WideLimit, Width, Erm, BenignOverfitting)
    return {field.name for kind in kinds for field in fields(kind)}


def require_free_names(link: Link, taken: Collection[str]) -> None:
    """A link's array becomes a column under its own name, so nothing else may have that name."""
    if clashes := [name for name in link.varying() if name in taken]:
        raise InputValueError(
            f"the link's parameter {clashes[0]} has the name of an argument or a result; "
            "rename it to sweep it"
        )
