"""The boundary of Candes and Sur falls with imbalance, and is blurred at a finite sample size."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import mmtheory as mm


def draw(small=False):
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    strengths = np.linspace(0, 10, 3 if small else 80)
    for offset, color, dashes in ((0, "#0072B2", "-"), (3, "#D55E00", "--")):
        swept = mm.IndependentFeatures(mm.Logistic(strengths, offset), fit_intercept=True)
        thresholds = swept.threshold().p_over_n
        left.plot(strengths, thresholds, dashes, color=color, label=f"offset {offset}")

        model = mm.IndependentFeatures(mm.Logistic(2, offset), fit_intercept=True)
        right.axvline(model.threshold().p_over_n, color=color, linewidth=0.7)
        for n, trials, marker in [(2000, 2, "o")] if small else [(50, 1000, "o"), (400, 200, "s")]:
            p = np.arange(1, 0.6 * n)
            chance = model.separable_probability(n=n, p=p)
            right.plot(p / n, chance, dashes, color=color, linewidth=1.2)
            sizes = [1] if small else p[np.searchsorted(chance, [0.1, 0.35, 0.65, 0.9])]
            runs = [mm.simulate(model, n, int(p), trials=trials, rng=int(p)) for p in sizes]
            label = f"offset {offset}, n = {n}"
            mm.plot.curve(
                runs, "separable", x="p_over_n", label=label, color=color, marker=marker, ax=right
            )
    left.set(xlabel="signal strength", ylabel="threshold in $p/n$", ylim=(0, 0.55), xlim=(0, 10))
    left.text(4, 0.36, "separable: no MLE")
    left.text(1, 0.06, "the MLE exists")
    left.legend(frameon=False)
    right.set(title="Strength 2", ylabel="probability of separability", xlim=(0, 0.7))
    right.legend(frameon=False, fontsize=8, loc="lower right")
    left.set_title("In the limit")
    return figure


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_suffix(".png"), dpi=110)
