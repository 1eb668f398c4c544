import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.kernel_ridge import KernelRidge

import mmtheory as mm
from mmtheory.data import unit_gram
from tests.real_tables import REFERENCE, table


@pytest.mark.parametrize("case", REFERENCE["kernel"])
def test_reference_values(case):
    given = {name: value for name, value in case.items() if name != "test_error"}
    found = mm.kernel_learning_curve(**given, method="theory")
    assert_allclose(found.test_error, case["test_error"], rtol=1e-10)


def test_both_methods_agree_with_scikit_learn():
    X, even, *_ = table("digits even/odd")
    gram, y, rng = unit_gram("relu_ntk", X[:400]), 2.0 * even[:400] - 1, np.random.default_rng(0)
    errors = []
    for _ in range(100):
        train, test = np.split(rng.permutation(400), [100])
        fit = KernelRidge(alpha=0.1, kernel="precomputed").fit(gram[np.ix_(train, train)], y[train])
        errors.append(np.mean((fit.predict(gram[np.ix_(test, train)]) - y[test]) ** 2))
    default = mm.kernel_learning_curve(gram, y, 100, 0.1, rng=0)
    measured = mm.kernel_learning_curve(gram, y, 100, 0.1, method="subsample", rng=0)
    assert default.method == "theory"
    assert_allclose(default.test_error, np.mean(errors), rtol=0.08)
    assert abs(measured.test_error - np.mean(errors)) < 4 * measured.test_error_se


def test_default_subsamples_repeated_rows():
    X, even, *_ = table("digits even/odd")
    gram = unit_gram("relu", np.tile(X[:60], (3, 1)))
    found = mm.kernel_learning_curve(gram, np.tile(even[:60], 3), 40, 0.01, rng=0)
    assert (found.method, found.reason) == ("subsample", "rows repeat")


def test_default_subsamples_where_exact_fits_disagree():
    X, y = load_diabetes(return_X_y=True)
    gram, y = unit_gram("relu_ntk", X[:150, [0, 2, 3]]), (y[:150] - y.mean()) / y.std()
    gram = np.exp(gram - 1)
    found = mm.kernel_learning_curve(gram, y, 30, rng=0)
    assert found.method == "subsample"
    assert "did not confirm" in found.reason


def test_singular_gram_without_a_ridge():
    X = np.random.default_rng(0).normal(size=(60, 3))
    with pytest.raises(mm.ConvergenceError, match="needs alpha > 0"):
        mm.kernel_learning_curve(X @ X.T, X[:, 0], 20, method="theory")
    assert mm.kernel_learning_curve(X @ X.T, X[:, 0], 20, rng=0).test_error < 1e-20


@pytest.mark.parametrize(
    ("gram", "y", "n", "message"),
    [
        (np.ones((2, 3)), [0, 1], 1, "square"),
        ([[1, 0.5], [0, 1]], [0, 1], 1, "symmetric"),
        ([[0, 1], [1, 0]], [0, 1], 1, "positive semi-definite"),
        (np.eye(2), [0, 1, 2], 1, "the 2 rows"),
        (np.eye(2), [0, 1], 2, "less than the table's 2 rows"),
        (np.broadcast_to(1.0, (30_000, 30_000)), [0], 1, "20,000 rows"),
    ],
)
def test_bad_input(gram, y, n, message):
    with pytest.raises(ValueError, match=message):
        mm.kernel_learning_curve(gram, y, n)
