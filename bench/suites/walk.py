"""Componentwise Metropolis, `mcmc(X, y, iters, eps)`: the time per coefficient update."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

import logitcore as lc
from harness import compare_thread_counts, compare_times
from peers import numpy_walk
from peers.numpy_samplers import fit_laplace
from tables import load_flights, load_framingham, load_loans, simulate_binary

BASELINE_SAMPLERS = {
    "tuned NumPy": numpy_walk.sample_tuned,
    "published NumPy": numpy_walk.sample_published,
}


def run_walk(table, sweep_count, eps, **options):
    with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
        return lc.mcmc(
            table.predictors, table.y, sweep_count, eps, seed=0, progress=False, **options
        )


def compare_samplers(table, sweep_count, eps, baseline_sweep_count=None, names=BASELINE_SAMPLERS):
    """logitcore runs four chains of `sweep_count` sweeps; NumPy runs one, by default a tenth."""
    design, prior_sd = table.build_standardized_design()
    mode = fit_laplace(design, table.y, prior_sd)[0]
    baseline_sweep_count = baseline_sweep_count or sweep_count // 10
    call = partial(run_walk, table, sweep_count, eps, threads=1)
    for name in names:
        sampler = BASELINE_SAMPLERS[name]
        rng = np.random.default_rng(0)
        baseline = partial(sampler, design, table.y, prior_sd, mode, baseline_sweep_count, eps, rng)
        row = compare_times(table.name, call, {name: baseline}, "µs", operation_count=len(mode))
        yield replace(
            row,
            value=row.value / (4 * sweep_count),
            baseline_value=row.baseline_value / baseline_sweep_count,
        )


def compare_threads():
    call = partial(run_walk, load_framingham(), 10_000, 0.1)
    yield compare_thread_counts("four chains of 10,000 sweeps", call)


ROWS = {
    "framingham": lambda: compare_samplers(load_framingham(), 5000, eps=0.1),
    "simulated": lambda: compare_samplers(simulate_binary(3658, 17), 5000, eps=0.1),
    "small": lambda: compare_samplers(load_framingham(114), 50_000, eps=0.1),
    "tall": lambda: compare_samplers(simulate_binary(100_000, 30), 200, eps=0.02),
    "flights": lambda: compare_samplers(load_flights(), 200, 0.02, 10, names=["tuned NumPy"]),
    "loans": lambda: compare_samplers(load_loans(), 200, eps=0.1),
    "threads": compare_threads,
}


def run_suite(row_names=ROWS):
    for name in row_names:
        yield from ROWS[name]()
