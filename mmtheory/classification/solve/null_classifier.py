"""Where a loss with a kink, such as the hinge, is minimised by ignoring the features.

If the best constant score puts one class on a kink, each of its samples may pull with any force
between the slopes on the two sides. With few enough features, those forces can cancel the other
class's pull in every direction, and then theta = 0 at any ridge.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from mmtheory.classification.solve.fit import Fit
from mmtheory.classification.solve.penalties import (
    CONSTANT_SUMS,
    FeatureSide,
    FeatureSlopes,
    Penalty,
)
from mmtheory.classification.solve.problem import Problem
from mmtheory.classification.spectra import FeatureSpectrum
from mmtheory.laws.losses import Loss
from mmtheory.laws.losses.hinges import shortfall
from mmtheory.numerics.arrays import Bools, Columns, Floats, Indices
from mmtheory.numerics.bracket import increasing_root
from mmtheory.numerics.newton import Root

_TINY_STEP = 1e-30  # sigma is then about as small, and the equations are at their limit to rounding
_LEAST_SLACK = 1e-6  # with less, the threshold is below 1e-12, which is beyond the hinge's range
_LEAST_ODDS = 1e-16  # features that lose none of the signal are the limit of these, to rounding


def null_threshold(problem: Problem, loss: Loss, wanted: Bools) -> Floats:
    """The p/n up to which theta = 0 at the `wanted` points; 0 if never, and NaN on failure."""
    threshold = 0 * problem.gamma
    if not (problem.samples.solves_intercept and len(loss.kinks) and wanted.any()):
        return threshold
    anchor = loss.best_constant(*problem.samples.summary[:2]) + threshold
    for label in (1, -1):
        rows = np.flatnonzero(wanted & np.isin(label * anchor, loss.kinks) & (anchor != 0))
        if rows.size:
            # Like the separability threshold, it feels the features' rank and odds alone.
            keys = np.broadcast_arrays(problem.samples.which, problem.ridgeless.odds, anchor)
            _, first, which = np.unique(
                np.column_stack(keys)[rows], axis=0, return_index=True, return_inverse=True
            )
            distinct = _critical_rank(problem.at(rows[first]), loss, label, anchor[rows[first]])
            threshold[rows] = distinct[which.ravel()]
    critical: Floats = threshold / problem.ridgeless.d1
    return critical


def null_results(problem: Problem, loss: Loss) -> Columns:
    """The results of the best constant classifier."""
    plus, minus = np.atleast_1d(*problem.samples.summary[:2])
    intercept = loss.best_constant(plus, minus)
    error, zero = np.where(intercept > 0, minus, plus), np.zeros(1)
    return {
        "intercept": intercept,
        "test_error": error,
        "train_error": error,
        "train_loss": plus * loss.value(intercept) + minus * loss.value(-intercept),
        **dict.fromkeys(("norm", "m", "sigma"), zero),
    }


def _critical_rank(problem: Problem, loss: Loss, label: int, anchor: Floats) -> Floats:
    """The rank over n at which theta leaves 0, if the class `label` sits on a kink."""
    on_kink, other = problem.samples.classes[::label]
    kink = label * anchor
    most, least = (-loss.slope(np.nextafter(kink, side)) for side in (-np.inf, np.inf))
    pull = -loss.slope(-kink)  # of each sample of the other class
    if np.allclose(most, least):  # only the second derivative jumps
        return 0 * anchor
    # For the forces to balance, this mass of the class pulls its most and the rest its least.
    mass = (pull * other.moments[0] - least * on_kink.moments[0]) / (most - least)
    steady = (pull * other.moments[1] + least * on_kink.moments[1]) / (most - least)
    has_root = _slack(problem, on_kink, mass, steady) > _LEAST_SLACK

    # With v = 0 and a cap of 1, (e) gives about this beta; the rank starts at that mass.
    beta = -label * (ndtri(mass / on_kink.moments[0]) + 0.5)
    log_sigma = np.log(_TINY_STEP * (most - least))
    start = np.array([beta, 0 * beta, log_sigma, -np.log(mass)])
    unit = problem.at_gamma(1 / problem.ridgeless.d1 + 0 * anchor)
    task = _NullFit.of(unit, loss, _VanishingStep(), distance=np.full(anchor.size, 1e-2))
    columns = task.with_attributes(first_guess=start.T).solve(has_root)
    found = np.where(columns["converged"], columns["rank_over_n"], np.nan)
    return np.where(has_root, found, 0)


def _slack(problem: Problem, on_kink: Any, mass: Floats, steady: Floats) -> Floats:
    """Positive if theta = 0 is optimal for infinite data.

    Along the best direction of the features, the samples that pull their most can be the `mass`
    with the lowest scores. They must be able to outweigh the `steady` pull of all the others.
    """
    odds = problem.ridgeless.odds + _LEAST_ODDS + 0 * mass
    v = np.copysign(1 / np.sqrt(odds), problem.samples.summary.correlation)
    unit = np.hypot(1, v)

    def excess(cut: Floats, rows: Indices) -> tuple[Floats, Floats]:
        r, in_shift, _ = shortfall(on_kink.at(rows), cut * unit[rows], v[rows])
        return r.m0 / mass[rows] - 1, -in_shift.m0 * unit[rows] / mass[rows]

    # The slack is stationary in the cut, so half the digits will do.
    cut = unit * increasing_root(excess, np.zeros(v.size), tolerance=1e-4)[0]
    slack: Floats = ((shortfall(on_kink, cut, v)[0].mean - v * steady) / mass - cut) / unit
    return slack


@dataclass(frozen=True, eq=False)
class _VanishingStep(Penalty):
    """As theta leaves 0, sigma, V and lambda vanish together, and the unknown is the rank instead.

    The shrinkage is -log(rank / n). The problem has rank / n = 1, and d1 and d2 are diluted.
    """

    def feature_side(
        self, spectrum: FeatureSpectrum, gamma: Floats, signal: Floats, shrinkage: Floats
    ) -> tuple[FeatureSide, FeatureSlopes, FeatureSlopes]:
        sums = spectrum.sums(0 * shrinkage)
        rank = sums.d1 * np.exp(-shrinkage)
        side = FeatureSide(signal, sums._replace(d1=rank, d2=rank), _TINY_STEP + 0 * rank)
        return (
            side,
            FeatureSlopes(v=1.0),
            FeatureSlopes(sums=CONSTANT_SUMS._replace(d1=-rank, d2=-rank)),
        )

    def first_shrinkage(self, lam: Floats, gamma: Floats, curvature: Any) -> Floats:
        return 0 * gamma


class _NullFit(Fit):
    first_guess: Floats

    per_point = (*Fit.per_point, "first_guess")
    reports = ("rank_over_n",)

    def start(self) -> Floats:
        return self.first_guess.T

    def results(self, root: Root) -> Columns:
        return {"rank_over_n": np.exp(-root.x[3])}
