"""Invariance of selection, penalties and odds ratios to the coding of factors and bases."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import logitcore as lc

CODINGS = ["C(site)", "C(site, contr.treatment('c'))", "C(site, contr.sum)"]
FORMULAS = [
    "{} + age",
    "{} * dose + male",
    "{} * C(clinic % 4)",
    "{} * C(male)",
    "{} * ns(age, 2)",
    "dose + {}:dose",
    "C(male) + {} - 1",
    "C(male):{}",
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("k", [10, "hk", "fa"])
def test_ridge_penalty_is_invariant_to_contrast_coding(cohort, formula, k):
    first, *others = (
        lc.fit("y ~ " + formula.format(coding), cohort, penalty=lc.Ridge(k)) for coding in CODINGS
    )
    for other in others:
        assert_allclose(other.predict(interval=0.9), first.predict(interval=0.9), rtol=1e-5)
        assert other.aic == pytest.approx(first.aic)


def test_ridge_matches_scikit_learn_on_one_hot_encoding(cohort):
    one_hot = (
        pd.get_dummies(cohort["clinic"])
        .assign(x=cohort["dose"] / cohort["dose"].std())
        .to_numpy(float)
    )
    expected = LogisticRegression(alpha=7, solver="newton-cholesky", tol=1e-12).fit(
        one_hot, cohort["y"]
    )
    fit = lc.fit("y ~ C(clinic) + dose", cohort, penalty=lc.Ridge(7))
    assert_allclose(fit.predict(), expected.predict_proba(one_hot)[:, 1], rtol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "cumulative", "multinomial"])
def test_ridge_prior_is_invariant_to_contrast_coding(cohort, family):
    outcome = "y" if family == "binomial" else "I(y + male)"
    first, *others = (
        lc.laplace(f"{outcome} ~ {coding} * dose", cohort, prior=lc.Ridge(10), family=family)
        for coding in CODINGS
    )
    for other in others:
        assert other.log_marginal_likelihood() == pytest.approx(first.log_marginal_likelihood())


def test_ridge_rule_prior_is_invariant_to_reference_level(cohort):
    first, second = (
        lc.laplace(f"y ~ {coding} + dose", cohort, prior=lc.Ridge("la")).coef
        for coding in CODINGS[:2]
    )
    assert second.iloc[0] == pytest.approx(first.iloc[0] + first["C(site)[T.c]"])


@pytest.mark.filterwarnings("ignore::logitcore.SeparationWarning")
@pytest.mark.parametrize("events", [[38, 50, 62], [45, 50, 55], [0, 35, 62]])
def test_stepwise_by_p_value_uses_joint_wald_test(events):
    table = pd.DataFrame({"site": list("abc"), "y": events, "n": 100})
    counts = np.array([count for count in events if count])
    log_odds, weights = np.log(counts / (100 - counts)), counts * (100 - counts) / 100
    expected = np.exp(-weights @ (log_odds - np.average(log_odds, weights=weights)) ** 2 / 2)
    for coding in CODINGS:
        selected = lc.stepwise(f"y ~ {coding}", table, "p", trials="n", alpha=1e-9)
        assert selected.steps["p"][1] == pytest.approx(expected)


@pytest.mark.parametrize(
    "nonlinear_terms", ["age + I(age**2)", "ns(age, 3)", "poly(age, 2)", "bs(age, 4) * male"]
)
@pytest.mark.parametrize("method", [lc.fit, lc.laplace])
def test_polynomial_and_spline_terms_have_no_odds_ratio(cohort, nonlinear_terms, method):
    result = method(f"y ~ dose + {nonlinear_terms}", cohort)
    table = result.odds_ratios(per={"dose": 2})
    assert not table.index.str.contains("age").any()
    assert table.loc["dose", "odds_ratio"] == pytest.approx(np.exp(2 * result.coef["dose"]))
    for per in ({"age": 10}, {result.names[2]: 10}, 10):
        with pytest.raises(ValueError, match="'age': it has a power or a spline"):
            result.odds_ratios(per=per)


def test_single_transform_and_indicator_have_odds_ratios(cohort):
    fit = lc.fit("y ~ np.log(age) + dose + I(dose > 0)", cohort)
    assert_allclose(fit.odds_ratios(per=2)["odds_ratio"][1:], np.exp(2 * fit.coef[1:]))


def test_odds_ratios_detect_nested_powers_but_accept_indicators_and_products(cohort):
    with pytest.raises(ValueError, match="'age'"):
        lc.fit("y ~ age + male + I(age**2 * male)", cohort).odds_ratios(per={"age": 10})
    fit = lc.fit("y ~ dose + np.where(dose > 0, 1, 0) + age + I(age * dose)", cohort)
    assert fit.odds_ratios().index.tolist() == fit.names


def test_outlier_does_not_change_ridge_interaction_estimates(cohort):
    def fit_ridge(table):
        return lc.fit("y ~ dose * site", table, penalty=lc.Ridge(1)).coef

    table = cohort.assign(y=cohort["y"] | (cohort["dose"] > 0))
    row = table.index[table["y"] == 1][0]
    with_outlier = table.assign(dose=table["dose"].mask(table.index == row, 999_999))
    assert_allclose(fit_ridge(with_outlier), fit_ridge(table.drop(index=row)), atol=0.02)


def test_ridge_without_parent_term_raises_value_error_with_term_name(cohort):
    with pytest.raises(ValueError, match="the term 'dose'"):
        lc.fit("y ~ C(clinic % 3):dose + site:dose", cohort, penalty=lc.Ridge(1))
