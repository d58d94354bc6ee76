"""The interface of a frame library, and the parts of a pass that all libraries share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from logitcore.data.rows import format_rows_with

type Frame = Any  # an in-memory pandas or polars DataFrame
type RowFormatter = Callable[[Hashable, int], str]  # takes a row's label and its partition's index

POLL_SECONDS = 0.05  # A wait without a timeout can miss Ctrl-C and a cancellation.


class PartialResult[T](NamedTuple):
    """The merged value of consecutive partitions."""

    value: T
    row_count: int


@dataclass(frozen=True)
class Reduction[T]:
    """One pass. It is sent to the workers."""

    task: Callable[[Frame, int], T]
    merge: Callable[[T, T], T]
    format_row: RowFormatter

    def read_and_run_task(self, index: int, read_frame: Callable[[], Frame]) -> PartialResult[T]:
        return self.run_task(index, read_frame())

    def run_task(self, index: int, frame: Frame) -> PartialResult[T]:
        with format_rows_with(lambda label: self.format_row(label, index)):
            return PartialResult(self.task(frame, index), len(frame))

    def merge_results(self, first: PartialResult[T], second: PartialResult[T]) -> PartialResult[T]:
        value = self.merge(first.value, second.value)
        return PartialResult(value, first.row_count + second.row_count)


class PartitionSource(ABC):
    """A lazy frame of one library. It has at least one partition, which may be empty."""

    frame: Any
    argument: str  # the parameter name, for error messages

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def partition_count(self) -> int | None:
        """None if only a complete read can tell."""

    @property
    @abstractmethod
    def row_formatter(self) -> RowFormatter:
        """A picklable function that describes a row's location in the user's frame."""

    @abstractmethod
    def select(self, names: Sequence[str]) -> Self: ...

    @abstractmethod
    def run_reduction[T](
        self, reduction: Reduction[T], threads: int, on_progress: Callable[[int], None] | None
    ) -> PartialResult[T]: ...
