"""Which regime a regularised loss is in at each point, and its results there.

Most points have a root of the equations. The others have no unique minimiser, or an explicit one.
"""

from typing import Any

import numpy as np

from mmtheory.classification import equations as eq
from mmtheory.classification.erm import Fit, erm_columns, linearize, solve_erm
from mmtheory.classification.problem import Columns, Problem
from mmtheory.classification.spectra import FiniteWidth, Sums
from mmtheory.laws.labels import Labels, labels_of
from mmtheory.laws.losses import Hinge, Loss, ramp_moments
from mmtheory.numerics import newton
from mmtheory.numerics.arrays import Bools, Floats, Indices
from mmtheory.numerics.bracket import increasing_root

_NAMES = (
    "test_error",
    "train_error",
    "train_loss",
    "norm",
    "intercept",
    "m",
    "sigma",
    "step",
    "m0",
)
_BALANCED = 1e-4  # |E Y| below which the imbalance of a sample, not of its law, may decide b
_LEAST_STIFFNESS = 1e-3  # below it, even a million samples leave b uncertain by a whole sigma


def erm(problem: Problem, loss: Loss, ridge: Floats) -> Columns:
    """The results of `erm_columns` at every point, with "exists"."""
    labels, size = problem.labels, ridge.size
    distance, exists = problem.distance, np.ones(size, dtype=bool)
    explicit = np.zeros(size, dtype=bool)
    ridgeless = ridge == 0
    if loss.one_sided:
        exists = ~ridgeless | (distance < -4e-15)
    else:
        distance = 1 - 1 / (problem.gamma * problem.boundary.rank)
        explicit = ridgeless & (np.abs(distance) < 4e-15)
        # The interpolator of least norm is the limit of a vanishing ridge, reached to rounding.
        ridge = np.where(ridgeless & (distance > 0), 1e-50 * problem.spectrum.span[0], ridge)
    failed = np.zeros(size, dtype=bool)
    if isinstance(loss, Hinge) and labels.intercept:
        if abs(labels.imbalance) < _BALANCED:
            exists &= ~_intercept_is_loose(problem, loss, ridge, exists, distance)
        if loss.anchor(labels.positive_share):
            beyond_null = 1 - null_threshold(problem, loss) / problem.gamma
            explicit, failed = exists & (beyond_null < 1e-12), np.isnan(beyond_null)
            distance = np.minimum(np.abs(distance), np.abs(beyond_null))
    columns = _solve(problem, loss, ridge, exists & ~explicit & ~failed, distance)
    if explicit.any():
        values = (
            _null_classifier(labels, loss) if loss.one_sided else _at_peak(problem[explicit], loss)
        )
        for name, value in values.items():
            columns[name][explicit] = value
    if not loss.one_sided:
        columns["train_loss"][ridgeless & (distance > 0)] = 0
    spectrum = problem.spectrum
    if isinstance(spectrum, FiniteWidth) and not spectrum.nonlinear:  # W is square: 1/X has no mean
        columns["norm"][
            ridgeless & (spectrum.p_over_d == 1) & (columns["m0"] > 0) & (distance < 0)
        ] = np.inf
    return columns | {"exists": exists, "converged": columns["converged"] & ~failed}


def _solve(problem: Problem, loss: Loss, ridge: Floats, wanted: Bools, distance: Floats) -> Columns:
    def task(chunk: Problem, rows: Indices) -> Columns:
        root = solve_erm(chunk, loss, ridge[rows], distance[rows])
        return erm_columns(chunk, loss, ridge[rows], root)

    return problem.fill(wanted, task, dict.fromkeys(_NAMES, np.nan), cost=loss.cost)


def _intercept_is_loose(
    problem: Problem, loss: Loss, ridge: Floats, wanted: Bools, distance: Floats
) -> Bools:
    """Whether so few samples sit on the hinge's corner that nothing holds the intercept."""
    unshifted = Problem.locate(
        labels_of(problem.labels.link, False), problem.spectrum, problem.gamma
    )
    columns = _solve(unshifted, loss, ridge, wanted & (ridge > 0), distance)
    return columns["m0"] < _LEAST_STIFFNESS * np.minimum(columns["step"] / columns["sigma"], 1)


def _null_classifier(labels: Labels, loss: Loss) -> dict[str, Any]:
    minority = min(labels.positive_share, 1 - labels.positive_share)
    errors = {"test_error": minority, "train_error": minority, "train_loss": 2 * minority}
    return errors | {"intercept": loss.anchor(labels.positive_share), "norm": 0, "m": 0, "sigma": 0}


def _at_peak(problem: Problem, loss: Loss) -> dict[str, Any]:
    """Least squares with as many features as samples: it interpolates, with an unbounded norm."""
    labels = problem.labels
    signal = sum(
        side.moments[1] + side.label * labels.pivot * side.moments[0] for side in labels.sides
    )
    return {
        "test_error": 0.5,
        "train_error": 0,
        "train_loss": 0,
        "norm": np.inf,
        "sigma": np.inf,
        "m": signal / (1 + problem.boundary.penalty),
        "intercept": loss.anchor(labels.positive_share),
    }


def null_threshold(problem: Problem, loss: Hinge) -> Floats:
    """The p/n up to which theta = 0 minimises the hinge loss with an intercept, at every ridge.

    There sigma, V and lambda vanish together, so the equations hold at lambda = 0 with every
    minority sample on the linear part of the loss; the last unknown is then log gamma.
    """
    labels, size = problem.labels, problem.gamma.size
    spectrum, count, which = problem.spectrum.distinct()
    sums = spectrum.sums(np.zeros(count))
    rows = np.flatnonzero(_null_slack(labels, loss, sums.penalty) > 1e-6)
    threshold = np.zeros(count)

    def system(x: Floats, at: Indices) -> newton.Linearization:
        beta, v, log_cap, log_gamma = x
        here = Sums(*(column[rows[at]] for column in sums))
        sigma, gamma = 1e-30 + 0 * v, np.exp(log_gamma)
        state = linearize(labels, loss, gamma, Fit(beta, v, sigma, sigma * np.exp(log_cap), here))
        equations = state.equations
        noise_share = 1 - v * v * here.spread * np.exp(-equations[2, eq.VALUE])
        pull = gamma * here.d1 * v * here.penalty / state.extras[2]
        equations[:, eq.LOG_LAMBDA] = [0 * v, pull, -noise_share, -1 + 0 * v]
        equations[3] *= -1
        state.scale[0] = 1 + np.abs(beta) + np.abs(v)
        return state

    if rows.size:
        minority = min(labels.positive_share, 1 - labels.positive_share)
        beta = labels.quantile - 0.5 * loss.anchor(labels.positive_share)
        start = np.array([beta, 0, 0, np.log(minority)])[:, None].repeat(rows.size, axis=1)
        root = newton.solve(system, start, np.full(rows.size, 1e9), 0, (2, 3))
        threshold[rows] = np.where(root.converged, np.exp(root.x[3]), np.nan)
    return np.broadcast_to(threshold[which], size)


def _null_slack(labels: Labels, loss: Hinge, penalty: Floats) -> Floats:
    """Positive if theta = 0 is optimal for infinite data.

    Along the best feature direction, that holds if the minority's mean is less extreme than the
    mean of the equally many majority samples that are most like it.
    """
    anchor = loss.anchor(labels.positive_share)
    majority, minority = labels.sides[:: int(anchor)]
    v = np.copysign(1 / np.sqrt(penalty + 1e-16), labels.correlation)
    unit = np.hypot(1, v)

    def excess(shift: Floats, rows: Indices) -> tuple[Floats, Floats]:
        m0 = ramp_moments(majority, shift * unit[rows], v[rows])[3]
        return m0[0] / minority.moments[0] - 1, -m0[1] * unit[rows] / minority.moments[0]

    shift = unit * increasing_root(excess, np.zeros(v.size), tolerance=1e-10)[0]
    on_majority = ramp_moments(majority, shift, v)[0, 0]
    slack: Floats = (on_majority - v * minority.moments[1]) / minority.moments[0] - shift
    return slack / unit
