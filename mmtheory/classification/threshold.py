"""The separability threshold: equations (e) and (a) at u = 0 and lambda = 0."""

from typing import NamedTuple

import numpy as np

from mmtheory.classification import equations as eq
from mmtheory.classification.spectra import FiniteWidth, InfiniteWidth, Spectrum
from mmtheory.laws.labels import Labels, labels_of
from mmtheory.laws.links import Link
from mmtheory.numerics import newton
from mmtheory.numerics.arrays import Bools, Floats, Indices, chunks
from mmtheory.numerics.special import epsilon, exp, log

_NOISE_ULPS = 1e6  # gamma* is stationary in (beta, v), so it keeps its digits when they lose some


class Boundary(NamedTuple):
    """The threshold at each point, and the classifier there. NaN marks a failed solve."""

    rank_over_n: Floats  # gamma*
    rank: Floats  # as a share of p
    penalty: Floats  # (1 - C^2) / C^2
    t1: Floats  # sum w^2 / X
    beta: Floats
    v: Floats  # infinite where gamma* = 0

    @property
    def p_over_n(self) -> Floats:
        """The threshold."""
        return self.rank_over_n / self.rank

    @property
    def found(self) -> Bools:
        """Whether the solve succeeded."""
        return self.rank_over_n >= 0

    def at(self, rows: Indices | slice | int) -> "Boundary":
        """The boundary at some of the points."""
        return Boundary(*(column[rows] for column in self))


def boundary(
    labels: Labels, spectrum: Spectrum, size: int, near: Boundary | None = None
) -> Boundary:
    """The threshold at each of `size` points; `near` is a rougher answer."""
    spectrum, count, which = spectrum.distinct() if near is None else (spectrum, size, slice(None))
    sums = spectrum.sums(zero := labels.resolution.numbers(np.zeros(count)))
    columns = np.array([zero, sums.d1, sums.penalty, sums.t1, zero, zero + np.inf])
    rest = np.arange(count)
    if labels.noiseless:  # then gamma* = 0 unless the features miss some of the signal
        rest = rest[sums.penalty > epsilon(zero) ** 1.5]
    for part in chunks(rest.size, 8):
        rows = rest[part]
        penalty = sums.penalty[rows]
        if near is None:
            start = _first_guess(labels, penalty)
        else:  # v is in proportion to C^2, which for mu1 = 0 shrinks with the precision
            start = np.array(
                [near.beta[rows], near.v[rows] * (1 + near.penalty[rows]) / (1 + penalty)]
            )
        columns[0, rows], columns[4, rows], columns[5, rows] = _minimise(labels, penalty, start)
    columns = columns[:, which]
    return Boundary(*(columns if columns.shape[1] == size else columns.repeat(size, axis=1)))


def rough_boundary(labels: Labels, spectrum: Spectrum, p_over_n: float) -> Boundary:
    """A lone point's threshold without a solve. If it is below `p_over_n`, so is the true one."""
    sums = spectrum[0].sums(np.zeros(1)[0])
    gamma, (beta, v) = _threshold_guess(labels, sums.penalty), _first_guess(labels, sums.penalty)
    if p_over_n * sums.d1 < 0.6:  # no gamma* exceeds 1/2
        # gamma* is the minimum of this over (beta, v).
        m2 = eq.margin_moments(labels, beta, v, 0 * v).m2[eq.VALUE]
        gamma = m2 / (1 - v * v * sums.penalty)
    return Boundary(*np.array([gamma, sums.d1, sums.penalty, sums.t1, beta, v])[:, None])


def threshold_point(link: Link, intercept: bool) -> tuple[float, float, float]:
    """(gamma*, c, b), where c and b minimise ``E(-Y (c G + b) - Z)_+^2``; c is inf if that is 0."""
    labels, penalty = labels_of(link, intercept), np.zeros(1)
    if labels.noiseless:
        return 0.0, np.inf, 0.0
    gamma, beta, v = _minimise(labels, penalty, _first_guess(labels, penalty))[:, 0]
    return gamma, v, beta - v * labels.pivot


def _threshold_guess(labels: Labels, penalty: Floats) -> Floats:
    """A rough formula for gamma* of the probit teacher that is most like the link."""
    angle = np.arccos(abs(labels.correlation) * (1 - 1e-14) / np.sqrt(1 + penalty))
    gamma: Floats = np.sqrt(labels.positive_share * (1 - labels.positive_share)) * angle / 1.5
    return gamma


def _first_guess(labels: Labels, penalty: Floats) -> Floats:
    """A fixed share of the slope and offset of the probit teacher that is most like the link."""
    correlation = labels.correlation * (1 - 1e-14)
    gain = 0.7 / np.sqrt(1 - correlation**2 + penalty)
    v = gain * correlation / np.sqrt(1 + penalty)
    return np.array([gain * np.sqrt(1 + penalty) * labels.quantile + v * labels.pivot, v])


def _linearize(labels: Labels, beta: Floats, v: Floats, penalty: Floats) -> newton.Linearization:
    """(e) and (a), with slopes in beta, v, u and -log penalty; then the jet of m0."""
    moments = eq.margin_moments(labels, beta, v, 0 * v)
    m0, m2 = moments.m0[eq.VALUE], moments.m2[eq.VALUE]
    scale = np.array([1 + abs(beta), eq.v_scale(v, moments, m0, 1 / (1 + penalty))])
    return newton.Linearization(
        eq.alignment(moments, moments.m0, v, penalty, -penalty),
        scale,
        scale / 2,
        np.array([m2 / (1 - v * v * penalty), *eq.logarithm(moments.m0)]),
    )


def _minimise(labels: Labels, penalty: Floats, start: Floats) -> Floats:
    """Rows gamma*, beta and v."""

    def system(x: Floats, rows: Indices) -> newton.Linearization:
        state = _linearize(labels, x[0], x[1], penalty[rows])
        return state._replace(equations=state.equations[:, : eq.THIRD])

    noise = np.full(penalty.size, _NOISE_ULPS)
    start = labels.resolution.numbers(start)
    root = newton.solve(system, start, noise, labels.first_unknown, takes_scalars=True)
    return np.where(root.converged, [root.extras[0], *root.x], np.nan)


def critical_width(
    labels: Labels, wide: InfiniteWidth, n_over_d: Floats, near: Floats | None = None
) -> newton.Root:
    """Solve p/d = gamma* n/d for random features; extras[0] is p/d, or inf if none separates.

    The third unknown is -log penalty, in which p/d is explicit. `near` holds the unknowns from a
    lower precision; they are stored without their dependence on mu1, in case that vanishes.
    """
    nu, numbers = wide.nonlinear / wide.linear, labels.resolution.numbers
    width, converged = numbers(np.full(n_over_d.size, np.inf)), np.ones(n_over_d.size, dtype=bool)
    possible = np.arange(n_over_d.size)
    if not nu:  # the rank stops at d
        in_doubles = labels_of(labels.link, labels.intercept)
        limit = boundary(in_doubles, InfiniteWidth(1.0, 0.0), 1)
        possible = np.flatnonzero(n_over_d * limit.rank_over_n < 1 - 4e-15)
    if near is None:
        x = _width_guess(labels, nu, n_over_d)
    else:
        x = np.array([numbers(near[0]), near[1] / (1 + nu), near[2] - log(1 + nu)])
    for part in chunks(possible.size, 8):
        rows = possible[part]
        x[:, rows], (width[rows],), converged[rows] = _solve_width(
            labels, nu, n_over_d[rows], x[:, rows]
        )
    return newton.Root(
        np.array([x[0], x[1] * (1 + nu), x[2] + log(1 + nu)]), width[None], converged
    )


def _solve_width(labels: Labels, nu: float, n_over_d: Floats, start: Floats) -> newton.Root:
    def system(x: Floats, rows: Indices) -> newton.Linearization:
        beta, v, penalty = x[0], x[1], exp(-x[2])
        state = _linearize(labels, beta, v, penalty)
        p_over_d = nu / penalty + 1 / (1 + penalty)
        growth = (nu / penalty + penalty / (1 + penalty) ** 2) / p_over_d
        closing = -state.extras[1:]
        closing[eq.VALUE] += log(p_over_d / n_over_d[rows])
        closing[eq.LOG_LAMBDA] = growth
        return newton.Linearization(
            np.array([*state.equations, closing])[:, [eq.VALUE, eq.BETA, eq.V, eq.LOG_LAMBDA]],
            np.array([*state.scale, 1 / (growth + v * v * penalty)]),
            np.array([*state.stride, 2 + 0 * v]),
            np.array([p_over_d]),
        )

    noise, first = np.full(n_over_d.size, _NOISE_ULPS / 10), labels.first_unknown
    return newton.solve(system, start, noise, first, logarithms=(2,), takes_scalars=True)


def _width_guess(labels: Labels, nu: float, n_over_d: Floats) -> Floats:
    """Iterate on the rough formula, from the threshold of features that miss all the signal."""
    gamma = _threshold_guess(labels, np.full(1, np.inf))
    for _ in range(4):
        p_over_d = gamma * n_over_d if nu else np.minimum(gamma * n_over_d, 0.9)
        penalty = FiniteWidth(1.0, nu, p_over_d).sums(0 * p_over_d).penalty
        gamma = _threshold_guess(labels, penalty)
    return np.array([*_first_guess(labels, penalty), -np.log(penalty)])
