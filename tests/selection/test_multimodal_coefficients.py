"""A narrow Student t prior that the data contradict, against quadrature."""

from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import logitcore as lc
from support.enumeration import (
    integrate_on_grid,
    list_allowed_models,
    make_sinh_axis,
    normalize_weights,
)
from support.selection_assertions import assert_batch_mean, assert_models

pytestmark = pytest.mark.filterwarnings("ignore::logitcore.PriorWarning")
each_sampler = pytest.mark.parametrize("sampler", ["guided", "birth-death"])


def simulate_one_column(row_count, slope):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 1))
    return X, slope * X[:, 0] + rng.logistic(size=row_count) > 0


@each_sampler
@pytest.mark.parametrize("inclusion", [1, 0.3])
@pytest.mark.parametrize(
    ("row_count", "slope", "df", "scale"),
    [(200, 0.7, 3, 0.005), (100, 1.6, 1, 1e-4), (400, 0.7, 7, 0.015)],
)
def test_both_modes_of_a_slope_are_sampled(row_count, slope, df, scale, inclusion, sampler):
    X, y = simulate_one_column(row_count, slope)
    design = np.c_[np.ones(row_count), X]
    axes = [np.linspace(-10, 10, 21) / np.sqrt(row_count), make_sinh_axis(scale, 4, 301)]
    log_prior = partial(stats.t.logpdf, df=[np.inf, df], scale=[10, scale])
    with_slope, means = integrate_on_grid(design, y, axes, log_prior)
    without_slope, _ = integrate_on_grid(design[:, :1], y, axes[:1], stats.norm(0, 10).logpdf)
    probability = special.expit(with_slope - without_slope + special.logit(inclusion))

    options = {"keep": "x0"} if inclusion == 1 else {"inclusion": inclusion}
    prior = lc.StudentT(df, scale, intercept=lc.Normal(0, 10))
    result = lc.rjmcmc(X, y, 5000, prior=prior, sampler=sampler, seed=0, **options)
    assert_batch_mean(result.indicators, probability)
    assert_batch_mean(result.draws[..., 1], probability * means[1])


@each_sampler
@pytest.mark.parametrize("keep", [(), ("x0", "x1")], ids=["free", "kept"])
def test_either_collinear_coefficient_can_be_in_the_prior_tail(keep, sampler):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 1)) + 0.05 * rng.normal(size=(150, 2))
    y = 2 * X[:, 0] + rng.logistic(size=150) > 0
    axis, log_prior = make_sinh_axis(0.005, 5, 201), stats.t(3, 0, 0.005).logpdf
    log_evidence, means = {}, {}
    for model in list_allowed_models(["x0", "x1"]):
        if model and model.issuperset(keep):  # The empty model is negligible.
            columns, means[model] = sorted(int(name[1]) for name in model), np.zeros(2)
            log_evidence[model], means[model][columns] = integrate_on_grid(
                X[:, columns], y, [axis] * len(columns), log_prior
            )
    probabilities = normalize_weights(log_evidence)

    prior = lc.StudentT(3, 0.005)
    result = lc.rjmcmc(X, y, 5000, prior=prior, keep=keep, intercept=False, sampler=sampler, seed=0)
    assert_models(result, probabilities)
    assert_batch_mean(result.draws, sum(probabilities[model] * means[model] for model in means))


@each_sampler
def test_mode_jumps_do_not_depend_on_the_thread_count(sampler):
    X, y = simulate_one_column(200, 0.7)
    prior = lc.StudentT(3, 0.005, intercept=lc.Normal(0, 10))
    first, second = (
        lc.rjmcmc(X, y, prior=prior, sampler=sampler, seed=0, threads=count) for count in (1, 3)
    )
    np.testing.assert_array_equal(first.draws, second.draws)
