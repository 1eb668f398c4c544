"""A refusal of some points in a batch, and what a method does about it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from mmtheory.numerics.arrays import Bools, Floats
from mmtheory.numerics.checks import one_of
from mmtheory.numerics.errors import NoTheoryError

Refused: TypeAlias = Literal["raise", "nan"]


class Refusal(NamedTuple):
    """The points of a batch at which the theory fails for one reason."""

    where: Bools
    reason: str

    def only(self, condition: Bools) -> "Refusal":
        """Return the same refusal, at those of its points that meet `condition` too."""
        return Refusal(self.where & condition, self.reason)


def apply_refusals(
    refusals: Sequence[Refusal], refused: Refused, **points: Floats | None
) -> tuple[Bools, NDArray[np.object_]]:
    """Return which points are refused and why; or, if asked to, raise at the first of them."""
    one_of("refused", refused, get_args(Refused))
    where = np.logical_or.reduce([refusal.where for refusal in refusals])
    reasons = np.full(where.size, "", dtype=object)
    for refusal in reversed(refusals):  # of several reasons, a point keeps the first
        reasons[refusal.where] = refusal.reason
    if refused == "raise" and where.any():
        at = np.argmax(where)
        point = ", ".join(f"{name}={x[at]:g}" for name, x in points.items() if x is not None)
        message = f"no prediction at {point}: {reasons[at]}"
        if not where.all():
            message += '. With refused="nan" the other points are answered'
        raise NoTheoryError(message)
    return where, reasons
