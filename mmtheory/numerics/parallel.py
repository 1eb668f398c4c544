"""Threads over independent chunks of array work, during which NumPy releases the GIL."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from mmtheory.numerics.arrays import chunks

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 4  # beyond this they queue for the GIL


def thread_count() -> int:
    """The cores that this process may use, or OMP_NUM_THREADS if that is fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(
        min(cores or 1, int(limit) if limit.isdecimal() else _MOST_THREADS, _MOST_THREADS), 1
    )


def fair_chunks(count: int, largest: int) -> Iterator[slice]:
    """Equal slices that any number of threads can share, so that results do not depend on it."""
    if 2 * count <= largest:
        return chunks(count, budget=largest)
    pieces = _MOST_THREADS * math.ceil(count / (_MOST_THREADS * largest))
    return chunks(count, budget=math.ceil(count / pieces))


def run_all(func: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``[func(item) for item in items]``, on several threads if that can help."""
    threads = min(thread_count(), len(items)) if len(items) > 1 else 1
    if threads < 2:
        return [func(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(func, items))
