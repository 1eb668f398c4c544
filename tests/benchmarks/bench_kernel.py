"""Learning curves on spectra of growing size, and the builders."""

import tracemalloc
from functools import partial

import numpy as np
from scipy import optimize

from mmtheory import kernel
from tests.benchmarks.timing import Row, ndtr_units, seconds

N = np.geomspace(10, 5000, 100)


def levels(size):
    j = np.arange(1.0, size + 1)
    return j**-1.5, j**-3


def curve(eigenvalues, energy):
    """The whole job, from arrays that the solver has not seen."""
    return kernel.Spectrum(eigenvalues, energy).krr(N, noise_variance=0.25).risk


def baseline(eigenvalues, energy):
    """The formulas typed in, with a scalar root finder."""

    def learned(log_kappa):
        return eigenvalues / (eigenvalues + np.exp(log_kappa))

    def risk(n):
        a = learned(optimize.brentq(lambda log_kappa: learned(log_kappa).sum() - n, -60, 10))
        return (n * energy @ (1 - a) ** 2 + 0.25 * a @ a) / (n - a @ a)

    return [risk(n) for n in N]


def rows():
    usual, unit = levels(10_000), "ndtr units a point"
    np.testing.assert_allclose(curve(*usual), baseline(*usual), rtol=1e-9)
    task = "krr, 100 points on {:,} eigenvalues".format
    yield Row(task(10_000), ndtr_units(partial(curve, *usual), N.size), unit, "10,000")
    yield Row("the same with brentq", ndtr_units(partial(baseline, *usual), N.size), unit)
    yield Row(task(100_000), ndtr_units(partial(curve, *levels(100_000)), N.size), unit, "100,000")
    for size in (10**6, 10**7):
        job = partial(curve, *levels(size))
        yield Row(task(size), ndtr_units(job, size, 2), "ndtr units an eigenvalue", "constant")
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield Row("its peak memory", peak / size, "bytes an eigenvalue", "constant")

    build = partial(kernel.sphere, "relu", 100, "relu")
    spectrum, sizes = build(), np.geomspace(10, 1e6, 200)
    job = partial(spectrum.rfrr, sizes[:, None], sizes, 1e-3, 0.25)
    yield Row("rfrr on the sphere, 200 x 200 grid", ndtr_units(job, sizes.size**2), unit)
    job = partial(spectrum.optimal_alpha, N, 0.25)
    yield Row("optimal_alpha on the sphere, 100 points", ndtr_units(job, N.size), unit)
    yield Row("building that spectrum", 1e3 * seconds(build), "ms")
