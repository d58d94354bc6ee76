"""`laplace` and the ridge on a partitioned table, compared with the same rows in memory."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from logitcore.bayes.prior_conflict import find_prior_conflicts
from logitcore.out_of_core import scan
from support.partitioned_fits import (  # noqa: F401
    FORMULA,
    assert_same_fit,
    partition_table,
    passes,
    record_warnings,
    simulate_table,
    small_sample,
)

pytestmark = pytest.mark.usefixtures("small_sample")

TABLE = simulate_table()
ROW = np.arange(len(TABLE))
NARROW = lc.Normal(0, 0.02, standardized=True)  # An error in the scale moves its posterior.


def assert_same_posterior(formula, data, partitioned=None, **options):
    partitioned = partition_table(data) if partitioned is None else partitioned
    actual, actual_warnings = record_warnings(lc.laplace, formula, partitioned, **options)
    expected, expected_warnings = record_warnings(lc.laplace, formula, data, **options)
    assert actual_warnings == expected_warnings
    first, second = actual.summary(), expected.summary()
    assert_allclose(first["sd"], second["sd"], rtol=1e-6)
    assert_allclose((first["mean"] - second["mean"]) / second["sd"], 0, atol=1e-6)
    assert actual.nobs == expected.nobs
    assert [x for x in str(actual).splitlines() if "e-" not in x] == [
        x for x in str(expected).splitlines() if "e-" not in x
    ]
    return actual, expected


@pytest.mark.parametrize(
    "prior",
    [
        None,
        NARROW,
        lc.Normal(0, 1),
        lc.StudentT(1, 2.5, standardized=True),
        lc.Flat(),
        lc.Ridge(300),
        lc.Ridge("hk"),
        {"x": lc.Normal(0, 0.002), "g": lc.StudentT(3, 0.1)},
    ],
    ids=str,
)
def test_each_prior_gives_the_posterior_in_memory(prior):
    assert_same_posterior("y ~ x * g + z + I(z**2)", TABLE, prior=prior)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + g", {"frequency_weights": "weight", "offset": "exposure", "link": "cloglog"}),
        ("successes ~ x * z", {"trials": "trials"}),
        ("grade ~ x + g", {"family": "multinomial"}),
        ("grade ~ x + g", {"family": "cumulative"}),
    ],
)
def test_each_family_gives_the_posterior_in_memory(formula, options):
    prior = lc.Normal(0, 0.05, intercept=lc.Normal(0, 10), standardized=True)
    actual, expected = assert_same_posterior(formula, TABLE, prior=prior, **options)
    assert actual.log_marginal_likelihood() == pytest.approx(expected.log_marginal_likelihood())


def test_sorted_lazy_frame_with_an_outlier_and_missing_values(passes):  # noqa: F811
    table = TABLE.assign(x=TABLE["x"].mask(ROW == 77, 999999), z=TABLE["z"].mask(ROW % 50 == 0))
    table = table.sort_values("y")
    assert_same_posterior("y ~ x * g + z", table, pl.from_pandas(table).lazy(), prior=NARROW)
    assert 1 <= passes.count("Evaluating") <= 6  # The check of each column that has the outlier


def test_outliers_in_several_levels_get_the_warning_in_memory():
    table, rows = TABLE.copy(), 300 * np.arange(1, 11)
    table.loc[rows, ["exposure", "y"]] = np.column_stack([10.0 * rows, rows > 0])
    with pytest.warns(lc.ConvergenceWarning, match="outlying value"):
        lc.laplace("y ~ x + exposure:g", table)
    assert_same_posterior("y ~ x + exposure:g", table)


def test_conflict_check_of_a_separated_level_takes_no_pass(passes):  # noqa: F811
    table = TABLE.assign(y=TABLE["y"] * (TABLE["g"] != "f"))
    target = lc.laplace(FORMULA, partition_table(table)).get_any_training_data("")
    passes.clear()
    assert not find_prior_conflicts(target).any()
    assert not passes


def test_several_modes_are_found():
    prior = {"x": lc.StudentT(1, 1e-4, location=0.036)}
    actual, _ = assert_same_posterior("y ~ x", TABLE, prior=prior)
    assert len(actual.get_any_training_data("").modes) == 2


@pytest.mark.parametrize("prior", [None, lc.StudentT(1, 2.5, standardized=True)], ids=str)
def test_ordinary_table_takes_few_passes(prior, passes, monkeypatch):  # noqa: F811
    monkeypatch.setattr(scan, "SAMPLE_ROW_COUNT", 10_000)
    posterior = lc.laplace(FORMULA, partition_table(simulate_table(100_000)), prior=prior)
    assert "Bayesian" in str(posterior)
    assert len(passes) <= 4


def test_flat_prior_is_checked_on_the_whole_table():
    table = TABLE.assign(copy=2 * TABLE["x"], marker=1.0 * (ROW % 100 == 0) * TABLE["y"])
    for term, message in ("copy", "aliased with earlier ones: copy"), ("marker", "separation in"):
        with pytest.raises(lc.DataError, match=message):
            lc.laplace(f"y ~ x + {term}", partition_table(table), prior=lc.Flat())
        assert_same_posterior(f"y ~ x + {term}", table)
    table.loc[1234, "copy"] += 1
    table.loc[2345, "copy"] += 1
    table.loc[[1234, 2345], "y"] = 0, 1
    assert_same_posterior("y ~ x + copy", table, prior=lc.Flat())


def test_posterior_predicts_pickles_and_saves(tmp_path):
    actual, expected = assert_same_posterior(FORMULA, TABLE)
    actual.save(tmp_path / "posterior.npz")
    for copy in pickle.loads(pickle.dumps(actual)), lc.load(tmp_path / "posterior.npz"):
        assert str(copy) == str(actual)
        assert_allclose(copy.predict(TABLE[:5]), expected.predict(TABLE[:5]), atol=0.003)
    assert_allclose(actual.predict(partition_table(TABLE[:9])).compute(), actual.predict(TABLE[:9]))


def test_methods_that_need_the_rows_are_refused():
    posterior = lc.laplace(FORMULA, partition_table(TABLE))
    calls = [posterior.loo, posterior.margins, posterior.predict, posterior.simulate_outcomes]
    for call in [*calls, lambda: lc.bayes_factor(posterior, posterior)]:
        with pytest.raises(ValueError, match="partitioned table"):
            call()


def test_unsupported_arguments_are_refused_before_a_pass(passes):  # noqa: F811
    with pytest.raises(ValueError, match=r"prior=Jeffreys\(\) needs all rows"):
        lc.laplace(FORMULA, partition_table(TABLE), prior=lc.Jeffreys())
    with pytest.raises(ValueError, match="cv"):
        lc.fit(FORMULA, partition_table(TABLE), penalty=lc.Ridge("cv"))
    assert not passes


@pytest.mark.parametrize(
    ("formula", "k", "options"),
    [
        (FORMULA, 200, {}),
        ("y ~ x * g + z", 200, {"link": "probit", "frequency_weights": "weight"}),
        ("y ~ coded * g + copy + x", 50, {}),
        (FORMULA, "hk", {}),
        (FORMULA, "la", {"link": "probit"}),
        ("successes ~ x + g", "fa", {"trials": "trials"}),
        (FORMULA, 200, {"sampling_weights": "z"}),
    ],
)
def test_ridge_equals_the_fit_in_memory(formula, k, options):
    table = TABLE.assign(coded=TABLE["z"].mask(ROW == 77, 999999), copy=2 * TABLE["x"])
    actual, expected = assert_same_fit(formula, table, rtol=1e-6, penalty=lc.Ridge(k), **options)
    assert_allclose(actual.ridge_constants, expected.ridge_constants, rtol=1e-5)
    assert actual.penalized_loglik == pytest.approx(expected.penalized_loglik, rel=1e-9)
    assert str(actual) == str(expected)
