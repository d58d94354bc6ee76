"""Invalid data in any partition, and calls that a partitioned table does not support."""

import re

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import logitcore as lc
from logitcore.out_of_core import scan
from logitcore.out_of_core.scan import scan_table
from logitcore.partitions import polars_source
from logitcore.sklearn import LogitClassifier
from support.scan_tables import (
    ROW_COUNT,
    SAMPLE_ROW_COUNT,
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


def replace_value(name, value, row=1500):
    table = TABLE.astype({name: object if isinstance(value, str) else float})
    table.loc[row, name] = value
    return table


@pytest.mark.parametrize(
    ("formula", "name", "value", "options"),
    [
        ("y ~ x", "x", np.inf, {}),
        ("y ~ x", "count", -1, {"weights": "count"}),
        ("y ~ x", "count", 0.5, {"weights": "count"}),
        ("y ~ x", "w", -np.inf, {"offset": "w"}),
        ("y ~ np.log(amount)", "amount", 0, {}),
        ("successes ~ x", "successes", 20, {"trials": "trials"}),
        ("successes ~ x", "successes", -1, {"trials": "trials"}),
        ("successes ~ x", "successes", 0.5, {"trials": "trials"}),
        ("successes ~ x", "trials", 8.5, {"trials": "trials"}),
    ],
)
def test_invalid_row_gets_the_in_memory_error_and_its_location(formula, name, value, options):
    table = replace_value(name, value)
    with pytest.raises(lc.DataError, match="in row 1500") as expected:
        lc.fit(formula, table, **options)
    for frame, location in (
        (pl.from_pandas(table).lazy(), "row 1500"),
        (split_frame(table), "row 1500 of partition 4"),
    ):
        with pytest.raises(lc.DataError) as actual:
            scan_table(formula, frame, options)
        assert str(actual.value) == str(expected.value).replace("row 1500", location)


@pytest.mark.parametrize(
    ("formula", "table", "options"),
    [
        ("y ~ g", replace_value("g", "B"), {}),
        ("y ~ g + m", replace_value("g", "?"), {}),
        ("y ~ C(g, levels=['b', 'c', 'd'])", TABLE, {}),
        ("y ~ x", TABLE.assign(y=1), {}),
        ("y ~ x + m", TABLE.assign(x=np.nan), {}),
        ("y ~ x", TABLE.assign(count=0), {"weights": "count"}),
        ("y ~ x", TABLE[:0], {}),
        ("y ~ amuont", TABLE, {}),
        ("y ~ id", TABLE.assign(id=[f"r{k}" for k in range(ROW_COUNT)]), {}),
        ("y ~ I(x.cumsum())", TABLE, {}),
        ("y ~ I(x.fillna(np.mean(np.asarray(m)) + m.fillna(0)))", TABLE, {}),
        ("y ~ ns(flag, 4)", TABLE, {}),
        ("y ~ x", TABLE, {"cluster": "one"}),
    ],
)
def test_invalid_table_gets_the_in_memory_error(formula, table, options):
    table = table.assign(one=1)
    with pytest.raises(lc.DataError) as expected:
        lc.fit(formula, table, **options)
    with pytest.raises(lc.DataError, match=f"^{re.escape(str(expected.value))}$"):
        scan_table(
            formula,
            split_frame(table),
            {k: x for k, x in options.items() if k != "cluster"},
            options.get("cluster"),
        )


def test_third_outcome_code_is_located():
    with pytest.raises(lc.DataError, match=r"must be binary.* 9\S* is in row 1500 of partition 4"):
        scan_table("y ~ x", split_frame(replace_value("y", 9)), {})


def test_text_in_one_partition_is_named():
    frame = join_partitions([TABLE[:1400], replace_value("x", "oops")[1400:]])
    with pytest.raises(lc.DataError, match="'x' looks numeric but is text: it contains 'oops'"):
        scan_table("y ~ x", frame, {})


def test_conflicting_ordered_categories_are_refused():
    dtypes = [pd.CategoricalDtype(list(x), ordered=True) for x in ("abcd", "dcba")]
    frame = join_partitions([TABLE.astype({"g": dtype}) for dtype in dtypes])
    with pytest.raises(lc.DataError, match="ordered categories of 'g' differ between partitions"):
        scan_table("y ~ g", frame, {})


@pytest.mark.parametrize("formula", ["y ~ label", "y ~ C(number)", "number ~ y"])
def test_identifier_is_refused_before_all_partitions_are_read(formula):
    read_indices = []

    def read_partition(index):
        read_indices.append(index)
        numbers = np.arange(11_000) + 11_000 * index
        return pd.DataFrame(
            {"y": numbers % 2, "number": numbers, "label": "r" + pd.Series(numbers).astype(str)}
        )

    frame = dd.from_map(read_partition, range(200), meta=read_partition(0)[:0])
    with pytest.raises(lc.DataError, match="at least 11,000 distinct values, and the limit"):
        scan_table(formula, frame, {})
    assert len(read_indices) < 5


@pytest.mark.parametrize(
    ("term", "name"),
    [
        ("I(x / x.sum())", "x.sum()"),
        ("I(x / len(x))", "len(x)"),
        ("I(x - x.iloc[0])", "x.iloc[0]"),
        ("I(x - x.diff().mean())", "x.diff().mean()"),
        ("I(x - (x / np.sum(x)).mean())", "(x / np.sum(x)).mean()"),
        ("I(x - count.astype(int).value_counts().max())", "value_counts().max()"),
        ("I(x - x.groupby(g).mean().mean())", "x.groupby(g).mean().mean()"),
        ("I(x / scale(x).sum())", "scale(x).sum()"),
        ("I(x - x.quantile(10 / len(x)))", "x.quantile(10 / len(x))"),
        ("cr(x, df=4)", "cr() with df="),
    ],
)
def test_code_that_needs_all_rows_is_refused_by_name(term, name):
    with pytest.raises(lc.DataError, match=f"{re.escape(name)}.* needs all rows at once"):
        scan_table(f"y ~ {term}", split_frame(TABLE), {})


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ I(g == g.max())", {}, r"max\(\) takes only numbers"),
        ("y ~ I(x - x.quantile(0.3, interpolation='lower'))", {}, "not take interpolation="),
        ("y ~ x", {"strata": "k"}, r"strata= needs all rows at once.*data\.compute\(\)"),
        ("y ~ x", {"survey": lc.SurveyDesign(weights="w")}, "survey= needs all rows at once"),
        ("y ~ x + (1 | g)", {}, "a random term needs all rows at once"),
        (
            "y ~ x",
            {"weights": np.ones(ROW_COUNT)},
            "weights must be the name of one of its columns",
        ),
        ("y ~ x", {"offset": split_frame(TABLE, (0, ROW_COUNT)).w}, "offset has 1 partitions"),
        ("y ~ x", {"offset": split_frame(TABLE[::-1]).w}, "index of the argument offset differs"),
    ],
)
def test_unsupported_argument_is_refused(formula, options, message):
    with pytest.raises(lc.DataError, match=message):
        scan_table(formula, split_frame(TABLE), options)


COLLECTING_CALLS = {
    "stepwise": lambda data: lc.stepwise("y ~ x", data),
    "rjmcmc": lambda data: lc.rjmcmc(data, "y"),
    "fit_path": lambda data: lc.fit_path("y ~ x", data),
    "cross_validate": lambda data: lc.cross_validate("y ~ x", data, {"fit": lc.fit}),
    "sample_size_study": lambda data: lc.sample_size_study("y ~ x", data, {"fit": lc.fit}),
    "bootstrap_validate": lambda data: lc.bootstrap_validate("y ~ x", data),
    "fit": lambda data: LogitClassifier().fit(data, TABLE.y),
    "predict": lambda data: LogitClassifier().fit(TABLE[["x"]], TABLE.y).predict(data),
    "auc": lambda data: lc.auc(data, TABLE.x),
}


@pytest.mark.parametrize("name", COLLECTING_CALLS)
def test_other_functions_say_how_to_collect(name):
    frames = {"compute": split_frame(TABLE), "collect": pl.from_pandas(TABLE).lazy()}
    for method, frame in frames.items():
        with pytest.raises(lc.DataError, match=rf"pass \w+\.{method}\(\), as this call of {name} "):
            COLLECTING_CALLS[name](frame)
