"""Peak error against digits=30, by region: python -m tests.benchmarks.accuracy [models]"""

import sys

import numpy as np
from scipy.special import ndtri

import mmtheory as mm
from tests.models import log_uniform, ratios, threshold

FIELDS = ("margin", "test_error", "support_fraction", "pi1", "pi2", "c1", "c2", "s")
ORDINARY = {
    "strength": (0.3, 10),
    "minority": (0.1, 0.5),
    "condition": (1, 100),
    "n_over_d": (0.1, 100),
    "distance": (0.1, 100),
}
REGIONS = {
    "ordinary": {},
    "strength 1e-4 to 0.3": {"strength": (1e-4, 0.3)},
    "strength 10 to 1e4": {"strength": (10, 1e4)},
    "a class of 1 in 10 to 1 in 10,000": {"minority": (1e-4, 0.1)},
    "condition number 100 to 1e12": {"condition": (100, 1e12)},
    "n/d 1e-4 to 1e6": {"n_over_d": (1e-4, 1e6)},
    "distance 100 to 1e6": {"distance": (100, 1e6)},
    "distance 1e-3 to 0.1": {"distance": (1e-3, 0.1)},
    "distance 1e-5 to 1e-3": {"distance": (1e-5, 1e-3)},
    "distance 1e-7 to 1e-5": {"distance": (1e-7, 1e-5)},
    "the same, with a rare class": {"distance": (1e-7, 1e-5), "minority": (1e-4, 0.1)},
}


def errors(rng, ranges):
    """Relative errors of the threshold, of a lone point, and of the same point in a large batch."""
    draw = {name: log_uniform(rng, *ends) for name, ends in (ORDINARY | ranges).items()}
    unbalanced = "minority" in ranges or rng.random() < 0.5
    offset = unbalanced * ndtri(draw["minority"]) * np.hypot(draw["strength"], 1.7)
    link = mm.Logistic(draw["strength"], offset)
    if rng.random() < 0.3:
        link = mm.Probit(link.strength / 1.7, offset / 1.7, flip=0.01 * ("minority" not in ranges))
    if "n_over_d" in ranges or ("condition" not in ranges and rng.random() < 0.5):
        model = mm.RandomFeatures(link, str(rng.choice(["tanh", "relu", "sign"])), unbalanced)
        exact_edge = model.threshold(n_over_d=draw["n_over_d"], digits=30).p_over_n
    else:
        eigenvalues = draw["condition"] ** np.array([0, -0.5, -1])
        theta = rng.standard_normal(3)
        model = mm.IndependentFeatures(
            link, eigenvalues, theta / np.sqrt(eigenvalues @ theta**2), None, unbalanced
        )
        exact_edge = model.threshold(digits=30).p_over_n
    edge = threshold(model, draw["n_over_d"])
    at = ratios(model, edge * (1 + draw["distance"]), draw["n_over_d"])
    exact = model.max_margin(**at, digits=30)
    gaps = [abs(edge / exact_edge - 1)]
    for size in (1, 500):
        result = model.max_margin(**{name: np.full(size, value) for name, value in at.items()})
        gaps.append(
            max(abs(getattr(result, name)[0] / getattr(exact, name) - 1) for name in FIELDS)
        )
    return [float(gap) for gap in gaps]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 12
    print("| Region | Threshold | A lone point | In a batch |\n|---|--:|--:|--:|")
    for seed, (region, ranges) in enumerate(REGIONS.items()):
        rng = np.random.default_rng(seed)
        peaks = np.max([errors(rng, ranges) for _ in range(count)], axis=0)
        print(f"| {region} | {' | '.join(f'{peak:.0e}' for peak in peaks)} |", flush=True)
