"""Effects of a variable that is an input of an offset() term."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import logitcore as lc

EXPOSURE_FORMULA = "y ~ t * z + offset(log(x * n)) + offset(o)"


@pytest.mark.filterwarnings("ignore::logitcore.MissingDataWarning")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ z * t + g", {}),
        ("y ~ z + t + (1 | clinic)", {}),
        ("rating ~ z + t", {"family": "cumulative"}),
        ("rating ~ z + t", {"family": "adjacent"}),
    ],
)
def test_a_redundant_offset_changes_no_effect(table, formula, options):
    """The coefficients of z and t absorb the offset, so both fits are the same model."""
    table = table.assign(t=table["t"].where(table["x"] < 3))
    expected_fit = lc.fit(formula, table, **options)
    fit = lc.fit(f"{formula} + offset(0.5 * z - t)", table, **options)
    for estimate in (
        lambda x: x.estimate_contrast("z", [1, 2], reference=-1, at={"t": [0, 1]}),
        lambda x: x.estimate_reri({"z": (0, 1), "t": (0, 1)}),
        lambda x: x.estimate_risks("z", [0, 2], by="t"),
        lambda x: x.estimate_effect("t", data=table.drop(columns="t"), scale="ratio"),
    ):
        assert_allclose(estimate(fit), estimate(expected_fit), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("function", [lc.fit, lc.stepwise, lc.laplace])
def test_risks_at_an_exposure_time_are_mean_predictions(table, function):
    result = function(EXPOSURE_FORMULA, table, link="cloglog")
    expected = [result.predict(table.assign(x=x)).mean() for x in (1, 2)]
    for data in (None, table.drop(columns="x")):
        assert_allclose(result.estimate_risks("x", [1, 2], data=data)["estimate"], expected)
    risk = result.estimate_risks("t", 1, at={"x": 2})["estimate"]
    assert_allclose(risk, result.predict(table.assign(x=2, t=1)).mean())


def test_contrast_of_an_offset_variable_is_known_exactly(table, tmp_path):
    lc.fit(EXPOSURE_FORMULA, table).save(tmp_path / "fit.json")
    fit = lc.load(tmp_path / "fit.json")
    contrast = fit.estimate_contrast("x", 3, reference=1, at={"n": 2})
    assert_allclose(contrast[["estimate", "se"]], [[3, 0]])
    with pytest.raises(ValueError, match="depends on 'n'"):
        fit.estimate_contrast("x", 3, reference=1)
    with pytest.raises(lc.DataError, match="undefined or infinite at the requested values of 'x'"):
        fit.estimate_risks("x", 0, data=table)


def test_text_variable_in_an_offset_has_its_levels(table):
    fit = lc.fit("y ~ z + offset(0.5 * (g == 'b'))", table)
    assert_allclose(fit.estimate_contrast("g")["estimate"], [np.exp(0.5), 1])


@pytest.mark.parametrize("reference", [None, 1])
def test_plot_includes_the_offset(table, reference):
    fit = lc.fit("y ~ x + t + offset(log(x * n))", table)
    ax = lc.plot.effect(fit, "x", table, reference=reference, at={"t": 0, "n": 2})
    x, actual = ax.lines[0].get_data()
    expected = x * np.exp(fit.coef["x"] * (x - 1))
    if reference is None:
        expected = fit.predict({"x": x, "t": 0, "n": 2})
    assert_allclose(actual, expected)
