"""The points at which a function is asked for: checked, broadcast, and small enough to fit."""

import math
from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import MAX_POINTS, flat_points, real_array
from mmtheory.numerics.memory import require_memory


def checked_points(
    given: Mapping[str, ArrayLike], positive: Collection[str], bytes_per_point: int
) -> tuple[tuple[int, ...], list[Floats]]:
    """Return the common shape of non-negative arguments, and a flat copy of each.

    Those named in `positive` must not be 0. `bytes_per_point` is the caller's peak memory.
    """
    arrays = {
        name: real_array(name, value, "positive" if name in positive else "non-negative")
        for name, value in given.items()
    }
    try:
        count = math.prod(np.broadcast_shapes(*(array.shape for array in arrays.values())))
    except ValueError:
        count = 0  # flat_points names the shapes that disagree, as it does too many points
    if count <= MAX_POINTS:
        require_memory(bytes_per_point * count, f"a grid of {count:,} points")
    return flat_points(**arrays)
