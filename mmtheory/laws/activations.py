"""Activations of the random-features model, and their Hermite coefficients."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.numerics import special
from mmtheory.numerics.adaptive import root_normal_weight, smooth_panels
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import one_of
from mmtheory.numerics.errors import InputTypeError, InputValueError
from mmtheory.numerics.functions import edge_at_zero, edges_between, evaluate
from mmtheory.numerics.quadrature import DOUBLE, Resolution, panel_rule

_NAMED: dict[str, Callable[[Floats], Floats]] = {
    "abs": np.abs,
    "erf": special.erf,
    "gelu": lambda x: x * special.normal_cdf(x),
    "linear": np.positive,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": special.expit,
    "sign": np.sign,
    "silu": lambda x: x * special.expit(x),
    "sin": special.sin,
    "softplus": special.softplus,
    "tanh": special.tanh,
}
NAMES = tuple(_NAMED)

_RADIUS = 20.0
_NEGLIGIBLE = 1e-12  # of the root mean square. Answers jump at mu0 = 0, so rounding must not count


@dataclass(frozen=True)
class Activation:
    """An activation function, with its coefficients against a standard normal G.

    Parameters
    ----------
    function : str, callable or sympy expression
        A name is one of abs, erf, gelu, linear, relu, sigmoid, sign, silu, sin, softplus and tanh.
        Kinks and jumps need not be declared. An expression has one free symbol.

    Attributes
    ----------
    mu0, mu1, mu2 : float
        E f(G), E G f(G), and the standard deviation of ``f(G) - mu1 G``. One that is below 1e-12
        of the root mean square of f is exactly 0.
    edges : ndarray
        Points from -20 to 20, between which the function is smooth.

    Examples
    --------
    >>> relu = Activation("relu")
    >>> print(f"{relu.mu0:.6f} {relu.mu1:.6f} {relu.mu2:.6f}")
    0.398942 0.500000 0.301405
    """

    function: Any
    mu0: float = field(init=False, repr=False, compare=False)
    mu1: float = field(init=False, repr=False, compare=False)
    mu2: float = field(init=False, repr=False, compare=False)
    edges: Floats = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        edges = np.linspace(-_RADIUS, _RADIUS, 21)
        function = self.function
        if isinstance(function, Activation):
            function = function.function
        if isinstance(function, str):
            function = one_of("activation", function.lower(), NAMES)
        elif not (callable(function) or _is_expression(function)):
            raise InputTypeError(
                f"activation must be a name, a callable or a sympy expression, got {function!r}"
            )
        vars(self)["function"] = function
        if not isinstance(function, str):
            edges = np.union1d(edges, self._found_edges())
        mu0, mu1, mu2 = map(float, self._coefficients(edges, DOUBLE.order))
        if mu1 == mu2 == 0:
            raise InputValueError(f"the activation must not be constant, but {function!r} is")
        edges.flags.writeable = False
        vars(self).update(mu0=mu0, mu1=mu1, mu2=mu2, edges=edges)

    def __call__(self, x: ArrayLike) -> Floats:
        """The activation at `x`."""
        return self._values(np.asarray(x, dtype=float))[()]

    def coefficients(self, resolution: Resolution) -> tuple[float, float, float]:
        """(mu0, mu1, mu2) in the precision of `resolution`."""
        if not resolution.extended:
            return self.mu0, self.mu1, self.mu2
        edges = [*resolution.grid(resolution.width / 3.5, 1.25 * resolution.radius)]
        if isinstance(self.function, str):
            edges += [*resolution.numbers([0])]
        else:
            found = self._found_edges()
            inside = (x for x in edges_between(found, resolution) if abs(x) < resolution.radius)
            edges += [*resolution.numbers(edge_at_zero(found)), *inside]
        return self._coefficients(np.sort(edges), resolution.order)

    def _values(self, x: Floats) -> Floats:
        function = self.function
        if isinstance(function, str):
            return np.asarray(_NAMED[function](x))
        if _is_expression(function):
            function = _compiled(function, "mpmath" if special.is_extended(x) else "scipy")
        return evaluate(function, x, "the activation")

    def _found_edges(self) -> Floats:
        return smooth_panels(
            self._values, -_RADIUS, _RADIUS, name="the activation", weight=root_normal_weight
        )

    def _coefficients(self, edges: Floats, order: int) -> tuple[float, float, float]:
        x, weights = panel_rule(edges, order)
        weights = weights * special.normal_pdf(x)
        values = self._values(x) + 0 * x
        peak = np.abs(values * special.sqrt(weights)).max() or 1  # keeps the squares in range
        values = values / peak
        energy = weights * values**2
        if energy[np.abs(x) > 0.9 * edges[-1]].sum() > 1e-16:
            raise InputValueError(
                "the activation grows too fast to have a variance for normal inputs"
            )
        mu0 = weights @ values
        mu1 = weights @ (x * (values - mu0))
        mu2 = special.sqrt(weights @ (values - mu0 - mu1 * x) ** 2)
        floor = _NEGLIGIBLE * special.sqrt(energy.sum())
        kept: list[Any] = [peak * mu * (abs(mu) > floor) + 0 for mu in (mu0, mu1, mu2)]
        return kept[0], kept[1], kept[2]


def _is_expression(function: object) -> bool:
    return hasattr(function, "free_symbols")


@lru_cache(maxsize=32)
def _compiled(expression: Any, module: str) -> Any:
    import sympy

    if isinstance(expression, sympy.FunctionClass):  # such as sympy.tanh
        expression = expression(sympy.Dummy(real=True))
    elif isinstance(expression, sympy.Lambda | sympy.Poly):
        expression = expression.expr
    if len(expression.free_symbols) != 1:
        raise InputValueError(
            f"the activation must have one free symbol and not be constant, got {expression}"
        )
    return sympy.lambdify(list(expression.free_symbols), expression, module)
