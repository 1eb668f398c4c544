"""The four unknowns of a fit."""

from typing import Any, NamedTuple


class Unknowns(NamedTuple):
    """One thing for each unknown: its value, a slope in it, or a scale for it.

    The samples' side has two of them. The penalty has the other two, and says what they stand for.
    """

    beta: Any  # the intercept over sigma, measured as `Classifier` says
    overlap: Any  # rises with v; for the ridge it is v
    log_sigma: Any
    shrinkage: Any  # a logarithm, with which d1 falls; for the ridge it is log lambda
