"""Where the hinge loss with an intercept is minimised by ignoring the features."""

import numpy as np

from mmtheory.classification import equations as eq
from mmtheory.classification.erm import Fit, linearize
from mmtheory.classification.problem import Problem
from mmtheory.classification.spectra import Sums
from mmtheory.laws.labels import Labels
from mmtheory.laws.losses import Hinge
from mmtheory.laws.ramp import ramp_moments
from mmtheory.numerics import newton
from mmtheory.numerics.arrays import Floats, Indices
from mmtheory.numerics.bracket import increasing_root


def null_threshold(problem: Problem, loss: Hinge) -> Floats:
    """The p/n up to which theta = 0 minimises the hinge loss with an intercept, at every ridge.

    There sigma, V and lambda vanish together, so the equations hold at lambda = 0 with every
    minority sample on the linear part of the loss; the last unknown is then log gamma.
    """
    size = problem.gamma.size
    if not loss.anchor(problem.labels.positive_share):
        return np.zeros(size)
    spectrum, count, which = problem.spectrum.distinct()
    labels = problem.labels.for_batch(5 * loss.cost * count)
    sums = spectrum.sums(np.zeros(count))
    rows = np.flatnonzero(_null_slack(labels, loss, sums.penalty) > 1e-6)
    threshold = np.zeros(count)

    def system(x: Floats, at: Indices) -> newton.Linearization:
        beta, v, log_cap, log_gamma = x
        here = Sums(*(column[rows[at]] for column in sums))
        sigma, gamma = 1e-30 + 0 * v, np.exp(log_gamma)
        state = linearize(labels, loss, gamma, Fit(beta, v, sigma, sigma * np.exp(log_cap), here))
        equations = state.equations  # whose last column becomes the slope in log gamma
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
        root = newton.solve(system, start, np.full(rows.size, 1e9), logarithms=(2, 3))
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

    # The slack is stationary in the shift, so half the digits will do.
    shift = unit * increasing_root(excess, np.zeros(v.size), tolerance=1e-4)[0]
    on_majority = ramp_moments(majority, shift, v)[0, 0]
    slack: Floats = (on_majority - v * minority.moments[1]) / minority.moments[0] - shift
    return slack / unit
