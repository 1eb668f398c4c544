"""A batch of points to solve, and how it is cut into chunks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mmtheory.classification.spectra import Spectrum
from mmtheory.classification.threshold import Boundary, boundary, rough_boundary
from mmtheory.laws.labels import Labels
from mmtheory.numerics.arrays import Bools, Floats, Indices
from mmtheory.numerics.parallel import fair_chunks, run_all
from mmtheory.numerics.special import epsilon

Columns: TypeAlias = dict[str, NDArray[Any]]

_CHUNK = 16_384
_NEAR = 1e-3  # closer to the threshold, a compressed rule's 1e-14 would cost the tenth digit


@dataclass(frozen=True, eq=False)
class Problem:
    """The labels, and at each point a spectrum, gamma = p/n and the threshold."""

    labels: Labels
    spectrum: Spectrum
    gamma: Floats
    boundary: Boundary

    @classmethod
    def locate(cls, labels: Labels, spectrum: Spectrum, gamma: Floats, cost: int = 1) -> Self:
        """Find the threshold: in full where a point is near it, and else as is quickest.

        `cost` is the work that will be done on one point, relative to a maximum margin.
        """
        if gamma.size == 1:
            problem = cls(labels, spectrum, gamma, rough_boundary(labels, spectrum, gamma[0]))
            if problem.distance[0] > 0.05:
                return problem
            return cls(labels, spectrum, gamma, boundary(labels, spectrum, 1))
        quick = labels.for_batch(cost * gamma.size)
        problem = cls(labels, spectrum, gamma, boundary(quick, spectrum, gamma.size))
        if quick is not labels:
            problem.refine_boundary(np.flatnonzero(np.abs(problem.distance) < _NEAR))
        return problem

    def refine_boundary(self, rows: Indices) -> None:
        """Solve again, in place, with the full rule and precision of the labels."""
        if rows.size:
            better = boundary(self.labels, self.spectrum[rows], rows.size, self.boundary.at(rows))
            for column, values in zip(self.boundary, better, strict=True):
                column[rows] = values

    def __getitem__(self, rows: Indices | slice | int) -> Self:
        parts = self.spectrum[rows], self.gamma[rows], self.boundary.at(rows)
        return type(self)(self.labels, *parts)

    @property
    def distance(self) -> Floats:
        """1 - gamma*/gamma: positive, and at most 1, where the data are separable."""
        return 1 - self.boundary.p_over_n / self.gamma

    @property
    def separable(self) -> Bools:
        """Whether each point is above the threshold by more than the threshold's rounding."""
        above: Bools = self.distance > (1e4 if self.labels.resolution.extended else 16) * epsilon(
            self.gamma
        )
        return above

    def fill(
        self,
        wanted: Bools,
        task: Callable[[Self, Indices], Columns],
        elsewhere: Mapping[str, Any],
        cost: int = 1,
    ) -> Columns:
        """Run ``task(chunk, rows)`` on the `wanted` points, and gather its columns.

        Other points get the values in `elsewhere`, which names every column. A column "converged"
        is added, and is false too where the threshold was not found. `cost` is as for `locate`.
        """
        distance = self.distance
        blanks = self.labels.resolution.numbers([*elsewhere.values()])[:, None]
        columns = {name: x.repeat(distance.size) for name, x in zip(elsewhere, blanks, strict=True)}
        columns["converged"] = self.boundary.found
        near = np.abs(distance) < _NEAR
        far_rows = np.flatnonzero(wanted & ~near)
        labels = self.labels.for_batch(cost * far_rows.size)
        quick = type(self)(labels, self.spectrum, self.gamma, self.boundary)
        jobs = [
            (problem, rows[part])
            for problem, rows in ((quick, far_rows), (self, np.flatnonzero(wanted & near)))
            for part in fair_chunks(rows.size, _CHUNK)
        ]

        def run(job: tuple[Self, Indices]) -> None:
            problem, rows = job
            for name, values in task(problem[rows], rows).items():
                columns[name][rows] = values

        run_all(run, jobs, threaded=len(jobs) > 2)
        return columns


def allowed_noise(distance: Floats) -> Floats:
    """The units of rounding that a solution may lose at a relative distance from a singularity."""
    ulps: Floats = 2e5 + 50 / np.maximum(np.abs(distance), epsilon(distance))
    return ulps
