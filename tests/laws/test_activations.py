import math
import pickle

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import ndtr

import mmtheory as mm

X = sympy.Symbol("x")


def coefficients(function):
    activation = mm.Activation(function)
    return activation.mu0, activation.mu1, activation.mu2


def test_a_kink_just_beside_a_round_number():
    expected = (
        0.08299864369864492,
        0.1581717964235453,
        0.2076055476085286,
    )  # split quadrature, 30 digits
    assert_allclose(coefficients(lambda x: np.maximum(x - 1.002, 0)), expected, rtol=1e-13)


@given(st.floats(-4, 4))
def test_an_undeclared_jump_or_kink_anywhere(a):
    tail, pdf = ndtr(-a), np.exp(-a * a / 2) / np.sqrt(2 * np.pi)
    jump = tail, pdf, np.sqrt(tail * ndtr(a) - pdf**2)
    assert_allclose(coefficients(lambda x: x > a), jump, rtol=1e-11)
    assert_allclose(
        coefficients(lambda x: np.maximum(x - a, 0))[:2], [pdf - a * tail, tail], rtol=1e-11
    )


def test_a_narrow_bump_and_a_cusp():
    bump = coefficients(lambda x: np.abs(x - 0.77) < 1e-3)
    assert_allclose(bump[0], ndtr(0.771) - ndtr(0.769), rtol=1e-10)
    cusp = coefficients(lambda x: np.sqrt(np.abs(x)))
    assert_allclose(cusp[0], 2**0.25 * math.gamma(0.75) / math.sqrt(math.pi), rtol=1e-12)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (math.tanh, "tanh"),
        (lambda x: max(x, 0), "relu"),
        (sympy.Max(X, 0), "relu"),
        (sympy.Lambda(X, sympy.erf(X)), "erf"),
        (X / (1 + sympy.exp(-X)), "silu"),
        (lambda x: 1 / (1 + np.exp(-x)), "sigmoid"),
        (X, "linear"),
        ("ReLU", "relu"),
    ],
)
def test_every_spelling_gives_the_same_coefficients_and_exact_zeros(function, name):
    assert_allclose(coefficients(function), coefficients(name), rtol=1e-12)


def test_an_expression_survives_pickling():
    activation = pickle.loads(pickle.dumps(mm.Activation(X**3)))
    assert_allclose([activation(2), activation.mu1, activation.mu2], [8, 3, 6**0.5])


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        ("__import__('os')", ValueError, "must be one of abs"),
        (lambda x: 3, ValueError, "constant"),
        (sympy.Integer(3), ValueError, "constant"),
        (X * sympy.Symbol("y"), ValueError, "one free symbol"),
        (np.log, ValueError, "finite"),
        (lambda x: np.exp(x * x / 3), ValueError, "grows too fast"),
        (lambda x: np.tanh(x.astype(np.float32)), mm.ConvergenceError, "double precision"),
        (
            lambda x: 1 / (x - 0.123456789),
            mm.ConvergenceError,
            "cannot be integrated",
        ),
        (lambda x: np.abs(x) ** -0.4, mm.ConvergenceError, "unbounded near"),
        (3, TypeError, "a name, a callable"),
    ],
)
def test_refusals(function, error, message):
    with pytest.raises(error, match=message):
        mm.Activation(function)


@pytest.mark.parametrize(("given", "name"), [(sympy.tanh, "tanh"), (sympy.Poly(X), "linear")])
def test_sympy_functions_and_polynomials(given, name):
    assert_allclose(mm.Activation(given).mu1, mm.Activation(name).mu1, rtol=1e-13)


@pytest.mark.parametrize("function", [math.log, sympy.Function("f")(X)])
def test_a_function_that_fails_is_named_with_the_point(function):
    with pytest.raises(ValueError, match="the activation cannot be evaluated at -20"):
        mm.Activation(function)


@pytest.mark.parametrize(
    "function",
    [lambda x: x / abs(x).max(), lambda x: x - x.mean(), np.cumsum, np.sort, lambda x: x * len(x)],
)
def test_a_function_of_the_whole_array_is_refused(function):
    with pytest.raises(ValueError, match="elementwise"):
        mm.Activation(function)
    with pytest.raises(ValueError, match="elementwise"):
        mm.MarchenkoPastur(0.5).expect(function)


@pytest.mark.parametrize("name", ["x'", r"\xi", "a b", "lambda", "tanh", "1"])
def test_a_symbol_may_have_any_name(name):
    assert_allclose(mm.Activation(sympy.tanh(sympy.Symbol(name))).mu1, mm.Activation("tanh").mu1)


def test_a_matrix_of_expressions_is_refused():
    with pytest.raises(mm.InputError, match="scalar expression"):
        mm.Activation(sympy.Matrix([sympy.Symbol("x")]))
