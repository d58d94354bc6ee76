"""A reusable pool of loky worker processes, which neither fork nor import `__main__`.

The pool is private, because loky's global one belongs to the user's `joblib.Parallel` calls.
"""

import math
import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

lazy from joblib.externals.loky import ProcessPoolExecutor
lazy from threadpoolctl import threadpool_limits

from logitcore import _core

_COLD_START_SECONDS, _WARM_START_SECONDS = 2.0, 0.05
_COPY_BYTES_PER_SECOND = 1e8
_IDLE_TIMEOUT_SECONDS = 300
_MAX_JOB_BYTES = 50_000_000  # Each worker holds a copy. Fits to larger tables release the GIL.

# Keyed by process ID and worker count. A forked child cannot use its parent's pool.
_idle_pools: dict[tuple[int, int], _Pool] = {}


class _Pool:
    def __init__(self, worker_count: int) -> None:
        reader, self.shutdown_pipe = multiprocessing.Pipe(duplex=False)
        self.expiry_time = 0.0
        self.executor: Executor = ProcessPoolExecutor(
            worker_count,
            timeout=_IDLE_TIMEOUT_SECONDS,
            initializer=_initialize_worker,
            initargs=(reader,),
            env={"LOGITCORE_SIMD": _core.SIMD},  # Rounding depends on the instruction set.
        )


def estimate_copy_seconds(job: object, worker_count: int) -> float:
    """Estimate the time to copy `job` to the workers. It is infinite if they cannot run it."""
    try:
        size = len(pickle.dumps(job))
    except Exception:  # An object column can hold any value.
        return math.inf
    if size > _MAX_JOB_BYTES or multiprocessing.current_process().daemon:
        return math.inf
    return size * worker_count / _COPY_BYTES_PER_SECOND


def estimate_startup_seconds(worker_count: int) -> float:
    pool = _idle_pools.get((os.getpid(), worker_count))
    is_warm = pool is not None and time.monotonic() < pool.expiry_time
    return _WARM_START_SECONDS if is_warm else _COLD_START_SECONDS


@contextmanager
def acquire_executor(worker_count: int) -> Iterator[Executor]:
    """Yield a pool for exclusive use. An exception in the block terminates its workers."""
    key = os.getpid(), worker_count
    try:
        pool = _idle_pools.pop(key)
        pool.executor.submit(int).result()  # Raises if a worker was killed while idle.
    except KeyError, BrokenExecutor:
        pool = _Pool(worker_count)
    try:
        yield pool.executor
    except BaseException:
        pool.shutdown_pipe.send_bytes(b"")
        raise
    pool.expiry_time = time.monotonic() + _IDLE_TIMEOUT_SECONDS
    _idle_pools[key] = pool


def _initialize_worker(shutdown_pipe: Connection) -> None:
    def exit_on_shutdown() -> None:
        with suppress(OSError):
            shutdown_pipe.poll(None)  # Also returns, or raises on Windows, when the parent dies.
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=exit_on_shutdown, daemon=True).start()
    threadpool_limits(1, "blas")
