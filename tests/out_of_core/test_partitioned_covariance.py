"""Robust covariances on a partitioned table, compared with the same rows in memory."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from logitcore.out_of_core import covariance
from support.partitioned_fits import (  # noqa: F401
    FORMULA,
    assert_same_fit,
    assert_same_predictions,
    partition_table,
    passes,
    record_warnings,
    simulate_table,
    small_sample,
)

pytestmark = pytest.mark.usefixtures("small_sample")

TABLE = simulate_table()
ROW = np.arange(len(TABLE))
# Most clusters span the partitions. Their sizes differ, and some have fewer rows than coefficients.
TABLE["site"] = np.random.default_rng(1).geometric(0.08, len(TABLE))
TABLE["site_name"] = "site " + TABLE["site"].astype(str)
TABLE["marker"] = 1.0 * (ROW % 100 == 0) * TABLE["y"]
TABLE["copy"] = 2 * TABLE["x"]


def assert_same_inference(formula, data=TABLE, partitioned=None, **options):
    actual, expected = assert_same_fit(formula, data, partitioned, **options)
    tables = [fit.summary().drop(columns="p") for fit in (actual, expected)]
    assert_allclose(*tables, rtol=1e-5)
    assert str(actual) == str(expected)
    return actual, expected


@pytest.mark.parametrize("cov", ["HC0", "HC1", "HC2", "HC3"])
def test_row_estimators(cov):
    assert_same_inference("successes ~ x + g", cov=cov, trials="trials", frequency_weights="weight")
    assert_same_inference("y ~ x + copy + marker + g", cov=cov, link="probit")


@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"cluster": "site"}], ids=str)
def test_sampling_weights(options):
    table = TABLE.assign(x=TABLE["x"].mask(ROW % 9 == 0))
    assert_same_inference("y ~ x + g", table, sampling_weights="z", **options)


@pytest.mark.parametrize("cov", [None, "HC0", "HC1"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (FORMULA, {"cluster": "site_name", "link": "cloglog", "frequency_weights": "weight"}),
        ("y ~ x + copy + marker", {"cluster": "site"}),
        ("y ~ x + I(site == 3)", {"cluster": "site"}),
        ("y ~ x + z:I(1 * (site == 3))", {"cluster": "site"}),
        ("grade ~ x + z", {"cluster": "site", "family": "multinomial"}),
        ("grade ~ x + z", {"cluster": "site", "family": "cumulative"}),
    ],
)
def test_clusters_that_span_partitions(formula, options, cov):
    assert_same_inference(formula, cov=cov, **options)


def test_cr2_tests_and_intervals_on_a_lazy_frame(tmp_path):
    frame = pl.from_pandas(TABLE).lazy()
    actual, expected = assert_same_inference(FORMULA, TABLE, frame, cluster="site_name")
    actual.save(tmp_path / "fit.npz")
    for fit in actual, lc.load(tmp_path / "fit.npz"):
        assert_allclose(fit.wald_test("g").p, expected.wald_test("g").p, rtol=1e-5)
        assert_same_predictions(fit, expected, TABLE[:5], interval=0.9)


@pytest.mark.parametrize("options", [{"cov": "HC3"}, {"cluster": "site"}], ids=str)
def test_complete_separation(options):
    table = TABLE.assign(y=TABLE["weight"] > 1)
    fit, _ = record_warnings(lc.fit, "y ~ weight", partition_table(table), **options)
    assert fit.se.tolist() == [np.inf, np.inf]


def test_polytomous_row_estimator():
    assert_same_inference("grade ~ x + z", family="cumulative", cov="HC1")
    with pytest.raises(ValueError, match="HC3"):
        lc.fit("grade ~ x", partition_table(TABLE), family="cumulative", cov="HC3")


def test_too_many_clusters_for_cr2_are_refused(monkeypatch, passes):  # noqa: F811
    table = TABLE.assign(row=ROW)
    monkeypatch.setattr(covariance, "MAX_INFORMATION_VALUES", 4 * 100)
    with pytest.raises(lc.DataError, match=r'limit for CR2 .* is 100; pass cov="HC1"'):
        lc.fit("y ~ x", partition_table(table), cluster="row")
    assert len(passes) == 1  # The sample has too many.
    monkeypatch.setattr(covariance, "MAX_INFORMATION_VALUES", 4 * (len(table) - 1))
    with pytest.raises(lc.DataError, match="at least 4,000 clusters"):
        lc.fit("y ~ x", partition_table(table), cluster="row")
    assert_same_inference("y ~ x", table, cluster="row", cov="HC1")
