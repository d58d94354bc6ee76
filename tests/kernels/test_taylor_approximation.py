"""The independence sampler is exact only if the Taylor series' error bound always holds."""

import numpy as np
import pytest

import logitcore as lc
from logitcore import _core
from logitcore.model import Model
from support.monte_carlo import assert_same_distribution
from support.quadrature import LOG_PROBABILITIES, Problem, sum_log_likelihood


def compute_errors_and_bounds(model, centre, steps):
    likelihood = model.likelihood
    value, reflected_value, bound = _core.estimate_taylor_terms(likelihood.native, centre, steps.T)
    counts = likelihood.response
    successes, trials = (
        counts.frequency_weights * counts.values,
        counts.frequency_weights * counts.trial_counts,
    )

    def compute_error(sign, estimate):
        eta = (
            likelihood.compute_linear_predictor(centre) + sign * steps @ likelihood.design.matrix.T
        )
        exact = sum_log_likelihood(eta, successes, trials, likelihood.family.link)
        return np.abs(estimate - exact) - 1e-13 * (1 + np.abs(exact))

    return np.maximum(compute_error(1, value), compute_error(-1, reflected_value)), bound


@pytest.mark.parametrize("link", LOG_PROBABILITIES)
@pytest.mark.parametrize(("row_count", "column_count"), [(7, 2), (530, 17), (20_001, 3)])
@pytest.mark.parametrize("weight", [1, 1e-3, 1e9])
def test_bound_holds_and_is_tight_near_centre(link, row_count, column_count, weight):
    rng = np.random.default_rng(row_count)
    X = rng.standard_t(5, (row_count, column_count))
    options = {
        "link": link,
        "trials": np.full(row_count, 3),
        "frequency_weights": weight * rng.uniform(0.5, 1, row_count),
        "offset": rng.uniform(-2, 0, row_count),
    }
    model = Model.build(X, np.arange(row_count) % 4, options)
    lengths = np.geomspace(1e-9, 3, 53) / np.sqrt(column_count)
    steps = lengths[:, None] * rng.standard_normal((53, column_count + 1))
    error, bound = compute_errors_and_bounds(model, rng.normal(0, 0.05, column_count + 1), steps)
    assert (error <= bound).all()
    assert bound[lengths < 0.1 / np.sqrt(row_count * max(weight, 1))].max() < 1e-3


def test_sampler_works_without_taylor_series():
    """One linear predictor is too extreme for an accurate series."""
    problem = Problem([0, 1, 25], [2e4, 3.4e4, 0], [4e4, 4e4, 1], link="probit")
    options = {"trials": problem.trials, "link": "probit"}
    model = Model.build(np.array(problem.x)[:, None], problem.successes, options)
    mode = lc.laplace(np.array(problem.x)[:, None], problem.successes, **options)
    assert (
        _core.estimate_taylor_terms(
            model.likelihood.native,
            model.scaling.to_standardized_scale(mode.coef.to_numpy()),
            np.eye(2),
        )
        is None
    )
    draws = problem.sample(sampler="independence", seed=0).draws
    assert_same_distribution(draws, problem.sample(sampler="hmc", seed=0).draws)
