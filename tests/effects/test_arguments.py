"""The forms of by=, values= and reference=."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import logitcore as lc


@pytest.fixture(scope="module")
def fit(table):
    return lc.fit("y ~ t * g + x + dose", table)


@pytest.mark.parametrize(
    "select",
    [
        lambda table: table[["g", "n"]],
        lambda table: pl.from_pandas(table[["g", "n"]]),
        lambda table: [table["g"], table["n"]],
        lambda table: ["g", table["n"]],
    ],
)
def test_by_takes_several_vectors(table, fit, select):
    expected = fit.estimate_effect("t", by=["g", "n"], data=table)
    actual = fit.estimate_effect("t", by=select(table))
    assert actual.index.tolist() == expected.index.tolist()
    assert actual.index.names == ["g", "n", "t"]
    assert_allclose(actual, expected)


def test_two_names_are_not_the_labels_of_two_rows(table, fit):
    rows = table.head(2)
    assert fit.estimate_effect("t", by=["g", "n"], data=rows).index.names == ["g", "n", "t"]
    labelled = fit.estimate_effect("t", by=["low", "high"], data=rows)
    assert labelled.index.tolist() == [("high", 1), ("low", 1)]


def test_the_default_reference_is_not_compared_with_itself(fit):
    with pytest.raises(ValueError, match="one value of 'g' needs reference="):
        fit.estimate_effect("g", "a")


def test_reference_alone_does_not_extrapolate_to_the_default_values(fit):
    with pytest.raises(ValueError, match="does not include the default values"):
        fit.estimate_contrast("dose", reference=70)


def test_default_values_are_checked_for_a_random_covariate(table):
    fit = lc.fit("y ~ t + (0 + n | clinic)", table)
    with pytest.raises(ValueError, match="'n' ranges from 1 to 4"):
        fit.estimate_risks("n")


def test_loaded_fit_checks_the_default_values_against_data(table, fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    loaded = lc.load(tmp_path / "fit.json")
    with pytest.raises(ValueError, match="does not include the default values"):
        loaded.estimate_effect("dose", data=table)
    assert len(loaded.estimate_effect("t", data=table[table["t"] == 1])) == 1


def test_an_invalid_reference_is_the_only_value_in_the_error(table, fit):
    binned = lc.fit("y ~ band", table.assign(band=pd.cut(table["z"], [-9, 0, 9])))
    with pytest.raises(lc.DataError, match=r"unseen levels 'low'\. "):
        binned.estimate_contrast("band", reference="low")
    with pytest.raises(lc.DataError, match=r"contains 'low'$"):
        fit.estimate_contrast("x", 2, reference="low")


def test_a_timestamp_labels_the_table_as_written(table):
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(table["n"], "D")
    fit = lc.fit("y ~ C(date)", table.assign(date=dates))
    contrast = fit.estimate_contrast("date", reference=dates.max())
    assert contrast.columns.name == f"odds ratio against {dates.max()}"


def test_values_take_any_array_of_one_value_per_entry(fit):
    expected = fit.estimate_risks("x", [1, 2])
    pd.testing.assert_frame_equal(fit.estimate_risks("x", np.array([[1, 2]])), expected)
    pd.testing.assert_frame_equal(fit.estimate_risks("x", np.array(1)), expected.head(1))
    with pytest.raises(ValueError, match="each value must be a number or a label"):
        fit.estimate_risks("x", [[1], [2]])


def test_wald_test_refuses_two_weights_for_one_coefficient(fit):
    with pytest.raises(ValueError, match=r"two weights for 'g\[T.b\]'"):
        fit.wald_test({"g[T.b]": 1, "C(g)[T.b]": -1})


def test_a_fit_pickles_after_an_effect(fit):
    """The encoder then holds cached plans."""
    expected = fit.estimate_risks("g")
    assert_allclose(pickle.loads(pickle.dumps(fit)).estimate_risks("g"), expected)
