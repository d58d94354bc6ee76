"""The jobs that a worker process holds, so that each is sent once to each of its threads."""

import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from logitcore.parallel.cancellation import Cancellation, TaskCancelled

# The state shared by all tasks. It is called with a task and a thread count.
type Job[Task, Value] = Callable[[Task, int], Value]

# Most executors cannot address a worker, and a client can die, so an unused job also expires.
IDLE_TIMEOUT_SECONDS = 2.0
_POLL_SECONDS = 0.25


class _Entry:
    def __init__(self) -> None:
        self.job_by_thread: dict[int, Job[Any, Any]] = {}
        self.cancellation = Cancellation()
        self.last_use_time = time.monotonic()
        self.released = threading.Event()


_lock = threading.Lock()
_entries: dict[uuid.UUID, _Entry] = {}
_released_ids: deque[uuid.UUID] = deque(maxlen=1000)  # A batch can arrive after the release.


def run_batch[Task, Value](
    job_id: uuid.UUID, job: Job[Task, Value] | None, tasks: Sequence[Task], threads: int
) -> list[Value] | None:
    """Return the values of `tasks`, or None if `job` is None and this thread has not cached it."""
    with _lock:
        if job_id in _released_ids:
            raise TaskCancelled
        entry, thread_id = _entries.get(job_id), threading.get_ident()
        if job is None and (entry is None or (job := entry.job_by_thread.get(thread_id)) is None):
            return None
        if entry is None:
            entry = _entries[job_id] = _Entry()
            threading.Thread(target=_expire_entry, args=(job_id, entry), daemon=True).start()
        entry.job_by_thread[thread_id], entry.last_use_time = job, time.monotonic()
    return [entry.cancellation.run_task(partial(job, task, threads)) for task in tasks]


def release_job(job_id: uuid.UUID, interrupts: bool) -> None:
    """Delete the job from this process, and cancel its tasks as `Cancellation` does."""
    with _lock:
        _released_ids.append(job_id)
        entry = _entries.pop(job_id, None)
    if entry is not None:
        entry.job_by_thread.clear()
        entry.released.set()
        entry.cancellation.cancel_tasks(interrupts)


def _expire_entry(job_id: uuid.UUID, entry: _Entry) -> None:
    while not entry.released.wait(_POLL_SECONDS):
        with _lock:
            if entry.cancellation.has_running_tasks:
                entry.last_use_time = time.monotonic()
            elif time.monotonic() - entry.last_use_time > IDLE_TIMEOUT_SECONDS:
                _entries.pop(job_id, None)
                return
