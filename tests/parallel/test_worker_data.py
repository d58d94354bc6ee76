"""What a study sends to an executor's workers, and that nothing remains on them."""

import gc
import os
import pickle
import signal
import threading
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import logitcore as lc
from logitcore.parallel import job_cache

SECRET = "confidential-identifier"


class PicklingExecutor(Executor):
    """Runs each call on a copy of its arguments, and keeps their pickled form."""

    def __init__(self):
        self.payloads = []

    def submit(self, function, /, *arguments):
        self.payloads.append(pickle.dumps(arguments))
        future = Future()
        future.set_result(function(*pickle.loads(self.payloads[-1])))
        return future


def wait_until(condition, timeout=20):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("formula", "method", "options"),
    [
        ("y ~ np.abs(x) + offset(z)", lc.fit, {"weights": "w"}),
        ("y ~ . - id - site", lc.stepwise, {}),
        ("y ~ x + (1 | site)", lc.fit, {"offset": "z"}),
        ("y ~ x + w", lc.fit, {"categorical": ["w", "id"]}),
        ("y ~ x + group", partial(lc.fit, penalty=lc.Lasso(folds="site"), weights="w"), {}),
    ],
)
def test_unused_columns_are_not_sent(table, formula, method, options):
    table = table.assign(w=1 + np.arange(240) % 3, site=np.arange(240) // 30)
    table.insert(0, "id", [f"{SECRET}-{k % 4}" for k in range(240)])

    def call_with_all_columns(formula, data, **keywords):
        assert data["id"].str.startswith(SECRET).all()
        return method(formula, data, **keywords)

    executor, options = PicklingExecutor(), options | {"seed": 1}
    run = partial(lc.cross_validate, formula, table, folds=2, **options)
    expected = run({"m": call_with_all_columns}).predictions
    assert run({"m": method}, executor=executor).predictions.equals(expected)
    lc.bootstrap_validate(formula, table, method, replicates=2, executor=executor, **options)
    assert not any(SECRET.encode() in payload for payload in executor.payloads)


def test_threads_keep_no_job(table):
    with ThreadPoolExecutor(2) as executor:
        lc.cross_validate("y ~ x", table, "ml", executor=executor)
        assert not job_cache._entries


def test_job_without_a_release_expires_only_when_idle(monkeypatch):
    monkeypatch.setattr(job_cache, "IDLE_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(job_cache, "_POLL_SECONDS", 0.01)

    def check_cached_after_delay(task, threads):
        time.sleep(0.2)
        return "id" in job_cache._entries

    assert job_cache.run_batch("id", check_cached_after_delay, [0], 1) == [True]
    wait_until(lambda: not job_cache._entries)
    assert job_cache.run_batch("id", None, [0], 1) is None


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with mock.patch.dict(os.environ):  # Dask sets OMP_NUM_THREADS=1 in this process.
        cluster = distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )
        with cluster, distributed.Client(cluster) as client:
            yield client


@pytest.mark.parametrize("ending", ["success", "error", "interrupt"])
def test_dask_cluster_keeps_no_data(table, client, ending):
    table, client_id = table.assign(marker=0), os.getpid()

    def count_tables():
        gc.collect()
        return sum(isinstance(x, pd.DataFrame) and "marker" in x for x in gc.get_objects())

    def fit_or_stop(formula, data):
        if os.getpid() != client_id and ending == "error":
            raise ValueError("invalid sample")
        while os.getpid() != client_id and ending == "interrupt":
            time.sleep(0.01)
        return lc.fit(formula, data)

    def interrupt_running_task():
        wait_until(lambda: any(client.run(count_tables).values()), timeout=60)
        signal.raise_signal(signal.SIGINT)

    executor = client.get_executor()
    # Without the expiry, only an explicit release can pass.
    client.run(lambda: setattr(lc.parallel.job_cache, "IDLE_TIMEOUT_SECONDS", 3600))
    run = partial(lc.bootstrap_validate, "y ~ x", table, fit_or_stop, replicates=6, seed=1)
    if ending == "success":
        assert run(executor=executor).replicates.equals(run().replicates)
    elif ending == "error":
        with pytest.raises(ValueError, match="invalid sample") as error:  # It keeps the traceback.
            run(executor=executor)
        assert "replicate" in str(error.value)
    else:
        previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt_running_task).start()
        with pytest.raises(KeyboardInterrupt) as error:
            run(executor=executor)
        signal.signal(signal.SIGINT, previous_handler)
    wait_until(lambda: not client.cluster.scheduler.tasks)
    wait_until(lambda: not any(client.run(count_tables).values()))
    assert executor.submit(abs, -1).result() == 1
