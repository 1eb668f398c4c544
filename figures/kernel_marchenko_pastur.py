"""While degree 2 is being learned, the kernel matrix's bulk is a shifted Marchenko-Pastur law."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mmtheory as mm


def draw(small=False):
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    d, rng = 20 if small else 120, np.random.default_rng(0)
    spectrum = mm.kernel.sphere("exponential", d, target=[1])
    masses = spectrum.eigenvalues * spectrum.multiplicity
    for ax, psi in zip(axes, (0.2, 0.5), strict=True):
        z = rng.standard_normal((round(psi * spectrum.multiplicity[2]), d))
        z /= np.linalg.norm(z, axis=1, keepdims=True)
        bulk = np.linalg.eigvalsh(np.exp(z @ z.T - 1))[: -(1 + d)]  # degrees 0 and 1 are spikes
        mm.plot.spectrum(mm.MarchenkoPastur(psi), (bulk - 1 + masses[:3].sum()) / masses[2], ax=ax)
        ax.set_xlabel("(eigenvalue $-$ mass above degree 2) / mass of degree 2")
        ax.set_title(f"$n$ = {psi} $B_2$ = {len(z):,}, $d$ = {d}", fontsize="medium")
    return figure


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_suffix(".png"), dpi=110)
