"""Numbers from cells of text, with a decimal point or a decimal comma."""

import math
import re
import reprlib
import unicodedata
from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.errors import InputValueError

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MISSING = frozenset({"", "?", ".", "#n/a", "n/a", "na", "nan", "null"})

_TRUTH = {"true": 1.0, "false": 0.0}
_THOUSANDS = re.compile(r"\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*")


def folded(text: str) -> str:
    """Text without the differences that people do not mean: case, spacing, form of accents."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def number(text: str) -> float:
    """The value of a cell, or NaN."""
    try:
        return (
            math.nan
            if "_" in text
            else float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        )
    except ValueError:
        return math.nan


def require_small(path: Path, size: int) -> None:
    """Refuse a file of `size` bytes if that is past the limit."""
    if size > MAX_BYTES:
        raise InputValueError(f"{path} holds {size:,} bytes; the limit is {MAX_BYTES:,}")


class NumberRows:
    """Collects rows of finite numbers that agree on one decimal mark."""

    def __init__(self, names: Sequence[str], separator: str, advice: str = "") -> None:
        self.names, self.advice = names, advice
        self.values = array("d")
        self.marks: dict[str, str] = {}  # the first cell with each
        self.usual_mark = "," if separator == ";" else "."
        self.unsure = True  # whether every mark so far could separate thousands

    def add(self, row: int, cells: Sequence[str]) -> None:
        """Append the cells of the file's row number `row`."""
        values = list(map(number, cells))
        if not all(map(math.isfinite, values)):
            values = [_TRUTH.get(folded(cell), x) for cell, x in zip(cells, values, strict=True)]
        if not all(map(math.isfinite, values)):
            column = int(np.argmin(np.isfinite(values)))
            raise InputValueError(self._fault(row, column, cells[column]))
        if len(self.values) + len(values) > MAX_CELLS:
            raise InputValueError(f"the table passes the limit of {MAX_CELLS:,} cells at row {row}")
        self.values.extend(values)
        text = "".join(cells)
        for mark in ".,":
            if mark in text and (self.unsure or mark not in self.marks):
                marked = [column for column, cell in enumerate(cells) if mark in cell]
                self.unsure &= all(_THOUSANDS.fullmatch(cells[column]) for column in marked)
                self.marks.setdefault(mark, self._cell(row, marked[0], cells[marked[0]]))

    def matrix(self) -> Floats:
        """All the rows, unless their decimal mark is in doubt."""
        if len(self.marks) == 2:
            raise InputValueError(
                f"{self.marks[',']} but {self.marks['.']}; "
                "use one decimal mark, and no thousands separator"
            )
        for mark, cell in self.marks.items():
            if self.unsure and mark != self.usual_mark:
                raise InputValueError(
                    f"{cell}, where {mark!r} could mark decimals or thousands; "
                    f"write decimals with {self.usual_mark!r}, and no thousands separator"
                )
        return np.frombuffer(self.values).reshape(-1, len(self.names))

    def _cell(self, row: int, column: int, cell: str) -> str:
        return f"row {row}, column {self.names[column]} holds {reprlib.repr(cell.strip())}"

    def _fault(self, row: int, column: int, cell: str) -> str:
        if not cell.strip():
            return f"row {row}, column {self.names[column]} is empty{self.advice}"
        cause = "infinite" if math.isinf(number(cell)) else "not a number"
        return f"{self._cell(row, column, cell)}, which is {cause}{self.advice}"
