"""A job within the stated limits, but too large for the memory, is refused before it allocates."""

import tracemalloc

import numpy as np
import pytest

import mmtheory as mm
from mmtheory import kernel
from mmtheory.numerics import memory
from mmtheory.numerics.errors import InputValueError

USABLE = 30_000_000  # bytes
SPHERE = kernel.sphere("exponential", 24, [0, 1])
ROW, COLUMN = np.full(4000, 100.0), np.full((4000, 1), 1.0)
LONG_SERIES = 0.99 ** np.arange(2000)

JOBS = {
    "krr": lambda: SPHERE.krr(ROW, COLUMN),
    "rfrr": lambda: SPHERE.rfrr(ROW, COLUMN),
    "shrinkage": lambda: SPHERE.shrinkage(ROW, COLUMN[:20]),
    "optimal_alpha": lambda: SPHERE.optimal_alpha(ROW, COLUMN),
    "samples_for": lambda: SPHERE.samples_for(ROW, COLUMN),
    "shrinkage_limit": lambda: SPHERE.shrinkage_limit(ROW, COLUMN),
    "polynomial_limit": lambda: kernel.polynomial_limit(ROW, COLUMN),
    "effective_dimension": lambda: kernel.effective_dimension(ROW, COLUMN, 1),
    "Spectrum": lambda: kernel.Spectrum(np.broadcast_to(1.0, 2_000_000), 1),
    "condensing": lambda: kernel.power_law(2, 1, 400_000).krr(1),
    "staircase": lambda: kernel.power_law(2, 1, 400_000).staircase(1),
    "power_law": lambda: kernel.power_law(2, 1, 20_000_000),
    "frequencies": lambda: kernel.convolutional("relu", 10**7, 3, 1, [1]),
    "levels": lambda: kernel.convolutional("relu", 20_000, 30, 7, [1]),
    "series": lambda: kernel.spiked(LONG_SERIES, 6, 3, 2, [1]),
    "integration": lambda: kernel.spiked("relu", 6, 3, 2, [1]),
    "target": lambda: kernel.sphere("relu", 3, "relu"),
    "simulation": lambda: mm.simulate_kernel(SPHERE, 5000),
    "simulated features": lambda: mm.simulate_kernel(kernel.Spectrum(1, 1, 100), 5, 10**6),
    "simulated power law": lambda: mm.simulate_kernel(kernel.power_law(2, 1), 100_000),
}


@pytest.mark.parametrize("name", JOBS)
def test_the_refusal_comes_before_the_allocation(name, monkeypatch):
    monkeypatch.setattr(memory, "usable_memory", lambda: USABLE)
    tracemalloc.start()
    try:
        with pytest.raises(InputValueError, match="GB of memory"):
            JOBS[name]()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < USABLE
