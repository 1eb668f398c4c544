"""Checks of arguments, with errors that name the argument, its value and what is allowed."""

import math
import operator
import reprlib
from collections.abc import Collection
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.numerics.arrays import Bools, Floats
from mmtheory.numerics.errors import InputTypeError, InputValueError

MAX_RATIO = 1e30
MAX_POINTS = 20_000_000  # in one call; the results alone then take about 2 GB

Domain: TypeAlias = Literal[
    "finite", "positive", "non-negative", "probability", "ratio", "scale", "moderate"
]
_DOMAINS = {  # least value, greatest value, and the two in words
    "finite": (-np.finfo(float).max, np.finfo(float).max, "finite"),
    "positive": (math.ulp(0), np.finfo(float).max, "positive and finite"),
    "non-negative": (0.0, np.finfo(float).max, "non-negative and finite"),
    "probability": (0.0, 1.0, "between 0 and 1"),
    "ratio": (1e-30, MAX_RATIO, "positive, from 1e-30 to 1e30"),
    "scale": (0.0, 1e100, "non-negative, and at most 1e100"),
    "moderate": (-1e100, 1e100, "finite, and at most 1e100 in size"),
}


def real_array(name: str, value: ArrayLike, domain: Domain = "finite") -> Floats:
    """Return `value` as an array of doubles in `domain`. It may share memory with `value`."""
    # np.asarray would expose whatever lies under a mask, also in a list of masked rows.
    is_list_of_rows = isinstance(value, list | tuple) and value and hasattr(value[0], "__len__")
    parts: Any = value if is_list_of_rows else [value]
    if any(map(np.ma.is_masked, parts)):
        mask = np.ma.getmaskarray(np.ma.array(value))
        raise InputValueError(f"{name} has a masked entry{_first(mask)}")
    try:
        given = np.asarray(value)
        if value is None or given.dtype.kind not in "biufO":
            raise TypeError
        array = given.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise InputTypeError(f"{name} must hold real numbers, got {reprlib.repr(value)}") from None
    least, greatest, words = _DOMAINS[domain]
    allowed = (array >= least) & (array <= greatest)
    if not allowed.all():
        raise InputValueError(f"{name} must be {words}, got {array[~allowed][0]}{_first(~allowed)}")
    return array


def _first(wrong: Bools) -> str:
    """Where the first wrong entry is, in words; nothing for a single number."""
    index = np.unravel_index(np.argmax(wrong), wrong.shape)
    return f" at index {', '.join(map(str, index))}" if index else ""


def input_epsilon(value: ArrayLike) -> float:
    """The relative rounding of `value` in the precision that it came in; at least a double's."""
    by_column: Any = getattr(value, "dtypes", None)  # of a data frame
    dtypes = list(by_column) if np.ndim(by_column) else [np.asarray(value).dtype]
    kinds = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    return max([math.ulp(1), *(float(np.finfo(kind).eps) for kind in kinds if kind.kind == "f")])


def real_number(name: str, value: ArrayLike, domain: Domain = "finite") -> float:
    """Return `value` as one float in `domain`."""
    array = real_array(name, value, domain)
    if array.ndim:
        raise InputTypeError(f"{name} must be a single number, got an array of shape {array.shape}")
    return float(array)


def whole_number(name: str, value: Any, least: int = 1, greatest: int | None = None) -> int:
    """Return `value` as an int from `least` to `greatest`; a float such as 1e6 is accepted."""
    try:
        is_whole_float = isinstance(value, float) and value.is_integer()
        number = int(value) if is_whole_float else operator.index(value)
    except TypeError:
        raise InputTypeError(f"{name} must be a whole number, got {reprlib.repr(value)}") from None
    if number < least or (greatest is not None and number > greatest):
        allowed = f"at least {least}" if greatest is None else f"from {least} to {greatest:,}"
        raise InputValueError(f"{name} must be {allowed}, got {number}")
    return number


def whole_array(name: str, value: ArrayLike) -> Floats:
    """Return `value` as an array of doubles that are whole numbers from 1 to 1e15."""
    array = real_array(name, value)
    wrong = (array < 1) | (array > 1e15) | (array % 1 != 0)
    if wrong.any():
        raise InputValueError(
            f"{name} must be a whole number from 1 to 1e15, got {array[wrong][0]:g}"
        )
    return array


def flag(name: str, value: object) -> bool:
    """Return `value` as a bool, refusing the likes of the string "False"."""
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise InputTypeError(f"{name} must be True or False, got {reprlib.repr(value)}")
    return bool(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputValueError(
            f"{name} must be one of {', '.join(choices)}; got {reprlib.repr(value)}"
        )
    return value
