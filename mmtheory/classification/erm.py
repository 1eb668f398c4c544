"""Regularised losses: the max-margin equations with another residual, and a step V.

The unknowns are (beta, v, log V/sigma, log lambda), and V = lambda m0 / ridge. Without a ridge
lambda is 0, and log V takes its place. The intercept is ``anchor + sigma (beta - v pivot)``:
measured from that of the null classifier, it keeps its digits as sigma vanishes.
"""

from typing import NamedTuple

import numpy as np

from mmtheory.classification import equations as eq
from mmtheory.classification.problem import Columns, Problem, allowed_noise
from mmtheory.classification.spectra import Sums
from mmtheory.classification.starts import first_guess
from mmtheory.laws.labels import Labels
from mmtheory.laws.losses import Loss, Score
from mmtheory.laws.sides import Side
from mmtheory.numerics import newton
from mmtheory.numerics.arrays import Floats, Indices
from mmtheory.numerics.bracket import increasing_root

# m0 underflows when the hinge is linear for every sample. Results feel it only in proportion to
# its size, so this floor keeps lambda finite and changes nothing else.
_LEAST_M0 = 1e-25
_LEAST_SLOPE = 1e-10  # of (e), which there is flat; without it, rounding would steer the intercept

_RESULTS = ("test_error", "train_error", "train_loss", "norm", "intercept")
COLUMNS = (*_RESULTS, "m", "sigma", "step", "m0")


class Fit(NamedTuple):
    """The unknowns, decoded."""

    beta: Floats
    v: Floats
    sigma: Floats
    step: Floats
    sums: Sums

    def score(self, side: Side, anchor: float) -> Score:
        """The law of the score on one side."""
        return Score(side.label * anchor, side.label * self.beta, self.v, self.sigma, self.step)


def _decode(problem: Problem, ridge: Floats, x: Floats) -> Fit:
    beta, v, log_cap, last = x
    ridged = ridge > 0
    sums = problem.spectrum.sums(np.where(ridged, np.exp(last), 0))
    step = np.exp(last) * np.where(ridged, problem.gamma * sums.d1 / (ridge + ~ridged), 1)
    return Fit(beta, v, step * np.exp(-log_cap), step, sums)


def linearize(labels: Labels, loss: Loss, gamma: Floats, fit: Fit) -> newton.Linearization:
    """(e), (a), (b) and (d)."""
    anchor, v, sums = loss.anchor(labels.positive_share), fit.v, fit.sums
    step_slope = sums.d2 / sums.d1  # of log V in the last unknown

    def on_side(side: Side) -> Floats:
        jets = loss.moments(side, fit.score(side, anchor))
        jets[:, eq.LOG_LAMBDA] = (jets[:, eq.LOG_LAMBDA] + jets[:, eq.THIRD]) * step_slope
        jets[:, eq.THIRD] *= -1
        return jets

    moments, m0 = eq.over_labels(labels, on_side), eq.spectral_m0(gamma, sums)
    moments.m0[eq.VALUE] += _LEAST_M0 * np.minimum(gamma, 1)
    energy = eq.dual_energy(moments, m0, gamma)
    equations = eq.stationarity(moments, m0, energy, v, sums)
    equations[0, eq.BETA] += _LEAST_SLOPE
    v_scale, one = eq.v_scale(v, moments, m0[eq.VALUE], sums.s1), np.ones_like(v)
    spread = 1 + np.abs(fit.beta) + np.abs(v)
    return newton.Linearization(
        equations,
        np.array([spread + 1 / fit.sigma, v_scale, one, one]),
        np.array([spread / 2 + np.abs(moments.mean), v_scale / 2, 1.5 * one, 3 * one]),
        eq.extras(moments, energy, v, sums),
    )


def solve_erm(problem: Problem, loss: Loss, ridge: Floats, distance: Floats) -> newton.Root:
    """Solve at points whose relative `distance` from a change of regime is given."""

    def system(x: Floats, rows: Indices) -> newton.Linearization:
        part = problem[rows]
        return linearize(problem.labels, loss, part.gamma, _decode(part, ridge[rows], x))

    start = _erm_guess(problem, loss, ridge)
    noise, first = allowed_noise(distance), problem.labels.first_unknown
    return newton.solve(system, start, noise, first, logarithms=(2, 3))


def erm_columns(problem: Problem, loss: Loss, ridge: Floats, root: newton.Root) -> Columns:
    """The results, from the root."""
    labels = problem.labels
    fit = _decode(problem, ridge, np.where(root.converged, root.x, 0))
    anchor = loss.anchor(labels.positive_share)
    beta = fit.beta + anchor / fit.sigma
    # A fitted score is negative where the left-out one is below V loss'(0).
    wrong_below = -loss.slope_at_zero * fit.step / fit.sigma
    losses = [loss.train_loss(side, fit.score(side, anchor)) for side in labels.sides]
    norm = fit.sigma * np.sqrt(np.abs(root.extras[3]))
    unbounded = (ridge == 0) & problem.spectrum.reaches_zero
    return {
        "converged": root.converged,
        "test_error": labels.share_below(0 * beta, beta, fit.v),
        "train_error": labels.share_below(wrong_below, beta, fit.v),
        "train_loss": np.sum(losses, axis=0),
        "norm": np.where(unbounded, np.inf, norm),
        "intercept": anchor + fit.sigma * (fit.beta - fit.v * labels.pivot),
        "m": fit.sigma * fit.v,
        "sigma": fit.sigma,
        "step": fit.step,
        "m0": root.extras[0],
    }


def _erm_guess(problem: Problem, loss: Loss, ridge: Floats) -> Floats:
    """The solution for a quadratic loss of typical curvature, on a share `most` of the samples.

    It turns into the first guess of the maximum margin as V grows.
    """
    labels, gamma, edge = problem.labels, problem.gamma, problem.boundary
    hard = np.array([edge.beta, edge.v, 0 * gamma, 0 * gamma])
    most = np.ones_like(gamma)
    if loss.one_sided:
        most, rows = edge.rank_over_n.copy(), np.flatnonzero(problem.separable)
        if rows.size:
            hard[:, rows] = first_guess(problem[rows])
            most[rows] = gamma[rows] * problem.spectrum[rows].sums(np.exp(hard[3, rows])).d1
    ridged = ridge > 0

    def excess(last: Floats, rows: Indices) -> tuple[Floats, Floats]:
        fit = _decode(problem[rows], ridge[rows], np.array([last] * 4))
        stiff, slope = loss.curvature * fit.step, fit.sums.d2 / fit.sums.d1
        value = np.log(most[rows] * stiff / (1 + stiff) / (gamma[rows] * fit.sums.d1))
        return value, slope / (1 + stiff) + 1 - slope

    start = np.log(np.where(ridged, ridge + problem.spectrum.mean * gamma, gamma))
    last = increasing_root(excess, start, lower=-500, upper=250, tolerance=1e-3)[0]
    _, _, _, step, sums = _decode(problem, ridge, np.array([last] * 4))
    taken = loss.curvature * step / (1 + loss.curvature * step)
    balance = 1 - labels.imbalance**2
    noise = np.sqrt(gamma * sums.d2)
    rms = gamma * sums.d1 / noise  # of r, by (b)
    sigma = loss.slope_at_zero / loss.curvature * taken * np.sqrt(balance) / rms
    unexplained = 1 - labels.signal**2 / balance
    v = labels.signal / np.sqrt(balance) / noise / (sums.penalty + np.sqrt(unexplained))
    beta = v * labels.pivot * (1 - unexplained)
    if loss.one_sided:
        hardness = taken**2
        v = np.where(np.abs(hard[1]) < np.inf, v * np.abs(hard[1] / (v + 1e-300)) ** hardness, v)
        sigma = sigma / (1 - hardness + hardness * np.clip(sigma * hard[2], 0.03, 30))
        sigma *= loss.typical_margin(step)
        hard_beta = (
            hard[0] + hard[2] * labels.imbalance - loss.anchor(labels.positive_share) / sigma
        )
        beta += hardness * (hard_beta - beta)
    return np.array([beta, v, np.log(step / sigma), last])
