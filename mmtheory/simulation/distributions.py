"""The models at a finite size: draw features, and measure a classifier. No theory is solved."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, singledispatch
from typing import NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from mmtheory.classification import IndependentFeatures, Model, RandomFeatures
from mmtheory.laws import Activation, Link
from mmtheory.numerics.arrays import Floats, chunks
from mmtheory.numerics.checks import one_of, real_array
from mmtheory.numerics.errors import InputTypeError, InputValueError
from mmtheory.numerics.quadrature import panel_rule
from mmtheory.simulation.allocation import allocate, require_faithful

Sampler: TypeAlias = Callable[[np.random.Generator, tuple[int, int]], ArrayLike]
Features: TypeAlias = str | Sampler | None

ENTRIES: dict[str, Sampler] = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "rademacher": lambda rng, shape: 2.0 * rng.integers(2, size=shape, dtype=bool) - 1,
    "uniform": lambda rng, shape: rng.uniform(-math.sqrt(3), math.sqrt(3), shape),
}
_CALL = "features(rng, shape)"
_MISFIT = 0.02  # in a sampler's mean or variance; nine standard errors of the mean that is checked
_MOST_UNCERTAIN = 0.3  # however heavy the tails, a variance that is further off is a mistake
TEST_CHUNK = 1 << 18  # the entries of fresh features that are held at once


class Overlaps(NamedTuple):
    """The law of a score ``x @ coef`` for Gaussian features; G is the teacher's field."""

    mean: float
    slope: float  # its covariance with G
    pi1: float  # its covariance with the teacher's score
    pi2: float  # its variance


class Distribution(ABC):
    """A law of features and labels; `link` gives P(y = +1 | G)."""

    link: Link
    link_edges: Floats  # the link is smooth between these values of G
    gaussian: bool

    @abstractmethod
    def features(self, rng: np.random.Generator, n: int) -> tuple[Floats, Floats]:
        """Draw n rows of features, and the field G of each."""

    @abstractmethod
    def overlaps(self, coef: Floats) -> Overlaps:
        """Measure a classifier against the covariance and the teacher."""

    def sample(self, rng: np.random.Generator, n: int) -> tuple[Floats, Floats]:
        """Draw n rows of features, and their labels of -1 and +1."""
        X, field = self.features(rng, n)
        return X, np.where(rng.random(n) < self.link(field), 1.0, -1.0)

    def sampled_error(
        self, coef: Floats, intercept: float, rng: np.random.Generator, size: int
    ) -> float:
        """Average the probability of the wrong label over fresh samples."""
        total = 0.0
        for rows in chunks(size, coef.size, TEST_CHUNK):
            X, field = self.features(rng, len(range(size)[rows]))
            total += np.sum(0.5 + np.sign(X @ coef + intercept) * (0.5 - self.link(field)))
        return total / size

    def gaussian_error(self, overlaps: Overlaps, intercept: float) -> float:
        """Integrate the probability of the wrong label, for Gaussian features."""
        slope, shift = overlaps.slope, overlaps.mean + intercept
        # Given G, the score is normal with this deviation, which is kept above 0 to divide by.
        noise = math.sqrt(max(overlaps.pi2 - slope**2, 1e-30 * overlaps.pi2, 1e-200))
        # The predicted label changes within a few deviations of where the mean score is 0.
        boundary: ArrayLike = (noise * np.arange(-9, 10, 3) - shift) / slope if slope else []
        edges = np.concatenate([np.arange(-10, 11, 2), self.link_edges, boundary])
        g, weights = panel_rule(np.unique(np.clip(edges, -10, 10)))
        score = (slope * g + shift) / noise
        wrong = sum(self.link.probability(y, g) * ndtr(-y * score) for y in (1, -1))
        return float(np.average(wrong, weights=weights * np.exp(-g * g / 2)))


class Source(Protocol):
    """What the trials of a model share."""

    @property
    def link(self) -> Link:
        """P(y = +1 | G)."""

    def for_trial(self, rng: np.random.Generator) -> Distribution:
        """Draw whatever is random in the model itself, and return the resulting law."""


@singledispatch
def source_of(
    model: Model, p: int, d: int, features: Features, is_new: bool
) -> tuple[Source, Features]:
    """Return a model's source of p features, and `features` with its default filled in.

    Each kind of model registers its own. A run that is not new may have been begun with a p that
    is now refused, and its trials stay within reach.
    """
    raise InputTypeError(f"a {type(model).__name__} cannot be sampled: it has no features to draw")


@source_of.register
def _independent_source(
    model: IndependentFeatures, p: int, d: int, features: Features, is_new: bool
) -> tuple[Source, Features]:
    if is_new:
        require_faithful(model, p)
    features = "gaussian" if features is None else features
    return IndependentEntries.of_model(model, p, features), features


@source_of.register
def _random_features_source(
    model: RandomFeatures, p: int, d: int, features: Features, is_new: bool
) -> tuple[Source, Features]:
    if features not in (None, "gaussian"):
        raise InputValueError(
            f'for random features, features must be None or "gaussian", got {features!r}'
        )
    return RandomLayers.of_model(model, p, d, features == "gaussian"), features


@dataclass(frozen=True, eq=False)
class IndependentEntries(Distribution):
    """Independent entries in the eigenbasis of the covariance."""

    link: Link
    link_edges: Floats
    gaussian: bool
    entries: Sampler
    scales: Floats  # the features' standard deviations
    teacher: Floats  # G = entries @ teacher
    rho: float

    @classmethod
    def of_model(cls, model: IndependentFeatures, p: int, features: str | Sampler) -> Self:
        """Share p features among the model's levels, and each level's signal among its features."""
        if callable(features):
            entries = _checked_sampler(features)
        else:
            entries = ENTRIES[one_of("features", features, ENTRIES)]
        eigenvalues, theta, signal, counts, recipient = allocate(model, p)
        level = np.repeat(np.arange(counts.size), counts)  # of each feature
        signal_per_feature = np.bincount(recipient, signal)[level] / counts[level]
        teacher = np.copysign(np.sqrt(signal_per_feature), theta[level])
        link, gaussian = model.field_link(), entries is ENTRIES["gaussian"]
        scales = np.sqrt(eigenvalues[level])
        return cls(link, link.edges(), gaussian, entries, scales, teacher, model.rho)

    def for_trial(self, rng: np.random.Generator) -> Self:
        """Return this distribution, which is the same in every trial."""
        return self

    def features(self, rng: np.random.Generator, n: int) -> tuple[Floats, Floats]:
        """Draw n rows of features, and the field G of each."""
        entries = np.asarray(self.entries(rng, (n, self.scales.size)))
        return entries * self.scales, entries @ self.teacher

    def overlaps(self, coef: Floats) -> Overlaps:
        """Measure a classifier against the covariance and the teacher."""
        white = self.scales * coef
        slope = float(white @ self.teacher)
        return Overlaps(0.0, slope, self.rho * slope, float(white @ white))


@dataclass(frozen=True, eq=False)
class RandomLayers:
    """What the trials of a random-features model share; each draws weights of its own.

    The activation's coefficients are integrals, so they are taken once and kept here.
    """

    link: Link
    link_edges: Floats
    gaussian: bool
    activation: Activation
    mu0: float
    mu1: float
    mu2: float
    mean: float  # of a feature
    p: int
    d: int

    @classmethod
    def of_model(cls, model: RandomFeatures, p: int, d: int, gaussian: bool) -> Self:
        """Describe p features of d inputs or, if `gaussian`, their Gaussian equivalent."""
        link, activation = model.field_link(), model.activation
        mu0, mu1, mu2 = activation.coefficients()
        mean = 0.0 if model.center else mu0
        return cls(link, link.edges(), gaussian, activation, mu0, mu1, mu2, mean, p, d)

    def for_trial(self, rng: np.random.Generator) -> Distribution:
        """Draw weights with rows of norm 1, and return the distribution that they give."""
        weights = rng.standard_normal((self.p, self.d))
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        return OneLayer(self, weights)


class OneLayer(Distribution):
    """One draw of the weights W. The teacher is the first input: the law of W has no direction."""

    def __init__(self, layers: RandomLayers, weights: Floats) -> None:
        self.link, self.link_edges, self.gaussian = layers.link, layers.link_edges, layers.gaussian
        self.layers, self.weights = layers, weights

    def features(self, rng: np.random.Generator, n: int) -> tuple[Floats, Floats]:
        """Draw n rows of features, and the field G of each."""
        inputs = rng.standard_normal((n, self.weights.shape[1]))
        X, layers = inputs @ self.weights.T, self.layers
        if self.gaussian:  # (18) of Montanari, Ruan, Saeed and Sohn
            X = layers.mean + layers.mu1 * X + layers.mu2 * rng.standard_normal(X.shape)
        else:
            X = layers.activation(X) + (layers.mean - layers.mu0)
        return X, inputs[:, 0]

    def overlaps(self, coef: Floats) -> Overlaps:
        """Measure a classifier against the covariance (20) and the teacher (21)."""
        W, mu1, mu2 = self.weights, self.layers.mu1, self.layers.mu2
        p, d = W.shape
        linear = mu1 * (coef @ W)
        # The inverse covariance times W is found from the smaller of the two Gram matrices.
        covariance = mu1**2 * (W.T @ W if d < p else W @ W.T) + mu2**2 * np.eye(min(p, d))
        if d < p:
            teacher = W @ np.linalg.solve(covariance, np.eye(d, 1)[:, 0])
        else:
            teacher = np.linalg.solve(covariance, W[:, 0])
        pi1 = linear[0] / (abs(mu1) * np.linalg.norm(teacher)) if mu1 else 0.0
        pi2 = linear @ linear + mu2**2 * (coef @ coef)
        mean = self.layers.mean * float(coef.sum())
        return Overlaps(mean, float(linear[0]), float(pi1), float(pi2))


def _checked_sampler(sampler: Sampler) -> Sampler:
    """Refuse a sampler that is plainly not of mean 0 and variance 1, and check its every draw."""
    checked, shape = partial(_checked_draw, sampler), (500, 400)
    entries = checked(np.random.default_rng(0), shape)
    if not np.array_equal(entries, checked(np.random.default_rng(0), shape)):
        raise InputValueError(f"{_CALL} must draw from rng alone, or no run could be repeated")
    squares = entries**2
    # Heavy tails make the variance uncertain, so six of its standard errors are allowed too.
    allowed = _MISFIT + min(6 * squares.std() / math.sqrt(squares.size), _MOST_UNCERTAIN)
    if abs(entries.mean()) > _MISFIT or abs(squares.mean() - 1) > allowed:
        raise InputValueError(
            f"{_CALL} must give entries of mean 0 and variance 1, got mean {entries.mean():.3g} "
            f"and variance {entries.var():.3g}; the model's covariance scales them"
        )
    return checked


def _checked_draw(sampler: Sampler, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
    try:
        drawn = sampler(rng, shape)
    except TypeError as error:
        raise InputTypeError(f"a sampler is called as {_CALL}, which failed: {error}") from error
    entries = real_array(_CALL, drawn)
    if entries.shape != shape:
        raise InputValueError(f"{_CALL} must return that shape, got {entries.shape} for {shape}")
    return entries
