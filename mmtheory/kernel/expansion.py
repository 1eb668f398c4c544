"""The eigenvalues of h(b_1 t_1 + b_2 t_2 + ...) by degree, on one space or a product of two.

A level's mass is its eigenvalue times its multiplicity, and the masses sum to h(1).
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from mmtheory.kernel.functions import KernelFunction
from mmtheory.kernel.harmonics import MAX_DEGREE, Space, Sphere
from mmtheory.numerics.adaptive import smooth_panels
from mmtheory.numerics.arrays import Bools, Floats
from mmtheory.numerics.errors import ConvergenceError, InputValueError
from mmtheory.numerics.memory import require_memory
from mmtheory.numerics.quadrature import ORDER

_ROUNDING = 1e-14  # of a sum, relative to the size of its terms
_LEAST_EIGENVALUE = 1e-280  # below it, products with an eigenvalue underflow
_MAX_MULTIPLICITY = 1e36  # far above any n, so that the degrees beyond are never learned
_MAX_INTEGRATED_MULTIPLICITY = 1e20  # an integrated mass is good to _ROUNDING sqrt(multiplicity)
_MAX_PRODUCT_DEGREE = 200  # on each of two spaces, whose table then has 40,000 levels
_BYTES_PER_PRODUCT_ENTRY = 72  # at the peak, for each pair of powers or of nodes; measured
_FAINT = 1e4  # a mass within this factor of its rounding error may have others hidden beside it


class Expansion(NamedTuple):
    """Levels with an axis of degrees for each space, and the tail that the others make up."""

    eigenvalues: Floats
    multiplicity: Floats
    kept: Bools  # False where a level belongs to the tail
    tail_trace: float
    tail_eigenvalue: float  # a bound on the mean eigenvalue of the tail, weighted by mass


def expand(h: KernelFunction, spaces: Sequence[Space], share: float = 1) -> Expansion:
    """Diagonalise h(t) on one space, or h(share t_1 + (1 - share) t_2) on two."""
    closed_form = h.given in ("relu", "relu_ntk") and list(map(type, spaces)) == [Sphere]
    limit = _MAX_MULTIPLICITY if h.series or closed_form else _MAX_INTEGRATED_MULTIPLICITY
    max_degree = MAX_DEGREE if len(spaces) == 1 else _MAX_PRODUCT_DEGREE
    counts = [space.multiplicities(limit, max_degree) for space in spaces]
    multiplicity = reduce(np.multiply.outer, counts)
    kept = multiplicity <= limit
    if h.series:
        masses, rounding, beyond = _series_masses(h.series, spaces, share, multiplicity.shape)
    elif closed_form:
        masses = _relu_masses(spaces[0], multiplicity, tangent=h.given == "relu_ntk")
        rounding = _ROUNDING * masses
    else:
        masses, rounding = _integrated_masses(h, spaces, share, multiplicity, kept)

    threshold = np.maximum(rounding, _LEAST_EIGENVALUE * multiplicity)
    resolved = kept & (masses > threshold)
    faint = resolved & (masses < _FAINT * threshold)
    if h.series:
        tail = beyond + float(masses[~resolved].sum())
    else:
        trace = float(h(np.array([0.0, 1.0]))[1])
        tail, error = trace - masses[resolved].sum(), rounding[resolved].sum()
        if tail < -error:
            raise _indefinite(f"its high degrees have a total mass of {tail:.3g}")
        if tail <= error:  # either the rank is finite, or the masses fade into the rounding
            # Faint masses mean the second, and a tail that is not zero. The least accurate mass
            # takes up the difference, so that all of them still sum to h(1).
            rest = max(tail, _ROUNDING / 100 * trace) if faint.any() else 0.0
            masses.flat[np.argmax(rounding * resolved)] += tail - rest
            tail = rest
    eigenvalues = np.where(resolved, masses / multiplicity, 0)
    if not tail and not resolved.any():
        raise InputValueError("h must not be zero everywhere")

    # A level is in the tail for one of three reasons, and each bounds the eigenvalues there.
    too_numerous = tail / multiplicity[~kept]
    hidden_mass = np.minimum(threshold[faint], tail)
    too_faint = hidden_mass / (tail or 1) * hidden_mass / multiplicity[faint]
    too_high = [np.moveaxis(eigenvalues, axis, 0)[max_degree - 1 :] for axis in range(len(spaces))]
    typical = min(tail, max(bound.max(initial=0) for bound in (too_numerous, too_faint, *too_high)))
    return Expansion(eigenvalues, multiplicity, kept, float(tail), float(typical))


def _indefinite(reason: str) -> ValueError:
    return InputValueError(f"h is not a positive semi-definite kernel in this dimension: {reason}")


def _require_definite(masses: Floats, rounding: Floats) -> None:
    if (negative := np.argwhere(masses < -rounding)).size:
        degree, mass = ", ".join(map(str, negative[0])), masses[tuple(negative[0])]
        raise _indefinite(f"degree {degree} has a negative eigenvalue (mass {mass:.3g})")


def _series_masses(
    series: Sequence[float], spaces: Sequence[Space], share: float, shape: tuple[int, ...]
) -> tuple[Floats, Floats, float]:
    """Return a table of masses, their rounding errors, and the mass outside the table."""
    terms = len(series)
    bytes_per_entry = 8 if len(spaces) == 1 else _BYTES_PER_PRODUCT_ENTRY
    require_memory(bytes_per_entry * terms**2, f"expanding a series of {terms:,} terms")
    powers = [space.powers(terms) for space in spaces]
    with_errors = np.stack([series, _ROUNDING * np.abs(series)])
    if len(spaces) == 1:
        masses, rounding = with_errors @ powers[0]
    else:
        by_powers, binomial = np.zeros((2, terms, terms)), np.ones(1)  # of t_1 and t_2
        for power in range(terms):
            first = np.arange(power + 1)
            by_powers[:, first, power - first] = with_errors[:, power, None] * binomial
            binomial = np.convolve(binomial, [1 - share, share])
        masses, rounding = powers[0].T @ by_powers @ powers[1]
    _require_definite(masses, rounding + _LEAST_EIGENVALUE)
    masses[masses <= rounding] = 0
    masses, rounding = (np.pad(x, [(0, size) for size in shape]) for x in (masses, rounding))
    inside = tuple(map(slice, shape))
    table = masses[inside].copy()
    masses[inside] = 0
    return table, rounding[inside], float(masses.sum())


def _relu_masses(sphere: Space, multiplicity: Floats, tangent: bool) -> Floats:
    """Return the masses from the Gegenbauer coefficients c_k of max(t, 0) and of its slope."""
    d = sphere.d
    k = np.arange(multiplicity.size - 1)
    counts = np.append(multiplicity, float(sphere.multiplicity(multiplicity.size)))
    mean = 1 / (2 * math.sqrt(math.pi) * float(special.poch(d / 2, 0.5)))

    def squared(first: float, second: float, ratios: Floats) -> Floats:
        factors = np.append([first, second], ratios)  # c_0, c_1, then c_(k+2)/c_k
        factors[::2], factors[1::2] = np.cumprod(factors[::2]), np.cumprod(factors[1::2])
        return np.asarray(counts * factors**2)

    masses = squared(mean, 1 / (2 * d), (k - 1) / (k + d + 1)) * (2.0 * d)
    if tangent:
        masses = masses / 2 + sphere.times_t(squared(0.5, mean, k / (k + d)))
    return masses[:-1]


def _integrated_masses(
    h: KernelFunction, spaces: Sequence[Space], share: float, multiplicity: Floats, kept: Bools
) -> tuple[Floats, Floats]:
    """Return the masses B E[h Q] by quadrature, and their rounding errors."""
    root = np.sqrt(multiplicity) * kept
    samples = h(np.linspace(-1, 1, 9))
    rounding = _ROUNDING * np.abs(samples).max() * root
    centre = samples[4]  # taking h(0) out shrinks the integrand, and so the rounding
    on_one_sphere = list(map(type, spaces)) == [Sphere]
    kinks = smooth_panels(h, -1, 1, name="h") if on_one_sphere else ()

    def integrate(order: int) -> Floats:
        t, tables = np.zeros(()), []
        for space, count, part in zip(spaces, root.shape, (share, 1 - share), strict=False):
            nodes, weights = space.rule(count, kinks, order)
            needed = 16 * count * nodes.size + _BYTES_PER_PRODUCT_ENTRY * t.size * nodes.size
            require_memory(needed, f"expanding h in {count:,} degrees")
            t = np.add.outer(t, part * nodes)
            tables.append(space.polynomials(nodes, count) * weights)
        masses = h(t.ravel()).reshape(t.shape) - centre
        for table in tables:
            masses = np.tensordot(masses, table, axes=(0, 1))
        masses.flat[0] += centre
        return np.asarray(root * masses)

    masses = integrate(ORDER)
    # A product rule cannot follow a kink, which runs across both axes, so it is checked.
    if len(spaces) > 1 and ((gap := np.abs(masses - integrate(ORDER + 3))) > rounding).any():
        _require_definite(masses, 100 * root * np.max(gap[kept] / root[kept]))
        raise ConvergenceError(
            "h cannot be integrated to ten digits on spiked data: it must be smooth inside "
            "(-1, 1), or be given as a power series"
        )
    _require_definite(masses, rounding)
    return masses, rounding
