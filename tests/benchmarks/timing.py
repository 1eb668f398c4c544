"""Timing in a unit that travels between machines: one element of scipy.special.ndtr.

Each bench_*.py beside this file has a function rows() that yields Row objects.
"""

import time
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr


class Row(NamedTuple):
    task: str
    measured: float
    unit: str
    target: str = ""


def seconds(func, repeats=5):
    """The least time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        func()
        times.append(time.perf_counter() - start)
    return min(times)


def ndtr_units(func, points=1, repeats=5):
    """The cost of a call, per point."""
    x = np.random.default_rng(0).standard_normal(1_000_000)
    return seconds(func, repeats) / points / (seconds(lambda: ndtr(x)) / x.size)
