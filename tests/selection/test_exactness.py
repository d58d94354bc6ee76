"""Both samplers against enumeration, Bayes factors and symmetry."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import logitcore as lc
from support.enumeration import enumerate_models
from support.quadrature import Problem, make_student_prior, sum_log_likelihood
from support.selection_assertions import assert_batch_mean, assert_models, both_samplers, run_rjmcmc

PRIOR, LOG_PRIOR = lc.Normal(0.2, 0.8), partial(stats.norm.logpdf, loc=0.2, scale=0.8)
A_AND_B = {"a": [1], "b": [2]}


def build_design(table, *extra_columns):
    return np.column_stack([np.ones(len(table)), table["a"], table["b"], *extra_columns])


def assert_posterior(result, expected):
    probabilities, means = expected
    assert_models(result, probabilities)
    assert_batch_mean(result.draws, means)


@both_samplers
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_links(table, link, eps):
    expected = enumerate_models(
        build_design(table), A_AND_B, LOG_PRIOR, table["y"].values, link=link
    )
    assert_posterior(run_rjmcmc("y ~ a + b", table, eps, prior=PRIOR, link=link), expected)


@both_samplers
def test_counts_weights_and_offsets(table, eps):
    rng, table = np.random.default_rng(0), table[:20]
    trials, weights, offset = rng.integers(1, 6, 20), rng.integers(0, 4, 20), rng.normal(size=20)
    y = rng.binomial(trials, special.expit(0.3 * table["a"] + offset))
    likelihood = {"trials": weights * trials, "offset": offset}
    expected = enumerate_models(build_design(table), A_AND_B, LOG_PRIOR, weights * y, **likelihood)
    options = {"trials": trials, "weights": weights, "offset": offset, "prior": PRIOR}
    assert_posterior(run_rjmcmc(table[["a", "b"]], y, eps, **options), expected)


@both_samplers
def test_student_t(table, eps):
    log_prior = partial(stats.t.logpdf, df=3, scale=0.7)
    expected = enumerate_models(build_design(table), A_AND_B, log_prior, table["y"].values)
    assert_posterior(run_rjmcmc("y ~ a + b", table, eps, prior=lc.StudentT(3, 0.7)), expected)


@both_samplers
def test_interaction_requires_its_parents(table, eps):
    design, columns = build_design(table, table["a"] * table["b"]), A_AND_B | {"a:b": [3]}
    expected = enumerate_models(design, columns, LOG_PRIOR, table["y"].values, {"a:b": "ab"})
    assert_posterior(run_rjmcmc("y ~ a * b", table, eps, prior=PRIOR), expected)


@both_samplers
def test_factor_is_one_term_beside_a_kept_term(table, eps):
    design = np.column_stack([np.ones(len(table)), table["a"], *(table["g"] == g for g in "vw")])
    expected = enumerate_models(design, {"g": [2, 3]}, LOG_PRIOR, table["y"].values)
    result = run_rjmcmc("y ~ a + g", table, eps, prior=PRIOR, keep="a")
    assert_posterior(
        result, ({m | {"a"}: probability for m, probability in expected[0].items()}, expected[1])
    )


@both_samplers
def test_without_an_intercept_the_model_may_be_empty(table, eps):
    design, columns = table[["a", "b"]].to_numpy(), {"a": [0], "b": [1]}
    expected = enumerate_models(design, columns, LOG_PRIOR, table["y"].values)
    assert_posterior(run_rjmcmc("y ~ 0 + a + b", table, eps, prior=PRIOR), expected)


@both_samplers
@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_separation_under_heavy_tails(link, eps):
    x, successes, trials = [0, 1], np.array([2, 3]), [5, 3]
    with_x = Problem(
        x, successes, trials, log_prior=make_student_prior(3, 2, 2), link=link, reach=2000
    )
    grid, step = np.linspace(-30, 30, 6001, retstep=True)
    log_likelihoods = sum_log_likelihood(np.outer(grid, [1, 1]), successes, trials, link)
    without_x = step * np.exp(log_likelihoods) @ stats.t.pdf(grid, 3, 0, 2) * special.comb(5, 2)
    X = np.array(x)[:, None]
    result = run_rjmcmc(X, successes, eps and 3, trials=trials, link=link, prior=lc.StudentT(3, 2))
    assert_batch_mean(result.indicators, special.expit(with_x.log_evidence() - np.log(without_x)))


@both_samplers
@pytest.mark.parametrize("prior", [None, lc.Normal(0, 0.5), lc.StudentT(4, 0.5)], ids=str)
@pytest.mark.parametrize("term", ["b", "I(a ** 2)"])
def test_odds_are_the_bayes_factor(table, term, prior, eps):
    larger, smaller = (
        lc.mcmc(formula, table, prior=prior, seed=0) for formula in (f"y ~ a + {term}", "y ~ a")
    )
    log_factor = larger.log_marginal_likelihood() - smaller.log_marginal_likelihood()
    result = run_rjmcmc(f"y ~ a + {term}", table, eps, prior=prior, keep="a", inclusion=0.7)
    assert_batch_mean(
        result.indicators[..., 1], special.expit(log_factor + special.logit(0.7)), 0.005
    )


@pytest.mark.parametrize(("eps", "row_count"), [(None, 100), (None, 3000), (0.5, 100)])
@pytest.mark.parametrize("noise", [0, 1e-6])
def test_duplicate_columns_have_equal_inclusion_in_every_chain(noise, row_count, eps):
    rng = np.random.default_rng(1)
    x, other, jitter = rng.normal(size=(3, row_count))
    X = pd.DataFrame({"first": x, "other": other, "second": x + noise * jitter})
    y = rng.random(row_count) < special.expit(1.5 * x)
    result = run_rjmcmc(X, y, eps, 5000 if eps else 2500, prior=lc.Normal(0, 1))
    first, _, second = np.moveaxis(result.indicators, -1, 0)
    assert (first | second).mean() > 0.99
    for chain in first.astype(int) - second:
        assert_batch_mean(chain[None], 0)
        assert abs(chain.mean()) < 0.2


def test_more_columns_than_rows():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(300, 1000))
    y = rng.random(300) < special.expit(X[:, [5, 500, 999]] @ [1.5, -1.2, 1])
    first, second = (lc.rjmcmc(X, y, 1000, inclusion=0.003, seed=seed) for seed in (0, 1))
    assert (first.inclusion[["x5", "x500", "x999"]] > 0.99).all()
    assert first.inclusion.median() < 0.003
    assert (first.inclusion - second.inclusion).abs().max() < 0.05
