"""The check that fits to partitioned tables have the same rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from logitcore.out_of_core import scan

FORMULA = "y ~ x + z"


def simulate_table(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["x", "z"])
    return table.assign(y=1 * (table["x"] + rng.logistic(size=len(table)) > 0))


def fit_partitions(table, partition_count=2):
    return lc.fit(FORMULA, dd.from_pandas(table.reset_index(drop=True), partition_count))


@pytest.fixture(params=[500, 5000], ids=["sampled", "whole"], autouse=True)
def set_sample_size(request, monkeypatch):
    monkeypatch.setattr(scan, "SAMPLE_ROW_COUNT", request.param)


def test_different_rows_are_refused():
    other = fit_partitions(simulate_table(1))
    for first in fit_partitions(simulate_table(0)), lc.fit(FORMULA, simulate_table(0)):
        with pytest.raises(lc.DataError, match="use different rows"):
            lc.pool_fits([first, other])


def test_imputations_are_pooled_in_any_order_and_partitions():
    table = simulate_table(0)
    other = table.assign(x=table["x"].mask(table.index % 4 == 0, 0))
    expected = lc.pool_fits(lc.fit(FORMULA, x) for x in (table, other)).coef
    first = fit_partitions(table)
    for fit in fit_partitions(other), fit_partitions(other[::-1], 3), lc.fit(FORMULA, other):
        assert_allclose(lc.pool_fits([first, fit]).coef, expected, atol=1e-6)


def test_imputed_outcome_is_accepted():
    table = simulate_table(0)
    other = table.assign(y=table["y"].mask(table.index % 4 == 0, 0))
    assert lc.pool_fits(map(fit_partitions, (table, other))).imputation_count == 2
