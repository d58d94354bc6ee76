"""The scan of a partitioned table gives the encoder and the rows of the concatenated table."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from logitcore.out_of_core import column_statistics, scan
from logitcore.out_of_core.scan import scan_table
from logitcore.partitions import PartitionedTable, polars_source
from support.scan_tables import (
    ROW_COUNT,
    SAMPLE_ROW_COUNT,
    assert_scan_matches_memory,
    build_table,
    join_partitions,
    split_frame,
)

TABLE = build_table()


@pytest.fixture(autouse=True)
def _use_small_limits(monkeypatch):
    monkeypatch.setattr(scan, "SAMPLE_ROW_COUNT", SAMPLE_ROW_COUNT)
    monkeypatch.setattr(polars_source, "MAX_PARTITION_ROWS", 700)
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def passes(monkeypatch):
    """The description and the column names of each pass."""
    calls, reduce = [], PartitionedTable.reduce

    def record_pass(self, task, merge, description):
        calls.append((description, self.names))
        return reduce(self, task, merge, description)

    monkeypatch.setattr(PartitionedTable, "reduce", record_pass)
    return calls


def compare_formula(formula, table=TABLE, **options):
    return assert_scan_matches_memory((formula, split_frame(table)), (formula, table), **options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * g + m + h + C(k) + flag", {}),
        ("y ~ . - grade - successes - w + np.log(amount) + offset(w / 2)", {"weights": "count"}),
        ("y ~ 0 + C(g, contr.sum):x + k", {"categorical": ["k"], "offset": "m"}),
        ("I(g == 'a') ~ x", {"frequency_weights": "w"}),
        ("h ~ x + g", {"event": "p", "sampling_weights": "w"}),
        ("flag ~ C(np.floor(x)) + C(x > x.median()) + m", {}),
        ("successes ~ x + g + m", {"trials": "trials", "weights": "count"}),
        ("I(successes / trials) ~ x + g", {"trials": "trials"}),
        ("grade ~ x + g + m", {"family": "cumulative"}),
        ("g ~ x + h", {"family": "multinomial", "levels": ["d", "c", "b", "a"]}),
        ("y ~ m * h + x + flag + C(k) + scale(m)", {"missing": "indicator"}),
        ("y ~ m + h + I(h == 'p'):x", {"missing": "indicator", "frequency_weights": "w"}),
        ("y ~ I(m.fillna(m.median())) + C(h.fillna(h.mode()[0]))", {}),
        ("y ~ I(m.where(x > 0, 0).fillna(m)) + h", {}),
    ],
)
def test_formula_matches_memory(formula, options):
    compare_formula(formula, **options)


@pytest.mark.parametrize("keyword", [None, "weights", "frequency_weights", "sampling_weights"])
@pytest.mark.parametrize(
    "terms",
    [
        "center(x) + scale(amount) + standardize(m) + poly(x, 4) + poly(k, 3) + I(x / x.std())",
        "ns(x, 4) + bs(np.log(amount), 6) + ns(x * w, 3, lower_bound=0) + cr(x, knots=[1, 2])",
        "bs(x, 6, lower_bound=0, upper_bound=3, extrapolation='extend')",
        "ns(x, knots=x.quantile([0.3, 0.6]), lower_bound=x.quantile(0.05)) + C(k == k.mode()[0])",
        "I((x - x.min()) / (max(x) - min(x))) + I(amount - np.percentile(amount, 99.9))"
        " + I(x - x[g == 'a'].mean()) + ns(scale(x - x.quantile(0.3)), 2)"
        " + I(x > np.median(count))",
    ],
)
def test_statistics_are_those_of_the_whole_table(terms, keyword):
    options = {keyword: "count" if keyword == "weights" else "w"} if keyword else {}
    compare_formula(f"y ~ {terms}", **options)


def test_quantiles_are_exact_when_a_bracket_exceeds_the_cell_limit(monkeypatch, passes):
    monkeypatch.setattr(column_statistics, "MAX_CELL_COUNT", 1)
    compare_formula("y ~ ns(x, 5) + ns(amount, 3) + I(k - k.median())", weights="count")
    assert sum(description == "Measuring columns" for description, _ in passes) > 1


def test_quantiles_are_exact_when_the_sample_is_misleading():
    table = TABLE.assign(count=np.where(np.arange(ROW_COUNT) % 997 == 5, 10_000, 1))
    compare_formula("y ~ ns(x, 3) + I(x - x.quantile(1)) + m", table, weights="count")


def test_plain_formula_takes_one_pass_over_the_columns_used(passes):
    result = scan_table("y ~ np.log(amount) + x * g + C(k)", split_frame(TABLE), {"offset": "w"})
    assert passes == [("Scanning", ("y", "x", "amount", "g", "k", "w"))]
    assert SAMPLE_ROW_COUNT / 2 < len(result.sample) <= SAMPLE_ROW_COUNT
    assert len(result.retained) < len(result.sample) + 30


def test_statistics_of_a_complete_table_read_only_their_columns(passes):
    scan_table("y ~ ns(x, 3) + scale(amount) + g", split_frame(TABLE), {})
    assert passes[1:] == [("Measuring columns", ("x", "amount"))]


def test_table_that_the_sample_covers_is_read_once(monkeypatch):
    monkeypatch.setattr(scan, "SAMPLE_ROW_COUNT", 10 * ROW_COUNT)
    indices = []

    def read_partition(index):
        indices.append(index)
        return TABLE[1000 * index : 1000 * (index + 1)]

    formula, frame = "y ~ ns(x, 3) + m + g", dd.from_map(read_partition, range(3), meta=TABLE[:0])
    assert_scan_matches_memory((formula, frame), (formula, TABLE))
    assert sorted(indices) == [0, 1, 2]


def test_retained_rows_have_each_level_with_each_outcome_and_the_extremes():
    retained = scan_table("y ~ x + g + C(k)", split_frame(TABLE), {}).retained
    for name in ("g", "k"):
        assert set(zip(retained.y, retained[name], strict=True)) == set(
            zip(TABLE.y, TABLE[name], strict=True)
        )
    assert (retained.x.min(), retained.x.max()) == (TABLE.x.min(), TABLE.x.max())


def test_sample_is_uniform_over_unequal_partitions(monkeypatch):
    monkeypatch.setattr(scan, "SAMPLE_ROW_COUNT", 600)
    table = TABLE.assign(position=np.arange(ROW_COUNT) / ROW_COUNT)
    positions = scan_table("y ~ position", split_frame(table), {}).sample.position
    assert abs(positions.mean() - 0.5) < 4 / np.sqrt(12 * len(positions))


@pytest.mark.parametrize("library", ["dask", "polars"])
@pytest.mark.parametrize("extension", ["parquet", "csv"])
def test_files_match_memory(tmp_path, library, extension):
    path = tmp_path / f"table.{extension}"
    getattr(TABLE, f"to_{extension}")(path, index=False)
    if library == "polars":
        frame = getattr(pl, f"scan_{extension}")(path)
    else:
        frame = dd.read_csv(path, blocksize=50_000) if extension == "csv" else dd.read_parquet(path)
    formula = "y ~ ns(x, 2) + g + h + m + C(k) + flag"
    for options in ({"weights": "count"}, {"missing": "indicator"}):
        assert_scan_matches_memory((formula, frame), (formula, TABLE), **options)


def test_predictor_table_takes_names_and_lazy_series():
    table, names = TABLE[["x", "g", "m", "y", "count"]], ["x", "g", "m"]
    frame, terms = split_frame(table), {"numbers": ["x", "m"]}
    assert_scan_matches_memory((frame, "y"), (table, "y"), weights="count", terms=terms)
    assert_scan_matches_memory((frame[names], frame.y), (table[names], table.y))
    result = scan_table(frame[["x"]], frame.y, {"offset": 2 * frame.x})
    assert result.encoding.encoder.names == ("Intercept", "x")
    np.testing.assert_array_equal(
        result.encoding.prepare(result.sample).offset, 2 * result.sample.x
    )


@pytest.mark.parametrize("query", ["set_index", "sort_values", "merge"])
def test_lazy_series_stays_aligned_after_a_shuffle(query):
    frame = dd.from_pandas(TABLE[["x", "k"]], 12)
    if query == "merge":
        keys = dd.from_pandas(TABLE[["k"]].drop_duplicates(), 2)
        frame = frame.merge(keys, on="k", broadcast=False)
    else:
        frame = getattr(frame, query)("k").reset_index(drop=True)
    with dask.config.set(scheduler="threads"):
        result = scan_table(frame[["x"]], frame.x > 1, {"offset": 2 * frame.x})
    data = result.encoding.prepare(result.retained)
    np.testing.assert_array_equal(data.offset, 2 * result.retained.x)
    np.testing.assert_array_equal(data.response_values, result.retained.x > 1)


def test_unknown_categories_are_sorted_as_in_one_frame():
    frame, table = split_frame(TABLE).astype({"g": "category"}), TABLE.astype({"g": "category"})
    assert_scan_matches_memory(("y ~ g", frame), ("y ~ g", table))


def test_declared_categories_keep_their_order():
    table = TABLE.astype({"g": pd.CategoricalDtype(["d", "unused", "a", "c", "b"], ordered=True)})
    assert (
        compare_formula("y ~ g + I(g > 'a'):x", table).encoding.encoder.reference_levels["g"] == "d"
    )


def test_dtypes_may_differ_between_partitions():
    table = TABLE.astype({"k": float, "flag": object, "y": float})
    table.loc[2000, ["k", "flag", "y"]] = np.nan
    partitions = [TABLE[:900], table[900:1100].assign(h=np.nan), table[1100:]]
    formula = "y ~ C(k) + flag + h"
    for missing in ("drop", "indicator"):
        frame = join_partitions(partitions)
        assert_scan_matches_memory((formula, frame), (formula, table), missing=missing)


def test_outcome_spellings_may_differ_between_partitions():
    labels = np.where(TABLE.flag, np.where(TABLE.index < 900, "Case", "case"), "control")
    compare_formula("label ~ x", TABLE.assign(label=labels), event="case")


def test_level_of_dropped_rows_is_no_level():
    table = TABLE.copy()
    table.loc[1000, ["g", "x"]] = "z", 50
    assert "g[T.z]" not in compare_formula("y ~ g + m + bs(x, 4)", table).encoding.encoder.names


def test_rounded_proportions_use_the_digits_of_the_whole_table():
    table = TABLE.assign(trials=np.where(TABLE.index < 1100, 30, 70))
    table["p"] = np.where(table.index < 1100, 0.3, table.successes / 70).round(3)
    assert compare_formula("p ~ x", table, trials="trials").encoding.template.has_proportion_outcome


def test_one_fraction_makes_every_outcome_a_proportion():
    table = TABLE.assign(p=TABLE.y.astype(float), trials=4)
    table.loc[1500, "p"] = 0.25
    compare_formula("p ~ x", table, trials="trials")


def test_many_partitions_match_memory():
    frame = split_frame(TABLE, range(0, ROW_COUNT + 1, 60))
    assert_scan_matches_memory(("y ~ g + poly(m, 2)", frame), ("y ~ g + poly(m, 2)", TABLE))
