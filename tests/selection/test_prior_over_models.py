"""With a constant likelihood, the samplers must reproduce the prior."""

import numpy as np
import pytest
from scipy import special, stats

import logitcore as lc
from support.enumeration import list_allowed_models, normalize_weights
from support.selection_assertions import assert_batch_mean, assert_models, both_samplers, run_rjmcmc

UNEQUAL_INCLUSION = {"a": 0.2, "b": 0.85, "g": 0.4}
PARENTS = {"a:b": "ab", "I(a ** 2)": "a", "a:g": "ag"}


def sample_prior(formula, table, eps, **options):
    """Sample with an offset so large that the likelihood is 1 for all coefficients."""
    rows = table[:16].eval("a = a - 1.5")
    return run_rjmcmc(
        formula, rows, eps and 3, offset=1e5 * (2 * rows["y"] - 1).to_numpy(), **options
    )


def compute_model_probabilities(inclusion, models):
    return normalize_weights(
        {m: sum(special.logit(inclusion.get(t, 0.5)) for t in m) for m in models}
    )


@both_samplers
@pytest.mark.parametrize("prior", [None, lc.Normal(0.5, 1), lc.StudentT(4, 1)], ids=str)
def test_models_follow_unequal_inclusion_probabilities(table, prior, eps):
    result = sample_prior("y ~ a + b + g", table, eps, inclusion=UNEQUAL_INCLUSION, prior=prior)
    assert_models(
        result,
        compute_model_probabilities(UNEQUAL_INCLUSION, list_allowed_models(UNEQUAL_INCLUSION)),
    )


@both_samplers
@pytest.mark.parametrize("prior", [None, lc.Normal(0, 1)], ids=str)
def test_hierarchy_conditions_the_prior(table, prior, eps):
    inclusion = UNEQUAL_INCLUSION | {"a:b": 0.7}
    formula = "y ~ a * b + a * g + I(a**2)"
    result = sample_prior(formula, table, eps, inclusion=inclusion, prior=prior, iters=5000)
    expected = compute_model_probabilities(inclusion, list_allowed_models(result.terms, PARENTS))
    assert {frozenset(terms) for terms in result.models()["terms"]} == expected.keys()
    assert_models(result, expected)


@both_samplers
@pytest.mark.parametrize(
    ("formula", "keep"), [("y ~ a + b + g", ""), ("y ~ a * b + g", ""), ("y ~ a * b + g", "a")]
)
def test_beta_binomial_counts_the_free_terms(table, formula, keep, eps):
    result = sample_prior(formula, table, eps, inclusion=lc.BetaBinomial(2, 3), keep=[*keep])
    free_count = len(result.terms) - len(keep)
    sizes = {
        m: len(m) - len(keep) for m in list_allowed_models(result.terms, PARENTS) if m >= {*keep}
    }
    expected = normalize_weights(
        {m: special.betaln(2 + k, 3 + free_count - k) for m, k in sizes.items()}
    )
    assert_models(result, expected)


@both_samplers
def test_coefficients_follow_their_prior_on_the_original_scale(table, eps):
    result = sample_prior("y ~ a * b", table, eps, prior=lc.StudentT(5, 0.5, location=0.3))
    for probability in (0.1, 0.5, 0.9):
        is_below = result.draws < stats.t.ppf(probability, 5, 0.3, 0.5)
        assert_batch_mean((is_below - probability) * (result.draws != 0), 0)


def test_thinned_births_among_many_terms():
    X, y = np.random.default_rng(0).normal(size=(8, 400)), np.arange(8) % 2
    sizes = run_rjmcmc(X, y, None, offset=1e5 * (2 * y - 1), inclusion=0.005).indicators.sum(
        axis=-1
    )
    assert_batch_mean(sizes[..., None] == np.arange(6), stats.binom.pmf(np.arange(6), 400, 0.005))


def test_thinned_births_of_large_terms_and_their_parents(table):
    rows = table.assign(g=np.arange(90) % 18)
    inclusion, offset = {"a:C(g)": 0.1, "C(g)": 0.05}, 1e5 * (2 * rows["y"] - 1)
    result = run_rjmcmc("y ~ a * C(g)", rows, None, offset=offset, inclusion=inclusion)
    models = list_allowed_models(result.terms, {"a:C(g)": ["a", "C(g)"]})
    assert_models(result, compute_model_probabilities(inclusion, models))
