"""The held-out error of kernel ridge regression on subsamples of a Gram matrix."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import LinAlgError, lapack

from mmtheory.data.doubts import NOT_CONVERGED
from mmtheory.data.draws import METHODS, Estimate, draw_until_precise, sample_sizes, seeded_sizes
from mmtheory.finite.ridge import fit_gram
from mmtheory.kernel.functions import FunctionLike, KernelFunction
from mmtheory.numerics.arrays import Floats, chunks
from mmtheory.numerics.checks import flat_points, one_of, real_array
from mmtheory.numerics.errors import ConvergenceError, InputValueError
from mmtheory.numerics.records import Record
from mmtheory.simulation.trials import Seed, run_trials

MAX_GRAM_ROWS = 20_000
_MAX_THEORY_ROWS = 3000  # under "auto"; the theory costs m^3, and subsampling only m n + n^3
_MAX_STEPS = 30
_CHECK_DRAWS = 20
_AGREEMENT = 0.12  # between the theory and their mean, whose standard error must be half of it
_RELATIVE_SE = 0.02
_MAX_DRAWS = 2000  # near an interpolation peak the mean never settles


@dataclass(frozen=True, eq=False, repr=False)
class KernelLearningCurve(Record):
    """The result of `kernel_learning_curve`; fields have the shape of `n`.

    Attributes
    ----------
    n, alpha
        The inputs.
    test_error, test_error_se
        The mean squared error on the other rows, summed over the columns of y, and its standard
        error where it was subsampled.
    method, reason
        "theory" or "subsample", and why "auto" left the theory.

    Examples
    --------
    >>> import numpy as np
    >>> import mmtheory as mm
    >>> mm.kernel_learning_curve(np.eye(4), np.ones(4), [1, 2], method="theory").test_error
    array([1., 1.])
    """

    inputs: ClassVar[tuple[str, ...]] = ("n", "alpha")

    n: NDArray[Any]
    alpha: Floats
    test_error: Floats
    test_error_se: Floats
    method: NDArray[np.str_]
    reason: NDArray[np.str_]


def kernel_learning_curve(
    gram: ArrayLike,
    y: ArrayLike,
    n: ArrayLike,
    alpha: ArrayLike = 0,
    method: str = "auto",
    rng: Seed = None,
) -> KernelLearningCurve:
    """Predict the error of kernel ridge regression fitted to `n` random rows, on the others.

    Parameters
    ----------
    gram : array_like of shape (m, m)
        The kernel between all rows: symmetric and positive semi-definite, with m <= 20,000.
    y : array_like of shape (m,) or (m, targets)
    n : array_like
        Sample sizes below m, which are rounded.
    alpha : array_like
        The ridge, as in scikit-learn's ``KernelRidge``. It broadcasts with `n`.
    method : {"auto", "theory", "subsample"}
        The theory is a cavity approximation with an effective ridge for each row. "auto" checks
        it against 20 exact fits, and subsamples to 2% where they disagree or rows repeat.
    rng : int, Generator or None

    Returns
    -------
    KernelLearningCurve

    Examples
    --------
    >>> import numpy as np
    >>> import mmtheory as mm
    >>> x = np.linspace(0, 1, 200)
    >>> gram = np.exp(-np.abs(x[:, None] - x))
    >>> curve = mm.kernel_learning_curve(gram, np.sin(6 * x), 50, alpha=1, method="theory")
    >>> print(f"{curve.test_error:.4f}")
    0.0376
    """
    method = one_of("method", method, METHODS)
    gram, targets = _checked(gram, y)
    shape, (sizes, ridges) = flat_points(
        n=sample_sizes(n, 1, len(gram)), alpha=real_array("alpha", alpha, "non-negative")
    )
    doubt = _doubt(gram) if method == "auto" else ""
    points = [
        _point(gram, targets, size, ridge, method, doubt, generator)
        for (size, generator), ridge in zip(seeded_sizes(sizes, rng), ridges, strict=True)
    ]
    names = ("test_error", "test_error_se", "method", "reason")
    columns = {name: np.array([point[at] for point in points]) for at, name in enumerate(names)}
    return KernelLearningCurve.from_columns(shape, n=sizes.astype(int), alpha=ridges, **columns)


def unit_gram(h: FunctionLike, X: ArrayLike) -> Floats:
    """The Gram matrix ``h(<x, x'>)`` of rows less their mean row, scaled to unit length.

    Parameters
    ----------
    h : str, callable or array_like
        As for `mmtheory.kernel.sphere`: a name, a function on [-1, 1] or a power series.
    X : array_like of shape (m, p)
        With m <= 20,000. A row that equals the mean stays zero.

    Examples
    --------
    >>> from mmtheory.data import unit_gram
    >>> unit_gram("relu_ntk", [[1, 5], [3, 5]])
    array([[1., 0.],
           [0., 1.]])
    """
    function, rows = KernelFunction.parse(h), real_array("X", X)
    if rows.ndim != 2 or not 1 <= len(rows) <= MAX_GRAM_ROWS:
        raise InputValueError(
            f"a kernel takes a table of at most {MAX_GRAM_ROWS:,} rows, got shape {rows.shape}"
        )
    rows = rows - rows.mean(axis=0)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    rows /= np.where(lengths > 0, lengths, 1)
    gram: Floats = rows @ rows.T
    for part in chunks(*gram.shape):
        gram[part] = function(gram[part])
    return gram


def _checked(gram: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    shape = np.shape(gram)
    if len(shape) != 2 or shape[0] != shape[1] or not 2 <= shape[0] <= MAX_GRAM_ROWS:
        raise InputValueError(
            f"gram must be square with 2 to {MAX_GRAM_ROWS:,} rows, got shape {shape}"
        )
    gram, targets = real_array("gram", gram), real_array("y", y)
    if targets.ndim not in (1, 2) or len(targets) != len(gram):
        raise InputValueError(
            f"y must have the {len(gram)} rows of gram, got shape {targets.shape}"
        )
    slack = 1e-5 * np.abs(np.diagonal(gram)).max() or 1e-300  # allows for single precision
    if np.abs(gram - gram.T).max() > slack:
        raise InputValueError("gram must be symmetric")
    if _shifted_cholesky(gram, slack) is None:
        raise InputValueError("gram must be positive semi-definite, but has a negative eigenvalue")
    return gram, targets.reshape(len(gram), -1)


def _doubt(gram: Floats) -> str:
    """Why the theory should not be tried at any size, if so."""
    if len(gram) > _MAX_THEORY_ROWS:
        return "subsampling is quicker for so many rows"
    lengths = np.diagonal(gram)
    distances = lengths[:, None] + lengths - 2 * gram
    twins = np.count_nonzero(distances <= 1e-6 * distances.mean(), axis=1) > 1
    return "rows repeat" if twins.mean() > 0.05 else ""


def _point(
    gram: Floats,
    targets: Floats,
    n: int,
    alpha: float,
    method: str,
    doubt: str,
    rng: np.random.Generator,
) -> tuple[float, float, str, str]:
    """The test error at one size, its standard error, the method and the reason."""

    def trial(rng: np.random.Generator) -> dict[str, float]:
        chosen = rng.choice(len(gram), n, replace=False)
        block = gram[chosen]
        residuals = block.T @ fit_gram(block[:, chosen], targets[chosen], alpha) - targets
        return {"error": np.sum(np.delete(residuals, chosen, axis=0) ** 2) / (len(gram) - n)}

    negligible = 1e-15 * float(np.mean(targets**2)) or 1.0  # an exact fit, but for rounding

    def shortfall(draws: dict[str, Floats]) -> float:
        mean = Estimate.of_mean(draws["error"])
        return mean.se / (_RELATIVE_SE * max(mean.value, negligible))

    if method != "subsample" and not doubt:
        predicted = _cavity_error(gram, targets, n / len(gram), alpha)
        if method == "theory":
            if predicted is None:
                raise ConvergenceError(
                    f"kernel_learning_curve did not converge at n={n}, alpha={alpha}. A singular "
                    'gram needs alpha > 0, or method="subsample".'
                )
            return predicted, np.nan, "theory", ""
        doubt = NOT_CONVERGED
        if predicted is not None:
            check = Estimate.of_mean(run_trials(trial, _CHECK_DRAWS, rng=rng)["error"])
            if max(abs(predicted - check.value), 2 * check.se) <= _AGREEMENT * check.value:
                return predicted, np.nan, "theory", ""
            doubt = "a few exact fits did not confirm the theory"
    draws = draw_until_precise(trial, shortfall, rng, 2 * _CHECK_DRAWS, _MAX_DRAWS)
    return *Estimate.of_mean(draws["error"]), "subsample", doubt


def _cavity_error(gram: Floats, targets: Floats, share: float, alpha: float) -> float | None:
    """Solve for each row's ridge by Newton's method; None if that fails.

    With A = (gram + diag(ridge))^-1, ridge_i = [alpha + (1 - share)(1/A_ii - ridge_i)] / share.
    The Jacobian of that map also carries the leave-one-out residuals to the test errors.
    """
    odds = (1 - share) / share
    ridge = alpha / share + odds * np.diagonal(gram)
    settled = False
    for _ in range(_MAX_STEPS):
        factor = _shifted_cholesky(gram, ridge)
        if factor is None or not ridge.min() > 0:
            break
        inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        inverse += np.tril(inverse, -1).T
        diagonal = np.diagonal(inverse).copy()
        leave_out = inverse / diagonal[:, None]
        system = -odds * leave_out**2
        np.fill_diagonal(system, 1)
        residual = alpha / share + odds * (1 / diagonal - ridge) - ridge
        squares = np.sum((leave_out @ targets) ** 2, axis=1)
        try:
            step, errors = np.linalg.solve(system, np.column_stack([residual, squares])).T
        except LinAlgError:
            break
        if settled:  # a step below 1e-6 was taken, and the convergence is quadratic
            return float(errors.mean()) if errors.min() >= 0 else None
        settled = bool(np.all(np.abs(step) <= 1e-6 * ridge))
        # Far from the root Newton's step may point away from it, where the plain one does not.
        ridge = ridge + (step if np.all(ridge + step > 0) else residual)
    return None


def _shifted_cholesky(gram: Floats, shift: Floats | float) -> Floats | None:
    """The lower Cholesky factor of `gram` with `shift` on its diagonal, if there is one."""
    shifted = np.array(gram, order="F")
    shifted[np.diag_indices_from(shifted)] += shift
    factor, failed = lapack.dpotrf(shifted, lower=True, overwrite_a=True)
    return None if failed else factor
