"""Execution of a reduction as a Dask graph, on the current client or on the local scheduler."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import batched
from queue import Empty, SimpleQueue
from typing import Any

lazy from dask.base import get_scheduler
lazy from dask.task_spec import Task, TaskRef
lazy from dask.threaded import get as get_threaded

from logitcore.parallel.job_scope import find_dask_client
from logitcore.partitions.source import POLL_SECONDS, Frame, PartialResult, Reduction

type Key = Any  # of a task
type Graph = dict[Key, Any]


def run_graph[T](
    reduction: Reduction[T],
    readers: Sequence[Callable[[], Frame] | TaskRef],
    threads: int,
    on_progress: Callable[[int], None] | None,
    inputs: Graph | None = None,
) -> PartialResult[T]:
    """Run a task per reader, and merge by a binary tree.

    A function runs in the same task as the reduction, so its frame is never stored or transferred.
    A `TaskRef` refers to a frame in the graph `inputs`.
    """
    token = uuid.uuid4().hex
    graph: Graph = dict(inputs or {})
    leaf_keys = [(f"logitcore-partition-{token}", index) for index in range(len(readers))]
    for index, (key, reader) in enumerate(zip(leaf_keys, readers, strict=True)):
        # Dask would assign tasks that share a node for `reduction` to the worker that holds it.
        if isinstance(reader, TaskRef):
            graph[key] = Task(key, partial(reduction.run_task, index), reader)
        else:
            graph[key] = Task(key, partial(reduction.read_and_run_task, index, reader))
    keys: list[Any] = leaf_keys
    while len(keys) > 1:
        pairs, keys = list(batched(keys, 2, strict=False)), []
        for pair in pairs:
            keys.append(key := (f"logitcore-merge-{token}", len(graph)) if pair[1:] else pair[0])
            if pair[1:]:
                graph[key] = Task(key, reduction.merge_results, *map(TaskRef, pair))
    if (client := find_dask_client()) is None:
        return PartialResult(*_run_locally(graph, keys[0], leaf_keys, threads, on_progress))
    return PartialResult(*_run_on_client(client, graph, keys[0], leaf_keys, on_progress))


def _run_locally(
    graph: Graph,
    root_key: Key,
    leaf_keys: Sequence[Key],
    threads: int,
    on_progress: Callable[[int], None] | None,
) -> Any:
    """The calling thread starts each task, so an exception in it starts no further one."""
    remaining = set(leaf_keys)

    def count_task(key: Key, *_: Any) -> None:
        remaining.discard(key)
        if on_progress is not None:
            on_progress(len(leaf_keys) - len(remaining))

    compute = get_scheduler() or get_threaded  # type: ignore[no-untyped-call]
    callbacks = [(None, None, None, count_task, None)]
    return compute(graph, root_key, num_workers=threads, callbacks=callbacks)


def _run_on_client(
    client: Any,
    graph: Graph,
    root_key: Key,
    leaf_keys: Sequence[tuple[str, int]],
    on_progress: Callable[[int], None] | None,
) -> Any:
    """A future of a partition's task would keep its value, so progress uses empty dependents."""
    marker_keys = [(f"done-{name}", index) for name, index in leaf_keys] if on_progress else []
    for key, leaf_key in zip(marker_keys, leaf_keys, strict=False):
        graph[key] = Task(key, bool, TaskRef(leaf_key))
    completed: SimpleQueue[Any] = SimpleQueue()
    root, *markers = client.get(graph, [root_key, *marker_keys], sync=False)
    try:
        for future in (root, *markers):
            future.add_done_callback(completed.put)
        completed_count = 0
        while True:
            with suppress(Empty):
                if (future := completed.get(timeout=POLL_SECONDS)) is root:
                    break
                future.release()  # The loss of its worker would otherwise repeat the task.
                if on_progress is not None:
                    on_progress(completed_count := completed_count + 1)
        return root.result()
    finally:
        # A traceback keeps the futures alive. A lost cluster must not replace the original error.
        with suppress(Exception):
            for future in (root, *markers):
                future.release()
