"""Points, targets, kernel matrices and random features for each kernel builder."""

import math

import numpy as np
from scipy import linalg

from mmtheory.kernel.geometry import Geometry
from mmtheory.kernel.harmonics import Hypercube, Sphere
from mmtheory.laws import Activation
from mmtheory.numerics.arrays import Floats, chunks

_DIRECTIONS = 32  # in a target given by its energies; one alone has very heavy tails
_MAX_MULTIPLICITY = 1e12  # a degree beyond it looks like noise to any fit that can be simulated


def _on_sphere(rng: np.random.Generator, count: int, d: int) -> Floats:
    z = rng.standard_normal((count, d))
    return np.asarray(z * math.sqrt(d) / np.linalg.norm(z, axis=1, keepdims=True))


class KernelData:
    """Draws from a geometry. Points have squared norm d."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        d, patch = geometry.d, geometry.patch
        self.starts = range(d if patch < d else 1)  # patches that span everything are all alike
        # A cyclic kernel is global pooling, over d.
        self.pooling = d if geometry.builder == "cyclic" else geometry.pooling
        self.scale = 1 / d if geometry.builder == "cyclic" else 1
        self.shifts = d if geometry.builder in ("cyclic", "convolutional") else 1  # of the target
        self.space = (Hypercube if geometry.on_hypercube else Sphere)(geometry.signal_dim or patch)
        degrees = self.space.multiplicities(_MAX_MULTIPLICITY).size
        energies, self.white_energy = geometry.target.energies(self.space, degrees)
        self.amplitudes = np.sqrt(np.append(energies[0], np.trim_zeros(energies[1:], "b")))

    def points(self, rng: np.random.Generator, count: int) -> Floats:
        """Draw `count` points, as rows."""
        d, signal_dim = self.geometry.d, self.geometry.signal_dim
        if self.geometry.on_hypercube:
            return np.asarray(rng.choice([-1.0, 1.0], (count, d)))
        z = _on_sphere(rng, count, d - signal_dim)
        if signal_dim:
            z = np.hstack([math.sqrt(self.geometry.snr) * _on_sphere(rng, count, signal_dim), z])
            z *= math.sqrt(d) / np.linalg.norm(z[0])
        return z

    def gram(self, left: Floats, right: Floats) -> Floats:
        """Return the kernel between each row of `left` and each of `right`."""
        d, patch = self.geometry.d, self.geometry.patch
        lags = np.arange(1 - self.pooling, self.pooling)
        weights = np.bincount(lags % d, 1 - np.abs(lags) / self.pooling)
        total = np.zeros((len(left), len(right)))
        for rows in chunks(len(left), len(right)):
            for start in self.starts:
                window = np.arange(start, start + patch)
                first = left[rows, window % d] / patch
                for lag in np.flatnonzero(weights):
                    t = first @ right[:, (window + lag) % d].T
                    total[rows] += weights[lag] * self.geometry.h(t)
        return total * (self.scale / len(self.starts))

    def features(self, rng: np.random.Generator, z: Floats, width: int) -> Floats:
        """Draw `width` random features, scaled so that their products sum to about the kernel.

        The relu kernel has its neurons. For any other, a feature is a Gaussian process with the
        kernel as its covariance.
        """
        d, patch = self.geometry.d, self.geometry.patch
        if self.geometry.h.given != "relu":
            factor, pivots, rank, _ = linalg.lapack.dpstrf(self.gram(z, z), lower=True)
            root = np.tril(factor)[np.argsort(pivots), :rank]
            return np.asarray(root @ rng.standard_normal((rank, width)) / math.sqrt(width))
        weights = np.zeros((width, d))
        windows = (rng.integers(d, size=(width, 1)) + np.arange(patch)) % d
        np.put_along_axis(weights, windows, _on_sphere(rng, width, patch), axis=1)
        pooled = sum(np.maximum(np.roll(z, -s, 1) @ weights.T, 0) for s in range(self.pooling))
        return np.asarray(pooled * math.sqrt(2 * self.scale / (patch * self.pooling * width)))

    def target(self, rng: np.random.Generator, z: Floats) -> Floats:
        """Draw a target of the right energies and symmetry, and return its values at `z`."""
        given, d = self.geometry.target.given, self.space.d
        white = math.sqrt(self.white_energy) * rng.standard_normal(len(z))
        if self.geometry.patch < self.geometry.d:
            return self._patch_sum(z) + white
        z = z[:, :d] * (math.sqrt(d) / np.linalg.norm(z[0, :d]))
        if isinstance(given, Activation) and self.shifts == 1:
            return given(z.sum(axis=1) / math.sqrt(d))
        return self._ridge_sum(rng, z) + white

    def _ridge_sum(self, rng: np.random.Generator, z: Floats) -> Floats:
        """Return a sum of polynomials of random directions, and of their shifts if invariant."""
        d, count = self.space.d, math.ceil(_DIRECTIONS / self.shifts)
        on_hypercube = self.geometry.on_hypercube
        bases = self.points(rng, count) if on_hypercube else _on_sphere(rng, count, d)
        directions = np.vstack([np.roll(bases, shift, 1) for shift in range(self.shifts)])
        weights = np.tile(rng.standard_normal(count), self.shifts)
        # By the addition theorem, E q_k(<z, a>/d) q_k(<z, b>/d) = q_k(<a, b>/d)/q_k(1).
        squares = self._sums(bases @ directions.T / d, weights) @ weights[:count] * self.shifts
        squares /= self._sums(np.ones((1, 1)), np.ones(1))[:, 0]
        if squares.min() < 1e-9:  # on the hypercube, a direction's shifts can cancel
            return self._ridge_sum(rng, z)
        sums = self._sums(z @ directions.T / d, weights)
        return np.asarray(self.amplitudes / np.sqrt(squares) @ sums)

    def _patch_sum(self, z: Floats) -> Floats:
        """Return the sum over the patches of one symmetric function."""
        d, patch = self.geometry.d, self.geometry.patch
        means = np.transpose([np.roll(z, -start, 1)[:, :patch].mean(1) for start in self.starts])
        overlaps = [max(patch - lag, 0) + max(patch + lag - d, 0) for lag in self.starts]
        squares = [
            len(overlaps) * sum(math.comb(shared, k) for shared in overlaps) / math.comb(patch, k)
            for k in range(self.amplitudes.size)
        ]
        return np.asarray(
            self.amplitudes / np.sqrt(squares) @ self._sums(means, np.ones(len(overlaps)))
        )

    def _sums(self, t: Floats, weights: Floats) -> Floats:
        """Return ``q_k(t) @ weights``, a row for each degree k of the target."""
        degrees = self.amplitudes.size
        parts = chunks(len(t), degrees * weights.size, budget=1 << 22)
        return np.hstack([self.space.polynomials(t[rows], degrees) @ weights for rows in parts])
