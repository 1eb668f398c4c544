"""Gauss rules: on panels, and for a given discrete measure."""

from functools import cache

import numpy as np

from mmtheory.numerics.arrays import Floats

ORDER = 16


@cache
def legendre_rule(order: int = ORDER) -> tuple[Floats, Floats]:
    """Nodes and weights of the Gauss-Legendre rule on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (1 + nodes) / 2, weights / 2


def panel_rule(edges: Floats, order: int = ORDER) -> tuple[Floats, Floats]:
    """Flat nodes and weights of a Gauss-Legendre rule on each panel between sorted `edges`."""
    nodes, weights = legendre_rule(order)
    widths = np.diff(edges)[:, None]
    return (edges[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel()
