"""As n grows the excess error vanishes with a flat tail of eigenvalues, but not a steep one."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mmtheory as mm


def flat_tail(n):
    """Five strong directions, and n^1.7 weak ones of total variance sqrt(n)."""
    weak = round(n**1.7)
    return np.r_[np.ones(5), np.full(weak, n**0.5 / weak)]


def steep_tail(n):
    """As many eigenvalues, falling as 1/k^2."""
    return np.arange(1, flat_tail(n).size + 1) ** -2.0


def draw(small=False):
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    sizes = np.geomspace(20, 40, 2) if small else np.geomspace(20, 2000, 11)
    titles = "Benign: a long flat tail", "Harmful: eigenvalues $1/k^2$"
    for ax, family, title in zip(axes, (flat_tail, steep_tail), titles, strict=True):
        results = []
        for n in sizes:
            eigenvalues = family(n)
            model = mm.IndependentFeatures(
                mm.Logistic(3), eigenvalues, np.eye(1, eigenvalues.size)[0]
            )
            results.append(model.benign_overfitting(n=n))
        bounds = [result.bias_bound + result.variance_bound for result in results]
        ax.loglog(sizes, bounds, "--", color="#D55E00", label="$B_n + V_n$")
        ax.loglog(
            sizes,
            [result.excess_error for result in results],
            color="#0072B2",
            label="excess error",
        )
        ax.set(xlabel="$n$", title=title)
    axes[0].legend(frameon=False)
    return figure


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_suffix(".png"), dpi=110)
