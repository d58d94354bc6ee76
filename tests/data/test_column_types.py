"""A column's type means the same in every container, at fit, at prediction and after loading."""

import io
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit

import logitcore as lc
from logitcore.data.precision import widen_as_decimals
from logitcore.formula import prepare_dataset
from support.mixed_table import expand_blocks

GRADES = ["low", "medium", "high"]
EVENTS, TRIALS = np.array([10, 25, 32]), 50
LARGE_INTEGER = 1234567890123456000


def to_arrow(frame):
    return pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype)


def to_polars(frame):
    ordered = [name for name, column in frame.items() if getattr(column.dtype, "ordered", False)]
    enums = {name: pl.Enum(frame[name].cat.categories.tolist()) for name in ordered}
    return pl.from_pandas(frame).cast(enums)


CONTAINERS = {
    "numpy": lambda frame: frame,
    "nullable": pd.DataFrame.convert_dtypes,
    "arrow": to_arrow,
    "polars": to_polars,
    "pyarrow": pa.table,
}
parametrize_containers = pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)


def make_counts(values):
    return pd.DataFrame({"v": values, "y": EVENTS, "n": TRIALS})


def pool_risks(is_selected):
    """The fitted risks of a model with one indicator."""
    is_selected = np.array(is_selected, dtype=bool)
    return np.where(is_selected, EVENTS[is_selected].mean(), EVENTS[~is_selected].mean()) / TRIALS


def assert_predictions(fit, new_tables, expected, tmp_path):
    fit.save(tmp_path / "fit.lc")
    assert_allclose(fit.predict(), expected, rtol=1e-7)
    for result in (fit, lc.load(tmp_path / "fit.lc")):
        for new in new_tables:
            assert_allclose(result.predict(new), expected, rtol=1e-7)


def roundtrip_stata(frame, value_labels):
    buffer = io.BytesIO()
    frame.to_stata(buffer, write_index=False, value_labels=value_labels)
    return pd.read_stata(io.BytesIO(buffer.getvalue()))


@parametrize_containers
@pytest.mark.parametrize(
    ("term", "is_selected"),
    [
        ("I(v >= 'medium')", [0, 1, 1]),
        ("I('fair' > v)", [1, 0, 0]),
        ("I(v.between('low', 'medium'))", [1, 1, 0]),
        ("I(v.fillna('low') > 'medium')", [0, 0, 1]),
        ("I(v == v.max())", [0, 0, 1]),
        ("I(1 * (v > 'fair') * (v != 'high') > 0)", [0, 1, 0]),
    ],
)
def test_ordered_categories_compare_by_their_order(term, is_selected, convert, tmp_path):
    table = make_counts(pd.Categorical(GRADES, ["low", "fair", "medium", "high"], ordered=True))
    fit = lc.fit(f"y ~ {term}", convert(table), trials="n")
    assert_predictions(fit, [convert(table), {"v": GRADES}], pool_risks(is_selected), tmp_path)


def test_ordered_numeric_categories_compare_by_their_order():
    table = make_counts(pd.Categorical([3, 1, 2], [3, 1, 2], ordered=True))
    data = prepare_dataset("y ~ I(v >= 1) + I(2 * v)", table, trials="n")
    assert_array_equal(expand_blocks(data.blocks)[1:], [[0, 1, 1], [6, 2, 4]])


def test_mapped_categories_compare_as_numbers():
    table = make_counts(pd.Categorical(GRADES, GRADES, ordered=True))
    data = prepare_dataset(
        "y ~ I(v.map({'low': 5, 'medium': 2, 'high': 1}) > 1)", table, trials="n"
    )
    assert_array_equal(expand_blocks(data.blocks)[1], [1, 1, 0])


def test_unordered_categories_do_not_compare_alphabetically():
    with pytest.raises(lc.DataError, match="unordered"):
        prepare_dataset(
            "y ~ I(v >= 'medium')", make_counts(pd.Categorical(GRADES, GRADES)), trials="n"
        )


@pytest.mark.parametrize("ordered", [False, True])
def test_arrow_dictionary_keeps_its_levels(ordered):
    table = to_arrow(make_counts(pd.Categorical(GRADES[::-1], GRADES, ordered=ordered)))
    names = prepare_dataset("y ~ v", pd.concat([table, table]), trials="n").encoder.names
    assert names == ("Intercept", "v[T.medium]", "v[T.high]")


def test_float32_widens_to_shortest_decimal():
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=5000) * 10.0 ** rng.integers(-3, 3, 5000)).astype(np.float32)
    assert_array_equal(widen_as_decimals(numbers), numbers.astype(str).astype(float))


@parametrize_containers
@pytest.mark.parametrize(
    ("term", "is_selected"),
    [
        ("I(v > 0.3)", [0, 0, 1]),
        ("I(0.7 <= v)", [0, 0, 1]),
        ("I(v * 10 > 3)", [0, 0, 1]),
        ("I(v.isin([0.1, 0.7]))", [1, 0, 1]),
        ("I(v.between(0.1, 0.3))", [1, 1, 0]),
        ("I(v > v.median())", [0, 0, 1]),
        ("np.digitize(v, [0.7])", [0, 0, 1]),
    ],
)
def test_float32_compares_as_its_decimal(term, is_selected, convert, tmp_path):
    double = make_counts([0.1, 0.3, 0.7])
    single = double.astype({"v": "float32"})
    tables = [convert(single), double]
    fit = lc.fit(f"y ~ {term}", convert(single), trials="n")
    assert_predictions(fit, [*tables, single.astype(float)], pool_risks(is_selected), tmp_path)
    fit = lc.fit(f"y ~ {term}", double, trials="n")
    assert_predictions(fit, tables, pool_risks(is_selected), tmp_path)


def test_float32_comparison_uses_column_precision():
    table = make_counts(np.float32([0, 1 / 3, 1]))
    assert expand_blocks(prepare_dataset("y ~ I(v > 1 / 3)", table, trials="n").blocks)[
        1
    ].tolist() == [0, 0, 1]


def test_float32_arithmetic_stays_a_multiple_of_the_column():
    data = prepare_dataset("y ~ v + I(2 * v)", make_counts(np.float32([0.1, 0.3, 0.7])), trials="n")
    assert_array_equal(expand_blocks(data.blocks)[2], 2 * expand_blocks(data.blocks)[1])


@parametrize_containers
def test_float32_levels_match_float64_ones(convert, tmp_path):
    double = make_counts([0.1, 1 / 3, 0.7])
    single = double.astype({"v": "float32"})
    tables = [convert(single), double, single.astype({"v": "category"})]
    for table in tables:
        fit = lc.fit("y ~ C(v)", table, trials="n")
        assert fit.names[2] == "C(v)[T.0.7]"
        assert_predictions(fit, tables, EVENTS / TRIALS, tmp_path)


@pytest.mark.parametrize("values", [np.float32([0.1, 0.3, 0.7]), LARGE_INTEGER + np.arange(3)])
def test_array_keeps_its_dtype_in_a_factor(values, tmp_path):
    fit = lc.fit(values[:, None], EVENTS, trials=[TRIALS] * 3, categorical=[0])
    assert fit.names[1] == f"x0[T.{values[1]!s}]"
    assert_predictions(fit, [values[:, None]], EVENTS / TRIALS, tmp_path)


@pytest.mark.parametrize("outcome", ["I(rate * n)", "I(n - (1 - rate) * n)"])
def test_float32_proportion_times_trials_is_a_count(outcome):
    trials = np.array([19, 17, 100_003])
    table = pd.DataFrame({"rate": np.float32([4, 13, 70_001] / trials), "n": trials})
    assert prepare_dataset(f"{outcome} ~ 1", table, trials="n").response_values.tolist() == [
        4,
        13,
        70_001,
    ]


LARGE_INTEGER_COLUMNS = {
    "list": list,
    "object": lambda x: pd.Series(x, dtype=object),
    "nullable": lambda x: pd.Series(x, dtype="Int64"),
    "arrow": lambda x: pd.Series(x, dtype="int64[pyarrow]"),
    "decimal": lambda x: pd.Series([value and Decimal(value) for value in x]),
    "masked": lambda x: np.ma.masked_equal([value or 0 for value in x], 0),
    "nan": lambda x: [value or np.nan for value in x],
    "polars": pl.Series,
    "pyarrow": lambda x: pa.chunked_array([x[:7], x[7:]]),
    "int128": lambda x: pl.Series(x, dtype=pl.Int128),
}


@pytest.mark.parametrize("make", LARGE_INTEGER_COLUMNS.values(), ids=LARGE_INTEGER_COLUMNS)
def test_large_integers_stay_distinct_with_missing_values(make):
    codes = np.arange(60) % 3
    column = make([*(LARGE_INTEGER + codes).tolist(), None])
    X, y = np.random.default_rng(0).normal(size=(61, 1)), np.arange(61) % 2
    with pytest.warns(lc.MissingDataWarning):
        assert_array_equal(prepare_dataset(X, y, cluster=column).cluster, codes)
    with pytest.warns(lc.MissingDataWarning):
        assert lc.fit(X, column, family="multinomial").levels[2] == LARGE_INTEGER + 2
    with pytest.warns(lc.MissingDataWarning):
        study = lc.cross_validate(np.vstack([X[:60], [np.nan]]), y, ["ml"], folds=column, seed=0)
    assert len(study.by_fold()) == 3


@parametrize_containers
def test_large_integers_are_exact_in_a_formula(convert, matrix):
    table = pd.DataFrame(
        {
            "v": pd.array([LARGE_INTEGER, LARGE_INTEGER + 1, LARGE_INTEGER + 2, None]),
            "y": [0, 1, 0, 1],
        }
    )
    with pytest.warns(lc.MissingDataWarning):
        data = prepare_dataset(
            f"y ~ 0 + C(v) + I(v == {LARGE_INTEGER + 1}) + I(v % 2) + v", convert(table)
        )
    expected = np.column_stack([np.eye(3), [0, 1, 0], [0, 1, 0], [float(LARGE_INTEGER)] * 3])
    assert_array_equal(matrix(data), expected)
    assert_array_equal(
        matrix(data.encoder.encode({"v": [LARGE_INTEGER + 1, None]}))[0], expected[1]
    )


def test_float_identifiers_beyond_exact_range_raise_data_error():
    table = make_counts(1000.0 * np.arange(3) + LARGE_INTEGER)
    for formula, options in [("y ~ C(v)", {}), ("y ~ 1", {"cluster": "v"})]:
        with pytest.raises(lc.DataError, match=r"v.* contains labels of 2\*\*53"):
            prepare_dataset(formula, table, trials="n", **options)


@parametrize_containers
@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (["N\u00eemes", "Lyon", "Nice"], [unicodedata.normalize("NFD", "Nîmes"), "Lyon", "Nice"]),
        ([unicodedata.normalize("NFD", "Nîmes"), "Lyon", "Nice"], ["N\u00eemes", "Lyon", "Nice"]),
        (["No", "Yes", "unknown"], ["NO", "yes", "unknown"]),
        (["0", "1", "2"], [0, 1, 2]),
    ],
)
def test_level_matches_equivalent_representation(fitted, new, convert, tmp_path):
    table, new_tables = convert(make_counts(fitted)), [convert(make_counts(new))]
    for term in ("v", f"C(v, levels={list(map(str, new))})"):
        fit = lc.fit(f"y ~ {term}", table, trials="n")
        assert_predictions(fit, new_tables, EVENTS / TRIALS, tmp_path)
    fit = lc.fit(f"y ~ I(v == '{new[0]}')", table, trials="n")
    assert_predictions(fit, new_tables, pool_risks([1, 0, 0]), tmp_path)


def test_stata_code_order_does_not_determine_event():
    counts = [5, 15, 15, 5]
    codes = pd.DataFrame({"x": np.repeat([0, 0, 1, 1], counts), "y": np.repeat([1, 2] * 2, counts)})
    table = roundtrip_stata(codes, {"y": {1: "Y", 2: "N"}})
    assert lc.fit("y ~ x", table).coef["x"] == pytest.approx(logit(0.75) - logit(0.25))
    assert lc.two_by_two(table.y, table.x).odds_ratio == pytest.approx(9)
    table = roundtrip_stata(codes, {"y": {1: "Case", 2: "Control"}})
    for call in (lambda: lc.fit("y ~ x", table), lambda: lc.auc(table.y, table.x)):
        with pytest.raises(lc.DataError, match="event="):
            call()


def test_partly_labelled_stata_column_raises_data_error():
    codes = pd.DataFrame({"age": np.repeat([30, 31, 32, 999], 4), "y": np.tile([0, 1], 8)})
    table = roundtrip_stata(codes, {"age": {999: "Refused"}})
    for formula, rows in [("y ~ age", table), ("y ~ age", table[:12]), ("y ~ I(age > 30)", table)]:
        with pytest.raises(lc.DataError, match=r"'age'.*'Refused'.*convert_categoricals"):
            prepare_dataset(formula, rows)
    with pytest.raises(lc.DataError, match="convert_categoricals"):
        lc.fit("age ~ y", table, family="cumulative")
    assert len(prepare_dataset("y ~ C(age)", table).encoder.names) == 4
    assert (
        len(prepare_dataset("y ~ age", roundtrip_stata(codes, {"age": {999: "33+"}})).encoder.names)
        == 4
    )


@parametrize_containers
def test_bytes_raise_data_error_with_hint(convert):
    table = convert(make_counts([b"drug", b"placebo", b""]))
    fit = lc.fit("y ~ v", make_counts(["drug", "placebo", "none"]), trials="n")
    for call in (
        lambda: prepare_dataset("y ~ C(v)", table, trials="n"),
        lambda: prepare_dataset("y ~ I(v == 'drug')", table, trials="n"),
        lambda: prepare_dataset("y ~ 1", table, trials="n", cluster="v"),
        lambda: prepare_dataset(np.array([[b"a"], [b"b"]]), [0, 1]),
        lambda: fit.predict(table),
    ):
        with pytest.raises(lc.DataError, match="encoding="):
            call()


@pytest.mark.parametrize("unit", ["datetime64[ns]", "datetime64[D]", "timedelta64[ns]"])
def test_dates_and_durations_raise_data_error_in_any_container(unit):
    values = np.array([1, 2], dtype=unit)
    for X in (values[:, None], pd.DataFrame({"v": values}), pl.DataFrame({"v": values})):
        with pytest.raises(lc.DataError, match="contains values of type"):
            prepare_dataset(X, [0, 1])
