"""Every sampler finds the long tail that a Cauchy prior leaves on a slope without events."""

import numpy as np
import pytest

import logitcore as lc
from logitcore.bayes.run import SAMPLERS
from support.monte_carlo import assert_mean
from support.quadrature import Problem, make_normal_prior, make_student_prior

# The prior's scale, and the successes and trials of the two groups.
TABLES = {
    "narrow prior, rare group": (0.2, [100, 0], [2000, 10]),
    "narrow prior, few rows": (0.2, [10, 0], [40, 3]),
    "wide prior, separation": (2.5, [10, 0], [40, 10]),
}


@pytest.fixture(scope="module", params=TABLES)
def problem_and_cuts(request):
    scale, successes, trials = TABLES[request.param]
    prior = lc.StudentT(1, scale, intercept=lc.Normal(0, 3, standardized=False), standardized=False)

    def log_prior(intercept, slope):
        return make_student_prior(1, 1, scale)(0, slope) + make_normal_prior(3, 1)(intercept, 0)

    problem = Problem([0, 1], successes, trials, prior, log_prior, reach=1e6, fineness=0.1)
    return problem, problem.cuts([0.01, 0.05, 0.5])


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_tail_probabilities_match_quadrature(problem_and_cuts, sampler):
    problem, (quantiles, probabilities) = problem_and_cuts
    slopes = problem.sample(iters=4000, sampler=sampler, seed=0, threads=1).draws[..., 1]
    for quantile, expected in zip(quantiles[:, 1], probabilities[:, 1], strict=True):
        assert_mean(slopes < quantile, expected)
        assert np.mean(slopes < quantile) == pytest.approx(expected, rel=0.5)
