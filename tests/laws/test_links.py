import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import mmtheory as mm
from mmtheory.laws.labels import Labels
from tests.models import links, log_floats


@given(links, st.floats(-5, 5), log_floats(0.01, 100))
def test_the_labels_share_all_the_probability_at_any_scale(link, t, rho):
    assert_allclose(link(t) + link.probability(-1, np.array(t)), 1, rtol=1e-15)
    assert_allclose(link.scaled(rho)(t), link(rho * t), rtol=1e-9)


def test_the_formula_and_its_far_tail():
    assert_allclose(mm.Logistic(2, 1, 0.1)(0.5), 0.1 + 0.8 * expit(2))
    assert_allclose(mm.Logistic().probability(-1, np.array(100.0)), np.exp(-100))


@given(links, st.booleans())
def test_compressed_rules_agree_with_the_full_one(link, intercept):
    labels, rng = Labels(link, intercept), np.random.default_rng(0)
    level, beta, v = rng.normal(size=200), rng.normal(size=200), rng.normal(size=200) * 3
    assert_allclose(
        labels.compressed.share_below(level, beta, v),
        labels.share_below(level, beta, v),
        atol=1e-13,
        rtol=0,
    )


def test_a_changed_function_is_not_remembered():
    strength = [1.0]

    def link(t):
        return expit(strength[0] * t)

    before = mm.IndependentFeatures(mm.CustomLink(link)).threshold().p_over_n
    strength[0] = 10.0
    assert mm.IndependentFeatures(mm.CustomLink(link)).threshold().p_over_n < before / 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: mm.Logistic(np.nan), ValueError, "strength must be finite"),
        (lambda: mm.Probit([1, 2]), TypeError, "single number"),
        (lambda: mm.Sign(flip=1.5), ValueError, "flip must be between 0 and 1"),
        (lambda: mm.CustomLink(np.tanh), ValueError, "between 0 and 1"),
        (lambda: mm.CustomLink(np.sqrt), ValueError, "finite"),
        (lambda: mm.CustomLink("expit"), TypeError, "function"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
