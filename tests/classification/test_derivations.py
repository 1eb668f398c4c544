"""The closed forms and derivatives that were derived by hand."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import mmtheory as mm
from mmtheory.classification import equations as eq
from mmtheory.classification.spectra import Discrete, FiniteWidth, InfiniteWidth, Sums
from mmtheory.laws import ramp
from mmtheory.numerics import newton
from tests.models import LOSSES


def symbolic_sums(d1, s1, lam):
    """Every sum follows from d1 and s1 by differentiating in lambda."""
    e1, t1 = -d1.diff(lam), -s1.diff(lam)
    d2, s2 = d1 - lam * e1, s1 - lam * t1
    return Sums(
        lam, d1, d2, e1, -d2.diff(lam) / 2, s1, t1, -s2.diff(lam) / 2, 1 / s1 - 1, s2 / s1**2 - 1
    )


@pytest.mark.parametrize("at", [1e-9, 0.3, 1e9])
@pytest.mark.parametrize(("ratio", "nonlinear"), [(0.01, 0.25), (1, 0), (3, 0), (1e6, 0.25)])
def test_random_features_sums(ratio, nonlinear, at):
    lam, gamma, linear = sp.Symbol("lam"), sp.Rational(ratio), sp.Rational(1, 2)
    z = (sp.Rational(nonlinear) + lam) / linear
    g = (sp.sqrt((z + 1 - gamma) ** 2 + 4 * gamma * z) - (z + 1 - gamma)) / (2 * gamma * z)
    exact = symbolic_sums(1 - lam * g / linear, gamma * g / (1 + gamma * g), lam)
    found = FiniteWidth(0.5, nonlinear, np.array([ratio], dtype=float)).sums(np.array([at]))
    expected = [float(term.subs(lam, sp.Float(at, 120))) for term in exact]
    assert_allclose(np.ravel(found), expected, rtol=1e-13)


@pytest.mark.parametrize("at", [1e-9, 0.3, 1e9])
def test_discrete_and_wide_sums(at):
    lam = sp.Symbol("lam")
    kept = [x / (x + lam) for x in (3, 1)]
    discrete = Discrete(np.array([3.0, 1]), np.array([0.25, 0.5]), np.array([0.75, 0.25]))
    for spectrum, d1, s1 in [
        (discrete, kept[0] / 4 + kept[1] / 2, (3 * kept[0] + kept[1]) / 4),
        (InfiniteWidth(3.0, 2.0), kept[0] + 2 / lam, kept[0]),
    ]:
        expected = [float(x.subs(lam, sp.Float(at, 120))) for x in symbolic_sums(d1, s1, lam)]
        assert_allclose(np.ravel(spectrum.sums(np.array([at]))), expected, rtol=1e-13, atol=1e-80)


def test_moments_of_the_ramp():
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
    found = ramp._piecewise_moments(active, edge, 0.7, 1.3)
    assert_allclose(found, np.array(sp.Matrix(expected).subs(point), dtype=float), rtol=1e-13)


def test_slopes_of_the_equations_in_lambda_and_v():
    log_lam, v = sp.symbols("log_lam v")
    lam, gamma, m1, m2 = sp.Symbol("lam"), 2, sp.Rational(1, 5), sp.Rational(4, 5)
    kept = [x / (x + lam) for x in (3, 1)]
    sums = symbolic_sums((kept[0] + kept[1]) / 2, (3 * kept[0] + kept[1]) / 4, lam)
    m0 = gamma * sums.d1
    energy = gamma * m2 / m0**2
    formulas = [
        m0 * v * sums.penalty - m1,
        sp.log(energy * sums.d2 + v**2 * sums.spread),
        -sp.log(m0),
        energy * sums.e1 + (v / sums.s1) ** 2 * sums.t1,
    ]
    formulas = [f.subs(lam, sp.exp(log_lam)) for f in formulas]
    expected = sp.Matrix([[f, f.diff(v), f.diff(log_lam)] for f in formulas]).subs(
        {v: 0.6, log_lam: 0}
    )

    numbers = Sums(*(np.array([float(x.subs(lam, 1))]) for x in sums))
    constant = np.eye(5, 1)
    moments = eq.Moments(0 * constant, 0.2 * constant, 0.8 * constant, constant, np.ones(1))
    m0_jet = eq.spectral_m0(np.array([2.0]), numbers)
    energy_jet = eq.dual_energy(moments, m0_jet, 2.0)
    found = [
        *eq.stationarity(moments, m0_jet, energy_jet, 0.6, numbers)[1:],
        eq.squared_norm(energy_jet, 0.6, numbers),
    ]
    assert_allclose(np.array(found)[:, [0, 2, 4], 0], np.array(expected, dtype=float), atol=1e-14)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.threshold(n_over_d=3),
        lambda model: model.fixed_point(kappa=0.4, p_over_d=4, n_over_d=3),
        *(
            lambda model, loss=loss: model.erm(loss=loss, ridge=[0, 0.1], p_over_d=0.6, n_over_d=3)
            for loss in LOSSES
        ),
    ],
)
def test_every_jacobian_matches_differences_at_its_root(call, monkeypatch):
    solve, checked = newton.solve, []

    def solve_and_check(system, *arguments, **options):
        root = solve(system, *arguments, **options)
        if options.get("slack", 1) == 1:
            rows = np.arange(root.x.shape[1])
            steps = 1e-6 * np.eye(len(root.x))[..., None]
            for k, step in enumerate(steps):
                ahead, behind = (system(root.x + h, rows).equations[:, 0] for h in (step, -step))
                slope = system(root.x, rows).equations[:, 1 + k]
                assert_allclose(slope, (ahead - behind) / 2e-6, rtol=1e-6, atol=1e-7)
            checked.append(system)
        return root

    monkeypatch.setattr(newton, "solve", solve_and_check)
    call(mm.RandomFeatures(mm.Logistic(1.5, -1.5), "relu"))
    assert checked
