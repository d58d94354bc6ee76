"""Firth's penalised likelihood with factors that are stored as codes."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit

import logitcore as lc


def simulate_table(row_count, level_counts, seed=0):
    """Levels have unequal frequencies, so that some have one row or no event."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=row_count)})
    for k, count in enumerate(level_counts):
        table[f"g{k}"] = pd.Categorical((count * rng.random(row_count) ** 2).astype(int))
    return table, 1 * (table.x - 1.5 + rng.logistic(size=row_count) > 0)


@pytest.mark.parametrize("level_counts", [[90], [70, 5], [70, 60]])
def test_fit_solves_the_modified_score_equations(level_counts):
    table, y = simulate_table(700, level_counts)
    fit = lc.fit(table, y, penalty="firth")
    design = np.c_[np.ones(len(y)), pd.get_dummies(table, drop_first=True)].astype(float)
    eta = design @ fit.coef.to_numpy()
    p = expit(eta)
    information = design.T * (p * (1 - p)) @ design
    covariance = np.linalg.inv(information)
    leverages = p * (1 - p) * (design @ covariance * design).sum(axis=1)
    np.testing.assert_allclose(design.T @ (y - p + leverages * (0.5 - p)), 0, atol=1e-6)
    np.testing.assert_allclose(fit.se, np.sqrt(covariance.diagonal()), rtol=1e-7)
    expected = log_expit((2 * y - 1) * eta).sum() + np.linalg.slogdet(information)[1] / 2
    assert fit.penalized_loglik == pytest.approx(expected, abs=1e-7)


def test_thousands_of_levels_add_half_an_outcome_of_each_kind():
    table, y = simulate_table(12_000, [4000])
    fit = lc.fit(table[["g0"]], y, penalty="firth")
    counts = y.groupby(table.g0)
    expected = (counts.transform("sum") + 0.5) / (counts.transform("size") + 1)
    np.testing.assert_allclose(fit.predict(), expected, rtol=1e-6)


@pytest.mark.parametrize("link", ["logit", "cloglog"])
@pytest.mark.parametrize("outlier", [3, 300, 1e7])
def test_coded_factor_gives_the_maximum_of_its_indicators(link, outlier):
    table, y = simulate_table(300, [75], seed=1)
    table.loc[0, "x"] = outlier
    indicators = pd.get_dummies(table, drop_first=True).to_numpy(float)
    fit, expected = (lc.fit(X, y, link=link, penalty="firth") for X in (table, indicators))
    assert fit.converged
    assert fit.penalized_loglik == pytest.approx(expected.penalized_loglik, abs=1e-5)
    np.testing.assert_allclose(fit.se, expected.se, rtol=1e-4)


@pytest.mark.filterwarnings("ignore::logitcore.AliasWarning")
@pytest.mark.parametrize("formula", ["y ~ g0", "y ~ g0 + region"])
def test_null_test_of_thousands_of_levels_matches_its_closed_form(formula):
    table, y = simulate_table(9000, [3000])
    table = table.assign(y=y, region=table.g0.astype(int) % 2)
    counts = y.groupby(table.g0)
    events, sizes = counts.sum(), counts.size()

    def evaluate_objective(p):
        return ((events + 0.5) * np.log(p) + (sizes - events + 0.5) * np.log1p(-p)).sum()

    null_probability = (events + 0.5).sum() / (sizes + 1).sum()
    change = evaluate_objective((events + 0.5) / (sizes + 1)) - evaluate_objective(null_probability)
    test = lc.fit(formula, table, penalty="firth").lr_test()
    assert (test.statistic, test.df) == pytest.approx((2 * change, len(sizes) - 1))
