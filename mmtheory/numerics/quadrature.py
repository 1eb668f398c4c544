"""Gauss rules: on panels, and for a given discrete measure."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from mmtheory.numerics.arrays import Bools, Floats, Indices
from mmtheory.numerics.special import extend, is_extended

ORDER = 16


@dataclass(frozen=True)
class Resolution:
    """How finely panels must cut a Gaussian integrand, in its standard deviations."""

    order: int = ORDER  # nodes on a panel
    width: float = 4.0  # of the widest panel
    radius: float = 10.0  # beyond it the density is below rounding
    extended: bool = False

    @classmethod
    def matching(cls, x: Any) -> Self:
        """The resolution for the precision of `x`."""
        if not is_extended(x):
            return cls()
        import mpmath

        digits = mpmath.mp.dps
        # The width changes with the digits, so two runs cannot share a badly placed edge.
        return cls(digits + 4, 6 + 20 / digits, (2 * np.log(10) * digits) ** 0.5 + 2, True)

    def grid(self, step: float, radius: float) -> Floats:
        """Edges `step` apart that cover [-radius, radius], with a panel centred on 0."""
        count = np.ceil(radius / step - 0.5)
        return self.numbers(step * (np.arange(-count, count + 2) - 0.5))

    def numbers(self, x: Any) -> Floats:
        """`x` as an array in this precision."""
        return extend(x) if self.extended else np.asarray(x, dtype=float)


DOUBLE = Resolution()


def legendre_rule(order: int = ORDER, extended: bool = False) -> tuple[Floats, Floats]:
    """Nodes and weights of the Gauss-Legendre rule on [0, 1]."""
    if not extended:
        return _legendre_rule(order, None)
    import mpmath

    return _legendre_rule(order, mpmath.mp.dps)


@cache
def _legendre_rule(order: int, digits: int | None) -> tuple[Floats, Floats]:
    x = np.polynomial.legendre.leggauss(order)[0]
    if digits:
        x = extend(x)
    # Newton's method on the Legendre polynomial doubles the digits of its roots at each pass.
    for _ in range(((digits or 1) // 12).bit_length() + 1):
        below, value = np.ones_like(x), x
        for degree in range(1, order):
            below, value = value, ((2 * degree + 1) * x * value - degree * below) / (degree + 1)
        slope = order * (below - x * value) / ((1 - x) * (1 + x))
        x = x - value / slope
    weights = 1 / ((1 - x) * (1 + x) * slope**2)
    return (1 + x) / 2, weights / weights.sum()


def panel_rule(edges: Floats, order: int = ORDER) -> tuple[Floats, Floats]:
    """Flat nodes and weights of a Gauss-Legendre rule on each panel between sorted `edges`."""
    nodes, weights = legendre_rule(order, is_extended(edges))
    widths = np.diff(edges)[:, None]
    return (edges[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel()


class PanelBatch:
    """A composite rule for each of a batch of integrals, with empty panels left out.

    Parameters
    ----------
    edges : ndarray, shape (integrals, edges)
        In any order; those outside an integral's limits are moved to them.
    lower, upper : ndarray
        The limits of each integral.
    order : int
    even : ndarray of bool, optional
        The integrals that take evenly spaced nodes, the midpoint rule, instead of Gauss's.

    Attributes
    ----------
    nodes, weights : ndarray, shape (order, panels)
    owner : ndarray, shape (panels,)
        The integral that each panel belongs to.
    """

    def __init__(
        self,
        edges: Floats,
        lower: Floats,
        upper: Floats,
        order: int = ORDER,
        even: Bools | None = None,
    ) -> None:
        edges = np.column_stack([lower, edges, upper])
        edges = np.sort(np.minimum(np.maximum(edges, lower[:, None]), upper[:, None]))
        widths = edges[:, 1:] - edges[:, :-1]
        kept = widths > 0
        kept[:, 0] |= ~kept.any(axis=1)  # an empty or NaN integral still needs its place
        self.owner: Indices = np.nonzero(kept)[0]
        self._starts = np.searchsorted(self.owner, np.arange(len(edges)))
        nodes, weights = (column[:, None] for column in legendre_rule(order, is_extended(edges)))
        if even is not None:
            nodes = np.where(even[self.owner], (np.arange(order)[:, None] + 0.5) / order, nodes)
            weights = np.where(even[self.owner], 1 / order, weights)
        self.nodes: Floats = edges[:, :-1][kept] + nodes * widths[kept]
        self.weights: Floats = weights * widths[kept]

    def total(self, weights: Floats, values: Floats) -> Floats:
        """Sum ``weights * values`` over each integral's nodes; leading axes broadcast."""
        by_panel = np.einsum("...np,...np->...p", weights, values)
        totals: Floats = np.add.reduceat(by_panel, self._starts, axis=-1)
        return totals


def gauss_rules(
    nodes: Floats, weights: Floats, sizes: Sequence[int]
) -> list[tuple[Floats, Floats]]:
    """Gauss rules of the given sizes for a discrete measure (Lanczos, then Golub and Welsch)."""
    mass = weights.sum()
    jacobi = np.zeros((max(sizes) + 1, max(sizes)))
    previous, current, coupling = np.zeros_like(nodes), np.sqrt(weights / mass), 0.0
    for k in range(max(sizes)):
        following = nodes * current - coupling * previous
        jacobi[k, k] = following @ current
        following -= jacobi[k, k] * current
        jacobi[k + 1, k] = coupling = float(np.linalg.norm(following))
        previous, current = current, following / coupling
    spectra = (np.linalg.eigh(jacobi[:size, :size]) for size in sizes)
    return [(roots, mass * vectors[0] ** 2) for roots, vectors in spectra]
