"""The deterministic equivalent of ridge regression, for a kernel or N random features of it.

With D(kappa) the degrees of freedom, u = n - D and w = N - D, kappa solves
``alpha = kappa u w/N``. The kernel itself is N = infinity. docs/kernel.md has the formulas.
"""

from dataclasses import dataclass

import numpy as np

from mmtheory.kernel.octaves import Octaves
from mmtheory.numerics.arrays import Bools, Floats, Indices, chunks
from mmtheory.numerics.bracket import increasing_root
from mmtheory.numerics.errors import require_converged
from mmtheory.numerics.records import Record


@dataclass(frozen=True, eq=False, repr=False)
class RidgeRisk(Record):
    """The mean errors of kernel or random-features ridge regression; fields share one shape.

    Attributes
    ----------
    n, width, alpha, noise_variance
        As given; `width` is None for the kernel itself.
    risk
        Mean squared error on a new point, without its noise: ``bias + variance``.
    bias, variance
        The risk with noiseless labels, and what the noise adds to it.
    train_error
        Mean squared residual on the training labels, noise included.
    effective_ridge
        n kappa, in the units of `alpha`: the ridge given plus that induced by unlearned levels.

    Examples
    --------
    >>> from mmtheory import kernel
    >>> fit = kernel.Spectrum([0.01], [1], multiplicity=100).krr(50, noise_variance=0.25)
    >>> print(f"{fit.risk:.4f} = {fit.bias:.4f} + {fit.variance:.4f}")
    0.7500 = 0.5000 + 0.2500
    """

    inputs = ("n", "width", "alpha", "noise_variance")

    n: Floats
    width: Floats | None
    alpha: Floats
    noise_variance: Floats
    risk: Floats
    bias: Floats
    variance: Floats
    train_error: Floats
    effective_ridge: Floats


def solve_log_kappa(octaves: Octaves, n: Floats, width: Floats, alpha: Floats) -> Floats:
    """Return log kappa at flat points; it is -inf where a ridgeless fit learns every level."""
    size = np.minimum(n, width)
    log_kappa = np.full(n.size, -np.inf)
    converged = np.ones(n.size, dtype=bool)
    unknown = np.flatnonzero((alpha > 0) | (size < octaves.rank))
    for part in chunks(unknown.size, octaves.count_above.size, budget=1 << 20):
        at = unknown[part]
        log_kappa[at], converged[at] = _roots(octaves, n[at], width[at], alpha[at])
    require_converged(converged, "the effective ridge", {"n": n, "width": width, "alpha": alpha})
    return log_kappa


def _roots(octaves: Octaves, n: Floats, width: Floats, alpha: Floats) -> tuple[Floats, Bools]:
    size = np.minimum(n, width)

    def imbalance(log_kappa: Floats, rows: Indices) -> tuple[Floats, Floats]:
        # D + min(u, w) = min(n, N), with each term on the side where it is positive. Near the
        # root the log of the two sides' ratio is nearly a line, however steep the spectrum is.
        freedom = octaves.freedom(log_kappa)
        spare, spare_slope = _least_spare(n[rows], width[rows], alpha[rows], log_kappa)
        unused = size[rows] - freedom.whole
        rising = freedom.shortfall + np.maximum(unused, 0)
        falling = freedom.excess + spare + np.maximum(-unused, 0)
        with np.errstate(all="ignore"):
            slope = freedom.shortfall_slope / rising
            slope += (freedom.excess_slope + spare_slope) / falling
            return np.log(rising / falling), slope

    # For the kernel, every cut gives an upper bound: (alpha + trace below)/(n - count above).
    room = size[:, None] - octaves.count_above
    with np.errstate(divide="ignore", invalid="ignore"):
        bounds = np.log(alpha[:, None] + octaves.trace_below) - np.log(room)
    return increasing_root(imbalance, np.where(room > 0, bounds, np.inf).min(axis=1))


def _least_spare(
    n: Floats, width: Floats, alpha: Floats, log_kappa: Floats
) -> tuple[Floats, Floats]:
    """Return min(u, w) from ``u w/N = alpha/kappa``, and its slope in -log kappa.

    Subtracting D from n would lose the digits that the peak of double descent depends on.
    """
    gap = np.abs(n - width)
    with np.errstate(all="ignore"):
        root = np.exp((np.log(alpha) - log_kappa) / 2)
        linear = np.where(width < np.inf, gap / width, 1) / root
        spare = 2 * root / (linear + np.hypot(linear, 2 / np.sqrt(width)))
        slope = spare / (1 + spare / (gap + spare))
    return np.where(spare > 0, spare, 0), np.where(spare > 0, slope, 0)


def risk_columns(
    octaves: Octaves, n: Floats, width: Floats, alpha: Floats, noise: Floats, log_kappa: Floats
) -> dict[str, Floats]:
    """Return the computed fields of `RidgeRisk`, given the root."""
    spare = _least_spare(n, width, alpha, log_kappa)[0]
    spare = np.where(log_kappa > -np.inf, spare, np.minimum(n, width) - octaves.rank)
    u, w = spare + np.maximum(n - width, 0), spare + np.maximum(width - n, 0)
    slope, errors = octaves.freedom(log_kappa).slope, octaves.errors(log_kappa)
    with np.errstate(all="ignore"):
        chi = np.where(slope > 0, slope / (slope + w), 0)
        z = u + np.where(slope > 0, slope / (1 + slope / w), 0)  # u + chi w, also at w = inf
        bias = _quotient(n * (errors.bias + chi * errors.feature_bias), z)
        variance = _quotient(noise * (errors.variance + chi * slope), z)
        risk = bias + variance
        return {
            "risk": risk,
            "bias": bias,
            "variance": variance,
            "train_error": np.where(u > 0, (risk + noise) * (u / n) * (u / n), 0),
            "effective_ridge": np.exp(np.log(n) + log_kappa),
        }


def _quotient(numerator: Floats, z: Floats) -> Floats:
    """At an interpolation threshold z = 0, and a term is infinite unless nothing feeds it."""
    return np.where(numerator > 0, numerator / z, 0)
