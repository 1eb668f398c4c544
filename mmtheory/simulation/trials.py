"""Independent trials whose results depend on the seed alone, wherever and whenever they run."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmtheory.numerics.checks import whole_number
from mmtheory.numerics.errors import InputTypeError, InputValueError
from mmtheory.simulation.checkpoint import Checkpoint, Outcome

Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None
Trial: TypeAlias = Callable[[np.random.Generator], Mapping[str, ArrayLike]]

MAX_TRIALS = 1_000_000


def run_trials(
    trial: Trial,
    trials: int,
    *,
    rng: Seed = None,
    n_jobs: int = 1,
    memory: float = 0,
    checkpoint: str | os.PathLike[str] | None = None,
    experiment: Mapping[str, Any] | None = None,
) -> dict[str, NDArray[Any]]:
    """Run `trial` many times through joblib, with a progress bar on a terminal.

    Trial i gets its own generator and one BLAS thread, so its result is the same to the last bit
    for any `n_jobs`, backend or number of `trials`.

    Parameters
    ----------
    trial : callable
        Takes a Generator and returns named numbers or arrays, with the same names every time.
    trials : int
    rng : int, Generator or None
        With None, a `checkpoint` that exists supplies the seed.
    n_jobs : int
        As in joblib: -1 uses every core. Fewer workers are started if memory is short.
    memory : float
        The bytes that one trial needs.
    checkpoint : path, optional
        Where finished trials are kept, and taken from.
    experiment : mapping, optional
        JSON values that tell this experiment's checkpoint from any other.

    Returns
    -------
    dict of ndarray
        For each name, an array whose first axis is the trial.
    """
    from joblib import Parallel, delayed, effective_n_jobs
    from tqdm import tqdm

    trials = whole_number("trials", trials, 1, MAX_TRIALS)
    if whole_number("n_jobs", n_jobs, -1024, 1024) == 0:
        raise InputValueError("n_jobs must be a number of workers, or -1 for every core; got 0")
    workers = min(effective_n_jobs(int(n_jobs)), trials, require_memory(memory))
    entropy = generator(rng).integers(2**63, size=2).tolist()
    with Checkpoint(checkpoint, experiment or {}, entropy, adopt_entropy=rng is None) as saved:
        done = min(len(saved.outcomes), trials)
        jobs = (delayed(_run_one)(trial, saved.entropy, index) for index in range(done, trials))
        progress = tqdm(total=trials, initial=done, unit="trial", disable=None, leave=False)
        # Workers that are threads share this process's limit, and must not lift it for each other.
        with progress, _thread_pools().limit(limits=1):
            for outcome in Parallel(workers, return_as="generator")(jobs):
                saved.add(outcome)
                progress.update()
    return {name: column[:trials] for name, column in saved.columns().items()}


def generator(rng: Seed) -> np.random.Generator:
    """Return the Generator that an ``rng=`` argument stands for."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        allowed = "a non-negative whole number, a Generator or None"
        kind = InputTypeError if isinstance(error, TypeError) else InputValueError
        raise kind(f"rng must be {allowed}, got {rng!r}") from None


def require_memory(memory: float) -> int:
    """Return how many trials of `memory` bytes this machine holds at once, and refuse if none."""
    if sys.platform == "win32":  # which refuses an allocation that it cannot back
        return MAX_TRIALS
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if memory > installed:
        raise InputValueError(
            f"one trial of this size needs about {memory / 1e9:,.1f} GB of memory, "
            f"and this machine has {installed / 1e9:,.1f} GB"
        )
    return int(installed // max(memory, 1))


def _run_one(trial: Trial, entropy: list[int], index: int) -> Outcome:
    rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(index,)))
    with _thread_pools().limit(limits=1):  # the number of threads changes a sum's last bits
        return dict(trial(rng))


@cache  # finding the libraries takes longer than a small trial
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # SciPy has its own BLAS, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
