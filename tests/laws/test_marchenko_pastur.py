import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

import mmtheory as mm
from tests.models import log_floats

laws = log_floats(1e-4, 1e4).map(mm.MarchenkoPastur)


def test_the_atom_and_the_hard_edge():
    # From a 30-digit quadrature of the density.
    law, x = mm.MarchenkoPastur(4), [-np.inf, -1, 0, 0.5, 1, 4, 9, np.inf]
    assert_allclose(law.cdf(x), [0, 0, 0.75, 0.75, 0.75, 0.888347520318834, 1, 1], rtol=1e-14)
    assert_allclose(law.pdf(x), [0, 0, 0, 0, 0, 0.03852527775384374, 0, 0], rtol=1e-14)
    assert_array_equal(law.ppf([0, 0.75, 1]), [0, 0, 9])
    law, x = mm.MarchenkoPastur(1), [-1, 0, 1e-12, 1]
    assert_allclose(law.cdf(x), [0, 0, 6.366197723675548e-07, 0.6089977810442294], rtol=1e-14)
    assert_allclose(law.pdf(x), [0, np.inf, 318309.8861837509, 0.2756644477108960], rtol=1e-14)


@given(laws)
def test_mass_one_and_a_monotone_cdf(law):
    assert_allclose(law.expect(np.ones_like), 1, rtol=1e-13)
    cdf = law.cdf(np.linspace(*law.support, 200))
    assert (cdf[0], cdf[-1]) == (law.atom, 1)
    assert np.all(np.diff(cdf) > 0)


@given(laws)
def test_ppf_inverts_the_cdf_and_expect_finds_a_jump(law):
    q = law.atom + (1 - law.atom) * np.array([1e-4, 0.3, 0.999])
    x = law.ppf(q)
    assert_allclose(law.cdf(x), q, rtol=1e-10)
    assert_allclose(law.expect(lambda m: m <= x[1]), q[1], rtol=1e-11)


@settings(max_examples=8)
@given(laws)
def test_closed_forms_match_quadrature(law):
    assert_allclose(law.moment([0, 1, 5]), [1, 1, law.expect(lambda m: m**5)], rtol=1e-12)
    for z in (-1e-3, -1e8, 2 * law.support[1]):
        assert_allclose(law.stieltjes(z), law.expect(lambda m, z=z: 1 / (m - z)), rtol=1e-11)
    middle = np.mean(law.support)
    transform = law.stieltjes([middle + 1e-13j, middle - 1e-13j])
    assert_allclose(transform.imag, np.pi * law.pdf(middle) * np.array([1, -1]), rtol=1e-7)


def test_singular_integrands():
    assert_allclose(mm.MarchenkoPastur(1).expect(np.log), -1, rtol=1e-12)
    assert_allclose(mm.MarchenkoPastur(0.5).stieltjes(0), 2)
    with pytest.raises(mm.ConvergenceError, match="diverges"):
        mm.MarchenkoPastur(1).expect(np.reciprocal)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mm.MarchenkoPastur(0), "ratio must be positive"),
        (lambda: mm.MarchenkoPastur(2).cdf(np.nan), "x must be"),
        (lambda: mm.MarchenkoPastur(2).ppf(2), "between 0 and 1"),
        (lambda: mm.MarchenkoPastur(2).moment(0.5), "whole number"),
        (lambda: mm.MarchenkoPastur(2).stieltjes(1), "outside the spectrum"),
        (lambda: mm.MarchenkoPastur(2).stieltjes(0), "outside the spectrum"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
