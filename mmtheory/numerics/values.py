"""The base of links and models: frozen values that compare, hash and pickle, arrays and all."""

from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np


class Value:
    """An object that is nothing but its arguments.

    Subclasses are declared with ``@dataclass(frozen=True, eq=False, repr=False)``, since the
    methods that a dataclass generates cannot compare or hash arrays.
    """

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        given = {name: value for name, value in self.arguments().items() if value is not None}
        arguments = ", ".join(f"{name}={_brief(value)}" for name, value in given.items())
        return f"{type(self).__name__}({arguments})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for value in self.arguments().values():
            if getattr(value, "ndim", 0):  # pickle does not keep the flag
                np.asarray(value).flags.writeable = False

    def arguments(self) -> dict[str, Any]:
        """What it was made from, by name."""
        kind: Any = type(self)
        return {name: getattr(self, name) for name in _field_names(kind) or vars(self)}

    def _key(self) -> tuple[Any, ...]:
        return tuple(map(_hashable, self.arguments().values()))


def frozen(array: Any) -> Any:
    """A read-only copy of an array, in which -0.0 is 0.0 so that equal values hash alike."""
    copy = np.array(array + 0.0)
    copy.flags.writeable = False
    return copy


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind)) if is_dataclass(kind) else ()


def _hashable(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        contents = tuple(value.flat) if value.dtype == object else value.tobytes()
        return value.shape, value.dtype.str, contents
    if hasattr(value, "dims"):  # an xarray.DataArray
        labels = tuple((dim, tuple(index)) for dim, index in value.indexes.items())
        return value.dims, labels, _hashable(value.values)
    return value


def _brief(value: Any) -> str:
    """One line, with the middle of a long array left out."""
    if not getattr(value, "ndim", 0):
        return repr(value)
    text = np.array2string(
        np.asarray(value),
        separator=", ",
        threshold=12,
        edgeitems=2,
        formatter={"float": lambda x: repr(float(x))},
    )
    return " ".join(text.split())
