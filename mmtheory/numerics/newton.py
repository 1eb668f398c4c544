"""Batched roots of small systems: Newton's method, then nested brackets for what it misses.

A system is ordered so that each equation increases in its own unknown once the earlier equations
are solved for theirs. Elimination then needs no pivoting, and the last unknown can always be
bracketed. Arrays hold one column a point.
"""

import math
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mmtheory.numerics.arrays import Bools, Floats, Indices
from mmtheory.numerics.bracket import increasing_root
from mmtheory.numerics.special import epsilon, is_extended

_MAX_STEPS = 30
_MAX_EVALUATIONS = 30_000  # nested searches multiply; this turns a hopeless one into an error
_STEP_ULPS = 1e3  # a point is done when its Newton step, its estimated error, is below this
_RESIDUAL_ULPS = 1e5  # and its residual below this


class Linearization(NamedTuple):
    """A system at one iterate of each point."""

    equations: Floats  # (k, 1 + k, points): each residual, scaled to order 1, then its gradient
    scale: Floats  # (k, points): what an error in each unknown is measured against
    stride: Floats  # (k, points): the longest step to trust
    extras: Floats  # (m, points): by-products that the caller wants at the root


class Root(NamedTuple):
    """Each point's root and the by-products there; or its best guess, if it did not converge."""

    x: Floats
    extras: Floats
    converged: Bools


System: TypeAlias = Callable[[Floats, Any], Linearization]


@dataclass
class _Batch:
    system: System
    noise: Floats
    first: int
    logarithms: Container[int]
    evaluations: int = 0

    def linearize(self, x: Floats, rows: Indices) -> Linearization:
        self.evaluations += 1
        return self.system(x, rows)


def solve(
    system: System,
    start: Floats,
    noise: Floats,
    first: int = 0,
    logarithms: Container[int] = (),
    takes_scalars: bool = False,
) -> Root:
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
    logarithms : container of int
        The unknowns that are logarithms, and so overflow if a bracket is sought too far.
    takes_scalars : bool
        Whether `system` also takes one point without its axis, which is several times quicker.
    """
    with np.errstate(all="ignore"):  # a wild iterate fails its point, which is then bracketed
        if takes_scalars and start.shape[1] == 1 and not is_extended(start):
            start = _approach(system, start[:, 0], first)[:, None]
            system = partial(_through_scalars, system)
        batch = _Batch(system, noise, first, logarithms)
        return _solve_leading(batch, start, np.arange(start.shape[1]), len(start))


def _through_scalars(system: System, x: Floats, rows: Indices) -> Linearization:
    return Linearization(*(part[..., None] for part in system(x[:, 0], 0)))


def _approach(system: System, start: Floats, first: int) -> Floats:
    """Improve a lone start by plain Newton steps, which spare it the book-keeping of a batch."""
    x, last_size = start.copy(), np.inf
    for _ in range(_MAX_STEPS):
        equations, scale, stride, _ = system(x, 0)
        try:
            step = np.linalg.solve(equations[first:, first + 1 :], equations[first:, 0])
        except np.linalg.LinAlgError:
            break
        size = math.hypot(*(step / scale[first:]).tolist())
        if not (size < last_size and math.hypot(*(step / stride[first:]).tolist()) < 1.5):
            break
        x[first:] -= step
        if size**2 < _STEP_ULPS * math.ulp(1):  # convergence is quadratic
            break
        last_size = size
    return x


def _solve_leading(batch: _Batch, start: Floats, rows: Indices, count: int) -> Root:
    """Solve the first `count` equations for the first `count` unknowns."""
    root = _newton(batch, start, rows, count)
    if not (root.converged.all() or is_extended(start)):
        missed = np.flatnonzero(~root.converged)
        closer = _bracket(batch, start[:, missed], rows[missed], count - 1)
        for whole, part in zip(root, _newton(batch, closer, rows[missed], count), strict=True):
            whole[..., missed] = part
    return root


def _newton(batch: _Batch, start: Floats, rows: Indices, count: int) -> Root:
    ulp, free = epsilon(start), slice(batch.first, count)
    x, active = start.copy(), np.arange(rows.size)
    last_size, last_strides, trust = np.full(rows.size, np.inf), np.zeros(1), np.ones(rows.size)
    leniency = 1 if count == len(start) else 1e4  # an inner root only steers a bracket
    for iteration in range(_MAX_STEPS):
        state = batch.linearize(x, rows)
        step = _newton_step(_triangular(state, free))
        length = np.abs(step)
        size = (length / state.scale[free]).max(axis=0) / ulp
        done = size <= _STEP_ULPS
        if iteration:
            done |= (size <= leniency * batch.noise[rows]) & (2 * size > last_size)
        done &= np.abs(state.equations[free, 0]).max(axis=0) / ulp <= _RESIDUAL_ULPS
        if not iteration:
            root = Root(x.copy(), state.extras, done.copy())
        elif done.any():
            root.x[:, active[done]] = x[:, done]
            root.extras[:, active[done]] = state.extras[:, done]
            root.converged[active[done]] = True
        going = ~done & (size < np.inf)
        if not going.any():
            break
        strides = step / state.stride[free]
        overshoot = np.abs(strides).max(axis=0) / trust
        if (overshoot > 1).any():
            # A long step that undoes the last is the start of a cycle: shorten it.
            turned = (overshoot > 1) & ((strides * last_strides).sum(axis=0) < 0)
            trust = np.where(turned, trust / 2, np.minimum(1.5 * trust, 1))
            step /= np.maximum(np.abs(strides).max(axis=0) / trust, 1)
        x[free] -= step
        last_size, last_strides = size, strides
        if not going.all():
            x, rows, active, last_size = x[:, going], rows[going], active[going], size[going]
            last_strides, trust = strides[:, going], trust[going]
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


def _bracket(batch: _Batch, start: Floats, rows: Indices, last: int) -> Floats:
    """Bracket the unknown `last`, solving for the earlier ones at each of its values."""
    x, closest = start.copy(), start.copy()
    stride = batch.linearize(start, rows).stride[last]
    farthest = 350 if last in batch.logarithms else 1e30

    def equation(strides: Floats, at: Indices) -> tuple[Floats, Floats]:
        if batch.evaluations > _MAX_EVALUATIONS:
            return 0 * strides, 0 * strides
        x[last, at] = start[last, at] + strides.clip(-farthest, farthest) * stride[at]
        trial, solved = x[:, at], np.ones(at.size, dtype=bool)
        if last > batch.first:
            trial, _, solved = _solve_leading(batch, trial, rows[at], last)
            x[:, at[solved]] = trial[:, solved]
        state = batch.linearize(trial, rows[at])
        reduced = _triangular(state, slice(batch.first, last + 1))[-1]
        # Where the earlier equations have no root, the nearest they came still shows the way.
        value = np.where(solved, reduced[0], state.equations[last, 0])
        wild = ~np.isfinite(state.equations[batch.first :, 0]).all(axis=0) | np.isnan(value)
        value[wild] = strides[wild] * np.inf  # too far: turn back
        closest[:, at[~wild]] = trial[:, ~wild]
        value[(np.abs(strides) > farthest) & (value * strides < 0)] = 0  # give up
        return value, np.where(solved, reduced[-1] * stride[at], np.nan)

    increasing_root(equation, np.zeros(rows.size), tolerance=1e-8)
    return closest
