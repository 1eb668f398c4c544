"""Checks of a data matrix and its two-valued labels."""

import reprlib

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import real_array
from mmtheory.numerics.errors import InputTypeError, InputValueError


def labelled_sample(X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    """Return a finite matrix, and labels of -1 and +1: the larger in sorted order is +1."""
    try:
        features = real_array("X", X)
    except (TypeError, ValueError):
        for name, column in X.items() if hasattr(X, "iloc") and hasattr(X, "items") else ():
            cells = column.astype(object).mask(column.isna(), np.nan).tolist()
            real_array(f"column {name!r} of X", cells)  # a data frame can name the fault
        raise
    if features.ndim != 2 or not features.size:
        raise InputValueError(
            "X must be a matrix with a row for each sample and a column for each feature, "
            f"got shape {features.shape}"
        )
    labels = np.asarray(y)
    if labels.shape not in ((len(features),), (len(features), 1)):
        raise InputValueError(
            f"y must hold one label for each of the {len(features)} rows of X, "
            f"got shape {labels.shape}"
        )
    try:
        missing = np.flatnonzero(y.isna() if hasattr(y, "isna") else labels != labels)
        if missing.size:
            raise InputValueError(f"y has a missing label at index {missing[0]}")
        classes, codes = np.unique(labels.ravel(), return_inverse=True)
    except TypeError:
        raise InputTypeError(
            f"y has a missing label, or labels of mixed types: {reprlib.repr(labels.tolist())}"
        ) from None
    if classes.size != 2:
        raise InputValueError(
            f"y must hold exactly two classes, got {classes.size}: {reprlib.repr(classes.tolist())}"
        )
    return features, 2.0 * codes - 1


def binary_scale(sizes: Floats) -> Floats:
    """A power of two within a factor two of each size, by which division is exact."""
    return np.ldexp(0.5, np.frexp(sizes)[1])
