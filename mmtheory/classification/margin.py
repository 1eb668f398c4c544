"""The maximum margin, and system (212) at any kappa, in the unknowns (beta, v, u, log lambda)."""

import numpy as np

from mmtheory.classification import equations as eq
from mmtheory.classification.problem import Columns, Problem, allowed_noise
from mmtheory.classification.spectra import Sums
from mmtheory.numerics import newton
from mmtheory.numerics.arrays import Floats, Indices
from mmtheory.numerics.special import exp, sqrt


def solve_max_margin(problem: Problem, start: Floats) -> newton.Root:
    """Solve (e), (a), (b), (d) for (beta, v, u, log lambda)."""

    def system(x: Floats, rows: Indices) -> newton.Linearization:
        beta, v, u, log_lam = x
        gamma, sums = problem.gamma[rows], problem.spectrum[rows].sums(exp(log_lam))
        moments, m0 = eq.margin_moments(problem.labels, beta, v, u), eq.spectral_m0(gamma, sums)
        energy = eq.dual_energy(moments, m0, gamma)
        equations = eq.stationarity(moments, m0, energy, v, sums)
        scale, stride = _scales(x, moments, m0, sums)
        return newton.Linearization(equations, scale, stride, eq.extras(moments, energy, v, sums))

    noise, first = allowed_noise(problem.distance), problem.labels.first_unknown
    return newton.solve(system, start, noise, first, logarithms=(3,), takes_scalars=True)


_U_LAST = [0, 1, 3, 2]


def solve_fixed_point(problem: Problem, kappa: Floats, start: Floats) -> newton.Root:
    """Solve (e), (a), (b) and kappa = u sigma, with unknowns and extras as for the maximum margin.

    Here (b) decides lambda and the last equation u, so the solver sees those two exchanged.
    """

    def system(exchanged: Floats, rows: Indices) -> newton.Linearization:
        beta, v, u, log_lam = x = exchanged[_U_LAST]
        sums = problem.spectrum[rows].sums(exp(log_lam))
        moments = eq.margin_moments(problem.labels, beta, v, u)
        energy = eq.dual_energy(moments, moments.m0, problem.gamma[rows])
        norm = eq.squared_norm(energy, v, sums)
        wanted_u = kappa[rows] * sqrt(norm[eq.VALUE])
        closing = norm * (-wanted_u / (2 * norm[eq.VALUE]))
        closing[eq.VALUE] = u - wanted_u
        closing[eq.THIRD] += 1
        scale, stride = _scales(x, moments, moments.m0, sums)
        scale[2] = stride[2]  # u is not reported, and is 0 at kappa = 0
        equations = [
            *eq.alignment(moments, moments.m0, v, sums.penalty, eq.penalty_slope(sums)),
            -eq.logarithm(eq.noise_variance(energy, v, sums)),
            closing / scale[2],
        ]
        return newton.Linearization(
            np.array(equations)[:, [eq.VALUE, eq.BETA, eq.V, eq.LOG_LAMBDA, eq.THIRD]],
            scale[_U_LAST],
            stride[_U_LAST],
            eq.extras(moments, energy, v, sums),
        )

    noise, first = allowed_noise(problem.distance), problem.labels.first_unknown
    root = newton.solve(system, start[_U_LAST], noise, first, logarithms=(2,), takes_scalars=True)
    return root._replace(x=root.x[_U_LAST])


def follow_to_fixed_point(problem: Problem, kappa: Floats, best: newton.Root) -> newton.Root:
    """Solve at `kappa` by following the fixed point there from the maximum margin, `best`.

    For a given lambda, (a) can have several roots, which misleads a search from far away.
    """
    best_kappa = best.x[2] / np.sqrt(np.abs(best.extras[3]))
    origin, goal = np.arcsinh(1), np.arcsinh(kappa / best_kappa)
    root = newton.Root(best.x.copy(), best.extras.copy(), best.converged.copy())
    progress, stride = np.zeros(kappa.size), 1 / np.maximum(np.abs(goal - origin), 1)
    while (rows := np.flatnonzero((progress < 1) & root.converged)).size:
        trial = np.minimum(progress[rows] + stride[rows], 1)
        between = best_kappa[rows] * np.sinh(origin + trial * (goal[rows] - origin))
        here = np.where(trial < 1, between, kappa[rows])
        x, extras, solved = solve_fixed_point(problem[rows], here, root.x[:, rows])
        moved = rows[solved]
        root.x[:, moved], root.extras[:, moved] = x[:, solved], extras[:, solved]
        progress[moved] = trial[solved]
        stride[rows] *= np.where(solved, 1.5, 0.25)
        root.converged[rows] = stride[rows] > 1e-4
    return root


def _scales(x: Floats, moments: eq.Moments, m0: Floats, sums: Sums) -> tuple[Floats, Floats]:
    beta, v, u = abs(x[0]), x[1], abs(x[2])
    v, one = eq.v_scale(v, moments, m0[eq.VALUE], sums.s1), 1 + 0 * u
    return np.array([1 + beta + u, v, u, one]), np.array(
        [1 + (beta + abs(x[1]) + moments.mean) / 2, v / 2, 1 + u / 2, 2 * one]
    )


def max_margin_columns(problem: Problem, root: newton.Root) -> Columns:
    """The maximum margin's results, from its root."""
    _, v, u, _ = root.x
    columns = _shared_columns(problem, root)
    # A failed point may hold anything, and the quadrature should not see it.
    scores = (np.where(root.converged, unknown, 0) for unknown in (_whole_beta(problem, root), v))
    return columns | {
        "margin": u * columns["sigma"],
        "test_error": problem.labels.share_below(0 * u, *scores),
        "support_fraction": np.minimum(root.extras[0], 1),
    }


def fixed_point_columns(problem: Problem, kappa: Floats, root: newton.Root) -> Columns:
    """The results of system (212), from its root; T is (213)."""
    _, m2, mean, _ = root.extras
    columns = _shared_columns(problem, root)
    infeasibility = kappa * mean / sqrt(problem.gamma * m2) - columns["s"]
    surrogate_loss = problem.gamma * np.maximum(infeasibility, 0 * kappa) ** 2
    return columns | {"infeasibility": infeasibility, "surrogate_loss": surrogate_loss}


def _whole_beta(problem: Problem, root: newton.Root) -> Floats:
    beta: Floats = root.x[0] + root.x[2] * problem.labels.imbalance
    return beta


def _shared_columns(problem: Problem, root: newton.Root) -> Columns:
    (_, v, _, log_lam), (m0, m2, _, norm) = root.x, root.extras
    sigma = 1 / sqrt(norm)
    return {
        "converged": root.converged,
        "sigma": sigma,
        "m": sigma * v,
        "s": exp(log_lam) * m0 / (sigma * sqrt(problem.gamma * m2)),
        "intercept": sigma * (_whole_beta(problem, root) - v * problem.labels.pivot),
    }
