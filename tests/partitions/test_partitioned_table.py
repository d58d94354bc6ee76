"""A pass visits each row once, in order, and leaves nothing behind."""

import _thread
import signal
import time
from operator import add

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster, get_worker

import logitcore as lc
from logitcore.partitions import PartitionedTable, polars_source, take_rows

TABLE = pd.DataFrame({"a": np.arange(1000), "b": np.arange(1000) % 7, "^.*$": 0.5})
TIMEOUT_SECONDS = 10


@pytest.fixture(autouse=True)
def _use_small_partitions(monkeypatch):
    monkeypatch.setattr(polars_source, "MAX_PARTITION_ROWS", 150)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("partitions")
    dd.from_pandas(TABLE, npartitions=5).to_parquet(path / "parquet", write_index=False)
    TABLE.to_csv(path / "table.csv", index=False)
    return path


@pytest.fixture(scope="module")
def cluster_client():
    options = {
        "host": "127.0.0.1",
        "protocol": "tcp",
        "dashboard_address": None,
        "worker_dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster_client):
    with dask.config.set(scheduler=cluster_client):
        yield cluster_client


@pytest.fixture(params=["threads", "client"])
def scheduler(request):
    if request.param == "client":
        yield request.getfixturevalue("client")
    else:
        yield None


def collect_values(frame, name="a"):
    table = PartitionedTable.from_frame(frame, "data").select([name])
    return table.reduce(lambda x, _: list(x[name]), add, "Reading")


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_idle(client):
    cluster = client.cluster
    return not cluster.scheduler.tasks and not any(x.data for x in cluster.workers.values())


def test_each_source_gives_its_rows_in_order(directory, scheduler):
    parquet, expected = pl.scan_parquet(directory / "parquet"), TABLE.a.tolist()
    for frame in (
        dd.read_parquet(directory / "parquet"),
        dd.read_csv(directory / "table.csv", blocksize=2000),
        dd.from_pandas(TABLE, npartitions=3).repartition(npartitions=7),
        dd.from_pandas(TABLE, npartitions=3).persist(),
        parquet,
        parquet.filter(pl.col("b") < 7),
        pl.scan_csv(directory / "table.csv"),
        pl.from_pandas(TABLE).lazy(),
    ):
        assert collect_values(frame) == expected
    assert collect_values(parquet.filter(pl.col("b") < 0)) == []
    assert collect_values(parquet, "^.*$") == [0.5] * len(TABLE)


def test_query_without_a_repeatable_order_gives_each_row_once(directory, scheduler):
    frame = pl.scan_parquet(directory / "parquet")
    for query in (frame.unique(), frame.group_by("a").len(), frame.join(frame, on="a")):
        assert sorted(collect_values(query)) == TABLE.a.tolist()


def test_parquet_partitions_run_on_the_workers_and_keep_their_indices(directory, client):
    def describe_partition(frame, index):
        return [(index, len(frame), list(frame.columns), get_worker().address)]

    for frame, lengths in (
        (dd.read_parquet(directory / "parquet"), [200] * 5),
        (pl.scan_parquet(directory / "parquet"), [150] * 6 + [100]),
    ):
        table = PartitionedTable.from_frame(frame, "data").select(["b"])
        results = table.reduce(describe_partition, add, "Reading")
        assert [x[:3] for x in results] == [(k, n, ["b"]) for k, n in enumerate(lengths)]
        wait_until(lambda: is_idle(client))


def test_few_partitions_are_spread_over_the_workers(client):
    table = PartitionedTable.from_frame(dd.from_map(lambda _: TABLE, range(2), meta=TABLE), "data")
    assert len(table.reduce(lambda *_: {get_worker().address}, set.union, "Reading")) == 2


def test_merge_tree_is_the_same_with_and_without_a_client(directory, cluster_client):
    table = PartitionedTable.from_frame(pl.scan_parquet(directory / "parquet"), "data")
    arguments = lambda _, index: index, lambda *pair: pair, "Reading"
    with dask.config.set(scheduler=cluster_client):
        assert table.reduce(*arguments) == (((0, 1), (2, 3)), ((4, 5), 6))
    assert table.reduce(*arguments) == (((0, 1), (2, 3)), ((4, 5), 6))


@pytest.fixture
def _handle_interrupts():
    """A shell starts a background job with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("_handle_interrupts")
@pytest.mark.parametrize("progress", [False, True])
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_error_or_interrupt_cancels_the_other_tasks(tmp_path, scheduler, error, progress):
    def run_task(_, index):
        try:
            (tmp_path / "first").touch(exist_ok=False)
        except FileExistsError:
            (tmp_path / str(index)).touch()
            time.sleep(0.05)
            return 0
        return 1 / 0 if error is ZeroDivisionError else _thread.interrupt_main() or 0

    table = PartitionedTable.from_frame(dd.from_pandas(TABLE, npartitions=100), "data", threads=2)
    table.progress = progress
    with pytest.raises(error) as raised:  # It keeps the traceback.
        table.reduce(run_task, add, "Reading")
    if scheduler is not None:
        wait_until(lambda: is_idle(scheduler))
    time.sleep(0.15)
    assert raised.type is error
    assert len(list(tmp_path.iterdir())) < 30


def test_progress_bar_counts_partitions(directory, scheduler, capsys):
    for frame, count in (
        (dd.read_parquet(directory / "parquet"), "5/5"),
        (pl.scan_parquet(directory / "parquet"), "7/7"),
        (pl.scan_csv(directory / "table.csv"), "7it"),
    ):
        table = PartitionedTable.from_frame(frame, "data")
        table.progress = True
        assert table.reduce(lambda x, _: len(x), add, "Counting") == len(TABLE)
        output = capsys.readouterr().err
        assert "Counting" in output
        assert count in output


def test_table_that_changes_between_passes_is_refused(tmp_path):
    TABLE.to_csv(path := tmp_path / "table.csv", index=False)
    table = PartitionedTable.from_frame(pl.scan_csv(path), "data")
    table.reduce(lambda *_: 0, add, "Reading")
    TABLE[:900].to_csv(path, index=False)
    with pytest.raises(lc.DataError, match="had 1,000 rows in one pass, and 900 in another"):
        table.reduce(lambda *_: 0, add, "Reading")


def test_taken_rows_keep_their_values():
    frame = pl.DataFrame({"text": ["a long label, which is not stored inline", None, "b"]})
    assert take_rows(frame, np.array([2, 1, 0])).equals(frame.reverse())
