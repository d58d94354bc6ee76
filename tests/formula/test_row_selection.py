"""Formulas that handle missing values, against the same columns computed in pandas."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import logitcore as lc
from logitcore.formula import prepare_dataset


@pytest.fixture
def incomplete(table):
    """x, g, k and flag are missing in every fourth row, and z in other rows."""
    table["y"] = (table.index % 3 == 0).astype(int)
    for name in ("x", "g", "k", "flag"):
        table[name] = table[name].mask(table.index % 4 == 0)
    return table.assign(z=table.z.mask(table.index % 4 == 1))


def center(x):
    return x - x.mean()


TERMS = {
    "I(x.fillna(0))": lambda d: d.x.fillna(0),
    "I(x.isna())": lambda d: d.x.isna(),
    "I(x != x)": lambda d: d.x.isna(),
    "I(x.fillna(x.median()))": lambda d: d.x.fillna(d.x.median()),
    "I(x.fillna(z))": lambda d: d.x.fillna(d.z),
    "I(x.where(x.notna(), 2 * z))": lambda d: d.x.fillna(2 * d.z),
    "I(x.replace(np.nan, 3))": lambda d: d.x.fillna(3),
    "I(x.notna() & (x < 0))": lambda d: d.x < 0,
    "np.where(np.isnan(x), np.nanmean(x), x)": lambda d: d.x.fillna(d.x.mean()),
    "np.nan_to_num(center(x))": lambda d: center(d.x).fillna(0),
    "I(center(x).fillna(0))": lambda d: center(d.x).fillna(0),
    "center(x.fillna(1))": lambda d: center(d.x.fillna(1)),
    "I(np.log(z).fillna(0))": lambda d: np.log(d.z).fillna(0),
    "I(~flag.fillna(False))": lambda d: d.flag.ne(True),
    "I(g.fillna(g.mode()[0]) == 'a')": lambda d: d.g.fillna(d.g.mode()[0]) == "a",
    "C(g.fillna('NA'))": lambda d: d.g.fillna("D"),
    "C(k.fillna(0))": lambda d: d.k.fillna(0).astype("category"),
    "C(k.fillna('none'))": lambda d: d.k.fillna(9).astype("category"),
}


@pytest.mark.parametrize("term", TERMS)
def test_handled_rows_are_fitted_predicted_and_saved(term, incomplete, tmp_path):
    reference = lc.fit("y ~ v", incomplete.assign(v=TERMS[term](incomplete)))
    expected = reference.predict()
    for data in (incomplete, incomplete.convert_dtypes(), pl.from_pandas(incomplete)):
        fit = lc.fit(f"y ~ {term}", data)
        assert_allclose(fit.coef, reference.coef, atol=1e-9)
        fit.save(tmp_path / "fit.lc")
        loaded = lc.load(tmp_path / "fit.lc")
        assert_allclose(loaded.predict(data), expected)
    for row in (0, 1, 2):
        assert loaded.predict(data.row(row, named=True)).item() == pytest.approx(expected[row])


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ I(x > 0)",
        "y ~ I(x.isna()) + x",
        "y ~ I(z.fillna(0) + (x > 0))",
        "y ~ I(x.fillna(k) > 1)",
        "y ~ I(x * x.notna())",
        "y ~ I(x.fillna(k))",
        "y ~ ns(x.fillna(k), 2) + bs(x.fillna(k), 3) + poly(x.fillna(k), 2) + cr(x.fillna(k), 3)",
    ],
)
def test_row_is_dropped_where_a_missing_value_is_not_handled(formula, incomplete, matrix):
    with pytest.warns(lc.MissingDataWarning, match="Dropped 15 of 60"):
        data = prepare_dataset(formula, incomplete)
    assert_allclose(matrix(data), matrix(prepare_dataset(formula, incomplete.dropna(subset="x"))))
    is_nan = np.isnan(matrix(data.encoder.encode(incomplete))).any(axis=1)
    assert_array_equal(is_nan, incomplete.x.isna())


def test_handled_column_is_still_required_as_an_argument(incomplete):
    with pytest.warns(lc.MissingDataWarning, match="Dropped 15 of 60"):
        prepare_dataset("y ~ I(x.fillna(0))", incomplete, offset="x")


def test_outcome_may_handle_missing_values(incomplete):
    assert_array_equal(
        prepare_dataset("I(x.isna()) ~ age", incomplete).response_values, incomplete.x.isna()
    )


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("np.where(np.isnan(x), np.median(x), x)", "np.nanmedian"),
        ("I(x.fillna(age.shift(1, fill_value=0)))", "depends on other rows"),
        ("I(x.ffill().fillna(0))", "depends on other rows"),
        ("I(infinite.fillna(0))", "'infinite' is infinite"),
    ],
)
def test_invalid_fill_raises_data_error(term, message, incomplete):
    with pytest.raises(lc.DataError, match=message):
        prepare_dataset(f"y ~ {term}", incomplete.assign(infinite=np.inf * incomplete.x))


def test_margins_keep_the_filled_rows(incomplete):
    fit = lc.fit("y ~ I(x.fillna(0)) + I(x.isna()) + I(flag.fillna(0) * age)", incomplete)
    risk, margins = fit.predict(), fit.margins()["effect"]
    slopes = risk * (1 - risk) * fit.coef.iloc[1] * incomplete.x.notna()
    assert margins["x"] == pytest.approx(slopes.mean())
    before, after = (fit.predict(incomplete.assign(flag=value)).mean() for value in (0, 1))
    assert margins["flag"] == pytest.approx(after - before)


def test_cross_validation_keeps_the_filled_rows(incomplete):
    filled = incomplete.assign(v=incomplete.x.fillna(0), w=incomplete.g.fillna("none"))
    actual, expected = (
        lc.cross_validate(formula, filled, ["ml"], folds=np.arange(60) % 3).predictions
        for formula in ("y ~ I(x.fillna(0)) + C(g.fillna('none'))", "y ~ v + w")
    )
    pd.testing.assert_frame_equal(actual, expected)
