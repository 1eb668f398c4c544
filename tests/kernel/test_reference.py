import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mmtheory import kernel
from tests.reference import load

REFERENCE = load("kernel")


def name(case):
    return f"{case.get('spectrum', {}).get('builder')}-{case['call']}"


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=name)
def test_values_computed_in_eighty_digits(case):
    arguments = dict(case.get("spectrum", {}))
    builder = arguments.pop("builder", None)
    subject = getattr(kernel, builder)(**arguments) if builder else kernel
    result = subject if case["call"] == "levels" else getattr(subject, case["call"])(**case["at"])
    # The reference integrates spiked kernels in doubles, by a rule that is good to 1e-7.
    tolerance = 1e-7 if builder == "spiked" and arguments["h"] == "relu_ntk" else 1e-10
    for field, expected in case["expected"].items():
        value = getattr(result, field)
        value = value[: case["at"]["count"]] if case["call"] == "levels" else value
        assert_allclose(value, np.array(expected, dtype=float), rtol=tolerance, err_msg=field)


@pytest.mark.parametrize("case", REFERENCE["peers"], ids=lambda case: case["origin"][:20])
def test_other_programs(case):
    levels = {
        key: np.arange(1.0, x["modes"] + 1) ** -x["power_law"] if isinstance(x, dict) else x
        for key, x in case["spectrum"].items()
    }
    risk = kernel.Spectrum(**levels).krr(**case["at"]).risk
    assert_allclose(risk, case["expected"]["risk"], rtol=case["tolerance"])


def test_small_eigenvalues_in_high_dimension_keep_their_digits():
    # Gamma(d/2) 2^nu I_(k+nu)(1), with nu = d/2 - 1, in 60 digits
    expected = [
        (0, 1.000250031221378, 1),
        (1, 5.001248907044036e-04, 2000),
        (2, 2.498125704532784e-07, 2000999),
        (3, 1.246569402750748e-10, 1335332000),
        (8, 3.79959921021946e-27, 6438518350003676758250),
    ]
    degrees, eigenvalues, multiplicity = np.array(expected, dtype=float).T
    spectrum = kernel.sphere([1 / math.factorial(j) for j in range(30)], 2000, [1])
    assert_allclose(spectrum.eigenvalues[degrees.astype(int)], eigenvalues, rtol=1e-13)
    assert_allclose(spectrum.multiplicity[degrees.astype(int)], multiplicity, rtol=1e-15)
