import math
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import mmtheory as mm
from mmtheory.laws.activations import NAMES
from mmtheory.numerics.precision import extended, working_precision
from mmtheory.numerics.special import expit


def relative_gap(first, second):
    with mpmath.workdps(100):
        return abs(first / second - 1)


def test_fifty_digits_agree_with_seventy_and_leave_the_precision_alone():
    model = mm.RandomFeatures(mm.Sign(flip=0.125), "tanh")
    fifty, seventy = (model.max_margin(p_over_d=3, n_over_d=2, digits=k) for k in (50, 70))
    assert mpmath.mp.dps == 15
    assert isinstance(fifty.margin, mpmath.mpf)
    for name in ("margin", "test_error", "support_fraction", "pi1", "pi2", "c1", "c2", "s"):
        assert relative_gap(getattr(fifty, name), getattr(seventy, name)) < 1e-50


@pytest.mark.parametrize(
    "call",
    [
        lambda **k: mm.RandomFeatures(mm.Sign(1), "abs").fixed_point(
            kappa=0.3, p_over_d=5, n_over_d=2, **k
        ),
        lambda **k: mm.RandomFeatures(mm.Logistic(3), "abs").threshold(n_over_d=2, **k),
        lambda **k: mm.RandomFeatures(mm.Logistic(3), "linear").threshold(n_over_d=[2, 20], **k),
        lambda **k: mm.RandomFeatures(mm.Sign(), "linear").threshold(p_over_d=[0.5, 2], **k),
        lambda **k: mm.IndependentFeatures(mm.Logistic(2, 1), fit_intercept=True).threshold(**k),
        lambda **k: mm.IndependentFeatures(mm.Sign(0.5), [[2, 1], [1, 3]]).max_margin(
            p_over_n=[0.01, 1], **k
        ),
    ],
)
def test_doubles_agree_with_more_digits(call):
    exact = call(digits=25).to_dict()
    for name, column in call().to_dict().items():
        assert_allclose(column, list(map(float, exact[name])), rtol=1e-12, atol=1e-15)


def test_closer_to_the_threshold_than_doubles_can_tell():
    tiny = Fraction(1, 10**20)
    ratios = [Fraction(1, 2) + distance for distance in (-tiny, 0, tiny)]
    result = mm.IndependentFeatures(mm.Logistic(0)).max_margin(p_over_n=ratios, digits=20)
    assert result.separable.tolist() == [False, False, True]
    # Gardner: p/n = E(kappa - Z)_+^2 = 1/2 + kappa sqrt(2/pi) + ...
    with mpmath.workdps(40):
        assert relative_gap(result.margin[2], mpmath.sqrt(mpmath.pi / 2) / 10**20) < 1e-19


@pytest.mark.parametrize("name", NAMES)
def test_activation_coefficients_in_extended_precision(name):
    activation, runs = mm.Activation(name), []
    for digits in (30, 40):
        with working_precision(digits):
            runs.append(np.array(activation.coefficients(extended(1))))
    assert np.abs(runs[0] - runs[1]).max() < 1e-28
    assert_allclose(
        runs[0].astype(float), [activation.mu0, activation.mu1, activation.mu2], rtol=1e-13
    )


def test_a_users_function_must_work_in_mpmath_and_show_its_kinks():
    x = sympy.Symbol("x")

    def width(activation):
        return mm.RandomFeatures(mm.Sign(), activation).threshold(n_over_d=2, digits=20).p_over_d

    assert relative_gap(width(sympy.Max(x, 0)), width("relu")) < 1e-20
    with pytest.raises(mm.ConvergenceError, match="kinks"):
        width(sympy.Max(x - 1.002, 0))
    for function in (np.tanh, math.tanh):
        with pytest.raises(TypeError, match="only in doubles"):
            width(function)
    assert mpmath.mp.dps == 15


def test_steep_smooth_functions_are_resolved():
    x, steep = sympy.Symbol("x"), mm.Logistic(12, 4)
    twins = [
        mm.RandomFeatures(mm.Sign(), activation).threshold(p_over_d=2, digits=25).p_over_n
        for activation in (sympy.tanh(6 * x), 2 / (1 + sympy.exp(-12 * x)) - 1)
    ]
    assert relative_gap(*twins) < 1e-25
    custom = mm.CustomLink(lambda t: expit(12 * t + 4))
    twins = [mm.IndependentFeatures(link).threshold(digits=20).p_over_n for link in (steep, custom)]
    assert relative_gap(*twins) < 1e-20


def test_no_points():
    assert mm.IndependentFeatures(mm.Sign()).max_margin(p_over_n=[], digits=20).margin.size == 0


def test_threads_do_not_share_their_precision():
    model = mm.IndependentFeatures(mm.Sign(flip=0.125))

    def margin(digits):
        return model.max_margin(p_over_n=2, digits=digits).margin

    with mpmath.workdps(5), ThreadPoolExecutor(2) as pool:
        fine, *coarse = pool.map(margin, [40, 3, 3, 3])
        assert mpmath.mp.dps == 5
    assert fine == margin(40)
    assert coarse == 3 * [margin(3)]
