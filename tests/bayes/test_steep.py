"""Posteriors whose density falls so steeply on one side that HMC alone diverges."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import special

import logitcore as lc
from support.monte_carlo import assert_mean, assert_same_distribution
from support.quadrature import Problem, make_normal_prior


def simulate_rare_amount(row_count, seed):
    """The last column is positive in 40 rows, and only its two smallest values are events."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 6))
    y = rng.random(row_count) < special.expit(X[:, 0] - 3)
    X[:, 5] = 0
    X[:40, 5], y[:40] = np.exp(rng.normal(6, 2, 40)), False
    y[X[:40, 5].argsort()[:2]] = True
    return X, y


def test_default_sampler_converges_on_a_rare_skewed_amount():
    assert lc.mcmc(*simulate_rare_amount(10_000, 0), seed=1).converged


@pytest.mark.parametrize("seed", range(3))
def test_rare_amount_agrees_with_slice_sampling(seed):
    X, y = simulate_rare_amount(500, seed)
    expected = lc.mcmc(X, y, sampler="slice", seed=seed).draws
    assert_same_distribution(lc.mcmc(X, y, seed=seed).draws, expected)


def test_draws_do_not_depend_on_the_thread_count():
    X, y = simulate_rare_amount(500, 0)
    first, second = (lc.mcmc(X, y, seed=0, threads=threads).draws for threads in (1, 2))
    assert_array_equal(first, second)


def test_cumulative_levels_with_one_row():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 3)), np.r_[0:5, 4 * rng.integers(0, 2, 55)]
    options = {"family": "cumulative", "seed": 0}
    expected = lc.mcmc(X, y, sampler="slice", **options).draws
    draws = lc.mcmc(X, y, **options).draws
    assert_same_distribution(draws, expected)
    assert_same_distribution(np.diff(draws[..., -4:]), np.diff(expected[..., -4:]))


def test_divergence_hint_leads_to_convergence():
    problem = Problem([-1, 0, 1, 1e6], [14, 15, 17, 1], [30, 30, 30, 1])
    with pytest.warns(lc.ConvergenceWarning, match="diverged.*Use the default sampler"):
        problem.sample(sampler="hmc", seed=0)
    assert problem.sample(seed=0).converged


@pytest.mark.parametrize("outlier", [1e4, 1e11])
@pytest.mark.parametrize("successes", [[14, 15, 17, 1], [8, 15, 22, 0]], ids=["agrees", "opposes"])
def test_outlier_bounds_the_slope(successes, outlier):
    x, trials, prior = np.array([-1, 0, 1, outlier]), [30, 30, 30, 1], lc.Normal(0, 5)
    problem = Problem(x, successes, trials, prior, make_normal_prior(5, 5), reach=3, fineness=1e-3)
    for seed in range(3):
        draws = problem.sample(seed=seed).draws
        for quantile, expected in zip(*problem.cuts([0.025, 0.5, 0.975]), strict=True):
            assert_mean(draws < quantile, expected)


@pytest.mark.parametrize("value", [1e4, 999_999, 1e12])
def test_laplace_reports_an_outlier_that_bounds_the_slope(value):
    wells = lc.datasets.wells()
    wells.loc[0, "arsenic"] = value
    assert lc.laplace("switch ~ arsenic", wells).converged
    wells.loc[0, "arsenic"] = -value
    with pytest.warns(lc.ConvergenceWarning, match="outlying value.*arsenic"):
        assert not lc.laplace("switch ~ arsenic", wells).converged


@pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")
def test_no_chain_of_many_parameters_starts_where_it_cannot_move():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(2000, 46)), np.eye(20)[np.arange(2000) // 100, :3]])
    y = (rng.random(2000) < 0.3) & (np.arange(2000) >= 300)
    draws = lc.mcmc(X, y, 100, sampler="hmc", chains=40, burn=0, seed=0).draws
    assert (draws[:, 0, 0] != draws[:, -1, 0]).all()
