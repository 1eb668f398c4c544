"""A model for a spectrum of the user's own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmtheory.classification.models.one_ratio import OneRatioModel
from mmtheory.classification.spectra import FeatureSpectrum, Sums
from mmtheory.laws.link import Link
from mmtheory.numerics.errors import InputTypeError, InputValueError
from mmtheory.numerics.precision import Convert

_PROBES = np.geomspace(1e-2, 1e2, 9)  # values of lambda over the mean eigenvalue
_STEP = 1e-5  # of a central difference, which is then good to 1e-10
_AGREEMENT = 1e-8


@dataclass(frozen=True, eq=False, repr=False)
class CustomFeatures(OneRatioModel):
    """Gaussian features with any spectrum, and P(y = +1) = link(G) for a standard normal G.

    Parameters
    ----------
    link : Link
    spectrum : FeatureSpectrum
        Its signal weights say how much of G each eigenvalue's features explain.
    fit_intercept : bool

    Examples
    --------
    Isotropic features that see only 80% of the variance of the teacher's score:

    >>> import mmtheory as mm
    >>> class PartlyHidden(mm.FeatureSpectrum):
    ...     def sums(self, lam):
    ...         k = 1 / (1 + lam)
    ...         return mm.Sums.from_six(
    ...             d1=k, d2=k**2, e1=k**2, s1=0.8 * k, s2=0.8 * k**2, t1=0.8 * k**2
    ...         )
    >>> print(f"{mm.CustomFeatures(mm.Sign(), PartlyHidden()).threshold().p_over_n:.4f}")
    0.2417
    """

    link: Link
    spectrum: FeatureSpectrum
    fit_intercept: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.spectrum, FeatureSpectrum):
            raise InputTypeError(f"spectrum must be a FeatureSpectrum, got {self.spectrum!r}")
        super().__post_init__()

    def _spectrum(self, convert: Convert) -> tuple[FeatureSpectrum, Any]:
        _require_consistent(self.spectrum)  # at every use, since the user's object may change
        return self.spectrum, None


def _require_consistent(spectrum: FeatureSpectrum) -> None:
    """Hold the sums to the identities of every spectrum, which a slip in one would break."""
    lam = spectrum.mean * _PROBES
    sums, ahead, behind = (spectrum.sums(lam * (1 + h)) for h in (0, _STEP, -_STEP))
    if not (isinstance(sums, Sums) and all(np.shape(x) == lam.shape for x in sums)):
        raise InputTypeError("sums(lam) must return Sums whose fields have the shape of lam")
    fall_in_d1, fall_in_s1 = (
        (behind.d1 - ahead.d1) / (2 * _STEP),
        (behind.s1 - ahead.s1) / (2 * _STEP),
    )
    identities = {  # each with the sum that its terms are parts of
        "d2 = d1 - lambda e1": (sums.d2 + lam * sums.e1 - sums.d1, sums.d1),
        "s2 = s1 - lambda t1": (sums.s2 + lam * sums.t1 - sums.s1, sums.s1),
        "e1 = -d(d1)/d(lambda)": (lam * sums.e1 - fall_in_d1, sums.d1),
        "t1 = -d(s1)/d(lambda)": (lam * sums.t1 - fall_in_s1, sums.s1),
        "odds = (1 - s1)/s1": ((1 + sums.odds) * sums.s1 - 1, 1),
    }
    for identity, (error, size) in identities.items():
        if not np.all(np.abs(error) <= _AGREEMENT * size):
            raise InputValueError(f"the sums of a spectrum must obey {identity}, and these do not")
    seen = float(spectrum.sums(np.zeros(1)).s1[0])
    if not 0 < seen <= 1 + 1e-12:
        raise InputValueError(f"s1 at lambda = 0 must be above 0 and at most 1, got {seen}")
