import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer

import mmtheory as mm
from tests.finite.oracles import separation_by_lp


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_the_rounding_of_dependent_columns_separates_nothing(dtype, fit_intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 5)).astype(dtype) @ rng.normal(size=(5, 80)).astype(dtype)
    found = mm.separation(X, np.arange(60) % 2, fit_intercept)
    assert (found.kind, found.aliased) == ("overlap", list(range(80)))
    assert not mm.fit_max_margin(X, np.arange(60) % 2, fit_intercept).separable


def test_single_precision_hides_no_margin_in_small_columns():
    X, y = load_breast_cancer(return_X_y=True)  # a margin of 4e-5, beside entries of 4e3
    single = mm.fit_max_margin(X.astype("f4"), y)
    assert_allclose(single.margin, mm.fit_max_margin(X, y).margin, rtol=1e-4)
    assert mm.separation(X.astype("f4"), y).kind == "complete"


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_values_one_rounding_apart_are_tied(dtype):
    X = np.array([[0, 1], [1, 1], [1, 1], [2, 1]], dtype)
    X[1] = np.nextafter(X[1], 2)
    found = mm.separation(X, [0, 0, 1, 1])
    assert (found.kind, found.separating, found.aliased) == ("quasi-complete", [0], [1, 2])


def test_each_column_of_a_frame_is_judged_by_its_own_precision():
    x = np.random.default_rng(0).normal(size=30)
    frame = pd.DataFrame({"x": x, "copy": x.astype("f4"), "time": 10**9 + np.arange(30)})
    found = mm.separation(frame, np.arange(30) < 15)
    assert (found.kind, found.aliased, found.separating) == ("complete", [0, 1], [2])
    assert mm.fit_max_margin(frame, np.arange(30) < 15).margin >= 0.5


@given(seed=st.integers(0, 10**6), fit_intercept=st.booleans())
def test_mixed_precisions_agree_with_a_linear_programme(seed, fit_intercept):
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 4, (12, 4))
    y = np.where(X @ rng.integers(-1, 2, 4) + 0.01 * rng.normal(size=12) > 0, 1, -1)
    assume(len(set(y)) == 2)
    frame = pd.DataFrame(0.1 * X).astype({0: "f4", 2: "f4"})
    found = mm.separation(frame, y, fit_intercept)
    expected = separation_by_lp(X, y, fit_intercept)
    assert (found.perfect_rows.tolist(), found.infinite, found.aliased) == expected
