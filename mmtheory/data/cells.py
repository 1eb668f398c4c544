"""Numbers from cells of text, with a decimal point or a decimal comma."""

import math
import re
import reprlib
import unicodedata
from array import array
from collections.abc import Sequence

import numpy as np

from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.errors import InputValueError

MISSING = frozenset({"", "?", ".", "#n/a", "n/a", "na", "nan", "null"})
TRUTH = {"true": 1.0, "false": 0.0}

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


class NumberRows:
    """Collects rows of finite numbers that agree on one decimal mark.

    An error gives the column by its entry of `names`, followed by `source`, and ends in `advice`.
    """

    def __init__(
        self, names: Sequence[object], separator: str, source: str = "", advice: str = ""
    ) -> None:
        self.names, self.source, self.advice = names, source, advice
        self.values = array("d")
        self.first_with_mark: dict[str, str] = {}  # a cell with each decimal mark, in words
        self.usual_mark = "," if separator == ";" else "."
        self.could_be_thousands = True  # whether every mark so far could separate thousands

    def add(self, row: int, cells: Sequence[str]) -> None:
        """Append the cells of the file's row number `row`."""
        values = list(map(number, cells))
        if not all(map(math.isfinite, values)):
            values = [TRUTH.get(folded(cell), x) for cell, x in zip(cells, values, strict=True)]
        if not all(map(math.isfinite, values)):
            column = int(np.argmin(np.isfinite(values)))
            raise InputValueError(self._fault(row, column, cells[column]))
        self.values.extend(values)
        text = "".join(cells)
        for mark in ".,":
            if mark in text and (self.could_be_thousands or mark not in self.first_with_mark):
                marked = [column for column, cell in enumerate(cells) if mark in cell]
                self.could_be_thousands &= all(
                    _THOUSANDS.fullmatch(cells[column]) for column in marked
                )
                self.first_with_mark.setdefault(mark, self._cell(row, marked[0], cells[marked[0]]))

    def matrix(self) -> Floats:
        """All the rows, unless their decimal mark is in doubt."""
        if len(self.first_with_mark) == 2:
            raise InputValueError(
                f"{self.first_with_mark[',']} but {self.first_with_mark['.']}; "
                "use one decimal mark, and no thousands separator"
            )
        for mark, cell in self.first_with_mark.items():
            if self.could_be_thousands and mark != self.usual_mark:
                raise InputValueError(
                    f"{cell}, where {mark!r} could mark decimals or thousands; "
                    f"write decimals with {self.usual_mark!r}, and no thousands separator"
                )
        return np.frombuffer(self.values).reshape(-1, len(self.names))

    def _cell(self, row: int, column: int, cell: str) -> str:
        return f"{self._place(row, column)} holds {reprlib.repr(cell.strip())}"

    def _place(self, row: int, column: int) -> str:
        return f"row {row}, column {self.names[column]}{self.source}"

    def _fault(self, row: int, column: int, cell: str) -> str:
        if not cell.strip():
            return f"{self._place(row, column)} is empty{self.advice}"
        cause = "infinite" if math.isinf(number(cell)) else "not a number"
        return f"{self._cell(row, column, cell)}, which is {cause}{self.advice}"
