"""Cancellation of tasks in other threads, which do not receive KeyboardInterrupt."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from logitcore import _core

# A task in a blocking call stops only when that call returns, and is not awaited beyond this.
_STOP_TIMEOUT_SECONDS = 0.5
_POLL_SECONDS = 0.005


class TaskCancelled(BaseException):
    """Raised inside a task. `except Exception` in a user's callable does not catch it."""


class Cancellation:
    """The cancellation state of one run in one process."""

    def __init__(self) -> None:
        self._is_cancelled = False
        self._thread_ids: set[int] = set()

    @property
    def has_running_tasks(self) -> bool:
        return bool(self._thread_ids)

    def run_task[Value](self, task: Callable[[], Value]) -> Value:
        thread_id = threading.get_ident()
        try:
            self._thread_ids.add(thread_id)
            if self._is_cancelled:
                raise TaskCancelled
            return task()
        finally:
            self._thread_ids.discard(thread_id)

    def cancel_tasks(self, interrupts: bool) -> None:
        """Start no further task, and wait briefly for the running ones.

        If `interrupts` is true, `TaskCancelled` is raised asynchronously in their threads. It can
        occur at any instruction, so it is reserved for Ctrl-C.
        """
        self._is_cancelled = True
        if interrupts:
            _core.raise_in_threads(self._thread_ids, TaskCancelled)
        deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
        while self._thread_ids and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)


class DaemonThreadExecutor(Executor):
    """Runs each call on a new daemon thread, so a blocked task cannot prevent interpreter exit."""

    def submit[Value](
        self, function: Callable[..., Value], /, *args: Any, **kwargs: Any
    ) -> Future[Value]:
        def run_function() -> None:
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        future: Future[Value] = Future()
        future.set_running_or_notify_cancel()
        threading.Thread(target=run_function, daemon=True).start()
        return future
