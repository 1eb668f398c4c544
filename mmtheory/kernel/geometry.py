"""What a spectrum asks of the builder that made it. builders/ has a class for each geometry."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mmtheory.kernel.refusal import Refusal
from mmtheory.kernel.solver import RidgeSolution
from mmtheory.numerics.arrays import Floats


@dataclass(frozen=True)
class Geometry:
    """A builder's arguments: enough to simulate its spectrum, and to know where the theory holds.

    This base stands for a plain `Spectrum`, which has no data behind it and refuses nothing.
    """

    def fit_refusals(self, solution: RidgeSolution) -> Iterator[Refusal]:
        """Say where the theory misjudges the fit itself, whatever the target and the noise."""
        yield from ()

    def risk_refusals(self, solution: RidgeSolution) -> Iterator[Refusal]:
        """Say where else it misjudges the risk, for this target and noise."""
        yield from ()

    def risk_bound(self, n: Floats, alpha: Floats, noise: Floats) -> Floats:
        """Return a value that the true risk exceeds, even where the tail would be learned."""
        return np.full(n.size, -np.inf)

    def require_unchanged(self) -> None:
        """Refuse to go on if a user's function is no longer the one that was expanded."""
