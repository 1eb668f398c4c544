import numpy as np
import pytest
from scipy.optimize import minimize

import mmtheory as mm
from mmtheory.simulation.surrogate import surrogate_loss


def sample(p):
    rng = np.random.default_rng(p)
    X = rng.standard_normal((30, p))
    return X, np.sign(X[:, 0] + rng.standard_normal(30) + 0.5)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(("p", "kappa"), [(3, 0.2), (3, 5), (25, 1), (25, 100)])
def test_agrees_with_a_general_solver(p, kappa, fit_intercept):
    X, y = sample(p)

    def loss(v):
        return np.mean(np.maximum(1 - y * (X @ v[1:] / kappa + fit_intercept * v[0]), 0) ** 2)

    ball = {"type": "ineq", "fun": lambda v: 1 - v[1:] @ v[1:]}
    best = minimize(
        loss, np.zeros(p + 1), constraints=ball, options={"ftol": 1e-14, "maxiter": 500}
    )
    assert surrogate_loss(X, y, kappa, fit_intercept) / kappa**2 == pytest.approx(
        best.fun, abs=1e-8
    )


def test_leaves_zero_at_the_maximum_margin():
    X, y = sample(25)
    margin = mm.fit_max_margin(X, y).margin
    assert surrogate_loss(X, y, 0.999 * margin) == 0
    assert 0 < surrogate_loss(X, y, 1.001 * margin) <= (0.001 * margin) ** 2
