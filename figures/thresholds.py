"""The threshold in p/n falls as n/d grows, the more so for a nearly linear activation."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mmtheory as mm


def draw(small=False):
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    n_over_d = np.geomspace(0.1, 100, 5 if small else 120)
    for activation in ("tanh", "relu", "sign", "abs"):
        model = mm.RandomFeatures(mm.Logistic(strength=4), activation)
        mm.plot.curve(model.threshold(n_over_d=n_over_d), "p_over_n", label=activation, ax=left)
    for strength in (1, 2, 4, 10):
        model = mm.RandomFeatures(mm.Logistic(strength), "tanh")
        threshold = model.threshold(n_over_d=n_over_d)
        mm.plot.curve(threshold, "p_over_n", label=f"strength {strength}", ax=right)
    left.set(title="Logistic labels of strength 4", ylabel="threshold in $p/n$", ylim=(0, 0.52))
    right.set(title="tanh features", ylabel=None)
    return figure


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_suffix(".png"), dpi=110)
