"""Conditional estimates against R, an independent recursion, and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

import logitcore as lc
from support import read_data, read_reference
from support.matched_sets import compute_derivatives, compute_log_likelihood, simulate_sets

REFERENCE = read_reference("conditional")
FORMULA = "case ~ spontaneous + induced"


def assert_is_maximum(fit, X, y, strata, offset=0):
    eta = X @ fit.coef.to_numpy() + offset
    score, information = compute_derivatives(X, eta, y, strata)
    covariance = np.linalg.inv(information)
    errors = np.sqrt(covariance.diagonal())
    assert fit.converged
    assert_allclose(covariance @ score / errors, 0, atol=1e-7)
    assert_allclose(
        fit.cov / np.outer(errors, errors), covariance / np.outer(errors, errors), atol=1e-6
    )
    assert fit.loglik == pytest.approx(compute_log_likelihood(eta, y, strata), rel=1e-10)


@pytest.mark.parametrize("entry", REFERENCE.values(), ids=REFERENCE)
def test_fit_matches_clogit(entry):
    fit = lc.fit(entry["formula"], read_data(entry["data"]), **entry["options"])
    expected = entry["values"]
    assert fit.coef.to_dict() == pytest.approx(expected["coef"], abs=1e-9)
    assert fit.se.to_dict() == pytest.approx(expected["se"], abs=1e-8)
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-10)
    assert fit.null_deviance == pytest.approx(-2 * expected["null_loglik"], abs=1e-10)
    assert fit.nobs == expected["n"]
    set_count = expected["n_strata"] - expected["n_informative_strata"]
    row_count = expected["n"] - expected["n_informative_rows"]
    assert f"Matched sets        {expected['n_informative_strata']} informative" in str(fit)
    assert f"Uninformative sets  {set_count}" in str(fit)
    assert not set_count or f"their {row_count} rows" in str(fit)


@pytest.mark.parametrize("max_size", [3, 8, 40, 700])
@pytest.mark.parametrize("scale", [0.3, 3])
def test_random_sets_match_the_recursion(max_size, scale):
    rng = np.random.default_rng(max_size)
    sizes = rng.integers(1, max_size + 1, 2 + 600 // max_size)
    X, y, strata = simulate_sets(sizes, scale * np.array([1, -0.5, 0]), rng)
    offset = rng.normal(size=len(y)) + 100.0 * strata
    assert_is_maximum(lc.fit(X, y, strata=strata, offset=offset), X, y, strata, offset)


def test_sets_of_thousands_of_rows_match_the_recursion():
    X, y, strata = simulate_sets([3000, 1500], np.array([8.0, -1.0]), np.random.default_rng(0))
    assert_is_maximum(lc.fit(X, y, strata=strata), X, y, strata)


@pytest.mark.parametrize(
    "table", [[[7, 3], [2, 9]], [[1, 30], [12, 8]], [[9000, 400], [7000, 350]]]
)
def test_one_table_gives_fishers_conditional_odds_ratio(table):
    table = np.array(table)
    fit = lc.fit({"x": [1, 0]}, table[:, 0], trials=table.sum(axis=1), strata=["a", "a"])
    odds_ratio = stats.contingency.odds_ratio(table).statistic
    assert fit.odds_ratios().iloc[0, 0] == pytest.approx(odds_ratio, rel=1e-7)
    distribution = stats.nchypergeom_fisher(
        table.sum(), table[0].sum(), table[:, 0].sum(), odds_ratio
    )
    assert fit.loglik == pytest.approx(distribution.logpmf(table[0, 0]), abs=1e-7)


def test_counts_of_a_billion_trials_reach_the_unconditional_limit():
    successes, trials = np.array([3e8, 1e8]), np.array([1e9, 1e9])
    fit = lc.fit({"x": [1, 0]}, successes, trials=trials, strata=[0, 0])
    assert fit.coef["x"] == pytest.approx(np.log(3 / 7 * 9), rel=1e-8)
    assert fit.se["x"] ** 2 == pytest.approx((1 / successes + 1 / (trials - successes)).sum())


def test_weights_and_counts_equal_repeated_rows():
    rng = np.random.default_rng(1)
    X, _, strata = simulate_sets(rng.integers(1, 5, 60), np.zeros(2), rng)
    trials, weights = rng.choice([1, 1, 2, 40], len(X)), rng.choice([0, 1, 1, 2], len(X))
    successes = rng.binomial(trials, np.array([0.05, 0.5, 0.95])[strata % 3])
    rows = np.repeat(
        np.tile(np.arange(len(X)), 2), np.r_[successes, trials - successes] * np.tile(weights, 2)
    )
    y = 1.0 * (np.arange(len(rows)) < successes @ weights)
    expanded = lc.fit(X[rows], y, strata=strata[rows])
    assert_is_maximum(expanded, X[rows], y, strata[rows])
    fit = lc.fit(X, successes, trials=trials, weights=weights, strata=strata)
    assert_allclose(fit.summary(), expanded.summary(), rtol=1e-7)
    assert fit.lr_test().statistic == pytest.approx(expanded.lr_test().statistic)


def test_report_says_that_set_weights_repeat_rows(infert):
    fit = lc.fit(FORMULA, infert, strata="stratum", weights="parity")
    assert "The weights are constant within each set" in str(fit)


def test_pairs_equal_a_regression_on_differences():
    pairs = read_data("infert_pairs.csv").sort_values(["stratum", "case"])
    differences = pairs.groupby("stratum")[["spontaneous", "induced"]].diff().dropna().to_numpy()
    signs = np.resize([1, -1], len(differences))
    expected = lc.fit(differences * signs[:, None], signs, intercept=False)
    fit = lc.fit(FORMULA, pairs, strata="stratum")
    assert_allclose(fit.conf_int(method="profile"), expected.conf_int(method="profile"), rtol=1e-7)
    assert_allclose(fit.drop1(), expected.drop1(), rtol=1e-7)
    assert_allclose(fit.vif(), expected.vif(), rtol=1e-7)
    assert fit.wald_test().statistic == pytest.approx(expected.wald_test().statistic)


def test_profile_limits_solve_the_likelihood_ratio_equation():
    X, y, strata = simulate_sets([8] * 6, np.array([1.0, 0.5]), np.random.default_rng(2))
    fit = lc.fit(X, y, strata=strata)
    for limit in fit.conf_int(method="profile").iloc[0]:
        result = optimize.minimize_scalar(
            lambda x, fixed=limit: -compute_log_likelihood(X @ [fixed, x], y, strata)
        )
        assert 2 * (fit.loglik + result.fun) == pytest.approx(stats.chi2.ppf(0.95, 1))


def test_likelihood_ratio_tests_compare_nested_fits(infert):
    fit = lc.fit("case ~ C(spontaneous) + induced", infert, strata="stratum")
    for formula, df in [("case ~ induced", 2), (FORMULA, 1)]:
        smaller = lc.fit(
            formula, infert, strata=infert["stratum"].astype(str).add("s").astype("category")
        )
        test = fit.lr_test(smaller)
        assert (test.statistic, test.df) == pytest.approx((2 * (fit.loglik - smaller.loglik), df))
    expected = 2 * (fit.loglik - lc.fit("case ~ induced", infert, strata="stratum").loglik)
    assert fit.drop1().loc["C(spontaneous)", "statistic"] == pytest.approx(expected)
    with pytest.raises(ValueError, match="not nested"):
        lc.fit(FORMULA, infert, strata="stratum").lr_test(fit)
    for strata in (None, "parity"):
        with pytest.raises(lc.DataError, match="differ in strata="):
            fit.lr_test(lc.fit("case ~ induced", infert, strata=strata))


@pytest.mark.parametrize("direction", ["both", "forward", "exhaustive"])
@pytest.mark.parametrize("coefficients", [[1, 0, -1, 0], [0, 0, 0, 0]])
def test_stepwise_finds_the_subset_of_least_bic(direction, coefficients):
    X, y, strata = simulate_sets([5] * 80, np.array(coefficients), np.random.default_rng(3))
    frame = pd.DataFrame(X, columns=list("abcd")).assign(constant=strata % 7)
    fit = lc.stepwise(frame, y, "bic", direction=direction, strata=strata)
    assert fit.terms == list(frame.columns[np.flatnonzero(coefficients)])
    assert "Conditional logistic" in str(fit)
    if fit.terms:
        expected = lc.fit(frame[fit.terms], y, strata=strata)
        assert_allclose(fit.summary(), expected.summary(), rtol=1e-7)
        assert_allclose(fit.predict(type="link"), expected.predict(frame, "link"), atol=1e-7)
        assert fit.steps["bic"].iloc[-1] == pytest.approx(expected.bic)


def test_stepwise_by_p_values_drops_a_constant_column(infert):
    fit = lc.stepwise(infert, "case", "p", strata="stratum")
    assert fit.terms == ["spontaneous", "induced"]


def test_estimates_ignore_set_constants_row_order_and_threads():
    rng = np.random.default_rng(4)
    X, y, strata = simulate_sets(rng.integers(2, 9, 3000), np.array([1.0, -1.0]), rng)
    expected = lc.fit(X, y, strata=strata, threads=1)
    assert expected.summary().equals(lc.fit(X, y, strata=strata, threads=3).summary())
    shifted = X + 1e6 * rng.normal(size=(3000, 2))[strata]
    fit = lc.fit(shifted[::-1], 1 - y[::-1], strata=strata[::-1])
    assert_allclose(np.c_[-fit.coef, fit.se], np.c_[expected.coef, expected.se], rtol=1e-7)


@pytest.mark.parametrize("size", [2, 6, 30])
@pytest.mark.parametrize("value", [1e4, 1e10])
def test_correctly_ranked_outlier_acts_as_a_dropped_row(size, value):
    X, y, strata = simulate_sets([size] * 60, np.array([1.0, -1.0]), np.random.default_rng(5))
    control = np.flatnonzero((y == 0) & (np.bincount(strata, y)[strata] > 0))[0]
    expected = lc.fit(
        *(np.delete(x, control, 0) for x in (X, y)), strata=np.delete(strata, control)
    )
    X[control, 1] = value
    assert_allclose(lc.fit(X, y, strata=strata).summary(), expected.summary(), rtol=1e-5)


def test_formula_without_intercept_and_sparse_input_give_the_same_model(infert):
    expected = lc.fit("case ~ C(spontaneous) + induced", infert, strata="stratum")
    fit = lc.fit("case ~ 0 + C(spontaneous) + induced", infert, strata="stratum")
    assert fit.summary().equals(expected.summary())
    X = sparse.csr_array(np.c_[infert.spontaneous == 1, infert.spontaneous == 2, infert.induced])
    fit = lc.fit(X, infert["case"], strata=infert["stratum"], intercept=False)
    assert_allclose(fit.summary(), expected.summary(), rtol=1e-8)


def test_rows_without_a_set_are_dropped(infert):
    labels = infert["stratum"].where(infert.index % 10 > 0)
    with pytest.warns(lc.MissingDataWarning, match="25"):
        fit = lc.fit(FORMULA, infert, strata=labels, missing="indicator")
    expected = lc.fit(FORMULA, infert[labels.notna()], strata="stratum")
    assert_allclose(fit.summary(), expected.summary())
    assert_allclose(fit.predict(), expected.predict().reindex(infert.index))
