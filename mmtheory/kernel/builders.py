"""The spectra of the kernels in Misiakiewicz's tutorial, and of power laws."""

import math

import numpy as np

from mmtheory.kernel.expansion import expand
from mmtheory.kernel.functions import FunctionLike, KernelFunction, Target
from mmtheory.kernel.geometry import Geometry, PowerLaw
from mmtheory.kernel.harmonics import Hypercube, Space, Sphere
from mmtheory.kernel.shifts import convolution_levels, invariant_harmonics
from mmtheory.kernel.spectrum import Spectrum
from mmtheory.numerics.checks import MAX_POINTS, real_number, whole_number
from mmtheory.numerics.errors import InputValueError
from mmtheory.numerics.quadrature import panel_rule

MAX_DIMENSION = 10_000_000
_MAX_CAPACITY = 38  # beyond it, eigenvalues underflow within the first MAX_POINTS
_SUMMED_MODES = 5000  # of an infinite power law; the rest are integrated


def sphere(h: FunctionLike, d: int, target: FunctionLike) -> Spectrum:
    """The kernel h(<z, z'>/d), for z uniform on the sphere of radius sqrt(d).

    Parameters
    ----------
    h : str, callable or array_like
        "exponential" (exp(t - 1), the Gaussian kernel), "relu" (the arc-cosine kernel of ReLU
        features), "relu_ntk" (the tangent kernel of a two-layer ReLU network), a function on
        [-1, 1], or power-series coefficients from t^0. A series keeps the relative accuracy of
        small eigenvalues, which the integration of a function does not.
    d : int
        The dimension, at least 3.
    target : array_like, str or callable
        The energy at each degree from 0, or a function of one coordinate, as for `Activation`.

    Returns
    -------
    Spectrum
        Level k is degree k.

    Raises
    ------
    ValueError
        If `h` is not positive semi-definite in this dimension.

    Examples
    --------
    >>> from mmtheory import kernel
    >>> spectrum = kernel.sphere("relu_ntk", d=24, target="relu")
    >>> spectrum.multiplicity[:4]
    array([1.000e+00, 2.400e+01, 2.990e+02, 2.576e+03])
    >>> print(f"{spectrum.krr(300, alpha=0.1, noise_variance=0.25).risk:.8f}")
    0.12486878
    """
    d = _dimension(d)
    return _by_degree(Geometry("sphere", *_parse(h, target), d, patch=d), Sphere(d))


def hypercube(h: FunctionLike, d: int, target: FunctionLike) -> Spectrum:
    """The kernel h(<z, z'>/d), for z uniform on {-1, 1}^d.

    The arguments are those of `sphere`. A function as `target` is applied to sum(z)/sqrt(d).

    Examples
    --------
    >>> from mmtheory import kernel
    >>> spectrum = kernel.hypercube("relu_ntk", d=24, target=[0, 1, 1, 0.5])
    >>> print(f"{spectrum.krr(300, alpha=0.1, noise_variance=0.25).risk:.8f}")
    1.17860140
    """
    d = _dimension(d)
    return _by_degree(Geometry("hypercube", *_parse(h, target), d, patch=d), Hypercube(d))


def cyclic(h: FunctionLike, d: int, target: FunctionLike) -> Spectrum:
    """The kernel of `sphere`, averaged over the d cyclic shifts of the coordinates.

    The target is invariant too, and has the energies that `sphere` gives it.

    Examples
    --------
    >>> from mmtheory import kernel
    >>> kernel.cyclic("exponential", d=24, target=[0, 1, 1]).multiplicity[:4]
    array([  1.,   1.,  12., 108.])
    """
    d = _dimension(d)
    geometry = Geometry("cyclic", *_parse(h, target), d, patch=d)
    plain = _by_degree(geometry, Sphere(d))
    multiplicity = invariant_harmonics(d, plain.eigenvalues.size)
    return Spectrum(
        plain.eigenvalues, plain.energy, multiplicity, plain.tail_trace / d, plain.tail_energy
    )._built(geometry, plain._tail_eigenvalue)


def convolutional(
    h: FunctionLike, d: int, patch: int, pooling: int, target: FunctionLike
) -> Spectrum:
    """The kernel of one cyclic convolution followed by average pooling, on {-1, 1}^d.

    With z_i the `patch` coordinates from i on, it is the sum of h(<z_(i+s), z'_(i+s')>/patch) over
    i < d and s, s' < `pooling`, divided by ``d * pooling``.

    Parameters
    ----------
    h, d
        As in `sphere`.
    patch : int
        At most (d + 1)/2, or d for a fully connected layer.
    pooling : int
        From 1, for none, to d, for global pooling.
    target : array_like, str or callable
        As in `hypercube` of dimension `patch`. The target is a sum over the patches of one
        function with these energies, which for ``patch < d`` is symmetric in its coordinates.
        Degrees above `patch` are never learned.

    Returns
    -------
    Spectrum
        Its levels are in order of degree, several to each.

    Examples
    --------
    >>> from mmtheory import kernel
    >>> for pooling in (1, 5, 120):
    ...     spectrum = kernel.convolutional("exponential", 120, 10, pooling, [0, 0, 0, 1])
    ...     print(f"{spectrum.samples_for(risk=0.5):.0f}")
    3318
    947
    29
    """
    d = _dimension(d)
    patch, pooling = whole_number("patch", patch, 1, d), whole_number("pooling", pooling, 1, d)
    if d + 1 < 2 * patch < 2 * d:
        raise InputValueError(
            f"patch must be at most (d + 1)/2 = {(d + 1) // 2}, or d = {d}, got {patch}: "
            "patches in between overlap at both ends, and their spectrum is not known"
        )
    geometry = Geometry("convolutional", *_parse(h, target), d, patch, pooling)
    one = _by_degree(geometry, Hypercube(patch))
    splits = convolution_levels(d, patch, pooling, one.eigenvalues.size)
    degrees = zip(one.eigenvalues, one.energy, splits, strict=True)
    levels = np.hstack([split * [[value], [energy], [1]] for value, energy, split in degrees])
    eigenvalues, energy, multiplicity = levels[:, levels[2] > 0]
    return Spectrum(eigenvalues, energy, multiplicity, one.tail_trace, one.tail_energy)._built(
        geometry, one._tail_eigenvalue * pooling * patch / d
    )


def spiked(h: FunctionLike, d: int, signal_dim: int, snr: float, target: FunctionLike) -> Spectrum:
    """The kernel h(<z, z'>/|z|^2), for data that vary more in a few directions.

    The first `signal_dim` coordinates of z are uniform on a sphere and have variance `snr`; the
    others are uniform on a second sphere and have variance 1.

    Parameters
    ----------
    h, d
        As in `sphere`.
    signal_dim : int
        From 3 to d - 3.
    snr : float
    target : array_like, str or callable
        As in `sphere` of dimension `signal_dim`, with the signal scaled to variance 1.

    Returns
    -------
    Spectrum
        A level for each pair of degrees on the two spheres, in order of their sum.

    See Also
    --------
    effective_dimension

    Examples
    --------
    >>> from mmtheory import kernel
    >>> spectrum = kernel.spiked("exponential", d=80, signal_dim=8, snr=10, target=[0, 1, 1, 0.5])
    >>> print(f"{spectrum.krr(300, noise_variance=0.25).risk:.8f}")
    0.89395223
    """
    d = whole_number("d", d, 6, MAX_DIMENSION)
    signal_dim = whole_number("signal_dim", signal_dim, 3, d - 3)
    snr = real_number("snr", snr, "positive")
    geometry = Geometry("spiked", *_parse(h, target), d, patch=d, signal_dim=signal_dim, snr=snr)
    spheres = [Sphere(signal_dim), Sphere(d - signal_dim)]
    levels = expand(geometry.h, spheres, share=1 / (1 + (d - signal_dim) / signal_dim / snr))
    energy, count = np.zeros(levels.kept.shape), int(levels.kept[:, 0].sum())
    energy[:count, 0], tail_energy = geometry.target.energies(spheres[0], count)
    signal, rest = np.nonzero((levels.eigenvalues > 0) | (energy > 0))
    order = np.lexsort((rest, signal + rest))
    at = signal[order], rest[order]
    return Spectrum(
        levels.eigenvalues[at], energy[at], levels.multiplicity[at], levels.tail_trace, tail_energy
    )._built(geometry, levels.tail_eigenvalue)


def power_law(capacity: float, source: float, size: int | None = None) -> Spectrum:
    """Eigenvalues j^-capacity and energies j^-(1 + 2 capacity source), for j = 1, ..., size.

    Parameters
    ----------
    capacity, source : float
        An infinite spectrum needs ``capacity > 1`` and ``source > 0``, for its sums to be finite.
    size : int, optional
        Infinite by default. The modes after the first 5,000 are then held as the nodes of a
        quadrature, in levels whose multiplicities are not whole.

    Returns
    -------
    Spectrum

    Examples
    --------
    Without a ridge the variance tends to ``noise_variance * (capacity - 1)``.

    >>> from mmtheory import kernel
    >>> print(f"{kernel.power_law(6, source=0.5).krr(1e6, noise_variance=1).variance:.4f}")
    5.0000
    """
    capacity = real_number("capacity", capacity, "non-negative")
    source = real_number("source", source, "non-negative")
    if capacity > _MAX_CAPACITY:
        raise InputValueError(f"capacity must be at most {_MAX_CAPACITY}, got {capacity}")
    decay = 2 * capacity * source
    if size is not None:
        size = whole_number("size", size, 1, MAX_POINTS)
        j = np.arange(1.0, size + 1)
        return Spectrum(j**-capacity, j ** -(1 + decay))._built(PowerLaw(capacity, source, size), 0)
    if capacity <= 1 or source == 0:
        raise InputValueError(
            "an infinite power law needs capacity > 1 and source > 0, got "
            f"capacity={capacity} and source={source}; give a size"
        )
    # Euler-Maclaurin: the sum over j > J is the integral from J + 1/2, plus (f(J + 1) - f(J))/24.
    first = math.log(_SUMMED_MODES + 0.5)
    last = min(first + 50, 660 / capacity)
    log_j, weights = panel_rule(np.linspace(first, last, math.ceil((last - first) * capacity / 2)))
    j = np.append(np.arange(1.0, _SUMMED_MODES + 2), np.exp(log_j))
    counts = np.concatenate(
        [np.ones(_SUMMED_MODES - 1), [23 / 24, 1 / 24], weights * np.exp(log_j)]
    )
    tail_trace = math.exp(last * (1 - capacity)) / (capacity - 1)
    return Spectrum(
        j**-capacity,
        counts * j ** -(1 + decay),
        counts,
        tail_trace,
        math.exp(-last * decay) / decay,
    )._built(PowerLaw(capacity, source, None), math.exp(-last * capacity))


def _dimension(d: int) -> int:
    return whole_number("d", d, 3, MAX_DIMENSION)


def _parse(h: FunctionLike, target: FunctionLike) -> tuple[KernelFunction, Target]:
    return KernelFunction.parse(h), Target.parse(target)


def _by_degree(geometry: Geometry, space: Space) -> Spectrum:
    """Return the spectrum of h on one space, with a level for each degree."""
    given, d = geometry.target.given, geometry.d
    if geometry.on_hypercube and isinstance(given, tuple) and any(given[d + 1 :]):
        raise InputValueError(
            f"target has energy above degree d = {d}, the highest on the hypercube"
        )
    eigenvalues, multiplicity, kept, tail_trace, tail_eigenvalue = expand(geometry.h, [space])
    energy, tail_energy = geometry.target.energies(space, int(kept.sum()))
    return Spectrum(eigenvalues[kept], energy, multiplicity[kept], tail_trace, tail_energy)._built(
        geometry, tail_eigenvalue
    )
