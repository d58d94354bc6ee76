"""Firth's penalised likelihood with several local maxima."""

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit, log_expit, log_ndtr

import logitcore as lc

LINKS = ["logit", "probit", "cloglog"]
CRITICAL_DEVIANCE = 3.841459


def compute_grid_objective(points, x, y):
    """Return the penalised log likelihood at each (intercept, slope) along the last axis."""
    eta = points[..., :1] + points[..., 1:] * x
    weights = expit(eta) * expit(-eta)
    determinant = weights.sum(-1) * (weights @ x**2) - (weights @ x) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        return log_expit((2 * y - 1) * eta).sum(-1) + np.log(determinant) / 2


@pytest.mark.parametrize("outlier", [30, 300, 3000])
@pytest.mark.parametrize("effect", [0.5, 2, 50])
def test_fit_with_outlier_finds_global_maximum(outlier, effect):
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=30), outlier)
    y = 1.0 * (effect * x + rng.logistic(size=len(x)) > 0)
    fit = lc.fit(x[:, None], y, penalty="firth")
    grid = np.stack(np.meshgrid(np.linspace(-3, 3, 61), np.geomspace(1e-5, 50, 200)), axis=-1)
    assert compute_grid_objective(fit.coef.to_numpy(), x, y) >= np.nanmax(
        compute_grid_objective(grid, x, y)
    )


def compute_objective(beta, design, y, link):
    eta = (design @ beta).clip(-300, 30 if link == "cloglog" else 300)
    if link == "logit":
        log_success, log_failure = log_expit(eta), log_expit(-eta)
        log_density = log_success + log_failure
    elif link == "probit":
        log_success, log_failure = log_ndtr(eta), log_ndtr(-eta)
        log_density = -(eta**2 + np.log(2 * np.pi)) / 2
    else:
        log_success, log_failure = np.log(-np.expm1(-np.exp(eta))), -np.exp(eta)
        log_density = eta + log_failure
    weights = np.exp(2 * log_density - log_success - log_failure)
    information = design.T * weights @ design
    penalty = np.log(np.linalg.eigvalsh(information).clip(min=1e-300)).sum() / 2
    return np.where(y, log_success, log_failure).sum() + penalty


def maximize_by_multistart(X, y, link, centre, fixed_values=()):
    """Return the multistart maximum, with the trailing coefficients set to `fixed_values`."""
    design, rng = np.c_[np.ones(len(y)), X], np.random.default_rng(0)
    starts = [factor * centre + rng.normal(0, 0.5, len(centre)) for factor in (0, 1, 1, 2, 3)]

    def compute_loss(free):
        return -compute_objective(np.r_[free, fixed_values], design, y, link)

    return -min(optimize.minimize(compute_loss, start, tol=1e-3).fun for start in starts)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("value", [9_999_999, 1e12])
def test_extreme_outlier_does_not_change_estimates_or_profile_intervals(link, value):
    wells = lc.datasets.wells()
    wells.loc[0, "arsenic"] = value
    fit, expected = (
        lc.fit("switch ~ arsenic + distance", table, link=link, penalty="firth")
        for table in (wells, wells[1:])
    )
    np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-5)
    limits, expected_limits = (result.conf_int(method="profile") for result in (fit, expected))
    np.testing.assert_allclose(limits, expected_limits, rtol=1e-4)


@pytest.mark.parametrize("seed", range(9))
def test_fit_with_heavy_tailed_columns_matches_multistart(seed):
    rng, link = np.random.default_rng(seed), LINKS[seed % 3]
    X = rng.standard_cauchy((40, 3))
    y = X @ rng.normal(size=3) + rng.logistic(size=40) > 0
    fit = lc.fit(X, y, link=link, penalty="firth")
    assert maximize_by_multistart(X, y, link, fit.coef.to_numpy()) < fit.penalized_loglik + 1e-4


@pytest.mark.parametrize("seed", range(9))
def test_profile_intervals_and_lr_tests_under_separation_match_multistart(seed):
    rng, link = np.random.default_rng(seed), LINKS[seed % 3]
    X = rng.normal(size=(24, 4)).round(2)
    y = X @ rng.normal(size=4) > 0
    fit = lc.fit(X, y, link=link, penalty="firth")
    lower, upper = fit.conf_int(method="profile").loc["x3"]
    for fixed_values, deviance in [
        ([lower], CRITICAL_DEVIANCE),
        ([upper], CRITICAL_DEVIANCE),
        ([0], fit.drop1().loc["x3", "statistic"]),
        ([0] * 4, fit.lr_test().statistic),
    ]:
        value = maximize_by_multistart(
            X, y, link, fit.coef.to_numpy()[: -len(fixed_values)], fixed_values
        )
        assert 2 * (fit.penalized_loglik - value) > deviance - 1e-3
