"""Learning curves for spiked data, decades apart in n, nearly coincide in n / d_eff^2."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mmtheory as mm

D, SIGNAL_DIM = 256, 16
LOOKS = [("#0072B2", "-o"), ("#D55E00", "--s"), ("#009E73", "-.^"), ("#000000", ":D")]


def draw(small=False):
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.9), layout="constrained", sharey=True)
    for snr, (color, look) in zip((1, 4, 16, 64), LOOKS, strict=True):
        spectrum = mm.kernel.spiked("exponential", D, SIGNAL_DIM, snr, target=[0, 0, 1])
        scale = mm.kernel.effective_dimension(D, SIGNAL_DIM, snr) ** 2
        n = scale * np.geomspace(0.01, 10, 100)
        sizes = np.round(scale * np.array([0.02, 0.06, 0.15, 0.4, 1, 3]))
        sizes = sizes[sizes <= (30 if small else 2500)]
        runs = [mm.simulate_kernel(spectrum, size, trials=10, rng=snr) for size in sizes]
        mean, error = np.reshape([run.estimate("risk") for run in runs], (-1, 2)).T
        for ax, unit in zip(axes, (1, scale), strict=True):
            ax.semilogx(n / unit, spectrum.krr(n).risk, look[:-1], c=color, label=f"snr = {snr}")
            ax.errorbar(sizes / unit, mean, error, fmt=look[-1], color=color, ms=4.5, mfc="white")
    axes[0].set(xlabel="$n$", ylabel="risk")
    axes[1].set_xlabel(r"$n \,/\, d_\mathrm{eff}^2$")
    axes[1].legend(frameon=False)
    return figure


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_suffix(".png"), dpi=110)
