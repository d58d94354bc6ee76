"""Hypothesis tests, robust covariances, marginal effects and predictions, against definitions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import logitcore as lc

COLUMNS = ["age", "dose", "male"]


@pytest.mark.parametrize("cov_type", ["HC0", "HC1", "HC2", "HC3", "cluster HC0", "cluster HC1"])
def test_robust_covariance_matches_sandwich_formula(cohort, cov_type):
    is_clustered = cov_type.startswith("cluster")
    options = {"cluster": cohort["clinic"] if is_clustered else None}
    fit = lc.fit(cohort[COLUMNS], cohort["y"], cov=cov_type[-3:], **options)
    X, p = np.c_[np.ones(500), cohort[COLUMNS]], fit.predict().to_numpy()
    bread = np.linalg.inv(X.T * p * (1 - p) @ X)
    leverage_complement = 1 - p * (1 - p) * np.einsum("ij,jk,ik->i", X, bread, X)
    scores = (
        X
        * (
            (cohort["y"].to_numpy() - p)
            / leverage_complement ** {"HC2": 0.5, "HC3": 1}.get(cov_type, 0)
        )[:, None]
    )
    if is_clustered:
        scores = pd.DataFrame(scores).groupby(cohort["clinic"]).sum().to_numpy()
    factor = {"HC1": 500 / 496, "cluster HC0": 25 / 24, "cluster HC1": 25 / 24 * 499 / 496}.get(
        cov_type, 1
    )
    assert_allclose(fit.cov, factor * bread @ scores.T @ scores @ bread, rtol=1e-6)


def test_wald_and_lr_tests_match_definitions(cohort):
    fit, reduced_fit = lc.fit("y ~ dose + site", cohort), lc.fit("y ~ dose", cohort)
    site = ["site[T.b]", "site[T.c]"]
    expected = fit.coef[site] @ np.linalg.solve(fit.cov.loc[site, site], fit.coef[site])
    for hypothesis in ("site", site, np.eye(4)[2:]):
        assert fit.wald_test(hypothesis).statistic == pytest.approx(expected)
    assert fit.wald_test("dose").p == pytest.approx(fit.pvalues["dose"])
    relevelled = lc.fit("y ~ dose + C(site, contr.treatment('b'))", cohort)
    assert fit.wald_test({site[1]: 1, site[0]: -1}).p == pytest.approx(relevelled.pvalues.iloc[-1])
    test = fit.lr_test(reduced_fit)
    assert (test.statistic, test.df) == (pytest.approx(reduced_fit.deviance - fit.deviance), 2)


def test_lr_test_requires_nested_models_on_same_rows(cohort):
    fit = lc.fit("y ~ ns(age, 3) + dose", cohort)
    assert fit.lr_test(lc.fit("y ~ age", cohort)).df == 3
    for reduced_fit, message in [
        (lc.fit("y ~ dose", cohort[1:]), "different rows"),
        (lc.fit("male ~ dose", cohort), "differ in their outcomes"),
        (lc.fit("y ~ noise", cohort), "not nested"),
        (lc.fit("y ~ dose", cohort, offset="noise"), "not nested"),
        (lc.fit("y ~ dose", cohort, link="probit"), "not nested"),
        (lc.fit("y ~ dose", cohort, penalty="firth"), "penalty"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.lr_test(reduced_fit)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_marginal_effects_with_interactions_and_splines_match_finite_differences(cohort, link):
    fit = lc.fit("y ~ ns(age, 3) + dose * male + site * np.exp(dose / 3)", cohort, link=link)
    age, dose = cohort["age"], cohort["dose"]
    changes = {
        "age": ({"age": age - 1e-4}, {"age": age + 1e-4}, 2e-4),
        "dose": ({"dose": dose - 1e-4}, {"dose": dose + 1e-4}, 2e-4),
        "male": ({"male": 0}, {"male": 1}, 1),
        "site[T.c]": ({"site": "a"}, {"site": "c"}, 1),
    }
    margins = fit.margins()
    for label, (before, after, step) in changes.items():
        change = fit.predict(cohort.assign(**after)) - fit.predict(cohort.assign(**before))
        assert margins.loc[label, "effect"] == pytest.approx(change.mean() / step, rel=1e-5)


def test_marginal_effect_standard_error_matches_delta_method(cohort):
    fit = lc.fit("y ~ dose * male + I(dose**2)", cohort)
    dose, male = cohort["dose"], cohort["male"]

    def compute_effect(beta):
        def compute_risk(x):
            return expit(beta @ np.array([x**0, x, male, x**2, x * male])).mean()

        return (compute_risk(dose + 1e-4) - compute_risk(dose - 1e-4)) / 2e-4

    beta = fit.coef.to_numpy()
    gradient = (
        np.array([compute_effect(beta + h) - compute_effect(beta - h) for h in 1e-4 * np.eye(5)])
        / 2e-4
    )
    assert fit.margins().loc["dose", "se"] == pytest.approx(
        np.sqrt(gradient @ fit.cov @ gradient), rel=1e-5
    )


def test_odds_ratios_scale_with_per_argument(cohort):
    fit = lc.fit("y ~ age + dose", cohort)
    table = fit.odds_ratios(per={"age": 10})
    assert_allclose(
        table, np.exp(fit.summary()[["coef", "lower", "upper"]].mul([1, 10, 1], axis=0))
    )
    with pytest.raises(ValueError, match="logit link"):
        lc.fit("y ~ age", cohort, link="probit").odds_ratios()


def test_with_prevalence_recovers_population_fit_from_case_control_sample():
    population = pd.DataFrame({"y": [1, 0, 1, 0], "x": [1, 1, 0, 0], "n": [30, 970, 40, 3960]})
    sample = population.assign(n=[30, 97, 40, 396])
    expected, fit = (lc.fit("y ~ x", table, weights="n") for table in (population, sample))
    adjusted = fit.with_prevalence(70 / 5000)
    assert_allclose(adjusted.coef, expected.coef)
    assert_allclose(adjusted.predict(population), expected.predict())
    assert_allclose(adjusted.predict(), expected.predict())
    assert_allclose(adjusted.margins()["effect"], 0.02)
    assert adjusted.wald_test("Intercept", logit(0.01)).statistic == pytest.approx(0, abs=1e-12)
    for method in ("wald", "profile"):
        shifts = adjusted.conf_int(method=method) - fit.conf_int(method=method)
        assert_allclose(shifts, [[np.log(0.1)] * 2, [0, 0]], atol=1e-9)
    assert_allclose(adjusted.with_prevalence(70 / 563).coef, fit.coef)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("row_count", [0, 1, 37, 500])
def test_array_predictions_match_definition(cohort, order, row_count):
    X = np.array(cohort[COLUMNS], order=order)
    fit = lc.fit(X, cohort["y"], offset=cohort["noise"].to_numpy())
    new_rows, offset = X[:row_count], np.linspace(-1, 1, row_count)
    design = np.c_[np.ones(row_count), new_rows]
    eta = design @ fit.coef + offset
    half_width = 1.6448536269514722 * np.sqrt(np.einsum("ij,jk,ik->i", design, fit.cov, design))
    assert_allclose(fit.predict(new_rows, offset=offset), expit(eta))
    assert_allclose(fit.predict(new_rows[::-1], "link", offset=offset[::-1]), eta[::-1])
    assert_allclose(fit.predict(new_rows, "class", offset=offset), eta >= 0)
    expected = expit(np.c_[eta, eta - half_width, eta + half_width])
    assert_allclose(fit.predict(new_rows, interval=0.9, offset=offset), expected)


def test_predict_propagates_nan_and_rejects_invalid_input(cohort):
    X = np.array(cohort[COLUMNS])
    fit = lc.fit(X, cohort["y"])
    X[3, 1] = np.nan
    for prediction_type, interval in [("response", None), ("link", 0.9), ("class", None)]:
        is_missing = pd.DataFrame(fit.predict(X, prediction_type, interval)).isna()
        assert (
            list(np.flatnonzero(is_missing.any(axis=1)))
            == list(np.flatnonzero(is_missing.all(axis=1)))
            == [3]
        )
    X[3, 1] = np.inf
    with pytest.raises(lc.DataError, match="x1"):
        fit.predict(X)
    with pytest.raises(lc.DataError, match="2 columns"):
        fit.predict(X[:, :2])


def test_report_describes_model_and_is_preserved_by_pickle(cohort):
    table = cohort.assign(y=cohort["y"].map({0: "no", 1: "yes"}), site="<" + cohort["site"])
    table.loc[:2, "dose"] = np.nan
    with pytest.warns(lc.MissingDataWarning):
        fit = lc.stepwise("y ~ dose + site + noise", table, keep="site")
    text = str(pickle.loads(pickle.dumps(fit)))
    assert text == str(fit)
    for expected_text in (
        "yes (",
        "497 used, 3 dropped",
        "site = <a",
        f"{fit.steps['aic'][0]:.3f}",
    ):
        assert expected_text in text
    assert "&lt;b" in fit._repr_html_()
    assert "<b" not in fit._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cov": "HC4"}, "cov must be"),
        ({"cov": "HC3", "cluster": "clinic"}, "with cluster=, cov must be"),
        ({"cov": "HC0", "penalty": "firth"}, "not defined for a penalised"),
        ({"penalty": "lasso"}, "penalty must be"),
        ({"link": "log"}, "link must be"),
        ({"cluster": np.zeros(500)}, "cluster"),
    ],
)
def test_invalid_arguments_raise_value_error(cohort, arguments, message):
    with pytest.raises(ValueError, match=message):
        lc.fit("y ~ dose", cohort, **arguments)
