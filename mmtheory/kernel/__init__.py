"""Kernel and random-features ridge regression: one solver, and builders of spectra for it.

Examples
--------
>>> from mmtheory import kernel
>>> spectrum = kernel.sphere("exponential", d=24, target=[0, 1, 1, 0.5])
>>> print(f"{spectrum.krr(n=300, alpha=0.1, noise_variance=0.25).risk:.10f}")
1.1877134055
"""

from mmtheory.kernel.builders.convolutional import convolutional
from mmtheory.kernel.builders.cyclic import cyclic
from mmtheory.kernel.builders.hypercube import hypercube
from mmtheory.kernel.builders.power_law import power_law
from mmtheory.kernel.builders.sphere import sphere
from mmtheory.kernel.builders.spiked import spiked
from mmtheory.kernel.limits import PolynomialLimit, effective_dimension, polynomial_limit
from mmtheory.kernel.solver import RidgeRisk
from mmtheory.kernel.spectrum import Spectrum

__all__ = [
    "PolynomialLimit",
    "RidgeRisk",
    "Spectrum",
    "convolutional",
    "cyclic",
    "effective_dimension",
    "hypercube",
    "polynomial_limit",
    "power_law",
    "sphere",
    "spiked",
]
