"""Every optimiser and inverse, against a dense scan of the curve that it searches."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mmtheory as mm
from tests.models import (
    LOSSES,
    independent_models,
    log_floats,
    models,
    random_features_models,
    ratios,
    threshold,
)

noiseless_models = st.builds(
    mm.IndependentFeatures,
    st.builds(mm.Sign, st.sampled_from([0, 0.5]), st.sampled_from([0, 1e-4])),
    st.sampled_from([1, [1, 1e-3]]),
    fit_intercept=st.booleans(),
)
ABOVE = 1 + np.geomspace(1e-6, 1e8, 1500)  # times the threshold


@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=8)
@given(st.one_of(models, noiseless_models), log_floats(1e-4, 100))
def test_no_ridge_beats_the_optimal_one(loss, model, p_over_n):
    at = ratios(model, p_over_n)
    best = model.optimal_ridge(loss=loss, **at)
    ridges = np.geomspace(1e-20, 1e8, 60 if loss == "logistic" else 600)
    scan = model.erm(loss=loss, ridge=ridges, **at).test_error
    assert best.test_error <= np.nanmin(scan) * (1 + 1e-9)
    if 0 < best.ridge < np.inf:
        assert_allclose(model.erm(loss=loss, ridge=best.ridge, **at).test_error, best.test_error)


@pytest.mark.parametrize(
    ("loss", "p_over_n", "ridge", "error"),
    [("hinge", 0.01, 8e-7, 0.004876), ("squared_hinge", 1e-4, 2.4e-12, 4.491e-5)],
)
def test_the_best_ridge_for_noiseless_labels_is_just_past_the_hard_margin(
    loss, p_over_n, ridge, error
):
    best = mm.IndependentFeatures(mm.Sign()).optimal_ridge(loss=loss, p_over_n=p_over_n)
    assert_allclose(best.ridge, ridge, rtol=0.03)
    assert_allclose(best.test_error, error, rtol=1e-4)


def targets_among(values):
    """Between scanned values that are clearly apart, so that no answer rests on rounding."""
    levels = np.unique(values.round(7))
    between = (levels[1:] + levels[:-1]) / 2
    return between[np.linspace(0, between.size - 1, 7).astype(int)]


def assert_first_to_meet(answers, targets, grid, values):
    """Each answer lies in the first cell of `grid` where the values come down to its target."""
    for answer, target in zip(answers, targets, strict=True):
        first = np.argmax(values <= target)
        if first:
            assert min(grid[first - 1 : first + 1]) <= answer <= max(grid[first - 1 : first + 1])
        else:
            assert (answer - grid[0]) * (grid[1] - grid[0]) <= 0


@settings(max_examples=12)
@given(independent_models())
def test_ratio_for_finds_the_extreme_ratio(model):
    grid = threshold(model) * ABOVE
    fit = model.max_margin(p_over_n=grid)
    errors = targets_among(fit.test_error)
    assert_first_to_meet(
        model.ratio_for(test_error=errors), errors, grid[::-1], fit.test_error[::-1]
    )
    margins = targets_among(fit.margin)
    assert_first_to_meet(model.ratio_for(margin=margins), -margins, grid, -fit.margin)


@settings(max_examples=12)
@given(random_features_models.filter(lambda model: model.activation.mu1), log_floats(0.1, 30))
def test_width_for_finds_the_least_width(model, n_over_d):
    grid = model.threshold(n_over_d=n_over_d).p_over_d * ABOVE
    fit = model.max_margin(p_over_d=grid, n_over_d=n_over_d)
    errors = targets_among(fit.test_error)
    widths = model.width_for(n_over_d=n_over_d, test_error=errors)
    assert_first_to_meet(widths, errors, grid, fit.test_error)
    shares = fit.margin / np.sqrt(grid) / model.wide_limit(n_over_d=n_over_d).normalized_margin
    fractions = targets_among(shares)
    widths = model.width_for(n_over_d=n_over_d, margin_fraction=fractions)
    assert_first_to_meet(widths, -fractions, grid, -shares)
