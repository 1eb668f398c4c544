"""The scarcer of samples and features sets the risk, which peaks where the two are equal."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mmtheory as mm

ALPHA, NOISE = 1e-3, 0.25


def draw(small=False):
    figure, (plane, cuts) = plt.subplots(1, 2, figsize=(9.6, 4), layout="constrained")
    spectrum = mm.kernel.sphere("relu", d=24, target=[0, 1, 1])
    sizes = np.geomspace(10, 1e5, 30 if small else 301)
    risk = spectrum.rfrr(sizes, sizes[:, None], ALPHA, NOISE).risk
    levels = [0.01, 0.03, 0.1, 0.3, 0.6, 1, 1.5, 2, 3, 5]
    filled = plane.contourf(sizes, sizes, risk, levels, norm="log", extend="both")
    figure.colorbar(filled, ticks=levels, format="%g")
    plane.set(xscale="log", yscale="log", xlabel="$n$", ylabel="width")
    plane.set_title("risk of ReLU features, $d$ = 24", fontsize="medium")

    n = [100] if small else [100, 300, 1000]
    widths = [30] if small else [10, 20, 50, 100, 180, 300, 550, 1000, 2000]
    runs = [
        mm.simulate_kernel(spectrum, size, width, ALPHA, NOISE, trials=10, rng=size + width)
        for size in n
        for width in widths
    ]
    theory = spectrum.rfrr(np.c_[n], np.geomspace(10, 1e4, 400), ALPHA, NOISE)
    mm.plot.curve(theory, simulations=runs, ax=cuts).set_yscale("log")
    cuts.set_yticks([0.2, 0.5, 1, 2, 5], ["0.2", "0.5", "1", "2", "5"])
    return figure


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_suffix(".png"), dpi=110)
