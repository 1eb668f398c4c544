import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

import mmtheory as mm
from mmtheory import kernel
from mmtheory.kernel.functions import NAMES
from mmtheory.numerics.quadrature import panel_rule

SERIES = [1, 0.5, 2, 1, 0.3]
PLAIN = [kernel.sphere, kernel.hypercube]


def masses(spectrum):
    return spectrum.eigenvalues * spectrum.multiplicity


def all_eigenvalues(spectrum, size):
    values = np.repeat(
        spectrum.eigenvalues, (spectrum.multiplicity * (spectrum.eigenvalues > 0)).astype(int)
    )
    return np.sort(np.pad(values, (0, size - values.size)))


@pytest.mark.parametrize("builder", PLAIN)
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("d", [3, 24, 70, 2000, 10**6])
def test_quadrature_agrees_with_series_and_closed_forms(builder, name, d):
    named, integrated = builder(name, d, [1]), builder(NAMES[name], d, [1])
    for spectrum in (named, integrated):
        assert_allclose(masses(spectrum).sum() + spectrum.tail_trace, 1, rtol=1e-14)
    count = integrated.eigenvalues.size
    gap = np.abs(masses(named)[:count] - masses(integrated))
    assert (gap <= 1e-14 * np.sqrt(integrated.multiplicity) + 1e-11 * masses(integrated)).all()


@given(
    builder=st.sampled_from(PLAIN),
    series=st.lists(st.just(0) | st.floats(1e-3, 10), min_size=1, max_size=12).filter(any),
    d=st.integers(3, 10**6),
)
def test_masses_and_tail_sum_to_h_of_one(builder, series, d):
    spectrum = builder(series, d, [1])
    assert_allclose(masses(spectrum).sum() + spectrum.tail_trace, sum(series), rtol=1e-13)


@pytest.mark.parametrize("h", [lambda t: (1 + t) ** 2, lambda t: math.pow(1 + t, 2), [1, 2, 1]])
@pytest.mark.parametrize("d", [16, 10**6])
def test_a_polynomial_keeps_its_finite_rank(h, d):
    spectrum = kernel.sphere(h, d, lambda x: x * x)
    rank = d + d * (d + 1) // 2
    assert spectrum.tail_trace == spectrum.tail_energy == 0
    assert spectrum.krr(rank, noise_variance=[0, 1]).risk.tolist() == [0, np.inf]


def askey(t, power):
    """Positive definite up to dimension 2 power - 1, with a kink at distance 0.9."""
    return np.maximum(0.9 - np.sqrt(2 - 2 * t), 0) ** power


def test_kinks_of_h_and_of_the_target_are_found():
    spectrum = kernel.sphere(lambda t: askey(t, 2), 3, lambda x: 1.0 * (x > math.sqrt(3) * 0.7))
    # In three dimensions t is uniform, and the integrands are polynomials of the distance r.
    k = np.arange(1, 200)
    r, weights = panel_rule(np.linspace(0, 0.9, 30))
    expected = special.eval_legendre(k[:, None], 1 - r * r / 2) @ (weights * (0.9 - r) ** 2 * r / 2)
    assert_allclose(spectrum.eigenvalues[k], expected, rtol=1e-10, atol=1e-16)
    step = special.eval_legendre(k - 1, 0.7) - special.eval_legendre(k + 1, 0.7)
    assert_allclose(spectrum.energy[k], step**2 / (8 * k + 4), rtol=1e-10, atol=1e-16)


@pytest.mark.parametrize(
    ("d", "patch", "pooling"),
    [
        *[(9, 5, 1), (9, 4, 3), (9, 3, 9), (8, 4, 4), (8, 1, 2), (8, 2, 5)],
        *[(9, 9, 3), (8, 8, 2), (8, 8, 8), (7, 7, 1)],
    ],
)
def test_convolutional_spectra_match_diagonalisation(d, patch, pooling):
    z = np.array(list(itertools.product([-1.0, 1.0], repeat=d)))
    patches = [np.roll(z, -i, axis=1)[:, :patch] for i in range(d)]
    terms = itertools.product(range(d), range(pooling), range(pooling))
    gram = sum(
        np.exp(patches[(i + s) % d] @ patches[(i + r) % d].T / patch - 1) for i, s, r in terms
    )
    values, vectors = np.linalg.eigh(gram / (d * pooling * len(z)))

    # Degrees 1 and 2 of a symmetric function, summed over the patches.
    sums = np.array([each.sum(axis=1) for each in patches])
    parts = [sums.sum(axis=0), (sums**2 - patch).sum(axis=0)][:patch]
    target = sum(part / np.linalg.norm(part) for part in parts)
    spectrum = kernel.convolutional("exponential", d, patch, pooling, [0] + [1] * len(parts))
    assert_allclose(all_eigenvalues(spectrum, len(z)), values, atol=1e-14)
    for power in (0, 1, 2):
        moment = (target @ vectors) ** 2 @ values**power
        assert_allclose(spectrum.energy @ spectrum.eigenvalues**power, moment, rtol=1e-11)


def sphere_rule(d, order):
    """Unit vectors and weights that integrate polynomials of degree below 2 order exactly."""
    angles = np.pi * np.arange(2 * order) / order
    z, weights = np.column_stack([np.cos(angles), np.sin(angles)]), np.ones(2 * order)
    for dimension in range(3, d + 1):
        t, more = special.roots_gegenbauer(order, (dimension - 2) / 2)
        z = np.column_stack([np.repeat(t, len(z)), np.kron(np.sqrt(1 - t * t)[:, None], z)])
        weights = np.kron(more, weights)
    return z, weights / weights.sum()


def operator_eigenvalues(gram, weights):
    return np.linalg.eigvalsh(np.sqrt(weights)[:, None] * gram * np.sqrt(weights))


@pytest.mark.parametrize(("d", "degree"), [(3, 4), (4, 4), (5, 3), (6, 2)])
def test_cyclic_spectra_match_diagonalisation(d, degree):
    h = np.polynomial.Polynomial(SERIES[: degree + 1])
    z, weights = sphere_rule(d, degree + 1)
    gram = np.mean([h(z @ np.roll(z, shift, axis=1).T) for shift in range(d)], axis=0)
    spectrum = kernel.cyclic(h.coef, d, [1])
    assert_allclose(
        all_eigenvalues(spectrum, len(z)), operator_eigenvalues(gram, weights), atol=1e-14
    )


@pytest.mark.parametrize("h", [SERIES[:3], np.polynomial.Polynomial(SERIES[:3])])
def test_spiked_spectra_match_diagonalisation(h):
    (signal, first), (rest, second) = sphere_rule(3, 3), sphere_rule(4, 3)
    t = np.kron(signal @ signal.T, np.ones((54, 54))) * 15 + np.tile(rest @ rest.T, (18, 18)) * 4
    values = operator_eigenvalues(np.polyval(SERIES[2::-1], t / 19), np.kron(first, second))
    assert_allclose(all_eigenvalues(kernel.spiked(h, 7, 3, 5, [1]), len(t)), values, atol=1e-14)


def test_averaging_over_shifts_divides_the_trace_of_the_tail():
    # K(z, z) is the mean of h over the shifts of z, and all but one are nearly orthogonal to z.
    spectrum = kernel.cyclic("relu", 10**6, [1])
    assert_allclose(masses(spectrum).sum() + spectrum.tail_trace, 1 / np.pi, rtol=1e-5)


def test_pooling_multiplies_the_largest_eigenvalues_of_the_tail():
    plain, pooled = (
        kernel.hypercube("relu", 200, [1]),
        kernel.convolutional("relu", 200, 200, 5, [1]),
    )
    assert pooled.tail_eigenvalue == 5 * plain.tail_eigenvalue > 0


def test_convolution_over_everything_without_pooling_is_the_hypercube():
    first, second = (
        kernel.convolutional("relu", 60, 60, 1, "abs"),
        kernel.hypercube("relu", 60, "abs"),
    )
    assert_allclose(first.krr([10, 1e5], 0, 1).risk, second.krr([10, 1e5], 0, 1).risk, rtol=1e-12)


@pytest.mark.parametrize(("capacity", "source"), [(1.01, 0.01), (1.5, 0.25), (6, 0.1), (38, 2)])
def test_an_infinite_power_law_is_the_limit_of_finite_ones(capacity, source):
    size = 200_000
    head, whole = kernel.power_law(capacity, source, size), kernel.power_law(capacity, source)
    tails = special.zeta([capacity, 1 + 2 * capacity * source], size + 1)
    assert_allclose(masses(whole).sum() + whole.tail_trace, special.zeta(capacity), rtol=1e-13)
    n = [1, 10] if capacity < 2 else [1, 100, 5000]  # for which the cut at `size` does not matter
    expected = kernel.Spectrum(head.eigenvalues, head.energy, 1, *tails).krr(n).risk
    assert_allclose(whole.krr(n).risk, expected, rtol=1e-5 if capacity < 2 else 1e-9)


@pytest.mark.parametrize("builder", [*PLAIN, kernel.cyclic])
@pytest.mark.parametrize("h", [[1, -0.1], [1, 1, 0, -1e-3], np.cos, np.abs, lambda t: -np.exp(t)])
def test_an_indefinite_kernel_is_refused(builder, h):
    with pytest.raises(ValueError, match="not a positive semi-definite kernel"):
        builder(h, 24, [1])


def test_definiteness_depends_on_the_dimension():
    assert kernel.sphere([-0.1, 0, 1], 10, [1]).eigenvalues[0] == 0
    with pytest.raises(ValueError, match="degree 0 has a negative eigenvalue"):
        kernel.sphere([-0.1, 0, 1], 11, [1])
    with pytest.raises(ValueError, match="high degrees have a total mass"):
        kernel.sphere(lambda t: 1 + t - t**9, 10**6, [1])


def test_spiked_data_need_a_smooth_kernel():
    with pytest.raises(ValueError, match="not a positive semi-definite kernel"):
        kernel.spiked(np.abs, 40, 10, 4, [1])
    with pytest.raises(mm.ConvergenceError, match="must be smooth"):
        kernel.spiked(lambda t: askey(t, 3.5), 6, 3, 1e4, [1])


@pytest.mark.parametrize(
    ("builder", "arguments", "error", "message"),
    [
        (kernel.sphere, ("rbf", 24, [1]), ValueError, "h must be one of exponential"),
        (kernel.sphere, ([0, 0], 24, [1]), ValueError, "h must not be zero"),
        (kernel.sphere, (np.log, 24, [1]), ValueError, "h must be finite"),
        (kernel.sphere, (np.ones(5000), 24, [1]), ValueError, "1 to 2,000 numbers"),
        (kernel.sphere, ("relu", 2, [1]), ValueError, "d must be from 3"),
        (kernel.sphere, ("relu", 3.5, [1]), TypeError, "d must be a whole number"),
        (kernel.sphere, ("relu", 24, "cosh"), ValueError, "target must be one of abs"),
        (kernel.sphere, ("relu", 24, 1), ValueError, "target must be a name, a function or a list"),
        (kernel.sphere, ("relu", 24, [1, -1]), ValueError, "target must be non-negative"),
        (kernel.hypercube, ("relu", 3, [1] * 5), ValueError, "energy above degree d = 3"),
        (kernel.convolutional, ("relu", 24, 13, 1, [1]), ValueError, r"\(d \+ 1\)/2 = 12"),
        (kernel.convolutional, ("relu", 24, 8, 25, [1]), ValueError, "pooling must be from 1"),
        (kernel.convolutional, ("relu", 10**5, 1000, 7, [1]), ValueError, "levels; the limit"),
        (kernel.spiked, ("relu", 24, 22, 1, [1]), ValueError, "signal_dim must be from 3 to 21"),
        (kernel.spiked, ("relu", 24, 8, 0, [1]), ValueError, "snr must be positive"),
        (kernel.power_law, (1, 0.5), ValueError, "needs capacity > 1"),
        (kernel.power_law, (50, 0.5), ValueError, "capacity must be at most"),
        (kernel.power_law, (2, 0.5, 10**9), ValueError, "size must be from 1"),
    ],
)
def test_bad_input(builder, arguments, error, message):
    with pytest.raises(error, match=message):
        builder(*arguments)
