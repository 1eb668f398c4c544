"""Slow, independent answers for small problems."""

from fractions import Fraction

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog


def exact_margin(X, y, fit_intercept):
    """The margin by Wolfe's algorithm in rationals; with an intercept, on all pairs of rows."""
    rows = np.array([[Fraction(x) for x in row] for row in np.asarray(X, dtype=float).tolist()])
    if fit_intercept:
        rows = np.array([(high - low) / 2 for high in rows[y > 0] for low in rows[y < 0]])
    else:
        rows = np.where(y[:, None] > 0, rows, -rows)
    corral, weights = rows[:1], np.array([Fraction(1)])
    while True:
        point = weights @ corral
        scores = rows @ point
        if scores.min() >= point @ point:
            return float(point @ point) ** 0.5
        corral, weights = np.vstack([corral, rows[scores.argmin()]]), np.append(weights, 0)
        while min(target := _affine_weights(corral)) < 0:
            step = min(w / (w - t) for w, t in zip(weights, target, strict=True) if t < 0)
            weights = weights + step * (target - weights)
            corral, weights = corral[weights > 0], weights[weights > 0]
        corral, weights = corral[target > 0], target[target > 0]


def _affine_weights(corral):
    system = np.column_stack([corral @ corral.T + 1, [Fraction(1)] * len(corral)])
    for i in range(len(corral)):
        pivot = system[i] / system[i, i]
        system = system - np.outer(system[:, i], pivot)
        system[i] = pivot
    return system[:, -1] / system[:, -1].sum()


def separation_by_lp(X, y, fit_intercept):
    """Perfect rows, infinite and aliased columns. Reliable for small whole numbers."""
    A = y[:, None] * (np.column_stack([X, np.ones(len(X))]) if fit_intercept else X)
    n, p = A.shape
    costs, bounds = np.r_[np.zeros(p), -np.ones(n)], [(None, None)] * p + [(0, 1)] * n
    perfect = linprog(costs, np.hstack([-A, np.eye(n)]), np.zeros(n), bounds=bounds).x[p:] > 0.5
    aliased = np.abs(null_space(A)).max(axis=1, initial=0) > 1e-9
    infinite = {}
    for j in np.flatnonzero(~aliased & perfect.any()):
        up, down = (
            linprog(sign * np.eye(p)[j], -A, np.zeros(n), bounds=(-1, 1)).fun < -1e-7
            for sign in (-1, 1)
        )
        if up or down:
            infinite[j] = int(up) - int(down)
    return np.flatnonzero(perfect).tolist(), infinite, np.flatnonzero(aliased).tolist()
