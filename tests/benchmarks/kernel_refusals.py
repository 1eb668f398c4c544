"""Print how the kernel theory and its refusals do against the median of simulated fits.

Run as `python -m tests.benchmarks.kernel_refusals [FOLDER]`, which takes about 15 minutes on one
core. The simulations are kept in FOLDER, if one is given, and a second run takes seconds.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmtheory.kernel.validity import FEW_SAMPLES
from tests.benchmarks.kernel_fits import errors, trace
from tests.benchmarks.kernel_grid import calibration_cases, held_out_cases

NOISE_VARIANCES = np.array([0, 0.01, 0.25, 4])
ROUNDING = 1e-16  # a simulated risk below it is not resolved
MEDIAN_ERROR = (
    0.93  # over the interquartile range and by the root of the trials, if they are normal
)


class Points(NamedTuple):
    n: np.ndarray
    ratio: np.ndarray  # the formulas over the median fit
    ratio_to_mean: np.ndarray
    error: np.ndarray  # the relative standard error of the median
    refused: np.ndarray


def kept_errors(case, folder):
    if folder is None:
        return errors(case)
    path = Path(folder, f"{case.seed}.npy")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        np.save(path, errors(case))
    return np.load(path)


def compared(case, folder=None):
    """The points of a case, a target at a time."""
    spectra, measured = case.spectra(), kept_errors(case, folder)
    alphas = trace(spectra[0]) * np.array(case.ridges)
    n, alpha, noise = np.meshgrid(case.sizes, alphas, NOISE_VARIANCES, indexing="ij")

    def theory(spectrum):
        if case.width:
            return spectrum.rfrr(n, case.width, alpha, noise, refused="nan")
        return spectrum.krr(n, alpha, noise, refused="nan")

    for label in range(measured.shape[-1] - 1):
        spectrum = spectra[label % len(spectra)]
        risks = measured[..., [label]] + measured[..., [-1]] * NOISE_VARIANCES
        low, median, high = np.quantile(risks, [0.25, 0.5, 0.75], axis=0)
        formulas = theory(replace(spectrum)).risk  # a copy has no geometry, and refuses nothing
        at = (median > ROUNDING) & (formulas > 0) & (formulas < np.inf)
        yield Points(
            n[at],
            formulas[at] / median[at],
            formulas[at] / risks.mean(axis=0)[at],
            MEDIAN_ERROR * (high - low)[at] / median[at] / np.sqrt(case.trials),
            theory(spectrum).refused[at],
        )


def row(name, points):
    """Refusals among the wrong and the right points, and the errors of those that are answered."""
    gap, answered = np.abs(points.ratio - 1), ~points.refused
    wrong, right = gap > 0.2 + 2 * points.error * np.minimum(points.ratio, 1.2), gap < 0.1
    spread = np.quantile(points.ratio[answered] - 1, [0.01, 0.99])
    cells = [
        f"{gap.size:,}",
        f"{points.refused[wrong].sum():,} of {wrong.sum():,}",
        f"{points.refused[right].mean():.0%}",
        f"{np.median(gap[answered]):.1%}",
        "{:+.0%} to {:+.0%}".format(*spread),
        f"{wrong[answered].mean():.2%}",
    ]
    return f"| {name} | {' | '.join(cells)} |"


def main(folder=None):
    for title, cases in [("Calibration", calibration_cases()), ("Held out", held_out_cases())]:
        groups = defaultdict(list)
        for case in cases:
            groups["random features" if case.width else case.builder].extend(compared(case, folder))
        groups["all"] = [points for group in groups.values() for points in group]
        print(f"\n## {title}, from {FEW_SAMPLES} samples\n")
        print("| Model | Points | Wrong, refused | Right, refused | ", end="")
        print("Median size | 1% to 99% | Wrong |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for name, group in groups.items():
            points = Points(*map(np.concatenate, zip(*group, strict=True)))
            print(row(name, Points(*(column[points.n >= FEW_SAMPLES] for column in points))))
        few = points.ratio_to_mean[(points.n < FEW_SAMPLES) & ~points.refused] - 1
        print(
            f"\nWith fewer samples, {np.mean(np.abs(few) < 0.2):.0%} of {few.size:,} answers "
            "are within 20% of the mean."
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
