"""MCMC on partitioned tables, against quadrature and the posterior of the rows in memory."""

import os
import pickle
import re
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import logitcore as lc
from logitcore.out_of_core import likelihood, mcmc, surrogate
from logitcore.partitions import PartitionedTable
from support.monte_carlo import TOLERANCE, assert_mean, assert_same_distribution
from support.partitioned_fits import (
    FORMULA,
    partition_table,
    passes,  # noqa: F401
    simulate_table,
    small_sample,  # noqa: F401
)
from support.quadrature import LOG_PROBABILITIES, Problem, make_normal_prior, make_student_prior

pytestmark = pytest.mark.usefixtures("small_sample")


@pytest.fixture
def set_capacity(monkeypatch):
    """Return a function that limits the rows of later surrogates."""

    def set_row_capacity(row_count):
        monkeypatch.setattr(surrogate, "MIN_ROW_CAPACITY", row_count)
        monkeypatch.setattr(surrogate, "ROWS_PER_PARAMETER", 0)

    return set_row_capacity


def make_skewed_problem(link="logit"):
    """Return 18 events in 1,800 observations."""
    prior = lc.Normal(0, 3, standardized=False)
    return Problem(
        [-1, 0, 1, 2], [2, 4, 6, 6], [450, 750, 450, 150], prior, make_normal_prior(3, 3), link, 10
    )


def sample_problem(problem, **options):
    """Sample with a row per observation, in the order of the predictor."""
    counts = zip(problem.successes, problem.trials, strict=True)
    y = np.concatenate([np.arange(trials) < successes for successes, trials in counts])
    table = partition_table(pd.DataFrame({"x": 1.0 * np.repeat(problem.x, problem.trials), "y": y}))
    options = {"prior": problem.prior, "link": problem.link, "threads": 1, "seed": 0} | options
    return lc.mcmc("y ~ x", table, **options)


def get_surrogate_row_count(posterior):
    return int(re.search(r"keeps (\d+) rows", posterior.sampling_info.reason)[1])


def get_min_ess(posterior):
    return posterior.summary()[["ess_bulk", "ess_tail"]].to_numpy().min()


@pytest.mark.parametrize("capacity", [0, 30])
@pytest.mark.parametrize("link", LOG_PROBABILITIES)
def test_skewed_posterior_matches_quadrature(set_capacity, link, capacity):
    set_capacity(capacity)
    problem = make_skewed_problem(link)
    posterior = sample_problem(problem, iters=10_000)
    assert get_surrogate_row_count(posterior) == capacity
    assert problem.compute_largest_z(posterior.draws) < TOLERANCE


def test_quadrature_rejects_the_surrogate_without_its_weights(set_capacity, monkeypatch):
    set_capacity(0)
    select_draws = mcmc.select_draws
    monkeypatch.setattr(mcmc, "select_draws", lambda x, *rest: select_draws(x * 0 + 1, *rest))
    problem = make_skewed_problem()
    draws = sample_problem(problem, iters=10_000).draws
    assert problem.compute_largest_z(draws) > 2 * TOLERANCE


def make_separated_problem(is_heavy_tailed):
    counts = [0, 1], [300, 0], [1000, 1000]
    if not is_heavy_tailed:
        return Problem(
            *counts, lc.Normal(0, 3, standardized=False), make_normal_prior(3, 3), fineness=0.3
        )
    intercept = lc.StudentT(1, 10, standardized=False)
    prior = lc.StudentT(1, 2.5, intercept=intercept, standardized=False)
    return Problem(*counts, prior, make_student_prior(1, 10, 2.5), reach=1e6, fineness=0.3)


@pytest.mark.parametrize("is_heavy_tailed", [False, True])
def test_separated_level_beyond_the_capacity_matches_quadrature(set_capacity, is_heavy_tailed):
    set_capacity(100)
    problem = make_separated_problem(is_heavy_tailed)
    posterior = sample_problem(problem)
    assert get_surrogate_row_count(posterior) == 100
    assert get_min_ess(posterior) > 1000
    assert problem.compute_largest_z(posterior.draws) < TOLERANCE


def test_surrogate_that_misses_a_tail_is_refused(set_capacity):
    set_capacity(0)
    with pytest.raises(ValueError, match="importance weights have a tail index"):
        sample_problem(make_separated_problem(is_heavy_tailed=True))


@pytest.mark.filterwarnings("ignore::logitcore.PriorWarning")
def test_bimodal_posterior_matches_quadrature(set_capacity):
    set_capacity(100)
    intercept = lc.StudentT(3, 10, standardized=False)
    prior = lc.StudentT(3, 0.01, intercept=intercept, standardized=False)
    counts = [-1, 1], [405, 505], [1000, 1000]
    problem = Problem(*counts, prior, make_student_prior(3, 10, 0.01), reach=2, fineness=0.02)
    draws = sample_problem(problem).draws
    assert 0.1 < np.mean(draws[..., 1] < 0.05) < 0.9
    assert problem.compute_largest_z(draws) < TOLERANCE


def simulate_difficult_table():
    """Return a table with a skewed amount, a rare level, and a level without events."""
    data = simulate_table(3000)
    data["z"] **= 2
    data.loc[:5, ["g", "weight"]] = "rare", 1
    data.loc[data.index[-30:], ["g", "y", "successes", "grade"]] = "separated", 0, 0, 0
    return data


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("y", {}),
        ("y", {"link": "cloglog", "weights": "weight", "offset": "exposure"}),
        ("successes", {"link": "probit", "trials": "trials"}),
        ("grade", {"family": "multinomial"}),
        ("grade", {"family": "adjacent", "weights": "weight"}),
        ("grade", {"family": "cumulative", "offset": "exposure"}),
        ("grade", {"family": "cumulative", "link": "probit"}),
    ],
    ids=str,
)
def test_posterior_matches_the_table_in_memory(set_capacity, outcome, options):
    set_capacity(300)
    data, formula = simulate_difficult_table(), f"{outcome} ~ x + z + g"
    options = options | {"iters": 1200, "threads": 1}
    actual = lc.mcmc(formula, partition_table(data), seed=0, **options)
    assert get_min_ess(actual) > 400
    assert_same_distribution(actual.draws, lc.mcmc(formula, data, seed=1, **options).draws)


@pytest.mark.parametrize("outcome", [0, 1])
def test_extreme_outlier_matches_the_table_in_memory(outcome):
    data = simulate_table(20_000)
    data.loc[7, ["z", "y"]] = 1e9, outcome
    actual = lc.mcmc("y ~ x + z", partition_table(data), 1200, seed=0)
    assert get_min_ess(actual) > 400
    assert_same_distribution(actual.draws, lc.mcmc("y ~ x + z", data, 1200, seed=1).draws)


@pytest.mark.parametrize("sampler", ["subsample", "hmc", "independence", "slice"])
def test_named_sampler_matches_quadrature(set_capacity, sampler):
    set_capacity(30)
    problem = make_skewed_problem()
    posterior = sample_problem(problem, sampler=sampler, thin=2)
    assert posterior.sampler == sampler
    assert posterior.draws.shape == (4, 1000, 2)
    assert problem.compute_largest_z(posterior.draws) < TOLERANCE


@pytest.mark.parametrize(("iters", "has_rare_levels"), [(1000, True), (3000, True), (1000, False)])
def test_sampling_takes_up_to_two_passes_after_the_mode(passes, iters, has_rare_levels):  # noqa: F811
    data = (
        simulate_difficult_table()
        if has_rare_levels
        else simulate_table(40_000).eval("z = exposure")
    )
    table = partition_table(data)
    lc.laplace(FORMULA, table)
    expected = [*passes, *["Selecting rows"] * has_rare_levels, "Weighting draws"]
    passes.clear()
    lc.mcmc(FORMULA, table, iters, seed=0)
    assert sorted(passes) == sorted(expected)


def test_draws_depend_on_the_seed_but_not_on_the_threads(set_capacity):
    set_capacity(100)
    table = partition_table(simulate_difficult_table())
    first, second, third = (
        lc.mcmc(FORMULA, table, 1000, seed=seed, threads=threads).draws
        for seed, threads in [(0, 1), (0, 3), (1, 1)]
    )
    assert_array_equal(first, second)
    assert not np.array_equal(first, third)


def test_killed_workers_leave_the_draws_unchanged(set_capacity, monkeypatch, tmp_path):
    set_capacity(100)
    monkeypatch.setattr(likelihood, "CHUNK_ROW_COUNT", 10**6)  # A worker process sees no patch.
    table, reduce = partition_table(simulate_difficult_table()), PartitionedTable.reduce
    expected = lc.mcmc(FORMULA, table, 1000, seed=0).draws

    def reduce_with_crash(self, task, merge, description):
        marker_path = tmp_path / description

        def run_or_crash(frame, index):
            if description in ("Selecting rows", "Weighting draws") and not marker_path.exists():
                marker_path.touch()
                os._exit(1)
            return task(frame, index)

        return reduce(self, run_or_crash, merge, description)

    monkeypatch.setattr(PartitionedTable, "reduce", reduce_with_crash)
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        mock.patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS=1 in this process.
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        Client(cluster),
    ):
        actual = lc.mcmc(FORMULA, table, 1000, seed=0).draws
    assert len(list(tmp_path.iterdir())) == 2
    assert_array_equal(actual, expected)


def test_progress_covers_every_pass(passes, capsys):  # noqa: F811
    lc.mcmc(FORMULA, partition_table(simulate_table(1000)), 1000, seed=0, progress=True)
    output = capsys.readouterr().err
    assert all(description in output for description in [*passes, "Sampling"])


def test_lazy_frame_gives_a_complete_result(tmp_path):
    data = simulate_difficult_table()
    data.loc[10:19, "x"] = np.nan
    with pytest.warns(lc.MissingDataWarning):
        posterior = lc.mcmc(FORMULA, pl.from_pandas(data).lazy(), seed=0)
    assert "2990 used, 10 dropped" in str(posterior)
    posterior.save(tmp_path / "posterior.lc")
    for restored in pickle.loads(pickle.dumps(posterior)), lc.load(tmp_path / "posterior.lc"):
        assert str(restored) == str(posterior)
        assert_allclose(restored.predict(data[:5]), posterior.predict(data[:5]))


def test_prior_draws_use_the_scale_of_the_whole_table():
    data = simulate_difficult_table()
    actual, expected = (
        lc.mcmc(FORMULA, table, 200, prior_only=True, seed=0).draws
        for table in (partition_table(data), data)
    )
    assert_allclose(actual, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eps": 0.1}, "eps= would read"),
        ({"sampler": "walk"}, "sampler='walk' would read"),
        ({"sampler": "gibbs"}, "sampler='gibbs' would read"),
        ({"prior": lc.Jeffreys()}, "Jeffreys.* needs all rows"),
        ({"sd_prior": lc.HalfNormal(1)}, "need a formula with a random term"),
    ],
)
def test_unsupported_option_is_refused_before_any_pass(passes, options, message):  # noqa: F811
    with pytest.raises(ValueError, match=message):
        lc.mcmc(FORMULA, partition_table(simulate_table(300)), **options)
    assert not passes


def test_selected_draws_follow_the_weights():
    generator = np.random.default_rng(0)
    weights = generator.choice([0, 0.5, 2.5], (4, 6000))
    indices = mcmc.select_draws(weights, 5000, generator)
    selected = np.take_along_axis(weights, indices, axis=1)
    assert (np.diff(indices) >= 0).all()
    assert selected.min() > 0
    assert_mean(selected == 2.5, 2.5 / 3)
