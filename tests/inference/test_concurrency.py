"""Fits on several threads, in a forked process, and under KeyboardInterrupt."""

import multiprocessing
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import logitcore as lc
from support import expect_keyboard_interrupt

OPTIONS = [{}, {"link": "probit", "cov": "HC3"}, {"penalty": "firth"}, {"family": "cumulative"}]


def make_large_table(level_count=2):
    """Return a table large enough that every step of a fit uses threads."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 24))
    return X, np.digitize(X[:, 0] + rng.logistic(size=len(X)), range(level_count - 1))


def compute_outputs(threads, options):
    X, y = make_large_table(3 if "family" in options else 2)
    fit = lc.fit(X, y, threads=threads, **options)
    return np.append(fit.summary(), fit.predict(X, interval=0.9))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_fit_is_independent_of_thread_count(options):
    assert_array_equal(compute_outputs(1, options), compute_outputs(3, options))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fit_in_forked_process_matches_parent():
    expected = compute_outputs(2, {})
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(compute_outputs, (2, {})).get(timeout=60), expected)


def test_keyboard_interrupt_stops_long_fit():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 30)), rng.integers(0, 100, 4000)
    with expect_keyboard_interrupt():
        lc.fit(X, y, family="multinomial", threads=2)
