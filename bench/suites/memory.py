"""The increase in peak memory of a new process, at 1,000,000 x 50 and on a real table."""

import multiprocessing
import resource
import sys
import warnings

import logitcore as lc
from harness import Comparison
from problem import measure_added_megabytes
from tables import load_flights, simulate_binary

CALLS = {
    "fit": lc.fit,
    "mcmc, walk": lambda X, y: lc.mcmc(X, y, 4, 0.005),
    "mcmc, default sampler": lambda X, y: lc.mcmc(X, y, 200),
    "mcmc, hmc": lambda X, y: lc.mcmc(X, y, 20, sampler="hmc"),
}


def get_peak_bytes():
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return bytes_per_unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def measure_memory(name):
    table = simulate_binary(1_000_000, 50)
    initial_bytes = get_peak_bytes()
    with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
        CALLS[name](table.X, table.y)
    megabytes = (get_peak_bytes() - initial_bytes) / 1e6
    return Comparison(name, megabytes, "1.3 times X", 1.3e-6 * table.X.nbytes, "MB")


def measure_flights_memory():
    table = load_flights()
    with warnings.catch_warnings(action="ignore", category=lc.SeparationWarning):
        megabytes = measure_added_megabytes(lambda: lc.fit(table.predictors, table.y))
    return Comparison(f"fit, {table.name}", megabytes, "dense X", 1e-6 * table.X.nbytes, "MB")


def run_suite():
    # A spawned process inherits its parent's ru_maxrss; a fork server's child does not.
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        yield from pool.imap(measure_memory, CALLS)
        if sys.platform == "linux":
            yield pool.apply(measure_flights_memory)
