"""(208), (212) and (213) as printed, by scipy.integrate.quad; it shares nothing with the solver."""

import numpy as np
from scipy import integrate, optimize
from scipy.special import ndtr


def pdf(x):
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def f_and_gradient(link, kappa, c1, c2):
    def moments(t):
        a = (kappa - c1 * t) / c2
        first = a * ndtr(a) + pdf(a)
        density = pdf(t) * (link(t) + 1 - link(-t))
        return density * np.array([c2**2 * (a * first + ndtr(a)), -c2 * t * first, c2 * ndtr(a)])

    square, *halves = (
        integrate.quad(
            lambda t, k=k: moments(t)[k], -10, 10, points=[0], epsabs=1e-13, epsrel=1e-13, limit=200
        )[0]
        for k in range(3)
    )
    return np.array([square, *halves]) / np.sqrt(square)


def residuals(link, spectrum, gamma, kappa, c1, c2, s):
    """The three equations of (212), and T, for eigenvalues x, shares, and signal weights w2."""
    x, shares, w2 = spectrum
    f, f1, f2 = f_and_gradient(link, kappa, c1, c2)
    b, q = f1 - c1 * f2 / c2, f2 * np.sqrt(x) / c2 + s * np.sqrt(gamma / x)
    return np.array(
        [
            c1 + w2 @ (b * np.sqrt(x) / q),
            c1**2 + c2**2 - gamma * shares @ (x / q**2) - b**2 * w2 @ (x / q**2),
            1 - gamma * shares @ q**-2 - b**2 * w2 @ q**-2,
            (f - c1 * f1 - c2 * f2) / np.sqrt(gamma) - s,
        ]
    )


def max_margin(link, spectrum, gamma):
    """(kappa, c1, c2, s) by scipy.optimize.root, as a research script would find them."""
    solution = optimize.root(
        lambda z: residuals(link, spectrum, gamma, *z), [0.5, 0.5, 0.8, 0.4], tol=1e-11
    )
    assert solution.success
    return solution.x
