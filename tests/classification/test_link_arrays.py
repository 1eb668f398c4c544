"""A link's parameters broadcast like any other argument, and results keep track of them."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import mmtheory as mm
from tests.classification.parts import Cauchit, Levels

LINKS = {
    "strength": mm.Logistic(strength=[[0], [1.5], [20]], offset=0.5),
    "all three": mm.Probit([[0.5], [-2], [4]], offset=[[0], [1], [-3]], flip=[[0.1], [0], [0.01]]),
    "noiseless or not": mm.Sign(offset=[[0], [0], [1]], flip=[[0], [0.1], [0]]),
    "a user's link": Cauchit(strength=[[0.5], [2], [6]]),
}
ONE_RATIO = {
    "threshold": {},
    "bayes_error": {},
    "max_margin": {"p_over_n": [0.3, 2]},
    "fixed_point": {"kappa": [0.1, 2], "p_over_n": 0.3},
    "erm": {"loss": "hinge", "ridge": [0, 0.1], "p_over_n": [0.05, 1]},
    "erm logistic": {"loss": "logistic", "ridge": 0, "p_over_n": [0.05, 1]},
    "optimal_ridge": {"loss": "square", "p_over_n": [0.3, 2]},
    "ratio_for": {"margin": [0.2, 3]},
    "separable_probability": {"n": 2000, "p": [300, 900]},
    "benign_overfitting": {"n": [2, 4]},
}
TWO_RATIOS = {
    "threshold": {"n_over_d": [0.5, 4]},
    "threshold in n": {"p_over_d": [0.5, 4]},
    "max_margin": {"p_over_d": [1, 6], "n_over_d": 3},
    "erm": {"loss": "squared_hinge", "ridge": 0.1, "p_over_d": [1, 6], "n_over_d": 3},
    "wide_limit": {"n_over_d": [0.5, 4]},
    "width_for": {"n_over_d": [0.5, 4], "margin_fraction": 0.8},
}


def columns(answer):
    return answer.to_dict() if hasattr(answer, "to_dict") else {"answer": np.ravel(answer)}


def assert_equals_its_links_alone(model, question, arguments):
    def ask(link):
        return columns(getattr(replace(model, link=link), question.split()[0])(**arguments))

    together, swept = ask(model.link), model.link.varying()
    for k in range(3):
        own = {name: values[k, 0] for name, values in swept.items()}
        for name, alone in ask(replace(model.link, **own)).items():
            found = together[name].reshape(3, -1)[k]
            # A flat minimum is located to about the square root of the accuracy of its values.
            rtol = 1e-6 if question == "optimal_ridge" and name != "test_error" else 1e-9
            assert_allclose(found, alone, rtol=rtol, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("question", ONE_RATIO)
def test_independent_features_equal_a_loop_over_links(link, question):
    model = mm.IndependentFeatures(LINKS[link], [4, 0.25, 1, 0], fit_intercept=link != "strength")
    assert_equals_its_links_alone(model, question, ONE_RATIO[question])


@pytest.mark.parametrize(
    ("link", "activation"),
    [("all three", "relu"), ("noiseless or not", "linear"), ("strength", "abs")],
)
@pytest.mark.parametrize("question", TWO_RATIOS)
def test_random_features_equal_a_loop_over_links(link, activation, question):
    model = mm.RandomFeatures(LINKS[link], activation)
    assert_equals_its_links_alone(model, question, TWO_RATIOS[question])


def test_so_do_a_users_spectrum_f_kappa_and_digits():
    custom = mm.CustomFeatures(LINKS["all three"], Levels(*np.array([[2.0], [1], [0.8]])))
    assert_equals_its_links_alone(custom, "max_margin", {"p_over_n": [0.3, 2]})
    alone = [mm.f_kappa(mm.Logistic(s), 1, 0.3, 0.8).value for s in (0, 2)]
    assert_allclose(mm.f_kappa(mm.Logistic([0, 2]), 1, 0.3, 0.8).value, alone, rtol=1e-14)
    model = mm.IndependentFeatures(mm.Sign(flip=[0.1, 0.5]))
    exact = model.threshold(digits=20).p_over_n
    assert_allclose(exact.astype(float), model.threshold().p_over_n, rtol=1e-14)


@pytest.mark.parametrize("shape", [(3, 2000), (120, 90)])
def test_a_large_grid_equals_points_drawn_from_it(shape):
    """Few links share compressed rules; many take their starts from their neighbours."""
    strength, p_over_n = np.linspace(0, 8, shape[0]), np.geomspace(0.1, 10, shape[1])
    model = mm.IndependentFeatures(mm.Logistic(strength[:, None], 1), fit_intercept=True)
    grid = model.max_margin(p_over_n=p_over_n)
    for row, column in np.random.default_rng(0).integers(shape, size=(20, 2)):
        link = mm.Logistic(strength[row], 1)
        alone = replace(model, link=link).max_margin(p_over_n=p_over_n[column])
        for name in ("margin", "test_error", "intercept"):
            assert_allclose(getattr(grid, name)[row, column], getattr(alone, name), rtol=1e-10)


@pytest.mark.parametrize("strength", [[1, 2], xr.DataArray([1, 2], {"s": ["weak", "strong"]})])
def test_such_a_model_is_still_a_frozen_value(strength):
    model = mm.IndependentFeatures(mm.Logistic(strength))
    copy = pickle.loads(pickle.dumps(model))
    assert (copy, hash(copy)) == (model, hash(model))
    assert model != mm.IndependentFeatures(mm.Logistic([1, 3]))
    assert model != mm.IndependentFeatures(mm.Logistic([[1], [2]]))
    strength[0] = 5
    for each in (model, copy):
        assert each.link.strength[0] == 1
        with pytest.raises(ValueError, match=r"read-only|view"):
            each.link.strength[0] = 5


@pytest.mark.parametrize("sampler", [lambda model: mm.simulate(model, 10, 20), mm.verify])
def test_a_sampler_refuses_what_it_cannot_draw(sampler):
    with pytest.raises(ValueError, match=r"one link at a time.*flip"):
        sampler(mm.IndependentFeatures(mm.Sign(flip=[0, 0.1])))
    with pytest.raises(TypeError, match="CustomFeatures"):
        sampler(mm.CustomFeatures(mm.Sign(), Levels(*np.ones((3, 1)))))


def test_a_result_knows_its_model_and_loss_and_makes_a_frame():
    model = mm.IndependentFeatures(mm.Logistic([[1], [2]], offset=0.5))
    fit = model.erm(loss="hinge", ridge=0.1, p_over_n=[1, 2, 3])
    assert (fit.model, fit.loss) == (model, "hinge")
    frame = fit.to_frame(extra=["sigma"])
    assert [*frame.columns[:3], frame.columns[-1]] == ["strength", "p_over_n", "ridge", "sigma"]
    assert frame.strength.tolist() == [1, 1, 1, 2, 2, 2]
    pd.testing.assert_frame_equal(fit.to_frame(), pd.DataFrame(fit.to_dict()))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).to_frame(), fit.to_frame())
    assert_array_equal(fit.to_xarray().norm.sel(strength=2), fit.norm[1])
    boundary = mm.RandomFeatures(mm.Logistic(), "tanh").threshold(p_over_d=[1, 2]).to_xarray()
    assert boundary.n_over_d.dims == ("p_over_d",)
    with pytest.raises(ValueError, match="extra must be one of m, sigma"):
        fit.to_frame(extra=["sgima"])


def test_a_notebook_shows_a_table_whose_text_stays_text():
    model = mm.IndependentFeatures(mm.CustomLink(lambda t: 0.25 + 0.5 * (t > 0)))
    html = model.max_margin(p_over_n=np.linspace(1, 2, 1000))._repr_html_()
    assert ">test_error</th>" in html
    assert "&lt;lambda&gt;" in html
    assert html.count("<tr>") < 50


def test_named_axes_line_up_by_name_and_not_by_position():
    strength = xr.DataArray([1.0, 2], {"signal": ["weak", "strong"]})
    width = xr.DataArray([3.0, 5], dims="width")
    samples = xr.DataArray([[1.0, 2], [3, 4]], dims=("samples", "width"))
    model = mm.RandomFeatures(mm.Logistic(strength), "tanh")
    dataset = model.max_margin(p_over_d=width, n_over_d=samples).to_xarray()
    assert dataset.margin.sizes == {"signal": 2, "width": 2, "samples": 2}
    alone = mm.RandomFeatures(mm.Logistic(2), "tanh").max_margin(p_over_d=3, n_over_d=3)
    assert_allclose(dataset.margin.sel(signal="strong", width=0, samples=1), alone.margin)
    assert model.width_for(n_over_d=width, margin_fraction=0.5).dims == ("signal", "width")
    assert model.bayes_error().dims == ("signal",)


def test_the_kernel_theory_lines_them_up_too():
    spectrum = mm.kernel.Spectrum([1, 0.02], [1, 1], [1, 30])
    n, alpha = xr.DataArray([10, 50], dims="a"), xr.DataArray([0.1, 1], dims="b")
    assert_allclose(spectrum.krr(n, alpha).to_xarray().risk[1, 0], spectrum.krr(50, 0.1).risk)
    assert spectrum.shrinkage(n, alpha).dims == ("a", "b", "level")
    assert spectrum.optimal_alpha(n, alpha).dims == ("a", "b")
    assert mm.kernel.polynomial_limit(n, alpha).bias_factor.shape == (2, 2)


@pytest.mark.parametrize(
    ("n_over_d", "message"),
    [
        (xr.DataArray([1, 2], {"x": [0, 5]}), "must agree"),
        (xr.DataArray([1, 2, 3], dims="x"), "must agree"),
        ([[1], [2]], "make it a DataArray too"),
    ],
)
def test_axes_that_cannot_be_lined_up_are_refused(n_over_d, message):
    model = mm.RandomFeatures(mm.Logistic(), "tanh")
    with pytest.raises(ValueError, match=message):
        model.max_margin(p_over_d=xr.DataArray([3, 4], {"x": [0, 1]}), n_over_d=n_over_d)


@pytest.mark.parametrize("question", [name for name in ONE_RATIO if ONE_RATIO[name]])
def test_no_points_give_no_answers(question):
    model = mm.IndependentFeatures(LINKS["all three"], [4, 1], fit_intercept=True)
    arguments = {k: [] if isinstance(x, list) else x for k, x in ONE_RATIO[question].items()}
    answer = getattr(model, question.split()[0])(**arguments)
    assert {column.size for column in columns(answer).values()} == {0}


@pytest.mark.parametrize(("dim", "factor"), [("p_over_n", 2), ("ridge", 1), ("norm", 1)])
def test_a_dimension_never_stands_in_for_a_field_of_its_name(dim, factor):
    axis = xr.DataArray([1.0, 2], {dim: [1.0, 2]})
    best = mm.IndependentFeatures(mm.Logistic()).optimal_ridge(
        loss="square", p_over_n=factor * axis
    )
    with pytest.raises(ValueError, match=f"{dim}' has the name of a field"):
        best.to_xarray()
