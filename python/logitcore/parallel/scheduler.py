"""Selection of where a job's tasks run.

Small fits mostly hold the GIL, so only processes parallelise them, and a new process needs over a
second to import the package. Local tasks therefore start in this process, and move to the process
pool once the measured idle CPU time shows that it will finish sooner.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from logitcore._utils.affinity import get_bound_cpus, unbind_thread
from logitcore._utils.progress import progress_bar
from logitcore._utils.threads import get_default_thread_count, limit_blas_threads
from logitcore._utils.validation import check_count, resolve_thread_count
from logitcore.parallel import process_pool
from logitcore.parallel.cancellation import DaemonThreadExecutor
from logitcore.parallel.job_cache import Job
from logitcore.parallel.task_queue import Batch, TaskQueue

_BATCHES_PER_PROCESS = 48
_EXECUTOR_BATCH_COUNT = 1000
_MIN_PROBE_SECONDS = 0.02
_MIN_THREADED_TASK_SECONDS = 0.005  # Shorter tasks mostly hold the GIL.


@dataclass(frozen=True)
class Scheduler:
    """Execution settings. `threads` is a total, or a per-task count if `executor` is set."""

    executor: Executor | None
    threads: int
    progress: bool | None

    @classmethod
    def build(cls, executor: Executor | None, threads: int | None, progress: bool | None) -> Self:
        if executor is None:
            return cls(None, resolve_thread_count(threads), progress)
        if not isinstance(executor, Executor):
            raise ValueError(
                "executor must be a concurrent.futures.Executor, such as a Dask client's"
                f" get_executor(), not {type(executor).__name__}"
            )
        return cls(executor, 1 if threads is None else check_count("threads", threads), progress)

    def run_tasks[Task, Value](
        self, job: Job[Task, Value], tasks: Sequence[Task], is_builtin: bool, is_slow: bool = False
    ) -> list[Value]:
        """Return the value of each task, in order.

        A job `is_builtin` if it runs no user code. User code can have side effects, so it stays in
        this process. If `is_slow`, a task is too long to serve as a serial probe.
        """
        with progress_bar(self.progress, len(tasks), "Fitting") as update_progress:
            queue = TaskQueue(job, tasks, update_progress)
            if self.executor is None:
                threads = self.threads or get_default_thread_count()
                with limit_blas_threads(), unbind_thread():
                    _run_locally(queue, threads, is_builtin, is_slow)
            else:
                size = math.ceil(len(tasks) / _EXECUTOR_BATCH_COUNT)
                batches = (queue.pop_batch(size, self.threads) for _ in tasks[::size])
                queue.run_batches(self.executor, batches, max_pending=1)
        return [queue.values[index] for index in range(len(tasks))]


class _Probe:
    """Measures the wall and CPU time of the tasks that `queue` starts from now on."""

    def __init__(self, queue: TaskQueue[Any, Any], threads: int) -> None:
        self._queue, self._threads, self._start_count = queue, threads, queue.remaining_count
        self._start_time, self._start_cpu_time = time.perf_counter(), time.process_time()

    def measure_task_seconds(self) -> tuple[float, float]:
        """Return the wall and CPU time per task, or zeros until enough time has elapsed."""
        elapsed = time.perf_counter() - self._start_time
        count = self._start_count - self._queue.remaining_count
        if elapsed < _MIN_PROBE_SECONDS or not count:
            return 0, 0
        return elapsed / count, (time.process_time() - self._start_cpu_time) / count

    def estimate_saved_seconds(self) -> float:
        """Estimate the wall time that busy workers would save, excluding their last tasks."""
        wall_seconds, cpu_seconds = self.measure_task_seconds()
        task_count = max(self._queue.remaining_count - self._threads, 0)
        return (wall_seconds - cpu_seconds / self._threads) * task_count


def _run_locally(queue: TaskQueue[Any, Any], threads: int, is_builtin: bool, is_slow: bool) -> None:
    """Run the tasks serially, then on threads, then on processes; any stage may be skipped."""
    startup_seconds = process_pool.estimate_startup_seconds(threads)
    get_copy_seconds = cache(lambda: process_pool.estimate_copy_seconds(queue.job, threads))

    def needs_processes() -> bool:
        net_seconds = probe.estimate_saved_seconds() - startup_seconds
        return is_builtin and threads > 1 and net_seconds > 0 and net_seconds > get_copy_seconds()

    def needs_threads() -> bool:
        has_long_tasks = is_slow or probe.measure_task_seconds()[0] > _MIN_THREADED_TASK_SECONDS
        return min(threads, queue.remaining_count) > 1 and (has_long_tasks or not is_builtin)

    probe = _Probe(queue, threads)
    while queue.remaining_count and not (needs_threads() or needs_processes()):
        queue.run_next_task(threads)
    if needs_threads():
        probe = _Probe(queue, threads)
        batches = _pop_batches(queue, 1, threads, should_stop=needs_processes)
        queue.run_batches(DaemonThreadExecutor(), batches, threads, always_sends_job=True)
    if queue.remaining_count:
        size = math.ceil(queue.remaining_count / (_BATCHES_PER_PROCESS * threads))
        with process_pool.acquire_executor(threads) as executor:
            queue.run_batches(executor, _pop_batches(queue, size, threads, lambda: False), threads)


def _pop_batches(
    queue: TaskQueue[Any, Any], size: int, threads: int, should_stop: Callable[[], bool]
) -> Iterator[Batch]:
    """Yield single-threaded batches. The last ones divide the otherwise idle CPUs among them."""
    # With thread binding, their OpenMP teams would all be bound to the same CPUs.
    tail_count = 0 if get_bound_cpus() else math.ceil(queue.remaining_count / size) % threads
    while queue.remaining_count and not should_stop():
        is_tail = queue.remaining_count <= tail_count * size
        yield queue.pop_batch(size, threads // tail_count if is_tail else 1)
