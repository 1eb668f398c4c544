"""What the builders of a kernel h(<z, z'>/d) and its relatives have in common."""

from dataclasses import dataclass
from typing import NamedTuple

from mmtheory.kernel.expansion import expand
from mmtheory.kernel.functions import KernelFunction, Target
from mmtheory.kernel.geometry import Geometry
from mmtheory.kernel.harmonics import Space
from mmtheory.kernel.spectrum import Spectrum
from mmtheory.numerics.arrays import Floats

LEAST_DIMENSION = 3  # the Gegenbauer recurrence divides by d - 2
MAX_DIMENSION = 10_000_000


class Levels(NamedTuple):
    """The arguments of `Spectrum` that describe its levels and its tail."""

    eigenvalues: Floats
    energy: Floats
    multiplicity: Floats
    tail_trace: float
    tail_energy: float
    tail_eigenvalue: float


@dataclass(frozen=True)
class InnerProductGeometry(Geometry):
    """Data in dimension d, a kernel made from a function h of inner products, and a target."""

    h: KernelFunction
    target: Target
    d: int

    def require_unchanged(self) -> None:
        """Refuse to go on if the user's h or target is no longer the one that was expanded."""
        self.h.require_unchanged()
        self.target.require_unchanged()

    def levels_by_degree(self, space: Space) -> Levels:
        """Expand h and the target on one space, with a level for each degree."""
        eigenvalues, multiplicity, kept, tail_trace, tail_eigenvalue = expand(self.h, [space])
        energy, tail_energy = self.target.energies(space, int(kept.sum()))
        return Levels(
            eigenvalues[kept], energy, multiplicity[kept], tail_trace, tail_energy, tail_eigenvalue
        )

    def spectrum(self, levels: Levels) -> Spectrum:
        """Return the spectrum that has these levels and this geometry."""
        return Spectrum(**levels._asdict(), geometry=self)
