"""The native parts of MCMC on partitions: the surrogate and the unbiased likelihood estimates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from logitcore import _core
from logitcore.bayes.target import Target
from logitcore.model import Model
from support.monte_carlo import TOLERANCE

OPTIONS = [
    {"link": "logit"},
    {"link": "probit"},
    {"link": "cloglog"},
    {"family": "multinomial"},
    {"family": "adjacent"},
    {"family": "cumulative"},
    {"family": "cumulative", "link": "probit"},
    {"family": "cumulative", "link": "cloglog"},
]


def build_target(options):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(0, 0.5, 4000), np.arange(4000) < 8])
    y = np.digitize(
        0.3 * X[:, 0] + rng.logistic(size=len(X)), [3, 4] if "family" in options else [4]
    )
    return Target.build(Model.build(X, y, options | {"threads": 1}), None)


def compute_log_likelihoods(density, points):
    return _core.compute_log_posterior(density, None, points, 1)


def estimate_log_likelihoods(target, points, threads=1):
    native = target.model.likelihood.native
    return _core.estimate_log_likelihoods(
        native, points, target.mode, target.precision, 0, 1, threads
    )


def repeat_point(target, distance, count):
    step = np.ones(len(target.mode))
    step *= distance / np.sqrt(step @ target.precision @ step)
    return np.tile(target.mode + step, (count, 1)).T


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_likelihood_estimates_are_unbiased(options):
    target = build_target(options)
    points = repeat_point(target, 3, 5000)
    expected = compute_log_likelihoods(target.model.likelihood.native, points[:, :1])
    ratios = np.exp(estimate_log_likelihoods(target, points) - expected)
    assert ratios.std() > 1e-4
    assert abs(ratios.mean() - 1) < TOLERANCE * ratios.std() / np.sqrt(len(ratios))


def test_estimates_are_exact_where_no_bound_holds():
    target = build_target({})
    points = repeat_point(target, 20, 3)
    expected = compute_log_likelihoods(target.model.likelihood.native, points)
    assert_allclose(estimate_log_likelihoods(target, points), expected, rtol=1e-12)


def test_estimates_do_not_depend_on_the_thread_count():
    target = build_target({})
    points = repeat_point(target, 2, 1000)
    assert_array_equal(*(estimate_log_likelihoods(target, points, count) for count in (1, 3)))


@pytest.mark.parametrize("row_count", [0, 3999])
def test_surrogate_adds_a_quadratic_to_its_rows(row_count):
    target = build_target({})
    native, centre, points = target.model.likelihood.native, target.mode, repeat_point(target, 2, 1)
    gradient, step = np.array([1.0, -2, 3]), points[:, 0] - centre
    surrogate = _core.make_surrogate(centre, gradient, target.precision, native, row_count)
    rows = target.model.likelihood.compute_row_log_likelihoods(points[:, 0])[:row_count]
    expected = gradient @ step - 2 + rows.sum()
    assert_allclose(compute_log_likelihoods(surrogate, points), expected)


def test_only_the_rows_of_a_rare_level_are_important():
    target = build_target({})
    factor = _core.Cholesky(target.precision).compute_inverse_factor()
    native = target.model.likelihood.native
    importances = _core.compute_row_importances(native, target.mode, factor, 1, 1)
    assert_array_equal(np.flatnonzero(importances), np.arange(8))
