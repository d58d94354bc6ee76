"""Comparisons of draws with exact values, in Monte Carlo standard errors."""

import numpy as np

import logitcore as lc
from logitcore.bayes import run

SAMPLERS = run.SAMPLERS
# A correct sampler fails one comparison with probability 6e-7.
TOLERANCE = 5


def assert_mean(values, expected):
    """Compare the mean of `values`, of shape (chain, draw) or (chain, draw, parameter)."""
    values = np.asarray(values, dtype=float)
    z = (values.mean(axis=(0, 1)) - expected) / lc.mcse(values)
    assert np.abs(z).max() < TOLERANCE, z


def assert_same_mean(first, second):
    difference = first.mean(axis=(0, 1)) - second.mean(axis=(0, 1))
    z = difference / np.hypot(lc.mcse(first), lc.mcse(second))
    assert np.abs(z).max() < TOLERANCE, z


def assert_same_distribution(first, second):
    """Compare the empirical distribution functions of two runs at their pooled quantiles."""
    pooled = np.concatenate([draws.reshape(-1, draws.shape[-1]) for draws in (first, second)])
    for quantile in np.quantile(pooled, [0.05, 0.5, 0.95], axis=0):
        assert_same_mean(1.0 * (first < quantile), 1.0 * (second < quantile))
