"""The rows of a verification, and its verdict."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

STANDARD_ERRORS = 4


@dataclass(frozen=True)
class Check:
    """One number from the theory, beside the same number found another way.

    Attributes
    ----------
    case, quantity : str
        What was checked.
    theory, observed : float
    standard_error : float
        Of `observed`; 0 where that is exact.
    allowance : float
        For finite size, or in an exact check for rounding.
    n : int or None
        The number of samples in a simulation.
    """

    case: str
    quantity: str
    theory: float
    observed: float
    standard_error: float = 0.0
    allowance: float = 0.0
    n: int | None = None

    @property
    def tolerance(self) -> float:
        """Four standard errors plus the allowance."""
        return float(STANDARD_ERRORS * self.standard_error + self.allowance)

    @property
    def gap(self) -> float:
        """The observed value less the theory's."""
        return float(self.observed - self.theory)

    @property
    def passed(self) -> bool:
        """Whether the gap is within the tolerance. NaN fails."""
        return abs(self.gap) <= self.tolerance < math.inf


@dataclass(frozen=True, repr=False)
class Verification:
    """The result of `verify`: a sequence of checks, which prints as a table.

    Attributes
    ----------
    rows : tuple of Check
    """

    rows: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return all(row.passed for row in self.rows)

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return flat columns with a row per check, which ``pandas.DataFrame`` takes."""
        names = [*(field.name for field in fields(Check)), "tolerance", "gap", "passed"]
        return {name: np.array([getattr(row, name) for row in self.rows]) for name in names}

    def __iter__(self) -> Iterator[Check]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __bool__(self) -> bool:
        return self.passed  # so that ``assert verify()`` can fail

    def __repr__(self) -> str:
        case = max((len(row.case) for row in self), default=0)
        quantity = max((len(row.quantity) for row in self), default=0)
        lines = [
            f"{'case':{case}}  {'quantity':{quantity}}     n      theory    observed       gap"
            "  std_error  allowance  result"
        ]
        lines += [
            f"{row.case:{case}}  {row.quantity:{quantity}} {row.n or '':5} {row.theory:11.5g} "
            f"{row.observed:11.5g} {row.gap:9.2g} {row.standard_error:10.2g} "
            f"{row.allowance:10.2g}  {'ok' if row.passed else 'FAILED'}"
            for row in self
        ]
        lines.append(
            f"{sum(row.passed for row in self)} of {len(self)} checks passed. A check passes when "
            f"|gap| <= {STANDARD_ERRORS} std_error + allowance."
        )
        return "\n".join(lines)
