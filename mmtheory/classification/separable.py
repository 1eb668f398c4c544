"""The maximum margin, or with a kappa the fixed point, at every point of a problem."""

from dataclasses import replace

import numpy as np

from mmtheory.classification import margin, starts
from mmtheory.classification.problem import Columns, Problem
from mmtheory.classification.spectra import Spectrum
from mmtheory.classification.threshold import Boundary
from mmtheory.laws.labels import Labels
from mmtheory.numerics.arrays import Floats, Indices
from mmtheory.numerics.special import extend, log

_UNKNOWNS = ("beta", "v", "u", "log_lambda")
_SHARED = dict.fromkeys(("sigma", "m", "s", "intercept"), np.nan)
_MARGIN = {"margin": 0.0, "test_error": np.nan, "support_fraction": np.nan}
_FIXED_POINT = dict.fromkeys(("infeasibility", "surrogate_loss"), np.nan)
_TOO_NEAR = 1e-9  # a distance from the threshold that doubles know to only a few digits


def solve_separable(
    problem: Problem, kappa: Floats | None = None, start: Floats | None = None, keep: bool = False
) -> Columns:
    """The results at every point; with `keep`, the unknowns too."""
    guess = starts.starter(problem) if start is None else None

    def task(chunk: Problem, rows: Indices) -> Columns:
        x = guess(chunk) if guess else np.asarray(start)[:, rows]
        if kappa is None:
            root = margin.solve_max_margin(chunk, x)
            columns = margin.max_margin_columns(chunk, root)
        else:
            if guess:
                root = margin.follow_to_fixed_point(
                    chunk, kappa[rows], margin.solve_max_margin(chunk, x)
                )
            else:
                root = margin.solve_fixed_point(chunk, kappa[rows], x)
            columns = margin.fixed_point_columns(chunk, kappa[rows], root)
        return columns | dict(zip(_UNKNOWNS, root.x, strict=True)) if keep else columns

    elsewhere = _SHARED | (_MARGIN if kappa is None else _FIXED_POINT)
    if keep:
        elsewhere |= dict.fromkeys(_UNKNOWNS, np.nan)
    separable = problem.separable
    return problem.fill(separable, task, elsewhere) | {"separable": separable}


class Refinement:
    """Solves a problem again at rising precisions, each time from the last answer."""

    def __init__(self, problem: Problem, kappa: Floats | None) -> None:
        self.near = np.flatnonzero(np.abs(problem.distance) < _TOO_NEAR)
        self.vanishing = self.near if kappa is None else self.near[kappa[self.near] == 0]
        gamma = problem.gamma.copy()
        gamma[self.near] = problem.boundary.p_over_n[self.near] * (1 + _TOO_NEAR)
        self.problem = replace(problem, gamma=gamma)
        self._solve(kappa, None)

    def _solve(self, kappa: Floats | None, start: Floats | None) -> Columns:
        columns = solve_separable(self.problem, kappa, start, keep=True)
        self.unknowns = np.array([columns.pop(name) for name in _UNKNOWNS])
        return columns

    def solve(
        self, labels: Labels, spectrum: Spectrum, gamma: Floats, kappa: Floats | None
    ) -> Columns:
        """The results, for arguments in the working precision."""
        last, sums = self.problem, spectrum.sums(0 * gamma)
        known = Boundary(*map(extend, last.boundary))
        edge = known._replace(rank=sums.d1, penalty=sums.penalty, t1=sums.t1)
        self.problem = Problem(labels, spectrum, gamma, edge)
        self.problem.refine_boundary(self.near)
        start = extend(self.unknowns)
        start[1] *= (1 + last.boundary.penalty) / (1 + sums.penalty)  # a vanishing mu1 shrinks
        # Next to the threshold, u and lambda are proportional to the distance from it.
        rows = self.vanishing[self.problem.separable[self.vanishing]]
        shrink = self.problem.distance[rows] / last.distance[rows]
        start[2, rows] *= shrink
        start[3, rows] += log(shrink)
        return self._solve(kappa, start)
