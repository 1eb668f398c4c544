import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import mmtheory as mm
from tests.models import links, log_floats, ratios


@given(links, st.floats(-5, 5), log_floats(0.01, 100))
def test_the_labels_share_all_the_probability_at_any_scale(link, t, rho):
    assert_allclose(link(t) + link.probability(-1, np.array(t)), 1, rtol=1e-15)
    assert_allclose(link.scaled(rho)(t), link(rho * t), rtol=1e-9)


def test_the_formula_and_its_far_tail():
    assert_allclose(mm.Logistic(2, 1, 0.1)(0.5), 0.1 + 0.8 * expit(2))
    assert_allclose(mm.Logistic().probability(-1, np.array(100.0)), np.exp(-100))


class Adjustable(mm.Link):
    """A link, which also serves as an activation, and which its owner can change."""

    strength = 1.0

    def probability(self, label, t):
        return expit(label * self.strength * t)


@pytest.mark.parametrize(
    "make",
    [
        lambda own: mm.IndependentFeatures(own),
        lambda own: mm.IndependentFeatures(mm.CustomLink(own)),
        lambda own: mm.RandomFeatures(mm.CustomLink(lambda t: own(t)), "tanh"),
        lambda own: mm.RandomFeatures(mm.Logistic(3), own),
    ],
)
def test_a_model_never_answers_for_what_a_function_was(make):
    def error(model):
        return model.max_margin(**ratios(model, 2.0)).test_error

    own, fresh = Adjustable(), Adjustable()
    model = make(own)
    before = error(model)
    own.strength = fresh.strength = 10.0
    assert error(model) == error(make(own)) == error(make(fresh)) != before


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: mm.Logistic(np.nan), ValueError, "strength must be finite"),
        (lambda: mm.Probit([1, 2], [1, 2, 3]), ValueError, "do not broadcast"),
        (lambda: mm.Probit([]), ValueError, "at least one number"),
        (lambda: mm.Sign(flip=[0.1, 1.5]), ValueError, "flip must be between 0 and 1"),
        (lambda: mm.CustomLink(lambda t: abs(t) / abs(t).max()), ValueError, "elementwise"),
        (lambda: mm.Sign(flip=1.5), ValueError, "flip must be between 0 and 1"),
        (lambda: mm.CustomLink(np.tanh), ValueError, "between 0 and 1"),
        (lambda: mm.CustomLink(np.sqrt), ValueError, "finite"),
        (lambda: mm.CustomLink("expit"), TypeError, "function"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
