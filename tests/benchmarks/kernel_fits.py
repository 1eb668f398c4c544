"""Many simulated fits of one kernel at once: every target, sample size and ridge shares a draw.

The points, kernels and targets are those of `simulate_kernel`, which would take hours for the grid
of kernel_refusals.py.
"""

import math
import zlib
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mmtheory import kernel
from mmtheory.finite.ridge import fit_gram
from mmtheory.simulation.kernel import TEST_POINTS
from mmtheory.simulation.kernel_data import kernel_data


class Case(NamedTuple):
    builder: str
    arguments: tuple  # all but the target; for a power law, the capacity and the size
    targets: tuple  # for a power law, the sources
    sizes: tuple
    ridges: tuple  # alpha over the kernel's trace
    trials: int
    width: int | None = None

    @property
    def seed(self):
        return zlib.crc32(repr(self).encode())

    def spectra(self):
        if self.builder == "power_law":
            capacity, size = self.arguments
            return [kernel.power_law(capacity, source, size) for source in self.targets]
        return [getattr(kernel, self.builder)(*self.arguments, each) for each in self.targets]


def trace(spectrum):
    return spectrum.eigenvalues @ spectrum.multiplicity + spectrum.tail_trace


def errors(case):
    """The test errors by trial, size, ridge and label. The last label is noise of variance 1.

    The others are the targets; under pooling with one patch they come twice, the second time as
    symmetric functions of the coordinates.
    """
    spectra, rng = case.spectra(), np.random.default_rng(case.seed)
    alphas = trace(spectra[0]) * np.array(case.ridges)
    if case.builder == "power_law":
        return np.array([gaussian_trial(case, spectra, alphas, rng) for _ in range(case.trials)])
    samplers = [kernel_data(spectrum.geometry) for spectrum in spectra]
    return np.array([geometric_trial(case, samplers, alphas, rng) for _ in range(case.trials)])


def gaussian_trial(case, spectra, alphas, rng):
    scales, largest = np.sqrt(spectra[0].eigenvalues), max(case.sizes)
    theta = np.sqrt([*(spectrum.energy for spectrum in spectra), 0 * scales]).T
    values = rng.standard_normal((largest, scales.size))
    labels = values @ theta
    labels[:, -1] = rng.standard_normal(largest)
    table = []
    for n in case.sizes:
        left, singular, right = np.linalg.svd(values[:n] * scales, full_matrices=False)
        for alpha in alphas:
            weights = (right.T * singular / (singular**2 + alpha)) @ (left.T @ labels[:n])
            table.append(np.sum((scales[:, None] * weights - theta) ** 2, axis=0))
    return np.reshape(table, (len(case.sizes), len(alphas), -1))


def geometric_trial(case, samplers, alphas, rng):
    data, largest = samplers[0], max(case.sizes)
    z = data.points(rng, largest + TEST_POINTS)
    labels = [sampler.target(rng, z) for sampler in samplers]
    if data.patch == data.d and data.pooling > 1:
        labels += [symmetric_target(sampler, z, rng) for sampler in samplers]
    noise = np.append(rng.standard_normal(largest), np.zeros(TEST_POINTS))
    labels = np.column_stack([*labels, noise])
    if case.width:
        features = data.features(rng, z, case.width)
        gram = features @ features[:largest].T
    else:
        gram = patch_gram(data, z, largest) if data.patch < data.d else data.gram(z, z[:largest])

    def predictions(n, alpha):
        if case.width and case.width < n:
            train = features[:n]
            return features[largest:] @ fit_gram(train.T @ train, train.T @ labels[:n], alpha)
        return gram[largest:, :n] @ fit_gram(gram[:n, :n], labels[:n], alpha)

    return [
        [np.mean((labels[largest:] - predictions(n, alpha)) ** 2, axis=0) for alpha in alphas]
        for n in case.sizes
    ]


def symmetric_target(data, z, rng):
    if data.function:
        return data.function(z.sum(axis=1) / math.sqrt(data.d))
    polynomials = data.space.polynomials(z.mean(axis=1), data.amplitudes.size)
    high_degrees = math.sqrt(data.white_energy) * rng.standard_normal(len(z))
    return data.amplitudes @ polynomials + high_degrees


def patch_gram(data, z, count):
    """``data.gram(z, z[:count])``, from how often each pattern of signs occurs in a pool."""
    d, patch, pooling = data.d, data.patch, data.pooling
    patterns = 2.0 * (np.arange(2**patch)[:, None] >> np.arange(patch) & 1) - 1
    between_patterns = data.h(patterns @ patterns.T / patch)
    codes = sum((np.roll(z, -k, axis=1) > 0) * 2**k for k in range(patch))
    pools, total = 1 if pooling == d else d, 0
    for start in range(pools):
        seen = codes[:, (start + np.arange(pooling)) % d].ravel()
        row_starts = np.arange(0, seen.size + 1, pooling)
        counts = sparse.csr_array((np.ones(seen.size), seen, row_starts), (len(z), 2**patch))
        total += counts @ np.ascontiguousarray((counts[:count] @ between_patterns).T)
    return total / (pools * pooling)
