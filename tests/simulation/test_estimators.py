import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

from mmtheory.simulation.estimators import LOSS_FUNCTIONS, fit_loss

DERIVATIVES = {
    "logistic": lambda t: (-expit(-t), expit(t) * expit(-t)),
    "squared_hinge": lambda t: (-2 * np.maximum(1 - t, 0), 2.0 * (t < 1 + 1e-5)),
    "square": lambda t: (-2 * (1 - t), 2 + 0 * t),
}


def sample(n, p):
    """Unbalanced labels and features far from 0, which need a large intercept."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X + 3, np.where(rng.random(n) < expit(1 + X[:, 0]), 1.0, -1.0)


CASES = [(60, 5, 0), (60, 5, 1e-3), (30, 50, 1e-6), (30, 50, 0.1), (60, 20, 1e3)]


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(("n", "p", "ridge"), CASES)
@pytest.mark.parametrize("loss", DERIVATIVES)
def test_a_newton_step_does_not_move_a_smooth_fit(loss, n, p, ridge, fit_intercept):
    X, y = sample(n, p)
    coef, intercept = fit_loss(loss, X, y, ridge, fit_intercept)
    rows = y[:, None] * np.column_stack([X, np.full(n, fit_intercept)])
    fit, penalty = np.r_[coef, intercept], np.r_[np.full(p, ridge), not fit_intercept]
    slope, curvature = DERIVATIVES[loss](rows @ fit)
    hessian = rows.T * curvature @ rows / n + np.diag(penalty)
    step = np.linalg.solve(hessian, slope @ rows / n + penalty * fit)
    assert_allclose(step[:-1], 0, atol=1e-5 * np.linalg.norm(coef))
    assert abs(step[-1]) < 1e-5


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(("n", "p", "ridge"), CASES)
def test_hinge_fits_reach_the_minimum(n, p, ridge, fit_intercept):
    X, y = sample(n, p)
    coef, intercept = fit_loss("hinge", X, y, ridge, fit_intercept)
    reached = LOSS_FUNCTIONS["hinge"](y * (X @ coef + intercept)).mean() + ridge / 2 * coef @ coef
    # The primal as a quadratic program in (coef, intercept, slacks).
    rows = np.column_stack([y[:, None] * X, y * fit_intercept, np.eye(n)])
    curvature = np.r_[np.full(p, ridge), np.zeros(n + 1)]
    cost = np.r_[np.zeros(p + 1), np.full(n, 1 / n)]
    best = minimize(
        lambda v: (v @ (cost + curvature * v / 2), cost + curvature * v),
        np.r_[coef, intercept, np.ones(n)],
        jac=True,
        bounds=[(None, None)] * (p + 1) + [(0, None)] * n,
        constraints={"type": "ineq", "fun": lambda v: rows @ v - 1, "jac": lambda v: rows},
        options={"ftol": 1e-12, "maxiter": 500},
    )
    assert reached == pytest.approx(best.fun, abs=1e-5)


@pytest.mark.parametrize("loss", LOSS_FUNCTIONS)
def test_without_a_ridge_only_the_square_loss_fits_separable_data(loss):
    assert (fit_loss(loss, *sample(10, 20), 0, True) is None) == (loss != "square")


@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared_hinge"])
def test_one_class_is_fitted_only_without_an_intercept(loss):
    X, y = sample(10, 3)[0], np.ones(10)
    assert fit_loss(loss, X, y, 0.1, True) is None
    assert np.all(X @ fit_loss(loss, X, y, 0.1, False)[0] > 0)
