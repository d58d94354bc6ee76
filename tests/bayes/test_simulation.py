"""Simulated outcomes, against their exact distributions given each draw."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import special, stats

import logitcore as lc
from support.monte_carlo import TOLERANCE, assert_mean
from support.saved_results import load_wells

WELLS = load_wells()[:60]
draw_prior = partial(lc.mcmc, prior_only=True, seed=0)


def assert_binomial(outcomes, trials, risks):
    """Compare two moments of each row, and the slope on the risks, which pairs the draws."""
    residuals = outcomes - trials * risks
    assert_mean(residuals, 0)
    assert_mean(residuals * (risks - risks.mean(axis=(0, 1))), 0)
    assert_mean(residuals**2 - trials * risks * (1 - risks), 0)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_counts_are_binomial_in_trials_times_weights(link):
    x, trials, weights = np.arange(4.0)[:, None], np.array([5, 6, 1, 10]), np.array([1, 2, 3, 4])
    options = {"trials": trials, "weights": weights, "offset": [0, 1, -1, 0.5], "link": link}
    posterior = lc.laplace(x, [1, 4, 0, 7], **options)
    outcomes = posterior.simulate_outcomes(seed=0)
    assert_binomial(outcomes, trials * weights, posterior.predict_draws())
    new = {"new": x[:2], "offset": [0.3, 0]}
    outcomes = posterior.simulate_outcomes(**new, trials=[7, 2], seed=0)
    assert_binomial(outcomes, np.array([7, 2]), posterior.predict_draws(**new))


@pytest.mark.parametrize("function", [lc.mcmc, lc.laplace, lc.rjmcmc, draw_prior])
def test_binary_outcomes_are_independent_given_the_draw(function):
    posterior = function("switch ~ arsenic + group", WELLS, seed=0)
    outcomes, risks = posterior.simulate_outcomes(seed=0), posterior.predict_draws()
    assert set(np.unique(outcomes)) == {0, 1}
    assert_binomial(outcomes, 1, risks)
    assert_mean((outcomes - risks).sum(axis=2) ** 2 - (risks * (1 - risks)).sum(axis=2), 0)


@pytest.mark.parametrize("family", ["multinomial", "cumulative", "adjacent"])
@pytest.mark.parametrize("weight", [1, 3])
def test_polytomous_outcomes_follow_the_probabilities(family, weight):
    posterior = lc.laplace("schooling ~ arsenic", WELLS, family=family, weights=[weight] * 60)
    outcomes, risks = posterior.simulate_outcomes(seed=0), posterior.predict_draws()
    for k in range(len(posterior.levels)):
        counts = outcomes == k if weight == 1 else outcomes[..., k]
        assert_binomial(counts[..., :8], weight, risks[..., :8, k])


@pytest.mark.parametrize("link", ["probit", "cloglog"])
@pytest.mark.parametrize(
    ("outcome", "family"), [("switch", "binomial"), ("schooling", "cumulative")]
)
def test_single_outcomes_follow_each_link_and_the_offset(link, outcome, family):
    table = WELLS.assign(shift=np.linspace(-1, 1, 60))
    posterior = lc.laplace(f"{outcome} ~ arsenic", table, family=family, link=link, offset="shift")
    new = pd.concat([table] * 9)  # More rows than a block of the core.
    outcomes = posterior.simulate_outcomes(new, 0, thin=4)[..., 505:515]
    risks = posterior.predict_draws(new[505:515])[:, ::4]
    assert_binomial(outcomes == 1, 1, risks if family == "binomial" else risks[..., 1])


def fix_slope(slope):
    return lc.Normal(slope, 1e-12)


@pytest.mark.parametrize(
    ("y", "trials", "weights"),
    [
        ([1, 0, 0, 0], [1, 1, 1, 1], [1, 1, 1, 1]),
        ([1, 0, 1, 1], [1, 1, 1, 1], [1, 1, 1, 1]),
        ([1, 0, 1, 0], [1, 1, 1, 1], [1, 1, 1, 1]),
        ([1, 0, 0, 0], [1, 2, 1, 3], [1, 2, 1, 1]),
        ([1, 2, 1, 0], [1, 3, 1, 1], [2, 1, 1, 2]),
    ],
)
def test_matched_set_follows_the_enumerated_distribution(y, trials, weights):
    x, counts = np.array([0, 0.5, -0.4, 1]), np.multiply(trials, weights)
    options = {"trials": [*trials, 2, 2], "weights": [*weights, 1, 3], "prior": fix_slope(1.2)}
    prior = draw_prior(np.append(x, [0, 1])[:, None], [*y, 2, 0], strata=list("aaaabc"), **options)
    outcomes = prior.simulate_outcomes(seed=0).reshape(-1, 6)
    assert (outcomes[:, 4:] == [2, 0]).all()
    cells = np.array(list(itertools.product(*map(range, counts + 1))))
    cells = cells[cells.sum(axis=1) == np.dot(y, weights)]
    expected = special.comb(counts, cells).prod(axis=1) * np.exp(1.2 * cells @ x)
    observed = (outcomes[:, None, :4] == cells).all(axis=2).sum(axis=0)
    assert stats.chisquare(observed, expected / expected.sum() * len(outcomes)).pvalue > 1e-6


def test_large_matched_set_is_noncentral_hypergeometric():
    options = {"trials": [900, 700], "strata": [0, 0], "prior": fix_slope(0.7)}
    outcomes = draw_prior([[1], [0]], [400, 200], **options).simulate_outcomes(seed=0)[..., 0]
    mean, variance = stats.nchypergeom_fisher(1600, 900, 600, np.exp(0.7)).stats()
    assert_mean(outcomes, mean)
    assert_mean((outcomes - mean) ** 2, variance)


@pytest.mark.parametrize("scale", [1, 1e4, 1e20])
def test_interleaved_sets_keep_their_events_under_any_slope(scale):
    rng = np.random.default_rng(0)
    x, y, sets = rng.integers(3, size=(3, 200)) * [[1], [1], [12]] // [[1], [2], [1]]
    sets = sets + rng.integers(12, size=200)
    prior = draw_prior(x[:, None], y, 100, strata=sets, prior=lc.Normal(0, scale))
    indicators = sets[:, None] == np.unique(sets)
    assert (prior.simulate_outcomes(seed=0) @ indicators == y @ indicators).all()


@pytest.fixture(scope="module")
def mixed_prior():
    options = {"prior": lc.Normal(0, 0.3), "sd_prior": lc.HalfNormal(2)}
    return draw_prior("switch ~ arsenic + (1 + arsenic | group)", WELLS, **options)


@pytest.mark.parametrize("random_effects", ["conditional", "marginal", "zero"])
def test_mixed_outcomes_follow_the_probabilities(mixed_prior, random_effects):
    new = WELLS[:4].assign(group=[*WELLS["group"][:3], "unseen"])
    outcomes = mixed_prior.simulate_outcomes(new, 0, random_effects=random_effects)
    assert_binomial(outcomes, 1, mixed_prior.predict_draws(new, random_effects=random_effects))
    outcomes = mixed_prior.simulate_outcomes(None, 0, random_effects=random_effects)[..., :4]
    assert_binomial(
        outcomes, 1, mixed_prior.predict_draws(WELLS[:4], random_effects=random_effects)
    )


def test_rows_of_a_new_group_share_its_effects(mixed_prior):
    known = WELLS["group"].iloc[0]
    new = pd.DataFrame({"arsenic": 1.0, "group": ["u", "u", "v", known, None]})
    outcomes = mixed_prior.simulate_outcomes(new, seed=0)
    risks = mixed_prior.predict_draws(new)
    assert np.isnan(outcomes[..., 4]).all()
    residuals = outcomes - risks
    assert_mean(residuals[..., 0] * residuals[..., 2], 0)
    # A known group's effects have the same prior.
    assert_mean(outcomes[..., 0] * outcomes[..., 1] - risks[..., 3] ** 2, 0)
    unlabelled = mixed_prior.simulate_outcomes(new[["arsenic"]], 0, random_effects="marginal")
    assert_mean(unlabelled[..., 0] * unlabelled[..., 1] - risks[..., 0] ** 2, 0)
    products = residuals[..., 0] * residuals[..., 1]
    assert products.mean() > TOLERANCE * lc.mcse(products)


def test_missing_rows_are_nan():
    table = WELLS.assign(arsenic=WELLS["arsenic"].where(np.arange(60) != 2), n=[1, np.nan] * 30)
    with pytest.warns(lc.MissingDataWarning):
        posterior = lc.laplace("switch ~ arsenic + group", table)
    for new in None, table:
        is_nan = np.isnan(posterior.simulate_outcomes(new, thin=100))
        assert_array_equal(is_nan, np.broadcast_to(np.arange(60) == 2, (1, 40, 60)))
    outcomes = posterior.simulate_outcomes(table[:4], trials="n")
    assert_array_equal(np.isnan(outcomes[0, 0]), [False, True, True, True])
    assert posterior.simulate_outcomes(table[:0]).shape == (1, 4000, 0)


def test_seed_reproduces_outcomes_across_threads_and_files(tmp_path):
    first, second = (lc.laplace("switch ~ arsenic", WELLS, threads=k) for k in (1, 2))
    second.save(tmp_path / "posterior.lc")
    expected = first.simulate_outcomes(WELLS, 5)
    for result in second, lc.load(tmp_path / "posterior.lc"):
        assert_array_equal(result.simulate_outcomes(WELLS, 5), expected)
    assert not np.array_equal(first.simulate_outcomes(WELLS), expected)


def test_undefined_requests_are_refused(tmp_path):
    x = np.arange(4.0)[:, None]
    counts = lc.laplace(x, [1, 2, 2, 3], trials=[4] * 4)
    counts.save(tmp_path / "counts.lc")
    loaded, y = lc.load(tmp_path / "counts.lc"), [0, 1, 0, 1]
    for result, options, message in [
        (counts, {"new": x}, "pass trials="),
        (loaded, {"new": x}, "pass trials="),
        (loaded, {}, "requires the training data"),
        (counts, {"trials": 3}, "require new="),
        (counts, {"new": x, "trials": 1.5}, "not a whole number"),
        (counts, {"new": x, "trials": [1, 1, -1, 1]}, "not a whole number"),
        (counts, {"thin": 0}, "thin"),
        (counts, {"random_effects": "zero"}, "random terms"),
        (counts, {"new": np.zeros((300_000, 1)), "trials": 1}, "increase thin"),
        (lc.laplace(x, y, frequency_weights=[1.5] * 4), {}, "weight is fractional"),
        (lc.laplace(x, y, strata=[0, 0, 1, 1]), {"new": x}, "omit new="),
        (lc.laplace(x, [0, 1, 2, 1], family="adjacent"), {"new": x, "trials": 2}, "not defined"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.simulate_outcomes(**options)
