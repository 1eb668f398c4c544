import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mmtheory as mm
from mmtheory.simulation.allocation import require_faithful
from mmtheory.simulation.distributions import ENTRIES, IndependentEntries, Overlaps, RandomLayers


@pytest.mark.parametrize("name", ENTRIES)
def test_entries_are_standardised(name):
    entries = ENTRIES[name](np.random.default_rng(0), (400, 400))
    assert_allclose([entries.mean(), entries.var()], [0, 1], atol=0.015)


def test_theta_is_spread_evenly_within_a_level():
    model = mm.IndependentFeatures(mm.Sign(), [4, 1], theta=[-3, 2], weights=[1, 4])
    distribution = IndependentEntries.of_model(model, 5, "gaussian")
    assert_allclose(distribution.scales, [1, 1, 1, 1, 2])
    assert_allclose(distribution.rho * distribution.teacher / distribution.scales, [1, 1, 1, 1, -3])


def test_moves_of_the_signal_may_cancel_only_if_they_are_small():
    def model(thin):  # two levels that get no feature, on either side of one that gets them all
        eigenvalues = np.array([1, *thin])
        return mm.IndependentFeatures(
            mm.Sign(), eigenvalues, [0, 1, 1] / eigenvalues**0.5, [999, 1, 1]
        )

    require_faithful(model([1 / 1.2, 1 / 0.8]), 10)
    with pytest.raises(mm.InputError, match="p=10 is too small"):
        require_faithful(model([1 / 1.6, 1 / 0.4]), 10)


@given(levels=st.integers(1, 300), p=st.integers(20, 300))
def test_any_p_keeps_the_signal_and_the_trace(levels, p):
    eigenvalues = np.linspace(1, 3, levels)
    model = mm.IndependentFeatures(mm.Sign(), eigenvalues, np.cos(np.arange(levels)))
    distribution = IndependentEntries.of_model(model, p, "gaussian")
    assert distribution.scales.size == p
    assert_allclose(np.linalg.norm(distribution.teacher), 1)
    assert_allclose(np.mean(distribution.scales**2), eigenvalues.mean(), atol=2 / p)


@pytest.mark.parametrize(("p", "d"), [(4, 7), (7, 4)])
def test_overlaps_follow_their_definitions(p, d):
    rng, model = np.random.default_rng(0), mm.RandomFeatures(mm.Sign(), "relu")
    layer = RandomLayers.of_model(model, p, d, True).for_trial(rng)
    coef, relu = rng.normal(size=p), model.activation
    covariance = relu.mu1**2 * layer.weights @ layer.weights.T + relu.mu2**2 * np.eye(p)
    teacher = np.linalg.solve(covariance, layer.weights[:, 0])
    overlaps = layer.overlaps(coef)
    assert_allclose(overlaps.pi1, coef @ covariance @ teacher / np.linalg.norm(teacher))
    assert_allclose(overlaps.pi2, coef @ covariance @ coef)
    sampled = layer.sampled_error(coef, 0.3, rng, 200_000)
    assert layer.gaussian_error(overlaps, 0.3) == pytest.approx(sampled, abs=0.005)


@pytest.mark.parametrize("angle", [0, 1e-4, 1, np.pi / 2, np.pi])
def test_gaussian_error_of_noiseless_labels_is_the_angle(angle):
    distribution = IndependentEntries.of_model(mm.IndependentFeatures(mm.Sign()), 2, "gaussian")
    error = distribution.gaussian_error(Overlaps(0, np.cos(angle), np.cos(angle), 1), 0)
    assert error == pytest.approx(angle / np.pi, abs=1e-11)
