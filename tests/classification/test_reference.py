import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mmtheory as mm
from tests.models import link_of, model_of
from tests.reference import load

REFERENCE = load("classification")
SECTIONS = {
    "threshold": ("threshold", 1e-10),
    "max_margin": ("max_margin", 1e-10),
    "corners": ("max_margin", 1e-6),
    "fixed_point": ("fixed_point", 1e-10),
    "wide_limit": ("wide_limit", 1e-10),
    "erm": ("erm", 1e-8),
    "hard": (None, 1e-10),
    "peers": (None, None),
}
CASES = [
    pytest.param({"call": call, "tolerance": tolerance, **case}, id=f"{section}-{index}")
    for section, (call, tolerance) in SECTIONS.items()
    for index, case in enumerate(REFERENCE[section])
]


def check(result, expected, tolerance):
    for name, value in expected.items():
        zero = 1e-12 if abs(value) < 1e-15 else 0
        assert_allclose(getattr(result, name), value, rtol=tolerance, atol=zero, err_msg=name)


@pytest.mark.parametrize("copies", [(), (500,)], ids=["alone", "batch"])
@pytest.mark.parametrize("case", CASES)
def test_models(case, copies):
    # A batch takes the compressed quadrature rules, and a lone point the scalar arithmetic.
    if copies and case["at"].get("loss") == "logistic":
        copies = (5,)
    at = {name: x if name == "loss" else np.full(copies, x) for name, x in case["at"].items()}
    check(getattr(model_of(case), case["call"])(**at), case["expected"], case["tolerance"])


@pytest.mark.parametrize("case", REFERENCE["f_kappa"])
def test_f_kappa(case):
    check(mm.f_kappa(link_of(case), **case["at"]), case["expected"], 1e-10)


@pytest.mark.parametrize("case", REFERENCE["activation"])
def test_activations(case):
    check(mm.Activation(case["name"]), case["expected"], 1e-10)


@pytest.mark.parametrize("case", REFERENCE["thirty_digits"])
def test_thirty_digits(case):
    result = model_of(case).max_margin(**case["at"], digits=30)
    with mpmath.workdps(40):
        for name, value in case["expected"].items():
            assert abs(getattr(result, name) - mpmath.mpf(value)) < 1e-30
