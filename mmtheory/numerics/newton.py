"""Batched roots of small systems: Newton's method, then nested brackets for what it misses.

A system is ordered so that each equation increases in its own unknown once the earlier equations
are solved for theirs. Elimination then needs no pivoting, and the last unknown can always be
bracketed. Arrays hold one column a point.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from mmtheory.numerics.arrays import Bools, Floats, Indices
from mmtheory.numerics.bracket import increasing_root
from mmtheory.numerics.special import epsilon, is_extended

_MAX_STEPS = 30
_STEP_ULPS = 1e3  # a point is done when its Newton step, its estimated error, is below this
_RESIDUAL_ULPS = 1e5  # and its residual below this


class Linearization(NamedTuple):
    """A system at one iterate of each point."""

    equations: Floats  # (k, 1 + k, points): each residual, scaled to order 1, then its gradient
    scale: Floats  # (k, points): what an error in each unknown is measured against
    stride: Floats  # (k, points): the longest step to trust
    extras: Floats  # (m, points): by-products that the caller wants at the root


class Root(NamedTuple):
    """The last iterate at which each point was evaluated, and whether it passed."""

    x: Floats
    extras: Floats
    converged: Bools


System: TypeAlias = Callable[[Floats, Indices], Linearization]


def solve(system: System, start: Floats, noise: Floats, first: int = 0) -> Root:
    """Solve a batch of systems; each point stops alone, at an iterate whose residual was checked.

    Parameters
    ----------
    system : callable
        ``system(x, rows)`` linearises the systems numbered `rows` at `x`.
    start : ndarray, shape (k, points)
        Doubles, or mpmath numbers near the root.
    noise : ndarray, shape (points,)
        The error, in units of rounding, that a point's conditioning may force on it. Steps that
        have stopped shrinking are accepted below this.
    first : int
        Unknowns before this one keep their starting values, and their equations are ignored.
    """
    with np.errstate(all="ignore"):  # a wild iterate fails its point, which is then bracketed
        rows = np.arange(start.shape[1])
        return _solve_leading(system, start, rows, noise, slice(first, len(start)))


def _solve_leading(
    system: System, start: Floats, rows: Indices, noise: Floats, free: slice
) -> Root:
    root = _newton(system, start, rows, noise, free)
    missed = np.flatnonzero(~root.converged)
    if missed.size and not is_extended(start):
        closer = _bracket_last(system, start[:, missed], rows[missed], noise, free)
        polished = _newton(system, closer, rows[missed], noise, free)
        for whole, part in zip(root, polished, strict=True):
            whole[..., missed] = part
    return root


def _newton(system: System, start: Floats, rows: Indices, noise: Floats, free: slice) -> Root:
    ulp = epsilon(start)
    x, active = start.copy(), np.arange(rows.size)
    last_size = np.full(rows.size, np.inf)
    for iteration in range(_MAX_STEPS):
        state = system(x, rows)
        if not iteration:
            root = Root(x.copy(), state.extras.copy(), np.zeros(rows.size, dtype=bool))
        step = _newton_step(_triangular(state, free))
        length = np.abs(step)
        size = (length / state.scale[free]).max(axis=0) / ulp
        going = size < np.inf
        settled = (size <= _STEP_ULPS) | ((size <= noise[rows]) & (2 * size > last_size))
        if settled.any():
            residual = np.abs(state.equations[free, 0]).max(axis=0) / ulp
            done = settled & (residual <= _RESIDUAL_ULPS)
            root.x[:, active[done]] = x[:, done]
            root.extras[:, active[done]] = state.extras[:, done]
            root.converged[active[done]] = True
            going &= ~done
        x[free] -= step / np.maximum((length / state.stride[free]).max(axis=0), 1)
        last_size = size
        if not going.all():
            x, rows, active, last_size = x[:, going], rows[going], active[going], size[going]
        if not active.size:
            break
    return root


def _triangular(state: Linearization, free: slice) -> Floats:
    """Gaussian elimination on the free block; column 0 stays the residual."""
    block = state.equations[free, free.start : free.stop + 1].copy()
    block[:, 0] = state.equations[free, 0]
    for k in range(len(block) - 1):
        block[k + 1 :] -= (block[k + 1 :, k + 1] / block[k, k + 1])[:, None] * block[k]
    return block


def _newton_step(triangular: Floats) -> Floats:
    step = triangular[:, 0]
    for k in reversed(range(len(step))):
        step[k] /= triangular[k, k + 1]
        if k:
            step[:k] -= triangular[:k, k + 1] * step[k]
    return step


def _bracket_last(
    system: System, start: Floats, rows: Indices, noise: Floats, free: slice
) -> Floats:
    """Bracket the last free unknown, solving for the earlier ones at each of its values."""
    last, inner = free.stop - 1, slice(free.start, free.stop - 1)
    x, stride = start.copy(), system(start, rows).stride[last]

    def last_equation(strides: Floats, at: Indices) -> tuple[Floats, Floats]:
        x[last, at] = start[last, at] + strides * stride[at]
        solved = np.ones(at.size, dtype=bool)
        if last > free.start:
            root = _solve_leading(system, x[:, at], rows[at], 1e4 * noise, inner)
            solved = root.converged
            x[:, at[solved]] = root.x[:, solved]
        reduced = _triangular(system(x[:, at], rows[at]), free)[-1]
        # Where the inner equations have no root, the search has gone too far: turn it back.
        return np.where(solved, reduced[0], strides * np.inf), reduced[-1] * stride[at]

    increasing_root(last_equation, np.zeros(rows.size), tolerance=1e-8)
    return x
