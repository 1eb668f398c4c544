import numpy as np
import pytest
from numpy.testing import assert_allclose

import mmtheory as mm
from mmtheory import kernel

CUBIC = [0, 1, 1, 0.5]


def without_geometry(spectrum):
    levels = spectrum.eigenvalues, spectrum.energy, spectrum.multiplicity
    return kernel.Spectrum(*levels, spectrum.tail_trace, spectrum.tail_energy)


@pytest.mark.parametrize(
    ("builder", "arguments", "n", "cause"),
    [
        (kernel.sphere, ("exponential", 3), 50, "the dimension is below 8"),
        (kernel.sphere, ([1] * 7, 3), 55, "the dimension is below 8"),
        (kernel.cyclic, ("exponential", 3), 20, "the dimension is below 8"),
        (kernel.hypercube, ("exponential", 8), 200, "points repeat"),
        (kernel.hypercube, ("exponential", 8), 270, "points repeat"),
        (kernel.hypercube, ("exponential", 4), 45, "the dimension is below 8"),
        (kernel.convolutional, ("exponential", 10, 10, 10), 95, "points repeat"),
        (kernel.convolutional, ("exponential", 9, 5, 1), 146, "points repeat"),
        (kernel.spiked, ("exponential", 100, 3, 1e9), 40, "effective dimension is below 8"),
    ],
)
def test_what_is_refused_is_far_off_and_a_ridge_mends_it(builder, arguments, n, cause):
    spectrum = builder(*arguments, CUBIC)
    for alpha in (0, 1e-14):
        with pytest.raises(ValueError, match=f"n={n}, alpha={alpha}: .*{cause}.*simulate_kernel"):
            spectrum.krr(n, alpha)
    run = mm.simulate_kernel(spectrum, n, noise_variance=0.25, trials=10, rng=0)
    assert not 0.6 < without_geometry(spectrum).krr(n, 0, 0.25).risk / run.risk.mean() < 1.6
    assert np.isnan(run.compare().theory).all()
    run = mm.simulate_kernel(spectrum, n, alpha=3, noise_variance=0.25, trials=10, rng=0)
    assert_allclose(run.risk.mean(), run.theory().risk, rtol=0.2)


def test_every_finite_dimensional_method_refuses():
    spectrum = kernel.sphere("exponential", 4, CUBIC)
    for call in (spectrum.shrinkage, spectrum.optimal_alpha, lambda n: spectrum.rfrr(n, 500)):
        with pytest.raises(ValueError, match="simulate_kernel"):
            call(100)
    with pytest.raises(ValueError, match="simulate_kernel"):
        spectrum.samples_for(0.1)


@pytest.mark.parametrize(
    ("spectrum", "n"),
    [
        (kernel.sphere("exponential", 8, CUBIC), 300),
        (kernel.hypercube("exponential", 16, CUBIC), 256),
        (kernel.hypercube([1, 1], 4, CUBIC), 100),
        (kernel.convolutional("exponential", 16, 8, 1, CUBIC), 600),
        (kernel.spiked("exponential", 100, 3, 30, CUBIC), 100),
    ],
)
def test_sound_ridgeless_points_are_not_refused(spectrum, n):
    assert spectrum.krr(n).risk == without_geometry(spectrum).krr(n).risk


@pytest.mark.parametrize(
    ("spectrum", "sound", "beyond", "alpha"),
    [
        (kernel.sphere("relu_ntk", 3, "relu"), 1e5, 1e8, 0.1),
        (kernel.sphere("exponential", 10**6, CUBIC), 1e30, 1e40, 0),
        (kernel.sphere("exponential", 8, CUBIC), 1e10, 1e13, 0),
        (kernel.sphere(np.exp, 24, CUBIC), 1e6, 1e10, 0),
        (kernel.power_law(2, 0.5), 1e15, 1e25, 0),
        (kernel.power_law(38, 0.5), 1e7, 1e8, 0),
    ],
)
def test_levels_left_in_the_tail_are_never_silently_needed(spectrum, sound, beyond, alpha):
    assert spectrum.krr(sound, alpha, 1).risk > 0
    with pytest.raises(ValueError, match="levels past those that this spectrum resolves"):
        spectrum.krr(beyond, alpha, 1)


def test_a_function_and_its_series_agree_wherever_both_answer():
    series, function = kernel.sphere("exponential", 24, CUBIC), kernel.sphere(np.exp, 24, CUBIC)
    n = np.geomspace(1, 1e6, 20)
    assert_allclose(function.krr(n, 0, 1).risk, series.krr(n, 0, 1).risk, rtol=1e-6)


def test_a_small_ridge_does_not_mend_a_cube_with_points_unseen():
    with pytest.raises(ValueError, match="points repeat"):
        kernel.hypercube("exponential", 8, CUBIC).krr(500, 0.01)


def test_a_simulation_that_rounding_would_spoil_is_refused():
    steep = kernel.power_law(12, 0.5)
    with pytest.raises(ValueError, match="more than double precision resolves"):
        mm.simulate_kernel(steep, 100)
    assert mm.simulate_kernel(steep, 30, noise_variance=1, trials=3, rng=0).train_error.max() < 1e-6


def test_samples_for_tells_never_from_unknown():
    assert np.isnan(kernel.power_law(2, 0.5).samples_for([0.005, 0.02], 0, 0.01)).tolist() == [1, 0]
    assert np.isnan(kernel.sphere("relu", 24, CUBIC).samples_for(0.4))
    with pytest.raises(ValueError, match="degrees that this spectrum leaves out"):
        kernel.sphere("exponential", 10**6, "relu").samples_for(1e-6)
