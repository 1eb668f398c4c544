import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, ndtr

import mmtheory as mm
from tests import printed_system


def both_results(model, **ratios):
    best, other = model.max_margin(**ratios), model.fixed_point(kappa=0.7, **ratios)
    return [(best, best.margin, 0), (other, 0.7, other.infeasibility)]


@pytest.mark.parametrize(
    ("link", "formula"),
    [
        (mm.Logistic(2, 1), lambda t: expit(1 + 2 * t)),
        (mm.Sign(flip=0.1), lambda t: 0.1 + 0.8 * (t > 0)),
    ],
)
def test_independent_features(link, formula):
    x, theta, shares = np.array([3, 1, 0.2]), np.array([0.5, -0.6, 0.9]), np.array([0.1, 0.3, 0.6])
    rho = np.sqrt(x @ theta**2)
    spectrum = x, shares, x * theta**2 / rho**2
    for result, kappa, t in both_results(
        mm.IndependentFeatures(link, x, theta, shares), p_over_n=1.3
    ):
        found = printed_system.residuals(
            lambda g: formula(rho * g), spectrum, 1.3, kappa, result.c1, result.c2, result.s
        )
        assert_allclose(found, [0, 0, 0, t], atol=1e-11)


@pytest.mark.parametrize("p_over_d", [0.7, 3])
def test_random_features_with_the_smoothed_link_of_223(p_over_d):
    mu1, mu2 = np.sqrt(2 / np.pi), np.sqrt(1 - 2 / np.pi)  # of sign
    angle = np.pi * (np.arange(400) + 0.5) / 400
    bulk = 1 + p_over_d - 2 * np.sqrt(p_over_d) * np.cos(angle)
    m = np.append(bulk, 0)
    shares = np.append(np.sin(angle) ** 2 / bulk / 200, max(1 - 1 / p_over_d, 0))
    x = mu1**2 * m + mu2**2
    signal = shares * p_over_d * mu1**2 * m / x
    seen = signal.sum()

    def link(g):
        return ndtr(2 * np.sqrt(seen) * g / np.sqrt(1 + 4 * (1 - seen)))

    model = mm.RandomFeatures(mm.Probit(2), "sign")
    for result, kappa, t in both_results(model, p_over_d=p_over_d, n_over_d=1):
        found = printed_system.residuals(
            link, (x, shares, signal / seen), p_over_d, kappa, result.c1, result.c2, result.s
        )
        assert_allclose(found, [0, 0, 0, t], atol=1e-11)
