"""offset() in a formula is equivalent to a precomputed offset=."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support.survey_sample import simulate_sample

OFFSET = "offset(log(t)) + offset(-0.1 * `unit number`)"


@pytest.fixture
def data():
    table = simulate_sample(0, 300).rename(columns={"unit": "unit number"})
    table["t"] = table["weight"] / 20
    return table.assign(total=np.log(table["t"]) - 0.1 * table["unit number"])


@pytest.mark.parametrize(
    ("function", "formula", "options"),
    [
        (lc.fit, "y ~ x", {"link": "cloglog"}),
        (lc.fit, "y ~ 1", {}),
        (lc.fit, "y ~ group - 1", {}),
        (lc.fit, "y ~ x + (1 | stratum)", {}),
        (lc.fit, "grade ~ x", {"family": "cumulative"}),
        (lc.fit, "y ~ x + group", {"penalty": lc.Lasso(0.05)}),
        (lc.stepwise, "y ~ x + population_size", {}),
        (lc.laplace, "y ~ x", {"seed": 0}),
    ],
)
def test_formula_offset_equals_the_argument(data, function, formula, options, tmp_path):
    fit = function(f"{formula} + {OFFSET}", data, **options)
    expected = function(formula, data, offset="total", **options)
    assert_allclose(fit.coef, expected.coef, rtol=1e-6)
    assert "log(t) + -0.1 *" in str(fit)
    fit.save(tmp_path / "fit.lc")
    new = data.head(20).assign(t=2 * data["t"], total=data["total"] + np.log(2))
    for result in (fit, lc.load(tmp_path / "fit.lc")):
        assert_allclose(result.predict(new.drop(columns="total")), expected.predict(new), rtol=1e-6)


def test_formula_offset_adds_to_the_argument(data):
    expected = lc.fit("y ~ x", data, offset="total")
    values = -0.1 * data["unit number"]
    fit = lc.fit("y ~ offset(log(t)) + x", data, offset=values)
    assert_allclose(fit.predict(data, offset=values), expected.predict(data))
    with pytest.raises(lc.DataError, match="pass offset="):
        fit.predict(data)
    with pytest.raises(lc.DataError, match="the formula computes the offset"):
        lc.fit("y ~ x + offset(total)", data).predict(data, offset="total")


def test_summaries_in_an_offset_are_fixed_by_training(data):
    fit = lc.fit("y ~ x + offset(t - t.mean())", data)
    assert_allclose(fit.predict(data.head(3)), fit.predict().head(3))


@pytest.mark.parametrize("term", ["offset(`total`)", "offset( log( t ) )", "offset(np.log(t))"])
def test_spelling_of_an_offset_is_irrelevant(data, term):
    data["total"] = np.log(data["t"])
    expected = lc.fit("y ~ x", data, offset="total")
    assert_allclose(lc.fit(f"y ~ x + {term}", data).coef, expected.coef)


def test_dot_excludes_the_variables_of_an_offset(data):
    assert lc.fit("y ~ . + offset(log(t))", data[["y", "x", "t"]]).terms == ["x"]


@pytest.mark.parametrize("missing", ["drop", "indicator"])
def test_missing_offset_drops_its_row(data, missing):
    data.loc[0, "t"] = np.nan
    with pytest.warns(lc.MissingDataWarning, match="t: 1"):
        fit = lc.fit("y ~ t + offset(log(t))", data, missing=missing)
    assert fit.predict(data.head(2)).isna().tolist() == [True, False]
    with pytest.raises(lc.DataError, match=r"offset\(log\(t\)\)' is undefined"):
        fit.predict(data.assign(t=0))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x * offset(t)", "interaction"),
        ("y ~ x - offset(t)", "cannot be subtracted"),
        ("y ~ I(2 * offset(t))", "whole term"),
        ("y ~ offset(t, x)", "one argument"),
        ("offset(y) ~ x", "offset"),
        ("y ~ (offset(t) | stratum)", "inside a random term"),
        ("y ~ offset(group)", "must hold numbers"),
        ("y ~ offset(ns(t, 2))", "single column"),
        ("y ~ offset(log(x))", "undefined or infinite"),
    ],
)
def test_invalid_offset_is_rejected(data, formula, message):
    with pytest.raises(lc.DataError, match=message):
        lc.fit(formula, data)


def test_several_logits_take_no_offset(data):
    with pytest.raises(ValueError, match="several logits"):
        lc.fit("grade ~ x + offset(t)", data, family="multinomial")


def test_effects_include_the_offset(data):
    fit, expected = lc.fit(f"y ~ x + {OFFSET}", data), lc.fit("y ~ x", data, offset="total")
    assert_allclose(fit.margins(), expected.margins())
    for rows in (None, data.head(50)):
        assert_allclose(fit.estimate_risks("x", data=rows), expected.estimate_risks("x", data=rows))


@pytest.mark.parametrize(
    ("outcome", "random_term"),
    [("y", ""), ("grade", ""), ("y", "+ (1 | site)"), ("y", "+ (1 + t || site)")],
)
@pytest.mark.parametrize("is_bayesian", [False, True])
def test_margins_change_a_variable_in_its_terms_and_the_offset(
    data, outcome, random_term, is_bayesian
):
    rows = data.head(200).assign(site=np.arange(200) % 8, flag=np.arange(200) % 3 // 2)
    formula = f"{outcome} ~ x + t + flag + offset(log(t)) + offset(flag * t) {random_term}"
    options = {"family": "cumulative" if outcome == "grade" else "binomial"}
    if is_bayesian:
        with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
            result = lc.mcmc(formula, rows, 100, chains=2, seed=0, **options)
    else:
        result = lc.fit(formula, rows, **options)
    options = {"random_effects": "marginal"} if random_term else {}
    options |= {"stat": "mean"} if is_bayesian else {}

    def average_risk(**values):
        return result.predict(rows.assign(**values), **options).mean(axis=0)

    margins, step = result.margins(), 1e-5
    slope = (average_risk(t=rows["t"] + step) - average_risk(t=rows["t"] - step)) / (2 * step)
    assert_allclose(margins.loc["t", "effect"], slope, atol=1e-5)
    change = average_risk(flag=1) - average_risk(flag=0)
    assert_allclose(margins.loc["flag", "effect"], change, atol=1e-5)


@pytest.mark.parametrize("random_term", ["", "+ (1 | site)"])
def test_linear_offset_leaves_margins_and_their_errors_unchanged(data, random_term):
    """It only shifts the coefficient."""
    rows = data.assign(site=data["stratum"])
    actual, expected = (
        lc.fit(f"y ~ x + t {offset} {random_term}", rows).margins()
        for offset in ("+ offset(t / 2)", "")
    )
    assert_allclose(actual[["effect", "se"]], expected[["effect", "se"]], rtol=1e-4)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (lc.cross_validate, {"methods": ["ml"], "folds": 3}),
        (lc.bootstrap_validate, {"replicates": 3}),
    ],
)
def test_studies_compute_the_offset_of_each_subset(data, function, options):
    actual = function(f"y ~ x + {OFFSET}", data, seed=0, **options).summary()
    expected = function("y ~ x", data, offset="total", seed=0, **options).summary()
    assert_allclose(
        actual.filter(regex="auc|brier|corrected"),
        expected.filter(regex="auc|brier|corrected"),
        rtol=1e-6,
    )
