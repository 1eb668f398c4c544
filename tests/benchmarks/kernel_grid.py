"""The models on which the kernel refusals are calibrated, and others drawn at random."""

import math

import numpy as np

from tests.benchmarks.kernel_fits import Case

TARGETS = ([0, 1, 1, 0.5], [0, 1], [0, 0, 1], [0, 0, 0, 1], [1, 0.3, 0.1], "relu", "tanh", "abs")
SIZES = (3, 6, 10, 16, 25, 50, 100, 200, 400, 800, 1600)
RIDGES = (0, 1e-3, 0.03, 1)
TRIALS = 100

EXP, RELU, NTK = "exponential", "relu", "relu_ntk"
LINEAR, QUADRATIC, STEEP = [1, 1], [1, 1, 1], [1, 1, 0.1, 0.01, 1e-3, 1e-4]
NARROW = [round(5**k / math.factorial(k), 9) for k in range(25)]  # exp(5 t)

# fmt: off
SPHERES = [
    *((h, d) for h in (EXP, NTK) for d in (3, 5, 7, 8, 10, 12, 16, 24)),
    (RELU, 4), (RELU, 8), (RELU, 12), (QUADRATIC, 4), (QUADRATIC, 8), (QUADRATIC, 16),
    (LINEAR, 10), (LINEAR, 40), (STEEP, 8), (STEEP, 12), (STEEP, 20), (NARROW, 4), (NARROW, 8),
    (EXP, 100),
]
HYPERCUBES = [
    (EXP, 5), (EXP, 8), (EXP, 10), (EXP, 12), (EXP, 16), (NTK, 6), (NTK, 8), (NTK, 12), (NTK, 20),
    (QUADRATIC, 10), (LINEAR, 12), (STEEP, 16),
]
CYCLIC = [
    (EXP, 5), (EXP, 8), (EXP, 12), (EXP, 16), (EXP, 24), (EXP, 48), (NTK, 8), (RELU, 16),
    (QUADRATIC, 24), (STEEP, 12),
]
CONVOLUTIONAL = [
    (EXP, 12, 12, 12), (EXP, 16, 16, 16), (EXP, 24, 24, 24), (NTK, 16, 16, 16), (EXP, 16, 16, 4),
    (EXP, 24, 24, 8), (EXP, 16, 6, 16), (EXP, 24, 8, 24), (EXP, 12, 4, 12), (EXP, 48, 6, 48),
    (EXP, 120, 10, 120), (NTK, 16, 6, 16), (RELU, 32, 4, 32), (QUADRATIC, 24, 8, 24),
    (EXP, 16, 8, 16), (EXP, 40, 3, 40), (EXP, 16, 6, 8), (EXP, 16, 6, 3), (EXP, 16, 6, 1),
    (EXP, 12, 4, 3), (EXP, 24, 8, 12), (EXP, 10, 3, 1), (NTK, 10, 5, 5), (EXP, 24, 4, 6),
]
SPIKED = [
    (EXP, 40, 4, 10), (EXP, 40, 4, 100), (EXP, 80, 8, 10), (EXP, 80, 8, 1000), (NTK, 60, 6, 10),
    (EXP, 12, 3, 3), (EXP, 200, 3, 30), (NTK, 20, 5, 50),
]
WITH_FEATURES = [
    ("sphere", (RELU, 4)), ("sphere", (RELU, 8)), ("sphere", (RELU, 24)), ("cyclic", (RELU, 16)),
    ("hypercube", (RELU, 12)), ("convolutional", (RELU, 16, 6, 16)),
]
# fmt: on


def with_thresholds(case, gaps):
    """Add sample sizes on each side of the interpolation threshold, if there is one in range."""
    spectrum = case.spectra()[0]
    rank = np.inf if spectrum.tail_trace else spectrum.multiplicity @ (spectrum.eigenvalues > 0)
    threshold = min(rank, case.width or np.inf)
    near = [threshold + sign * gap for gap in gaps for sign in (-1, 1)]
    sizes = {*case.sizes, *(int(n) for n in near if 1 < n <= max(case.sizes))}
    return case._replace(sizes=tuple(sorted(sizes)))


def calibration_cases():
    def case(builder, arguments, largest, trials=TRIALS, width=None, targets=TARGETS):
        sizes = tuple(n for n in SIZES if n <= largest)
        plain = Case(builder, arguments, targets, sizes, RIDGES, trials, width)
        return with_thresholds(plain, gaps=(1, 3, 8))

    yield from (case("sphere", each, 400) for each in SPHERES)
    yield from (case("sphere", (EXP, d), 1600, trials=30) for d in (8, 10, 14))
    yield from (case("hypercube", each, 800 if each[1] < 9 else 400) for each in HYPERCUBES)
    yield from (case("cyclic", each, 200) for each in CYCLIC)
    yield from (case("convolutional", each, 200) for each in CONVOLUTIONAL)
    for each in [(EXP, 12, 5, 1), (EXP, 20, 4, 1), (EXP, 14, 7, 14)]:
        yield with_thresholds(case("convolutional", each, 400, trials=40), gaps=(20, 45))
    yield from (case("spiked", each, 400) for each in SPIKED)
    yield from (case(*each, 200, width=width) for each in WITH_FEATURES for width in (12, 60))
    for law in [(0.5, 40), (1.2, 500), (2, 500), (4, 500), (8, 500)]:
        yield case("power_law", law, 100, trials=2 * TRIALS, targets=(0.1, 0.5, 1.5))


def held_out_cases(count=110):
    """Models, targets, sizes and ridges that played no part in choosing the constants."""
    rng = np.random.default_rng(1)

    def log_uniform(low, high):
        return float(f"{math.exp(rng.uniform(math.log(low), math.log(high))):.3g}")

    def whole(low, high):
        return round(log_uniform(low, high))

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def energies():
        return [0, 0, 0][: rng.integers(3)] + [log_uniform(0.03, 1) for _ in range(pick(1, 2))]

    for index in range(count):
        ratio, d = log_uniform(0.1, 0.8), whole(6, 40)
        h = pick(EXP, EXP, RELU, NTK, [round(ratio**k, 9) for k in range(pick(3, 4, 12))])
        patch = pick(d, *[min(whole(3, 9), d // 2)] * 2)
        builder, arguments, largest = [
            ("sphere", (h, whole(4, 30)), 600),
            ("hypercube", (h, d), 600),
            ("cyclic", (h, d), 250),
            ("convolutional", (h, d, patch, d), 250),
            ("convolutional", (h, d, patch, whole(1, d)), 250),
            ("spiked", (h, d + 10, whole(3, 10), log_uniform(1, 300)), 400),
        ][index % 6]
        functions = pick("relu", "gelu", "abs", "softplus"), pick("sin", "erf", "sign", "sigmoid")
        targets = (energies(), energies(), energies(), *functions)
        if index % 11 == 10:
            builder, arguments, largest = "power_law", (log_uniform(1.1, 6), whole(100, 600)), 80
            targets = (log_uniform(0.1, 0.5), log_uniform(0.5, 2))
        sizes = tuple(sorted({whole(5, largest) for _ in range(7)}))
        ridges = (0, log_uniform(1e-4, 1e-2), log_uniform(1e-2, 1))
        width = whole(15, 300) if h == RELU and builder != "power_law" and pick(0, 1) else None
        case = Case(builder, arguments, targets, sizes, ridges, TRIALS, width)
        yield with_thresholds(case, gaps=[whole(1, 10)])
