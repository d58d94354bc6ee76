"""The partitions of a polars LazyFrame: consecutive ranges of its rows, all of one length."""

import math
import re
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Self

lazy import polars as pl

from logitcore.parallel.cancellation import DaemonThreadExecutor
from logitcore.parallel.job_scope import find_dask_client
from logitcore.partitions.dask_graph import run_graph
from logitcore.partitions.source import (
    POLL_SECONDS,
    Frame,
    PartialResult,
    PartitionSource,
    Reduction,
    RowFormatter,
)

MAX_PARTITION_ROWS = 2**19
_MAX_PARTITION_VALUES = 2**24
# The lines of a plan that reads a slice directly from the files, and computes on those rows alone.
_SCAN_LINE = re.compile(r"(Parquet|Ipc) SCAN ")
_ROW_WISE_LINE = re.compile(r"SLICE: Positive|PROJECT |ESTIMATED |simple π|WITH_COLUMNS|SELECT |\[")


@dataclass(frozen=True, eq=False)
class PolarsSource(PartitionSource):
    frame: Any
    argument: str

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.frame.collect_schema().names())

    @cached_property
    def partition_count(self) -> int | None:
        if not self._has_random_access():
            return None
        row_count: int = self.frame.select(pl.len()).collect().item()
        return max(1, math.ceil(row_count / self._partition_rows))

    @property
    def row_formatter(self) -> RowFormatter:
        return partial(_format_row, self._partition_rows)

    def select(self, names: Sequence[str]) -> Self:
        # A string in select() could be a wildcard or a regular expression.
        return replace(self, frame=self.frame.select(pl.nth([*map(self.names.index, names)])))

    def run_reduction[T](
        self, reduction: Reduction[T], threads: int, on_progress: Callable[[int], None] | None
    ) -> PartialResult[T]:
        if self.partition_count is None:
            with closing(self._stream_readers()) as stream:  # A traceback would keep it running.
                return _run_on_threads(reduction, stream, threads, on_progress)
        size = self._partition_rows
        readers = [self.frame.slice(k * size, size).collect for k in range(self.partition_count)]
        run = _run_on_threads if find_dask_client() is None else run_graph
        return run(reduction, readers, threads, on_progress)

    @cached_property
    def _partition_rows(self) -> int:
        return min(MAX_PARTITION_ROWS, max(1, _MAX_PARTITION_VALUES // max(1, len(self.names))))

    def _has_random_access(self) -> bool:
        """Whether slices are disjoint and cheap.

        After a join, a grouping or `unique`, the order of the rows is not repeatable, so slices
        would overlap. A slice of a CSV file or of a filter reads all rows before it.
        """
        lines = [line.strip() for line in self.frame.slice(1, 1).explain().splitlines()]
        others = [line for line in lines if line and not _ROW_WISE_LINE.match(line)]
        is_pushed_down = any(line.startswith("SLICE: Positive") for line in lines)
        return is_pushed_down and len(others) == 1 and bool(_SCAN_LINE.match(others[0]))

    def _stream_readers(self) -> Generator[Callable[[], Frame]]:
        """Execute the query once. Its batches arrive in order."""
        row_count = 0
        for batch in self.frame.collect_batches(chunk_size=self._partition_rows):
            row_count += batch.height
            yield batch.rechunk
        if not row_count:
            yield self.frame.clear().collect


def _format_row(partition_rows: int, label: Hashable, partition_index: int) -> str:
    assert isinstance(label, int)
    return str(partition_index * partition_rows + label)


def _run_on_threads[T](
    reduction: Reduction[T],
    readers: Iterable[Callable[[], Frame]],
    threads: int,
    on_progress: Callable[[int], None] | None,
) -> PartialResult[T]:
    """Run `threads` tasks at a time, without Dask, and merge by the same tree as `run_graph`."""
    pending: deque[Future[PartialResult[T]]] = deque()
    subtrees: list[PartialResult[T]] = []  # one per set bit of `completed_count`
    completed_count = 0

    def merge_next_result() -> None:
        nonlocal completed_count
        while not wait([pending[0]], POLL_SECONDS).done:
            pass
        subtrees.append(pending.popleft().result())
        completed_count += 1
        while len(subtrees) > completed_count.bit_count():
            subtrees[-2:] = [reduction.merge_results(*subtrees[-2:])]
        if on_progress is not None:
            on_progress(completed_count)

    for index, reader in enumerate(readers):
        pending.append(DaemonThreadExecutor().submit(reduction.read_and_run_task, index, reader))
        if len(pending) >= threads:
            merge_next_result()
    while pending:
        merge_next_result()
    return reduce(lambda right, left: reduction.merge_results(left, right), reversed(subtrees))
