"""Array types, and slices that bound the memory of a batched computation."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Bools: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]
Rows: TypeAlias = Indices | slice | int  # some of a batch of points
Columns: TypeAlias = dict[str, NDArray[Any]]  # flat arrays with an entry for each point

CACHE_ELEMENTS = 1 << 15  # a few temporaries of this size fit a core's second-level cache


def chunks(count: int, row_size: int = 1, budget: int = CACHE_ELEMENTS) -> Iterator[slice]:
    """Split `count` rows of `row_size` elements into slices of about `budget` elements."""
    rows = max(budget // max(row_size, 1), 1)
    return (slice(start, start + rows) for start in range(0, count, rows))
