"""Fits with enough rows to start from a subsample, against Newton's method in NumPy."""

import numpy as np
import pytest
from scipy import special

import logitcore as lc

ROW_COUNT = 40_000


def make_data(case):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROW_COUNT, 4))
    y = rng.random(ROW_COUNT) < special.expit(X @ [1, -0.5, 0.5, 0] - 1)
    order = np.arange(ROW_COUNT)
    match case:
        case "sorted outcome":
            order = y.argsort()
        case "sorted predictor":
            order = X[:, 0].argsort()
        case "rare indicator":
            X[:, 3] = order % 2000 == 100
        case "outlier":
            X[1000, 0], y[1000] = -1e4, True
        case "unrepresentative subsample":
            y ^= order % 2048 < 128
    return X[order], y[order]


@pytest.mark.parametrize(
    "case",
    [
        "plain",
        "sorted outcome",
        "sorted predictor",
        "rare indicator",
        "outlier",
        "unrepresentative subsample",
    ],
)
def test_score_is_zero_and_covariance_is_exact(case):
    X, y = make_data(case)
    fit, design = lc.fit(X, y), np.column_stack([np.ones(len(X)), X])
    p = special.expit(design @ fit.coef.to_numpy())
    covariance = np.linalg.inv(design.T * (p * (1 - p)) @ design)
    assert fit.converged
    np.testing.assert_allclose(covariance @ design.T @ (y - p), 0, atol=1e-11)
    np.testing.assert_allclose(fit.se, np.sqrt(covariance.diagonal()), rtol=1e-7)


def test_separation_outside_the_subsample_is_found():
    X, y = make_data("plain")
    X[:, 3] = 0
    X[200:205, 3], y[200:205] = 1, False
    with pytest.warns(lc.SeparationWarning):
        assert lc.fit(X, y).separated == ["x3"]
