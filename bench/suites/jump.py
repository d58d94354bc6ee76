"""`rjmcmc`: the minimum ESS of the uncertain inclusion indicators, per second of the whole call."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

import logitcore as lc
from harness import Comparison, compare_times, pin_to_one_core, run_timed
from logitcore.diagnostics import quick_check
from peers import numpy_jump
from peers.numpy_samplers import fit_laplace
from subprocess_peer import make_r_peer
from tables import load_framingham, load_loans, simulate_sparse

BOOM = make_r_peer("BoomSpikeSlab", "boom.R")


def run_rjmcmc(table, *arguments, seed=0, **options):
    with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
        return lc.rjmcmc(
            table.predictors, table.y, *arguments, seed=seed, threads=1, progress=False, **options
        )


def sample_indicators(table, *arguments, **options):
    """Return the inclusion indicators from `rjmcmc`, and its time in seconds."""
    result, seconds = run_timed(partial(run_rjmcmc, table, *arguments, **options))
    return result.indicators, seconds


def sample_boom_indicators(design, y, prior_sd, iteration_count):
    """Return one chain's indicators after 5% burn-in, and its time in seconds."""
    outputs = BOOM.run_script(
        design=design, y=y, prior_sd=prior_sd, iteration_count=iteration_count
    )
    return outputs["indicators"][None, iteration_count // 20 :], outputs["seconds"].item()


def compute_ess_rate(indicators, seconds, is_uncertain):
    """An indicator that is constant in some chain has an ESS of one draw per chain."""
    ess = quick_check(indicators[..., is_uncertain].astype(float))["ess"]
    return np.nan_to_num(ess, nan=len(indicators)).min() / seconds


def compare_samplers(table, run_count, sweep_count, eps, boom_iterations):
    runs = [sample_indicators(table, seed=seed) for seed in range(run_count)]
    inclusion = np.mean([indicators for indicators, _ in runs], axis=(0, 1, 2))
    is_uncertain = np.abs(inclusion - 0.5) < 0.45
    ess_rate = np.median([compute_ess_rate(*run, is_uncertain) for run in runs])
    make_comparison = partial(Comparison, table.name, ess_rate, unit="ESS/s")
    birth_death_run = sample_indicators(table, sweep_count, eps, burn=sweep_count // 20)
    yield make_comparison("birth and death", compute_ess_rate(*birth_death_run, is_uncertain))

    if table.predictors is not table.X:  # The peers select single columns, and not factors.
        return
    design, prior_sd = table.build_standardized_design()
    if BOOM.is_available:
        boom_run = sample_boom_indicators(design, table.y, prior_sd, boom_iterations)
        yield make_comparison("BoomSpikeSlab", compute_ess_rate(*boom_run, is_uncertain))

    # logitcore runs four chains of sweep_count sweeps, and NumPy one chain of half that length.
    mode, sweep_count = fit_laplace(design, table.y, prior_sd)[0], sweep_count // 10
    rng = np.random.default_rng(0)
    baseline = partial(
        numpy_jump.sample_tuned, design, table.y, prior_sd, mode, sweep_count // 2, eps, rng
    )
    call, label = partial(run_rjmcmc, table, sweep_count, eps), f"{table.name}, birth-death sweep"
    row = compare_times(label, call, {"tuned NumPy": baseline}, "µs", operation_count=sweep_count)
    yield replace(row, value=row.value / 4, baseline_value=row.baseline_value * 2)


def compare_seeds(table):
    (indicators, seconds), (baseline_indicators, baseline_seconds) = (
        sample_indicators(table, inclusion=0.001, seed=seed) for seed in (0, 1)
    )
    differences = indicators.mean(axis=(0, 1)) - baseline_indicators.mean(axis=(0, 1))
    label = f"{table.name}, inclusion within {np.abs(differences).max():.3f}"
    return Comparison(label, 1e3 * seconds, "another seed", 1e3 * baseline_seconds, "ms")


SLOPES = [0.8, -0.5, 0.3, 0.1, -0.05, 0.03, 0.025, -0.02, 0.02, 0.015]
ROWS = {
    "framingham": lambda: compare_samplers(load_framingham(), 5, 30_000, 0.1, 3000),
    "small": lambda: compare_samplers(load_framingham(114), 5, 100_000, 0.5, 20_000),
    "tall": lambda: compare_samplers(simulate_sparse(100_000, 30, SLOPES), 1, 2000, 0.02, 200),
    "loans": lambda: compare_samplers(load_loans(1000), 1, 10_000, 0.2, 0),
    "wide": lambda: [compare_seeds(simulate_sparse(500, 5000, [1.2, -1, 0.8, -0.6, 0.5]))],
}


def run_suite(row_names=ROWS):
    with pin_to_one_core():
        for name in row_names:
            yield from ROWS[name]()
