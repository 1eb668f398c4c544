"""Seeded extreme points. MMTHEORY_SWEEP multiplies their number; -s prints the peak errors."""

import os

import mpmath
import numpy as np
import pytest

from mmtheory import kernel

SCALE = int(os.environ.get("MMTHEORY_SWEEP", "1"))
FIELDS = ("risk", "bias", "variance", "train_error", "effective_ridge")
POINTS = 40  # on a curve


def log_uniform(rng, low, high, size=None):
    return 10 ** rng.uniform(low, high, size)


def draw_spectrum(rng, most_levels=3000):
    levels = int(log_uniform(rng, 0, np.log10(most_levels)))
    j = np.arange(1.0, levels + 1)
    shapes = [
        j ** -rng.uniform(0, 20),
        log_uniform(rng, -rng.choice([1, 10, 100]), 0, levels),
        np.exp(-j * min(rng.uniform(0, 3), 200 / levels)),
        np.where(j <= levels / 2, 1, log_uniform(rng, -60, 0)),
    ]
    eigenvalues = shapes[rng.integers(4)] * log_uniform(rng, -20, 20)
    eigenvalues[rng.random(levels) < rng.choice([0, 0.2])] = 0
    energy = log_uniform(rng, -rng.choice([1, 30]), 2, levels) * (rng.random(levels) < 0.8)
    multiplicity = np.floor(log_uniform(rng, 0, rng.choice([0, 3, 12, 30]), levels))
    tail_trace = rng.choice([0, 0, eigenvalues.max() * log_uniform(rng, -30, 5)])
    tail_energy = rng.choice([0, 0, log_uniform(rng, -20, 1)])
    return kernel.Spectrum(eigenvalues, energy, multiplicity, tail_trace, tail_energy)


def draw_sizes(rng, spectrum, count):
    """Sizes of any magnitude, half of them at or beside a point where a level fills up."""
    steps = np.cumsum(spectrum.multiplicity[np.argsort(-spectrum.eigenvalues)])
    # Beyond 2^53 a sum of multiplicities is rounded, and the gap to it means nothing.
    steps = rng.choice(np.append(steps[steps < 2**53], 1), count)
    steps = np.where(rng.random(count) < 0.3, steps.max(), steps)
    beside = steps * (1 + rng.choice([-1, 0, 1], count) * log_uniform(rng, -12, -1, count))
    anywhere = log_uniform(rng, -3, np.log10(spectrum.multiplicity.sum()) + 6, count)
    return np.where(rng.random(count) < 0.5, beside, anywhere)


def draw_ridges(rng, spectrum, count):
    scale = spectrum.eigenvalues.max() or 1
    return (
        scale * log_uniform(rng, rng.choice([-100, -20, -3]), 20, count) * (rng.random(count) < 0.6)
    )


def draw_noise(rng):
    return rng.choice([0, 0.25, log_uniform(rng, -20, 10)])


def assert_never_rises(values):
    assert (values[1:] <= values[:-1] * (1 + 1e-12)).all()


@pytest.mark.parametrize("seed", range(SCALE))
def test_curves_are_finite_and_monotone(seed):
    rng = np.random.default_rng([1, seed])
    for _ in range(50):
        spectrum, noise = draw_spectrum(rng), draw_noise(rng)
        sizes = np.sort(draw_sizes(rng, spectrum, POINTS))
        ridges = np.sort(draw_ridges(rng, spectrum, POINTS))
        n, width, alpha = rng.choice(sizes), rng.choice(sizes), rng.choice(ridges)
        by_n, by_alpha = spectrum.krr(sizes, alpha, noise), spectrum.krr(n, ridges, noise)
        by_width = spectrum.rfrr(n, sizes, alpha, noise)
        narrow_by_alpha = spectrum.rfrr(n, width, ridges, noise)
        for fit in (by_n, by_alpha, by_width, narrow_by_alpha):
            assert all((getattr(fit, name) >= 0).all() for name in FIELDS)  # NaN fails
            assert (np.isfinite(fit.risk) | (fit.alpha == 0)).all()
        assert_never_rises(by_n.effective_ridge)
        assert_never_rises(by_width.effective_ridge)
        assert_never_rises(by_width.train_error)
        for fit in (by_alpha, narrow_by_alpha):
            assert_never_rises(fit.effective_ridge[::-1])
            assert_never_rises(fit.train_error[::-1])
            assert_never_rises(fit.variance)


@pytest.mark.parametrize("seed", range(SCALE))
def test_no_point_of_a_curve_beats_the_searches(seed):
    rng = np.random.default_rng([2, seed])
    for _ in range(20):
        spectrum, noise = draw_spectrum(rng, 300), draw_noise(rng)
        sizes, ridges = draw_sizes(rng, spectrum, 8), draw_ridges(rng, spectrum, POINTS)
        best = np.minimum(spectrum.optimal_alpha(sizes, noise), 1e200)[:, None]
        rivals = np.hstack([best * [0.9, 1.1], np.tile(ridges, (8, 1))])
        least = spectrum.krr(sizes[:, None], best, noise).risk
        assert (least <= spectrum.krr(sizes[:, None], rivals, noise).risk * (1 + 1e-10)).all()

        risks = spectrum.krr(sizes, ridges[0], noise).risk
        sizes, risks = sizes[risks < np.inf], risks[risks < np.inf] * (1 + 1e-9)
        needed = spectrum.samples_for(risks, ridges[0], noise)
        assert (needed <= sizes * (1 + 1e-12)).all()
        around = needed[needed > 0, None] * [1 - 1e-12, 1, 1 + 1e-12]
        reached = spectrum.krr(around, ridges[0], noise).risk
        assert (reached.min(axis=1) <= risks[needed > 0] * (1 + 1e-10)).all()


def in_many_digits(spectrum, n, width, alpha, noise):
    """The formulas as they are written, subtractions and all, with digits to spare."""
    mpf = mpmath.mpf
    columns = (spectrum.eigenvalues, spectrum.multiplicity, spectrum.energy)
    levels = [tuple(map(mpf, level)) for level in zip(*columns, strict=True) if level[0]]
    lost = mpmath.fsum([spectrum.tail_energy, *spectrum.energy[spectrum.eigenvalues == 0]])
    n, width, alpha, noise, tail = map(mpf, (n, width, alpha, noise, spectrum.tail_trace))
    rank, size = mpmath.fsum(m for _, m, _ in levels), min(n, width)
    if not alpha and not tail and rank <= size:
        bias, variance = (
            x / (n - rank) if n > rank else x and np.inf for x in (lost * n, noise * rank)
        )
        return bias + variance, bias, variance, (lost + noise) * (1 - rank / n), 0

    def freedom(kappa):
        return tail / kappa + mpmath.fsum(m * x / (x + kappa) for x, m, _ in levels)

    def slope(kappa):
        return tail / kappa + mpmath.fsum(m * x * kappa / (x + kappa) ** 2 for x, m, _ in levels)

    low, high = mpf("1e-400"), mpf("1e400")
    for _ in range(50):
        kappa = mpmath.sqrt(low * high)
        used = freedom(kappa)
        too_small = used > size or kappa * (n - used) * (1 - used / width) < alpha
        low, high = (kappa, high) if too_small else (low, kappa)
    for _ in range(7):  # Newton's method on D + min(u, w) = min(n, N)
        c = alpha / kappa
        root = mpmath.sqrt((n - width) ** 2 + 4 * width * c)
        spare, spare_slope = (root - abs(n - width)) / 2, c and width * c / root
        kappa *= 1 + (freedom(kappa) + spare - size) / (slope(kappa) + spare_slope)
    used, g = freedom(kappa) if alpha else size, slope(kappa)
    u, w = n - used, width - used
    chi = g / (g + w)
    z = u + chi * w
    bias = lost + mpmath.fsum(
        e * kappa * (kappa + chi * x) / (x + kappa) ** 2 for x, _, e in levels
    )
    variance = chi * g + mpmath.fsum(m * (x / (x + kappa)) ** 2 for x, m, _ in levels)
    bias, variance = (x / z if z else x and np.inf for x in (n * bias, noise * variance))
    return (
        bias + variance,
        bias,
        variance,
        u and (u / n) ** 2 * (bias + variance + noise),
        n * kappa,
    )


def test_errors_against_many_digits():
    rng = np.random.default_rng(3)
    peak = dict.fromkeys(FIELDS, 0.0)
    for _ in range(25 * SCALE):
        spectrum, noise = draw_spectrum(rng, 150), draw_noise(rng)
        n, width = draw_sizes(rng, spectrum, 2)
        width, alpha = rng.choice([None, width]), draw_ridges(rng, spectrum, 1)[0]
        fit = spectrum.rfrr(n, width, alpha, noise) if width else spectrum.krr(n, alpha, noise)
        with mpmath.workdps(700):
            exact = in_many_digits(spectrum, n, width or "1e250", alpha, noise)
        for name, expected in zip(FIELDS, map(float, exact), strict=True):
            if (value := getattr(fit, name)) != expected and expected > 1e-200:
                peak[name] = max(peak[name], abs(value / expected - 1))
            assert value == pytest.approx(expected, rel=1e-12, abs=1e-200), (name, fit, spectrum)
    print(peak)
