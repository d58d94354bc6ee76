"""The collinearity study against theory and against its own definition."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import logitcore as lc
from logitcore._utils.task_context import enter_task_context
from logitcore.model import Model
from logitcore.studies.collinearity import SimulationJob, simulate_sample


def test_samples_have_the_specified_covariance_and_slopes():
    slopes = np.array([0.5, -1, 0])
    X, y = simulate_sample(100_000, 0.9, slopes, np.random.default_rng(0))
    np.testing.assert_allclose(np.cov(X.T), 0.9 + 0.1 * np.eye(3), atol=0.02)
    fit = lc.fit(X, y)
    assert (abs(fit.coef - [0, *slopes]) < 4 * fit.se).all()


def test_maximum_likelihood_mse_matches_asymptotic_variance():
    study = lc.collinearity_study(0.8, 1000, 3, replications=100, seed=0, iters=4)
    X, _ = simulate_sample(200_000, 0.8, np.zeros(3), np.random.default_rng(0))
    risk = expit(X.sum(axis=1) / np.sqrt(3))
    expected = np.trace(np.linalg.inv(1000 * (X.T * risk * (1 - risk)) @ X / len(X))) / 3
    ml = study.mse.set_index("estimator").loc["ml"]
    assert abs(ml["mse"] - expected) < 4 * ml["mcse"]


@pytest.mark.parametrize("rule", ["", "hk", "la", "fa"])
def test_mse_matches_that_of_fit(rule):
    slopes = np.full(3, 0.5)
    X, y = simulate_sample(60, 0.9, slopes, np.random.default_rng(0))
    coef = lc.fit(X, y, penalty=lc.Ridge(rule) if rule else None).coef[1:]
    estimator = f"ridge_{rule}" if rule else "ml"
    actual = SimulationJob(None, 40, 0).compute_mse(estimator, Model.build(X, y, {}), slopes)
    assert actual == pytest.approx(np.mean((coef - slopes) ** 2))


def test_posterior_mean_mse_is_unbiased_with_short_chains():
    """Squaring the error of the pooled mean of these chains would add about 0.01."""
    X, y = simulate_sample(20, 0.99, np.full(3, 0.5), np.random.default_rng(0))
    exact = lc.mcmc(X, y, 40_000, prior=lc.Ridge("fa"), seed=0).coef[1:]
    job, errors = SimulationJob(None, 40, 0), []
    for seed in range(300):
        with enter_task_context(1, np.random.SeedSequence(seed)):
            errors.append(job.compute_mse("gibbs_fa", Model.build(X, y, {}), exact.to_numpy()))
    assert abs(np.mean(errors)) < 4 * pd.Series(errors).sem()


def test_samples_without_an_mle_are_counted_and_excluded():
    study = lc.collinearity_study(0.9, [5, 14], 7, replications=12, seed=0, iters=20)
    table = study.mse.set_index(["n", "estimator"])
    assert table.loc[(5, "ml"), "samples"] == 0
    assert np.isnan(table.loc[(5, "ml"), "mse"])
    assert table.loc[(5, "ml"), "median"] == np.inf
    others = table.drop(index="ml", level="estimator")
    assert (others["samples"] == 12).all()
    assert np.isfinite(others[["mse", "mcse"]]).all(axis=None)
    assert "no_ml" in str(study)


def test_setting_is_independent_of_the_grid():
    options = {"coef": [1, -1], "replications": 3, "seed": 4, "iters": 20}
    grid, single_setting = (
        lc.collinearity_study([0.8, 0.9], [30, 60], **options),
        lc.collinearity_study(0.9, 30, **options),
    )
    pd.testing.assert_series_equal(grid.summary().loc[2, 30, 0.9], single_setting.summary().iloc[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rho": 1}, "rho"),
        ({"rho": []}, "empty"),
        ({"rho": "0.9"}, "rho"),
        ({"n": 1}, "n must"),
        ({"p": 0}, "p must"),
        ({"p": 3, "coef": [1, 2]}, "2 slopes"),
        ({"coef": [np.nan]}, "coef"),
        ({"replications": 10**9}, "at most"),
    ],
)
def test_invalid_arguments_raise_value_error(options, message):
    with pytest.raises(ValueError, match=message):
        lc.collinearity_study(**options)
