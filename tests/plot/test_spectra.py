import numpy as np
import pytest
from numpy.testing import assert_allclose

import mmtheory as mm


@pytest.mark.parametrize("ratio", [0.25, 1, 4])
def test_the_histogram_has_the_mass_of_the_continuous_part(ratio):
    law, Z = mm.MarchenkoPastur(ratio), np.random.default_rng(0).normal(size=(40, int(40 * ratio)))
    ax = mm.plot.spectrum(law, np.linalg.eigvalsh(Z.T @ Z / 40))
    heights, edges, _ = ax.patches[0].get_data()
    assert_allclose(heights @ np.diff(edges), 1 - law.atom)
    x, density = ax.lines[0].get_data()
    assert_allclose(density[50:], law.pdf(x[50:]))
    assert [line.get_ydata()[1] for line in ax.lines[1:]] == [law.atom] * (2 * (ratio > 1))
    assert ax.get_ylim()[1] < 3


def test_a_kernels_levels_are_as_long_as_their_multiplicity():
    ax = mm.plot.spectrum(mm.kernel.Spectrum([0.1, 1], [1, 1], [30, 2]), [0.2, 0.9])
    assert_allclose(ax.lines[0].get_data(), [[0.5, 2.5, 2.5, 32.5], [1, 1, 0.1, 0.1]])
    assert_allclose(ax.lines[1].get_data(), [[1, 2], [0.9, 0.2]])


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="law must be"):
        mm.plot.spectrum([1, 2])
    with pytest.raises(ValueError, match="flat list"):
        mm.plot.spectrum(mm.MarchenkoPastur(1), np.eye(2))
