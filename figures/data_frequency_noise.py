"""Noise on the digits' high frequencies raises their effective dimension and slows learning."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.fft import dctn
from sklearn.datasets import load_digits
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import ShuffleSplit

import mmtheory as mm
from mmtheory.data import unit_gram


def draw(small=False):
    digits, m = load_digits(), 80 if small else 1000
    clean = dctn(digits.images[:m], axes=(1, 2), norm="ortho")
    noise = np.sqrt(clean.var(axis=0).mean()) * np.random.default_rng(0).normal(size=clean.shape)
    noise[:, :4, :4] = 0
    labels, sizes = np.eye(10)[digits.target[:m]], np.geomspace(20, 0.8 * m, 2 if small else 13)
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    for level, marker in zip([0, 1] if small else [0, 1, 2, 4], "os^D", strict=False):
        gram = unit_gram("relu_ntk", (clean + level * noise).reshape(m, -1))
        predicted = mm.kernel_learning_curve(gram, labels, sizes, method="theory")
        color = mm.plot.curve(predicted, ax=left).lines[-1].get_color()
        error, accuracy = np.transpose([measure(gram, labels, n) for n in predicted.n[::2]])
        look = {"marker": marker, "color": color, "mfc": "white", "ms": 4.5}
        left.plot(predicted.n[::2], error, linestyle="none", **look)
        right.plot(predicted.n[::2], accuracy, label=f"{level}", **look)
    left.set(xscale="log", ylim=(0, None), ylabel="squared error: theory and exact fits")
    right.set(xscale="log", ylim=(0, 1.03), xlabel="$n$", ylabel="accuracy of the exact fits")
    right.legend(title="noise over signal", ncols=2, frameon=False, loc="lower right")
    for ax in (left, right):
        ax.set_xticks([20, 50, 100, 200, 500], ["20", "50", "100", "200", "500"])
        ax.minorticks_off()
    return figure


def measure(gram, labels, n):
    """The mean squared error and accuracy of scikit-learn's interpolator of n random images."""
    results = []
    for train, test in ShuffleSplit(15, train_size=int(n), random_state=0).split(labels):
        fit = KernelRidge(alpha=0, kernel="precomputed").fit(gram[train][:, train], labels[train])
        scores, truth = fit.predict(gram[test][:, train]), labels[test]
        right = scores.argmax(axis=1) == truth.argmax(axis=1)
        results.append([np.sum((scores - truth) ** 2) / len(test), right.mean()])
    return np.mean(results, axis=0)


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_suffix(".png"), dpi=110)
