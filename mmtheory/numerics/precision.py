"""Extended precision, as a property of the numbers. No other module of the theory imports mpmath.

An *extended* array holds mpmath numbers and has dtype object. Arithmetic on it needs no help, and
`special` has the elementary functions for both kinds of array, so a formula is written once. Code
that brings in a constant array gives it the precision of its arguments with `like`. Three idioms
serve both kinds of array: ``0 * x`` is a zero as precise as x, ``x == x`` is false for NaN, and
``x[()]`` turns an array with no axis into a scalar. A *rounding* is one machine epsilon.

`to_digits` computes in an mpmath context of its own, so it neither reads nor changes the precision
that the caller or another thread has set.
"""

from __future__ import annotations

import math
import numbers
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.numerics.arrays import Columns, Floats
from mmtheory.numerics.batch import Batch
from mmtheory.numerics.checks import whole_number
from mmtheory.numerics.errors import InputTypeError, InputValueError, require_converged

Convert: TypeAlias = Callable[[ArrayLike], Floats]  # gives numbers the precision of a computation
Structure = TypeVar("Structure")

MAX_DIGITS = 200
_MAX_EXTENDED_POINTS = 1000
MAX_MATRIX_ROWS = 60

_DOUBLE_EPSILON = math.ulp(1)
_LEAST_WORKING_DIGITS = 20  # clearly more than a double has, since the starts are doubles

# Digits carried beyond those asked for, in successive runs. The first two usually agree; the others
# are for points so near a threshold that the distance costs that many.
_GUARD_DIGITS = (8, 14, 30, 50)
_SHRINKS = 1e-3  # successive runs are six digits apart or more, so rounding falls by more than this

_MOST_CONSTANTS = 8  # that a step function may return as plain floats

_context: ContextVar[Any] = ContextVar("mpmath context")
_global_precision = threading.RLock()


def is_extended(x: Any) -> bool:
    """Whether `x` is an mpmath number or an array of them."""
    if isinstance(x, float):  # as a lone point's numbers are; this is asked of them often
        return False
    return x.dtype.kind == "O" if isinstance(x, np.ndarray) else hasattr(x, "_mpf_")


def doubles(values: ArrayLike) -> Floats:
    """`values` as an array of doubles."""
    return np.asarray(values, dtype=float)


def extended(values: ArrayLike) -> Floats:
    """`values` as an extended array. A float, a Fraction or an mpmath number keeps its value."""
    given, context = np.asarray(values), _context.get()
    exact = (
        x if is_extended(x) or isinstance(x, numbers.Rational) else float(x)
        for x in given.ravel().tolist()
    )
    return np.fromiter(map(context.convert, exact), object, given.size).reshape(given.shape)


def like(x: Any, values: ArrayLike) -> Floats:
    """`values` as an array in the precision of `x`."""
    return extended(values) if is_extended(x) else doubles(values)


def epsilon(x: Any) -> Any:
    """The spacing of numbers near 1, in the precision of `x`."""
    return +_context.get().eps if is_extended(x) else _DOUBLE_EPSILON


def negligible(x: Any) -> Any:
    """A number far below the rounding of 1 in the precision of `x`, yet far from underflow."""
    return epsilon(x) ** 1.5


def pi(x: Any) -> Any:
    """Pi, in the precision of `x`."""
    return +_context.get().pi if is_extended(x) else math.pi


def working_digits(x: Any) -> int | None:
    """The decimal digits that `x` is computed to if it is extended, and otherwise None."""
    return int(_context.get().dps) if is_extended(x) else None


def rounded(structure: Structure) -> Structure:
    """A copy of an array, a tuple or a `Batch` in which all extended numbers are doubles."""
    result: Any = structure
    if is_extended(structure):
        result = doubles(result)[()]
    elif isinstance(structure, tuple):
        result = getattr(structure, "_make", tuple)(map(rounded, structure))
    elif isinstance(structure, Batch):
        attributes = {name: rounded(value) for name, value in vars(structure).items()}
        result = structure.with_attributes(**attributes)
    same_kind: Structure = result
    return same_kind


def in_both_precisions(double: Callable[[Any], Any], mpmath_name: str) -> Callable[[Any], Floats]:
    """Join a NumPy function and its namesake in mpmath into one elementwise function."""

    def function(x: Any) -> Any:
        if isinstance(x, float) or not is_extended(x):
            return double(x)
        return np.frompyfunc(getattr(_context.get(), mpmath_name), 1, 1)(x)

    return function


def eigenpairs(matrix: Floats, name: str) -> tuple[Floats, Floats]:
    """The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    if not is_extended(matrix):
        return np.linalg.eigh(matrix)
    if len(matrix) > MAX_MATRIX_ROWS:
        raise InputValueError(
            f"with digits=, {name} has at most {MAX_MATRIX_ROWS} rows, got {len(matrix)}; "
            "pass its eigenvalues instead"
        )
    context = _context.get()
    eigenvalues, basis = context.eigsy(context.matrix(matrix.tolist()))
    return np.array(list(eigenvalues)), np.array(basis.tolist())


@contextmanager
def users_code_in_mpmath(name: str) -> Iterator[None]:
    """Run a user's code on extended numbers. It computes in mpmath's global context, if any."""
    import mpmath

    with _global_precision, mpmath.workprec(_context.get().prec):
        try:
            yield
        except (TypeError, AttributeError) as error:
            raise _only_in_doubles(name) from error


def _only_in_doubles(name: str) -> InputTypeError:
    return InputTypeError(
        f"digits= needs {name} to compute with mpmath numbers, but it works only in doubles"
    )


def call_in_mpmath(func: Callable[[Any], Any], x: Floats, name: str) -> Floats:
    """Apply a user's function to each number of an extended array."""
    import mpmath

    with users_code_in_mpmath(name):
        values = [func(mpmath.mpf(item)) for item in x.flat]
    return users_values(np.array(values, dtype=object).reshape(x.shape), name)


def users_values(values: Floats, name: str) -> Floats:
    """What a user's code gave for extended numbers, as an extended array; unless it rounded."""
    # A step function returns a few constants; anything else in doubles has been rounded.
    if len({float(value) for value in values.flat if not is_extended(value)}) > _MOST_CONSTANTS:
        raise _only_in_doubles(name)
    return extended(values)


@contextmanager
def working_precision(digits: int) -> Iterator[Any]:
    """Make extended numbers carry `digits` decimal digits, in this thread alone."""
    import mpmath

    context = mpmath.MPContext()
    context.dps = digits
    token = _context.set(context)
    try:
        yield context
    finally:
        _context.reset(token)


def to_digits(
    solve: Callable[[Convert], Columns], digits: int | None, task: str, points: Mapping[str, Floats]
) -> Columns:
    """Run `solve` in doubles or, given `digits`, at rising precisions until two runs agree.

    Each precision has its own quadrature rules, so agreement checks those too.

    Parameters
    ----------
    solve : callable
        Takes a function that converts its inputs, and returns flat columns. One of them,
        "converged", is checked and removed.
    digits : int or None
    task, points
        What to call the computation and its points in an error.
    """
    if digits is None:
        columns = solve(doubles)
        require_converged(columns.pop("converged"), task, points)
        return columns
    digits = whole_number("digits", digits, 1, MAX_DIGITS)
    task = f"{task} to {digits} digits"
    if (size := max((column.size for column in points.values()), default=1)) > _MAX_EXTENDED_POINTS:
        raise InputValueError(
            f"digits= takes at most {_MAX_EXTENDED_POINTS:,} points, got {size:,}"
        )
    previous, agreed = None, np.zeros(size, dtype=bool)
    for guard in _GUARD_DIGITS:
        with working_precision(max(digits, _LEAST_WORKING_DIGITS) + guard) as context:
            columns = solve(extended)
            require_converged(columns.pop("converged"), task, points)
            if previous is not None:
                agreed = _agree(previous, columns, context.mpf(10) ** -(digits + 1))
        if previous is not None and agreed.all():
            break
        previous = columns
    advice = "A function's kinks must be at 0, or for a link among its breakpoints."
    require_converged(agreed, task, points, advice)
    return {
        name: _for_the_caller(x, digits) if is_extended(x) else x for name, x in columns.items()
    }


def _agree(coarse: Columns, fine: Columns, tolerance: Any) -> Any:
    """At which points every extended column is the same in both runs, to a relative tolerance."""
    agreed: Any = True
    for name, new in fine.items():
        if is_extended(new):
            old = coarse[name]
            with np.errstate(invalid="ignore"):  # inf - inf
                close = np.abs(new - old) <= tolerance * np.abs(new)
            # A quantity that is really 0 comes out as rounding, which shrinks from run to run.
            vanishes = np.abs(new) < _SHRINKS * np.minimum(_SHRINKS * tolerance, np.abs(old))
            both_nan = (old != old) & (new != new)
            agreed = agreed & (close | vanishes | (old == new) | both_nan)
    return agreed


def _for_the_caller(column: Floats, digits: int) -> Floats:
    """Ordinary ``mpmath.mpf`` numbers, with two digits to spare so that they print right."""
    import mpmath

    with working_precision(digits + 2) as context:
        values = (mpmath.mp.make_mpf(context.mpf(x)._mpf_) for x in extended(column).flat)
        return np.fromiter(values, object, column.size)
