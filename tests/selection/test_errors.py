"""The errors and warnings of rjmcmc."""

import numpy as np
import pytest

import logitcore as lc


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": lc.Flat()}, "proper prior"),
        ({"prior": lc.Jeffreys()}, "proper prior"),
        ({"prior": lc.Normal(0, 1, intercept=lc.Flat())}, "proper prior"),
        ({"prior": lc.Normal(0, cov=np.eye(4) + 0.5)}, "ties coefficients together"),
        ({"prior": lc.Ridge("hk")}, "from the data"),
        ({"prior": lc.Normal(1, 1e-9)}, "make that effect an offset"),
        ({"inclusion": 0}, "inclusion"),
        ({"inclusion": 1.5}, "inclusion"),
        ({"inclusion": np.nan}, "inclusion"),
        ({"inclusion": [0.5, 0.5, 0.5]}, "a dict by term"),
        ({"inclusion": {"a": -0.1}}, "between 0 and 1"),
        ({"inclusion": {"c": 0.1}}, "no term 'c'"),
        ({"inclusion": {"Intercept": 0.1}}, "in every model"),
        ({"inclusion": {"a": 0}, "keep": "a:b"}, "must stay"),
        ({"keep": ["c"]}, "no term 'c'"),
        ({"sampler": "hmc"}, "sampler"),
        ({"sampler": "guided", "eps": 0.1}, "tunes itself"),
        ({"eps": 0}, "eps"),
    ],
    ids=str,
)
def test_invalid_argument_raises_value_error(table, options, message):
    with pytest.raises(ValueError, match=message):
        lc.rjmcmc("y ~ a * b", table, **options)


def test_beta_binomial_requires_positive_shapes():
    with pytest.raises(ValueError, match="BetaBinomial's b"):
        lc.BetaBinomial(1, 0)


def test_prior_with_too_many_expected_columns_raises():
    X = np.random.default_rng(0).normal(size=(20, 600))
    with pytest.raises(ValueError, match="lower inclusion"):
        lc.rjmcmc(X, np.arange(20) % 2)


def test_model_average_has_no_marginal_likelihood(table):
    with pytest.raises(ValueError, match="is defined for one model"):
        lc.bayes_factor(lc.rjmcmc("y ~ a", table, seed=0), lc.mcmc("y ~ a", table, seed=0))


def test_chains_that_disagree_warn(table):
    with pytest.warns(lc.ConvergenceWarning, match="chains disagree.*default sampler"):
        result = lc.rjmcmc("y ~ a + b + g", table, 200, 0.1, chains=16, seed=0)
    assert not result.converged
    assert "NOT REACHED" in str(result)


def test_a_short_single_chain_warns(table):
    with pytest.warns(lc.ConvergenceWarning, match="too short"):
        lc.rjmcmc("y ~ a + b + g", table, 100, chains=1, seed=0)
