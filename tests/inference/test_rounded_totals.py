"""A total is aliased with its parts although float32 or a text file rounded them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc

ROW_COUNT = 1000


def format_values(table, specification):
    return table.map(lambda value: float(format(value, specification)))


def add_total(parts):
    return parts.assign(total=sum(parts[name] for name in parts))


STORAGE = {
    "float32": lambda parts: add_total(parts.astype("float32")),
    "float64 from float32": lambda parts: add_total(parts.astype("float32")).astype(float),
    "large float32": lambda parts: add_total((parts * 1e8).astype("float32")),
    "text from float32": lambda parts: format_values(add_total(parts.astype("float32")), ".8g"),
    "6 decimals": lambda parts: add_total(parts).round(6),
    "6 digits": lambda parts: format_values(add_total(parts), ".6g"),
    "12 digits": lambda parts: format_values(add_total(parts), ".12g"),
}


@pytest.mark.parametrize("store", STORAGE.values(), ids=STORAGE)
@pytest.mark.parametrize("part_count", [2, 12])
@pytest.mark.parametrize("distribution", ["normal", "lognormal"])
def test_rounded_total_is_aliased(store, part_count, distribution):
    rng = np.random.default_rng(part_count)
    values = getattr(rng, distribution)(size=(ROW_COUNT, part_count))
    y = values[:, 0] - 1 + rng.logistic(size=ROW_COUNT) > 0
    table = store(pd.DataFrame(50 + 10 * values).add_prefix("x"))
    with pytest.warns(lc.AliasWarning):
        fit = lc.fit(table, y)
    assert fit.aliased == ["total"]
    expected = lc.fit(table.drop(columns="total"), y)
    assert_allclose(fit.predict(table), expected.predict(), atol=1e-3)


def test_float32_total_is_aliased_in_multinomial_model():
    rng = np.random.default_rng(0)
    table = add_total(pd.DataFrame(rng.normal(50, 10, (300, 2)), dtype="float32").add_prefix("x"))
    with pytest.warns(lc.AliasWarning):
        assert lc.fit(table, rng.integers(0, 3, 300), family="multinomial").rank == 6


def test_differences_above_rounding_error_are_not_aliased():
    rng = np.random.default_rng(0)
    y, increments = rng.integers(0, 2, (2, ROW_COUNT))
    integers = rng.integers(2**22, 2**24, ROW_COUNT)
    amounts = rng.uniform(0, 1e4, ROW_COUNT).round(2)
    fees = np.zeros(ROW_COUNT)
    fees[[y.argmin(), y.argmax()]] = 0.1
    years = rng.uniform(2000, 2020, ROW_COUNT).astype("float32").astype(float)
    for columns in (
        [integers, integers + increments],
        [amounts, (amounts + fees).round(2)],
        [years, years**2],
        [1e6 + rng.integers(0, 3, ROW_COUNT) / 16, amounts],
    ):
        fit = lc.fit(np.column_stack(columns), y)
        assert (fit.aliased, fit.converged) == ([], True)


@pytest.mark.filterwarnings("ignore::logitcore.AliasWarning")
def test_float32_columns_with_decaying_spectrum_converge():
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(40, 40)))[0]
    X = rng.normal(size=(ROW_COUNT, 40)) * np.geomspace(1, 1e-8, 40) @ rotation
    assert lc.fit(X.astype("float32"), rng.integers(0, 2, ROW_COUNT)).converged
