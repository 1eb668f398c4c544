"""Regularised losses on one sample, fitted by scikit-learn with an unpenalised intercept.

Each fit minimises ``mean(loss(y * (X @ coef + b))) + ridge / 2 * |coef|**2``.
"""

import importlib.util
import math
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from mmtheory.finite import separation
from mmtheory.finite.max_margin import fit_signs
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.errors import ConvergenceError

Hyperplane: TypeAlias = tuple[Floats, float]  # coefficients and intercept

LOSS_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "logistic": lambda t: np.logaddexp(0, -t),
    "hinge": lambda t: np.maximum(1 - t, 0),
    "squared_hinge": lambda t: np.maximum(1 - t, 0) ** 2,
    "square": lambda t: (1 - t) ** 2,
}


def have_sklearn() -> bool:
    """Return whether scikit-learn is installed."""
    return importlib.util.find_spec("sklearn") is not None


def fit_loss(
    loss: str, X: Floats, y: Floats, ridge: float, fit_intercept: bool
) -> Hyperplane | None:
    """Return the minimiser of least norm, or None if the training scores have no unique one."""
    from sklearn.exceptions import ConvergenceWarning

    if not _has_minimiser(loss, X, y, ridge, fit_intercept):
        return None
    # Centring and whitening the columns would change the penalty; centring and rotating do not.
    mean = X.mean(axis=0) if fit_intercept else np.zeros(X.shape[1])
    left, singular_values, basis = np.linalg.svd(X - mean, full_matrices=False)
    kept = singular_values > 1e-12 * singular_values[0]
    unit = singular_values[0] / math.sqrt(len(X))
    reduced = left[:, kept] * (singular_values[kept] / unit)
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        try:
            coef, intercept = _FITS[loss](reduced, y, ridge / unit**2, fit_intercept)
        except ConvergenceWarning as warning:
            raise ConvergenceError(
                f"scikit-learn did not converge for the {loss} loss at ridge={ridge} on "
                f"{len(X)} x {X.shape[1]} features. Try a larger ridge."
            ) from warning
    coef = coef @ basis[kept] / unit
    return coef, intercept - float(mean @ coef)


def _has_minimiser(loss: str, X: Floats, y: Floats, ridge: float, fit_intercept: bool) -> bool:
    if loss == "square":
        return True
    if np.ptp(y) == 0:
        return not fit_intercept and (ridge > 0 or not fit_signs(X, y, False).separable)
    return ridge > 0 or separation(X, y, fit_intercept).kind == "overlap"


def _two_classes(X: Floats, y: Floats, fit_intercept: bool) -> tuple[Floats, Floats]:
    """Give scikit-learn the two classes that it demands, even if the sample has only one.

    Without an intercept, negating a row together with its label leaves the objective as it is.
    """
    flips = np.ones(y.size) if fit_intercept else y * (-1.0) ** np.arange(y.size)
    return flips[:, None] * X, flips * y


def _solution(estimator: Any) -> Hyperplane:
    return np.ravel(estimator.coef_), float(np.ravel(estimator.intercept_)[0])


def _logistic(X: Floats, y: Floats, ridge: float, fit_intercept: bool) -> Hyperplane:
    from sklearn.linear_model import LogisticRegression

    ridge = max(ridge, 1e-300)  # every version of scikit-learn takes a finite C
    estimator = LogisticRegression(
        fit_intercept=fit_intercept,
        solver="newton-cholesky",
        tol=min(max(1e-6 * ridge, 1e-14), 1e-9),
    )
    penalty = len(X) * ridge  # scikit-learn 1.10 renamed 1/C to alpha
    estimator.set_params(
        **{"alpha": penalty} if hasattr(estimator, "alpha") else {"C": 1 / penalty}
    )
    return _solution(estimator.fit(*_two_classes(X, y, fit_intercept)))


def _hinge(X: Floats, y: Floats, ridge: float, fit_intercept: bool) -> Hyperplane:
    from sklearn.svm import LinearSVC

    if ridge == 0:
        return _hinge_without_ridge(X, y, fit_intercept)
    cost = 1 / (len(X) * ridge)
    if not fit_intercept:
        estimator = LinearSVC(
            loss="hinge", C=cost, fit_intercept=False, tol=1e-6, max_iter=10**6, random_state=0
        )
        return _solution(estimator.fit(*_two_classes(X, y, False)))
    return _svc(X, y, X @ X.T, cost)


def _svc(X: Floats, y: Floats, gram: Floats, cost: float) -> Hyperplane:
    """Unlike LinearSVC, SVC leaves the intercept free."""
    from sklearn.svm import SVC

    tolerance = 1e-6 * min(cost * len(X), 1)  # a large ridge leaves the scores this small
    fitted = SVC(kernel="precomputed", C=cost, tol=tolerance, max_iter=10**7).fit(gram, y)
    return fitted.dual_coef_[0] @ X[fitted.support_], float(fitted.intercept_[0])


def _hinge_without_ridge(X: Floats, y: Floats, fit_intercept: bool) -> Hyperplane:
    """Solve the dual linear program, as scikit-learn has no estimator for this case."""
    from scipy.optimize import linprog

    rows = y * np.vstack([X.T, np.full(y.size, float(fit_intercept))])
    dual = linprog(-np.ones(y.size), A_eq=rows, b_eq=np.zeros(len(rows)), bounds=(0, 1))
    if not dual.success:
        raise ConvergenceError(f"the hinge loss at ridge=0 was not minimised: {dual.message}")
    solution = -dual["eqlin"].marginals
    return solution[:-1], float(solution[-1]) if fit_intercept else 0.0


def _squared_hinge(X: Floats, y: Floats, ridge: float, fit_intercept: bool) -> Hyperplane:
    from sklearn.svm import LinearSVC

    cost = 1 / (len(X) * max(ridge, 1e-14))
    # At a small ridge the primal is well conditioned if the classes overlap, else the dual.
    dual = ridge < 1e-2 and fit_signs(X, y, fit_intercept).separable
    if dual and fit_intercept:  # a hard margin, with the slacks on the diagonal
        return _svc(X, y, X @ X.T + np.eye(len(X)) / (2 * cost), 1e6 * cost)
    estimator = LinearSVC(
        C=cost,
        dual=dual,
        fit_intercept=fit_intercept,
        intercept_scaling=max(1e4 * math.sqrt(ridge), 1),  # leaves a penalty of 1e-8 b^2 / 2
        tol=1e-8 if dual else 1e-14,
        max_iter=10**6 if dual else 10**4,
        random_state=0,
    )
    return _solution(estimator.fit(*_two_classes(X, y, fit_intercept)))


def _square(X: Floats, y: Floats, ridge: float, fit_intercept: bool) -> Hyperplane:
    from sklearn.linear_model import Ridge

    estimator = Ridge(alpha=len(X) * ridge / 2, fit_intercept=fit_intercept, solver="svd")
    return _solution(estimator.fit(X, y))


_FITS = {"logistic": _logistic, "hinge": _hinge, "squared_hinge": _squared_hinge, "square": _square}
