"""What the learning curves share: sample sizes, seeds, and draws until a mean is precise."""

import math
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import real_array
from mmtheory.numerics.errors import ConvergenceError, InputValueError
from mmtheory.simulation.results import mean_and_error
from mmtheory.simulation.trials import Seed, Trial, generator, run_trials

Method: TypeAlias = Literal["auto", "theory", "subsample"]
METHODS = get_args(Method)

# An estimate that reaches its limit of draws with over this many times the standard error that
# was sought has not converged.
_MOST_SHORTFALL = 2


class Estimate(NamedTuple):
    """A value and its standard error; NaN where too few draws have one."""

    value: float
    se: float

    @classmethod
    def of_mean(cls, draws: Floats) -> "Estimate":
        """The mean of the draws that are not NaN."""
        return cls(*mean_and_error(draws))

    @property
    def relative_se(self) -> float:
        """The standard error over the value."""
        return self.se / self.value if self.value else 0.0


def draw_until_precise(
    trial: Trial,
    shortfall: Callable[[dict[str, Floats]], float],
    rng: np.random.Generator,
    task: str,
    advice: str = "",
    first: int = 100,
    most: int = 10_000,
) -> dict[str, Floats]:
    """Repeat `trial` until `shortfall`, a standard error over the one sought, is at most 1.

    If `most` draws leave it far from that, raise a `ConvergenceError` with `task` and `advice`.
    """
    draws, count = run_trials(trial, first, rng=rng), first
    while (ratio := shortfall(draws)) > 1 and count < most:
        # A standard error falls as the root of the count. Aim 10% past that, but at most triple
        # the count, since the error itself is still uncertain.
        extra = min(math.ceil(count * (1.1 * ratio**2 - 1)), 2 * count, most - count)
        more = run_trials(trial, extra, rng=rng)
        draws, count = {name: np.append(draws[name], more[name]) for name in draws}, count + extra
    if ratio > _MOST_SHORTFALL:
        raise ConvergenceError(
            f"{task} did not converge: after {count:,} subsamples the standard error is "
            f"{ratio:.1f} times the one sought. {advice}".strip()
        )
    return draws


def sample_sizes(n: ArrayLike, least: int, rows: int) -> Floats:
    """`n`, rounded and checked: some of a table's `rows` must be left over to test on."""
    given = real_array("n", n)
    sizes = np.asarray(np.rint(given))
    outside = (sizes < least) | (sizes >= rows)
    if outside.any():
        raise InputValueError(
            f"n must be at least {least} and less than the table's {rows} rows, "
            f"got {given[outside][0]:g}"
        )
    return sizes


def seeded_sizes(sizes: Floats, rng: Seed) -> Iterator[tuple[int, np.random.Generator]]:
    """Each size with a generator that does not depend on which other sizes were asked for."""
    entropy = int(generator(rng).integers(2**63))
    return ((n, np.random.default_rng([entropy, n])) for n in map(int, sizes))
