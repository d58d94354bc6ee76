"""The whole default `mcmc` call on tall tables, against other libraries' point estimates."""

import warnings
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

import logitcore as lc
import tables
from harness import Comparison, compare_thread_counts, compare_times, pin_to_one_core, time_once
from peers.numpy_subsampling import sample_subsampled
from problem import Problem
from suites.design_blocks import find_baselines


def run_mcmc(table):
    return lc.mcmc(table.predictors, table.y, seed=0, threads=1, progress=False)


def compute_min_ess(draws):
    return min(lc.ess(draws).min(), lc.ess(draws, "tail").min())


def build_label(table):
    return f"{table.name}, ESS {compute_min_ess(run_mcmc(table).draws):,.0f}"


def compare_with_scikit_learn(make_table, *arguments, includes_numpy=False):
    table = make_table(*arguments)
    estimator = LogisticRegression(alpha=0, solver="newton-cholesky")
    baselines = {"scikit-learn's estimate": partial(estimator.fit, table.X, table.y)}
    row = compare_times(build_label(table), partial(run_mcmc, table), baselines)
    yield row
    if includes_numpy:
        design, prior_sd = table.build_standardized_design()
        sample = partial(sample_subsampled, design, table.y, prior_sd, np.random.default_rng(0))
        name = f"subsampling in NumPy, ESS {compute_min_ess(sample()):,.0f}"
        yield compare_times(row.label, partial(run_mcmc, table), {name: sample})


def compare_with_fastest_estimate(load_table):
    table = load_table()
    with ExitStack() as stack:
        baselines = find_baselines(Problem(table.name, table.predictors, table.y), stack)
        row = compare_times(build_label(table), partial(run_mcmc, table), baselines)
    yield replace(row, baseline_name=f"the estimate of {row.baseline_name}")


def compare_summaries():
    """These read every row for every draw that they use."""
    table = tables.simulate_binary(100_000, 30)
    with pin_to_one_core(), warnings.catch_warnings(action="ignore"):
        posterior, sampling_ms = run_mcmc(table), 1e3 * time_once(partial(run_mcmc, table))
        for name in ("predict", "margins", "loo"):
            milliseconds = 1e3 * time_once(getattr(posterior, name))
            yield Comparison(f"{name}(), {table.name}", milliseconds, "mcmc", sampling_ms, "ms")


def compare_threads():
    """Every iteration reads all rows. The smaller table fits in the processor's cache."""
    for row_count, iteration_count in (100_000, 600), (300_000, 100):
        table = tables.simulate_binary(row_count, 30)
        options = {"sampler": "hmc", "chains": 1, "seed": 0, "progress": False}
        call = partial(lc.mcmc, table.X, table.y, iteration_count, **options)
        with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
            row = compare_thread_counts(f"one HMC chain, {table.name}", call, round_count=3)
        yield row


_compare_with_both = partial(compare_with_scikit_learn, includes_numpy=True)
ROWS = {
    "normal-small": partial(_compare_with_both, tables.simulate_binary, 100_000, 30),
    "normal-large": partial(_compare_with_both, tables.simulate_binary, 1_000_000, 50),
    "skewed": partial(compare_with_scikit_learn, tables.simulate_skewed, 300_000, 30),
    "flights": partial(compare_with_fastest_estimate, tables.load_flights),
    "loans": partial(compare_with_fastest_estimate, tables.load_loans),
    "threads": compare_threads,
    "summaries": compare_summaries,
}


def run_suite(row_names=ROWS):
    for name in row_names:
        yield from ROWS[name]()
