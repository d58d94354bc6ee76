"""Running either reversible-jump sampler, and comparing its draws with exact values."""

import warnings

import numpy as np
import pytest

import logitcore as lc

both_samplers = pytest.mark.parametrize("eps", [None, 0.5], ids=["guided", "birth-death"])


def run_rjmcmc(X, y, eps, iters=2500, **options):
    """Run `rjmcmc`; the birth-death sampler gets eight times as many iterations."""
    with warnings.catch_warnings(action="ignore", category=lc.PriorWarning):
        return lc.rjmcmc(X, y, iters * (8 if eps else 1), eps, seed=7, threads=1, **options)


def assert_batch_mean(draws, expected, atol=1e-3):
    """Allow 4.5 Monte Carlo standard errors, by batch means, plus `atol` for rare events."""
    batches = np.reshape(draws, (40, -1, *np.shape(draws)[2:])).mean(axis=1)
    error = batches.std(axis=0, ddof=1) / np.sqrt(len(batches))
    np.testing.assert_array_less(np.abs(batches.mean(axis=0) - expected), 4.5 * error + atol)


def assert_models(result, expected, atol=1e-3):
    """`expected` maps sets of terms to probabilities."""
    for terms, probability in expected.items():
        pattern = [name in terms for name in result.terms]
        assert_batch_mean((result.indicators == pattern).all(axis=-1), probability, atol)
