"""The one system that every classifier solves: a score law, a loss, a spectrum and a penalty.

The unknowns are beta, the penalty's *signal*, log sigma and the penalty's *shrinkage*. For the
ridge, those two are v and log lambda.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from mmtheory.classification.solve import equations, sample_side, starts
from mmtheory.classification.solve.equations import Moments, State
from mmtheory.classification.solve.jacobian import Jacobian
from mmtheory.classification.solve.penalties import (
    CONSTANT_SUMS,
    FeatureSide,
    FeatureSlopes,
    Penalty,
)
from mmtheory.classification.solve.problem import NEAR, Problem
from mmtheory.classification.solve.sample_side import Classifier
from mmtheory.classification.spectra import Sums
from mmtheory.laws.losses import Loss
from mmtheory.numerics.arrays import Bools, Columns, Floats
from mmtheory.numerics.newton import Linearization, Root
from mmtheory.numerics.precision import epsilon
from mmtheory.numerics.special import exp, log
from mmtheory.numerics.sweep import Task, sweep

# The roundings that a root may lose: anywhere, and over its relative distance from a singularity.
# The first is 4e-11, inside the promise of ten digits. The second is the error of that distance.
_NOISE, _NOISE_AT_UNIT_DISTANCE = 2e5, 50

_PROMISED = 1e-10  # the relative accuracy of every result
_LEAST_NODE = 1e-3  # no quadrature node is nearer to a jump than this, in units of 1/v

# Where a loss is linear at every sample, (e) is flat in beta. This slope, relative to E r, keeps
# rounding from steering the intercept there. It moves no root.
_LEAST_SLOPE = 1e-10


@dataclass(frozen=True, eq=False)
class Fit(Task):
    """The minimiser of a loss plus a penalty, at points where the equations have a root."""

    problem: Problem
    loss: Loss
    penalty: Penalty
    anchor: Any  # see `Classifier`
    distance: Floats  # relative, from the nearest point at which the root ceases to exist

    per_point: ClassVar[tuple[str, ...]] = ("problem", "loss", "penalty", "anchor", "distance")
    reports: ClassVar[tuple[str, ...]] = ("test_error", "m", "sigma", "intercept", "norm")
    logarithms = (2, 3)

    @classmethod
    def of(
        cls, problem: Problem, loss: Loss, penalty: Penalty, distance: Floats | None = None
    ) -> Self:
        """The system at every point. By default the only singularity is the threshold."""
        if not loss.same_for_both_classes:
            problem = problem.with_attributes(samples=problem.samples.by_class())
        samples, anchor = problem.samples, problem.samples.held_intercept
        if samples.solves_intercept:
            anchor = loss.best_constant(*samples.summary[:2])
        return cls(
            problem, loss, penalty, anchor, problem.distance if distance is None else distance
        )

    def solve(self, wanted: Bools, columns: Columns | None = None) -> Columns:
        """The results at the `wanted` points and NaN elsewhere, or written into `columns`."""
        shape, near = self.problem.shape, abs(self.distance) < NEAR
        far = wanted & ~near
        quick = self.problem.samples.for_batch(self.loss.cost * np.count_nonzero(far))
        task = self.with_attributes(problem=self.problem.with_attributes(samples=quick))
        columns = sweep(task, far.reshape(shape), columns)
        if near.any():
            sweep(self, (wanted & near).reshape(shape), columns)
        columns["converged"] &= self.problem.located
        return columns

    def state(self, x: Floats) -> tuple[State, list[State]]:
        """Everything that enters the equations at `x`, and its change in each of the unknowns."""
        classifier, side, in_signal, in_shrinkage = self.decode(x)
        r, slopes = sample_side.moments(self.problem.samples, self.loss, classifier)
        # m0 underflows where the loss is linear at every sample. Results feel it only in proportion
        # to its size, so this floor keeps lambda finite and changes nothing else.
        floor = epsilon(r.m0) ** 1.5 * self.problem.gamma / (1 + self.problem.gamma)
        r = Moments(r.balance, r.m1, r.m2, r.m0 + floor, r.mean)

        def through(features: FeatureSlopes) -> State:
            v, sums, log_step = features
            moved = Moments(*map(lambda a, b: a * v + b * log_step, slopes.v, slopes.log_step))
            return State(v, moved, sums, self.m0(moved, sums))

        def directly(moved: Moments) -> State:
            return State(0.0, moved, CONSTANT_SUMS, self.m0(moved, CONSTANT_SUMS))

        changes = [
            directly(slopes.beta),
            through(in_signal),
            directly(slopes.log_sigma),
            through(in_shrinkage),
        ]
        return State(side.v, r, side.sums, self.m0(r, side.sums)), changes

    def m0(self, r: Moments, sums: Sums) -> Any:
        """The side of (d) that stands for m0 in (a) and (b).

        With gamma d1, (e) and (a) are the gradient of a convex function, and so have one root.
        """
        return self.problem.gamma * sums.d1

    def linearize(self, x: Floats) -> Linearization:
        """(e), (a), (b) and (d). The output is the log energy, from which (c) gives the norm."""
        return self.linearize_state(x, *self.state(x))

    def linearize_state(self, x: Floats, state: State, changes: list[State]) -> Linearization:
        """`linearize`, given `state`."""
        jacobian = Jacobian(state, self.problem.gamma)
        log_energies = [jacobian.log_energy(change) for change in changes]
        columns: list[Sequence[Any]] = list(map(jacobian.residuals, changes, log_energies))
        mean, sums = abs(state.r.mean), state.sums
        columns[0] = (columns[0][0] + _LEAST_SLOPE * mean, *columns[0][1:])

        signal = starts.v_size(state) / changes[1].v
        beta, one = 1 + abs(x[0]) + abs(state.v), 1 + 0 * mean
        # Once lambda is far above every eigenvalue, nothing but d1 feels it.
        indifference = 1 + 1 / (sums.d2 / sums.d1 + sums.s1 * (1 + sums.spread))
        return Linearization(
            residuals=equations.residuals(state, self.problem.gamma),
            jacobian=columns,
            sizes=(mean, mean, one, one),
            scales=(one, signal, one, one),
            strides=((beta + mean) / 2, signal / 2, one, 2 + log(indifference)),
            roundings=(beta + exp(-x[2]), signal, one, indifference),
            output=log(jacobian.energy),
            output_slopes=log_energies,
        )

    def decode(self, x: Floats) -> tuple[Classifier, FeatureSide, FeatureSlopes, FeatureSlopes]:
        """What the unknowns stand for, and the feature side's slopes in the penalty's two."""
        beta, signal, log_sigma, shrinkage = x
        problem = self.problem
        side, in_signal, in_shrinkage = self.penalty.feature_side(
            problem.spectrum, problem.gamma, signal, shrinkage
        )
        classifier = Classifier(self.anchor, beta, side.v, exp(log_sigma), side.step)
        return classifier, side, in_signal, in_shrinkage

    def results(self, root: Root) -> Columns:
        """Those of `describe`."""
        # A failed point may hold anything, and the quadrature should not see it.
        x = root.x if np.all(root.converged) else np.where(root.converged, root.x, 0)
        classifier, side, _, _ = self.decode(x)
        return self.describe(classifier, side, x, energy=exp(root.output))

    def describe(self, fit: Classifier, side: FeatureSide, x: Floats, energy: Floats) -> Columns:
        """The law of a fresh sample's score, m G + sigma Z + intercept, and the norm of theta."""
        samples = self.problem.samples
        return {
            "test_error": sample_side.test_error(samples, fit),
            "m": fit.sigma * fit.v,
            "sigma": fit.sigma,
            "intercept": fit.intercept(samples),
            "norm": fit.sigma * self.penalty.norm(energy, side),
        }

    def start(self) -> Floats:
        """The solution for a simpler loss and a simpler law, which has a closed form."""
        return starts.for_fit(self.problem, self.loss, self.penalty, self.anchor)

    def accepts(self, root: Root) -> Bools:
        """Refuse a classifier so steep that it feels the rounding in a part."""
        accurate, v, samples = root.converged, root.x[1], self.problem.samples
        if self.problem.spectrum.cancels:  # (a) and (b) multiply the odds and the spread by v^2
            accurate = accurate & (v**2 * epsilon(v) < _PROMISED)
        if samples.law.rounds_the_origin:
            accurate = accurate & (abs(v * samples.summary.pivot) * epsilon(v) < _LEAST_NODE)
        return accurate

    def noise(self) -> Floats:
        """The roundings that the root may lose."""
        nearness = 1 / (abs(self.distance) + epsilon(self.distance))
        roundings: Floats = _NOISE + _NOISE_AT_UNIT_DISTANCE * nearness
        return roundings

    @property
    def held(self) -> int:
        """1 if the intercept is held, so that beta stays 0 and (e) is left out."""
        return 0 if self.problem.samples.solves_intercept else 1

    @property
    def precision(self) -> Floats:
        """The ratios."""
        return self.problem.gamma

    @property
    def cost(self) -> float:
        """That of the loss, on the samples' rules."""
        return self.loss.cost * self.problem.samples.cost
