"""Thread counts under external limits, and cancellation of a study's tasks."""

import os
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import logitcore as lc
from logitcore import _core
from logitcore._utils import threads

needs_openmp_and_two_cpus = pytest.mark.skipif(
    sys.platform != "linux"
    or threads.get_default_thread_count() < 2
    or _core.get_openmp_thread_limit() == 2**31 - 1,
    reason="needs Linux, OpenMP and two CPUs",
)


def run_script(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=60)


def count_native_threads(call):
    """Return the peak number of threads that `call` adds to the process."""
    is_finished, counts = threading.Event(), []
    existing = set(os.listdir("/proc/self/task"))  # noqa: PTH208

    def record_counts():
        existing.add(str(threading.get_native_id()))
        while not is_finished.wait(0.001):
            counts.append(len(set(os.listdir("/proc/self/task")) - existing))  # noqa: PTH208

    monitor = threading.Thread(target=record_counts)
    monitor.start()
    try:
        call()
    finally:
        is_finished.set()
        monitor.join()
    return max(counts)


def record_study_threads(table):
    thread_ids = set()

    def fit_and_record(formula, data):
        thread_ids.add(threading.get_ident())
        return lc.fit(formula, data)

    lc.cross_validate("y ~ x", table, {"m": fit_and_record})
    return thread_ids


@needs_openmp_and_two_cpus
def test_result_uses_the_current_threadpoolctl_limit():
    wells = lc.datasets.wells()
    posterior = pickle.loads(pickle.dumps(lc.laplace("switch ~ arsenic", wells, seed=0)))

    def predict():
        posterior.predict(wells, interval=0.9)

    with threadpool_limits(1):
        assert count_native_threads(predict) == 1
    assert count_native_threads(predict) > 1


@needs_openmp_and_two_cpus
def test_study_uses_the_threadpoolctl_limit(table):
    with threadpool_limits(1):
        assert record_study_threads(table) == {threading.get_ident()}
    assert threading.get_ident() not in record_study_threads(table)


@needs_openmp_and_two_cpus
@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/cpu.max": "100000 100000", "a/b/cpu.max": "max 100000"}, 1),
        ("1:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": "9", "cpu/cpu.cfs_period_us": "9"}, 1),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ("2:cpuset:/\n0::/", {}, None),
    ],
)
def test_default_thread_count_is_capped_by_cpu_quota(
    membership, files, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr(threads, "_FILESYSTEM_ROOT", tmp_path / "empty")
    unlimited = threads.get_default_thread_count()
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(threads, "_FILESYSTEM_ROOT", tmp_path)
    assert threads.get_default_thread_count() == (expected or unlimited)


@needs_openmp_and_two_cpus
@pytest.mark.parametrize("modules", ["logitcore", "sklearn, logitcore", "logitcore, sklearn"])
def test_thread_binding_does_not_restrict_a_study_to_one_cpu(modules):
    """scikit-learn's wheel has its own OpenMP runtime, which binds the main thread."""
    pytest.importorskip("sklearn")
    code = f"""
        import os, {modules}
        def fit_and_record(X, y):
            cpu_counts.add(len(os.sched_getaffinity(0)))
            return logitcore.fit(X, y)
        cpu_counts, before = set(), os.sched_getaffinity(0)
        logitcore.cross_validate(logitcore.datasets.heart(), "heart", dict(m=fit_and_record))
        assert os.sched_getaffinity(0) == before
        print(logitcore._utils.threads.get_default_thread_count(), min(cpu_counts), len(before))
    """
    default, worker_cpus, main_cpus = map(int, run_script(code, OMP_PROC_BIND="true").split())
    assert default == threads.get_default_thread_count()
    assert worker_cpus == os.process_cpu_count()
    assert "sklearn" in modules or main_cpus == worker_cpus


def test_overlapping_studies_restore_the_blas_thread_count(table):
    """The first study to start is also the first to finish."""
    first_started, second_started, first_finished = (threading.Event() for _ in range(3))

    def run_study(started, awaited):
        def fit_after_event(formula, data):
            started.set()
            assert awaited.wait(20)
            return lc.fit(formula, data)

        lc.cross_validate("y ~ x", table, {"m": fit_after_event}, threads=1)

    def get_blas_counts():
        libraries = threadpool_info()
        return {x["filepath"]: x["num_threads"] for x in libraries if x["user_api"] == "blas"}

    expected = get_blas_counts()
    with ThreadPoolExecutor(2) as callers:
        first = callers.submit(run_study, first_started, second_started)
        assert first_started.wait(20)
        second = callers.submit(run_study, second_started, first_finished)
        first.result()
        first_finished.set()
        second.result()
    assert get_blas_counts().items() >= expected.items()


def loop_in_python(X, y):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        with suppress(Exception):
            time.sleep(0.001)


def sample_in_core(X, y):
    return lc.mcmc(X, y, 10**8, thin=10**5, chains=1)


@pytest.mark.parametrize("has_executor", [False, True])
@pytest.mark.parametrize("method", [loop_in_python, sample_in_core])
def test_ctrl_c_stops_callables_in_worker_threads(method, has_executor):
    X, y = np.random.default_rng(0).standard_normal((200, 2)), np.arange(200) % 2
    started, stopped = [], threading.Semaphore(0)

    def run_and_record(X, y):
        try:
            started.append(threading.get_ident())
            if started[0] == threading.get_ident():
                threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
            return method(X, y)
        finally:
            stopped.release()

    with ExitStack() as stack:
        executor = stack.enter_context(ThreadPoolExecutor(2)) if has_executor else None
        previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGINT, previous_handler)
        with pytest.raises(KeyboardInterrupt):
            lc.cross_validate(X, y, {"m": run_and_record}, threads=2, executor=executor)
        assert all(stopped.acquire(timeout=5) for _ in started)
        assert len(started) <= 2
        assert executor is None or executor.submit(int).result() == 0


def test_blocked_callable_does_not_prevent_exit():
    code = """
        import signal, time, logitcore as lc
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def block(X, y):
            if 0 not in X.index:
                signal.raise_signal(signal.SIGINT)
            time.sleep(3600)
        try:
            lc.cross_validate(lc.datasets.heart(), "heart", dict(m=block), folds=2, threads=2)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_script(code).strip() == "interrupted"
