"""The random generators against their exact distributions."""

import numpy as np
import pytest
from scipy import stats

from logitcore import _core
from support.monte_carlo import TOLERANCE


def assert_iid_mean(values, expected):
    assert abs(values.mean() - expected) < TOLERANCE * values.std() / np.sqrt(len(values))


@pytest.mark.parametrize("shape", [0.3, 1, 2, 40])
def test_distributions_and_their_tails(shape):
    distributions = stats.uniform(), stats.norm(), stats.expon(), stats.gamma(shape)
    tail = np.array([2e-5, 1e-4, 3e-4, 1e-3])
    levels = np.concatenate([[0], tail, np.linspace(0.01, 0.99, 99), 1 - tail[::-1], [1]])
    draws = _core.draw_random_values(500_000, shape, int(10 * shape))
    for distribution, values in zip(distributions, draws, strict=True):
        counts = np.histogram(values, distribution.ppf(levels))[0]
        assert stats.chisquare(counts, np.diff(levels) * len(values)).pvalue > 1e-6
        assert_iid_mean((values[1:] - distribution.mean()) * (values[:-1] - distribution.mean()), 0)


def test_consecutive_seeds_are_independent():
    first_draws = np.array([_core.draw_random_values(1, 1.0, seed)[1, 0] for seed in range(5000)])
    assert stats.kstest(first_draws, "norm").pvalue > 1e-6
    assert_iid_mean(first_draws[1:] * first_draws[:-1], 0)


def log_cosh(x):
    return np.logaddexp(x, -x) - np.log(2)


@pytest.mark.parametrize("shape", [0.05, 0.6, 1, 2.5, 7])
@pytest.mark.parametrize("tilt", [0, 1e-3, -0.7, 3, -20, 180, 1e4])
def test_polya_gamma(shape, tilt):
    count, z = 60_000, max(abs(tilt), 1e-3)
    draws = _core.draw_polya_gamma(np.full(count, float(shape)), np.full(count, float(tilt)), 3)
    mean = shape * np.tanh(z / 2) / (2 * z)
    variance = shape * (2 * np.tanh(z / 2) - z * np.exp(-2 * log_cosh(z / 2))) / (4 * z**3)
    assert draws.min() > 0
    assert_iid_mean(draws, mean)
    assert_iid_mean((draws - mean) ** 2, variance)
    # The Laplace transform determines the whole distribution.
    for t in np.array([0.3, 1, 4]) / mean:
        log_transform = shape * (log_cosh(z / 2) - log_cosh(np.sqrt(z**2 / 4 + t / 2)))
        assert_iid_mean(np.exp(-t * draws), np.exp(log_transform))


def test_polya_gamma_uses_each_rows_parameters():
    shape, tilt = np.tile([0, 1, 700, 0.5], 2000), np.tile([1.0, 30, 2, 0.1], 2000)
    draws = _core.draw_polya_gamma(shape, tilt, 0)
    assert not draws[::4].any()
    for row in (1, 2, 3):
        assert_iid_mean(draws[row::4], shape[row] * np.tanh(tilt[row] / 2) / (2 * tilt[row]))
