import pickle

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import mmtheory as mm
from mmtheory import kernel
from mmtheory.numerics.errors import InputTypeError, InputValueError

METHODS = ["krr", "shrinkage", "optimal_alpha", "samples_for", "staircase", "shrinkage_limit"]


class Gaussian:
    def __init__(self, rate):
        self.rate = rate

    def __call__(self, t):
        return np.exp(self.rate * (t - 1))


def assert_everything_refuses(spectrum, message):
    calls = [getattr(spectrum, name) for name in METHODS]
    calls += [
        lambda n: spectrum.rfrr(n, 9, refused="nan"),
        lambda n: mm.simulate_kernel(spectrum, n),
    ]
    for call in calls:
        with pytest.raises(InputValueError, match=message):
            call(30)


@pytest.mark.parametrize(
    "build",
    [
        lambda h: kernel.sphere(h, 24, [0, 1]),
        lambda h: kernel.hypercube(h, 24, [0, 1]),
        lambda h: kernel.cyclic(h, 24, [0, 1]),
        lambda h: kernel.convolutional(h, 24, 4, 2, [0, 1]),
        lambda h: kernel.spiked(h, 24, 8, 2, [0, 1]),
    ],
)
def test_a_changed_h_is_noticed(build):
    h = Gaussian(1)
    spectrum = build(h)
    risk = spectrum.krr(30, 0.1).risk
    h.rate = 1 + 1e-8
    assert_everything_refuses(spectrum, "h has changed since this spectrum was built")
    h.rate = 1
    assert spectrum.krr(30, 0.1).risk == risk


def test_a_jump_of_the_target_that_moves_a_little_is_noticed():
    jump = [0.7]
    spectrum = kernel.sphere("relu", 24, lambda x: 1.0 * (x > jump[0]))
    run = mm.simulate_kernel(spectrum, 30, trials=1, rng=0)
    jump[0] += 1e-7
    assert_everything_refuses(spectrum, "target has changed")
    with pytest.raises(InputValueError, match="target has changed"):
        run.compare()


def test_an_unhashable_h_still_gives_a_value():
    h = np.polynomial.Polynomial([1, 1, 1])
    spectrum = kernel.sphere(h, 24, [0, 1])
    copy = pickle.loads(pickle.dumps(spectrum))
    assert {copy} == {spectrum}
    h.coef[2] = 2
    assert_everything_refuses(spectrum, "h has changed")
    assert_allclose(copy.krr(30).risk, kernel.sphere([1, 1, 1], 24, [0, 1]).krr(30).risk)


@pytest.mark.parametrize("h", [lambda t: np.exp(t - np.max(t)), lambda t: 2 + np.sort(t)])
def test_h_must_be_elementwise(h):
    with pytest.raises(InputValueError, match="h must be elementwise"):
        kernel.sphere(h, 24, [0, 1])


def test_a_sympy_expression_is_a_target_and_is_clearly_not_an_h():
    x = sympy.Symbol("x")
    expression, named = (kernel.sphere("relu", 24, target) for target in (sympy.tanh(x), "tanh"))
    assert_allclose(expression.energy, named.energy, atol=1e-14)
    for h in (sympy.exp(x), sympy.Poly(1 + x)):
        with pytest.raises(InputTypeError, match=r"give sympy\.lambdify"):
            kernel.sphere(h, 24, [0, 1])
