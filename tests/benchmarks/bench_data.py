"""The theory's critical size beside subsampling, and its growth with the number of rows."""

import tracemalloc

import numpy as np

import mmtheory as mm
from tests.benchmarks.timing import Row, seconds


def table(rows, columns=100):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, 4 * X[:, 0] + rng.logistic(size=rows) > 0


def peak_bytes(func):
    tracemalloc.start()
    func()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def rows():
    small, large = table(5000), table(50_000)
    theory = seconds(lambda: mm.critical_size(*small))
    found = []
    exact = seconds(lambda: found.append(mm.critical_size(*small, method="subsample", rng=0)), 1)
    task = "critical size of 5000 x 100"
    yield Row(f"{task}: subsampling over the default", exact / theory, "times as long", ">= 10")
    yield Row(f"{task}: two standard errors of that", 200 * found[0].n_se / found[0].n, "%")
    miss = 100 * abs(mm.critical_size(*small).n / found[0].n - 1)
    yield Row(f"{task}: the theory's miss", miss, "%", "< 8")

    task = "critical size of ten times the rows"
    longer = seconds(lambda: mm.critical_size(*large), repeats=2) / theory
    yield Row(task, longer, "times as long", "about 10")
    memory = [peak_bytes(lambda data=data: mm.critical_size(*data)) for data in (small, large)]
    yield Row(task, memory[1] / memory[0], "times the memory", "about 10")
