"""Colours, dashes, labels and scales that the plots share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mmtheory.numerics.arrays import Floats

# Okabe and Ito's colours survive colour blindness; dashes and markers carry them into greyscale.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
DASHES = ("-", "--", "-.", ":", (0, (8, 2)), (0, (5, 1.5, 1, 1.5, 1, 1.5)), (0, (2, 1)))
MARKERS = "os^Dv<>"
COLORMAP = "viridis"
POINTS: dict[str, Any] = {
    "linestyle": "none",
    "markersize": 4.5,
    "markerfacecolor": "white",
    "elinewidth": 1,
    "capsize": 2,
    "zorder": 3,
}

_LABELS = {
    "p_over_n": "$p/n$",
    "p_over_d": "$p/d$",
    "n_over_d": "$n/d$",
    "n": "$n$",
    "kappa": r"$\kappa$",
    "pi1": r"$\pi_1$",
    "pi2": r"$\pi_2$",
    "separable": "share separable",
    "strength": "signal strength",
    "support_fraction": "fraction of support vectors",
    "noise_sd": "noise level",
    "lrt_scale": "scale of the likelihood ratio",
}


def axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the Axes of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(6.4, 4.6), layout="constrained")[1]


def axis_label(field: str) -> str:
    """Spell a field's name for a reader."""
    return _LABELS.get(field, field.replace("_", " "))


def plain(text: str) -> str:
    """Keep a user's text from being read as mathematics."""
    return text.replace("$", r"\$")


def scale_for(values: Floats, least_span: float = 20) -> str:
    """Choose "log" for positive values of wide span that a logarithm spreads more evenly."""
    points = np.unique(values[np.isfinite(values)])
    if points.size < 3 or points[0] <= 0 or points[-1] < least_span * points[0]:
        return "linear"
    even = np.linspace(0, 1, points.size)
    linear, log = (np.abs((s - s[0]) / np.ptp(s) - even).max() for s in (points, np.log(points)))
    return "log" if log < linear else "linear"
