"""A fit on worker processes, one of which exits during a pass."""

import os
import time
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster

import logitcore as lc
from logitcore.out_of_core import scan
from support.partitioned_fits import FORMULA, assert_same_fit, simulate_table

TIMEOUT_SECONDS = 20


@pytest.fixture
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        mock.patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS=1 in this process.
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def count_stored_objects(client):
    """Count the scheduler's tasks, and the workers' values and encoded partitions."""

    def count_on_worker(dask_worker):
        import gc

        gc.collect()
        partitions = [x for x in gc.get_objects() if type(x).__name__ in ("Partition", "Dataset")]
        return len(dask_worker.data) + len(partitions)

    return len(client.cluster.scheduler.tasks) + sum(client.run(count_on_worker).values())


def test_loss_of_a_worker_changes_nothing_and_no_data_remains(client, tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "SAMPLE_ROW_COUNT", 500)
    data, log_path = simulate_table(12_000), tmp_path / "reads.txt"
    for index in range(6):
        data[2000 * index : 2000 * (index + 1)].to_parquet(tmp_path / f"{index}.parquet")
    frame = dd.read_parquet(tmp_path / "*.parquet")

    def exit_on_second_read(partition, partition_info):
        """The first read is the scan, and the second is a step of Newton's method."""
        if partition_info["number"] == 4:
            with log_path.open("a") as log:
                print(os.getpid(), file=log)
            if len(log_path.read_text().split()) == 2:
                os._exit(1)
        return partition

    expected, _ = assert_same_fit(FORMULA, data, frame)
    actual = lc.fit(FORMULA, frame.map_partitions(exit_on_second_read, meta=frame))
    process_ids = log_path.read_text().split()
    assert process_ids[1] not in process_ids[2:]
    assert len(process_ids) > 2
    np.testing.assert_array_equal(actual.coef, expected.coef)
    np.testing.assert_array_equal(actual.cov, expected.cov)
    assert str(actual) == str(expected)

    deadline = time.monotonic() + TIMEOUT_SECONDS
    while count_stored_objects(client):
        assert time.monotonic() < deadline
        time.sleep(0.05)
