"""One gross outlier, which constrains the sign of its column's coefficient."""

import numpy as np
import pytest
from scipy import special, stats

import logitcore as lc
from support.enumeration import integrate_on_grid, make_sinh_axis
from support.selection_assertions import assert_batch_mean, both_samplers, run_rjmcmc


@pytest.mark.parametrize("value", [9_999, 999_999])
@pytest.mark.parametrize(("outcome", "expected"), [("yes", 1), ("no", 0)])
def test_an_outlier_keeps_or_excludes_a_strong_term(value, outcome, expected):
    wells = lc.datasets.wells()
    wells.loc[0, ["arsenic", "switch"]] = value, outcome
    result = lc.rjmcmc("switch ~ arsenic + distance", wells, seed=1)
    assert result.inclusion["arsenic"] == pytest.approx(expected, abs=0.01)
    assert result.coef["arsenic"] == pytest.approx(0.46 * expected, abs=0.02)


@both_samplers
@pytest.mark.parametrize("value", [1e4, 1e12])
@pytest.mark.parametrize("outcome", [False, True])
def test_inclusion_and_mean_match_quadrature(value, outcome, eps):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 1))
    y = 0.4 * X[:, 0] + rng.logistic(size=150) > 0
    X[0], y[0] = value, outcome
    design, log_prior = np.c_[np.ones(150), X], stats.norm(0, 1).logpdf
    axes = [np.linspace(-1, 1, 21), make_sinh_axis(1e-5, 2, 400)]
    with_slope, means = integrate_on_grid(design, y, axes, log_prior)
    without_slope, _ = integrate_on_grid(design[:, :1], y, axes[:1], log_prior)

    inclusion = special.expit(without_slope - with_slope)
    result = run_rjmcmc(X, y, eps, inclusion=inclusion, prior=lc.Normal(0, 1))
    assert_batch_mean(result.indicators, 0.5)
    assert_batch_mean(result.draws[..., 1], means[1] / 2)
