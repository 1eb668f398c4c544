"""The base of every result: a frozen record of named columns."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, repr=False)  # == on array fields would raise
class Record:
    """Named fields of one shape, the inputs among them. A field that does not apply is None.

    Subclasses are declared with ``@dataclass(frozen=True, eq=False, repr=False)``.
    """

    inputs: ClassVar[tuple[str, ...]] = ()  # the fields that were given, likeliest x axis first

    @classmethod
    def from_columns(cls, shape: tuple[int, ...], /, **columns: NDArray[Any] | None) -> Self:
        """Build a record from flat columns: read-only arrays of `shape`, or scalars for ()."""
        shaped: dict[str, Any] = dict.fromkeys(columns)
        for name, column in columns.items():
            if column is not None:
                array = column.reshape(shape)
                array.flags.writeable = False
                shaped[name] = array[()]
        return cls(**shaped)

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return the fields as flat columns, which ``pandas.DataFrame`` takes.

        Examples
        --------
        >>> import mmtheory as mm
        >>> mm.IndependentFeatures(mm.Logistic(strength=0)).threshold().to_dict()
        {'p_over_n': array([0.5])}
        """
        return {name: np.asarray(value).flatten() for name, value in self._present().items()}

    def _present(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.repr}
        return {name: value for name, value in values.items() if value is not None}

    def __repr__(self) -> str:
        lines = []
        for name, value in self._present().items():
            prefix = f"    {name}="
            if isinstance(value, np.ndarray):
                value = np.array2string(value, separator=", ", threshold=12, prefix=prefix)
            lines.append(f"{prefix}{value},\n")
        return f"{type(self).__name__}(\n{''.join(lines)})"
