"""Where the theory fails, in closed form. Each geometry names the rules that apply to it.

The theory treats eigenfunctions as independent Gaussians, many of which share the work. The first
rules here find fits that are unlike that whatever the target. The others estimate how far the
theory's risk is from that of the median fit, as the log of their ratio, and refuse it beyond 20%.
The letters are those of `RidgeSolution`: x is an eigenvalue, kappa the effective ridge over n, D
the degrees of freedom, and Z what is left of n after those of the variance.

Unless a constant names another source, it was chosen on the calibration grid of
tests/benchmarks/kernel_refusals.py, which prints how well the rules do there and on other models.
"""

import numpy as np

from mmtheory.kernel.refusal import Refusal
from mmtheory.kernel.solver import RidgeSolution
from mmtheory.numerics.arrays import Bools, Floats

_TRUNCATION_TOLERANCE = 1e-6  # the accuracy that docs/kernel.md promises for a builder's levels
_ALLOWED_GAP = 0.2  # in the log of the risk

LITTLE_RIDGE = 0.6  # alpha over the effective ridge
_LOW_DIMENSION = 8
_TABULATED_SHARE = 0.6  # degrees of freedom, over the number of points or patterns
_COVERING_DRAWS = 8  # samples for each point of the hypercube, which leave e^-8 of them unseen

_WELL_LEARNED = 0.12  # the share of the risk that lies in levels that are nearly learned
_UNSEEN_PATTERNS = 0.25  # their expected number
_NEXT_TO_THRESHOLD = 0.8  # the share of the samples that the variance uses up

_UNEVEN_SAMPLING = 2.6  # the factor in the estimate of `uneven_sampling`
_DEPTH_POWER = 1 / 8  # a level counts half once kappa is 2^-8 of its eigenvalue
_FOURTH_MOMENT_DECAY = 0.22  # E k^4/n^3 is near e^(-0.22 d)/2, by quadrature for d from 5 to 48
_NOISE_WEIGHT = 0.08  # how much less uneven sampling harms a fit to noise than one to the target

_ALIGNMENT = 10  # the factor in the estimate of `aligned_target`

_FEW_MODES_SKEW = 1.3  # a chi-square alone would give 2/3, but its scale varies as well
_THRESHOLD_SKEW = 0.5  # over Z; Gaussian power laws and spheres give the same value
_SOFTENING = 0.01  # degrees of freedom that a ridge holds back from random features
FEW_SAMPLES = 10
_HEAVY_TAILED = 0.5  # the share of the samples that the variance uses up

PEAKED_DEGREE = 4  # the Hermite polynomial of degree 4 has kurtosis 639, and that of degree 3, 93
_PEAKS_SEEN = 1e5  # samples times shifts: about three times the kurtosis of degree 6
_PEAKED_SHARE = 0.35  # of the risk

_SIMULATE = "simulate_kernel (--trials on the command line)"
_MORE_RIDGE = f"Use a larger alpha, or {_SIMULATE}"


def learned_tail(
    solution: RidgeSolution, eigenvalue: float, trace: float, energy: float
) -> Refusal:
    """The formulas take the tail for unlearned, but the fit would learn a share x/kappa of it.

    That would change kappa by the tail's part in D, and the risk by the tail's part in it.
    """
    n, ridge = solution.n, solution.effective_ridge
    with np.errstate(all="ignore"):
        learned = eigenvalue * n / ridge
        importance = trace / ridge * (n / solution.size) + energy / solution.risk
        return Refusal(
            learned * importance > _TRUNCATION_TOLERANCE,
            "the fit would learn levels past those that this spectrum resolves. Use a smaller n "
            "or a larger alpha, or give h as a power series",
        )


def close_points(solution: RidgeSolution, dimension: float, name: str = "dimension") -> Refusal:
    """A fit with little ridge is ruled by its closest samples, which a low dimension crowds."""
    return _with_little_ridge(
        solution, dimension < _LOW_DIMENSION, f"the {name} is below {_LOW_DIMENSION}"
    )


def repeated_points(solution: RidgeSolution, log2_points: float) -> Refusal:
    """Among s draws from P points about s^2/2P pairs coincide, which Gaussians never do."""
    fitted = np.minimum(solution.size, solution.rank)
    return _with_little_ridge(
        solution, fitted > _power_of_two(log2_points / 2), "points repeat on the hypercube"
    )


def repeats_reach_the_rank(solution: RidgeSolution, log2_points: float) -> Bools:
    """Whether the repeated samples are as many as lie between the sample size and the rank."""
    gap = np.abs(solution.size - solution.rank)
    return solution.size / np.sqrt(gap / 2 + 1) > _power_of_two(log2_points / 2)


def unseen_points(solution: RidgeSolution, log2_points: float) -> Refusal:
    """A fit that all but tabulates the hypercube is ruled by the points not yet drawn."""
    points = _power_of_two(log2_points)
    return _unseen(solution, _TABULATED_SHARE * points, points)


def nearly_tabulated(solution: RidgeSolution, d: int, pooling: int = 1) -> Refusal:
    """As `unseen_points`, where it is the well learned levels that make the risk.

    Their errors are so small that unseen points matter at half the degrees of freedom, which is
    all that an even kernel can have, and until even the points that no shift moves are drawn.
    """
    points = _power_of_two(d)
    return _unseen(solution, _TABULATED_SHARE / 2 * points / pooling, points).only(
        _well_learned_share(solution) > _WELL_LEARNED
    )


def unseen_patterns(solution: RidgeSolution, d: int, patch: int, pooling: int) -> Refusal:
    """A fit that uses most of a convolution's rank tabulates the patterns of signs in a patch.

    A pool that has not met some pattern then leaves a direction unfitted, as Gaussians never do.
    That matters without noise, or just past the interpolation threshold.
    """
    patterns = _power_of_two(patch)
    with np.errstate(over="ignore"):
        log_unseen = np.log(patterns * d / pooling) - solution.n * (pooling / patterns)
    tabulates = solution.degrees_of_freedom > _TABULATED_SHARE * solution.rank
    past_threshold = (solution.n > solution.rank) & (_used_share(solution) > _NEXT_TO_THRESHOLD)
    sensitive = past_threshold | (_well_learned_share(solution) > _WELL_LEARNED)
    return Refusal(
        (log_unseen > np.log(_UNSEEN_PATTERNS)) & tabulates & sensitive,
        "the theory is over 20% low for a fit that needs every pattern of a patch while some are "
        f"unseen. {_MORE_RIDGE}",
    )


def uneven_sampling(solution: RidgeSolution, dimension: float, pooling: int = 1) -> Refusal:
    """A fit that is local has a risk ruled by the regions where samples happen to be sparse.

    A fit with D degrees of freedom, each of which pooling repeats, is local when log D is
    comparable to the dimension. The error of the learned levels suffers most, since it falls
    steeply with the density of samples; noise hides it.
    """
    locality = np.log1p(pooling * solution.degrees_of_freedom) / dimension
    sensitive = _well_learned_share(solution) + _NOISE_WEIGHT * _scattered_share(solution)
    gap = _UNEVEN_SAMPLING * sensitive * (_used_share(solution) * locality) ** 2
    # That estimate is from d up to 24, and would overstate the gap beyond. The first term that
    # the theory drops is about (n/Z)^4 E k^4/n^3, with k the kernel of eigenvalues x/(x + kappa).
    with np.errstate(divide="ignore"):
        log_dropped = 4 * np.log(solution.n / solution.z) - _FOURTH_MOMENT_DECAY * dimension
    return Refusal(
        (gap > _ALLOWED_GAP) & (log_dropped + np.log(pooling) > 0),
        "the theory is over 20% low for a fit this close in so few dimensions, whose error lies "
        f"where samples are sparse. {_MORE_RIDGE}",
    )


def aligned_target(solution: RidgeSolution, d: int, patch: int, pooling: int) -> Refusal:
    """Pooling makes K(z, z) vary, and a symmetric target is large just where K(z, z) is.

    The theory takes the two for independent. That matters while the target's levels are partly
    learned, and less as the coordinates or the disjoint patches grow in number.
    """
    sensitive = _learned_share(solution) * np.sqrt(_missed_share(solution)) * _used_share(solution)
    gap = _ALIGNMENT * np.sqrt(pooling * patch / d) / d * sensitive
    return Refusal(
        gap > _ALLOWED_GAP,
        "the theory can be over 20% low while pooling leaves so few eigenfunctions to learn the "
        f"target. {_MORE_RIDGE}",
    )


def peaked_target(solution: RidgeSolution, d: int, peaked_energy: float) -> Refusal:
    """An invariant target may keep the energy of its high degrees in peaks that few samples meet.

    `peaked_energy` is that from `PEAKED_DEGREE` on. Energies alone do not say whether it does.
    """
    unlearned = np.minimum(peaked_energy, solution.sums.bias - solution.sums.bias_slope)
    return Refusal(
        (_share_of_risk(solution, unlearned) > _PEAKED_SHARE) & (solution.n < _PEAKS_SEEN / d),
        "the risk lies in high degrees of an invariant target, so their shape can change it by "
        f"over 20%, and a spectrum knows only their energy. Use {_SIMULATE}",
    )


def scattered_fits(solution: RidgeSolution) -> Refusal:
    """When few eigenfunctions carry the variance, rare fits carry the mean risk.

    The variance is about a chi-square over the fitted eigenfunctions, divided by another over the
    Z samples to spare. Each, if it has few degrees of freedom, puts the median below the theory.
    """
    sums = solution.sums
    with np.errstate(all="ignore"):
        # With a = x/(x + kappa), this is (sum m a^2)^3/(sum m a^3)^2 for a kernel: m for one level.
        cubes = sums.variance - sums.variance_slope
        effective_modes = (solution.variance_freedom / cubes) ** 2 * sums.variance
    # The error of a learned level goes as kappa^2, which doubles its skew near a threshold.
    threshold_skew = _threshold_skew(solution) * (1 + _learned_share(solution))
    return _skewed(solution, _FEW_MODES_SKEW / (effective_modes + 1) + threshold_skew)


def near_threshold(solution: RidgeSolution) -> Refusal:
    """The second half of `scattered_fits`, in which even the mean of Gaussian fits is wrong.

    At rank r their variance is r/(n - r - 1) times the noise, where the theory has r/(n - r).
    """
    return _skewed(solution, _threshold_skew(solution))


def _threshold_skew(solution: RidgeSolution) -> Floats:
    """The skew from having only Z samples to spare; a ridge on random features softens it."""
    held_back = np.minimum(solution.size, solution.rank) - solution.degrees_of_freedom
    softened = (solution.width < np.inf) & (held_back > _SOFTENING)
    with np.errstate(all="ignore"):
        return np.where(softened, 0, _THRESHOLD_SKEW * _used_share(solution) / solution.z)


def _skewed(solution: RidgeSolution, skew: Floats) -> Refusal:
    """Refuse where the median of the scattered part of the risk is too far below its mean."""
    # A handful of samples always scatters, so there the theory is held only to the mean, which it
    # gives unless the tails are heavy. At a threshold itself, an infinite mean is right.
    judged = (solution.n >= FEW_SAMPLES) | (_used_share(solution) > _HEAVY_TAILED)
    with np.errstate(invalid="ignore"):
        gap = _scattered_share(solution) * skew
    return Refusal(
        (gap > _ALLOWED_GAP) & judged & (solution.z > 0),
        "the theory is over 20% above a typical fit, since few eigenfunctions carry the variance "
        f"or few samples are to spare. Use a larger n, or {_SIMULATE}",
    )


def _used_share(solution: RidgeSolution) -> Floats:
    """1 - Z/n, which is near 0 with much ridge and 1 at an interpolation threshold."""
    return solution.variance_freedom / solution.n


def _missed_share(solution: RidgeSolution) -> Floats:
    """A mean of kappa/(x + kappa) over the levels of the target that are being learned."""
    sums = solution.sums
    with np.errstate(all="ignore"):
        return np.where(sums.bias_slope > 0, sums.bias_slope / sums.feature_bias, 0)


def _scattered_share(solution: RidgeSolution) -> Floats:
    """The share of the risk that is not the error of the mean fit."""
    with np.errstate(all="ignore"):
        return np.where(solution.risk > 0, 1 - solution.sums.bias / solution.risk, 0)


def _learned_share(solution: RidgeSolution) -> Floats:
    """The share of the risk that comes from the target's levels, as far as they are learned."""
    return _share_of_risk(solution, solution.sums.bias_slope)


def _well_learned_share(solution: RidgeSolution) -> Floats:
    """The same, counting a level only as its eigenvalue rises orders of magnitude above kappa."""
    return _learned_share(solution) * (1 - _missed_share(solution) ** _DEPTH_POWER)


def _share_of_risk(solution: RidgeSolution, missed_energy: Floats) -> Floats:
    """Energy that the mean fit misses enters the risk multiplied by n/Z."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(solution.n / solution.z * missed_energy / solution.risk, posinf=0)


def _unseen(solution: RidgeSolution, freedom: float, points: float) -> Refusal:
    return Refusal(
        (solution.degrees_of_freedom > freedom) & (solution.n < _COVERING_DRAWS * points),
        "the theory is far off when points repeat on the hypercube while others are unseen. "
        + _MORE_RIDGE,
    )


def _with_little_ridge(solution: RidgeSolution, sensitive: Bools | bool, cause: str) -> Refusal:
    # Past a finite rank both vanish without a ridge, and their ratio tends to 1 - rank/n.
    little = np.where(
        solution.effective_ridge > 0,
        solution.alpha < LITTLE_RIDGE * solution.effective_ridge,
        solution.n - solution.rank < LITTLE_RIDGE * solution.n,
    )
    return Refusal(
        little & sensitive,
        f"with so little ridge the theory is far off when {cause}. {_MORE_RIDGE}",
    )


def _power_of_two(exponent: float) -> float:
    return 2.0**exponent if exponent < np.finfo(float).maxexp else np.inf
