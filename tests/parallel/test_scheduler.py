"""The choice of workers, and results that do not depend on it."""

import math
import multiprocessing
import os
import pickle
import threading
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace
from unittest import mock

import pandas as pd
import pytest

import logitcore as lc
from logitcore._utils.validation import resolve_thread_count
from logitcore.parallel import process_pool, scheduler
from logitcore.parallel.scheduler import Scheduler

METHODS = {"aic": "aic", "mcmc": partial(lc.mcmc, iters=700, chains=2)}


def run_all_studies(table, **options):
    formula = "y ~ x + z + group"
    return [
        lc.cross_validate(formula, table, METHODS, seed=1, **options).predictions,
        lc.sample_size_study(formula, table, METHODS, halvings=1, seed=2, **options).predictions,
        lc.collinearity_study(0.9, [10, 40], 3, replications=6, seed=3, **options).mse,
    ]


def assert_equal_to_serial_run(table, **options):
    for actual, expected in zip(
        run_all_studies(table, **options), run_all_studies(table, threads=1), strict=True
    ):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)


class SizeRecordingExecutor(Executor):
    """Records the pickled size of everything that is submitted."""

    def __init__(self, inner):
        self.inner, self.sizes = inner, []

    def submit(self, function, /, *arguments):
        self.sizes.append(len(pickle.dumps(arguments)))
        return self.inner.submit(function, *arguments)


@pytest.fixture(scope="module")
def process_executor():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        yield executor


def test_local_threads_match_serial_run(table, monkeypatch):
    monkeypatch.setattr(process_pool, "estimate_copy_seconds", lambda job, worker_count: math.inf)
    assert_equal_to_serial_run(table, threads=3)


def test_local_processes_match_serial_run(table, monkeypatch):
    monkeypatch.setattr(process_pool, "estimate_startup_seconds", lambda worker_count: -math.inf)
    monkeypatch.delattr(os, "fork", raising=False)
    assert_equal_to_serial_run(table, threads=2)


def test_concurrent_callers_match_serial_run(table):
    with ThreadPoolExecutor(2) as callers:
        calls = [callers.submit(assert_equal_to_serial_run, table, threads=2) for _ in range(2)]
    assert [call.exception() for call in calls] == [None, None]


@pytest.mark.parametrize(
    ("task_count", "task_seconds", "cpu_count", "is_builtin", "expected"),
    [
        (100, 0.001, 1, True, {"serial"}),
        (10_000, 0.001, 1, True, {"serial", "processes"}),
        (10_000, 0.001, 2, True, {"serial"}),
        (20, 0.05, 1, True, {"serial", "threads"}),
        (200, 0.05, 1, True, {"serial", "threads", "processes"}),
        (200, 0.05, 2, True, {"serial", "threads"}),
        (200, 0.05, 1, False, {"threads"}),
    ],
)
def test_workers_are_chosen_from_measured_idle_time(
    task_count, task_seconds, cpu_count, is_builtin, expected, monkeypatch
):
    """On a simulated clock, each task takes `task_seconds` and keeps `cpu_count` CPUs busy."""
    locations, caller = [], threading.current_thread()
    clock = SimpleNamespace(
        perf_counter=lambda: len(locations) * task_seconds,
        process_time=lambda: len(locations) * task_seconds * cpu_count,
    )
    monkeypatch.setattr(scheduler, "time", clock)
    monkeypatch.setattr(process_pool, "_idle_pools", {})
    monkeypatch.setattr(process_pool, "estimate_copy_seconds", lambda job, worker_count: 0)
    monkeypatch.setattr(process_pool, "acquire_executor", lambda n: ThreadPoolExecutor(n, "pool"))

    def record_location(task, threads):
        thread = threading.current_thread()
        location = "processes" if thread.name.startswith("pool") else "threads"
        locations.append("serial" if thread is caller else location)
        return -task

    values = Scheduler(None, 2, None).run_tasks(record_location, range(task_count), is_builtin)
    assert values == [-task for task in range(task_count)]
    assert set(locations) == expected


def test_unpicklable_table_stays_in_this_process(table, monkeypatch):
    monkeypatch.setattr(process_pool, "estimate_startup_seconds", lambda worker_count: -math.inf)
    run = partial(lc.cross_validate, "y ~ x", methods="ml", seed=0, threads=2)
    assert run(table.assign(lock=[threading.Lock()] * 240)).auc.equals(run(table).auc)


def test_thread_pool_executor_matches_serial_run(table):
    with ThreadPoolExecutor(3) as executor:
        assert_equal_to_serial_run(table, executor=executor)


def test_process_pool_executor_matches_serial_run(table, process_executor):
    assert_equal_to_serial_run(table, executor=process_executor)


@mock.patch.dict(os.environ)  # Dask sets OMP_NUM_THREADS=1 in this process.
def test_dask_cluster_matches_serial_run(table):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client:
        assert_equal_to_serial_run(table, executor=client.get_executor())
        methods = {"bad": lambda formula, data: lc.fit(formula, data, link="none")}
        with pytest.raises(ValueError, match="method 'bad' failed in fold"):
            lc.cross_validate("y ~ x", table, methods, executor=client.get_executor())


def test_table_is_sent_per_worker_not_per_task(process_executor):
    wells, executor = lc.datasets.wells(), SizeRecordingExecutor(process_executor)
    lc.sample_size_study("switch ~ .", wells, "ml", halvings=3, executor=executor)
    large = [size for size in executor.sizes if size > 1000]
    assert len(executor.sizes) >= 75
    assert 1 <= len(large) <= 15


def test_all_executor_workers_receive_tasks(table):
    barrier = threading.Barrier(4, timeout=20)

    def fit_after_barrier(formula, data):
        barrier.wait()
        return lc.fit(formula, data)

    with ThreadPoolExecutor(4) as executor:
        result = lc.cross_validate(
            "y ~ x", table, {"m": fit_after_barrier}, folds=4, executor=executor
        )
    assert result.predictions.notna().all(axis=None)


def test_calls_inside_a_callable_are_seeded_and_single_threaded(table):
    threads = []

    def sample_and_record(formula, data):
        threads.append(resolve_thread_count())
        return lc.mcmc(formula, data, 700)

    run = partial(lc.cross_validate, "y ~ x", table, {"m": sample_and_record}, folds=4, threads=2)
    first = run()
    assert run(seed=first.seed).predictions.equals(first.predictions)
    assert not run().predictions.equals(first.predictions)
    assert set(threads) == {1}


@pytest.mark.parametrize("threads", [1, 2])
def test_error_names_method_and_fold(table, threads):
    def fit_or_fail(formula, data):
        return lc.fit(formula, data) if 1000 in data.index else 1 / 0

    labels = ["north", "south", "west"] * 80
    with pytest.raises(RuntimeError, match="'failing' failed in fold 'north': ZeroDivisionError"):
        lc.cross_validate(
            "y ~ x", table, {"ml": "ml", "failing": fit_or_fail}, folds=labels, threads=threads
        )
    with pytest.raises(RuntimeError, match=r"fold \d of part 1 \(halving 0, repeat 0\)"):
        lc.sample_size_study("y ~ x", table, {"failing": fit_or_fail}, halvings=0, threads=threads)


def test_study_shows_one_progress_bar(table, capfd):
    method = partial(lc.mcmc, iters=700, progress=True)
    lc.cross_validate("y ~ x", table, {"m": method}, seed=0, progress=True)
    stderr = capfd.readouterr().err
    assert "5/5" in stderr
    assert "Sampling" not in stderr
