"""Subsampling against quadrature, simulation-based calibration and full-pass samplers."""

import contextlib
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import logitcore as lc
from logitcore import _core
from logitcore.bayes.run import SamplingOptions
from logitcore.model import Model
from support.monte_carlo import TOLERANCE, assert_mean, assert_same_distribution, assert_same_mean
from support.quadrature import (
    LOG_PROBABILITIES,
    Problem,
    make_normal_prior,
    make_student_prior,
    sum_log_likelihood,
)
from support.simulation_calibration import assert_calibrated

SAMPLER_OPTIONS = {"subsample": {"sampler": "subsample"}, "walk": {"sampler": "walk"}}


@pytest.fixture
def disable(monkeypatch):
    """Return a function that disables heuristics in later runs."""
    to_native = SamplingOptions.to_native

    def disable_heuristics(*names):
        def to_ablated_native(*arguments):
            options = to_native(*arguments)
            for name in names:
                options.disable_heuristic(name)
            return options

        monkeypatch.setattr(SamplingOptions, "to_native", to_ablated_native)

    return disable_heuristics


def make_skewed_problem(link, prior=None, log_prior=None):
    """Return 18 events in 600 observations."""
    return Problem(
        x=[-1, 0, 1, 2],
        successes=[2, 4, 6, 6],
        trials=[150, 250, 150, 50],
        prior=prior or lc.Normal(0, 3, standardized=False),
        log_prior=log_prior or make_normal_prior(3, 3),
        link=link,
        reach=10,
    )


def sample_rows(problem, **options):
    """Sample with a row per observation, so that most rows are subsampled."""
    x = np.repeat(problem.x, problem.trials)[:, None] * 1.0
    counts = zip(problem.successes, problem.trials, strict=True)
    y = np.concatenate([np.arange(trials) < successes for successes, trials in counts])
    return lc.mcmc(x, y, prior=problem.prior, link=problem.link, threads=1, seed=0, **options)


@pytest.mark.parametrize("sampler", SAMPLER_OPTIONS)
@pytest.mark.parametrize("link", LOG_PROBABILITIES)
def test_skewed_posterior_matches_quadrature(disable, link, sampler):
    disable("subsampling_costs")
    problem = make_skewed_problem(link)
    posterior = sample_rows(problem, iters=20_000, **SAMPLER_OPTIONS[sampler])
    assert problem.compute_largest_z(posterior.draws) < TOLERANCE


def test_heavy_tailed_prior_matches_quadrature(disable):
    disable("subsampling_costs")
    prior = lc.StudentT(
        1, 0.3, intercept=lc.StudentT(1, 0.3, standardized=False), standardized=False
    )
    problem = make_skewed_problem("logit", prior, make_student_prior(1, 0.3, 0.3))
    draws = sample_rows(problem, iters=10_000, sampler="subsample").draws
    assert problem.compute_largest_z(draws) < TOLERANCE


def test_quadrature_rejects_the_laplace_approximation():
    problem = make_skewed_problem("logit")
    laplace = lc.laplace(
        np.c_[problem.x] * 1.0, problem.successes, trials=problem.trials, prior=problem.prior
    )
    assert problem.compute_largest_z(laplace.draws) > TOLERANCE


def test_quadrature_rejects_an_understated_bound(disable):
    disable("subsampling_costs", "valid_bounds")
    problem, largest_z = make_skewed_problem("logit"), np.inf
    with contextlib.suppress(RuntimeError):  # A sanitizer build asserts each bound.
        draws = sample_rows(problem, iters=40_000, sampler="subsample").draws
        largest_z = problem.compute_largest_z(draws)
    assert largest_z > TOLERANCE


@pytest.mark.parametrize("sampler", SAMPLER_OPTIONS)
def test_sampler_passes_simulation_based_calibration(disable, sampler):
    disable("subsampling_costs")
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(0, 0.7, 400), np.arange(400) < 6])
    design, offset = np.column_stack([np.ones(400), X]), rng.normal(-1.5, 0.5, 400)
    trials, thin = rng.integers(1, 4, 400), 4 if sampler == "walk" else 1

    def run_experiment(rng):
        coefficients = 0.5 * rng.standard_normal(3)
        y = rng.binomial(
            trials, np.exp(LOG_PROBABILITIES["logit"](design @ coefficients + offset)[0])
        )
        model = {"prior": lc.Normal(0, 0.5, standardized=False), "trials": trials, "offset": offset}
        run = {"chains": 1, "burn": 100, "thin": thin, "seed": int(rng.integers(2**32))}
        posterior = lc.mcmc(X, y, 100 + 150 * thin, threads=1, sampler=sampler, **model, **run)
        return (
            coefficients,
            posterior.draws,
            lambda b: sum_log_likelihood(b @ design.T + offset, y, trials),
        )

    assert_calibrated(run_experiment)


def make_table(row_count, seed=0):
    """Return a skewed amount, weights, and a factor with a rare level and an eventless one."""
    rng = np.random.default_rng(seed)
    site = rng.choice(list("abcdef"), row_count, p=[0.5, 0.2, 0.2, 0.09, 0.007, 0.003])
    table = pd.DataFrame({"site": site, "amount": rng.lognormal(size=row_count)})
    table["x"], table["w"] = rng.normal(size=row_count), rng.integers(1, 4, row_count)
    latent = 0.2 * table.amount - 0.5 * table.x + rng.logistic(size=row_count)
    table["y"], table["grade"] = (latent > 2) & (site != "f"), np.digitize(latent, [-1, 0.5, 2])
    return table


@pytest.mark.parametrize("sampler", SAMPLER_OPTIONS)
@pytest.mark.parametrize("family", ["binomial", "multinomial", "adjacent", "cumulative"])
def test_each_family_matches_full_passes(disable, set_storage, family, sampler):
    set_storage("compressed")
    disable("subsampling_costs")
    table = make_table(1500)
    formula = "y ~ site + amount + x" if family == "binomial" else "grade ~ amount + x"
    model = {"family": family, "weights": "w", "threads": 1, "seed": 0}
    expected = lc.mcmc(formula, table, sampler="hmc", **model).draws
    assert_same_distribution(
        lc.mcmc(formula, table, 4000, sampler=sampler, **model).draws, expected
    )


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_each_cumulative_link_matches_full_passes(disable, link):
    disable("subsampling_costs")
    table, model = make_table(1500), {"family": "cumulative", "link": link, "threads": 1, "seed": 0}
    actual, expected = (
        lc.mcmc("grade ~ amount + x", table, sampler=x, **model).draws for x in ("subsample", "hmc")
    )
    assert_same_distribution(actual, expected)


@pytest.mark.parametrize("link", LOG_PROBABILITIES)
def test_cumulative_bound_exceeds_the_third_derivative(link):
    """An importance is a weighted sum of bounds at three radii, plus a term for the scores."""
    rng, radii = np.random.default_rng(0), np.array([1, 2, 4])
    model = Model.build("grade ~ x", make_table(300), {"family": "cumulative", "link": link})
    likelihood = model.likelihood
    for _ in range(40):
        centre = likelihood.compute_initial_point() * rng.uniform(0.2, 2) + rng.uniform(-0.5, 0.5)
        factor = np.zeros((4, 4))
        factor[:, 0] = direction = 0.01 * (rng.normal() + rng.normal(0, rng.uniform(), 4))
        importances = _core.compute_row_importances(likelihood.native, centre, factor, 0, 1)
        times = np.arange(-4, 4.1, 0.5)
        values = [likelihood.compute_row_log_likelihoods(centre + t * direction) for t in times]
        third = np.abs(np.diff(values, 3, axis=0)) / 0.5**3
        maxima = [third[np.abs(times[:-3] + 0.75) < radius].max(axis=0) for radius in radii]
        assert (importances + 1e-12 >= np.exp(-(radii**2) / 2) @ maxima).all()


def test_rows_thinned_by_direction_match_full_passes(disable):
    """With 20 parameters, most drawn rows are nearly orthogonal to the step, and are dropped."""
    disable("subsampling_costs")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 19)) + rng.normal(size=(3000, 1))
    y = 0.5 * X[:, 0] + rng.logistic(size=len(X)) > 3
    run = {"iters": 4000, "threads": 1, "seed": 0}
    assert_same_distribution(
        lc.mcmc(X, y, sampler="subsample", **run).draws, lc.mcmc(X, y, sampler="hmc", **run).draws
    )


def test_rows_of_a_rare_indicator_are_exact():
    """Its 12 events skew the weights in one tail, but barely change their variance."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60_000, 4)), rng.random(60_000) < 0.1
    X[:, 0], y[:150] = np.arange(60_000) < 150, np.arange(150) < 12
    posterior = lc.mcmc(X, y, seed=0)
    assert int(re.findall(r"\d+", posterior.sampling_info.reason)[1]) >= 100
    assert posterior.summary().ess_tail.min() > 4000


def test_walk_that_often_leaves_the_bounded_region_matches_quadrature(disable):
    """Under separation, a Student t prior gives a tail far beyond the Laplace approximation's."""
    disable("subsampling_costs")
    prior = lc.StudentT(3, 1, intercept=lc.Normal(0, 3, standardized=False), standardized=False)

    def log_prior(intercept, slope):
        return make_student_prior(3, 1, 1)(0, slope) + make_normal_prior(3, 1)(intercept, 0)

    problem = Problem([0, 1], [30, 0], [400, 2], prior, log_prior, reach=300)
    draws = sample_rows(problem, iters=30_000, eps=2.0).draws
    for quantile, expected in zip(*problem.cuts([0.02, 0.1, 0.5, 0.975]), strict=True):
        assert_mean(draws < quantile, expected)


def test_auto_subsamples_a_tall_table():
    posterior = lc.mcmc("y ~ site + amount + x", make_table(50_000), seed=0)
    drawn_count, exact_count = map(int, re.findall(r"\d+", posterior.sampling_info.reason)[:2])
    assert posterior.sampler == "subsample"
    assert drawn_count < 500
    assert 0 < exact_count < 2000
    assert posterior.summary()[["ess_bulk", "ess_tail"]].min(axis=None) > 2000


def test_auto_reads_all_rows_of_a_short_table():
    assert lc.mcmc("y ~ amount + x", make_table(300), seed=0).sampler != "subsample"


@pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")
@pytest.mark.parametrize("options", [{}, {"eps": 0.03}, {"burn": 0}], ids=str)
def test_draws_do_not_depend_on_the_thread_count(options):
    table = make_table(60_000)
    serial, parallel = (
        lc.mcmc("y ~ amount + x", table, 200, seed=0, threads=threads, **options).draws
        for threads in (1, 3)
    )
    assert_array_equal(serial, parallel)


def test_unsupported_prior_raises_with_remedy():
    with pytest.raises(ValueError, match=r"Jeffreys.*default sampler"):
        lc.mcmc("y ~ x", make_table(200), sampler="subsample", prior=lc.Jeffreys())


@pytest.mark.filterwarnings("ignore::logitcore.PriorWarning")
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_model_average_matches_full_passes(disable, family):
    table = make_table(1500).assign(noise=np.random.default_rng(1).normal(size=1500))
    formula = f"{'y' if family == 'binomial' else 'grade'} ~ amount + x + noise + w"
    options = {"family": family, "prior": lc.Normal(0, 0.15), "threads": 1, "seed": 0}
    runs = []
    for heuristic in ("subsampling", "subsampling_costs"):
        disable(heuristic)
        average = lc.rjmcmc(formula, table, 4000, **options)
        runs.append(np.dstack([average.draws, average.indicators]))
    assert not np.array_equal(*runs)
    # A term that is nearly always in the model has no MCSE for its indicator.
    coefficient_count = average.draws.shape[-1]
    is_variable = np.concatenate(runs).std(axis=1).min(axis=0) > 0.2
    is_variable[:coefficient_count] = True
    assert is_variable[coefficient_count:].any()
    assert_same_mean(*(run[..., is_variable] for run in runs))


def test_default_run_finds_the_tail_of_a_narrow_heavy_tailed_prior():
    """The prior dominates at the mode, while ten eventless rows allow any negative slope."""
    prior = lc.StudentT(1, 0.2, intercept=lc.Normal(0, 3, standardized=False), standardized=False)

    def log_prior(intercept, slope):
        return make_student_prior(1, 1, 0.2)(0, slope) + make_normal_prior(3, 1)(intercept, 0)

    problem = Problem([0, 1], [250, 0], [5000, 10], prior, log_prior, reach=1e6, fineness=0.1)
    posterior = sample_rows(problem, iters=5000)
    assert posterior.sampler == "subsample"
    for quantile, expected in zip(*problem.cuts([0.01, 0.05, 0.5]), strict=True):
        assert_mean(posterior.draws[..., 1] < quantile[1], expected[1])
