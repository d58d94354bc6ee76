"""The partitions of a Dask DataFrame."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import pandas as pd
lazy import cloudpickle
lazy import dask.config
lazy from dask.dataframe.dispatch import make_meta
lazy from dask.task_spec import Task, TaskRef

from logitcore.errors import DataError
from logitcore.partitions.dask_graph import Graph, Key, run_graph
from logitcore.partitions.source import PartialResult, PartitionSource, Reduction, RowFormatter


@dataclass(frozen=True, eq=False)
class DaskSource(PartitionSource):
    frame: Any
    argument: str
    vectors: Mapping[str, Any] = field(default_factory=dict)  # Dask Series, as further columns

    def __reduce__(self) -> tuple[Any, ...]:
        """A query may hold lambdas, which `pickle` rejects."""
        return _load_source, (cloudpickle.dumps((self.frame, self.argument, self.vectors)),)

    @property
    def names(self) -> tuple[str, ...]:
        return (*map(str, self.frame.columns), *self.vectors)

    @property
    def partition_count(self) -> int:
        return len(self._graph[1])

    @property
    def row_formatter(self) -> RowFormatter:
        return _format_row

    def select(self, names: Sequence[str]) -> Self:
        label_by_name = {str(label): label for label in self.frame.columns}
        labels = [label_by_name[name] for name in names if name not in self.vectors]
        vectors = {name: self.vectors[name] for name in names if name in self.vectors}
        return replace(self, frame=self.frame[labels], vectors=vectors)

    def run_reduction[T](
        self, reduction: Reduction[T], threads: int, on_progress: Callable[[int], None] | None
    ) -> PartialResult[T]:
        graph, keys = self._graph
        if all(isinstance(graph[key], Task) and not graph[key].dependencies for key in keys):
            return run_graph(reduction, [graph[key] for key in keys], threads, on_progress)
        return run_graph(reduction, list(map(TaskRef, keys)), threads, on_progress, graph)

    @cached_property
    def _graph(self) -> tuple[Graph, list[Key]]:
        """The optimised graph, and the key of each partition."""
        # Tuning would merge partitions, whose indices would then differ from the user's.
        with dask.config.set({"optimization.tune.active": False}):
            frame = self._join_vectors().optimize()
            return dict(frame.__dask_graph__()), frame.__dask_keys__()

    def _join_vectors(self) -> Any:
        """Return one collection, since two runs of a shuffle order their rows differently."""
        if not self.vectors:
            return self.frame
        for name, vector in self.vectors.items():
            if vector.npartitions != self.frame.npartitions:
                raise DataError(
                    f"{name} has {vector.npartitions} partitions, but {self.argument} has"
                    f" {self.frame.npartitions}. {_format_hint(self.argument)}"
                )
        append = partial(_append_vectors, tuple(self.vectors), self.argument)
        meta = append(*map(make_meta, (self.frame, *self.vectors.values())))
        return self.frame.map_partitions(
            append, *self.vectors.values(), meta=meta, enforce_metadata=False
        )


def _load_source(data: bytes) -> DaskSource:
    return DaskSource(*cloudpickle.loads(data))


def _append_vectors(
    names: Sequence[str], argument: str, frame: pd.DataFrame, *vectors: pd.Series[Any]
) -> pd.DataFrame:
    for name, vector in zip(names, vectors, strict=True):
        if not vector.index.equals(frame.index):
            raise DataError(
                f"the index of {name} differs from that of {argument}, so rows may be mismatched."
                f" {_format_hint(argument)}"
            )
        frame = frame.assign(**{name: vector.array})
    return frame


def _format_hint(argument: str) -> str:
    return f"Make it a column of {argument}, and pass its name"


def _format_row(label: Hashable, partition_index: int) -> str:
    return f"{label!r} of partition {partition_index}"
