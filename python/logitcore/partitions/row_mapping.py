"""Lazy application of a row-wise function to a Dask DataFrame or a polars LazyFrame."""

import uuid
from collections.abc import Callable, Collection, Hashable
from functools import partial
from typing import Any

import pandas as pd
lazy import polars as pl
lazy from dask.dataframe.dispatch import make_meta
lazy from dask.delayed import delayed

from logitcore.data.lazy_frames import is_dask_frame
from logitcore.data.rows import format_rows_with

type LabelledRows = pd.Series[Any] | pd.DataFrame
# It takes an in-memory frame, and whether other partitions are processed at the same time. Its
# result holds floats, or labels in a categorical dtype.
type RowFunction = Callable[[Any, bool], LabelledRows]

_ROW_INDEX_NAME = "__logitcore_row_index"


def map_rows(frame: Any, names: Collection[str], function: RowFunction) -> Any:
    """Return a lazy table with `function`'s row for each row of the columns `names`.

    `function` runs now on zero rows, which raises the errors that do not depend on the values.
    """
    return (_map_dask_frame if is_dask_frame(frame) else _map_lazy_frame)(frame, names, function)


def _map_dask_frame(frame: Any, names: Collection[str], function: RowFunction) -> Any:
    meta = _apply_to_pandas(make_meta(frame), function)  # type: ignore[no-untyped-call]
    used = frame[[label for label in frame.columns if str(label) in names]]
    # As a task of its own, the function is serialised once instead of once per partition.
    shared = delayed(function, name=f"logitcore-{uuid.uuid4().hex}", traverse=False)
    return used.map_partitions(_apply_to_pandas, shared, meta=meta, enforce_metadata=False)


def _apply_to_pandas(partition: pd.DataFrame, function: RowFunction) -> LabelledRows:
    rows = function(partition, True)
    if isinstance(dtype := pd.DataFrame(rows).dtypes.iloc[0], pd.CategoricalDtype):
        # A nullable dtype is the same in each partition, whether or not it has a missing value.
        return rows.astype(dtype.categories.to_series().convert_dtypes().dtype)
    return rows


def _map_lazy_frame(frame: Any, names: Collection[str], function: RowFunction) -> Any:
    schema = frame.collect_schema()
    apply = partial(_apply_to_polars, function)
    output_schema = apply(pl.DataFrame(schema=schema).with_row_index(_ROW_INDEX_NAME)).schema
    # A string in select() could be a wildcard or a regular expression.
    indices = [k for k, name in enumerate(schema) if name in names] or [0]
    used = frame.select(pl.nth(indices)).with_row_index(_ROW_INDEX_NAME)
    return used.map_batches(
        apply,
        schema=output_schema,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=True,
        streamable=True,
    )


def _apply_to_polars(function: RowFunction, batch: Any) -> Any:
    """Errors give a row's index in the LazyFrame, from the first column of `batch`."""
    with format_rows_with(lambda row: str(batch.item(row, 0))):
        table = pd.DataFrame(function(batch.drop(_ROW_INDEX_NAME), False))
    return pl.DataFrame(
        [_convert_to_polars(column).alias(_format_label(label)) for label, column in table.items()]
    )


def _convert_to_polars(column: pd.Series[Any]) -> Any:
    """Unlike `pl.from_pandas`, it needs no PyArrow for labels."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return pl.Series(column.to_numpy(), nan_to_null=True)
    labels = pl.Series([*column.dtype.categories.tolist(), None])  # The code -1 selects None.
    return labels.gather(column.cat.codes.to_numpy())


def _format_label(label: Hashable) -> str:
    return "_".join(map(str, label)) if isinstance(label, tuple) else str(label)
