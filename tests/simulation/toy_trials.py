"""Trials that cost nothing, for testing how trials are run and stored."""

import numpy as np


def toss(rng):
    value = rng.random()
    return {"value": value if value < 0.8 else np.nan, "low": value < 0.5, "pair": rng.random(2)}


def never(rng):
    raise AssertionError("no trial should have run")
