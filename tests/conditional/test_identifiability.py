"""Aliasing and separation within sets, and the warning about a coefficient per small set."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import logitcore as lc
from support import read_data
from support.matched_sets import (
    compute_derivatives,
    compute_log_likelihood,
    find_infinite_signs,
    list_pair_differences,
    simulate_sets,
)

FORMULA = "case ~ spontaneous + induced"


def test_columns_without_variation_within_sets_are_named(infert):
    infert["rounded"] = (infert["age"] / 10 + infert["induced"]) - infert["induced"]
    with pytest.warns(lc.AliasWarning) as warnings:
        fit = lc.fit(f"{FORMULA} + age + rounded + I(induced + parity)", infert, strata="stratum")
    constant, dependent = (str(warning.message) for warning in warnings)
    assert "Constant within every informative set" in constant
    assert "age, rounded." in constant
    assert dependent.endswith("I(induced + parity).")
    assert fit.aliased == ["age", "rounded", "I(induced + parity)"]
    assert_allclose(fit.summary()[:2], lc.fit(FORMULA, infert, strata="stratum").summary())


def test_column_that_varies_only_in_uninformative_sets_is_constant(infert):
    extra = pd.DataFrame({"case": 0, "induced": 1, "age": [20, 30], "stratum": 0})
    with pytest.warns(lc.AliasWarning, match="Constant within.*age"):
        lc.fit("case ~ induced + age", pd.concat([infert, extra]), strata="stratum")


def test_interaction_with_a_matching_variable_is_estimated(infert):
    with pytest.warns(lc.AliasWarning, match="Constant within.*: age\\."):
        fit = lc.fit("case ~ age * spontaneous", infert, strata="stratum")
    expected = lc.fit("case ~ spontaneous + I(age * spontaneous)", infert, strata="stratum")
    assert_allclose(fit.summary()[1:], expected.summary(), rtol=1e-7)


def test_nearly_collinear_columns_keep_their_accuracy():
    X, y, strata = simulate_sets([6] * 50, np.array([1.0, 1.0]), np.random.default_rng(0))
    expected = lc.fit(X, y, strata=strata)
    fit = lc.fit(X @ [[1, 1], [0, 1e-6]], y, strata=strata)
    assert_allclose(fit.summary().iloc[1, :2] * 1e-6, expected.summary().iloc[1, :2], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::logitcore.SeparationWarning", "ignore::logitcore.AliasWarning")
@pytest.mark.parametrize("seed", range(45))
def test_infinite_estimates_match_a_linear_programme(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(3, [5, 12, 60][seed % 3], rng.integers(4, 9))
    X, y, strata = simulate_sets(sizes, rng.normal(size=3) * rng.choice([1, 4, 20]), rng)
    X = np.round(X) if seed % 5 < 2 else X
    if seed % 2:
        X[:, 0] = rng.random(len(y)) < 0.3 * y
    fit = lc.fit(X, y, strata=strata)
    assert fit.converged
    assert fit.rank == np.linalg.matrix_rank(list_pair_differences(X, y, strata))
    is_kept = ~np.isin(fit.names, fit.aliased)
    X, values = X[:, is_kept], fit.coef.to_numpy()[is_kept]
    signs = np.where(np.isfinite(values), 0, np.sign(values))
    assert_array_equal(signs, find_infinite_signs(X, y, strata))
    point = np.zeros(X.shape[1])
    for _ in range(40):  # Damped Newton steps approach the supremum.
        score, information = compute_derivatives(X, X @ point, y, strata)
        step = np.linalg.solve(information + 1e-12 * np.eye(len(point)), score)
        point += step / max(1, np.sqrt(score @ step))
    assert fit.loglik == pytest.approx(compute_log_likelihood(X @ point, y, strata), abs=1e-4)


def test_separated_level_leaves_the_fit_of_the_other_rows(infert):
    infert["rare"] = 1 * infert.index.isin(infert.index[infert["case"] == 0][:4])
    with pytest.warns(lc.SeparationWarning, match="their sets, 4 of 248 rows.*infinite for rare"):
        fit = lc.fit(f"{FORMULA} + rare", infert, strata="stratum")
    expected = lc.fit(FORMULA, infert[infert["rare"] == 0], strata="stratum")
    assert (fit.separated, fit.coef["rare"]) == (["rare"], -np.inf)
    assert_allclose(fit.summary()[:2], expected.summary(), rtol=1e-7)
    assert_allclose(fit.predict(), expected.predict().reindex(infert.index, fill_value=0))
    limits = fit.conf_int(method="profile")
    assert_allclose(limits[:2], expected.conf_int(method="profile"), rtol=1e-7)
    offset = limits.loc["rare", "upper"] * infert["rare"]
    at_limit = lc.fit(FORMULA, infert, strata="stratum", offset=offset)
    assert 2 * (fit.loglik - at_limit.loglik) == pytest.approx(stats.chi2.ppf(0.95, 1))
    with pytest.raises(lc.DataError, match="separation in rare"):
        lc.mcmc(f"{FORMULA} + rare", infert, strata="stratum", prior=lc.Flat())


@pytest.mark.parametrize("sizes", [[4] * 1000, [2000] * 2])
def test_complete_separation_within_sets_is_found_at_scale(sizes):
    rng = np.random.default_rng(1)
    X, _, strata = simulate_sets(sizes, np.zeros(3), rng)
    y = X[:, 0] > pd.Series(X[:, 0]).groupby(strata).transform("median")
    with pytest.warns(lc.SeparationWarning, match="4000 of 4000 rows"):
        fit = lc.fit(X, y, strata=strata)
    assert (fit.coef["x0"], fit.loglik, fit.converged) == (np.inf, 0, True)


def test_factor_of_small_levels_points_to_both_models(infert):
    with pytest.warns(lc.BiasWarning, match=r"strata='stratum'.*\(1 \| stratum\)"):
        fit = lc.fit(f"{FORMULA} + C(stratum)", infert)
    assert "C(stratum) has 83 levels" in str(fit)
    merged = infert.assign(stratum=infert.stratum // 3)
    assert "C(stratum) has 28 levels" in str(lc.fit(f"{FORMULA} + C(stratum)", merged))


@pytest.mark.filterwarnings("ignore::logitcore.SeparationWarning")
def test_ordinary_factors_give_no_bias_warning(infert):
    contraception = read_data("contraception.csv")
    counts = pd.DataFrame({"g": np.arange(40) // 2, "x": np.arange(40) % 2, "y": 9})
    fits = [
        lc.fit("use ~ age + C(district)", contraception),
        lc.fit("case ~ induced + C(parity)", infert[::6]),
        lc.fit("y ~ x + C(g)", counts, trials=np.full(40, 30)),
        lc.fit(f"{FORMULA} + C(stratum)", infert, penalty=lc.Ridge(1)),
    ]
    assert not any("strata=" in str(fit) for fit in fits)
