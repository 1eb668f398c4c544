"""A field in bands of colour, with labelled contours and a colour bar."""

import numpy as np
from matplotlib import patheffects, ticker
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.contour import QuadContourSet

from mmtheory.numerics.arrays import Floats
from mmtheory.plot import style

_CLEARANCE = 0.035  # between a label and a border, as a share of the Axes


def levels_for(values: Floats) -> Floats:
    """Choose round levels that cover `values`; two if they are all alike."""
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-3):
        return np.array([low - 0.01, low + 0.01])
    if low <= 0 or high < 6 * middle:
        return np.asarray(ticker.MaxNLocator(16, steps=[1, 2, 2.5, 5]).tick_values(low, high))
    low = np.quantile(values, 0.05)  # even steps would leave most of the picture in one colour
    steps = (1, 2, 5) if high < 1e4 * low else (1,)
    levels = np.asarray(ticker.LogLocator(subs=steps, numticks=99).tick_values(low, high))
    return np.append(0, levels[np.searchsorted(levels, low) : np.searchsorted(levels, high) + 1])


def fill(
    ax: Axes, x: Floats, y: Floats, values: Floats, levels: Floats, label: str, border: Floats
) -> QuadContourSet:
    """Draw `values`, keeping the labels off the curve whose points are the rows of `border`."""
    values = np.clip(values, levels[0], levels[-1])
    bands = ax.contourf(x, y, values, levels, cmap=style.COLORMAP, norm=BoundaryNorm(levels, 256))
    bands.set_edgecolor("face")  # no hairlines between the bands in a PDF
    ax.figure.colorbar(bands, ax=ax, label=label, format="%.4g", ticks=levels).minorticks_off()
    if levels.size > 2:
        lines = ax.contour(x, y, values, levels[1:-1], colors="w", linewidths=0.5, linestyles="-")
        if places := _places(ax, lines, border):
            for text in ax.clabel(lines, fmt="%.4g", fontsize=8, colors="black", manual=places):
                text.set_path_effects([patheffects.withStroke(linewidth=2, foreground="white")])
    return bands


def on_page(ax: Axes, points: Floats) -> Floats:
    """Return rows of data coordinates as shares of the Axes."""
    return np.asarray((ax.transScale + ax.transLimits).transform(points))


def _places(ax: Axes, lines: QuadContourSet, border: Floats) -> list[tuple[float, float]]:
    """For each contour, the point nearest its middle that is clear of borders and other labels."""
    edge = on_page(ax, border)
    along = np.cumsum(np.linalg.norm(np.diff(edge, axis=0, prepend=edge[:1]), axis=1))
    edge = np.column_stack([np.interp(np.linspace(0, along[-1], 200), along, z) for z in edge.T])
    places, taken = [], np.empty((0, 2))
    for path in lines.get_paths():
        points = np.asarray(path.vertices)
        page = on_page(ax, points)
        clear = np.all(np.abs(page - 0.5) < 0.5 - _CLEARANCE, axis=1)
        for others, distance in ((edge, _CLEARANCE), (taken, 2.5 * _CLEARANCE)):
            clear &= np.all(np.linalg.norm(page[:, None] - others, axis=2) > distance, axis=1)
        if clear.any():
            middle = np.median(page[clear], axis=0)
            best = np.argmin(np.where(clear, np.linalg.norm(page - middle, axis=1), np.inf))
            places.append(tuple(points[best]))
            taken = np.vstack([taken, page[best]])
    return places
