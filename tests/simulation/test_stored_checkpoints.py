"""Checkpoints of every format version still open. Never rewrite those in tests/data/checkpoints.

Each was written by the call of its name below, with three trials and rng=0.
"""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mmtheory as mm

STORED = Path(__file__).parents[1] / "data" / "checkpoints"
CALLS = {
    "random_features": partial(
        mm.simulate, mm.RandomFeatures(mm.Logistic(4, 1), "relu"), n=20, p=60, d=10
    ),
    "custom_link": partial(
        mm.simulate,
        mm.IndependentFeatures(mm.CustomLink(lambda t: (1 + np.tanh(t)) / 2), [2, 1], [1, 0]),
        n=20,
        p=60,
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_version_1_is_read_whole_and_extended(name, tmp_path):
    stored = STORED / f"v1_{name}.npz"
    run = CALLS[name](trials=4, checkpoint=shutil.copy(stored, tmp_path)).to_dict()
    with np.load(stored) as archive:
        for field in set(archive.files) - {"mmtheory_checkpoint"}:
            assert run[field].size == 4
            assert_array_equal(run[field][:3], archive[field])
