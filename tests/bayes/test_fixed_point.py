"""The accelerated EM algorithm, on a Gaussian likelihood with a Laplace prior."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from logitcore.bayes import fixed_point


def make_lasso(seed, margin):
    """Return EM's update, the objective and the mode, whose zeros are `margin` from entering."""
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(40, 8)) + rng.normal(size=(40, 1))
    information = columns.T @ columns
    mode = np.r_[rng.normal(size=3), np.zeros(5)]
    subgradient = np.r_[np.sign(mode[:3]), 1 - margin * np.array([1, 3, 10, 30, 100])]
    shift = information @ mode + 10 * subgradient

    def update(point):
        return np.linalg.solve(information + np.diag(10 / np.hypot(point, 1e-8)), shift)

    def objective(point):
        return shift @ point - point @ information @ point / 2 - 10 * np.hypot(point, 1e-8).sum()

    return update, objective, mode


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("margin", [1e-2, 1e-3, 1e-4])
def test_mode_is_found_where_plain_em_is_slow(seed, margin):
    update, objective, mode = make_lasso(seed, margin)
    point = fixed_point.find_fixed_point(update, objective, mode + 1, 1e-8)
    assert_allclose(point, mode, atol=2e-8 / margin)


def test_cycle_limit_warns(monkeypatch):
    monkeypatch.setattr(fixed_point, "MAX_CYCLES", 2)
    update, objective, mode = make_lasso(0, 1e-3)
    with pytest.warns(lc.ConvergenceWarning, match="2 EM cycles"):
        fixed_point.find_fixed_point(update, objective, mode + 1, 1e-8)
