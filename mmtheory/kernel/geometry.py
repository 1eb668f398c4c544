"""What a builder was given: enough to simulate its spectrum, and to know where the theory holds."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mmtheory.kernel.functions import KernelFunction, Target
from mmtheory.numerics.arrays import Bools, Floats

_LEAST_DIMENSION = 8


@dataclass(frozen=True)
class Geometry:
    """An inner-product kernel and its data, in the names of the builders' arguments."""

    builder: Literal["sphere", "hypercube", "cyclic", "convolutional", "spiked"]
    h: KernelFunction
    target: Target
    d: int
    patch: int  # d, but for a convolutional kernel
    pooling: int = 1
    signal_dim: int = 0
    snr: float = 1

    @property
    def on_hypercube(self) -> bool:
        """Whether the data are in {-1, 1}^d."""
        return self.builder in ("hypercube", "convolutional")

    def needs_ridge(self, fitted: Floats) -> tuple[Bools, str]:
        """Say where a fit of `fitted` degrees of freedom cannot do without a ridge, and why.

        The theory treats eigenfunctions as independent Gaussians. A fit that interpolates is
        ruled by its closest points, and those are then much closer than Gaussians' would be.
        """
        dimension = self.signal_dim + (self.d - self.signal_dim) / self.snr
        if min(self.d, dimension) < _LEAST_DIMENSION:
            kind = "effective dimension" if dimension < self.d else "dimension"
            reason = f"the {kind} is {min(self.d, dimension):.3g}, below {_LEAST_DIMENSION}"
            return np.ones(fitted.size, dtype=bool), reason
        cube = self.on_hypercube and self.patch == self.d
        points = self.d - math.log2(self.pooling) if cube else np.inf
        return 2 * np.log2(fitted) > points, f"points repeat on the hypercube of dimension {self.d}"


@dataclass(frozen=True)
class PowerLaw:
    """The arguments of `power_law`."""

    capacity: float
    source: float
    size: int | None
