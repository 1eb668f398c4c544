import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls

import mmtheory as mm
from mmtheory.classification.models.finite_size import separable_probability
from tests.reference import load

LINKS = {
    "ordinary": mm.Logistic(1),
    "unbalanced": mm.Logistic(2, 1),
    "two percent flipped": mm.Sign(flip=0.02),
    "rarely flipped": mm.Sign(0.5, 0.002),
    "noiseless with an offset": mm.Sign(0.3),
    "one percent minority": mm.Logistic(1, -5),
    "rare and random": mm.Logistic(0, -8),
    "rare and steep": mm.Logistic(5, -13),
    "very steep": mm.Logistic(300, -300),
    "narrow band": mm.CustomLink(lambda g: 1.0 * (abs(g - 0.3) < 0.05)),
    "both tails": mm.CustomLink(lambda g: 0.5 * (abs(g) > 3)),
}


def by_rank(link, intercept, n, largest=None):
    rank = np.arange((largest or n) + 1)
    return separable_probability(link, intercept, np.full(rank.size, n), rank)


def simulated(link, intercept, n, largest, trials):
    """The share of samples that are separable at each rank; it made the reference values."""
    rng = np.random.default_rng(1)

    def separable(rows):  # 0 is not in their convex hull
        stacked = np.vstack([rows.T, np.ones(n)])
        target = np.eye(len(stacked))[-1]
        weights = nnls(stacked, target, maxiter=50 * n)[0]
        return np.linalg.norm(stacked @ weights - target) > 1e-9

    least = []
    for _ in range(trials):
        X = rng.standard_normal((n, largest))
        y = np.where(rng.random(n) < link(X[:, 0]), 1, -1)
        rows = y[:, None] * np.column_stack([np.ones((n, int(intercept))), X])
        low, high = -int(intercept), largest + 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (
                (low, middle) if separable(rows[:, : middle + intercept]) else (middle, high)
            )
        least.append(high)
    return np.mean(np.array(least)[:, None] <= np.arange(largest + 1), axis=0)


@pytest.mark.parametrize(
    "case", load("finite_size")["cases"], ids=lambda case: f"{case['link']}-{case['n']}"
)
def test_agrees_with_recorded_simulations(case):
    share = case["separable"]
    found = by_rank(LINKS[case["link"]], case["intercept"], case["n"], len(share) - 1)
    assert_allclose(found, share, rtol=0, atol=0.03)
    assert np.all(np.diff(found) >= 0)


def test_agrees_with_a_fresh_simulation():
    link = mm.Probit(-3, 2)
    # 0.03, and three standard errors of the simulation.
    assert_allclose(by_rank(link, True, 20, 8), simulated(link, True, 20, 8, 1500), atol=0.07)


@pytest.mark.parametrize(
    ("link", "intercept"),
    [
        (mm.Logistic(0), False),
        (mm.Logistic(0), True),
        (mm.Sign(flip=0.5), True),
        (mm.Logistic(0, offset=2), False),
        (mm.CustomLink(lambda g: np.exp(-g * g)), False),
    ],
)
@pytest.mark.parametrize("n", [1, 7, 80])
def test_covers_count_is_exact(link, intercept, n):
    counts = [sum(math.comb(n - 1, k) for k in range(rank + intercept)) for rank in range(n + 1)]
    assert_allclose(by_rank(link, intercept, n), np.array(counts, float) / 2 ** (n - 1), rtol=1e-12)


def test_ends():
    assert_array_equal(by_rank(mm.Sign(), False, 3), [0, 1, 1, 1])
    assert_allclose(by_rank(mm.Sign(), True, 3), [0.25, 1, 1, 1])
    assert_allclose(by_rank(mm.Logistic(), True, 2), [0.5, 1, 1])


def test_a_billion_samples_with_one_flip_expected():
    assert by_rank(mm.Sign(flip=1e-9), True, 10**9, 1)[1] == pytest.approx(math.exp(-1), abs=0.015)


def test_a_point_does_not_depend_on_its_batch_or_on_the_call():
    link, n, rank = mm.Sign(flip=0.02), np.array([12, 9000, 12]), np.array([2, 1700, 4])
    alone = [separable_probability(link, False, n[[i]], rank[[i]])[0] for i in range(3)]
    assert_array_equal(separable_probability(link, False, n, rank), alone)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("flip", "n"), [(0.05, 200), (0.3, 60), (0.01, 3000), (0.95, 200)])
def test_a_sample_in_which_no_label_flips_is_separable(flip, n, intercept):
    model = mm.IndependentFeatures(mm.Sign(flip=flip), fit_intercept=intercept)
    found = model.separable_probability(n=n, p=[1, 2, 5])
    assert np.all(found >= max(flip, 1 - flip) ** n * (1 - 1e-10))
    assert np.all(np.diff(found) >= 0)
