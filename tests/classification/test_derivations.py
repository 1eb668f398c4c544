"""The closed forms that were derived by hand, against sympy."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

from mmtheory.classification.spectra import DiscreteSpectrum, InfiniteWidth, RandomLayer, Sums
from mmtheory.laws.losses import hinges


def symbolic_sums(d1, s1, lam):
    """Every sum follows from d1 and s1 by differentiating in lambda."""
    e1, t1 = -d1.diff(lam), -s1.diff(lam)
    d2, s2 = d1 - lam * e1, s1 - lam * t1
    return Sums.from_six(d1=d1, d2=d2, e1=e1, s1=s1, s2=s2, t1=t1)


@pytest.mark.parametrize("at", [1e-9, 0.3, 1e9])
@pytest.mark.parametrize(("ratio", "nonlinear"), [(0.01, 0.25), (1, 0), (3, 0), (1e6, 0.25)])
def test_random_features_sums(ratio, nonlinear, at):
    lam, gamma, linear = sp.Symbol("lam"), sp.Rational(ratio), sp.Rational(1, 2)
    z = (sp.Rational(nonlinear) + lam) / linear
    g = (sp.sqrt((z + 1 - gamma) ** 2 + 4 * gamma * z) - (z + 1 - gamma)) / (2 * gamma * z)
    exact = symbolic_sums(1 - lam * g / linear, gamma * g / (1 + gamma * g), lam)
    found = RandomLayer(0.5, nonlinear, np.array([ratio], dtype=float)).sums(np.array([at]))
    expected = [float(term.subs(lam, sp.Float(at, 120))) for term in exact]
    assert_allclose(np.ravel(found), expected, rtol=1e-13)


@pytest.mark.parametrize("at", [1e-9, 0.3, 1e9])
def test_discrete_and_wide_sums(at):
    lam = sp.Symbol("lam")
    kept = [x / (x + lam) for x in (3, 1)]
    discrete = DiscreteSpectrum(np.array([3.0, 1]), np.array([0.25, 0.5]), np.array([0.75, 0.25]))
    for spectrum, d1, s1 in [
        (discrete, kept[0] / 4 + kept[1] / 2, (3 * kept[0] + kept[1]) / 4),
        (InfiniteWidth(3.0, 2.0), kept[0] + 2 / lam, kept[0]),
    ]:
        expected = [float(x.subs(lam, sp.Float(at, 120))) for x in symbolic_sums(d1, s1, lam)]
        assert_allclose(np.ravel(spectrum.sums(np.array([at]))), expected, rtol=1e-13, atol=1e-80)


def test_moments_of_a_shortfall():
    z, a, shift, v, tau = sp.symbols("z a shift v tau", real=True)
    pdf = sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi)
    m0, r, square = (
        sp.integrate(sp.expand((a - z) ** k * pdf), (z, -sp.oo, a)).subs(a, shift - v * tau)
        for k in range(3)
    )
    point = {shift: 0.7, v: 1.3, tau: -0.4}
    expected = [[f, -f.diff(shift), f.diff(v)] for f in (r, tau * r, square, m0)]
    powers = (-0.4) ** np.arange(3)
    active, edge = (float(f.subs(point)) * powers for f in (m0, m0.diff(shift)))
    found = np.transpose(hinges._from_active_set(active, edge, 0.7, 1.3))
    assert_allclose(found, np.array(sp.Matrix(expected).subs(point), dtype=float), rtol=1e-13)
