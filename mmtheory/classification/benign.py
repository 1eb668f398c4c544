"""The rates of benign overfitting: (30) of Montanari, Ruan, Saeed and Sohn."""

import numpy as np

from mmtheory.classification.levels import Levels
from mmtheory.classification.problem import Columns
from mmtheory.numerics.arrays import Floats, Indices


def overfitting_rates(levels: Levels, n: Floats, cut: Floats | None) -> Columns:
    """B_n and V_n at each n, at the given cuts or at the best ones."""
    if not levels.rho:
        raise ValueError("benign_overfitting needs a signal, but theta' covariance theta is 0")
    order = np.argsort(levels.eigenvalues)
    order = order[levels.eigenvalues[order] > 0]
    top = levels.eigenvalues[order[-1]]
    x, energy = levels.eigenvalues[order] / top, (levels.theta[order] / levels.rho) ** 2 * top

    def running(terms: Floats) -> Floats:
        return np.append(0, np.cumsum(terms))

    # Entry j of each sum is for the cut that leaves the j smallest eigenvalues unlearned.
    trace, squares, unlearned = running(x), running(x * x), running(x * energy)
    learned = running((energy / x)[::-1])[::-1]
    with np.errstate(invalid="ignore"):
        flatness = np.where(trace > 0, squares / trace**2, np.inf)

    def rates(n: Floats | float, j: Indices) -> tuple[Floats, Floats]:
        return (trace[j] / n) ** 2 * learned[j] + unlearned[j], (x.size - j) / n + n * flatness[j]

    if cut is None:
        cuts = np.append(np.flatnonzero(np.diff(x)) + 1, x.size)  # never between equal eigenvalues
        j = np.array([cuts[np.argmin(np.add(*rates(size, cuts)))] for size in n], dtype=np.intp)
        cut = levels.eigenvalues[order[j - 1]]
    else:
        j = np.searchsorted(levels.eigenvalues[order], cut, side="right")
    bias, variance = rates(n, j)
    return {"cut": cut, "bias_bound": bias, "variance_bound": variance}
