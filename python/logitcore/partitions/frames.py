"""Operations on the in-memory frames of partitions, which are from pandas or from polars."""

from collections.abc import Sequence
from functools import reduce

import pandas as pd
lazy import polars as pl

from logitcore._utils.array_types import Indices
from logitcore._utils.report import format_values
from logitcore.errors import DataError
from logitcore.partitions.source import Frame


def take_rows(frame: Frame, rows: Indices) -> Frame:
    """Copy `rows`, so that the result does not keep the partition's buffers alive."""
    if isinstance(frame, pd.DataFrame):
        return frame.take(rows)
    subset = frame[rows]
    # A gathered String column references the text buffers of its source.
    texts = [x for x in subset.iter_columns() if isinstance(x.dtype, pl.String)]
    return subset.with_columns(
        x.cast(pl.Categorical(pl.Categories.random())).cast(pl.String) for x in texts
    )


def concat_frames(frames: Sequence[Frame]) -> Frame:
    """Concatenate rows. A categorical column gets the union of its categories."""
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    if not isinstance(frames[0], pd.DataFrame):
        return pl.concat(frames, rechunk=True)
    dtype_lists = [list(frame.dtypes) for frame in frames]
    for label, dtypes in zip(frames[0].columns, zip(*dtype_lists, strict=True), strict=True):
        categorical = [dtype for dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)]
        if all(x.categories.equals(categorical[0].categories) for x in categorical) and len(
            categorical
        ) in (0, len(frames)):
            continue
        union = reduce(lambda x, y: _merge_categories(x, y, label), categorical)
        frames = [_recode_column(frame, label, union) for frame in frames]
    return pd.concat(frames)


def _merge_categories(
    first: pd.CategoricalDtype, second: pd.CategoricalDtype, label: object
) -> pd.CategoricalDtype:
    """Return the categories that the whole column would have, however it is partitioned."""
    left, right = first.categories, second.categories
    if right.isin(left).all():
        union = left
    elif left.isin(right).all():
        union = right
    else:
        union = left.append(right[~right.isin(left)])
        # astype("category") sorts the labels of each partition.
        if not first.ordered and left.is_monotonic_increasing and right.is_monotonic_increasing:
            union = pd.Categorical(union).categories
    is_ordered = bool(first.ordered or second.ordered)
    is_nested = len(union) == max(len(left), len(right))
    if is_ordered and not (
        is_nested and all(union[union.isin(x)].equals(x) for x in (left, right) if len(x))
    ):
        raise DataError(
            f"the ordered categories of {label!r} differ between partitions:"
            f" {format_values(left.tolist())} and {format_values(right.tolist())}. Give the column"
            " one CategoricalDtype"
        )
    return pd.CategoricalDtype(union, is_ordered)


def _recode_column(frame: pd.DataFrame, label: str, dtype: pd.CategoricalDtype) -> pd.DataFrame:
    """A column of another dtype stays as it is, unless all of its values are missing."""
    column, frame = frame[label], frame.copy(deep=False)
    if isinstance(column.dtype, pd.CategoricalDtype):
        frame[label] = column.cat.set_categories(dtype.categories, ordered=dtype.ordered).array
    elif column.isna().all():
        frame[label] = column.astype(dtype).array
    return frame
