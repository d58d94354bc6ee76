"""A Parquet table of 16 numeric columns and 4 factors, on two single-threaded Dask workers."""

import os
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, wait

import logitcore as lc
from harness import Comparison, run_timed
from logitcore.partitions import PartitionedTable
from problem import get_peak_megabytes, measure_added_megabytes

# If set, it replaces every row count. 50,000,000 rows take 7 GB in the temporary directory.
ROW_COUNT_VARIABLE = "LOGITCORE_PARTITIONED_ROWS"
ROWS = {"peer": 5_000_000, "read": 50_000_000, "mcmc": 50_000_000}
ROWS_PER_FILE = 500_000
NUMERIC_NAMES = [f"x{j}" for j in range(16)]
LEVEL_COUNTS = {"f0": 3, "f1": 5, "f2": 8, "f3": 20}
FORMULA = f"y ~ {' + '.join([*NUMERIC_NAMES, *LEVEL_COUNTS])}"


class Measurement(NamedTuple):
    result: object
    seconds: float
    cpu_seconds: float  # of the client, the scheduler and the workers
    pass_count: int


def list_levels(name):
    return [f"level {k:02}" for k in range(LEVEL_COUNTS[name])]


def write_file(directory, index, row_count):
    rng = np.random.default_rng(index)
    X = rng.standard_normal((len(NUMERIC_NAMES), row_count))
    columns, eta = dict(zip(NUMERIC_NAMES, X, strict=True)), np.linspace(-0.4, 0.4, len(X)) @ X - 1
    for name, level_count in LEVEL_COUNTS.items():
        codes = rng.integers(0, level_count, row_count)
        columns[name] = pd.array(list_levels(name), dtype="str").take(codes)
        eta += np.linspace(-0.5, 0.5, level_count)[codes]
    columns["y"] = (eta + rng.logistic(size=row_count) > 0).astype(np.int8)
    pd.DataFrame(columns).to_parquet(Path(directory, f"part-{index:05}.parquet"))


@contextmanager
def start_client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


@contextmanager
def write_table(row_count):
    """Yield a directory of Parquet files."""
    sizes = np.diff([*range(0, row_count, ROWS_PER_FILE), row_count]).tolist()
    with TemporaryDirectory() as directory:
        with start_client() as client:
            client.gather(client.map(partial(write_file, directory), range(len(sizes)), sizes))
        yield directory


def measure_call(client, call):
    def get_cpu_seconds():
        return time.process_time() + sum(client.run(time.process_time).values())

    reduce = PartitionedTable.reduce
    with mock.patch.object(PartitionedTable, "reduce", autospec=True, side_effect=reduce) as spy:
        start = get_cpu_seconds()
        result, seconds = run_timed(call)
        return Measurement(result, seconds, get_cpu_seconds() - start, spy.call_count)


def measure_best(client, calls, round_count=2):
    """Interleave `calls`, and return the fastest measurement of each."""
    rounds = [[measure_call(client, call) for call in calls] for _ in range(round_count)]
    return [min(repeats, key=lambda x: x.seconds) for repeats in zip(*rounds, strict=True)]


def compare_measurements(label, measured, baseline_name, baseline):
    yield Comparison(label, measured.seconds, baseline_name, baseline.seconds, "s")
    yield Comparison("  CPU time", measured.cpu_seconds, baseline_name, baseline.cpu_seconds, "s")


def compare_memory(client, call):
    if not Path("/proc/self/status").exists():
        return
    megabytes = measure_added_megabytes(call)
    peak_megabytes = max(client.run(get_peak_megabytes).values())
    yield Comparison("  peak memory of a worker", peak_megabytes, "the limit", 1500, "MB")
    yield Comparison("  memory added to the client", megabytes, "a worker", peak_megabytes, "MB")


def read_table(directory):
    """Load every partition, and return none of its rows."""
    return dd.read_parquet(directory).map_partitions(lambda frame: frame.iloc[:0].copy()).compute()


def fit_table(directory):
    fit = lc.fit(FORMULA, dd.read_parquet(directory))
    return fit.coef, fit.se


def sample_posterior(directory):
    return lc.mcmc(FORMULA, dd.read_parquet(directory), seed=0).summary()


def fit_with_dask_glm(directory, persists):
    """It is given the levels, and computes no errors. `persists` keeps the design in memory."""
    from dask_glm.algorithms import newton

    frame = dd.read_parquet(directory)
    frame = frame.astype({name: pd.CategoricalDtype(list_levels(name)) for name in LEVEL_COUNTS})
    frame = dd.get_dummies(frame.assign(intercept=1.0), drop_first=True, dtype=float)
    names = ["intercept", *(name for name in frame.columns if name not in ("y", "intercept"))]
    matrix = frame[[*names, "y"]].astype(float).to_dask_array(lengths=None if persists else True)
    if persists:
        wait(matrix := matrix.persist())
        matrix.compute_chunk_sizes()
    return newton(matrix[:, :-1], matrix[:, -1], tol=1e-4, normalize=False)


def compare_with_dask_glm(client, directory, label):
    (fit,) = measure_best(client, [partial(fit_table, directory)])
    for name, persists in {"dask-glm newton": False, "same, persisted": True}.items():
        peer = measure_call(client, partial(fit_with_dask_glm, directory, persists))
        np.testing.assert_allclose(fit.result[0], peer.result, atol=1e-8)
        yield from compare_measurements(f"fit, {label}", fit, name, peer)


def compare_with_read(client, directory, label):
    calls = [partial(fit_table, directory), partial(read_table, directory)]
    fit, read = measure_best(client, calls)
    megabytes = 1e-6 * sum(path.stat().st_size for path in Path(directory).iterdir())
    yield from compare_measurements(f"fit, {label}", fit, "one read", read)
    yield Comparison("  passes", fit.pass_count, "one read", 1, "passes")
    yield Comparison("  Parquet read", fit.pass_count * megabytes, "one read", megabytes, "MB")
    yield from compare_memory(client, calls[0])


def compare_mcmc_with_fit(client, directory, label):
    calls = [partial(sample_posterior, directory), partial(fit_table, directory)]
    mcmc, fit = measure_best(client, calls)
    yield from compare_measurements(f"mcmc, {label}", mcmc, "fit", fit)
    yield Comparison("  passes", mcmc.pass_count, "fit", fit.pass_count, "passes")
    yield from compare_memory(client, calls[0])


def run_suite(row_names=()):
    compare = {
        "peer": compare_with_dask_glm,
        "read": compare_with_read,
        "mcmc": compare_mcmc_with_fit,
    }
    row_counts = {x: int(os.environ.get(ROW_COUNT_VARIABLE, ROWS[x])) for x in row_names or ROWS}
    for row_count in dict.fromkeys(row_counts.values()):
        with write_table(row_count) as directory:
            for name in (x for x, count in row_counts.items() if count == row_count):
                with start_client() as client:  # Each row has new workers, for their peak memory.
                    yield from compare[name](client, directory, f"{row_count:,} rows")
