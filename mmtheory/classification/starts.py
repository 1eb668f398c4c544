"""Starting points for the maximum margin."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from mmtheory.classification.margin import solve_max_margin
from mmtheory.classification.problem import Problem
from mmtheory.classification.spectra import FiniteWidth
from mmtheory.classification.threshold import boundary
from mmtheory.numerics.arrays import Floats, Indices
from mmtheory.numerics.bracket import increasing_root

_WORTH_INTERPOLATING = 8000  # points
_COARSE_SHAPE = (32, 48)  # nodes along p/d, and along gamma/gamma*


class _Guess(NamedTuple):
    x: Floats  # beta, v, u and the next log lambda
    misfit: Floats  # by how much that differs from the last


def first_guess(problem: Problem) -> Floats:
    """(beta, v, u, log lambda) of the maximum margin, to some tens of per cent."""
    some = problem[0] if problem.gamma.size == 1 else problem  # scalars are quicker
    x, misfit = _improve(some, _improve(some, np.log(some.distance * some.spectrum.mean)).x[3])
    x, misfit = x.reshape(4, -1), np.reshape(misfit, -1)
    rows = np.flatnonzero(np.abs(misfit) > 0.5)
    if rows.size:  # a spectrum far from isotropic

        def excess(log_lam: Floats, at: Indices) -> tuple[Floats, None]:
            x[:, rows[at]], misfit = _improve(problem[rows[at]], log_lam)
            return misfit, None

        x[3, rows] = increasing_root(excess, x[3, rows] + misfit[rows] / 2, tolerance=1e-3)[0]
    return x


def _improve(problem: Problem, log_lam: Floats) -> _Guess:
    """Guess as for isotropic features of rank d1^2 / d2 and eigenvalue d2 / e1, at this lambda.

    The forms interpolate between the expansions at the threshold and at large p/n.
    """
    labels, edge, sums = problem.labels, problem.boundary, problem.spectrum.sums(np.exp(log_lam))
    signal = 0.8 * abs(labels.correlation) + 1e-30  # about E[Y G]
    flatness = 1 / (np.abs(edge.v) + 1e-100)
    gamma = problem.gamma * sums.d1**2 / sums.d2
    beyond = np.maximum(1 - edge.rank_over_n / gamma, problem.distance / 5)
    u = beyond * (0.64 + gamma / np.sqrt(gamma + 5))
    residual = 0.8 + u * u / (1 + u)  # E[r | r > 0]
    tilt = 1.57 * beyond * gamma  # 1/v for noiseless labels and small gamma
    inverse_square = flatness**2 + (tilt / signal) ** 2 / (1 + 1.57 * gamma)
    lam = u * residual * inverse_square / (1 + inverse_square) * sums.d2 / sums.e1
    pull = np.maximum(sums.penalty - edge.penalty, 0) / (signal * residual)
    v = np.copysign(1 / (flatness + tilt * beyond / (1 + 2 * gamma) + pull), labels.correlation)
    beta = edge.beta - u * labels.imbalance * np.abs(v) / (1 + u + np.abs(v))
    x = np.array([beta, v, u, np.log(lam)])
    return _Guess(x, log_lam - x[3])


def starter(problem: Problem) -> Callable[[Problem], Floats]:
    """`first_guess`, or for a large batch an interpolant of a coarse solve, good to about 1e-7."""
    rows = np.flatnonzero(problem.separable)
    if rows.size < _WORTH_INTERPOLATING:
        return first_guess
    box = [(axis.min(), max(np.ptp(axis), 1e-3)) for axis in _coordinates(problem[rows])]
    shape = [
        size if width > 1e-3 else 2 for size, (_, width) in zip(_COARSE_SHAPE, box, strict=True)
    ]
    nodes = [chebyshev.chebpts1(size) for size in shape]
    across, up = (low + width * (x + 1) / 2 for (low, width), x in zip(box, nodes, strict=True))
    coarse = _problem_at(problem, across.repeat(up.size), np.tile(up, across.size))
    if not coarse.separable.all():
        return first_guess
    root = solve_max_margin(coarse, first_guess(coarse))
    beta, v, u, log_lam = root.x
    # u and lambda vanish in proportion to the distance; without it they are smooth and slow.
    with np.errstate(invalid="ignore"):
        slow = [np.arcsinh(beta), np.arcsinh(v), np.log(u), log_lam]
    values = np.array(slow) - np.outer([0, 0, 1, 1], np.log(coarse.distance))
    left, right = (np.linalg.inv(chebyshev.chebvander(x, x.size - 1)) for x in nodes)
    series = left @ values.reshape(4, *shape) @ right.T
    tail = max(np.abs(series[:, -1]).max(), np.abs(series[:, :, -1]).max())
    if not (root.converged.all() and tail < 0.02):
        return first_guess

    def interpolate(chunk: Problem) -> Floats:
        across, up = (
            2 * (axis - low) / width - 1
            for axis, (low, width) in zip(_coordinates(chunk), box, strict=True)
        )
        across, which = np.unique(across, return_inverse=True)  # a grid has few
        by_width = series.transpose(0, 2, 1) @ chebyshev.chebvander(across, shape[0] - 1).T
        in_up = chebyshev.chebvander(up, shape[1] - 1).T
        beta, v, log_u, log_lam = (
            np.einsum("jp,jp->p", c.take(which, axis=1), in_up) if c.any() else 0 * up
            for c in by_width
        )
        distance = chunk.distance
        return np.array(
            [np.sinh(beta), np.sinh(v), distance * np.exp(log_u), log_lam + np.log(distance)]
        )

    return interpolate


def _coordinates(problem: Problem) -> tuple[Floats, Floats]:
    spectrum = problem.spectrum
    across = 0 * problem.gamma
    if isinstance(spectrum, FiniteWidth):
        across = np.arcsinh(np.log(spectrum.p_over_d) / _turn(spectrum))
    return across, np.log(problem.gamma / _unit(problem.boundary.p_over_n))


def _problem_at(like: Problem, across: Floats, up: Floats) -> Problem:
    labels, spectrum = like.labels.compressed, like.spectrum
    if isinstance(spectrum, FiniteWidth):
        spectrum = replace(spectrum, p_over_d=np.exp(_turn(spectrum) * np.sinh(across)))
    edge = boundary(labels, spectrum, up.size)
    return Problem(labels, spectrum, np.exp(up) * _unit(edge.p_over_n), edge)


def _turn(spectrum: FiniteWidth) -> float:
    """The width in log p/d of the turn that every curve takes at p = d, where nodes must crowd."""
    return min(max(2 * (spectrum.nonlinear / spectrum.linear) ** 0.5, 0.05), 2.0)


def _unit(threshold: Floats) -> Floats:
    return np.where(threshold > 1e-30, threshold, 1)
