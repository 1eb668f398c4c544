"""A spectrum that a user wrote, made safe for the solver."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmtheory.classification.spectra.base import FeatureSpectrum, Sums
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.errors import InputTypeError, InputValueError
from mmtheory.numerics.precision import is_extended, like, users_code_in_mpmath
from mmtheory.numerics.quadrature import legendre_rule

_PROBES = np.geomspace(1e-2, 1e2, 9)  # values of lambda over the mean eigenvalue
_STEP = 1e-5  # of a central difference, which is then good to 1e-10
_AGREEMENT = 1e-8

_ERROR_OF_S1 = 4 * np.finfo(float).eps  # so 1 - s1, found by subtraction, is off by this much
_NEEDS_MENDING = 1e-3  # below this, 1 - s1 has lost three digits
_USELESS = _ERROR_OF_S1 / 1e-10  # and below this, it has fewer than the ten that results promise
_NODES = 4  # integrate t1 to rounding while lambda is below a hundredth of every eigenvalue


@dataclass(frozen=True, eq=False)
class SuppliedSpectrum(FeatureSpectrum):
    """The sums of `given`, with the digits restored that `Sums.from_six` loses near 0."""

    given: FeatureSpectrum

    def __post_init__(self) -> None:
        if not isinstance(self.given, FeatureSpectrum):
            raise InputTypeError(f"spectrum must be a FeatureSpectrum, got {self.given!r}")
        if swept := self.given.varying():
            raise InputValueError(f"only a link's parameters sweep, not a spectrum's {min(swept)}")
        _require_consistent(self.given)

    def sums(self, lam: Floats) -> Sums:
        """The sums at one lambda >= 0 for each point."""
        if is_extended(lam):  # whose guard digits absorb the loss
            with users_code_in_mpmath("the spectrum"):
                return Sums(*(like(lam, x)[()] for x in self.given.sums(lam)))
        sums = self.given.sums(lam)
        return self._mended(sums, lam) if np.any(sums.odds < _NEEDS_MENDING) else sums

    def _mended(self, sums: Sums, lam: Floats) -> Sums:
        """Find 1 - s1 as its value at 0 plus the integral of t1, which has no cancellation."""
        unseen = 1 - self.given.sums(np.zeros(1)).s1[0]
        nodes, weights = legendre_rule(_NODES)
        mean_t1 = sum(w * self.given.sums(x * lam).t1 for x, w in zip(nodes, weights, strict=True))
        lost: Any = (unseen if unseen > _ERROR_OF_S1 else 0) + lam * mean_t1
        agrees = abs(lost - (1 - sums.s1)) < 2 * _ERROR_OF_S1
        # Where neither way will do, NaN makes the solver raise.
        unmended = np.where(1 - sums.s1 > _USELESS, 1, np.nan)
        odds = np.where(agrees, lost / sums.s1, unmended * sums.odds)
        # Since s2 = s1 - lambda t1, s2 - s1^2 = s1 (1 - s1) - lambda t1.
        spread = np.where(agrees, odds - lam * sums.t1 / sums.s1**2, sums.spread)
        return sums._replace(odds=odds[()], spread=spread[()])


def _require_consistent(spectrum: FeatureSpectrum) -> None:
    """Hold the sums to the identities of every spectrum, which a slip in one would break."""
    at_zero = spectrum.sums(np.zeros(1))
    if not (isinstance(at_zero, Sums) and all(np.shape(x) == (1,) for x in at_zero)):
        raise InputTypeError("sums(lam) must return Sums whose fields have the shape of lam")
    if not 0 < at_zero.s1[0] <= 1 + _ERROR_OF_S1:
        raise InputValueError(f"s1 at lambda = 0 must be in (0, 1], got {at_zero.s1[0]}")
    lam = spectrum.mean * _PROBES
    sums, ahead, behind = (spectrum.sums(lam * (1 + h)) for h in (0, _STEP, -_STEP))
    fall = Sums(*((b - a) / (2 * _STEP) for a, b in zip(ahead, behind, strict=True)))
    identities = {  # the error in each, and the sum that its terms are parts of
        "d2 = d1 - lambda e1": (sums.d2 + lam * sums.e1 - sums.d1, sums.d1),
        "s2 = s1 - lambda t1": (sums.s2 + lam * sums.t1 - sums.s1, sums.s1),
        "e1 = -d(d1)/d(lambda)": (lam * sums.e1 - fall.d1, sums.d1),
        "t1 = -d(s1)/d(lambda)": (lam * sums.t1 - fall.s1, sums.s1),
        "odds = (1 - s1)/s1": ((1 + sums.odds) * sums.s1 - 1, 1),
    }
    for identity, (error, size) in identities.items():
        if not np.all(np.abs(error) <= _AGREEMENT * size):
            raise InputValueError(f"the sums of a spectrum must obey {identity}, and these do not")
