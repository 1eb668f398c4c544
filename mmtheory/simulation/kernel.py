"""Kernel and random-features ridge regression, fitted to drawn data."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import special

from mmtheory.finite.ridge import fit_features, fit_gram
from mmtheory.kernel import RidgeRisk, Spectrum, power_law
from mmtheory.kernel.geometry import Geometry, PowerLaw
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import real_number, whole_number
from mmtheory.numerics.errors import InputTypeError, InputValueError, NoTheoryError
from mmtheory.numerics.memory import require_memory
from mmtheory.simulation.kernel_data import KernelData
from mmtheory.simulation.results import Trials
from mmtheory.simulation.trials import Seed, run_trials

TEST_POINTS = 1000
_EPS = math.ulp(1)
_MAX_SIZE = 10**9  # memory is the limit long before
_MODES_PER_SAMPLE = 20  # drawn from an infinite power law; the rest act as a ridge


@dataclass(frozen=True, eq=False, repr=False)
class KernelTrials(Trials):
    """The result of `simulate_kernel`: the fields of `kernel.RidgeRisk`, with an entry per trial.

    `bias` is the error of the fit to the noiseless labels, and `variance` the mean square of the
    fit to the noise. Their sum, `risk`, leaves out a cross term whose mean is zero.
    """

    inputs = RidgeRisk.inputs

    n: int
    width: int | None
    alpha: float
    noise_variance: float
    risk: Floats
    bias: Floats
    variance: Floats
    train_error: Floats
    spectrum: Spectrum = field(repr=False)

    def theory(self) -> RidgeRisk:
        """Return the theory's result at the simulated point, or NaNs where it has none."""
        try:
            if self.width is None:
                return self.spectrum.krr(self.n, self.alpha, self.noise_variance)
            return self.spectrum.rfrr(self.n, self.width, self.alpha, self.noise_variance)
        except NoTheoryError:  # such points are what simulation is for
            unknown = np.full(5, np.nan)
            return RidgeRisk(*(getattr(self, name) for name in self.inputs), *unknown)


def simulate_kernel(
    spectrum: Spectrum,
    n: int,
    width: int | None = None,
    alpha: float = 0,
    noise_variance: float = 0,
    trials: int = 20,
    rng: Seed = None,
    n_jobs: int = 1,
) -> KernelTrials:
    """Fit ridge regression to drawn data, as a check on `Spectrum.krr` and `Spectrum.rfrr`.

    A spectrum from `sphere`, `hypercube`, `cyclic`, `convolutional` or `spiked` is simulated with
    its own points and kernel, and tested on 1,000 new points a trial. Any other is simulated with
    Gaussian eigenfunctions, for which the risk is computed exactly.

    Parameters
    ----------
    spectrum : kernel.Spectrum
    n : int
        The number of samples.
    width : int, optional
        The number of random features: ReLU neurons for the kernel "relu", and otherwise Gaussian
        processes whose covariance is the kernel. By default the kernel itself is used.
    alpha, noise_variance : float
        As in `Spectrum.krr`. The noise is Gaussian.
    trials : int
    rng : int or Generator, optional
    n_jobs : int
        The number of workers, as in joblib. It does not change the result.

    Returns
    -------
    KernelTrials

    Examples
    --------
    >>> import mmtheory as mm
    >>> spectrum = mm.kernel.sphere("exponential", d=24, target=[0, 1, 1, 0.5])
    >>> run = mm.simulate_kernel(spectrum, n=300, noise_variance=0.25, rng=0)
    >>> print(f"{run.risk.mean():.1f} {run.theory().risk:.1f}")
    1.2 1.2
    """
    if not isinstance(spectrum, Spectrum):
        raise InputTypeError(f"spectrum must be a kernel.Spectrum, got {type(spectrum).__name__}")
    n = whole_number("n", n, 1, _MAX_SIZE)
    width = None if width is None else whole_number("width", width, 1, _MAX_SIZE)
    alpha = real_number("alpha", alpha, "non-negative")
    noise = real_number("noise_variance", noise_variance, "non-negative")
    if isinstance(geometry := spectrum.geometry, Geometry):
        data, rows = KernelData(geometry), n + TEST_POINTS
        memory = 40 * (rows + (width or 0) + data.shifts) * (rows + geometry.d)
        trial = partial(_geometric_trial, data)
        modes, rounding = spectrum, n * _EPS  # of a Gram matrix
    else:
        modes = _drawable(spectrum, n)
        memory = 40 * (n + (width or 0)) * (n + int(modes.multiplicity.sum()))
        trial = partial(_gaussian_trial, modes)
        rounding = ((n + modes.multiplicity.sum()) * _EPS) ** 2  # of its square root
    require_memory(memory, "one trial of this size")
    _require_resolvable(modes, min(n, width or n), alpha / n, rounding)
    columns = run_trials(
        partial(trial, n, width, alpha, noise), trials, rng=rng, n_jobs=n_jobs, memory=memory
    )
    return KernelTrials(n, width, alpha, noise, **columns, spectrum=spectrum)


def _require_resolvable(spectrum: Spectrum, size: int, ridge: float, rounding: float) -> None:
    """Refuse a fit whose last eigenvalue, with the ridge, is lost in the rounding of its first."""
    order = np.argsort(-spectrum.eigenvalues)[: np.count_nonzero(spectrum.eigenvalues)]
    eigenvalues, counts = spectrum.eigenvalues[order], spectrum.multiplicity[order]
    if not order.size:
        return
    last = min(int(np.searchsorted(np.cumsum(counts), size)), order.size - 1)
    rest = eigenvalues[last + 1 :] @ counts[last + 1 :] + spectrum.tail_trace
    if eigenvalues[last] + rest / size + ridge < 100 * rounding * eigenvalues[0]:
        raise InputValueError(
            f"a fit of {size} eigenfunctions spans eigenvalues from {eigenvalues[0]:.3g} to "
            f"{eigenvalues[last]:.3g}, more than double precision resolves; use a larger alpha"
        )


def _outcome(bias: float, variance: float, residuals: Floats) -> dict[str, float]:
    train_error = float(np.mean(residuals.sum(axis=1) ** 2))
    return {"risk": bias + variance, "bias": bias, "variance": variance, "train_error": train_error}


def _geometric_trial(
    data: KernelData,
    n: int,
    width: int | None,
    alpha: float,
    noise: float,
    rng: np.random.Generator,
) -> dict[str, float]:
    z = data.points(rng, n + TEST_POINTS)
    labels = np.column_stack([data.target(rng, z), np.zeros(len(z))])  # the signal, and the noise
    labels[:n, 1] = math.sqrt(noise) * rng.standard_normal(n)
    if width is None:
        design = data.gram(z, z[:n])
        errors = labels - design @ fit_gram(design[:n], labels[:n], alpha)
    else:
        design = data.features(rng, z, width)
        errors = labels - design @ fit_features(design[:n], labels[:n], alpha)
    bias, variance = np.mean(errors[n:] ** 2, axis=0)
    return _outcome(bias, variance, errors[:n])


def _drawable(spectrum: Spectrum, n: int) -> Spectrum:
    """Return a spectrum with whole multiplicities, to stand for one that has no points."""
    if isinstance(law := spectrum.geometry, PowerLaw) and law.size is None:
        size = max(_MODES_PER_SAMPLE * n, 1000)
        require_memory(40 * n * size, "one trial of this size")
        head = power_law(law.capacity, law.source, size)
        trace, energy = special.zeta([law.capacity, 1 + 2 * law.capacity * law.source], size + 1)
        return Spectrum(head.eigenvalues, head.energy, 1, trace, energy)
    if (fraction := spectrum.multiplicity % 1 > 0).any():
        raise InputValueError(
            f"simulation needs whole multiplicities, got {spectrum.multiplicity[fraction][0]}"
        )
    return spectrum


def _gaussian_trial(
    spectrum: Spectrum,
    n: int,
    width: int | None,
    alpha: float,
    noise: float,
    rng: np.random.Generator,
) -> dict[str, float]:
    counts = spectrum.multiplicity.astype(np.intp)
    theta = np.repeat(np.sqrt(spectrum.energy / counts), counts)
    values = rng.standard_normal((n, theta.size))  # of the eigenfunctions at the samples
    labels = rng.standard_normal((n, 2)) * np.sqrt([spectrum.tail_energy, noise])
    labels[:, 0] += values @ theta
    scales = np.repeat(np.sqrt(spectrum.eigenvalues), counts)[:, None]
    tail = spectrum.tail_trace  # it adds to the diagonal of K, and to no new point's row
    if width is None:
        design = np.hstack([values * scales.T, math.sqrt(tail) * np.eye(n, n if tail else 0)])
        weights = fit_features(design, labels, alpha)
        fitted, stray = scales * weights[: theta.size], np.zeros(2)
    else:
        loadings = scales * rng.standard_normal((theta.size, width)) / math.sqrt(width)
        design = values @ loadings + math.sqrt(tail / width) * rng.standard_normal((n, width))
        weights = fit_features(design, labels, alpha)
        fitted, stray = loadings @ weights, tail * np.mean(weights**2, axis=0)
    fitted[:, 0] -= theta
    bias, variance = np.sum(fitted**2, axis=0) + stray
    return _outcome(bias + spectrum.tail_energy, variance, labels - design @ weights)
