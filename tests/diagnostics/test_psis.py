"""Pareto-smoothed importance sampling, against a direct NumPy implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_expit, logsumexp, softmax
from scipy.stats import genpareto

from logitcore import _core


def compute_reference_loo(log_likelihood, efficiency):
    draw_count = len(log_likelihood)
    log_likelihood = np.sort(log_likelihood)[::-1]
    weights = np.exp(log_likelihood[-1] - log_likelihood)
    m = int(np.ceil(min(0.2 * draw_count, 3 * np.sqrt(draw_count / efficiency))))
    cutoff = weights[-m - 1]
    x = weights[-m:] - cutoff

    size = 30 + int(np.sqrt(m))
    grid = 1 / x[-1] + (1 - np.sqrt(size / np.arange(0.5, size))) / (3 * x[int(m / 4 + 0.5) - 1])
    shapes = np.log1p(-np.outer(grid, x)).mean(axis=1)
    theta = grid @ softmax(m * (np.log(-grid / shapes) - shapes - 1))
    shape = np.log1p(-theta * x).mean()
    k = (m * shape + 5) / (m + 10)

    smoothed = genpareto.ppf(np.arange(0.5, m) / m, k, loc=cutoff, scale=-shape / theta)
    weights[-m:] = np.minimum(smoothed, 1)
    elpd = logsumexp(log_likelihood, b=weights / weights.sum())
    return elpd, logsumexp(log_likelihood) - np.log(draw_count), k


def simulate_log_likelihoods(draw_count):
    rng = np.random.default_rng(draw_count)
    means, spreads = np.meshgrid([-8, 0, 4], [0.01, 0.5, 3, 30])
    noise = rng.standard_normal((means.size, draw_count))
    return log_expit(means.reshape(-1, 1) + spreads.reshape(-1, 1) * noise)


@pytest.mark.parametrize(("draw_count", "efficiency"), [(21, 1), (203, 1), (8000, 1), (4001, 0.05)])
def test_both_entry_points_match_the_direct_computation(draw_count, efficiency):
    rows = simulate_log_likelihoods(draw_count)
    expected = np.transpose([compute_reference_loo(row, efficiency) for row in rows])
    assert_allclose(_core.psis_loo(rows, True, efficiency), expected, rtol=1e-8)
    assert_allclose(_core.psis_loo(np.exp(rows), False, efficiency), expected, rtol=1e-8)


def test_sorted_and_repeated_draws_match_reference():
    rows = simulate_log_likelihoods(500).repeat(3, axis=1)
    expected = np.transpose([compute_reference_loo(row, 1) for row in rows])
    for reordered in (rows, np.sort(rows), np.sort(rows)[:, ::-1]):
        assert_allclose(_core.psis_loo(reordered, True, 1), expected, rtol=1e-8)


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_k_recovers_a_known_tail(shape):
    likelihood = np.random.default_rng(0).random((20, 20_000)) ** shape
    assert _core.psis_loo(likelihood, False, 1)[2].mean() == pytest.approx(shape, abs=0.06)


def test_underflowing_likelihoods_require_log_input():
    rows = simulate_log_likelihoods(1000)
    assert np.isnan(_core.psis_loo(np.exp(rows - 720), False, 1)).all()
    shifted = _core.psis_loo(rows - 5000, True, 1) + np.array([[5000], [5000], [0]])
    assert_allclose(shifted, _core.psis_loo(rows, True, 1), atol=1e-6)


@pytest.mark.parametrize(
    "row", [[-1, -2, -3], np.r_[-2000, -np.linspace(0, 1, 999)], np.repeat([-1, -2], 500)]
)
def test_degenerate_tail_returns_raw_estimate_and_infinite_k(row):
    row = np.asarray(row, dtype=float)
    log_draws = np.log(row.size)
    expected = [log_draws - logsumexp(-row), logsumexp(row) - log_draws, np.inf]
    assert_allclose(_core.psis_loo(row[np.newaxis], True, 1)[:, 0], expected)


def test_constant_likelihood_has_zero_k():
    assert_allclose(_core.psis_loo(np.ones((1, 1000)), False, 1), 0)
