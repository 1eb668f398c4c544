"""What `verify` must know of each kind of model, beyond the answers that it checks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import NamedTuple, TypeAlias

import numpy as np

from mmtheory.classification import IndependentFeatures, Model, RandomFeatures
from mmtheory.laws import MarchenkoPastur
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.errors import InputTypeError
from mmtheory.numerics.quadrature import panel_rule
from mmtheory.numerics.special import normal_pdf
from mmtheory.simulation.distributions import IndependentEntries

SpectralSum: TypeAlias = Callable[[Callable[[Floats], Floats]], float]

_LARGEST_UNIT = 6000  # p is a multiple of one over the least share of a level, or else of this
_SPREAD_TEACHER = 0.05  # the sum of its entries' fourth powers, were it even over 20 features
_CHEAP_INTERCEPT = 0.01  # the share of the squared norm that may go into making an intercept


class Variant(NamedTuple):
    """One way to simulate a model, in which its theory should hold."""

    name: str
    model: Model
    features: str | None


class Traits(ABC):
    """The base of the traits of all models. `traits_of` finds those of a given one."""

    @abstractmethod
    def spectral_sums(self, ratios: Mapping[str, float]) -> tuple[SpectralSum, SpectralSum]:
        """The mean of a function of the eigenvalue, and its sum under the signal weights."""

    @property
    @abstractmethod
    def mean_variance(self) -> float:
        """That of a feature."""

    @abstractmethod
    def critical_p(self, n: int, d: int | None) -> float:
        """The number of features at the threshold."""

    @abstractmethod
    def variants(self, p: int, ratios: Mapping[str, float]) -> list[Variant]:
        """The model with Gaussian features and, where universality applies, with others."""

    @abstractmethod
    def for_threshold(self, n: int, d: int | None, isotropic: Model) -> tuple[Model, float]:
        """The simplest model that has the same threshold, and its critical p."""

    def whole_p(self, least: float) -> int:
        """A number of features, of about `least` or more, that the model can have."""
        return round(least)

    def effective_inputs(self, d: int | None, features: str | None) -> float:
        """The count, other than n and p, that the theory takes to be infinite."""
        return math.inf


@singledispatch
def traits_of(model: Model) -> Traits:
    """Return the traits of a model. Each kind of model registers its own."""
    raise InputTypeError(f"verify cannot draw samples of a {type(model).__name__}")


@dataclass(frozen=True)
class _OfIndependentFeatures(Traits):
    model: IndependentFeatures

    def spectral_sums(self, ratios: Mapping[str, float]) -> tuple[SpectralSum, SpectralSum]:
        eigenvalues, shares, theta = self.model.levels
        weights = eigenvalues * (theta / (self.model.rho or 1)) ** 2
        return lambda f: float(shares @ f(eigenvalues)), lambda f: float(weights @ f(eigenvalues))

    @property
    def mean_variance(self) -> float:
        return float(self.model.levels.shares @ self.model.levels.eigenvalues)

    def critical_p(self, n: int, d: int | None) -> float:
        return n * float(self.model.threshold().p_over_n)

    def variants(self, p: int, ratios: Mapping[str, float]) -> list[Variant]:
        teacher = IndependentEntries.of_model(self.model, p, "gaussian").teacher
        is_spread = np.sum(teacher**4) < _SPREAD_TEACHER  # as universality needs
        names = ["gaussian", "uniform"] if is_spread else ["gaussian"]
        return [Variant(name, self.model, name) for name in names]

    def whole_p(self, least: float) -> int:
        """With a whole number in each level."""
        unit = round(min(1 / self.model.levels.shares.min(), _LARGEST_UNIT))
        return unit * math.ceil(least / unit)

    def for_threshold(self, n: int, d: int | None, isotropic: Model) -> tuple[Model, float]:
        """Only the rank of the covariance matters."""
        eigenvalues, shares, _ = self.model.levels
        return isotropic, self.critical_p(n, d) * float(shares @ (eigenvalues > 0))


@dataclass(frozen=True)
class _OfRandomFeatures(Traits):
    model: RandomFeatures

    def spectral_sums(self, ratios: Mapping[str, float]) -> tuple[SpectralSum, SpectralSum]:
        law = MarchenkoPastur(ratios["p_over_d"])
        _, mu1, mu2 = self.model.activation.coefficients()

        def eigenvalue(m: Floats) -> Floats:
            return mu1**2 * m + mu2**2

        def weight(m: Floats) -> Floats:
            return law.ratio * mu1**2 * m / np.maximum(eigenvalue(m), 1e-300)

        return (
            lambda f: law.expect(lambda m: f(eigenvalue(m))),
            lambda f: law.expect(lambda m: weight(m) * f(eigenvalue(m))),
        )

    @property
    def mean_variance(self) -> float:
        _, mu1, mu2 = self.model.activation.coefficients()
        return mu1**2 + mu2**2

    def critical_p(self, n: int, d: int | None) -> float:
        return n * float(self.model.threshold(n_over_d=n / (d or 1)).p_over_n)

    def variants(self, p: int, ratios: Mapping[str, float]) -> list[Variant]:
        model, note = self.model, ""
        if model.has_intercept and not model.fit_intercept:
            # An intercept b made from the features' mean costs b^2 / (mu0^2 p) of the squared norm.
            fit = model.max_margin(p_over_d=ratios["p_over_d"], n_over_d=ratios["n_over_d"])
            if fit.intercept**2 > _CHEAP_INTERCEPT * model.activation.mu0**2 * p:
                model, note = replace(model, fit_intercept=True), ", intercept fitted"
        return [
            Variant(f"gaussian{note}", model, "gaussian"),
            Variant(f"own features{note}", model, None),
        ]

    def for_threshold(self, n: int, d: int | None, isotropic: Model) -> tuple[Model, float]:
        """There is none simpler."""
        return self.model, self.critical_p(n, d)

    def effective_inputs(self, d: int | None, features: str | None) -> float:
        """The inputs' squared norm varies by sqrt(2/d), and the features' by `growth` times it."""
        growth = 1.0
        if features is None:
            activation = self.model.activation
            g, weights = panel_rule(activation.edges)
            energy = weights * normal_pdf(g) * (activation(g) - activation.mu0) ** 2
            growth = float(np.average(g * g - 1, weights=energy)) / 2
        return (d or math.inf) / max(growth**2, 1)


traits_of.register(IndependentFeatures, _OfIndependentFeatures)
traits_of.register(RandomFeatures, _OfRandomFeatures)
