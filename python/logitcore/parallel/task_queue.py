"""The tasks of one job, and their submission to an executor in batches."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from itertools import islice
from queue import Empty, SimpleQueue
from typing import NamedTuple

from logitcore.parallel.job_cache import Job, run_batch
from logitcore.parallel.job_scope import open_job_scope

_POLL_SECONDS = 0.05  # A wait without a timeout can miss Ctrl-C and a cancellation.


class Batch(NamedTuple):
    indices: range
    threads: int


class TaskQueue[Task, Value]:
    """Starts `tasks` in order, and stores their results in `values` by task index."""

    def __init__(
        self,
        job: Job[Task, Value],
        tasks: Sequence[Task],
        on_progress: Callable[[int], None] | None,
    ) -> None:
        self.job, self._tasks, self._on_progress = job, tasks, on_progress
        self.values: dict[int, Value] = {}
        self._remaining = range(len(tasks))

    @property
    def remaining_count(self) -> int:
        return len(self._remaining)

    def pop_batch(self, size: int, threads: int) -> Batch:
        indices, self._remaining = self._remaining[:size], self._remaining[size:]
        return Batch(indices, threads)

    def run_next_task(self, threads: int) -> None:
        batch = self.pop_batch(1, threads)
        self._store_values(batch, [self.job(self._tasks[batch.indices[0]], threads)])

    def run_batches(
        self,
        executor: Executor,
        batches: Iterator[Batch],
        max_pending: int,
        always_sends_job: bool = False,
    ) -> None:
        """Keep `max_pending` batches submitted, and send the job on a worker's cache miss.

        An executor does not expose its worker count. Each cache miss indicates a new worker, so
        incrementing `max_pending` on each miss keeps all workers busy.
        """
        pending: dict[Future[list[Value] | None], Batch] = {}
        completed: SimpleQueue[Future[list[Value] | None]] = SimpleQueue()

        def submit_batch(batch: Batch, sends_job: bool) -> None:
            tasks, job = [self._tasks[i] for i in batch.indices], self.job if sends_job else None
            future = submit(run_batch, job_id, job, tasks, batch.threads)
            pending[future] = batch
            future.add_done_callback(completed.put)

        with open_job_scope(executor) as (submit, job_id):
            try:
                while True:
                    for batch in islice(batches, max_pending - len(pending)):
                        submit_batch(batch, always_sends_job)
                    if not pending:
                        return
                    try:
                        future = completed.get(timeout=_POLL_SECONDS)
                    except Empty:
                        continue
                    if (values := future.result()) is None:
                        max_pending += 1
                        submit_batch(pending.pop(future), sends_job=True)
                    else:
                        self._store_values(pending.pop(future), values)
            finally:
                for future in pending:
                    future.cancel()

    def _store_values(self, batch: Batch, values: Sequence[Value]) -> None:
        self.values.update(zip(batch.indices, values, strict=True))
        if self._on_progress is not None:
            self._on_progress(len(self.values))
