"""The fast path for untransformed columns matches the encoder in predictions and errors."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import logitcore as lc

WELLS = lc.datasets.wells()
X = WELLS[["arsenic", "distance"]]
FIT = lc.fit(X, WELLS["switch"])
CONVERTERS = {
    "array": pd.DataFrame.to_numpy,
    "pandas": lambda frame: frame.iloc[:, ::-1].assign(unused="text"),
    "polars": lambda frame: pl.from_pandas(frame.iloc[:, ::-1]),
}


def make_rows(value):
    return X[:3].assign(distance=[10.0, value, 30.0])


@pytest.mark.parametrize("kind", CONVERTERS)
@pytest.mark.parametrize("value", [20.0, np.nan])
def test_predictions_match_linear_predictor(kind, value):
    new = make_rows(value)
    expected = expit(FIT.coef["Intercept"] + new @ FIT.coef[list(X)])
    assert_allclose(FIT.predict(CONVERTERS[kind](new)), expected)


@pytest.mark.parametrize("kind", CONVERTERS)
def test_infinity_raises_data_error(kind):
    with pytest.raises(lc.DataError, match="'distance' is infinite in row 1"):
        FIT.predict(CONVERTERS[kind](make_rows(np.inf)))


def test_infinity_in_aliased_column_raises_data_error():
    with pytest.warns(lc.AliasWarning):
        fit = lc.fit(X.assign(copy=X["distance"]), WELLS["switch"])
    with pytest.raises(lc.DataError, match="'copy' is infinite"):
        fit.predict(X.assign(copy=np.inf))
