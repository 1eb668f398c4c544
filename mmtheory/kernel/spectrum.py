"""A kernel's eigenvalues with a target's energies, and the learning curves that they give."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.kernel import tuning
from mmtheory.kernel.geometry import Geometry, PowerLaw
from mmtheory.kernel.limits import unlearned
from mmtheory.kernel.octaves import Octaves, shares
from mmtheory.kernel.solver import RidgeRisk, risk_columns, solve_log_kappa
from mmtheory.numerics.arrays import Bools, Floats
from mmtheory.numerics.checks import MAX_POINTS, flat_points, real_array, real_number
from mmtheory.numerics.errors import InputValueError, NoTheoryError

_TRUNCATION_TOLERANCE = 1e-6


def _points(**given: ArrayLike) -> tuple[tuple[int, ...], list[Floats]]:
    """Check and broadcast the arguments of a method."""
    return flat_points(
        **{
            name: real_array(name, value, "positive" if name in ("n", "width") else "non-negative")
            for name, value in given.items()
        }
    )


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Spectrum:
    """A kernel and a target, as levels of equal eigenvalue.

    The fit is ``(K + alpha I)^-1 y`` on n samples, as in scikit-learn's ``KernelRidge``. Numeric
    arguments of the methods broadcast, and n need not be whole.

    Parameters
    ----------
    eigenvalues : array_like
        Those of the kernel as an operator on the data's law (about those of K/n), in any order.
    energy : array_like
        The target's squared norm in each level.
    multiplicity : array_like
        The number of eigenfunctions in each level.
    tail_trace : float
        The sum of the remaining eigenvalues, each of which is too small ever to be learned.
    tail_energy : float
        The target's squared norm outside the levels.

    Attributes
    ----------
    geometry
        What a builder such as `sphere` was given, or None.

    Examples
    --------
    >>> from mmtheory import kernel
    >>> spectrum = kernel.Spectrum([1, 0.02], [1, 1], [1, 30], tail_trace=0.4, tail_energy=0.3)
    >>> print(f"{spectrum.krr(100, noise_variance=0.25).risk:.10f}")
    0.4899882068
    """

    eigenvalues: Floats
    energy: Floats
    multiplicity: Floats
    tail_trace: float
    tail_energy: float
    geometry: Geometry | PowerLaw | None = field(default=None, init=False)
    _tail_eigenvalue: float = field(default=0, init=False)

    def __init__(
        self,
        eigenvalues: ArrayLike,
        energy: ArrayLike,
        multiplicity: ArrayLike = 1,
        tail_trace: float = 0,
        tail_energy: float = 0,
    ) -> None:
        given = {
            "eigenvalues": real_array("eigenvalues", eigenvalues, "non-negative"),
            "energy": real_array("energy", energy, "non-negative"),
            "multiplicity": real_array("multiplicity", multiplicity, "positive"),
        }
        levels = given["eigenvalues"].size
        if given["eigenvalues"].ndim > 1 or not levels:
            shape = given["eigenvalues"].shape
            raise InputValueError(f"eigenvalues must be a non-empty list, got shape {shape}")
        for name, array in given.items():
            if array.shape not in ((), (levels,)):
                raise InputValueError(
                    f"{name} must be one number, or one for each of the {levels:,} eigenvalues; "
                    f"got shape {array.shape}"
                )
        for name, column in zip(given, flat_points(**given)[1], strict=True):
            column.flags.writeable = False
            vars(self)[name] = column
        for name, value in {"tail_trace": tail_trace, "tail_energy": tail_energy}.items():
            vars(self)[name] = real_number(name, value, "non-negative")
        with np.errstate(over="ignore"):
            sums = [
                self.eigenvalues @ self.multiplicity,
                self.multiplicity.sum(),
                self.energy.sum(),
            ]
        real_array("the sums of the eigenvalues, multiplicity and energy", np.array(sums))

    def krr(self, n: ArrayLike, alpha: ArrayLike = 0, noise_variance: ArrayLike = 0) -> RidgeRisk:
        """The errors of kernel ridge regression, at finite n and dimension.

        Parameters
        ----------
        n : array_like
            The number of samples.
        alpha : array_like
            The ridge; 0 gives the fit of least norm.
        noise_variance : array_like
            That of the training labels.

        Returns
        -------
        RidgeRisk

        Raises
        ------
        ValueError
            Where the theory is known to be far off for a builder's geometry, or where the levels
            that the builder left in the tail would be learned.

        Examples
        --------
        >>> from mmtheory import kernel
        >>> spectrum = kernel.sphere("exponential", d=24, target=[0, 1, 1, 0.5])
        >>> print(spectrum.krr([30, 300, 3000], noise_variance=0.25).risk.round(4))
        [2.3258 1.2228 0.3365]
        """
        shape, (n, alpha, noise) = _points(n=n, alpha=alpha, noise_variance=noise_variance)
        columns = self._solve(n, alpha, noise)[1]
        return RidgeRisk.from_columns(
            shape, n=n, width=None, alpha=alpha, noise_variance=noise, **columns
        )

    def rfrr(
        self, n: ArrayLike, width: ArrayLike, alpha: ArrayLike = 0, noise_variance: ArrayLike = 0
    ) -> RidgeRisk:
        """The errors of ridge regression on `width` random features of the kernel.

        K is the mean of the features' products, so this tends to `krr` as `width` grows.

        Examples
        --------
        >>> from mmtheory import kernel
        >>> spectrum = kernel.sphere("relu", d=24, target=[0, 1, 1])
        >>> print(spectrum.rfrr(300, width=[150, 300, 600], noise_variance=0.25).risk.round(4))
        [1.6312    inf 1.1053]
        """
        shape, (n, width, alpha, noise) = _points(
            n=n, width=width, alpha=alpha, noise_variance=noise_variance
        )
        columns = self._solve(n, alpha, noise, width)[1]
        return RidgeRisk.from_columns(
            shape, n=n, width=width, alpha=alpha, noise_variance=noise, **columns
        )

    def shrinkage(self, n: ArrayLike, alpha: ArrayLike = 0) -> Floats:
        """The factor x/(x + kappa) by which the mean fit multiplies each level, on a last axis.

        Examples
        --------
        >>> from mmtheory import kernel
        >>> print(kernel.sphere("exponential", d=24, target=[1]).shrinkage(300)[:4].round(3))
        [0.999 0.965 0.517 0.037]
        """
        shape, (n, alpha) = _points(n=n, alpha=alpha)
        if n.size * self.eigenvalues.size > 5 * MAX_POINTS:
            raise InputValueError(
                f"{n.size:,} points and {self.eigenvalues.size:,} levels give more than the "
                f"{5 * MAX_POINTS:,} factors that one call returns"
            )
        learned = shares(self.eigenvalues, self._solve(n, alpha, np.zeros(n.size))[0])[0]
        return np.where(self.eigenvalues > 0, learned, 0).reshape(*shape, self.eigenvalues.size)

    def optimal_alpha(self, n: ArrayLike, noise_variance: ArrayLike = 0) -> Floats:
        """The ridge that minimises the risk of `krr`: perhaps 0, or inf if nothing can be learned.

        Examples
        --------
        >>> from mmtheory import kernel
        >>> isotropic = kernel.Spectrum([0.01], energy=[1], multiplicity=100)
        >>> print(f"{isotropic.optimal_alpha(n=50, noise_variance=0.25):.10f}")
        0.2500000000
        """
        shape, (n, noise) = _points(n=n, noise_variance=noise_variance)
        alpha = tuning.optimal_alpha(self._octaves, n, noise)
        finite = alpha < np.inf
        self._solve(n[finite], alpha[finite], noise[finite])  # refuses where the theory fails
        return alpha.reshape(shape)[()]

    def samples_for(
        self, risk: ArrayLike, alpha: ArrayLike = 0, noise_variance: ArrayLike = 0
    ) -> Floats:
        """The least n at which the risk of `krr` is down to `risk`, or NaN if it never is.

        The answer is not rounded. With multiple descent, the risk may rise again at a larger n.

        Examples
        --------
        >>> from mmtheory import kernel
        >>> spectrum = kernel.sphere("exponential", d=24, target=[0, 1, 1, 0.5])
        >>> print(f"{spectrum.samples_for(risk=1, noise_variance=0.25):.1f}")
        476.3
        """
        shape, (risk, alpha, noise) = _points(risk=risk, alpha=alpha, noise_variance=noise_variance)
        n = tuning.samples_for(self._octaves, risk, alpha, noise)
        never = self._octaves.lost_energy - self.tail_energy
        if self._tail_eigenvalue and (unknown := np.isnan(n) & (risk > never)).any():
            raise InputValueError(
                f"risk={risk[unknown][0]:g} is below the energy of the degrees that this spectrum "
                f"leaves out, {self.tail_energy:.3g}"
            )
        if isinstance(law := self.geometry, PowerLaw) and law.size is None:
            # The ridgeless risk falls to this limit; below it, only the cut-off tail crosses.
            n[(alpha == 0) & (risk <= noise * (law.capacity - 1)) & (n > 1e6)] = np.nan
        found = (n > 0) & (n < np.inf)
        try:
            self._solve(n[found], alpha[found], noise[found])
        except NoTheoryError as error:
            raise NoTheoryError(
                f"the risk is not reached where the theory holds; {error}"
            ) from None
        return n.reshape(shape)[()]

    def staircase(self, n: ArrayLike) -> Floats:
        """The risk as the dimension grows, between steps: the energy of the levels not learned.

        Levels are learned whole, from the largest eigenvalue down, while their multiplicities sum
        to at most n. At a finite dimension this is too low; `krr` is the better prediction.

        Examples
        --------
        >>> from mmtheory import kernel
        >>> kernel.sphere("exponential", d=24, target=[0, 1, 1, 0.5]).staircase([10, 100, 1000])
        array([2.5, 1.5, 0.5])
        """
        shape, (n,) = _points(n=n)
        left = unlearned(self.eigenvalues, self.multiplicity, self.energy, n)
        return (left + self.tail_energy).reshape(shape)[()]

    def shrinkage_limit(self, n: ArrayLike, alpha: ArrayLike = 0) -> Floats:
        """The risk as the dimension grows, by the tutorial's shrinkage formula.

        Each level is multiplied by x/(x + ridge/n), where the ridge is `alpha` plus the trace of
        the levels that `staircase` leaves unlearned; there is no variance. At a finite dimension
        this is too low; `krr` is the better prediction.

        Examples
        --------
        >>> from mmtheory import kernel
        >>> spectrum = kernel.sphere("exponential", d=10_000, target=[0, 1, 1])
        >>> print(f"{spectrum.shrinkage_limit(1e6):.3f} {spectrum.krr(1e6).risk:.3f}")
        0.973 0.992
        """
        shape, (n, alpha) = _points(n=n, alpha=alpha)
        masses = self.eigenvalues * self.multiplicity
        ridge = alpha + self.tail_trace + unlearned(self.eigenvalues, self.multiplicity, masses, n)
        with np.errstate(divide="ignore"):
            return self._octaves.errors(np.log(ridge) - np.log(n)).bias.reshape(shape)[()]

    @cached_property
    def _octaves(self) -> Octaves:
        return Octaves(
            self.eigenvalues, self.multiplicity, self.energy, self.tail_trace, self.tail_energy
        )

    def _solve(
        self, n: Floats, alpha: Floats, noise: Floats, width: Floats | None = None
    ) -> tuple[Floats, dict[str, Floats]]:
        """Return log kappa and the errors at flat points, unless they cannot be trusted."""
        width = np.full(n.size, np.inf) if width is None else width
        log_kappa = solve_log_kappa(self._octaves, n, width, alpha)
        columns = risk_columns(self._octaves, n, width, alpha, noise, log_kappa)
        size, ridge = np.minimum(n, width), columns["effective_ridge"]

        def refuse(where: Bools, reason: str) -> None:
            if where.any():
                at = np.argmax(where)
                raise NoTheoryError(f"no prediction at n={n[at]:g}, alpha={alpha[at]:g}: {reason}")

        if isinstance(self.geometry, Geometry):
            refuse(*self.geometry.far_off(n, width, alpha, ridge, self._octaves.rank))
        if self._tail_eigenvalue:
            with np.errstate(all="ignore"):
                learned = self._tail_eigenvalue * n / ridge
                weight = self.tail_trace / ridge * (n / size) + self.tail_energy / columns["risk"]
                refuse(
                    learned * weight > _TRUNCATION_TOLERANCE,
                    "the fit would learn levels past those that this spectrum resolves. Use "
                    "a smaller n or a larger alpha, or give h as a power series",
                )
        return log_kappa, columns

    def _built(self, geometry: Geometry | PowerLaw, tail_eigenvalue: float) -> "Spectrum":
        """Record a builder's arguments, and how large the eigenvalues that it left out are."""
        vars(self).update(geometry=geometry, _tail_eigenvalue=tail_eigenvalue)
        return self

    def _key(self) -> tuple[Any, ...]:
        arrays = (self.eigenvalues, self.energy, self.multiplicity)
        return (*(x.tobytes() for x in arrays), self.tail_trace, self.tail_energy, self.geometry)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spectrum) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        lines = []
        for name in ("eigenvalues", "energy", "multiplicity"):
            values = getattr(self, name)
            first = ", ".join(f"{value:.6g}" for value in values[:5])
            more = f", ... {values.size - 5:,} more" if values.size > 5 else ""
            lines.append(f"{name}=[{first}{more}]")
        lines += [f"tail_trace={self.tail_trace:.6g}", f"tail_energy={self.tail_energy:.6g}"]
        return "Spectrum(\n" + "".join(f"    {line},\n" for line in lines) + ")"
