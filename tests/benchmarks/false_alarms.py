"""Estimate how often `mmtheory verify` fails although the theory is right.

Run as `python -m tests.benchmarks.false_alarms [SEEDS]`; docs/verify.md explains the estimate.
"""

import sys

import numpy as np
from scipy import stats

import mmtheory as mm
from mmtheory.verification.report import STANDARD_ERRORS
from mmtheory.verification.sampled_checks import THRESHOLD_TRIALS

FEWEST_TRIALS = 30


def chance_of_failing(rows):
    """For one check, given its rows from several seeds."""
    gaps = np.array([row.gap for row in rows])
    error = np.sqrt(np.mean([row.standard_error**2 for row in rows]))
    if error < 1e-12:
        return float(not all(row.passed for row in rows))
    if rows[0].quantity.startswith("separable"):
        trials = THRESHOLD_TRIALS * len(rows)
        stray = (np.abs(gaps).mean() * trials + 1) / (trials + 2)
        return stats.binom.sf(rows[0].tolerance * THRESHOLD_TRIALS, THRESHOLD_TRIALS, stray)
    shifts = (np.array([1, -1]) * gaps.mean() - rows[0].allowance) / error
    return np.nan_to_num(stats.nct.sf(STANDARD_ERRORS, FEWEST_TRIALS - 1, shifts)).sum()


def main(seeds=20):
    reports = []
    for seed in range(seeds):
        reports.append(mm.verify(rng=seed))
        print(f"seed {seed}: {'passed' if reports[-1].passed else 'FAILED'}", flush=True)
    chances = {
        f"{rows[0].case}: {rows[0].quantity}": chance_of_failing(rows)
        for rows in zip(*reports, strict=True)
    }
    for name in sorted(chances, key=chances.get, reverse=True)[:8]:
        print(f"{chances[name]:.4%}  {name}")
    print(f"{sum(chances.values()):.4%}  for all {len(chances)} checks")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
