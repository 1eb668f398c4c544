"""The surrogate loss exists on both sides of the threshold."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mmtheory as mm
from tests.models import log_floats, models, ratios, threshold


def test_known_values_below_the_threshold():
    result = mm.IndependentFeatures(mm.Logistic(2)).fixed_point(kappa=[0, 0.5, 1], p_over_n=0.2)
    assert_allclose(result.surrogate_loss, [0, 0.1126756603, 0.4536860902], rtol=1e-9)
    assert not result.separable.any()
    assert np.isnan(result.infeasibility).all()


@settings(max_examples=12)
@given(models, st.floats(0.1, 3), log_floats(1e-4, 10))
def test_it_is_the_squared_hinge_at_a_bounded_norm(model, share, ridge):
    at = ratios(model, share * threshold(model))
    fit = model.erm(loss="squared_hinge", ridge=ridge, **at)
    surrogate = model.fixed_point(kappa=1 / fit.norm, **at).surrogate_loss
    assert_allclose(surrogate, fit.train_loss / fit.norm**2, rtol=1e-8)


@settings(max_examples=8)
@given(models, log_floats(0.01, 3))
def test_it_is_continuous_across_the_threshold(model, kappa):
    p_over_n = threshold(model) * (1 + np.array([-1e-7, 0, 1e-7]))
    surrogate = model.fixed_point(kappa=kappa, **ratios(model, p_over_n)).surrogate_loss
    assert surrogate[1] > 0
    assert_allclose(surrogate, surrogate[1], rtol=1e-4)


def test_it_agrees_with_simulation_and_with_more_digits():
    model = mm.IndependentFeatures(mm.Logistic(2, 1), fit_intercept=True)
    run = mm.simulate(model, n=200, p=30, trials=20, kappa=1.5, rng=0)
    mean, error = run.estimate("surrogate_loss")
    theory = model.fixed_point(kappa=[0.1, 1.5], p_over_n=0.15).surrogate_loss
    assert abs(mean - theory[1]) < 4 * error < 0.15 * theory[1]
    exact = model.fixed_point(kappa=[0.1, 1.5], p_over_n=0.15, digits=15).surrogate_loss
    assert_allclose(theory, exact.astype(float), rtol=1e-12)


@settings(max_examples=6)
@given(models)
def test_on_the_threshold_it_rises_faster_than_kappa_squared_however_small_kappa_is(model):
    kappa = np.geomspace(1e-5, 1, 60)
    on, below = (
        model.fixed_point(kappa=kappa, **ratios(model, threshold(model) * share)).surrogate_loss
        for share in (1, 1 - 1e-13)
    )
    assert np.all(np.diff(on / kappa**2) > 0)
    assert_allclose(on, below, rtol=1e-6)
