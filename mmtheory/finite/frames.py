"""What pandas objects hold beyond their values: kinds of column, levels and row labels.

pandas is optional and slow to load, so nothing here imports it before it has met a pandas object.
"""

import reprlib
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmtheory.finite.rounding import DOUBLE_ROUNDING, relative_rounding
from mmtheory.numerics.arrays import Floats, Indices
from mmtheory.numerics.checks import real_array
from mmtheory.numerics.errors import InputTypeError, InputValueError

# Text with more different values than this share of the rows names them, and does not group them.
_IDENTIFIER_SHARE = 0.8

# The answers of pandas.api.types.infer_dtype for each kind of column.
_NUMBERS = ("boolean", "decimal", "floating", "integer", "mixed-integer-float")
_TEXT = ("string", "mixed", "mixed-integer")


class Numeric(NamedTuple):
    """A column of numbers, which stays one feature."""

    names: list[str]
    values: Floats
    rounding: float

    def features(self) -> Floats:
        """The column as a matrix."""
        return self.values[:, None]


class Factor(NamedTuple):
    """A column of categories, which becomes an indicator for each of `names`."""

    names: list[str]
    positions: Indices  # of each row's level among the names; -1 for the reference level
    rounding: float = DOUBLE_ROUNDING

    def features(self) -> NDArray[np.bool_]:
        """The indicators."""
        return np.equal.outer(self.positions, np.arange(len(self.names)))


def is_pandas(value: object, *class_names: str) -> bool:
    """Whether `value` is an instance of one of these classes of pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and any(isinstance(value, getattr(pandas, n)) for n in class_names)


def coded_columns(frame: Any, fit_intercept: bool) -> list[Numeric | Factor]:
    """Check the columns of a data frame, and say which features each becomes.

    A factor's first level gets no indicator, since the intercept stands for it. Without an
    intercept the first factor keeps all its levels, as in R. Otherwise the rows of whichever level
    came first would be denied an effect of their own.
    """
    import pandas as pd

    columns: list[Numeric | Factor] = []
    has_constant = fit_intercept
    for name, column in frame.items():
        subject = f"column {name!r} of X"
        _require_complete(subject, column.isna())
        kind = pd.api.types.infer_dtype(column)
        if kind in _NUMBERS:
            values = column.to_numpy()
            if values.dtype == object:  # its cells may still be numbers of single precision
                values = np.array(values.tolist())
            columns.append(
                Numeric([str(name)], real_array(subject, values), relative_rounding(values))
            )
            continue
        if kind != "categorical":
            column = _text_as_categories(subject, column, kind)
        column = column.cat.remove_unused_categories()
        omitted = int(has_constant)
        names = [f"{name}={level}" for level in column.cat.categories[omitted:]]
        columns.append(Factor(names, column.cat.codes.to_numpy(np.intp) - omitted))
        has_constant = True
    return columns


def _text_as_categories(subject: str, column: Any, kind: str) -> Any:
    """Sort text into levels, unless coding it would make up a separation that is not there."""
    import pandas as pd

    if kind not in _TEXT or not any(isinstance(cell, str) for cell in column):
        raise InputTypeError(
            f"{subject} must hold real numbers, text or categories, got "
            f"{reprlib.repr(column.iloc[0])}; convert it to numbers, or drop it"
        )
    categories = column.astype(str).astype("category")
    levels, codes = categories.cat.categories, categories.cat.codes.to_numpy()
    _require_complete(subject, np.asarray(levels.str.strip() == "")[codes])
    without_units = levels.str.replace("[,%$€£]", "", regex=True)
    is_number = np.asarray(pd.notna(pd.to_numeric(without_units, errors="coerce")))
    if_a_factor = 'if it is a factor, say so with astype("category")'
    if max(is_number.mean(), is_number[codes].mean()) > 0.5:
        row = int(np.argmin(is_number[codes]))
        raise InputValueError(
            f"{subject} is mostly numbers, but holds the text {reprlib.repr(levels[codes[row]])} "
            f"at index {row}. Convert it with pandas.to_numeric or, {if_a_factor}"
        )
    if len(levels) > _IDENTIFIER_SHARE * len(column):
        raise InputValueError(
            f"{subject} looks like an identifier, with {len(levels):,} different values in "
            f"{len(column):,} rows. Drop it or, {if_a_factor}"
        )
    return categories


def _require_complete(subject: str, missing: Any) -> None:
    if missing.any():
        raise InputValueError(
            f"{subject} has a missing value at index {np.argmax(missing)}; "
            "drop such rows, or fill them in"
        )


def as_categorical(y: object) -> Any:
    """`y` as a ``pandas.Categorical``, if it is one column of categories; otherwise None."""
    column: Any = y
    if is_pandas(y, "DataFrame") and column.shape[1] == 1:
        column = column.iloc[:, 0]
    if not is_pandas(getattr(column, "dtype", None), "CategoricalDtype"):
        return None
    return getattr(column, "array", column)


def require_same_order(name: str, table: Any, y: Any) -> None:
    """Refuse a `y` that has the row labels of `table` in another order.

    pandas would match such rows by label and scikit-learn by position, and either may be meant.
    """
    if not (is_pandas(table, "DataFrame") and is_pandas(y, "Series", "DataFrame")):
        return
    if not table.index.equals(y.index) and set(table.index) == set(y.index):
        raise InputValueError(
            f"the index of y is that of {name} in another order. Pass y.loc[{name}.index] to match "
            "rows by label, or y.to_numpy() to match them by position"
        )
