"""The cost of a 10 times larger workload, against 10 times the base cost: 1x is linear scaling."""

import multiprocessing
import warnings
from functools import partial

import numpy as np

import logitcore as lc
from harness import Comparison, time_best
from problem import measure_added_megabytes
from tables import load_flights, simulate_binary


def make_row_workload(function, scale):
    table = simulate_binary(100_000 * scale, 20)
    return lambda: function(table.X, table.y, threads=1)


def make_iteration_workload(scale):
    table = simulate_binary(1000, 20)
    return lambda: lc.mcmc(table.X, table.y, 20_000 * scale, threads=1).summary()


def make_column_workload(scale):
    table = simulate_binary(500, 500 * scale)
    return lambda: lc.rjmcmc(table.X, table.y, inclusion=0.01 / scale, threads=1)


def make_level_workload(scale):
    """Both the levels and the rows are proportional to `scale`."""
    rng = np.random.default_rng(0)
    level_count = 50 * scale
    X = {"group": np.arange(400 * level_count) % level_count}
    y = rng.integers(0, 2, 400 * level_count)
    return lambda: lc.fit(X, y, categorical=["group"], threads=1)


def make_flights_workload(scale):
    table = load_flights(30_000 * scale)
    return lambda: lc.fit(table.predictors, table.y, penalty=lc.Ridge(1), threads=1)


WORKLOAD_FACTORIES = {
    "fit, 100,000 rows": partial(make_row_workload, lc.fit),
    "stepwise, 100,000 rows": partial(make_row_workload, lc.stepwise),
    "mcmc, 100,000 rows": partial(make_row_workload, lc.mcmc),
    "mcmc and summary, 20,000 iterations": make_iteration_workload,
    "rjmcmc, 500 columns": make_column_workload,
    "fit, 50 levels in 20,000 rows": make_level_workload,
    "ridge, 30,000 flights": make_flights_workload,
}


def measure_cost(name, scale):
    """Return the workload's time in ms and its increase of peak memory in MB."""
    call = WORKLOAD_FACTORIES[name](scale)
    with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
        megabytes = measure_added_megabytes(call)
        return 1e3 * time_best(call), megabytes


def run_suite():
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        for name in WORKLOAD_FACTORIES:
            costs = [pool.apply(measure_cost, (name, scale)) for scale in (1, 10)]
            for unit, base_cost, scaled_cost in zip(("ms", "MB"), *costs, strict=True):
                yield Comparison(
                    f"10 x {name}", scaled_cost, "10 x base cost", 10 * base_cost, unit
                )
