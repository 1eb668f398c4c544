"""What the exact tests and the critical size say about a table, as values and in plain words."""

import math
from dataclasses import dataclass
from typing import Any, Self

from mmtheory.data.curves import CriticalSize, critical_size_of
from mmtheory.data.population import Population
from mmtheory.finite.max_margin import fit_sample
from mmtheory.finite.overlap import Separation, separation_of
from mmtheory.simulation.trials import Seed

# Under complete separation the sign of each coefficient takes a whole fit, so a table with more
# columns than this goes without them.
_MOST_SIGNED = 200
_MOST_LISTED = 20  # names in one line
_LIMITS = {1: "+inf", -1: "-inf", 0: "either sign"}


@dataclass(frozen=True, eq=False)
class Summary:
    """The findings on one table, with its columns named."""

    names: list[str]  # the intercept's is last
    margin: float
    separation: Separation
    critical: CriticalSize

    @classmethod
    def of(cls, table: Population, method: str, rng: Seed) -> Self:
        """Examine `table`."""
        separation = separation_of(table)
        margin = fit_sample(table).margin if separation.kind == "complete" else 0.0
        critical = critical_size_of(table, method, rng)
        return cls([*table.names, "(intercept)"], margin, separation, critical)

    @property
    def infinite(self) -> dict[str, int] | None:
        """The sign of each infinite estimate, by name; None if that would take too long."""
        if self.separation.kind == "complete" and len(self.names) > _MOST_SIGNED + 1:
            return None
        return {self.names[column]: sign for column, sign in self.separation.infinite.items()}

    def values(self) -> dict[str, Any]:
        """The findings as plain Python values."""
        return {
            "kind": self.separation.kind,
            "table_margin": self.margin,
            "infinite": self.infinite,
            "aliased": self._named(self.separation.aliased),
            "separating": self._named(self.separation.separating),
            "critical_size": self.critical.n,
            "critical_size_se": self.critical.n_se,
            "critical_size_method": self.critical.method,
        }

    def sentences(self) -> list[str]:
        """The findings, a line each."""
        return [*self._on_separation(), *self._on_columns(), self._on_critical_size()]

    def _on_separation(self) -> list[str]:
        if self.separation.kind == "overlap":
            return [
                "The classes are not separable: they overlap.",
                "Logistic regression has a finite estimate.",
            ]
        if self.separation.kind == "complete":
            return [
                f"The classes are separable, with margin {self.margin:.10g}.",
                "Logistic regression has no finite estimate: the separation is complete.",
            ]
        return [
            "The classes are not separable.",
            "Logistic regression has no finite estimate: the separation is quasi-complete, with "
            f"{self.separation.perfect_rows.size} of the rows predicted perfectly.",
        ]

    def _on_columns(self) -> list[str]:
        by_certainty = sorted((self.infinite or {}).items(), key=lambda item: not item[1])
        lists = {
            "Infinite coefficients": [f"{name} ({_LIMITS[sign]})" for name, sign in by_certainty],
            "Columns that alone cause separation": self._named(self.separation.separating),
            "Aliased columns (constant or linearly dependent)": self._named(
                self.separation.aliased
            ),
        }
        return [f"  {title}: {_listed(names)}" for title, names in lists.items() if names]

    def _on_critical_size(self) -> str:
        size = self.critical
        if math.isinf(size.n):
            return "Every subsample is separable, so there is no critical size."
        how = "theory" if size.method == "theory" else f"subsampled, standard error {size.n_se:.2g}"
        why = f"; {size.reason}" if size.reason else ""
        return (
            f"Most subsamples are separable below the critical size n = {size.n:.1f} ({how}{why})."
        )

    def _named(self, columns: list[int]) -> list[str]:
        return [self.names[column] for column in columns]


def _listed(names: list[str]) -> str:
    rest = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + rest
