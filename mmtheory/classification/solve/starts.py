"""First guesses, from simpler problems that have closed forms.

Each is exact in some limit and right to some tens of per cent between the limits, which is enough
for Newton's method. None looks at a score law beyond its `Summary`, at a loss beyond its nearest
squared hinge, or at a spectrum beyond its sums.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mmtheory.classification.scores.survey import Summary
from mmtheory.classification.solve.equations import State
from mmtheory.classification.solve.penalties import Penalty
from mmtheory.classification.spectra import Sums
from mmtheory.laws.losses import Loss
from mmtheory.numerics.arrays import Floats, Indices
from mmtheory.numerics.batch import take
from mmtheory.numerics.bracket import increasing_root

if TYPE_CHECKING:
    from mmtheory.classification.solve.problem import Problem

TOLERANCE = 0.03  # in a logarithm, for the searches that starts make
_GOOD_ENOUGH = 0.5  # a misfit no larger than the error of the closed forms themselves
_LONGEST_STEP = 5  # a larger misfit only says that the trial is on the wrong side of the threshold

_HALF_NORMAL_MEAN = np.sqrt(2 / np.pi)  # E[r | r > 0] for r = (-Z)_+
_MOST_CORRELATION = 1 - 1e-14  # keeps the guess for noiseless labels finite
_TINY = 1e-30


def v_size(state: State) -> Any:
    """The size of v, or where the labels are random, the size it would have if they were not."""
    return abs(state.v) + state.sums.s1 * abs(state.r.mean) / state.m0


def threshold_guess(law: Summary, odds: Floats) -> Floats:
    """About gamma*: the error of the nearest probit teacher, if it saw what the features see."""
    angle = np.arccos(_MOST_CORRELATION * np.abs(law.correlation) / np.sqrt(1 + odds))
    error: Floats = np.sqrt(law.label_variance) * angle / np.pi
    return error


def at_threshold(law: Summary, odds: Floats) -> Floats:
    """About (beta, v) at the threshold: 2/pi times the coefficients of that teacher.

    This solves (e) and (a) to first order in the signal and the imbalance, where r = (-Z)_+.
    """
    correlation = _MOST_CORRELATION * law.correlation
    gain = _HALF_NORMAL_MEAN**2 / np.sqrt(1 - correlation**2 + odds)
    v = gain * correlation / np.sqrt(1 + odds)
    return np.array([gain * np.sqrt(1 + odds) * law.quantile + v * (law.pivot - law.mean), v])


def for_fit(problem: "Problem", loss: Loss, penalty: Penalty, anchor: Any) -> Floats:
    """The unknowns of a fit: the shrinkage by a search, and the others in closed form."""
    curvature = loss.like_squared_hinge(problem.gamma)[1]
    # The maximum margin of isotropic features has about this lambda, near the threshold and far.
    lam = np.maximum(problem.distance, 0) * problem.spectrum.mean * (1 + problem.gamma)
    shrinkage = penalty.first_shrinkage(lam, problem.gamma, curvature)

    # The misfit rises with a slope near 1, so one step usually does; the search is for the rest.
    first_misfit = _guess(problem, loss, penalty, anchor, shrinkage)[1]
    step = np.minimum(np.maximum(first_misfit, -_LONGEST_STEP), _LONGEST_STEP)
    x, misfit = _guess(problem, loss, penalty, anchor, shrinkage - step)
    if (rows := np.flatnonzero(~(abs(misfit) < _GOOD_ENOUGH))).size:
        flat = x.reshape(4, -1)

        def excess(shrinkage: Floats, at: Indices) -> tuple[Floats, None]:
            some = rows[at]
            parts = problem.at(some), loss.at(some), penalty.at(some), take(anchor, some)
            flat[:, some], misfit = _guess(*parts, shrinkage)
            return np.where(np.abs(misfit) < _GOOD_ENOUGH, 0, misfit), None

        secant = np.ravel(step * misfit / (first_misfit - misfit))[rows]
        start = flat[3, rows] - np.where(np.abs(secant) < _LONGEST_STEP, secant, 0)
        increasing_root(excess, start, tolerance=1e-9)
    return x


class _Trial(NamedTuple):
    """What the feature side demands of the samples at a trial shrinkage.

    The loss is taken for a parabola, whose residual is ``1 / (1 + slack)`` times the shortfall
    from its margin. The moments are those of the shortfall itself, and v is left out of (b).
    """

    sums: Sums
    slack: Any  # 1 / (curvature V); 0 for the hard margin
    m2: Any  # by (b) and (d)
    shrunk: Any  # d1/d2 - 1, which for isotropic features is lambda

    @property
    def excess(self) -> Any:
        """m2/m0 - 1, without the cancellation."""
        return self.slack * (1 + self.shrunk) + self.shrunk


class _Answer(NamedTuple):
    """How the samples would meet a `_Trial`."""

    u: Any  # the loss's margin over sigma
    v: Any  # in size
    misfit: Any  # about how far the trial's shrinkage is above the right one


def _guess(
    problem: "Problem", loss: Loss, penalty: Penalty, anchor: Any, shrinkage: Floats
) -> tuple[Floats, Floats]:
    """The unknowns at a trial shrinkage, and its misfit."""
    law, gamma = problem.samples.summary, problem.gamma
    side, _, slopes = penalty.feature_side(problem.spectrum, gamma, 0 * shrinkage, shrinkage)
    margin, curvature = loss.like_squared_hinge(side.step)
    sums, slack = side.sums, 1 / (curvature * side.step)
    m0 = gamma * sums.d1 * (1 + slack)
    trial = _Trial(sums, slack, m0**2 / (gamma * sums.d2), -slopes.sums.d1 / sums.d2)
    u, v, misfit = (_one_sided if loss.shape.never_rises else _two_sided)(problem, trial)
    sigma, v, beta = margin / u, np.copysign(v, law.signal), 0 * v

    if problem.samples.solves_intercept:
        # Least squares leaves the mean score at the anchor. A hard margin keeps the threshold's
        # intercept if the classifier is steep, and otherwise adds the mean label to it.
        soft = v * (law.pivot - law.mean)
        shallow = (1 + u) / (1 + u + abs(v))
        hard = problem.threshold.beta + shallow * u * law.imbalance - anchor / sigma
        hardness = loss.shape.never_rises / (1 + slack) ** 2
        beta = soft + hardness * (hard - soft)
    return np.array([beta, penalty.signal_for(v, sums), np.log(sigma), shrinkage]), misfit


def _two_sided(problem: "Problem", trial: _Trial) -> _Answer:
    """Least squares, for which every sample is active and (a) and (b) are solved exactly."""
    law = problem.samples.summary
    signal = abs(law.signal) / law.label_variance**0.5
    v_over_u = signal / (law.variance + trial.sums.odds)
    curvature_in_v = law.variance + trial.m2 * trial.sums.spread
    u = (trial.excess / (1 - v_over_u * (2 * signal - v_over_u * curvature_in_v))) ** 0.5
    # (d) is m0 = 1. With each term on the side where it is positive, the two sides' ratio stays
    # informative at the peak too, where rank = n.
    rank_over_n = problem.gamma * problem.ridgeless.d1
    rising = abs(problem.ridgeless.d1 / trial.sums.d1 - 1) + np.maximum(1 - rank_over_n, 0)
    falling = rank_over_n * trial.slack + np.maximum(rank_over_n - 1, 0)
    return _Answer(u / law.label_variance**0.5, u * v_over_u, misfit=np.log(rising / falling))


def _one_sided(problem: "Problem", trial: _Trial) -> _Answer:
    """Join the expansion at the threshold, where m2 = gamma*, to least squares at large m2."""
    law, threshold = problem.samples.summary, problem.threshold
    signal = abs(law.signal) / law.label_variance**0.5 + _TINY
    # How far m2 is beyond gamma*, from 0 to 1. Rounding must not hide a distance that is known.
    least = np.minimum(np.maximum(problem.distance, 1e-300), 1e-15)
    beyond = np.maximum(1 - threshold.rank_over_n / trial.m2, least)
    gained = beyond * trial.m2

    # At first m2 rises by 2 E[r] = 2 m2 E[r | r > 0] for each unit of u. At last it is u^2 Var Y.
    near = 1 / (2 * _HALF_NORMAL_MEAN) ** 2
    u = beyond * (near + trial.m2 / law.label_variance) ** 0.5
    balanced_u = beyond * (near + trial.m2) ** 0.5
    residual = (_HALF_NORMAL_MEAN**2 + balanced_u**2) ** 0.5  # E[r | r > 0]

    # By (a), v is E[r | r > 0] E[Y G] over the odds plus a stiffness. That goes from its value at
    # the threshold to that of least squares, as the share of the other samples that are active.
    flatness, active = 1 / (abs(threshold.v) + _TINY**2), gained / (1 + gained)
    stiffness = (1 - active) * _HALF_NORMAL_MEAN * signal * flatness
    stiffness += active * (1 + problem.ridgeless.odds)
    v = residual * signal / (stiffness + abs(trial.sums.odds - problem.ridgeless.odds))

    # Stein's lemma and (a) give m2/m0 - 1 = u E[r | r > 0] - lambda v^2 for isotropic features,
    # whose v this is. It is the one equation left, and so measures the misfit.
    isotropic_v = 1 / (flatness + gained * beyond**2 / (signal * balanced_u))
    demanded = trial.excess + trial.shrunk * isotropic_v**2
    return _Answer(u, v, misfit=np.log(demanded / (balanced_u * residual)))
