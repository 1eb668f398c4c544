"""Ridge regression on one data set, down to the interpolator of least norm."""

import numpy as np
from scipy import linalg

from mmtheory.numerics.arrays import Floats

_EPS = np.finfo(float).eps


def fit_gram(gram: Floats, y: Floats, alpha: float = 0) -> Floats:
    """Dual coefficients ``(gram + alpha I)^-1 y`` of kernel ridge regression.

    Where that matrix is singular to rounding, the null space of `gram` is left out. It changes no
    prediction, so at ``alpha=0`` the fit is the limit of a vanishing ridge.

    Parameters
    ----------
    gram : ndarray of shape (n, n)
        Symmetric and positive semi-definite.
    y : ndarray of shape (n,) or (n, targets)
    alpha : float

    Returns
    -------
    ndarray
        Shaped like `y`. Predictions are ``kernel(new rows, training rows) @ coefficients``.

    Examples
    --------
    A repeated row is fitted by the mean of its labels.

    >>> gram = np.ones((2, 2))
    >>> gram @ fit_gram(gram, np.array([1.0, 3.0]))
    array([2., 2.])
    """
    n = len(gram)
    shifted = np.array(gram, dtype=float, order="F")
    shifted[np.diag_indices(n)] += alpha
    norm = np.linalg.norm(shifted, 1)
    factor, failed = linalg.lapack.dpotrf(shifted, overwrite_a=True)
    # Cholesky often succeeds on a singular matrix, by the luck of rounding.
    if not failed and linalg.lapack.dpocon(factor, norm)[0] > n * _EPS:
        return np.asarray(linalg.cho_solve((factor, False), y, check_finite=False))
    values, vectors = np.linalg.eigh(gram)
    kept = values > n * _EPS * values[-1]
    return np.asarray((vectors[:, kept] / (values[kept] + alpha)) @ (vectors[:, kept].T @ y))


def fit_features(features: Floats, y: Floats, alpha: float = 0) -> Floats:
    """Weights of the same fit for ``gram = features @ features.T``.

    Forming that product squares the condition number, which a steep spectrum cannot afford.

    Examples
    --------
    >>> fit_features(np.array([[1.0, 1.0]]), np.array([4.0]))
    array([2., 2.])
    """
    left, values, right = np.linalg.svd(features, full_matrices=False)
    kept = values > max(features.shape) * _EPS * values[0]
    gains = values[kept] / (values[kept] ** 2 + alpha)
    return np.asarray((right[kept].T * gains) @ (left[:, kept].T @ y))
