"""A regularised loss at every point: which regime each is in, and its results there.

Most points have a root of the equations. The others have no unique minimiser, or an explicit one.
"""

import numpy as np

from mmtheory.classification.solve import sample_side
from mmtheory.classification.solve.fit import Fit
from mmtheory.classification.solve.null_classifier import null_results, null_threshold
from mmtheory.classification.solve.penalties import FeatureSide, NoPenalty, Ridge
from mmtheory.classification.solve.problem import Problem
from mmtheory.classification.solve.sample_side import Classifier
from mmtheory.laws.losses import NAMED_LOSSES, Loss
from mmtheory.numerics.arrays import Bools, Columns, Floats
from mmtheory.numerics.errors import NoTheoryError

_BALANCED = 1e-4  # |E Y| below which the imbalance of a sample, not of its law, may decide b
_LEAST_STIFFNESS = 1e-3  # below it, even a million samples leave b uncertain by a whole sigma
_ON_NULL_THRESHOLD = 1e-12  # the relative accuracy of that threshold
_VANISHING = 1e-50  # of the least eigenvalue: a ridge that is 0 to rounding, even beside the peak


class LossFit(Fit):
    """A fit that also reports on its training samples."""

    reports = (*Fit.reports, "train_error", "train_loss", "step", "m0")

    def describe(self, fit: Classifier, side: FeatureSide, x: Floats, energy: Floats) -> Columns:
        """The classifier, and how it does on the samples that it was fitted to."""
        samples = self.problem.samples
        return super().describe(fit, side, x, energy) | {
            "train_error": sample_side.train_error(samples, self.loss, fit),
            "train_loss": sample_side.train_loss(samples, self.loss, fit),
            "step": fit.step,
            "m0": self.problem.gamma * side.sums.d1,
        }


def erm(problem: Problem, loss: Loss, ridge: Floats) -> Columns:
    """The results of `LossFit` at every point, with "exists"."""
    # Without a ridge, the root ceases to exist where the loss can be least at every sample: at the
    # threshold if it never rises again, and otherwise where the rank reaches n.
    distance = problem.distance
    if not loss.shape.never_rises:
        distance = 1 - 1 / (problem.gamma * problem.ridgeless.d1)
    saturated = (ridge == 0) & (distance >= -problem.rounding)
    exists = ~saturated if loss.shape.never_rises else np.ones(ridge.size, dtype=bool)
    if loss.shape.least_from < loss.shape.least_until < np.inf and not ridge.all():
        raise NoTheoryError(
            "there is no theory at ridge=0 for a loss that is flat at its minimum and then rises; "
            "use a positive ridge"
        )

    samples, may_be_loose = (
        problem.samples,
        problem.samples.has_intercept and loss.shape.linear_at_zero,
    )
    if may_be_loose and samples.solves_intercept:
        exists &= ~_loose_if_balanced(problem, loss, ridge)
    beyond_null = 1 - null_threshold(problem, loss, exists & (distance < 0)) / problem.gamma
    null = exists & (beyond_null <= _ON_NULL_THRESHOLD)
    # A ridge smooths that singularity over at least its own relative size, but not the null one.
    nearest = np.minimum(abs(distance) + ridge / problem.spectrum.mean, abs(beyond_null))
    columns = _solve(problem, loss, ridge, exists & ~saturated & ~null, nearest)
    columns["converged"] &= beyond_null == beyond_null

    if null.any():
        _assign(columns, null, null_results(problem.at(np.flatnonzero(null)), loss))
    if (interpolates := exists & saturated).any():
        rows = np.flatnonzero(interpolates)
        _assign(columns, interpolates, _interpolator(problem.at(rows), loss, distance[rows]))
    if may_be_loose and not samples.solves_intercept:
        exists &= ~((ridge > 0) & _is_loose(columns))
        _assign(columns, ~exists, dict.fromkeys(LossFit.reports, np.nan))
    columns["norm"][
        exists & (ridge == 0) & (distance < 0) & ~null & problem.spectrum.reaches_zero
    ] = np.inf
    return columns | {"exists": exists}


def _solve(problem: Problem, loss: Loss, ridge: Floats, wanted: Bools, distance: Floats) -> Columns:
    columns = LossFit.of(problem, loss, Ridge(ridge), distance).solve(wanted & (ridge > 0))
    if (unpenalised := wanted & (ridge == 0)).any():
        LossFit.of(problem, loss, NoPenalty(), distance).solve(unpenalised, columns)
    return columns


def _assign(columns: Columns, where: Bools, values: dict[str, Floats] | dict[str, float]) -> None:
    for name, value in values.items():
        columns[name][where] = value


def _interpolator(problem: Problem, loss: Loss, distance: Floats) -> Columns:
    """The classifier of least norm that puts every margin at the loss's minimum.

    It is that multiple of the least-squares one, which is the limit of a vanishing ridge.
    """
    at_peak, summary = distance < problem.rounding, problem.samples.summary
    ridge = np.full(distance.size, _VANISHING * problem.spectrum.span[0])
    columns = _solve(problem, NAMED_LOSSES["square"], ridge, ~at_peak, distance)
    # Where the rank is exactly n, the noise is infinite and the signal is that of abundant data.
    m = summary.signal / (summary.variance + problem.ridgeless.odds)
    peak = {"m": m, "intercept": summary.imbalance - m * summary.mean, "test_error": 0.5}
    for name, value in (peak | {"norm": np.inf, "sigma": np.inf}).items():
        columns[name] = np.where(at_peak, value, columns[name])
    margin, zero = loss.shape.least_from, np.zeros(distance.size)
    scaled = {name: margin * columns[name] for name in ("m", "sigma", "intercept", "norm")}
    return columns | scaled | {"train_error": zero, "train_loss": loss.value(margin + zero)}


def _loose_if_balanced(problem: Problem, loss: Loss, ridge: Floats) -> Bools:
    """`_is_loose` for labels that are balanced but not symmetric, judged at intercept 0."""
    loose: Bools = (ridge > 0) & (abs(problem.samples.summary.imbalance) < _BALANCED)
    if (rows := np.flatnonzero(loose)).size:
        some = problem.at(rows)
        held = Problem.locate(some.samples.holding(0.0), some.spectrum, some.gamma, some.shape)
        loose[rows] = _is_loose(_solve(held, loss, ridge[rows], loose[rows], held.distance))
    return loose


def _is_loose(columns: Columns) -> Bools:
    """Whether so few samples sit where the loss bends that nothing holds the intercept."""
    cap = columns["step"] / columns["sigma"]
    loose: Bools = columns["m0"] < _LEAST_STIFFNESS * np.minimum(cap, 1)
    return loose
