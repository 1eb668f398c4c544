"""The best ridge, and the samples that a risk takes, for the kernel itself.

The risk can have several valleys, in n and in alpha. It is explicit in kappa, so both searches
scan kappa without solving anything, and then refine inside the brackets that they find.
"""

import numpy as np

from mmtheory.kernel.octaves import Octaves
from mmtheory.kernel.solver import risk_columns, solve_log_kappa
from mmtheory.numerics.arrays import Floats, Indices, chunks
from mmtheory.numerics.bracket import increasing_root
from mmtheory.numerics.errors import require_converged

_STEP = 1 / 32  # in log kappa, on which a share x/(x + kappa) changes over about 1
_MARGIN = 20  # this far past the eigenvalues, every sum is a power of kappa
_TOLERANCE = 1e-12


class _Scan:
    """The sums at some values of kappa, from which the risk follows by arithmetic."""

    def __init__(self, octaves: Octaves, log_kappa: Floats) -> None:
        self.log_kappa = log_kappa
        self.freedom, self.errors = octaves.freedom(log_kappa), octaves.errors(log_kappa)

    def risk_slope(self, n: Floats, noise: Floats) -> Floats:
        """Return a number with the sign of the risk's slope in kappa, at fixed n."""
        # risk + noise = n (bias + noise)/Z, and Z = n - variance
        z = self.freedom.spare(n) + self.freedom.slope
        with np.errstate(all="ignore"):
            gain = np.log(self.errors.variance_slope) + np.log(self.errors.bias + noise)
            return np.asarray(np.log(self.errors.bias_slope) + np.log(z) - gain)

    def curve(self, alpha: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """Return the n that gives each kappa at this ridge, and the risk there."""
        with np.errstate(all="ignore"):
            u = np.exp(np.log(alpha) - self.log_kappa)
            n, z = u - self.freedom.spare(np.zeros(1)), u + self.freedom.slope
            variance = self.errors.variance / z  # n/Z is 1 + variance, also where n overflows
            return n, self.errors.bias * (1 + variance) + noise * variance


def _grid(octaves: Octaves) -> Floats:
    """Return increasing values of log kappa that span the eigenvalues."""
    floors = octaves.log_floors if octaves.log_floors.size else np.zeros(1)
    return np.arange(floors[-1] - _MARGIN, floors[0] + _MARGIN, _STEP)


def _inside(lower: Floats, upper: Floats) -> Floats:
    """Return a start in each bracket, one side of which may be open."""
    return np.where(upper < np.inf, np.maximum(upper - _STEP / 2, lower), lower + _STEP)


def optimal_alpha(octaves: Octaves, n: Floats, noise: Floats) -> Floats:
    """Return the ridge of least risk at flat points."""
    if not octaves.energy.any():  # nothing to learn, so predicting zero is best
        return np.full(n.size, np.inf)
    scan = _Scan(octaves, _grid(octaves))
    best = np.empty(n.size)
    for rows in chunks(n.size, scan.log_kappa.size, budget=1 << 20):
        best[rows] = _best_valley(octaves, scan, n[rows], noise[rows])
    return best


def _best_valley(octaves: Octaves, scan: _Scan, n: Floats, noise: Floats) -> Floats:
    ridgeless = solve_log_kappa(octaves, n, np.full(n.size, np.inf), np.zeros(n.size))
    falls_at_first = np.where(
        ridgeless > -np.inf,
        _Scan(octaves, ridgeless).risk_slope(n, noise) < 0,
        noise + octaves.lost_energy > 0,
    )
    edges = np.concatenate([[-np.inf], scan.log_kappa, [np.inf]])
    falls = np.pad(scan.risk_slope(n[:, None], noise[:, None]) < 0, [(0, 0), (1, 1)])
    falls = np.where(edges <= ridgeless[:, None], falls_at_first[:, None], falls)
    point, cell = np.nonzero(falls[:, :-1] & ~falls[:, 1:])
    lower, upper = np.maximum(edges[cell], ridgeless[point]), edges[cell + 1]

    def slope(log_kappa: Floats, rows: Indices) -> tuple[Floats, None]:
        return _Scan(octaves, log_kappa).risk_slope(n[point[rows]], noise[point[rows]]), None

    log_kappa, converged = increasing_root(
        slope, _inside(lower, upper), lower=lower, upper=upper, tolerance=_TOLERANCE
    )
    require_converged(converged, "optimal_alpha", {"n": n[point], "noise_variance": noise[point]})
    alpha = np.exp(log_kappa) * np.maximum(octaves.freedom(log_kappa).spare(n[point]), 0)

    # Where the risk rises from the start, no ridge at all is one more valley.
    rising = np.flatnonzero(~falls_at_first)
    point, alpha = np.append(point, rising), np.append(alpha, np.zeros(rising.size))
    log_kappa = np.append(log_kappa, ridgeless[rising])
    width = np.full(point.size, np.inf)
    risk = risk_columns(octaves, n[point], width, alpha, noise[point], log_kappa)["risk"]
    order = np.lexsort((risk, point))
    return alpha[order][np.searchsorted(point[order], np.arange(n.size))]


def samples_for(octaves: Octaves, risk: Floats, alpha: Floats, noise: Floats) -> Floats:
    """Return the least n at which the risk is at most `risk`, or NaN, at flat points."""
    scan = _Scan(octaves, _grid(octaves)[::-1])  # n rises as kappa falls
    edges = np.concatenate([[np.inf], scan.log_kappa, [-np.inf]])
    cell = np.empty(risk.size, dtype=np.intp)
    for rows in chunks(risk.size, edges.size, budget=1 << 20):
        reached = scan.curve(alpha[rows, None], noise[rows, None])[1] <= risk[rows, None]
        cell[rows] = np.where(reached.any(axis=1), reached.argmax(axis=1), scan.log_kappa.size)

    # A ridgeless fit of finite rank r has kappa = 0 from n = r on, and there the risk is
    # E0 + (E0 + noise) r/(n - r).
    floor, rank = octaves.lost_energy, octaves.rank
    ends = (cell == scan.log_kappa.size) & (alpha == 0) & (rank < np.inf)
    past_rank = ends & (risk > floor) & (floor + noise > 0)
    samples = np.full(risk.size, np.nan)
    samples[past_rank] = rank * (1 + (floor + noise[past_rank]) / (risk[past_rank] - floor))
    samples[ends & (risk + floor + noise == 0)] = rank
    # Summed in another order, the energy may differ in its last digits.
    at_once = risk >= (floor + octaves.energy.sum()) * (1 - 1e-14)
    samples[at_once] = 0
    at = np.flatnonzero((risk > floor) & ~past_rank & ~at_once)

    def excess(log_kappa: Floats, rows: Indices) -> tuple[Floats, None]:
        reached = _Scan(octaves, log_kappa).curve(alpha[at[rows]], noise[at[rows]])[1]
        with np.errstate(divide="ignore", over="ignore"):
            return np.log(reached / risk[at[rows]]), None

    lower, upper = edges[cell[at] + 1], edges[cell[at]]
    log_kappa, converged = increasing_root(
        excess, _inside(lower, upper), lower=lower, upper=upper, tolerance=_TOLERANCE
    )
    require_converged(converged, "samples_for", {"risk": risk[at], "alpha": alpha[at]})
    samples[at] = _Scan(octaves, log_kappa).curve(alpha[at], noise[at])[0]
    return samples
