"""Reading polars frames and series without pyarrow. Type checks do not import polars.

The module uses polars' own API, because narwhals adds 8 microseconds per column and is over ten
times as slow on a Categorical.
"""

from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
lazy import polars as pl

from logitcore.data.factorization import factorize
from logitcore.data.lazy_frames import is_instance
from logitcore.data.precision import has_large_values
from logitcore.data.values import CategoricalColumn, Values, normalize_levels, read_values
from logitcore.errors import DataError


def is_frame(value: object) -> TypeGuard[pl.DataFrame]:
    return is_instance(value, "polars", "DataFrame")


def is_series(value: object) -> TypeGuard[pl.Series]:
    return is_instance(value, "polars", "Series")


def read_series(series: pl.Series, name: str) -> Values:
    dtype = series.dtype
    if dtype.is_nested():
        raise DataError(f"{name!r} must contain one number or label per row, not {dtype}")
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return _read_categorical(series)
    return read_values(_convert_to_array(series), name)


def as_pandas(value: object) -> Any:
    """Convert a polars frame or series to a pandas frame or array. Other values are unchanged."""
    if is_frame(value):
        return pd.DataFrame({series.name: as_pandas(series) for series in value.iter_columns()})
    if is_series(value):
        return value.to_list() if value.dtype.is_nested() else _convert_to_array(value)
    return value


def _convert_to_array(series: pl.Series) -> Any:
    """Convert to a NumPy or pandas array. Numbers without nulls are not copied."""
    dtype = series.dtype
    if isinstance(dtype, pl.Categorical | pl.Enum):
        labels = _read_categorical(series)
        return pd.Categorical.from_codes(labels.codes, pd.Index(labels.levels), labels.is_ordered)
    if isinstance(dtype, pl.Boolean) and series.has_nulls():
        numbers = series.cast(pl.UInt8).to_numpy()
        return pd.arrays.BooleanArray(numbers == 1, np.isnan(numbers))
    is_wide = isinstance(dtype, pl.Decimal | pl.Int128 | pl.UInt128)
    if is_wide or (dtype.is_integer() and series.has_nulls()):
        floats = series.cast(pl.Float64).to_numpy()
        return np.array(series.to_list(), dtype=object) if has_large_values(floats) else floats
    return series.to_numpy()


def _read_categorical(series: pl.Series) -> CategoricalColumn:
    """Read labels in polars' sort order: declared for an Enum, and otherwise lexicographic."""
    is_text = isinstance(series.dtype, pl.String)
    if is_text:  # Use new categories, because polars shares the default ones among all columns.
        series = series.cast(pl.Categorical(pl.Categories.random()))
    dtype: Any = series.dtype
    codes, unique_codes = factorize(series.to_physical().to_numpy())
    categories = dtype.categories
    labels = CategoricalColumn(codes, tuple(categories[int(code)] for code in unique_codes))
    if isinstance(dtype, pl.Enum):
        labels = replace(labels.recode(tuple(categories)), is_declared=True, is_ordered=True)
    return replace(normalize_levels(labels), is_declared=not is_text)
