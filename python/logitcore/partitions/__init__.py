"""Passes over a table that is read in partitions: a Dask DataFrame or a polars LazyFrame."""

from logitcore.data.lazy_frames import is_partitioned
from logitcore.partitions.frames import concat_frames, take_rows
from logitcore.partitions.source import Frame
from logitcore.partitions.table import PartitionedTable

__all__ = ["Frame", "PartitionedTable", "concat_frames", "is_partitioned", "take_rows"]
