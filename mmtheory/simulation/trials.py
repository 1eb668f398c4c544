"""Independent trials whose results depend on the seed alone, wherever and whenever they run."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, nullcontext
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmtheory.numerics.checks import whole_number
from mmtheory.numerics.errors import InputTypeError, InputValueError
from mmtheory.numerics.memory import require_memory, usable_memory
from mmtheory.simulation.checkpoint import Checkpoint
from mmtheory.simulation.outcomes import Outcomes

Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None
Trial: TypeAlias = Callable[[np.random.Generator], Mapping[str, ArrayLike]]

MAX_TRIALS = 1_000_000
_OUTCOME_BYTES = 200  # ten numbers a trial, which are copied whenever the columns grow
_WORKER_BYTES = 150_000_000  # a Python process with NumPy, SciPy and scikit-learn loaded


def run_trials(
    trial: Trial,
    trials: int,
    *,
    rng: Seed = None,
    n_jobs: int = 1,
    memory: float = 0,
    checkpoint: Checkpoint | None = None,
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
    checkpoint : Checkpoint, optional
        Where finished trials are kept, and taken from.

    Returns
    -------
    dict of ndarray
        For each name, an array whose first axis is the trial.
    """
    trials = whole_number("trials", trials, 1, MAX_TRIALS)
    if whole_number("n_jobs", n_jobs, -1024, 1024) == 0:
        raise InputValueError("n_jobs must be a number of workers, or -1 for every core; got 0")
    entropy = generator(rng).integers(2**63, size=2).tolist()

    def saved() -> Outcomes:
        if checkpoint is None:
            return Outcomes(entropy, {})
        return checkpoint.read(entropy, any_seed=rng is None)

    # A finished run is only read, so its checkpoint may lie in a folder that cannot be written.
    if len(outcomes := saved()) < trials:
        require_memory(memory, "one trial of this size")
        require_memory(memory + _OUTCOME_BYTES * trials, f"a run of {trials:,} trials")
        with nullcontext() if checkpoint is None else checkpoint.locked():
            outcomes = saved()  # another run may have added trials before the lock was taken
            remaining = range(len(outcomes), trials)
            workers = _worker_count(int(n_jobs), len(remaining), memory)
            with closing(_arrivals(trial, outcomes.entropy, remaining, workers)) as arrivals:
                if checkpoint is None:
                    for outcome in arrivals:
                        outcomes.add(outcome)
                else:
                    checkpoint.extend(outcomes, arrivals)
    return {name: column[:trials] for name, column in outcomes.columns().items()}


def generator(rng: Seed) -> np.random.Generator:
    """Return the Generator that an ``rng=`` argument stands for."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        allowed = "a non-negative whole number, a Generator or None"
        kind = InputTypeError if isinstance(error, TypeError) else InputValueError
        raise kind(f"rng must be {allowed}, got {rng!r}") from None


def _worker_count(n_jobs: int, trials: int, memory: float) -> int:
    """Return the workers asked for, or as many as have a trial to run and the memory for it."""
    from joblib import effective_n_jobs

    workers: int = min(effective_n_jobs(n_jobs), trials)
    if workers > 1:
        workers = min(workers, int(usable_memory() // (memory + _WORKER_BYTES)))
    return max(workers, 1)


def _arrivals(
    trial: Trial, entropy: list[int], indices: range, workers: int
) -> Generator[dict[str, ArrayLike], None, None]:
    """Run the trials with these indices, and yield their outcomes in order."""
    from joblib import Parallel, delayed
    from tqdm import tqdm

    # Under pythonw the standard streams are None. Then tqdm fails, and so do joblib's processes.
    has_streams = sys.stdout is not None and sys.stderr is not None
    preference = {} if has_streams else {"prefer": "threads"}
    parallel = Parallel(workers, return_as="generator", **preference)
    progress = tqdm(
        total=indices.stop,
        initial=indices.start,
        unit="trial",
        leave=False,
        disable=None if has_streams else True,  # None shows the bar on a terminal only
    )
    # Workers that are threads share this process's limit, and must not lift it for each other.
    with progress, _thread_pools().limit(limits=1):
        for outcome in parallel(delayed(_run_one)(trial, entropy, index) for index in indices):
            yield outcome
            progress.update()


def _run_one(trial: Trial, entropy: list[int], index: int) -> dict[str, ArrayLike]:
    rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(index,)))
    with _thread_pools().limit(limits=1):  # the number of threads changes a sum's last bits
        return dict(trial(rng))


@cache  # finding the libraries takes longer than a small trial
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # SciPy has its own BLAS, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
