"""Mixed precision must make the same Metropolis decisions as double precision."""

import numpy as np
import pytest
from scipy.special import expit

from logitcore.bayes.run import SamplingOptions, sample
from logitcore.bayes.target import Target
from logitcore.model import Model


def assert_same_draws(X, y, iters, eps, **options):
    target = Target.build(Model.build(X, y, options), None)
    settings = SamplingOptions.check("walk", eps, chains=1, iters=iters, burn=0, thin=1, seed=0)
    mixed, full = (sample(target, settings, False, is_mixed)[0] for is_mixed in (True, False))
    assert len(np.unique(full[..., -1])) > 5
    np.testing.assert_array_equal(mixed, full)


def simulate_data(row_count, column_count):
    rng = np.random.default_rng(row_count)
    X = rng.normal(size=(row_count, column_count))
    return X, rng.random(row_count) < expit(X[:, 0] - 1)


@pytest.mark.parametrize("row_count", [17, 255, 257, 3001])
def test_draws_match_with_partial_blocks(row_count):
    assert_same_draws(*simulate_data(row_count, 3), 500, 3 / row_count**0.5)


def test_draws_match_with_float64_cache():
    assert_same_draws(*simulate_data(9001, 45), 15, 0.02)


def test_draws_match_after_a_million_updates():
    assert_same_draws(*simulate_data(100, 4), 200_000, 0.5)


@pytest.mark.parametrize("magnitude", [80, 700, 1000])
def test_draws_match_with_extreme_predictors(magnitude):
    X, y = simulate_data(200, 2)
    offset = np.zeros(200)
    offset[:40] = np.resize([magnitude, -magnitude], 40)
    assert_same_draws(X, y, 300, 0.5, offset=offset)


def test_draws_match_when_steps_overflow():
    X = np.linspace(-1, 1, 50)[:, None]
    assert_same_draws(X, X[:, 0] > 0, 5000, 300.0)
