"""Selection in multinomial and ordinal models."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import logitcore as lc
from support.selection_assertions import assert_batch_mean, assert_models, both_samplers, run_rjmcmc

each_family = pytest.mark.parametrize(
    "family",
    [
        {"family": "multinomial"},
        {"family": "adjacent"},
        {"family": "adjacent", "parallel": False},
        {"family": "cumulative"},
        {"family": "cumulative", "link": "cloglog"},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)


@pytest.fixture
def ordinal_table(table):
    latent = 0.5 * table["a"] + 0.5 * table["b"] + np.random.default_rng(0).logistic(size=90)
    return table.assign(y=np.digitize(latent, [-0.5, 1.3]))


@each_family
@both_samplers
@pytest.mark.parametrize("prior", [None, lc.Normal(0, 0.7)], ids=str)
def test_model_probabilities_match_bayes_factors(ordinal_table, family, prior, eps):
    models = [(), ("a",), ("b",), ("a", "b"), ("a", "b", "a:b")]
    fits = [
        lc.mcmc(" + ".join(["y ~ 1", *terms]), ordinal_table, 1500, prior=prior, seed=0, **family)
        for terms in models
    ]
    expected = softmax([fit.log_marginal_likelihood() for fit in fits])
    result = run_rjmcmc("y ~ a * b", ordinal_table, eps, 5000, prior=prior, **family)
    assert_models(result, dict(zip(models, expected, strict=True)), atol=0.005)


@each_family
def test_excluded_term_is_zero_in_every_logit(ordinal_table, family):
    result = run_rjmcmc("y ~ a + g", ordinal_table, None, **family)
    for term in result.terms:
        columns = [j for j, name in enumerate(result.names) if name.split(":")[-1].startswith(term)]
        is_included = result.indicators[..., [result.terms.index(term)]]
        assert columns
        assert ((result.draws[..., columns] != 0) == is_included).all()
    np.testing.assert_allclose(result.predict().sum(axis=1), 1)
    assert result.estimate("0-1").shape == result.coef.shape == (4, 2)
    assert "Median model" in str(result)


def test_thresholds_around_a_rare_level_remain_ordered(table):
    data = table.assign(y=[1, *(2 * table["y"][1:])])
    result = run_rjmcmc("y ~ a + b", data, None, family="cumulative", keep="a")
    assert (np.diff(result.draws[..., -2:]) > 0).all()
    fits = (lc.mcmc(f, data, family="cumulative", seed=0) for f in ("y ~ a + b", "y ~ a"))
    larger, smaller = (fit.log_marginal_likelihood() for fit in fits)
    assert_batch_mean(result.indicators[..., 1], expit(larger - smaller), atol=0.005)


def test_acceptance_is_high_with_many_ordinal_levels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 4))
    y = np.digitize(X[:, 0] + rng.logistic(size=700), [-2, -1, 0, 1, 2])
    assert run_rjmcmc(X, y, None, 1000, family="cumulative").acceptance > 0.7


@both_samplers
@pytest.mark.parametrize("family", ["binomial", "cumulative"])
def test_model_probabilities_match_bayes_factors_under_ridge(table, ordinal_table, family, eps):
    data, options = (
        table if family == "binomial" else ordinal_table,
        {"prior": lc.Ridge(2), "family": family},
    )
    models = [(), ("a",), ("g",), ("a", "g"), ("a", "g", "a:g")]
    fits = [
        lc.mcmc(" + ".join(["y ~ 1", *terms]), data, 1500, seed=0, **options) for terms in models
    ]
    expected = softmax([fit.log_marginal_likelihood() for fit in fits])
    result = run_rjmcmc("y ~ a * g", data, eps, 5000, **options)
    assert_models(result, dict(zip(models, expected, strict=True)), atol=0.005)
