"""The width that gives 90% of the limiting margin grows in proportion to the sample size."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mmtheory as mm


def draw(small=False):
    figure, ax = plt.subplots(figsize=(6.4, 4.2), layout="constrained")
    n_over_d = np.geomspace(0.1, 30, 2 if small else 40)
    looks = {"tanh": ("#0072B2", "-"), "relu": ("#D55E00", "--"), "sign": ("#009E73", "-.")}
    for activation, (color, dashes) in looks.items():
        model = mm.RandomFeatures(mm.Logistic(strength=4), activation)
        width = model.width_for(n_over_d=n_over_d, margin_fraction=0.9)
        threshold = model.threshold(n_over_d=n_over_d).p_over_d
        ax.loglog(n_over_d, width, dashes, color=color, label=activation)
        ax.loglog(n_over_d, threshold, dashes, color=color, linewidth=0.7)
    ax.text(1, 1.6 * np.interp(1, n_over_d, width), "90% of the limiting margin", ha="right")
    ax.text(2, 0.5 * np.interp(2, n_over_d, threshold), "just separable")
    ax.set(xlabel="$n/d$", ylabel="width $p/d$")
    ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_suffix(".png"), dpi=110)
