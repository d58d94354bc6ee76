"""Design-based inference, against R's survey package and by simulation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import logitcore as lc
from support import read_data, read_reference

FORMULA = "y ~ age + dose * male + site"


@pytest.fixture
def weights():
    return np.random.default_rng(0).lognormal(3, 1, 500)


def test_estimates_match_r_survey():
    entry = read_reference("survey")["nhanes_weights"]
    with pytest.warns(lc.MissingDataWarning):
        fit = lc.fit(entry["formula"], read_data(entry["data"]), sampling_weights="weight")
    values = entry["values"]
    expected = pd.DataFrame({name: values[name] for name in ("coef", "se", "p")})
    assert_allclose(fit.summary().loc[expected.index, expected.columns], expected, rtol=1e-6)
    assert fit.df_resid == values["df_resid"]
    test = fit.wald_test(entry["options"]["test_term"])
    actual = {
        "f": test.statistic,
        "df": test.df,
        "denominator_df": test.denominator_df,
        "p": test.p,
    }
    assert actual == pytest.approx(values["wald_test"])
    assert fit.drop1().loc["C(race)", "p"] == pytest.approx(test.p)


def test_fractional_weights_require_explicit_weight_type(cohort, weights):
    with pytest.raises(lc.DataError, match=r"sampling_weights=.*frequency_weights="):
        lc.fit(FORMULA, cohort, weights=weights)
    with pytest.raises(ValueError, match="cannot be combined"):
        lc.fit(FORMULA, cohort, sampling_weights=weights, frequency_weights=weights)
    frequency_fit = lc.fit(FORMULA, cohort, frequency_weights=weights)
    assert_allclose(lc.fit(FORMULA, cohort, sampling_weights=weights).coef, frequency_fit.coef)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cov": "HC3"},
        {"cluster": "clinic"},
        {"penalty": lc.Ridge(5)},
        {"family": "multinomial"},
    ],
    ids=str,
)
@pytest.mark.parametrize("scale", [1e-9, 1e300])
def test_results_are_invariant_to_weight_scale(cohort, weights, options, scale):
    formula = "site ~ age + dose" if "family" in options else FORMULA + " + ns(noise, 2)"
    fit, scaled = (
        lc.fit(formula, cohort, sampling_weights=w, **options) for w in (weights, scale * weights)
    )
    for call in (
        lc.Fit.summary,
        lc.Fit.drop1,
        lc.Fit.margins,
        lambda f: [f.aic, f.bic, f.deviance],
    ):
        assert_allclose(call(scaled), call(fit), rtol=1e-6)


def test_type_i_error_is_nominal_with_informative_weights():
    rng, replicate_count, rejection_count = np.random.default_rng(0), 600, 0
    for _ in range(replicate_count):
        X = rng.normal(size=(1500, 2))
        y = rng.random(1500) < special.expit(X[:, 1] - 2)
        inclusion = np.where(y, 1, special.expit(X[:, 0] / 2 - 1))
        rows = rng.random(1500) < inclusion
        rejection_count += (
            lc.fit(X[rows], y[rows], sampling_weights=1 / inclusion[rows]).pvalues["x0"] < 0.05
        )
    assert abs(rejection_count / replicate_count - 0.05) < 3.5 * np.sqrt(
        0.05 * 0.95 / replicate_count
    )


def test_aic_includes_design_effects(cohort, weights):
    fit = lc.fit(FORMULA, cohort, sampling_weights=weights)
    naive = lc.fit(FORMULA, cohort, frequency_weights=weights / weights.mean())
    design_effects = np.trace(np.linalg.solve(naive.cov, fit.cov))
    assert fit.aic == pytest.approx(2 * design_effects - 2 * naive.loglik)
    assert fit.influence()["leverage"].sum() == pytest.approx(fit.rank)


@pytest.mark.parametrize("direction", ["backward", "exhaustive"])
def test_stepwise_uses_design_based_criterion(cohort, weights, direction):
    def compute_aic(terms):
        return lc.fit(f"y ~ {' + '.join(['1', *terms])}", cohort, sampling_weights=weights).aic

    selected = lc.stepwise(
        "y ~ age + noise + site", cohort, direction=direction, sampling_weights=weights
    )
    assert selected.aic == pytest.approx(compute_aic(selected.terms))
    assert selected.steps["aic"].iloc[-1] == pytest.approx(selected.aic)
    assert all(compute_aic(set(selected.terms) - {term}) > selected.aic for term in selected.terms)


def test_stepwise_uses_design_based_p_values(cohort, weights):
    full = lc.fit("y ~ age + noise + site", cohort, sampling_weights=weights)
    selected = lc.stepwise(
        "y ~ age + noise + site", cohort, "p", alpha=1e-9, sampling_weights=weights
    )
    assert selected.steps["p"][1] == pytest.approx(full.drop1()["p"].max())


@pytest.mark.parametrize(
    "method", [lc.mcmc, lc.laplace, lc.rjmcmc, lambda *a, **k: lc.fit(*a, penalty="firth", **k)]
)
def test_likelihood_based_methods_reject_sampling_weights(cohort, weights, method):
    with pytest.raises(ValueError, match="sampling_weights="):
        method(FORMULA, cohort, sampling_weights=weights)
