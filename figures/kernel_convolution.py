"""Small patches and pooling each cut the samples needed to learn a local cubic target."""

from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mmtheory as mm

PATCH, POOLING, TARGET = 8, 4, [0, 0, 0, 1]


def architectures(d):
    layers = {
        "fully connected": (d, 1),
        "fully connected, global pooling": (d, d),
        "convolution": (PATCH, 1),
        "convolution, local pooling": (PATCH, POOLING),
        "convolution, global pooling": (PATCH, d),
    }
    return {
        name: mm.kernel.convolutional("exponential", d, *layer, TARGET)
        for name, layer in layers.items()
    }


def draw(small=False):
    figure, (curves, growth) = plt.subplots(1, 2, figsize=(9.6, 4.4), layout="constrained")
    for name, spectrum in architectures(24).items():
        formulas = replace(spectrum)  # a copy has no geometry, and places the refused points too
        sizes = formulas.samples_for([0.85, 0.55, 0.25]).round()
        theory = spectrum.krr(np.geomspace(3, formulas.samples_for(0.2), 100), refused="nan")
        runs = [] if small else [mm.simulate_kernel(spectrum, n, trials=12, rng=0) for n in sizes]
        mm.plot.curve(theory, simulations=runs, label=name, ax=curves)
    curves.set_title("$d$ = 24", fontsize="medium")

    dimensions = [24, 48] if small else [24, 36, 48, 72, 120, 240, 480, 960]
    halving = [
        [each.samples_for(0.5, refused="nan") for each in architectures(d).values()]
        for d in dimensions
    ]
    lines, names = curves.get_legend_handles_labels()
    for line, n in zip(lines, np.transpose(halving), strict=True):
        growth.loglog(dimensions, n)[0].update({"color": line.get_color(), "ls": line.get_ls()})
    growth.set(xlabel="$d$", ylabel="$n$ that halves the risk")
    curves.get_legend().remove()
    growth.legend(lines, names, frameon=False)
    return figure


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_suffix(".png"), dpi=110)
