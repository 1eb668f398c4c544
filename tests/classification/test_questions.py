"""Infinite width, the inverse curves, the Bayes error and benign overfitting."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr

import mmtheory as mm
from tests.models import independent_models, log_floats, random_features_models, threshold


@given(random_features_models, log_floats(0.1, 30))
def test_finite_widths_converge_to_the_wide_limit(model, n_over_d):
    limit, wide = (
        model.wide_limit(n_over_d=n_over_d),
        model.max_margin(p_over_d=1e12, n_over_d=n_over_d),
    )
    assert_allclose(wide.margin / 1e6, limit.normalized_margin, rtol=1e-5)
    assert_allclose(wide.test_error, limit.test_error, rtol=1e-5)


def test_wide_limit_of_an_even_activation():
    assert_allclose(mm.RandomFeatures(mm.Sign(), "abs").wide_limit(n_over_d=3).test_error, 0.5)
    model, q = mm.RandomFeatures(mm.Probit(1, 1), "abs"), ndtr(np.sqrt(0.5))
    limit = model.wide_limit(n_over_d=3)
    margin = model.activation.mu2 / np.sqrt(12 * q * (1 - q))
    assert_allclose(
        [limit.normalized_margin, limit.test_error, limit.support_fraction],
        [margin, 1 - q, 1],
        rtol=1e-12,
    )


@settings(max_examples=10)
@given(random_features_models, st.floats(0.05, 0.99))
def test_width_for_inverts_the_margin(model, fraction):
    n_over_d = np.array([0.5, 5])
    width = model.width_for(n_over_d=n_over_d, margin_fraction=fraction)
    margin = model.max_margin(p_over_d=width, n_over_d=n_over_d).margin / np.sqrt(width)
    assert_allclose(
        margin, fraction * model.wide_limit(n_over_d=n_over_d).normalized_margin, rtol=1e-9
    )


def test_width_for_a_test_error():
    model = mm.RandomFeatures(mm.Logistic(4), "tanh")
    errors = model.max_margin(p_over_d=[0.8, 30, 1e4], n_over_d=2).test_error
    widths = model.width_for(n_over_d=2, test_error=[0.45, *errors, 0.25])
    assert_allclose(widths, [2 * threshold(model), 0.8, 30, 1e4, np.nan], rtol=1e-8)
    assert np.isnan(model.width_for(n_over_d=2, margin_fraction=[1, 1.5])).all()
    assert np.isnan(
        mm.RandomFeatures(mm.Logistic(4), "linear").width_for(n_over_d=20, test_error=0.5)
    )


@settings(max_examples=10)
@given(independent_models(), log_floats(0.6, 1e6))
def test_ratio_for_inverts_the_margin(model, p_over_n):
    margin = model.max_margin(p_over_n=p_over_n).margin
    assert_allclose(model.ratio_for(margin=[0, margin]), [threshold(model), p_over_n], rtol=1e-8)


def test_ratio_for_a_rising_a_falling_and_a_dipping_error():
    rising = mm.IndependentFeatures(mm.Logistic(2))
    error = rising.max_margin(p_over_n=3).test_error
    assert_allclose(rising.ratio_for(test_error=[0.3, error, 0.5]), [np.nan, 3, np.inf], rtol=1e-8)
    falling = mm.IndependentFeatures(mm.Logistic(1, -2), fit_intercept=True)
    assert_array_equal(falling.ratio_for(test_error=[0.15, 0.2]), [np.nan, np.inf])

    # A target just above the bottom of a dip is met only in a sliver, far narrower than the scan.
    dipping = mm.IndependentFeatures(mm.Logistic(3), [10, 0.01], [0.3, 0], [1, 999])
    grid = np.geomspace(1, 1000, 4000)
    errors = dipping.max_margin(p_over_n=grid).test_error
    bottom = np.argmin(errors)
    assert 0 < bottom < 3990
    found = dipping.ratio_for(test_error=[errors[bottom + 2], errors[bottom] - 1e-6])
    assert_allclose(found, [grid[bottom + 2], np.nan], rtol=1e-8)


@pytest.mark.parametrize(
    ("link", "variance", "error"),
    [
        (mm.Probit(3), 4, np.arctan(1 / 6) / np.pi),
        (mm.Probit(1e4), 1, np.arctan(1e-4) / np.pi),
        (mm.Sign(1, 0.1), 1, 0.1),
        (mm.Logistic(0, 1), 1, 1 / (1 + np.e)),
        (mm.CustomLink(lambda t: np.where(np.abs(t) > 1, 0.7, 0)), 1, 0.6 * ndtr(-1)),
    ],
)
def test_bayes_error(link, variance, error):
    assert_allclose(mm.IndependentFeatures(link, variance).bayes_error(), error, rtol=1e-11)


def test_benign_overfitting_follows_its_definition():
    rng = np.random.default_rng(0)
    x, theta, n = (
        np.append(rng.exponential(size=195) ** 3, [0, 0, 1, 1, 1]),
        rng.standard_normal(200) / 20,
        30,
    )
    model = mm.IndependentFeatures(mm.Logistic(), x, theta)

    def rates(cut):
        top, tail = x > cut, x[x <= cut] / cut
        bias = (cut * tail.sum() / n) ** 2 * np.sum(theta[top] ** 2 / x[top]) + x[~top] @ theta[
            ~top
        ] ** 2
        return bias / (x @ theta**2), top.sum() / n + n * np.sum(tail**2) / tail.sum() ** 2

    given_cuts = model.benign_overfitting(n=n, cut=[0.5, 1])
    assert_allclose(
        np.transpose([given_cuts.bias_bound, given_cuts.variance_bound]), [rates(0.5), rates(1)]
    )
    best = model.benign_overfitting(n=n)
    assert best.cut == min(x[x > 0], key=lambda cut: sum(rates(cut)))
    assert_allclose(
        best.excess_error, model.max_margin(p_over_n=200 / n).test_error - model.bayes_error()
    )


@pytest.mark.parametrize("offset", [-8, 8])
def test_the_bayes_error_of_a_custom_link_with_either_label_rare(offset):
    link = mm.Logistic(1, offset)
    custom, named = (mm.IndependentFeatures(each) for each in (mm.CustomLink(link), link))
    assert_allclose(custom.bayes_error(), named.bayes_error(), rtol=1e-11)


def test_benign_overfitting_of_a_spectrum_that_underflows():
    def result(size, n):
        spectrum = np.exp(-np.arange(size)), np.eye(1, size)[0]
        return mm.IndependentFeatures(mm.Logistic(4), *spectrum).benign_overfitting(n=n)

    # Eigenvalues far below the n-th change nothing.
    short, long = result(150, 50).to_dict(), result(1000, [50, 600]).to_dict()
    for name, column in short.items():
        assert_allclose(long[name][0], column[0], rtol=1e-10)
        assert np.isfinite(long[name][1])


def test_a_tiny_target_when_the_threshold_is_zero():
    model = mm.IndependentFeatures(mm.Sign())
    p_over_n = model.ratio_for(test_error=1e-20)
    assert_allclose(model.max_margin(p_over_n=p_over_n).test_error, 1e-20, rtol=1e-8)
