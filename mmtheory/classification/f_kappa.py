"""The function F_kappa of (208), in the variables of the paper."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mmtheory.laws.labels import labels_of
from mmtheory.laws.links import Link, checked_link
from mmtheory.laws.ramp import ramp_moments
from mmtheory.numerics.arrays import Floats, chunks
from mmtheory.numerics.checks import flat_points, real_array
from mmtheory.numerics.records import Record


@dataclass(frozen=True, eq=False, repr=False)
class FKappa(Record):
    """F_kappa and its gradient, which is NaN at the origin, where F_0 has a corner."""

    inputs: ClassVar = ("c1", "c2", "kappa")
    kappa: Floats
    c1: Floats
    c2: Floats
    value: Floats
    d_c1: Floats
    d_c2: Floats


def f_kappa(link: Link, kappa: ArrayLike, c1: ArrayLike, c2: ArrayLike) -> FKappa:
    """``E[(kappa - c1 Y G - c2 Z)_+^2]^(1/2)``, where P(Y = +1 | G) = link(G).

    Parameters
    ----------
    link : Link
    kappa, c1, c2 : array_like
        They broadcast; `kappa` and `c2` are at least 0.

    Returns
    -------
    FKappa
        With the fields `value`, `d_c1` and `d_c2`.

    Examples
    --------
    >>> import mmtheory as mm
    >>> f = mm.f_kappa(mm.Logistic(strength=2), kappa=1, c1=0.3, c2=0.8)
    >>> print(f"{f.value:.6f} {f.d_c1:.6f} {f.d_c2:.6f}")
    1.145201 -0.333363 0.584370
    """
    shape, (kappa, c1, c2) = flat_points(
        kappa=real_array("kappa", kappa, "non-negative"),
        c1=real_array("c1", c1),
        c2=real_array("c2", c2, "non-negative"),
    )
    (side,) = labels_of(checked_link(link), intercept=False).for_batch(kappa.size).sides
    # F is homogeneous, and c2 = 0 is reached to rounding by a c2 that is merely tiny.
    size = np.maximum(np.maximum(kappa, np.abs(c1)), c2)
    shift, slope, noise = np.array([kappa, c1, c2]) / np.where(size > 0, size, 1)
    unit = np.maximum(noise, 1e-30)
    moments = np.empty((3, kappa.size))
    for part in chunks(kappa.size):
        moments[:, part] = ramp_moments(side, shift[part] / unit[part], slope[part] / unit[part])[
            1:, 0
        ]
    m1, m2, m0 = moments
    root = np.sqrt(m2)
    gradient = np.where(size > 0, [-m1 / root, m0 * (noise / unit) / root], np.nan)
    value = size * unit * root
    return FKappa.from_columns(
        shape, kappa=kappa, c1=c1, c2=c2, value=value, d_c1=gradient[0], d_c2=gradient[1]
    )
