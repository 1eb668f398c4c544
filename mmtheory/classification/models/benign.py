"""The rates of benign overfitting: (30) of Montanari, Ruan, Saeed and Sohn."""

import numpy as np

from mmtheory.classification.models.covariance import Levels
from mmtheory.numerics.arrays import Columns, Floats, Indices
from mmtheory.numerics.errors import InputValueError


def overfitting_rates(levels: Levels, n: Floats, cut: Floats | None) -> Columns:
    """B_n and V_n at each n, at the given cuts or at the best ones."""
    if not levels.rho:
        raise InputValueError("benign_overfitting needs a signal, but theta' covariance theta is 0")
    order = np.argsort(levels.eigenvalues)
    order = order[levels.eigenvalues[order] > 0]
    # In logarithms, since the squares of a steep spectrum underflow.
    x = np.log(levels.eigenvalues[order])
    with np.errstate(divide="ignore"):
        log_theta2 = 2 * np.log(np.abs(levels.theta[order]) / levels.rho)

    def running(terms: Floats) -> Floats:
        return np.append(-np.inf, np.logaddexp.accumulate(terms))

    # Entry i of each sum is for the cut that leaves the i smallest eigenvalues unlearned.
    trace, unlearned = running(x), np.exp(running(x + log_theta2))
    shrunk = np.exp(2 * trace + running((log_theta2 - x)[::-1])[::-1])
    flatness = np.append(np.inf, np.exp(running(2 * x)[1:] - 2 * trace[1:]))

    def rates(n: Floats | float, count: Indices) -> tuple[Floats, Floats]:
        """B_n and V_n when `count` eigenvalues are left unlearned."""
        return shrunk[count] / n**2 + unlearned[count], (x.size - count) / n + n * flatness[count]

    if cut is None:  # never between equal eigenvalues
        cuts = np.append(np.flatnonzero(np.diff(levels.eigenvalues[order])) + 1, x.size)
        count = np.array([cuts[np.argmin(np.add(*rates(size, cuts)))] for size in n], dtype=np.intp)
        cut = levels.eigenvalues[order[count - 1]]
    else:
        count = np.searchsorted(levels.eigenvalues[order], cut, side="right")
    bias, variance = rates(n, count)
    return {"cut": cut, "bias_bound": bias, "variance_bound": variance}
