"""The error for a solve that fails, as distinct from bad input."""

from collections.abc import Mapping

import numpy as np

from mmtheory.numerics.arrays import Bools, Floats


class ConvergenceError(RuntimeError):
    """A solve or an integral fell short of its accuracy; the message names the point.

    Examples
    --------
    >>> import numpy as np
    >>> import mmtheory as mm
    >>> try:
    ...     mm.Activation(lambda x: np.sin(1e9 * x))
    ... except mm.ConvergenceError:
    ...     print("too rough to integrate")
    too rough to integrate
    """


def require_converged(
    converged: Bools, task: str, points: Mapping[str, Floats], advice: str = ""
) -> None:
    """Raise `ConvergenceError` unless all of a batch converged, naming the first failed point."""
    if converged.all():
        return
    failed = np.flatnonzero(~converged)
    where = ", ".join(f"{name}={np.ravel(column)[failed[0]]}" for name, column in points.items())
    count = f"{failed.size} of {converged.size} points"
    raise ConvergenceError(f"{task} did not converge at {where} ({count}). {advice}".strip())
