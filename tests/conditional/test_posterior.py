"""Conditional posteriors against quadrature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import logitcore as lc
from support.matched_sets import compute_log_likelihood, simulate_sets
from support.monte_carlo import SAMPLERS, TOLERANCE, assert_mean

X, Y, STRATA = simulate_sets([2, 3, 4, 6] * 5, np.array([1.0, -0.5]), np.random.default_rng(2))
AXIS, STEP = np.linspace(-10, 10, 201, retstep=True)
GRID = np.stack(np.meshgrid(AXIS, AXIS), axis=-1).reshape(-1, 2)
PRIOR = lc.Normal(0, 1.5)
LOG_MASS = (
    compute_log_likelihood(GRID @ X.T, Y, STRATA)
    + stats.norm.logpdf(GRID, 0, 1.5).sum(axis=1)
    + 2 * np.log(STEP)
)
MASS = special.softmax(LOG_MASS)
ROW_SAMPLERS = ["gibbs", "subsample"]


@pytest.fixture(scope="module")
def posterior():
    return lc.mcmc(X, Y, 5000, strata=STRATA, prior=PRIOR, seed=0)


@pytest.mark.parametrize("sampler", [x for x in SAMPLERS if x not in ROW_SAMPLERS])
def test_moments_match_quadrature(sampler):
    draws = lc.mcmc(X, Y, 4000, strata=STRATA, prior=PRIOR, sampler=sampler, seed=1).draws
    for moment in (lambda x: x, np.square, lambda x: x.prod(axis=-1)):
        assert_mean(moment(draws), MASS @ moment(GRID))


@pytest.mark.parametrize("sampler", ROW_SAMPLERS)
def test_samplers_of_independent_rows_are_refused(sampler):
    with pytest.raises(ValueError, match="strata="):
        lc.mcmc(X, Y, strata=STRATA, sampler=sampler)


def test_marginal_likelihood_matches_quadrature(posterior):
    estimate = posterior.log_marginal_likelihood()
    assert abs(estimate - special.logsumexp(LOG_MASS)) < TOLERANCE * estimate.mcse


def test_loo_leaves_out_informative_sets(posterior):
    loo = posterior.loo()
    labels = [k for k in np.unique(STRATA) if np.ptp(Y[k == STRATA])]
    assert sorted(loo.pointwise.index) == labels
    assert "Leave-one-set-out" in str(loo)
    for label in labels:
        rows = label == STRATA
        values = compute_log_likelihood(GRID @ X[rows].T, Y[rows], STRATA[rows])
        ratios = np.exp(-compute_log_likelihood(posterior.draws @ X[rows].T, Y[rows], STRATA[rows]))
        error = lc.mcse(ratios) / ratios.mean()
        assert abs(loo.pointwise[label] + np.log(MASS @ np.exp(-values))) < TOLERANCE * error


def test_arviz_log_likelihood_is_by_set(posterior):
    pytest.importorskip("arviz")
    values = posterior.to_arviz(log_likelihood=True)["log_likelihood"]["y_set"]
    assert list(values["set"]) == list(posterior.loo().pointwise.index)
    assert_allclose(values.sum("set"), compute_log_likelihood(posterior.draws @ X.T, Y, STRATA))


def test_laplace_under_a_flat_prior_equals_the_fit():
    fit, laplace = lc.fit(X, Y, strata=STRATA), lc.laplace(X, Y, strata=STRATA, prior=lc.Flat())
    assert_allclose(laplace.interval(), fit.conf_int(), rtol=1e-6)


def test_default_prior_uses_the_deviation_within_sets():
    is_informative = np.array([np.ptp(Y[k == STRATA]) > 0 for k in STRATA])
    labels, rows = STRATA[is_informative], X[is_informative]
    deviations = rows - [rows[labels == k].mean(axis=0) for k in labels]
    sd = np.sqrt((deviations**2).sum(axis=0) / (len(rows) - len(set(labels))))
    expected = lc.laplace(X, Y, strata=STRATA, prior=lc.Normal(0, 2.5 / sd))
    laplace = lc.laplace(X + 1000 * STRATA[:, None], Y, strata=STRATA)
    assert_allclose(laplace.interval(), expected.interval(), rtol=1e-7)
    assert lc.bayes_factor(laplace, expected).log == pytest.approx(0, abs=1e-7)


def test_constant_column_keeps_its_prior(infert):
    laplace = lc.laplace("case ~ induced + age", infert, strata="stratum", prior=lc.Normal(0, 2))
    assert_allclose(laplace.summary().loc["age", ["mean", "sd"]], [0, 2], atol=1e-9)
    assert "Constant within sets  age" in str(laplace)


@pytest.mark.filterwarnings("ignore::logitcore.PriorWarning")
def test_both_modes_under_a_conflicting_prior_are_sampled():
    x, y, strata = np.tile([1.0, 0], 100), np.tile([1.0, 0], 100), np.arange(200) // 2
    x[:62] = 1 - x[:62]
    axis = 1e-3 * np.sinh(np.linspace(-9, 9, 20_001))
    log_likelihoods = 69 * special.log_expit(axis) + 31 * special.log_expit(-axis)
    mass = special.softmax(log_likelihoods + stats.cauchy.logpdf(axis, 0, 1e-3))
    mass *= np.gradient(axis)
    expected = mass[axis > 0.1].sum() / mass.sum()
    assert 0.1 < expected < 0.9
    prior = lc.StudentT(1, 1e-3)
    draws = lc.mcmc({"x": x}, y, 5000, strata=strata, prior=prior, seed=0).draws
    assert_mean(draws > 0.1, expected)
