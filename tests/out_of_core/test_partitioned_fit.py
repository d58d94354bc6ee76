"""Maximum likelihood on partitioned tables, against the fit in memory."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from logitcore import _core
from logitcore.out_of_core import likelihood, scan
from logitcore.out_of_core.model import PartitionedModel
from logitcore.partitions import polars_source
from support.partitioned_fits import (
    FORMULA,
    assert_same_fit,
    partition_table,
    passes,  # noqa: F401
    simulate_table,
    small_sample,  # noqa: F401
)

pytestmark = pytest.mark.usefixtures("small_sample")
TABLE = simulate_table()
CALLS = {
    "logit": (FORMULA, {}),
    "probit": (FORMULA, {"link": "probit"}),
    "cloglog with an offset": (FORMULA, {"link": "cloglog", "offset": "exposure"}),
    "weights": (FORMULA, {"weights": "weight"}),
    "trials": ("successes ~ x + g", {"trials": "trials"}),
    "all row arguments": (
        "successes ~ x + g + offset(exposure)",
        {"trials": "trials", "weights": "weight", "link": "probit"},
    ),
    "no intercept": ("y ~ 0 + x + z", {"offset": "exposure"}),
    "intercept only": ("y ~ 1", {}),
    "multinomial": ("grade ~ x + g", {"family": "multinomial", "weights": "weight"}),
    "cumulative": ("grade ~ x + g", {"family": "cumulative", "offset": "exposure"}),
    "cumulative probit": ("grade ~ x + z", {"family": "cumulative", "link": "probit"}),
    "non-parallel cumulative": ("grade ~ x + g", {"family": "cumulative", "parallel": False}),
    "adjacent": ("grade ~ x + g", {"family": "adjacent"}),
    "non-parallel adjacent": ("grade ~ x", {"family": "adjacent", "parallel": False}),
}


@pytest.mark.parametrize(("formula", "options"), CALLS.values(), ids=CALLS)
def test_fit_and_report_equal_those_in_memory(formula, options):
    actual, expected = assert_same_fit(formula, TABLE, **options)
    assert str(actual) == str(expected)


@pytest.mark.parametrize(
    "formula", ["y ~ x * g + log(z)", "y ~ x * z + I(x**2) + g:z", "y ~ 0 + g"]
)
def test_interactions_in_each_storage_with_missing_rows(formula, storage):
    data = TABLE.assign(x=TABLE["x"].mask(TABLE.index % 17 == 0))
    assert_same_fit(formula, data)


def test_sorted_outcomes_empty_partitions_and_a_level_in_one_partition():
    data = TABLE.sort_values("y", ignore_index=True)
    boundary = int(data["y"].argmax())
    data.loc[boundary - 3 : boundary + 1, "g"] = "rare"
    data.loc[:49, "x"] = np.nan
    edges = [0, 0, 50, 1000, 1000, 3000, 4000, 4000]
    parts = [dask.delayed(data.iloc[a:b]) for a, b in pairwise(edges)]
    assert_same_fit(FORMULA, data, dd.from_delayed(parts, meta=data.iloc[:0]))


def test_lazy_frame_from_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr(polars_source, "MAX_PARTITION_ROWS", 1500)
    data = TABLE.assign(g=TABLE["g"].mask((TABLE["y"] == 0) & (TABLE["x"] > 70), "none"))
    data.to_parquet(tmp_path / "table.parquet")
    fit, _ = assert_same_fit(FORMULA, data, pl.scan_parquet(tmp_path / "table.parquet"))
    assert fit.separated == ["g[T.none]"]


def test_predictors_and_outcome_name():
    data = TABLE[["x", "g", "y"]]
    assert_allclose(lc.fit(partition_table(data), "y").coef, lc.fit(data, "y").coef, rtol=1e-7)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_large_sample_leaves_two_passes_after_the_scan(link, passes, monkeypatch, tmp_path):  # noqa: F811
    monkeypatch.setattr(scan, "SAMPLE_ROW_COUNT", 50_000)
    monkeypatch.setattr(likelihood, "CHUNK_ROW_COUNT", 30_000)
    data = simulate_table(200_000)
    fit, _ = assert_same_fit("y ~ x + g", data, link=link, offset="exposure")
    fit.save(tmp_path / "fit.lcz")
    assert str(fit)
    assert len(passes) == 3


def test_density_is_the_log_likelihood_in_the_retained_coordinates():
    model = PartitionedModel.build(FORMULA, partition_table(TABLE), {})
    start = model.retained.likelihood.compute_initial_point()
    search, expected = _core.maximize(model.density, None, start, 1), lc.fit(FORMULA, TABLE)
    assert search.value == pytest.approx(expected.loglik, rel=1e-12)
    assert_allclose(model.retained.scaling.to_original_scale(search.point), expected.coef, 1e-7)


def test_error_in_a_pass_propagates_through_the_solver(monkeypatch):
    model = PartitionedModel.build(FORMULA, partition_table(TABLE), {})

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(model.scan.table, "reduce", interrupt)
    with pytest.raises(KeyboardInterrupt):
        _core.maximize(model.density, None, model.retained.likelihood.compute_initial_point(), 2)


@pytest.mark.parametrize(
    ("formula", "options", "name"),
    [
        (FORMULA, {"penalty": "firth"}, "firth"),
        (FORMULA, {"penalty": lc.Lasso(0.1)}, "Lasso"),
        (FORMULA, {"penalty": lc.ElasticNet(0.1)}, "ElasticNet"),
        (FORMULA, {"bounds": {"x": (0, None)}}, "bounds="),
        (FORMULA, {"strata": "trials"}, "strata="),
        (FORMULA, {"survey": lc.SurveyDesign("weight")}, "survey="),
        (FORMULA, {"quadrature_points": 3}, "quadrature_points"),
        ("y ~ x + (1 | g)", {}, "random term"),
    ],
)
def test_option_that_needs_all_rows_is_refused_before_any_pass(formula, options, name, passes):  # noqa: F811
    with pytest.raises(ValueError, match=f"{name}.* needs all .*rows at once"):
        lc.fit(formula, partition_table(TABLE), **options)
    assert not passes


def test_saved_file_equals_the_fit(tmp_path):
    actual, expected = assert_same_fit(FORMULA, TABLE)
    actual.save(tmp_path / "fit.lcz")
    loaded = lc.load(tmp_path / "fit.lcz")
    assert str(loaded) == str(expected)
    pd.testing.assert_frame_equal(
        loaded.predict(TABLE[:9], interval=0.9), expected.predict(TABLE[:9], interval=0.9)
    )
