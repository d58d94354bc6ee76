"""Incomplete rows, zero-frequency rows, and the levels of the remaining rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from logitcore.errors import DataError, MissingDataWarning
from logitcore.formula import prepare_dataset
from support import read_hard_case, read_hard_cases


def test_incomplete_rows_are_dropped_with_counts_by_column(matrix):
    frame = read_hard_case("gaps_in_several_columns")
    used = frame.drop(columns="unused")
    with pytest.warns(MissingDataWarning) as caught:
        data = prepare_dataset("y ~ x + g", frame, weights="w", offset="base")
    (warning,) = caught
    assert warning.filename == __file__
    for name, count in used.isna().sum().items():
        assert (f"{name}: {count}" in str(warning.message)) == bool(count)
    complete = used.dropna()
    assert data.dropped_count == len(frame) - len(complete)
    assert data.index.equals(complete.index)
    assert_array_equal(matrix(data)[:, 1], complete.x)
    assert_array_equal(data.offset, complete.base)


def test_missing_outcome_is_detected_despite_column_named_y(table):
    y = np.where(table.index == 3, np.nan, table.male)
    with pytest.warns(MissingDataWarning, match="Dropped 1 "):
        assert 3 not in prepare_dataset(table[["y", "x"]], y).index


def test_masked_entries_and_blank_text_are_missing():
    masked = np.ma.masked_equal([[1], [2], [-9], [4], [5]], -9)
    with pytest.warns(MissingDataWarning):
        data = prepare_dataset(masked, ["no", "yes", "no", " ", "yes"])
    assert data.rows.tolist() == [0, 1, 4]


@pytest.mark.parametrize("argument", ["weights", "trials"])
def test_zero_frequency_rows_are_excluded(table, argument):
    is_excluded = table.g == "a"
    table.loc[is_excluded, ["x", "z", "y"]] = [np.nan, np.inf, 0]
    data = prepare_dataset("y ~ x * z + g", table, **{argument: 1 - is_excluded})
    assert data.encoder.reference_levels == {"g": "b"}
    assert data.dropped_count == 0
    assert data.index.equals(table.index[~is_excluded])


def test_zero_weight_rows_do_not_count_as_a_class(table):
    with pytest.raises(DataError, match="only one class"):
        prepare_dataset("y ~ x", table, weights="y")


def test_unused_category_is_not_reference_level(table):
    table["g"] = pd.Categorical(table.g, ["none", "c", "a", "b"])
    assert prepare_dataset("y ~ g", table).encoder.names == ("Intercept", "g[T.a]", "g[T.b]")


def test_single_level_factor_is_zero_column(table, matrix):
    assert_array_equal(matrix(prepare_dataset("y ~ g", table.assign(g="a")))[:, 1], 0)


def test_transforms_are_fitted_on_complete_rows(table, matrix):
    table.loc[:9, "x"] = np.nan
    table.loc[10:19, "k"] = np.nan
    with pytest.warns(MissingDataWarning):
        data = prepare_dataset("y ~ scale(x) + C(k)", table)
    x = table.x[20:]
    assert data.encoder.names[2] == "C(k)[T.2]"
    assert_allclose(matrix(data)[:, 1], (x - x.mean()) / x.std())


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("argument", ["weights", "trials"])
def test_frequency_weights_match_repeated_rows(table, matrix, seed, argument):
    formula = "y ~ ns(x, 4) + bs(z, 5) + scale(age) + center(k) + standardize(z) + g"
    counts = np.random.default_rng(seed).integers(0, 4, len(table))
    table["y"] *= counts > 0
    weighted = prepare_dataset(formula, table, **{argument: counts})
    repeated = prepare_dataset(formula, table.loc[table.index.repeat(counts)])
    expected = np.repeat(matrix(weighted), counts[counts > 0], axis=0)
    assert_allclose(matrix(repeated), expected, atol=1e-12)


def test_equal_fractional_weights_give_unweighted_knots(table, matrix):
    weighted = prepare_dataset("y ~ ns(x, 4)", table, frequency_weights=np.full(60, 1 / 60))
    assert_allclose(matrix(weighted), matrix(prepare_dataset("y ~ ns(x, 4)", table)), atol=1e-12)


@pytest.mark.parametrize("name", read_hard_cases())
@pytest.mark.filterwarnings("ignore::logitcore.errors.MissingDataWarning")
def test_hard_case_is_encoded_or_raises_data_error(name):
    case = read_hard_cases()[name]
    options = {key: case[key] for key in ("weights", "trials", "offset") if key in case}
    if case["expect"] == "error":
        with pytest.raises(DataError, match=case["mentions"]):
            prepare_dataset(case["formula"], read_hard_case(name), **options)
        return
    data = prepare_dataset(case["formula"], read_hard_case(name), **options)
    assert set(data.encoder.names) >= {*case.get("coef", ()), *case.get("terms", ())}
    assert len(data.response_values) == case.get("nobs", len(read_hard_case(name)))


def test_integer_level_names_depend_only_on_used_rows(table):
    table["k"] = table.k.mask(table.index == 0, 2.5)
    for frame in (table, table.astype({"k": "category"})):
        encoder = prepare_dataset("y ~ C(k)", frame, weights=table.index > 0).encoder
        assert encoder.names[1] == "C(k)[T.2]"


def test_too_many_levels_raise_data_error():
    rows = np.arange(1_000_001)
    with pytest.raises(DataError, match="'x0' has 1,000,001 levels"):
        prepare_dataset(rows[:, None], rows % 2, categorical=[0])
