"""A table that is read one partition at a time, and that no process keeps."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from logitcore._utils.progress import progress_bar
from logitcore._utils.threads import get_default_thread_count
from logitcore.data.lazy_frames import is_dask_frame, is_partitioned
from logitcore.data.table import Table, describe_columns
from logitcore.errors import DataError
from logitcore.partitions.dask_source import DaskSource
from logitcore.partitions.polars_source import PolarsSource
from logitcore.partitions.source import Frame, PartitionSource, Reduction


@dataclass(eq=False)
class PartitionedTable:
    """A Dask DataFrame or a polars LazyFrame.

    A LazyFrame may give its rows in another order in each pass, as after a join.
    """

    source: PartitionSource
    threads: int = 0  # the number of concurrent tasks without a client; 0 for the default
    progress: bool | None = None
    # If set, it holds every row that matters to a task, and a pass reads nothing.
    cached_frame: Frame | None = None
    _row_count: int | None = field(default=None, init=False)  # from the first pass

    @classmethod
    def from_frame(cls, frame: object, argument: str, threads: int = 0) -> Self:
        assert is_partitioned(frame)
        return cls((DaskSource if is_dask_frame(frame) else PolarsSource)(frame, argument), threads)

    @property
    def names(self) -> tuple[str, ...]:
        return self.source.names

    @property
    def argument(self) -> str:
        return self.source.argument

    @property
    def header(self) -> Table:
        """A table of the column names, without their values."""
        return describe_columns(self.names, self.argument)

    def select(self, names: Iterable[str]) -> Self:
        """Return the table that reads only `names`. Raise DataError for an unknown name."""
        indices = sorted(set(map(self.header.get_column_index, names)))
        return replace(self, source=self.source.select([self.names[k] for k in indices]))

    def append_vectors(self, vectors: Mapping[str, Any]) -> Self:
        """Add Dask Series to a Dask DataFrame, as columns. Each pass checks their alignment."""
        assert isinstance(self.source, DaskSource)
        return replace(
            self, source=replace(self.source, vectors={**self.source.vectors, **vectors})
        )

    def reduce[T](
        self, task: Callable[[Frame, int], T], merge: Callable[[T, T], T], description: str
    ) -> T:
        """Run `task(frame, index)` on each partition, and merge the values in partition order.

        A frame may be empty. Dask may repeat a call, so `merge` must not modify its arguments.
        """
        if self.cached_frame is not None:
            return task(self.cached_frame, 0)
        source = self.source
        with progress_bar(self.progress, source.partition_count, description) as update_progress:
            value, row_count = source.run_reduction(
                Reduction(task, merge, source.row_formatter),
                self.threads or get_default_thread_count(),
                update_progress,
            )
        if self._row_count not in (None, row_count):
            raise DataError(
                f"{self.argument} had {self._row_count:,} rows in one pass, and {row_count:,} in"
                " another. Each pass reads it again, so its files and its query must not change"
            )
        self._row_count = row_count
        return value
