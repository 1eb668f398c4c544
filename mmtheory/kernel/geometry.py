"""What a builder was given: enough to simulate its spectrum, and to know where the theory holds."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mmtheory.kernel.functions import KernelFunction, Target
from mmtheory.kernel.limits import effective_dimension
from mmtheory.numerics.arrays import Bools, Floats

_LEAST_DIMENSION = 8
_LITTLE_RIDGE = 0.6  # alpha over the effective ridge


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

    def far_off(
        self, n: Floats, width: Floats, alpha: Floats, effective_ridge: Floats, rank: float
    ) -> tuple[Bools, str]:
        """Say at which points simulation has shown the theory to fail, and why.

        The theory treats eigenfunctions as independent Gaussians. A fit that nearly interpolates
        is ruled by its closest points, and here those are far closer than Gaussians' would be.
        """
        size, exposed = np.minimum(n, width), np.zeros(n.size, dtype=bool)
        cause = f"points repeat on the hypercube of dimension {self.d}"
        if self.d < _LEAST_DIMENSION:
            exposed, cause = ~exposed, f"the dimension is below {_LEAST_DIMENSION}"
        elif self.on_hypercube:
            # n^2 over the number of distinct points is twice the number of repeated pairs.
            log_points = self.d - math.log2(self.pooling)
            exposed = 2 * np.log2(np.minimum(size, rank)) > log_points
            if self.patch < self.d:  # the rank is then low, and repeats matter only next to it
                exposed &= 2 * np.log2(size) - np.log2(np.abs(size - rank) / 2 + 1) > log_points
        elif self.signal_dim:
            dimension = effective_dimension(self.d, self.signal_dim, self.snr)
            # What the weak coordinates add to the diagonal of K does the work of a ridge.
            whole, signal = self.h(np.array([1, self.signal_dim / dimension]))
            weak = alpha + (whole - signal) < _LITTLE_RIDGE * effective_ridge
            exposed = weak & (dimension < _LEAST_DIMENSION)
            cause = f"the effective dimension is below {_LEAST_DIMENSION}"
        # Past the rank, alpha/effective_ridge tends to 1 - rank/n as both vanish.
        little = np.where(
            effective_ridge > 0,
            alpha < _LITTLE_RIDGE * effective_ridge,
            n - rank < _LITTLE_RIDGE * n,
        )
        far_off = exposed & little
        if self.on_hypercube and self.d < 1000:
            # A fit that all but tabulates the cube is ruled by the points not yet drawn.
            points = 2.0**self.d / self.pooling
            with np.errstate(invalid="ignore"):
                fitted = np.fmin(np.minimum(size, rank), n * (1 - alpha / effective_ridge))
            far_off |= (fitted > 0.6 * points) & (n < 8 * points)
        return far_off, (
            f"with so little ridge the theory is far off when {cause}. Use a larger alpha, or "
            "simulate_kernel (--trials on the command line)"
        )


@dataclass(frozen=True)
class PowerLaw:
    """The arguments of `power_law`."""

    capacity: float
    source: float
    size: int | None
