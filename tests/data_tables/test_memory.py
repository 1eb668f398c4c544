import tracemalloc

import numpy as np
import pandas as pd
import pytest

import mmtheory as mm
from mmtheory.data import read_array, read_table, unit_gram
from mmtheory.numerics import memory

ROOM = 25_000_000


def saved(path, text=None, **arrays):
    if arrays:
        np.savez_compressed(path, **arrays)
    else:
        path.write_text(text)
    return path


JOBS = {
    "array": lambda _: (mm.separation, np.broadcast_to(np.int8(1), (10**5, 100)), [0]),
    "factor": lambda _: (
        mm.fit_max_margin,
        pd.DataFrame({"level": pd.Categorical(np.arange(4000) // 2)}),
        np.arange(4000) % 2,
    ),
    "gram": lambda _: (
        mm.kernel_learning_curve,
        np.broadcast_to(np.float32(1), (2000, 2000)),
        np.ones(2000),
        10,
    ),
    "unit_gram": lambda _: (unit_gram, "relu", np.arange(4000)[:, None]),
    "table": lambda to: (read_table, saved(to / "t.csv", "x,y\n" + "1,0\n" * 300_000), "y"),
    "vector": lambda to: (read_array, saved(to / "v.txt", "1," * 500_000)),
    "archive": lambda to: (
        read_table,
        saved(to / "t.npz", X=np.zeros((4000, 1000), bool), y=np.zeros(4000)),
        "y",
    ),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_too_large_is_refused_before_it_allocates(job, tmp_path, monkeypatch):
    function, *arguments = JOBS[job](tmp_path)
    monkeypatch.setattr(memory, "usable_memory", lambda: ROOM)
    tracemalloc.start()
    try:
        with pytest.raises(mm.InputError, match=r"needs about .* GB of memory"):
            function(*arguments)
        assert tracemalloc.get_traced_memory()[1] < ROOM / 2
    finally:
        tracemalloc.stop()
