"""Reuse and termination of the worker processes."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager

import joblib
import psutil
import pytest
from threadpoolctl import threadpool_info

from logitcore.parallel import process_pool

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

# It has no `__main__` guard, and prints the ID of a worker that then starts an endless task.
SCRIPT = """
    import math, os, signal, time
    from logitcore.parallel import process_pool, scheduler

    def block(task, threads):
        os.write(1, b"%d" % os.getpid() + os.linesep.encode())  # One write cannot interleave.
        time.sleep(3600)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    process_pool.estimate_startup_seconds = lambda worker_count: -math.inf
    try:
        scheduler.Scheduler(None, 2, None).run_tasks(block, range(20), is_builtin=True)
    except KeyboardInterrupt:
        print("interrupted")
"""


def is_running(process_id):
    try:
        return psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for_exit(process_ids, timeout=20):
    deadline = time.monotonic() + timeout
    while any(map(is_running, process_ids)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def get_worker_id():
    with process_pool.acquire_executor(1) as executor:
        return executor.submit(os.getpid).result()


@contextmanager
def start_blocked_script(directory):
    """Yield the script's process and the IDs of its two busy workers."""
    script = directory / "script.py"
    script.write_text(textwrap.dedent(SCRIPT))
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, script], process_group=0, **streams) as process:
        try:
            yield process, {int(process.stdout.readline()) for _ in range(2)}
        finally:
            process.kill()


def test_pool_is_reused_and_separate_from_that_of_joblib():
    def get_joblib_worker_ids():
        return set(joblib.Parallel(2)(joblib.delayed(os.getpid)() for _ in range(2)))

    joblib_ids, worker_id = get_joblib_worker_ids(), get_worker_id()
    assert worker_id not in {os.getpid(), *joblib_ids, *get_joblib_worker_ids()}
    assert get_worker_id() == worker_id
    assert all(map(is_running, joblib_ids))
    assert process_pool.estimate_startup_seconds(1) < process_pool.estimate_startup_seconds(99)


def test_workers_limit_blas_to_one_thread():
    with process_pool.acquire_executor(1) as executor:
        libraries = executor.submit(threadpool_info).result()
    assert all(x["num_threads"] == 1 for x in libraries if x["user_api"] == "blas")


def test_exception_terminates_busy_workers():
    def fail_while_busy():
        with process_pool.acquire_executor(1) as executor:
            executor.submit(time.sleep, 3600)
            executor.submit(len, bytes(10**7))  # exceeds the capacity of the pipe
            raise ValueError("task failed")

    worker_id = get_worker_id()
    with pytest.raises(ValueError, match="task failed"):
        fail_while_busy()
    wait_for_exit([worker_id])
    assert get_worker_id() != worker_id


def test_pool_is_replaced_after_an_idle_worker_is_killed():
    worker_id = get_worker_id()
    os.kill(worker_id, signal.SIGKILL)
    wait_for_exit([worker_id])
    assert get_worker_id() != worker_id


def test_ctrl_c_terminates_workers_without_tracebacks(tmp_path):
    with start_blocked_script(tmp_path) as (process, worker_ids):
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=20) == ("interrupted\n", "")
        wait_for_exit(worker_ids)


def test_workers_exit_when_the_parent_is_killed(tmp_path):
    with start_blocked_script(tmp_path) as (process, worker_ids):
        assert all(map(is_running, worker_ids))
        process.kill()
        wait_for_exit(worker_ids)
