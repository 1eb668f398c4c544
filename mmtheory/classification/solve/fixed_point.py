"""System (212) at a given margin kappa, and the surrogate loss (40).

The surrogate is the least mean of (kappa - margin)_+^2 at norm 1 or less. Where the norm is 1, its
minimiser solves (e), (a), (b) and (c) with the residual of a hard margin kappa. Below the threshold
a small kappa needs less norm than that, and the minimiser is the squared hinge's, with no penalty.
"""

import numpy as np

from mmtheory.classification.solve import equations
from mmtheory.classification.solve.equations import Moments, State
from mmtheory.classification.solve.fit import Fit
from mmtheory.classification.solve.jacobian import Jacobian
from mmtheory.classification.solve.margin import multiplier
from mmtheory.classification.solve.penalties import Ridge
from mmtheory.classification.solve.problem import Problem
from mmtheory.classification.solve.regimes import erm
from mmtheory.classification.spectra import Sums
from mmtheory.laws.losses import NAMED_LOSSES, HardMargin, Loss
from mmtheory.numerics import newton
from mmtheory.numerics.arrays import Columns, Floats
from mmtheory.numerics.newton import Linearization, Root
from mmtheory.numerics.precision import epsilon, like
from mmtheory.numerics.special import exp, log, sqrt

_SQUARED_HINGE = NAMED_LOSSES["squared_hinge"]
_EXCHANGED = [0, 1, 3, 2]  # (b) decides lambda here, and (c) sigma; it is its own inverse
_RESOLVED = 1e-12  # a distance from the threshold at which doubles still find the maximum margin

# Continuation lengthens its stride after a success, shortens it after a failure, and gives up at:
_LONGER, _SHORTER, _SHORTEST = 1.5, 0.25, 1e-4


def fixed_point(problem: Problem, kappa: Floats) -> Columns:
    """The results at every point. Below the threshold, only the surrogate loss exists."""
    separable, zero = problem.separable, like(kappa, np.zeros(kappa.size))
    least_kappa, unconstrained, converged = zero.copy(), zero.copy(), np.ones(kappa.size, bool)
    if (rows := np.flatnonzero(problem.distance < -problem.rounding)).size:
        ridgeless = erm(problem.at(rows), _SQUARED_HINGE, zero[rows])
        least_kappa[rows], converged[rows] = 1 / ridgeless["norm"], ridgeless["converged"]
        unconstrained[rows] = kappa[rows] ** 2 * ridgeless["train_loss"]
    # Just past that kappa, the constraint adds only the square of the excess to the loss.
    constrained = separable | (kappa > least_kappa * (1 + epsilon(kappa) ** 0.5))

    excess = 1 - least_kappa / np.where(kappa > 0, kappa, 1)
    distance = np.where(least_kappa > 0, np.minimum(excess, -problem.distance), problem.distance)
    task = _FixedPoint.of(problem, HardMargin(kappa), Ridge(), distance)
    columns = task.with_attributes(least_kappa=least_kappa).solve(constrained)
    surrogate_loss = np.where(constrained, columns["surrogate_loss"], unconstrained)
    for name in _FixedPoint.reports:
        columns[name][~separable] = like(kappa, np.nan)
    columns["converged"] &= converged
    return columns | {"separable": separable, "surrogate_loss": surrogate_loss}


class _FixedPoint(Fit):
    """(d) gives way to (c) at norm 1. The unknowns are beta, v, log lambda and log sigma."""

    loss: HardMargin
    least_kappa: Floats  # at which the norm reaches 1; 0 above the threshold

    per_point = (*Fit.per_point, "least_kappa")
    reports = ("m", "sigma", "intercept", "s", "infeasibility", "surrogate_loss")

    def m0(self, r: Moments, sums: Sums) -> Floats:
        m0: Floats = r.m0
        return m0

    def linearize(self, x: Floats) -> Linearization:
        x = x[_EXCHANGED]
        state, changes = self.state(x)
        system = self.linearize_state(x, state, changes)
        jacobian = Jacobian(state, self.problem.gamma)
        squared_norm = equations.squared_norm(jacobian.energy, state.v, state.sums)
        slopes = [
            jacobian.squared_norm(change, log_energy) / (2 * squared_norm)
            for change, log_energy in zip(changes, system.output_slopes, strict=True)
        ]
        slopes[2] += 1
        columns = [(*old[:3], new) for old, new in zip(system.jacobian, slopes, strict=True)]
        by_unknown = {
            name: [values[k] for k in _EXCHANGED]
            for name, values in (
                ("jacobian", columns),
                ("scales", system.scales),
                ("strides", system.strides),
                ("roundings", system.roundings),
                ("output_slopes", system.output_slopes),
            )
        }
        log_norm = x[2] + log(squared_norm) / 2  # (c)
        return system._replace(residuals=(*system.residuals[:3], log_norm), **by_unknown)

    def results(self, root: Root) -> Columns:
        x = np.where(root.converged, root.x[_EXCHANGED], 0)
        fit, gamma, kappa = self.decode(x)[0], self.problem.gamma, self.loss.margin
        state: State = self.state(x)[0]
        s = multiplier(exp(x[3]), fit.sigma, equations.energy(state, gamma))
        infeasibility = kappa * state.r.mean / sqrt(gamma * state.r.m2) - s  # T of (213)
        return {
            "m": fit.sigma * fit.v,
            "sigma": fit.sigma,
            "intercept": fit.intercept(self.problem.samples),
            "s": s,
            "infeasibility": infeasibility,
            "surrogate_loss": gamma * np.maximum(infeasibility, 0 * kappa) ** 2,
        }

    def start(self) -> Floats:
        """Follow the fixed point in kappa from a classifier that is one.

        For a given lambda, (a) can have several roots, which misleads a search from far away.
        """
        size = np.size(self.problem.gamma)
        x, origin = np.empty((4, size)), np.empty(size)
        separable = np.atleast_1d(self.problem.distance > _RESOLVED)
        for loss, where in ((HardMargin(), separable), (_SQUARED_HINGE, ~separable)):
            if (rows := np.flatnonzero(where)).size:
                x[:, rows], origin[rows] = _at_its_own_kappa(self.problem.at(rows), loss)

        # Lambda is about proportional to kappa less this end, so the path is straight in its log.
        end = np.where(separable, -origin, self.least_kappa - _RESOLVED * origin)
        kappa = np.broadcast_to(self.loss.margin, size)
        length = np.log((kappa - end) / (origin - end))
        progress, stride = np.zeros(size), 1 / np.maximum(np.abs(length), 1)
        while (rows := np.flatnonzero((progress < 1) & (stride > _SHORTEST))).size:
            trial = np.minimum(progress[rows] + stride[rows], 1)
            on_path = end[rows] + (origin - end)[rows] * np.exp(trial * length[rows])
            root = newton.solve(self.at(rows)._at_kappa(np.maximum(on_path, 0)), x[:, rows])
            moved = rows[root.converged]
            x[:, moved], progress[moved] = root.x[:, root.converged], trial[root.converged]
            stride[rows] *= np.where(root.converged, _LONGER, _SHORTER)
        return x.reshape(4, *np.shape(self.problem.gamma))

    def _at_kappa(self, kappa: Floats) -> "_FixedPoint":
        other = self.of(self.problem, HardMargin(kappa), self.penalty, self.distance)
        return other.with_attributes(least_kappa=self.least_kappa)


def _at_its_own_kappa(problem: Problem, loss: Loss) -> tuple[Floats, Floats]:
    """A fit of margin 1, divided by its norm, is the fixed point at kappa = 1 / norm."""
    fit = Fit.of(problem, loss, Ridge(problem.spectrum.mean))
    start = fit.start()
    root = newton.solve(fit, start.reshape(4, -1))
    log_norm = np.log(fit.results(root)["norm"])
    beta, v, log_sigma, log_lam = root.x
    return np.array([beta, v, log_lam, log_sigma - log_norm]), np.exp(-log_norm)
