"""A PyArrow table gives the same results as the equivalent pandas frame."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import logitcore as lc
from logitcore.formula import prepare_dataset

pytestmark = pytest.mark.filterwarnings("ignore::logitcore.MissingDataWarning")
ROW_COUNT = 240
GRADES = ["low", "middle", "high"]


@pytest.fixture(scope="module")
def tables():
    """The same table in both libraries, with nulls and two chunks in the PyArrow columns."""
    rng = np.random.default_rng(0)

    def draw_with_nulls(values):
        indices = rng.integers(len(values), size=ROW_COUNT)
        return [None if rng.random() < 0.02 else values[index] for index in indices]

    prices = [Decimal(cents) / 100 for cents in range(0, 1000, 15)]
    columns = {
        "y": (draw_with_nulls(["no", "yes"]), pa.string(), object),
        "x": (draw_with_nulls(rng.normal(size=500)), pa.float64(), float),
        "price": (draw_with_nulls(prices), pa.decimal128(6, 2), float),
        "fee": (draw_with_nulls(prices), pa.decimal32(6, 2), float),
        "age": (draw_with_nulls(range(30, 70)), pa.uint8(), "UInt8"),
        "n": (rng.integers(1, 4, ROW_COUNT), pa.int64(), int),
        "flag": (draw_with_nulls([False, True]), pa.bool_(), "boolean"),
        "male": (rng.random(ROW_COUNT) < 0.5, pa.bool_(), bool),
        "text": (draw_with_nulls(["v", "u", "u ", "w"]), pa.large_string(), object),
        "town": (draw_with_nulls(["c", "b", "a"]), pa.string_view(), object),
        "day": (draw_with_nulls([date(2020, 1, 2), date(2020, 1, 1)]), pa.date32(), object),
    }
    arrays = {name: pa.array(x, arrow_type) for name, (x, arrow_type, _) in columns.items()}
    frame = pd.DataFrame({k: pd.Series(x, dtype=dtype) for k, (x, _, dtype) in columns.items()})
    codes = draw_with_nulls([0, 1, 2])
    arrays["grade"] = pa.DictionaryArray.from_arrays(pa.array(codes, "uint8"), GRADES, ordered=True)
    grades = [None if code is None else GRADES[code] for code in codes]
    frame["grade"] = pd.Categorical(grades, GRADES, ordered=True)
    table = pa.table(arrays)
    return pa.concat_tables([table[:100], table[100:]]), frame


def select_columns(data, *names):
    return data.select(names) if isinstance(data, pa.Table) else data[list(names)]


MODEL_CALLS = {
    "columns": lambda d: lc.fit(select_columns(d, "price", "fee", "male", "text"), d["y"]),
    "names": lambda d: lc.fit(d, "y", weights="n", offset="x", cluster="town", categorical="day"),
    "vectors": lambda d: lc.fit(
        select_columns(d, "x"), select_columns(d, "flag"), cluster=d["day"], weights=d["n"]
    ),
    "formula": lambda d: lc.fit("y ~ ns(x, 3) + I(age**2) + C(day) + town * flag + grade", d),
    "ordinal": lambda d: lc.fit("grade ~ x + text", d, family="cumulative"),
    "stepwise": lambda d: lc.stepwise("y ~ x + price + town", d, keep="town"),
    "laplace": lambda d: lc.laplace("y ~ x + town", d, seed=0),
    "mcmc": lambda d: lc.mcmc("y ~ x + town", d, seed=0),
    "rjmcmc": lambda d: lc.rjmcmc("y ~ x + male", d, seed=0),
}


@pytest.mark.parametrize("call", MODEL_CALLS.values(), ids=MODEL_CALLS)
def test_model_matches_pandas(tables, call):
    actual, expected = map(call, tables)
    assert str(actual) == str(expected)
    assert_frame_equal(actual.summary(), expected.summary())
    assert_array_equal(actual.predict(tables[0]), expected.predict(tables[1]))


@pytest.mark.parametrize(
    "call",
    [
        lambda d: lc.auc(d["y"], d["x"], weights=d["n"]),
        lambda d: lc.compare_auc(d["flag"], d["x"], d["price"]),
        lambda d: lc.confusion(d["y"], d["x"]),
        lambda d: lc.two_by_two(d["y"], d["flag"]),
    ],
)
def test_metrics_match_pandas(tables, call):
    assert str(call(tables[0])) == str(call(tables[1]))


def test_levels_are_matched_to_column_names():
    p = pa.table({"2": [0.1, 0.8, 0.1], "0": [0.8, 0.1, 0.1], "1": [0.1, 0.1, 0.8]})
    assert lc.confusion(pa.array([0, 2, 1]), p).accuracy == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda d: lc.cross_validate("y ~ x + town + grade", d, ["ml"], folds="n", seed=0),
        lambda d: lc.cross_validate(
            select_columns(d, "fee", "text"), d["y"], ["ml"], weights=d["n"], seed=0
        ),
        lambda d: lc.sample_size_study("y ~ x + town", d, ["firth"], halvings=1, seed=0),
    ],
)
def test_studies_match_pandas(tables, call):
    assert_frame_equal(call(tables[0]).predictions, call(tables[1]).predictions)


def test_plots_accept_tables(tables):
    table = tables[0]
    assert len(lc.plot.roc(table["y"], table.select(["x", "price"])).get_legend().get_texts()) == 2
    assert lc.plot.effect(lc.fit("y ~ x + town", table), "x", table).get_xlabel().startswith("x")


def test_record_batch_and_dict_of_arrays_match_table(tables):
    table, formula = tables[0], "y ~ x + grade"
    expected = lc.fit(formula, table).coef
    batch = table.combine_chunks().to_batches()[0]
    for data in (batch, {name: table[name] for name in table.column_names}):
        assert_series_equal(lc.fit(formula, data).coef, expected)


@pytest.mark.parametrize(
    ("chunks", "null_encoding"),
    [([["b", "b"], ["a", None, "c"]], "mask"), ([["b", "b", "a", None, "c"]], "encode")],
)
def test_dictionary_levels_follow_the_unified_dictionary(chunks, null_encoding, matrix):
    column = pa.chunked_array([pa.array(x).dictionary_encode(null_encoding) for x in chunks])
    data = prepare_dataset(pa.table({"v": column}), [0, 1, 0, 1, 1])
    assert data.encoder.names == ("Intercept", "v[T.a]", "v[T.c]")
    assert_array_equal(matrix(data)[:, 1:], [[0, 0], [0, 0], [1, 0], [0, 1]])


def test_table_from_pandas_keeps_index_and_interval_categories(table):
    frame = table[["y", "x"]].assign(band=pd.cut(table.z, 3))[::-2].sort_values("x")
    actual, expected = (lc.fit(data, "y", weights=frame.y + 1) for data in (pa.table(frame), frame))
    assert_series_equal(actual.predict(), expected.predict())


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.nulls(4), "no rows are left.*bad"),
        (pa.array([date(2020, 1, 1)] * 4), "'bad' contains values of type date"),
        (pa.array([[1.0]] * 4), "'bad' must contain one number or label"),
        (pa.array([{"a": 1}] * 4), "'bad' must contain one number or label"),
        (pa.array([np.inf] * 4), "'bad' is infinite"),
    ],
)
def test_invalid_column_raises_data_error_only_if_used(column, message):
    data = pa.table({"y": [0, 1, 1, 0], "x": [1, 2, 3, 4], "bad": column})
    assert prepare_dataset("y ~ x", data).encoder.names == ("Intercept", "x")
    with pytest.raises(lc.DataError, match=message):
        prepare_dataset("y ~ x + bad", data)


@pytest.mark.parametrize("make_lazy", [pyarrow.dataset.dataset, pa.Table.to_reader])
def test_lazy_table_raises_data_error(tables, make_lazy):
    with pytest.raises(lc.DataError, match=r"data must be .* in-memory .* not a pyarrow"):
        lc.fit("y ~ x", make_lazy(tables[0]))
