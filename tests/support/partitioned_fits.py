"""Comparison of a fit to a partitioned table with the fit to the same rows in memory."""

import warnings

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from logitcore.out_of_core import likelihood, row_selection, scan
from logitcore.partitions import PartitionedTable

FORMULA = "y ~ x + z + g"


@pytest.fixture
def small_sample(monkeypatch):
    """Make the retained rows a small fraction of a test's table, and run its tasks in turn."""
    monkeypatch.setattr(scan, "SAMPLE_ROW_COUNT", 200)
    monkeypatch.setattr(row_selection, "MAX_ROWS_PER_PASS", 20)
    monkeypatch.setattr(likelihood, "CHUNK_ROW_COUNT", 700)
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def passes(monkeypatch):
    """Return a list to which each pass appends its description."""
    descriptions, reduce = [], PartitionedTable.reduce

    def record_pass(self, task, merge, description):
        descriptions.append(description)
        return reduce(self, task, merge, description)

    monkeypatch.setattr(PartitionedTable, "reduce", record_pass)
    return descriptions


def simulate_table(row_count=4000, seed=0):
    """Return predictors with a binary `y`, an ordinal `grade`, and `successes` out of `trials`."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(50, 10, row_count), rng.lognormal(size=row_count)
    codes, trials = rng.integers(0, 6, row_count), rng.integers(1, 9, row_count)
    eta = 0.05 * (x - 50) - 0.2 * np.log(z) + 0.2 * codes - 0.5
    columns = {
        "x": x,
        "z": z,
        "g": np.array(list("abcdef"))[codes],
        "weight": rng.integers(0, 4, row_count),
        "exposure": rng.normal(0, 0.5, row_count),
        "trials": trials,
        "successes": rng.binomial(trials, 1 / (1 + np.exp(-eta - rng.normal(0, 1.5, row_count)))),
        "y": 1 * (eta + rng.logistic(size=row_count) > 0),
        "grade": np.digitize(eta + rng.logistic(size=row_count), [-1, 0, 1.5]),
    }
    return pd.DataFrame(columns)


def partition_table(data, partition_count=3):
    return dd.from_pandas(data.reset_index(drop=True), partition_count, sort=False)


def record_warnings(function, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as records:
        result = function(*arguments, **options)
    return result, [(x.category, str(x.message)) for x in records]


def assert_same_fit(formula, data, partitioned=None, rtol=1e-7, **options):
    """Compare the estimates, the statistics and the warnings. Return both fits."""
    partitioned = partition_table(data) if partitioned is None else partitioned
    actual, actual_warnings = record_warnings(lc.fit, formula, partitioned, **options)
    expected, expected_warnings = record_warnings(lc.fit, formula, data, **options)
    assert actual_warnings == expected_warnings
    for name in ("names", "nobs", "rank", "converged", "aliased", "separated"):
        assert getattr(actual, name) == getattr(expected, name), name
    errors = np.nan_to_num(np.asarray(expected.se), posinf=0)
    assert_allclose(actual.coef, expected.coef, rtol=rtol, atol=1e-9 * errors.max())
    assert_allclose(actual.se, expected.se, rtol=3 * rtol)
    for name in ("loglik", "deviance", "null_deviance", "aic", "bic", "df_resid"):
        assert getattr(actual, name) == pytest.approx(getattr(expected, name), rel=1e-9, abs=1e-7)
    assert_allclose(actual.pseudo_r2(), expected.pseudo_r2(), atol=rtol)
    return actual, expected


def assert_same_predictions(actual, expected, new, **options):
    results = [record_warnings(fit.predict, new, **options) for fit in (actual, expected)]
    assert_allclose(results[0][0], results[1][0], rtol=1e-6, atol=1e-12)
    assert results[0][1] == results[1][1]
