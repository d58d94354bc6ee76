"""Skewed, separated and heavy-tailed posteriors against quadrature."""

import numpy as np
import pytest

import logitcore as lc
from support.monte_carlo import SAMPLERS, TOLERANCE, assert_mean
from support.quadrature import Problem, make_normal_prior, make_student_prior
from support.simulation_calibration import EFFORT

SEPARATED = [-2, -1, 1, 2], [0, 0, 3, 3], [3, 3, 3, 3]
PROBLEMS = {
    "nearly Gaussian": Problem([0, 1], [40, 55], [100, 100], reach=4),
    "mildly skewed": Problem([0, 1], [12, 5], [60, 15], reach=8),
    "one event": Problem([0, 1], [0, 1], [150, 50]),
    "rare exposure without events": Problem([0, 1], [300, 0], [2000, 6]),
    "rare exposure with one event": Problem([0, 1], [300, 1], [2000, 3], link="probit"),
    "exposure with only events": Problem([0, 1], [5, 8], [40, 8], link="cloglog"),
    "flat prior": Problem([0, 1], [1, 7], [12, 8], lc.Flat(), lambda a, b: 0),
    "separated": Problem(*SEPARATED, lc.Normal(0, 5), make_normal_prior(5, 5)),
    "separated, vague prior": Problem(
        *SEPARATED, lc.Normal(0, 1000), make_normal_prior(1000, 1000), reach=6e3
    ),
    "separated, Student t": Problem(
        *SEPARATED, lc.StudentT(3, 2.5), make_student_prior(3, 2.5, 2.5), reach=1e4
    ),
    "separated, Cauchy": Problem(
        *SEPARATED, lc.StudentT(1, 2.5), make_student_prior(1, 2.5, 2.5), reach=1e7
    ),
    "empty level, Cauchy": Problem(
        [0, 1], [10, 0], [30, 10], lc.StudentT(1, 2.5), make_student_prior(1, 2.5, 2.5), reach=1e7
    ),
    "two modes": Problem(
        [0, 1],
        [20, 68],
        [100, 140],
        lc.StudentT(3, [5, 0.03]),
        make_student_prior(3, 5, 0.03),
        "logit",
        6,
        0.1,
    ),
    "two modes, far apart": Problem(
        [0, 1],
        [300, 539],
        [1000, 1000],
        lc.StudentT(7, [5, 1e-4]),
        make_student_prior(7, 5, 1e-4),
        "logit",
        3,
        1e-4,
    ),
}
PROBABILITIES = [0.002, 0.025, 0.25, 0.5, 0.75, 0.975, 0.998]


@pytest.mark.filterwarnings("ignore::logitcore.PriorWarning")
@pytest.mark.parametrize("name", PROBLEMS)
def test_default_run_over_many_seeds(name):
    problem, seeds = PROBLEMS[name], 16 * EFFORT
    quantiles, expected = problem.cuts(PROBABILITIES)
    runs = [problem.sample(seed=seed).draws.reshape(-1, 1, 2) for seed in range(seeds)]
    fractions = np.array([(draws < quantiles).mean(axis=0) for draws in runs])

    # The standard deviation between seeds does not depend on an estimated ESS.
    single_draw_sd = np.sqrt(expected * (1 - expected))
    run_sd = np.maximum(fractions.std(axis=0, ddof=1), single_draw_sd / np.sqrt(len(runs[0])))
    z = (fractions.mean(axis=0) - expected) / run_sd * np.sqrt(seeds)
    assert np.abs(z).max() < TOLERANCE, z
    assert (single_draw_sd / run_sd).min() ** 2 > 200, "effective sample size per run <= 200"


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("name", ["mildly skewed", "flat prior"])
def test_named_samplers(name, sampler):
    draws = PROBLEMS[name].sample(sampler=sampler, iters=20_000, seed=1).draws
    for quantile, expected in zip(*PROBLEMS[name].cuts([0.025, 0.5, 0.975]), strict=True):
        assert_mean(draws < quantile, expected)


@pytest.mark.parametrize("burn", [0, 1, 7, 30, 100])
@pytest.mark.parametrize("name", ["nearly Gaussian", "one event", "separated"])
def test_short_burn_in(name, burn):
    draws = PROBLEMS[name].sample(burn=burn, seed=burn).draws
    for quantile, expected in zip(*PROBLEMS[name].cuts([0.025, 0.5, 0.975]), strict=True):
        assert_mean(draws < quantile, expected)


def test_run_without_burn_in_warns():
    with pytest.warns(lc.ConvergenceWarning, match="diverged.*Raise burn"):
        assert PROBLEMS["separated, vague prior"].sample(burn=0, seed=0).divergences > 0
    assert PROBLEMS["separated, vague prior"].sample(burn=500, seed=0).converged


@pytest.mark.parametrize("name", ["one event", "exposure with only events", "separated, Student t"])
def test_marginal_likelihood_and_its_error(name):
    problem = PROBLEMS[name]
    estimates = [problem.sample(seed=seed).log_marginal_likelihood() for seed in range(8)]
    z = np.array([(value - problem.log_evidence()) / value.mcse for value in estimates])
    assert abs(z.sum()) < TOLERANCE * np.sqrt(len(z))
    assert 0.25 < z.std() < 2.5
