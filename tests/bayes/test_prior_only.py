"""Draws from the prior, against their closed-form distributions."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import logitcore as lc
from support.monte_carlo import assert_mean, assert_same_distribution
from support.saved_results import load_wells

WELLS = load_wells()
draw_prior = partial(lc.mcmc, prior_only=True, seed=0)


def assert_distribution(values, distribution):
    assert stats.kstest(np.ravel(values), distribution.cdf).pvalue > 1e-6


def test_default_and_named_priors_have_their_distributions():
    prior = draw_prior("switch ~ arsenic + group", WELLS, prior={"group": lc.StudentT(3, 0.5)})
    intercept, slope = prior.draws[..., 0], prior.draws[..., prior.names.index("arsenic")]
    assert prior.draws.shape[:2] == (4, 2000)
    assert_distribution(slope * WELLS["arsenic"].std(), stats.norm(0, 2.5))
    assert_distribution(intercept + slope * WELLS["arsenic"].mean(), stats.norm(0, 10))
    indices = [j for j, name in enumerate(prior.names) if name.startswith("group")]
    assert_distribution(prior.draws[..., indices], stats.t(3, 0, 0.5))


def test_named_prior_holds_beside_an_interaction():
    prior = draw_prior("switch ~ arsenic * group", WELLS, prior={"arsenic": lc.Normal(1, 0.35)})
    assert_distribution(prior.draws[..., prior.names.index("arsenic")], stats.norm(1, 0.35))


def test_multivariate_normal_has_its_covariance():
    cov = np.array([[4, -1.5], [-1.5, 1]])
    draws = draw_prior("switch ~ arsenic", WELLS, prior=lc.Normal([1, 2], cov=cov)).draws - [1, 2]
    assert_mean(draws[..., [0, 0, 1]] * draws[..., [0, 1, 1]], [4, -1.5, 1])


@pytest.mark.parametrize(
    ("family", "prior"),
    [
        ("cumulative", None),
        ("cumulative", lc.Normal(0, 1, intercept=lc.Normal([0, 0.5], [1, 2]))),
        ("multinomial", lc.Ridge(2)),
    ],
)
def test_draws_match_mcmc_on_data_without_weight(family, prior):
    """Two-valued columns are standardised alike under any weights."""
    X, y = np.array([[0, 1, 0, 1, 0, 1]]).T, [0, 0, 1, 1, 2, 2]
    options = {"family": family, "prior": prior, "frequency_weights": [1e-9] * 6, "seed": 0}
    expected = lc.mcmc(X, y, sampler="slice", **options).draws
    assert_same_distribution(draw_prior(X, y, **options).draws, expected)


@pytest.mark.parametrize(
    ("sd_prior", "distribution"),
    [(lc.HalfNormal(1.5), stats.halfnorm(0, 1.5)), (lc.Exponential(2), stats.expon(0, 0.5))],
)
def test_random_terms_have_their_distributions(sd_prior, distribution):
    rng = np.random.default_rng(0)
    a, b = stats.zscore(rng.normal(size=(2, len(WELLS))), axis=1)
    call = partial(draw_prior, "switch ~ 1 + (1 + a + b | group)", WELLS.assign(a=a, b=b))
    prior = call(sd_prior=sd_prior, correlation_prior=lc.LKJ(1.5))
    sds, correlations = prior.draws[..., 1:4], prior.draws[..., 4:]
    scores = prior.get_random_effect_draws("group") / sds[:, :, None]
    for k in range(3):
        assert_distribution(sds[..., k], distribution)
        assert_distribution(correlations[..., k], stats.beta(2, 2, -1, 2))  # eta - 1 + 3 / 2
        assert_distribution(scores[..., k], stats.norm())
    assert_mean(scores[..., 0, 0] * scores[..., 0, 1] * correlations[..., 0], 1 / 5)
    lean = call(sd_prior=sd_prior, correlation_prior=lc.LKJ(1.5), store_random_effects=False)
    assert_array_equal(lean.draws, prior.draws)


@pytest.mark.parametrize("formula", ["switch ~ arsenic", "switch ~ arsenic + (1 | group)"])
def test_result_stays_a_prior_when_saved(formula, tmp_path):
    prior = draw_prior(formula, WELLS, 100)
    prior.save(tmp_path / "prior.lc")
    for result in prior, lc.load(tmp_path / "prior.lc"), pickle.loads(pickle.dumps(prior)):
        assert result.prior_only
        assert result.converged
        assert str(result).startswith("Prior of a Bayesian")
        methods = [result.loo, result.estimate, result.format_table, result.format_equation]
        for method in *methods, partial(result.to_arviz, True), partial(lc.plot.roc, result):
            with pytest.raises(ValueError, match="draws are from the prior"):
                method()
    with pytest.raises(ValueError, match="marginal likelihood"):
        lc.bayes_factor(prior, prior)


def test_draws_ignore_the_outcomes():
    first = draw_prior("switch ~ arsenic", WELLS)
    assert_array_equal(draw_prior("I(arsenic > 2) ~ arsenic", WELLS).draws, first.draws)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": lc.Flat()}, "proper, normalised"),
        ({"prior": lc.Jeffreys()}, "proper, normalised"),
        ({"prior": lc.Normal(0, 1, intercept=lc.Flat())}, "proper, normalised"),
        ({"prior": {"arsenic": lc.Flat()}}, "proper, normalised"),
        ({"prior": lc.Ridge("hk")}, "depend on the outcomes"),
        ({"prior": lc.StudentT(1e-4, 1)}, "overflow"),
        ({"sampler": "hmc"}, "omit sampler"),
        ({"eps": 0.1}, "omit sampler"),
        ({"prior_only": "yes"}, "True or False"),
    ],
)
def test_invalid_option_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        draw_prior("switch ~ arsenic", WELLS, **options)


def test_rarely_ordered_thresholds_are_refused():
    prior = {"Intercept": lc.Normal([5, -5], 0.1)}
    with pytest.raises(ValueError, match="orders the thresholds"):
        draw_prior([[0], [1], [2]], [0, 1, 2], family="cumulative", prior=prior)
