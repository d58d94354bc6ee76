"""The lifetime of a job on an executor's workers."""

import sys
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

lazy from dask.base import get_scheduler

from logitcore.parallel.job_cache import release_job


def find_dask_client() -> Any:
    """Return the distributed client that Dask would compute on, or None."""
    if "distributed" not in sys.modules:
        return None
    owner = getattr(get_scheduler(), "__self__", None)  # type: ignore[no-untyped-call]
    return owner if isinstance(owner, sys.modules["distributed"].Client) else None


@contextmanager
def open_job_scope(executor: Executor) -> Iterator[tuple[Callable[..., Future[Any]], uuid.UUID]]:
    """Yield a replacement of `executor.submit`, and a job ID. Any exit releases the job.

    Dask stores a task's arguments while its future exists, and a traceback keeps futures alive, so
    the current client cancels them by key. On the workers of another client, the job expires.
    """
    job_id, interrupts = uuid.uuid4(), False
    is_dask = type(executor).__module__ == "distributed.cfexecutor"
    client = find_dask_client() if is_dask else None
    key_by_future: WeakKeyDictionary[Future[Any], str] = WeakKeyDictionary()

    def submit_with_key(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        key = f"logitcore-batch-{uuid.uuid4().hex}"
        future = executor.submit(function, *arguments, key=key)
        key_by_future[future] = key
        return future

    try:
        yield (executor.submit if client is None else submit_with_key), job_id
    except BaseException as error:
        interrupts = not isinstance(error, Exception)
        raise
    finally:
        release_job(job_id, interrupts)
        if client is not None:
            # A lost cluster must not replace the result or the original error.
            with suppress(Exception):
                # For a key that exists, `submit` returns its Dask future.
                client.cancel([client.submit(bool, key=key) for key in [*key_by_future.values()]])
                client.run(release_job, job_id, interrupts, on_error="ignore")
