"""Objects that describe many points at once, and can be cut down to some of them."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from mmtheory.numerics.arrays import Rows


class Batch:
    """Something whose attributes may differ from point to point.

    An attribute named in `per_point` is a flat array with an entry for each point, a scalar that
    holds at every point, another `Batch`, or a tuple of such things.
    """

    per_point: ClassVar[tuple[str, ...]] = ()

    def at(self, rows: Rows) -> Self:
        """The same thing at some of the points. One whole number gives scalar attributes."""
        attributes = vars(self)
        taken = {name: take(attributes[name], rows) for name in self.per_point}
        return self.with_attributes(**taken) if taken else self

    def with_attributes(self, **attributes: Any) -> Self:
        """A copy with some attributes replaced, and no check of their values."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **attributes)
        return other

    def varying(self) -> dict[str, Any]:
        """The attributes among `per_point` that are arrays, by name."""
        values = {name: getattr(self, name) for name in self.per_point}
        return {name: value for name, value in values.items() if getattr(value, "ndim", 0)}


def take(value: Any, rows: Rows) -> Any:
    """Cut one attribute of a `Batch` down to some of the points."""
    if isinstance(value, float):
        return value
    if isinstance(value, np.ndarray):
        return value[rows] if value.ndim else value
    if isinstance(value, Batch):
        return value.at(rows)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)([take(item, rows) for item in value])
    return value
