import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mmtheory import kernel

CUBIC = [0, 1, 1, 0.5]
DIMENSIONS = (10**2, 10**4, 10**6)


def assert_vanishing(gaps, last):
    gaps = np.abs(gaps)
    assert (gaps[1:] < gaps[:-1] / 5).all()
    assert gaps[-1] < last


@pytest.mark.parametrize("builder", [kernel.sphere, kernel.hypercube])
@pytest.mark.parametrize(("power", "left"), [(0.5, 2.5), (1.5, 1.5), (2.5, 0.5)])
def test_between_steps_the_risk_tends_to_the_staircase_and_the_shrinkage_formula(
    builder, power, left
):
    gaps = []
    for d in DIMENSIONS:
        spectrum, n = builder("exponential", d, CUBIC), d**power
        assert spectrum.staircase(n) == left
        risk = spectrum.krr(n, 0.1, 0.25).risk
        gaps.append([risk - left, risk - spectrum.shrinkage_limit(n, 0.1)])
    for column in np.transpose(gaps):
        assert_vanishing(column, last=0.01)


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("psi", [0.3, 1, 4])
def test_on_a_step_the_risk_tends_to_the_polynomial_limit(degree, psi):
    gaps = []
    for d in DIMENSIONS:
        spectrum = kernel.sphere("exponential", d, CUBIC)
        masses = spectrum.eigenvalues * spectrum.multiplicity
        limit = kernel.polynomial_limit(psi, (1.1 - masses[: degree + 1].sum()) / masses[degree])
        above = sum(CUBIC[degree + 1 :])
        risk = CUBIC[degree] * limit.bias_factor + (above + 0.25) * limit.variance_factor + above
        gaps.append(spectrum.krr(psi * spectrum.multiplicity[degree], 0.1, 0.25).risk - risk)
    assert_vanishing(gaps, last=1e-4)


@pytest.mark.parametrize(
    ("n_power", "width_power"), [(1.5, 2.5), (2.5, 1.5), (0.5, 1.5), (2.5, 0.5)]
)
def test_random_features_tend_to_the_larger_of_their_two_errors(n_power, width_power):
    gaps = []
    for d in DIMENSIONS:
        spectrum, n, width = kernel.sphere("exponential", d, CUBIC), d**n_power, d**width_power
        approximation, statistical = spectrum.rfrr(1e40, width).risk, spectrum.krr(n, 0, 0.25).risk
        gaps.append(spectrum.rfrr(n, width, 0, 0.25).risk - max(approximation, statistical))
    assert_vanishing(gaps, last=1e-4)


@given(psi=st.floats(1e-6, 1e6) | st.just(1), zeta=st.floats(1e-30, 1e6) | st.just(0))
def test_the_polynomial_limit_is_an_isotropic_linear_model(psi, zeta):
    limit, fit = kernel.polynomial_limit(psi, zeta), kernel.Spectrum(1, 1).krr(psi, zeta, 1)
    assert_allclose([limit.bias_factor, limit.variance_factor], [fit.bias, fit.variance], 1e-12)


def test_the_shrinkage_formula_counts_whole_levels():
    spectrum = kernel.Spectrum([0.5, 0.01, 0.01, 0], [1, 1, 1, 4], [2, 10, 20, 1], 0.2, 0.5)
    assert spectrum.staircase([1, 2, 20, 32, 100]).tolist() == [7.5, 6.5, 6.5, 4.5, 4.5]
    kappa = (0.1 + 0.2 + 0.3) / 20
    expected = (kappa / (0.5 + kappa)) ** 2 + 2 * (kappa / (0.01 + kappa)) ** 2 + 4.5
    assert_allclose(spectrum.shrinkage_limit(20, 0.1), expected, rtol=1e-14)


def test_spiked_sample_sizes_follow_the_effective_dimension():
    for snr in (1, 4, 16, 64, 256):
        n = kernel.spiked("exponential", 1024, 16, snr, [0, 0, 1]).samples_for(0.5)
        assert 0.35 < n / kernel.effective_dimension(1024, 16, snr) ** 2 < 0.63
    with pytest.raises(ValueError, match="signal_dim must be at most d = 10"):
        kernel.effective_dimension(10, [5, 20], 1)
