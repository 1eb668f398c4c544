"""The Marchenko-Pastur law and its atom match a sampled spectrum; F_kappa has convex level sets."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mmtheory as mm


def draw(small=False):
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    n = 20 if small else 1000
    Z = np.random.default_rng(0).standard_normal((n, 2 * n))
    mm.plot.spectrum(mm.MarchenkoPastur(2), np.linalg.eigvalsh(Z.T @ Z / n), ax=left)

    c1, c2 = np.linspace(-1, 2.5, 9 if small else 120), np.linspace(0, 2, 9 if small else 80)
    value = mm.f_kappa(mm.Logistic(strength=4), 1, c1, c2[:, None]).value
    right.clabel(
        right.contour(c1, c2, value, np.arange(0.7, 2, 0.15), colors="#0072B2", linewidths=1),
        fontsize=8,
    )
    right.set(
        xlabel="$c_1$", ylabel="$c_2$", title=r"$F_\kappa$ at $\kappa = 1$, logistic strength 4"
    )
    left.set_title(f"$Z^TZ/n$ at $n$ = {n}, $p$ = {2 * n}")
    return figure


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_suffix(".png"), dpi=110)
