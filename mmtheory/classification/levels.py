"""A covariance and a teacher, checked and reduced to levels in the eigenbasis."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.classification.spectra import Discrete
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import real_array
from mmtheory.numerics.errors import InputValueError
from mmtheory.numerics.quadrature import Resolution
from mmtheory.numerics.special import sqrt

MAX_MATRIX = 20_000
MAX_EXTENDED_MATRIX = 60
# Of the largest entry. More than this, or a more negative eigenvalue, is an error.
_ASYMMETRY = 1e-10


class Levels(NamedTuple):
    """Eigenvalues, the share of the features that has each, and the teacher's norm within each."""

    eigenvalues: Floats
    shares: Floats
    theta: Floats

    @property
    def rho(self) -> float:
        """The standard deviation of the teacher's score."""
        variance: float = np.dot(self.eigenvalues, self.theta**2)
        result: float = variance**0.5
        return result

    def spectrum(self) -> Discrete:
        """The spectrum, with equal eigenvalues merged."""
        order = np.argsort(self.eigenvalues)
        order = order[self.eigenvalues[order] > 0]
        eigenvalues, starts = np.unique(self.eigenvalues[order], return_index=True)
        shares, energy = (np.add.reduceat(x[order], starts) for x in (self.shares, self.theta**2))
        # Labels that ignore the features are the same whichever direction is called the signal's.
        signal = eigenvalues * energy if energy.sum() > 0 else shares
        return Discrete(eigenvalues, shares, signal / signal.sum())


def checked(
    covariance: ArrayLike, theta: ArrayLike | None, weights: ArrayLike | None
) -> tuple[Floats, Floats | None, Floats | None]:
    """Read-only copies of the three arguments, whose shapes agree."""
    sigma = real_array("covariance", covariance, "moderate")
    if sigma.ndim > 2 or not sigma.size or len(set(sigma.shape)) > 1:
        raise InputValueError(
            f"covariance must be a number, a list of eigenvalues or a square matrix, "
            f"got shape {sigma.shape}"
        )
    if sigma.ndim < 2:
        real_array("covariance", sigma, "non-negative")
    elif len(sigma) > MAX_MATRIX:
        raise InputValueError(
            f"a covariance matrix has at most {MAX_MATRIX:,} rows, got {len(sigma):,}; "
            "pass its eigenvalues instead"
        )
    elif weights is not None:
        raise InputValueError("weights go with a list of eigenvalues, not with a covariance matrix")
    elif np.abs(sigma - sigma.T).max() > _ASYMMETRY * np.abs(sigma).max():
        raise InputValueError("covariance must be symmetric, but it differs from its transpose")
    if not sigma.any():
        raise InputValueError("covariance must have a positive eigenvalue, but it is zero")
    length = len(sigma) if sigma.ndim else None
    vectors: list[Floats | None] = []
    for name, value in (("theta", theta), ("weights", weights)):
        vector = None
        if value is not None:
            domain = real_array(name, value, "positive" if name == "weights" else "moderate")
            vector = _frozen(np.atleast_1d(domain))
            length = length or vector.size
            if vector.shape != (length or 1,):
                raise InputValueError(
                    f"{name} must have one entry for each of the covariance's {length} "
                    f"eigenvalues, got shape {np.shape(value)}"
                )
        vectors.append(vector)
    return _frozen(sigma), vectors[0], vectors[1]


def _frozen(array: Floats) -> Floats:
    copy = np.array(array + 0.0)  # and -0.0 becomes 0.0, so that equal models hash alike
    copy.flags.writeable = False
    return copy


def to_levels(
    covariance: Floats, theta: Floats | None, weights: Floats | None, resolution: Resolution
) -> Levels:
    """Levels in the precision of `resolution`, from checked arguments."""
    size = max(len(np.atleast_1d(x)) for x in (covariance, theta, weights) if x is not None)
    shares = resolution.numbers(np.ones(size) if weights is None else weights)
    shares = shares / shares.sum()
    teacher = sqrt(shares) if theta is None else resolution.numbers(theta)
    if covariance.ndim < 2:
        return Levels(resolution.numbers(np.broadcast_to(covariance, size)), shares, teacher)
    diagonal = np.diagonal(covariance)
    if np.count_nonzero(covariance) == np.count_nonzero(diagonal) and diagonal.min() >= 0:
        return Levels(resolution.numbers(diagonal), shares, teacher)
    eigenvalues, basis = _eigenpairs((covariance + covariance.T) / 2, resolution.extended)
    if eigenvalues[0] < -_ASYMMETRY * abs(eigenvalues[-1]):
        raise InputValueError(
            f"covariance must be positive semi-definite, but has the eigenvalue "
            f"{float(eigenvalues[0]):.6g}"
        )
    # The rank decides the threshold, so rounding must not pass for an eigenvalue.
    rounding = max(2 * size**0.5 * np.finfo(float).eps * eigenvalues[-1], -3 * eigenvalues[0])
    eigenvalues, teacher = np.where(eigenvalues > rounding, eigenvalues, 0), teacher @ basis
    if np.abs(eigenvalues * teacher).max() <= rounding * np.abs(teacher).max():  # nor for a signal
        teacher = teacher * (eigenvalues == 0)
    return Levels(eigenvalues, shares, teacher)


def _eigenpairs(matrix: Floats, extended: bool) -> tuple[Floats, Floats]:
    if not extended:
        return np.linalg.eigh(matrix)
    if len(matrix) > MAX_EXTENDED_MATRIX:
        raise InputValueError(
            f"with digits=, a covariance matrix has at most {MAX_EXTENDED_MATRIX} rows, "
            f"got {len(matrix)}; pass its eigenvalues instead"
        )
    import mpmath

    eigenvalues, basis = mpmath.eigsy(mpmath.matrix(matrix.tolist()))
    return np.array(list(eigenvalues)), np.array(basis.tolist())
