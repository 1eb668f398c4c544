"""The solver is open: parts that it has never seen give the reference values, with no branch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mmtheory as mm
from mmtheory.classification.scores import LinkLaw, Samples
from mmtheory.classification.solve.margin import max_margin
from mmtheory.classification.solve.penalties import Ridge
from mmtheory.classification.solve.problem import Problem
from mmtheory.classification.solve.regimes import LossFit, erm
from mmtheory.laws.losses import NAMED_LOSSES, HardMargin, checked_loss
from tests.classification import parts
from tests.models import link_of, model_of
from tests.reference import load


def levels_and_law(case):
    vector = case.get("mean", case.get("theta", [1]))
    eigenvalues, weights, vector = np.broadcast_arrays(
        case.get("covariance", 1.0), case.get("weights", 1.0), vector
    )
    if case["model"] == "mixture":
        signal = vector**2 / eigenvalues
        variance = signal.sum()
        law = parts.Clusters(np.sqrt([variance]), case.get("prior", 0.5), case.get("flip", 0))
    else:
        signal = vector**2 * eigenvalues
        variance = signal.sum() + case.get("hidden_variance", 0)
        law = LinkLaw(link_of(case).scaled(np.sqrt(variance)))
    return (eigenvalues, weights / weights.sum(), signal / variance), law


def problem_of(case):
    at = case["at"]
    if case["model"] == "random_features":
        model = model_of(case)
        return model._problem(model._grid(p_over_d=[at["p_over_d"]], n_over_d=at["n_over_d"]))[0]
    levels, law = levels_and_law(case)
    samples, gamma = Samples.of(law, case.get("intercept", False)), [at.get("p_over_n", 1.0)]
    return Problem.locate(samples, parts.Levels(*levels), np.array(gamma, float), (1,), True)


def solve(case):
    problem, at = problem_of(case), case["at"]
    if case["call"] == "threshold":
        return {"p_over_n": problem.critical_gamma, "converged": problem.located}
    if case["call"] == "max_margin":
        minus, plus = at.get("class_margin", (1, 1))
        loss = HardMargin() if minus == plus else parts.MarginsByClass(plus, minus)
        penalty = parts.L1Norm(*levels_and_law(case)[0]) if "norm" in at else Ridge()
        return max_margin(problem, loss, penalty)
    loss = checked_loss(parts.NEW_LOSSES.get(at["loss"], at["loss"]))
    if weights := at.get("class_weight"):
        plus, minus = problem.samples.summary[:2]
        loss = parts.Weighted(loss, (0.5 / minus, 0.5 / plus) if weights == "balanced" else weights)
    return erm(problem, loss, np.array([at["ridge"]]))


@pytest.mark.parametrize(
    "case",
    load("parts")["cases"],
    ids=lambda case: "-".join([case["model"], case["call"], *map(str, case["at"].values())]),
)
def test_reference_values(case):
    found = solve(case)
    assert found["converged"].all()
    for name, expected in case["expected"].items():
        assert_allclose(found[name], expected, rtol=case["tolerance"], atol=1e-12, err_msg=name)


@pytest.mark.parametrize("loss", NAMED_LOSSES)
def test_holding_the_intercept_at_its_fitted_value_changes_nothing(loss):
    model = mm.IndependentFeatures(mm.Logistic(2, 1), [4, 0.25], fit_intercept=True)
    free = model.erm(loss=loss, ridge=0.1, p_over_n=0.7)
    problem = model._problem(model._grid(p_over_n=[0.7] * 3))[0]
    held = problem.samples.holding(free.intercept + np.array([-0.3, 0, 0.3]))
    task = LossFit.of(problem.with_attributes(samples=held), NAMED_LOSSES[loss], Ridge(0.1))
    fits = task.solve(np.ones(3, dtype=bool))
    assert_allclose(fits["intercept"], held.held_intercept)
    for name in ("norm", "test_error", "train_loss"):
        assert_allclose(fits[name][1], getattr(free, name), rtol=1e-10)
    assert np.argmin(fits["train_loss"] + 0.1 * fits["norm"] ** 2 / 2) == 1


def test_features_blind_to_part_of_the_field_see_a_noisier_link():
    """A sign of 80% signal and 20% normal noise is a probit link of strength sqrt(0.8 / 0.2)."""
    hidden = mm.CustomFeatures(mm.Sign(), parts.Levels(*np.array([[1.0], [1], [0.8]])))
    probit = mm.IndependentFeatures(mm.Probit(2))
    assert_allclose(hidden.threshold().p_over_n, probit.threshold().p_over_n, rtol=1e-12)
    for method, arguments in [
        ("max_margin", {}),
        ("erm", {"loss": "hinge", "ridge": 0.1}),
        ("optimal_ridge", {"loss": "square"}),
    ]:
        found, expected = (
            getattr(model, method)(p_over_n=[0.1, 2], **arguments) for model in (hidden, probit)
        )
        assert_allclose(found.test_error, expected.test_error, rtol=1e-10)
    assert_allclose(hidden.ratio_for(margin=1), probit.ratio_for(margin=1), rtol=1e-9)


def test_a_spectrum_with_a_slip_in_one_sum_is_refused():
    class Slipped(parts.Levels):
        def sums(self, lam):
            right = super().sums(lam)
            return right._replace(t1=1.001 * right.t1)

    with pytest.raises(ValueError, match="must obey s2 = s1 - lambda t1"):
        mm.CustomFeatures(mm.Sign(), Slipped(*np.ones((3, 1))))


@pytest.mark.parametrize(
    ("value", "slope", "message"),
    [
        (lambda t: 1 - np.tanh(t), lambda t: -1 / np.cosh(t) ** 2, "convex"),
        (lambda t: -t, lambda t: -1 + 0 * t, "bounded below"),
        (lambda t: t**2, lambda t: 2 * t, "falling at 0"),
        (lambda t: (1 - t) ** 2, lambda t: t - 1, "derivative of the loss"),
        (lambda t: (1 - t) ** 2, lambda t: 2 * (t - t.mean() - 1), "elementwise"),
    ],
)
def test_a_function_that_is_no_loss_is_refused_with_the_reason(value, slope, message):
    loss = type("Given", (mm.Loss,), {"value": staticmethod(value), "slope": staticmethod(slope)})
    with pytest.raises(ValueError, match=message):
        mm.IndependentFeatures(mm.Logistic()).erm(loss=loss(), ridge=1, p_over_n=1)


def test_a_spectrum_that_cancels_is_right_or_raises():
    own, named = (
        mm.CustomFeatures(mm.Sign(), parts.Levels(*np.ones((3, 1)))),
        mm.IndependentFeatures(mm.Sign()),
    )
    found, expected = (model.max_margin(p_over_n=[2e-3, 1e3, 1e9]) for model in (own, named))
    assert_allclose(
        [found.margin, found.test_error], [expected.margin, expected.test_error], rtol=1e-10
    )
    with pytest.raises(mm.ConvergenceError):
        own.max_margin(p_over_n=5e-4)


@pytest.mark.parametrize("margin", [1, 1 / 3])
def test_a_kink_that_was_not_declared_still_gives_the_null_classifier(margin):
    class Hinge(mm.Loss):
        def value(self, t):
            return np.maximum(margin - t, 0)

        def slope(self, t):
            return -1.0 * (t <= margin)

    model = mm.IndependentFeatures(mm.Logistic(1, -2), fit_intercept=True)
    found = model.erm(loss=Hinge(), ridge=1 / margin, p_over_n=[0.09, 0.2])
    expected = model.erm(loss="hinge", ridge=1, p_over_n=[0.09, 0.2])
    assert found.norm[0] == 0
    assert_allclose(found.norm, margin * expected.norm, rtol=1e-10)
    assert_allclose(found.intercept, margin * expected.intercept, rtol=1e-10)
