"""The base of every result: a frozen record of named columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from mmtheory.numerics.checks import one_of
from mmtheory.numerics.errors import InputValueError
from mmtheory.numerics.grid import Axes, Grid
from mmtheory.numerics.tables import html_table

if TYPE_CHECKING:
    import pandas
    import xarray

_NOTEBOOK_DIGITS = 6


class Tabular(ABC):
    """A result that is a table: for pandas, and as which a notebook shows it."""

    @abstractmethod
    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return flat columns of one length."""

    def to_frame(self) -> pandas.DataFrame:
        """Return `to_dict` as a ``pandas.DataFrame``."""
        import pandas

        return pandas.DataFrame(self.to_dict())

    def _repr_html_(self) -> str:
        columns = self.to_dict()
        digits = dict.fromkeys(columns, _NOTEBOOK_DIGITS)
        return html_table(columns, digits, caption=self._caption())

    def _caption(self) -> str:
        return type(self).__name__


@dataclass(frozen=True, eq=False, repr=False)  # == on array fields would raise
class Record(Tabular):
    """The base of results: named fields of one shape, the inputs among them.

    A field that does not apply is None. Subclasses are declared with
    ``@dataclass(frozen=True, eq=False, repr=False)``; a field with ``repr=False`` is no column.

    Examples
    --------
    >>> import mmtheory as mm
    >>> model = mm.IndependentFeatures(mm.Logistic(strength=[0, 2]))
    >>> model.threshold().to_frame()
       strength  p_over_n
    0       0.0   0.50000
    1       2.0   0.34493
    """

    inputs: ClassVar[tuple[str, ...]] = ()  # the fields that were given, likeliest x axis first
    extra_fields: ClassVar[tuple[str, ...]] = ()  # those that are columns only on request

    # Of the call's grid: its arguments, and the axes that xarray ones named.
    _arguments: tuple[str, ...] = field(default=(), init=False, repr=False)
    _axes: Axes | None = field(default=None, init=False, repr=False)

    @classmethod
    def from_columns(cls, grid: Grid, /, **columns: Any) -> Self:
        """Build a record whose flat arrays become read-only ones of a grid's shape, or scalars."""
        record = cls(**{name: shaped(column, grid.shape) for name, column in columns.items()})
        vars(record).update(_arguments=tuple(grid.columns), _axes=grid.axes)
        return record

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return the fields as flat columns.

        Examples
        --------
        >>> import mmtheory as mm
        >>> mm.IndependentFeatures(mm.Logistic(strength=0)).threshold().to_dict()
        {'p_over_n': array([0.5])}
        """
        return {name: np.asarray(value).flatten() for name, value in self._present().items()}

    def to_frame(self, extra: Iterable[str] = ()) -> pandas.DataFrame:
        """Return `to_dict` as a ``pandas.DataFrame``, with any `extra` fields after its columns."""
        more = {name: np.ravel(value) for name, value in self._extra(extra).items()}
        return super().to_frame().assign(**more)

    def to_xarray(self, extra: Iterable[str] = ()) -> xarray.Dataset:
        """Return the columns, and any `extra` fields, in their own shape as an ``xarray.Dataset``.

        Its dimensions and coordinates are those of the xarray arguments. With plain arrays, an
        axis is named after the input that varies along it alone.

        Examples
        --------
        >>> import mmtheory as mm
        >>> model = mm.IndependentFeatures(mm.Logistic(strength=[[1], [2]]))
        >>> margin = model.max_margin(p_over_n=[1, 2, 4]).to_xarray().margin
        >>> print(margin.dims, f"{margin.sel(strength=2, p_over_n=1):.6f}")
        ('strength', 'p_over_n') 0.622552
        """
        import xarray

        values = {name: np.asarray(x) for name, x in (self._present() | self._extra(extra)).items()}
        shape = np.broadcast_shapes(*(value.shape for value in values.values()))
        dims, coords = self._axes or Axes(self._axis_names(shape), {})
        coords = dict(coords)
        for axis, dim in enumerate(dims):
            if dim in values:  # a variable that has a dimension's name can only be its coordinate
                line = _along(values.pop(dim), axis) if dim in self._given() else None
                if line is None or not np.array_equal(coords.setdefault(dim, line), line):
                    raise InputValueError(
                        f"the dimension {dim!r} has the name of a field, but not its values; "
                        "rename it"
                    )
        # A scalar coordinate, as `sel` leaves one, gives way to the field of the same name.
        coords = {name: coord for name, coord in coords.items() if name not in values}
        return xarray.Dataset(
            {name: (dims[: value.ndim], value) for name, value in values.items()}, coords
        )

    def input_names(self) -> tuple[str, ...]:
        """Return the names of the columns that were given, likeliest x axis first."""
        present = self._present()
        return tuple(name for name in self.inputs if name in present)

    def _given(self) -> tuple[str, ...]:
        return self._arguments or self.input_names()

    def _axis_names(self, shape: tuple[int, ...]) -> tuple[str, ...]:
        present, names = self._present(), []
        for axis in range(len(shape)):
            lines = {name: _along(np.asarray(present[name]), axis) for name in self._given()}
            varying = (k for k, x in lines.items() if x is not None and np.any(x != x[:1]))
            names.append(next(varying, f"dim_{axis}"))
        return tuple(names)

    def _extra(self, names: Iterable[str]) -> dict[str, Any]:
        names = [names] if isinstance(names, str) else names
        known = (*self.extra_fields, *self._present())
        return {one_of("extra", name, known): getattr(self, name) for name in names}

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


def shaped(column: Any, shape: tuple[int, ...]) -> Any:
    """A flat array as a read-only one of `shape`, or as a scalar for (); anything else as it is."""
    if not isinstance(column, np.ndarray):
        return column
    array = column.reshape(shape)
    array.flags.writeable = False
    return array[()]


def _along(array: NDArray[Any], axis: int) -> NDArray[Any] | None:
    """The values along one axis, if the array is constant along all the others."""
    if array.ndim <= axis or not array.size:
        return None
    lines = np.moveaxis(array, axis, -1).reshape(-1, array.shape[axis])
    return lines[0] if np.all(lines == lines[0]) else None
