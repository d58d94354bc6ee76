"""Predictions for factor levels that the training data lack."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support import TEST_DIRECTORY


@pytest.fixture
def new(table):
    return table[:4].assign(g=["a", "new", "c", "other"])


@pytest.mark.parametrize(
    "terms", ["g + x", "g * x", "0 + g + x", "C(g, contr.sum) + h", "C(g.fillna('b')) + x"]
)
@pytest.mark.parametrize("fit_model", [lc.fit, lc.laplace])
def test_average_is_weighted_mean_of_link_over_training_levels(table, new, terms, fit_model):
    result = fit_model(f"y ~ {terms}", table, weights="k")
    fractions = table.groupby("g")["k"].sum() / table["k"].sum()
    mean = sum(x * result.predict(new.assign(g=level), "link") for level, x in fractions.items())
    expected = result.predict(new[::2], "link").reindex(new.index).fillna(mean)
    assert_allclose(result.predict(new, "link", unseen="average"), expected, atol=1e-10)


@pytest.mark.parametrize("terms", ["g + x", "0 + g + x", "C(g, contr.sum) + h"])
@pytest.mark.parametrize("labels", [("0", "z"), ("z", "z")], ids=["reference", "last"])
def test_average_omits_separated_levels(table, new, terms, labels):
    rare = table[:2].assign(g=labels, y=[1, int(labels[0] == labels[1])])
    with pytest.warns(lc.SeparationWarning):
        fit = lc.fit(f"y ~ {terms}", pd.concat([table, rare], ignore_index=True))
    expected = lc.fit(f"y ~ {terms}", table).predict(new, interval=0.9, unseen="average")
    for result in fit, fit.copy_without_training_data():
        assert_allclose(result.predict(new, interval=0.9, unseen="average"), expected, rtol=1e-6)


@pytest.mark.parametrize("terms", ["g + x", "g:x + np.log(z)", "I(x * (g == 'a'))"])
@pytest.mark.parametrize("fit_model", [lc.fit, lc.laplace])
def test_nan_marks_only_rows_with_unseen_levels(table, new, terms, fit_model):
    result = fit_model(f"y ~ {terms}", table)
    expected = result.predict(new[::2], interval=0.9).reindex(new.index)
    pd.testing.assert_frame_equal(result.predict(new, interval=0.9, unseen="nan"), expected)


@pytest.mark.parametrize("family", ["multinomial", "cumulative"])
def test_loaded_polytomous_fit_keeps_average(table, new, family, tmp_path):
    fit = lc.fit("k ~ g + x", table, family=family)
    fit.save(tmp_path / "fit.lc")
    actual = lc.load(tmp_path / "fit.lc").predict(new, unseen="average")
    assert_allclose(actual.sum(axis=1), 1)
    assert_allclose(actual, fit.predict(new, unseen="average"))


def test_missing_value_is_not_averaged(table, new):
    predictions = lc.fit("y ~ g", table).predict(
        new.assign(g=["a", "new", None, "b"]), unseen="average"
    )
    assert np.isnan(predictions).tolist() == [False, False, True, False]


def test_unsupported_average_raises_with_reason(table, new):
    fit = lc.fit("y ~ I(x * (g == 'a'))", table)
    with pytest.raises(lc.DataError, match="not a factor"):
        fit.predict(new, unseen="average")
    with pytest.raises(ValueError, match="unseen must be one of"):
        fit.predict(new, unseen="mean")
    released = lc.load(TEST_DIRECTORY / "saved" / "1" / "multinomial.lc")
    with pytest.raises(lc.DataError, match="no level frequencies"):
        released.predict(pd.DataFrame({"arsenic": [1.0], "group": ["new"]}), unseen="average")


@pytest.mark.parametrize(
    "term", ["np.log(x + 9 * (g != 'a'))", "C(np.log(x + 9 * (g != 'a')) > 1)"]
)
def test_expression_is_not_evaluated_at_an_unseen_level(table, term):
    fit = lc.fit(f"y ~ {term}", table.assign(x=table.z))
    predicted = fit.predict({"g": ["new", "b"], "x": [-1, -1]}, unseen="nan")
    assert predicted.isna().tolist() == [True, False]
