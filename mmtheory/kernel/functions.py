"""The kernel function h and the target, as users give them."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike

from mmtheory.kernel.harmonics import MAX_DEGREE, Space
from mmtheory.laws import Activation, activations
from mmtheory.numerics.adaptive import Function
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import Domain, one_of, real_array
from mmtheory.numerics.errors import InputTypeError, InputValueError
from mmtheory.numerics.functions import evaluate, require_elementwise
from mmtheory.numerics.memory import require_memory
from mmtheory.numerics.quadrature import panel_rule

FunctionLike: TypeAlias = str | Callable[[Any], Any] | ArrayLike

NAMES: dict[str, Function] = {
    "exponential": lambda t: np.exp(t - 1),
    "relu": lambda t: (np.sqrt((1 - t) * (1 + t)) + t * np.arccos(-t)) / np.pi,
    "relu_ntk": lambda t: (np.sqrt((1 - t) * (1 + t)) / 2 + t * np.arccos(-t)) / np.pi,
}
_EXPONENTIAL_SERIES = tuple(1 / math.factorial(j) / math.e for j in range(170))  # to underflow
_MAX_TERMS = 2000
_SNAPSHOT_POINTS = np.linspace(-1, 1, 513)  # of h, which is continuous inside if it is a kernel
_BESIDE = 1e-10  # a jump that moves by less changes no digit that is promised
_SNAPSHOT_TOLERANCE = 1e-12  # a pickled spectrum may meet a processor that rounds differently
_ROUNDING = 1e-14  # of a quadrature's sum, relative to the size of its terms


def _numbers(name: str, given: Any, domain: Domain, longest: int) -> tuple[float, ...]:
    values = real_array(name, given, domain)
    if values.ndim != 1 or not 1 <= values.size <= longest:
        raise InputValueError(
            f"{name} must be a name, a function or a list of 1 to {longest:,} numbers from "
            f"degree 0; got {reprlib.repr(given)}"
        )
    return tuple(values.tolist())


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The values that a user's function had when it was given.

    A closure or an object can change afterwards, while a spectrum keeps its old eigenvalues.
    """

    name: str
    points: Floats
    values: Floats

    def require_same(self, function: Function) -> None:
        """Refuse `function` unless it still has these values."""
        now, typical = function(self.points), np.median(np.abs(self.values))
        changed = np.abs(now - self.values) > _SNAPSHOT_TOLERANCE * (np.abs(self.values) + typical)
        if changed.any():
            at = np.argmax(changed)
            raise InputValueError(
                f"{self.name} has changed since this spectrum was built: at {self.points[at]:.6g} "
                f"it gave {self.values[at]}, and now gives {now[at]}. Build the spectrum again"
            )


@dataclass(frozen=True)
class KernelFunction:
    """h on [-1, 1], given by a name, a callable or its power series."""

    given: str | Function | tuple[float, ...]
    snapshot: Snapshot | None = field(default=None, repr=False, compare=False)

    @classmethod
    def parse(cls, h: FunctionLike) -> KernelFunction:
        """Check a user's `h`."""
        if isinstance(h, str):
            return cls(one_of("h", h, NAMES))
        # Some sympy objects can be called, but would take minutes to integrate.
        if activations.is_expression(h):
            raise InputTypeError(
                f"h cannot be the sympy object {h}; give sympy.lambdify(symbol, expression), or "
                "the power series"
            )
        if callable(h):
            require_elementwise(h, -1, 1, "h")
            values = evaluate(h, _SNAPSHOT_POINTS, "h").copy()
            return cls(h, Snapshot("h", _SNAPSHOT_POINTS, values))
        return cls(_numbers("h", h, "finite", _MAX_TERMS))

    def require_unchanged(self) -> None:
        """Refuse a user's function that has changed since it was given."""
        if self.snapshot:
            self.snapshot.require_same(self)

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
    snapshot: Snapshot | None = field(default=None, repr=False, compare=False)

    @classmethod
    def parse(cls, target: FunctionLike) -> Target:
        """Check a user's `target`."""
        if isinstance(target, str):
            return cls(Activation(one_of("target", target, activations.NAMES)))
        if callable(target) or activations.is_expression(target):
            function = Activation(target)
            edges = function.edges  # among them is every jump, which is watched from both sides
            points = np.concatenate([panel_rule(edges)[0], edges - _BESIDE, edges + _BESIDE])
            return cls(function, Snapshot("target", points, function(points).copy()))
        return cls(_numbers("target", target, "non-negative", MAX_DEGREE + 1))

    @property
    def function(self) -> Activation | None:
        """The target as a function of one coordinate, unless only its energies were given."""
        return None if isinstance(self.given, tuple) else self.given

    def require_unchanged(self) -> None:
        """Refuse a user's function that has changed since it was given."""
        if self.snapshot and self.function:
            self.snapshot.require_same(self.function)

    def has_energy_above(self, degree: int) -> bool:
        """Whether the energies were listed, with some above `degree`."""
        return isinstance(self.given, tuple) and any(self.given[degree + 1 :])

    def energies(self, space: Space, count: int) -> tuple[Floats, float]:
        """Return the energy at each of the first `count` degrees, and that above them."""
        if isinstance(self.given, tuple):
            return np.pad(self.given, (0, count))[:count], math.fsum(self.given[count:])
        scale = math.sqrt(space.d)
        t, weights = space.rule(count, kinks=self.given.edges / scale)
        values = self.given(scale * t)
        require_memory(8 * count * t.size, f"expanding the target in {count:,} degrees")
        energy = (space.polynomials(t, count) @ (weights * values)) ** 2
        total = weights @ values**2
        # Rounding must not pass for energy, which an interpolation threshold would amplify.
        energy[energy < 10 * _ROUNDING**2 * total] = 0
        above = float(total - energy.sum())
        return energy, above if above > _ROUNDING * total else 0.0
