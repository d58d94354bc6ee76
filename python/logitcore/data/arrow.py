"""Reading PyArrow data through pandas' Arrow dtypes. This module does not import pyarrow."""

import sys
from typing import Any

import pandas as pd


def as_pandas(value: Any) -> Any:
    """Wrap a PyArrow table or array in pandas without a copy. Other values are unchanged."""
    if (pyarrow := sys.modules.get("pyarrow")) is None:
        return value
    if isinstance(value, pyarrow.ChunkedArray | pyarrow.Array):
        return pd.arrays.ArrowExtensionArray(value)
    if not isinstance(value, pyarrow.Table | pyarrow.RecordBatch):
        return value
    frame = value.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False)
    if not isinstance(frame.index, pd.RangeIndex):
        # An index that pandas stored needs its original dtype, to equal the index of a Series.
        index_columns = value.schema.pandas_metadata["index_columns"]
        stored = [name for name in value.column_names if name in index_columns]
        frame.index = value.select(stored).to_pandas(use_threads=False).index
    return frame
