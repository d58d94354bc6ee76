"""Samplers against importance sampling and simulation-based calibration; posterior predictions."""

import math
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import logitcore as lc
from support.monte_carlo import TOLERANCE
from support.polytomous import (
    CUMULATIVE,
    MCMC_SPECS,
    MULTINOMIAL,
    ModelSpec,
    add_intercept,
    draw_levels,
    parametrize_specs,
    simulate_ordinal,
)
from support.simulation_calibration import assert_calibrated

x = np.linspace(-1, 2, 15)[:, None]
y = np.array([0, 0, 1, 0, 0, 2, 0, 1, 2, 2, 0, 2, 1, 2, 2])
PRIOR = lc.Normal(0, 1.5)


def sample_prior(spec, draw_count, rng):
    theta = 1.5 * rng.standard_normal(
        (draw_count, spec.count_parameters(column_count=2, level_count=3))
    )
    if spec.family == "cumulative":
        theta[:, 1:].sort(axis=1)
    return theta


@cache
def compute_reference(spec):
    """Return the means and the log evidence, with standard errors, by importance sampling."""
    approximation = lc.laplace(x, y, prior=PRIOR, **spec.options).draws[0]
    proposal = stats.multivariate_t(approximation.mean(axis=0), np.cov(approximation.T), df=5)
    theta = proposal.rvs(50_000, random_state=0)
    log_prior = stats.norm(0, 1.5).logpdf(theta).sum(axis=1) + math.log(2) * (
        spec.family == "cumulative"
    )
    with np.errstate(over="ignore"):
        log_likelihood = spec.compute_log_likelihood(theta, add_intercept(x), y)
    weights = np.exp(log_prior + log_likelihood - proposal.logpdf(theta))
    normalized_weights = weights / weights.sum()
    mean = normalized_weights @ theta
    evidence = math.log(weights.mean()), stats.sem(weights) / weights.mean()
    return (mean, np.sqrt(normalized_weights**2 @ (theta - mean) ** 2)), evidence


@pytest.mark.filterwarnings("ignore:.*diverged.*Use the default sampler")  # thresholds cross
@parametrize_specs(MCMC_SPECS)
@pytest.mark.parametrize("sampler", ["auto", "walk", "block", "hmc", "independence", "slice"])
def test_means_and_evidence_match_importance_sampling(spec, sampler):
    iters = 12_000 if sampler in ("walk", "block") else 2500
    posterior = lc.mcmc(x, y, iters, prior=PRIOR, sampler=sampler, seed=1, **spec.options)
    (mean, error), (evidence, evidence_error) = compute_reference(spec)
    z = (posterior.draws.mean(axis=(0, 1)) - mean) / np.hypot(lc.mcse(posterior.draws), error)
    assert np.abs(z).max() < TOLERANCE
    estimate = posterior.log_marginal_likelihood()
    assert abs(estimate - evidence) < TOLERANCE * math.hypot(estimate.mcse, evidence_error)
    if spec.family == "cumulative":
        assert (np.diff(posterior.draws[..., 1:]) > 0).all()


@parametrize_specs([MULTINOMIAL, ModelSpec("adjacent", True), CUMULATIVE])
def test_sampler_passes_simulation_based_calibration(spec):
    design = add_intercept(x)

    def run_experiment(rng):
        levels = []
        while len(set(levels)) < 3:  # Selecting on the data does not change the posterior.
            true_parameters = sample_prior(spec, 1, rng)[0]
            levels = draw_levels(spec.compute_probabilities(true_parameters, design), rng)
        run_options = {"chains": 1, "burn": 200, "seed": int(rng.integers(2**32)), "threads": 1}
        draws = lc.mcmc(x, levels, 500, prior=PRIOR, **run_options, **spec.options).draws
        return (
            true_parameters,
            draws,
            lambda points: spec.compute_log_likelihood(points, design, levels),
        )

    assert_calibrated(run_experiment)


@parametrize_specs(MCMC_SPECS)
def test_predictions_and_marginal_effects_match_draws(spec):
    X, levels = simulate_ordinal(row_count=150)
    posterior = lc.mcmc(X, levels, 1100, seed=0, **spec.options)
    theta, design = posterior.draws.reshape(-1, len(posterior.names)), add_intercept(X)
    p, links = spec.compute_probabilities(theta, design), spec.compute_links(theta, design)
    assert posterior.coef.shape == (4, 3)
    assert_allclose(posterior.predict_draws(X).reshape(p.shape), p, atol=1e-12)
    assert_allclose(posterior.predict(type="class"), p.mean(axis=0).argmax(axis=1))
    for prediction_type, values in {"response": p, "link": links}.items():
        table = posterior.predict(X, prediction_type, interval=0.8)
        assert_allclose(table["estimate"], values.mean(axis=0), atol=1e-10)
        assert_allclose(table["upper"], np.quantile(values, 0.9, axis=0), atol=1e-10)

    def compute_mean_probabilities(**columns):
        return spec.compute_probabilities(theta, add_intercept(X.assign(**columns))).mean(axis=1)

    margins = posterior.margins()
    slopes = (
        compute_mean_probabilities(age=X["age"] + 0.01)
        - compute_mean_probabilities(age=X["age"] - 0.01)
    ) / 0.02
    assert_allclose(margins.loc["age", "effect"], slopes.mean(axis=0), rtol=1e-4)
    assert_allclose(
        margins.loc["treated", "se"],
        (compute_mean_probabilities(treated=1) - compute_mean_probabilities(treated=0)).std(axis=0),
    )

    # At 150 rows, unsmoothed importance sampling is nearly as accurate as PSIS.
    pointwise = spec.compute_row_log_likelihoods(theta, design, levels)
    elpd = (math.log(len(theta)) - special.logsumexp(-pointwise, axis=0)).sum()
    assert posterior.loo().elpd == pytest.approx(elpd, abs=0.1)
    assert spec.family in repr(posterior)


def test_default_prior_is_invariant_to_column_scale():
    X, levels = simulate_ordinal()
    first, second = (
        lc.laplace(table, levels, family="cumulative").predict()
        for table in (X, X.assign(age=2000 + 12 * X["age"]))
    )
    assert_allclose(first, second, rtol=1e-6)


def test_evidence_requires_identical_threshold_priors():
    posterior = lc.mcmc(x, y, prior=lc.Normal([0, -1, 1], 2), family="cumulative", seed=0)
    with pytest.raises(ValueError, match="same prior"):
        posterior.log_marginal_likelihood()
