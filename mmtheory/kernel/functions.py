"""The kernel function h and the target, as users give them."""

import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike

from mmtheory.kernel.harmonics import MAX_DEGREE, Space
from mmtheory.laws import Activation, activations
from mmtheory.numerics.adaptive import Function
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import one_of, real_array
from mmtheory.numerics.errors import InputValueError
from mmtheory.numerics.functions import evaluate

FunctionLike: TypeAlias = str | Callable[[Any], Any] | ArrayLike

NAMES: dict[str, Function] = {
    "exponential": lambda t: np.exp(t - 1),
    "relu": lambda t: (np.sqrt((1 - t) * (1 + t)) + t * np.arccos(-t)) / np.pi,
    "relu_ntk": lambda t: (np.sqrt((1 - t) * (1 + t)) / 2 + t * np.arccos(-t)) / np.pi,
}
_EXPONENTIAL_SERIES = tuple(1 / math.factorial(j) / math.e for j in range(170))  # to underflow
_MAX_TERMS = 2000


def _numbers(name: str, given: Any, domain: Any, longest: int) -> tuple[float, ...]:
    values = real_array(name, given, domain)
    if values.ndim != 1 or not 1 <= values.size <= longest:
        raise InputValueError(
            f"{name} must be a name, a function or a list of 1 to {longest:,} numbers from "
            f"degree 0; got {reprlib.repr(given)}"
        )
    return tuple(values.tolist())


@dataclass(frozen=True)
class KernelFunction:
    """h on [-1, 1], given by a name, a callable or its power series."""

    given: str | Function | tuple[float, ...]

    @classmethod
    def parse(cls, h: FunctionLike) -> "KernelFunction":
        """Check a user's `h`."""
        if isinstance(h, str):
            return cls(one_of("h", h, NAMES))
        return cls(h if callable(h) else _numbers("h", h, "finite", _MAX_TERMS))

    @property
    def series(self) -> tuple[float, ...] | None:
        """The power series from t^0, if it is known and short."""
        if self.given == "exponential":
            return _EXPONENTIAL_SERIES
        return self.given if isinstance(self.given, tuple) else None

    def __call__(self, t: Floats) -> Floats:
        """Evaluate h at inner products that rounding may have put just outside [-1, 1]."""
        t = np.clip(t, -1, 1)
        if isinstance(self.given, str):
            return NAMES[self.given](t)
        if isinstance(self.given, tuple):
            return np.asarray(polynomial.polyval(t, self.given))
        return evaluate(self.given, t, "h")


@dataclass(frozen=True)
class Target:
    """The function to learn, given by its energy at each degree or as one of a coordinate."""

    given: Activation | tuple[float, ...]

    @classmethod
    def parse(cls, target: FunctionLike) -> "Target":
        """Check a user's `target`."""
        if isinstance(target, str):
            return cls(Activation(one_of("target", target, activations.NAMES)))
        if callable(target):
            return cls(Activation(target))
        return cls(_numbers("target", target, "non-negative", MAX_DEGREE + 1))

    def energies(self, space: Space, count: int) -> tuple[Floats, float]:
        """Return the energy at each of the first `count` degrees, and that above them."""
        if isinstance(self.given, tuple):
            return np.pad(self.given, (0, count))[:count], math.fsum(self.given[count:])
        scale = math.sqrt(space.d)
        t, weights = space.rule(count, kinks=self.given.edges / scale)
        values = self.given(scale * t)
        energy = (space.polynomials(t, count) @ (weights * values)) ** 2
        total = weights @ values**2
        # Rounding must not pass for energy, which an interpolation threshold would amplify.
        energy[energy < 1e-27 * total] = 0
        above = float(total - energy.sum())
        return energy, above if above > 1e-14 * total else 0.0
