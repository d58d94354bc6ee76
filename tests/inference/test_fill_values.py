"""An extreme outlier gives the limiting fit or a DataError, never separation or aliasing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc

FAMILIES = {
    "logit": {},
    "cloglog": {"link": "cloglog"},
    "multinomial": {"family": "multinomial"},
    "cumulative": {"family": "cumulative"},
    "adjacent": {"family": "adjacent", "parallel": False},
}
parametrize_families = pytest.mark.parametrize("options", FAMILIES.values(), ids=FAMILIES)


def make_table(options, value, level):
    """Row 0 has `value` in column `a`, and the outcome `level`, capped at the highest one."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    latent = 0.8 * table["a"] - 0.5 * table["b"] + rng.logistic(size=200)
    table["y"] = np.digitize(latent, [-0.7, 0.7] if "family" in options else [0])
    table.loc[0, ["a", "y"]] = value, min(level, table["y"].max())
    return table


def assert_same_fit(fit, expected, tolerance):
    assert (fit.converged, fit.separated) == (True, expected.separated)
    columns = ["coef", "se"]
    assert_allclose(fit.summary()[columns], expected.summary()[columns], atol=tolerance)


@parametrize_families
@pytest.mark.parametrize("value", [1e15, 1e20, 9.97e36, -1e300])
def test_value_beyond_double_precision_raises_data_error(options, value):
    table = make_table(options, value, level=2)
    for method in (lc.fit, lc.stepwise, lc.laplace):
        with pytest.raises(lc.DataError, match="'a' has an outlier"):
            method("y ~ a + b", table, **options)


@parametrize_families
@pytest.mark.parametrize("terms", ["a + b", "a * b"])
@pytest.mark.parametrize("value", [1e7, 1e11])
def test_correctly_classified_outlier_does_not_change_estimates(options, terms, value):
    table = make_table(options, value, level=2)
    table.loc[0, "b"] = 0.1
    fit, expected = (lc.fit(f"y ~ {terms}", rows, **options) for rows in (table, table[1:]))
    assert_same_fit(fit, expected, 1e-6)


@parametrize_families
@pytest.mark.parametrize("level", [0, 1])
def test_estimates_converge_as_misclassified_outlier_grows(options, level):
    fit, expected = (
        lc.fit("y ~ a + b", make_table(options, value, level), **options) for value in (1e11, 1e5)
    )
    assert_same_fit(fit, expected, 5e-3)
    assert lc.stepwise("y ~ a + b", make_table(options, 1e11, level), **options).converged


@pytest.mark.parametrize("value", [1e6, 1e12])
@pytest.mark.parametrize("level", [0, 1])
def test_aliasing_and_separation_are_detected_with_outlier(value, level):
    table = make_table({}, value, level)
    with pytest.warns(lc.AliasWarning):
        fit = lc.fit("y ~ a + b + total", table.assign(total=table["a"] + 2 * table["b"]))
    assert fit.aliased == ["total"]
    assert fit.deviance == pytest.approx(lc.fit("y ~ a + b", table).deviance)
    table["rare"] = table.index.isin(table.index[table["y"] == 1][-3:])
    with pytest.warns(lc.SeparationWarning):
        fit = lc.fit("y ~ a + b + rare", table)
    assert np.isfinite(fit.coef).tolist() == [True, True, True, False]


def test_missing_value_code_with_indicator_does_not_change_estimates():
    table = make_table({}, 0, level=0)
    table["is_missing"] = 1.0 * (table.index < 20)
    fit, expected = (
        lc.fit("y ~ a + b + is_missing", table.assign(a=table["a"].mask(table.index < 20, code)))
        for code in (1e10, 0)
    )
    assert_allclose(fit.coef[:3], expected.coef[:3], rtol=1e-4)


def test_nonconvergence_from_outlier_raises_data_error_with_column_name():
    options = FAMILIES["multinomial"]
    table = make_table(options, 5e12, level=1)
    table.loc[0, "b"] = 1e12
    with pytest.raises(lc.DataError, match="'a' has an extreme outlier"):
        lc.fit("y ~ a + b", table, **options)


@pytest.mark.parametrize("fill_count", [10, 80, 150])
def test_fill_value_in_many_events_raises_data_error(fill_count):
    table = make_table({}, 0, level=0)
    table.loc[:fill_count, ["a", "y"]] = 1e20, 1
    with pytest.raises(lc.DataError, match="'a' has an outlier"):
        lc.fit("y ~ a + b", table)
