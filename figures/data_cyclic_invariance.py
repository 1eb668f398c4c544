"""Randomly shifted digits are hard for a plain kernel, and easy for one averaged over shifts."""

from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import mmtheory as mm


def relu_ntk(t):
    t = np.clip(t, -1, 1)
    return (np.sqrt(1 - t**2) / 2 + t * np.arccos(-t)) / np.pi


def draw(small=False):
    rng, digits, m = np.random.default_rng(0), load_digits(), 80 if small else 1000
    images = np.array([np.roll(x, rng.integers(8, size=2), (0, 1)) for x in digits.images[:m]])
    images -= images.mean(axis=(1, 2), keepdims=True)  # centring that commutes with shifts
    images /= np.linalg.norm(images, axis=(1, 2), keepdims=True)

    def gram(shift):
        return relu_ntk(images.reshape(m, -1) @ np.roll(images, shift, (1, 2)).reshape(m, -1).T)

    averaged = sum(map(gram, product(range(8), repeat=2))) / 64
    kernels = {"plain kernel": gram((0, 0)), "averaged over the 64 shifts": averaged}
    labels, sizes = np.eye(10)[digits.target[:m]], np.geomspace(20, 0.8 * m, 2 if small else 13)
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    for (name, kernel), marker in zip(kernels.items(), "os", strict=True):
        predicted = mm.kernel_learning_curve(kernel, labels, sizes, method="theory")
        color = mm.plot.curve(predicted, label=name, ax=left).lines[-1].get_color()
        fits = [[fit(kernel, labels, n, rng) for _ in range(20)] for n in predicted.n[::2]]
        error, accuracy = np.mean(fits, axis=1).T
        left.plot(predicted.n[::2], error, marker, color=color, mfc="white", ms=4.5)
        right.plot(predicted.n[::2], accuracy, marker + "-", color=color, mfc="white", ms=4.5)
    left.set(xscale="log", ylim=(0, None), ylabel="squared error: theory and exact fits")
    right.set(xscale="log", ylim=(0, 1.03), xlabel="$n$", ylabel="accuracy of the exact fits")
    for ax in (left, right):
        ax.set_xticks([20, 50, 100, 200, 500], ["20", "50", "100", "200", "500"])
        ax.minorticks_off()
    return figure


def fit(kernel, labels, n, rng):
    """The squared error and the accuracy of the interpolator of n random images."""
    train, test = np.split(rng.permutation(len(labels)), [n])
    weights = np.linalg.solve(kernel[np.ix_(train, train)], labels[train])
    scores, truth = kernel[np.ix_(test, train)] @ weights, labels[test]
    return np.sum((scores - truth) ** 2) / len(test), np.mean(scores.argmax(1) == truth.argmax(1))


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_suffix(".png"), dpi=110)
