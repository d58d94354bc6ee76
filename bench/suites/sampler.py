"""The default sampler: the minimum bulk or tail ESS, by ArviZ, per second of the whole call."""

from functools import partial

import arviz
import numpy as np

import logitcore as lc
from harness import Comparison, pin_to_one_core, run_timed
from peers import jax_samplers, numpy_samplers
from tables import load_framingham, load_loans, simulate_binary


def compute_ess_rate(draws, seconds):
    dataset = arviz.convert_to_dataset(np.asarray(draws))
    ess = min(arviz.ess(dataset, method=method)["x"].min().item() for method in ("bulk", "tail"))
    return ess / seconds


def measure_ess_rate(sampler, seed):
    return compute_ess_rate(*run_timed(partial(sampler, seed)))


def compare_samplers(table, step_counts, iteration_count, run_count):
    """Each HMC baseline reports its best rate over `step_counts`, BlackJAX with 1 or 4 chains."""
    run_mcmc = partial(lc.mcmc, table.predictors, table.y, threads=1, progress=False)
    sampler_name = run_mcmc(seed=0).sampler
    design, prior_sd = table.build_standardized_design()
    model_arrays = design, table.y, prior_sd

    def make_numpy_sampler(algorithm, **options):
        return lambda seed: algorithm(*model_arrays, np.random.default_rng(seed), **options)

    baselines = [make_numpy_sampler(numpy_samplers.sample_independence)]
    if sampler_name == "hmc":
        baselines = [
            make_numpy_sampler(numpy_samplers.sample_hmc, step_count=step_count)
            for step_count in step_counts
        ]
    samplers = [lambda seed: run_mcmc(seed=seed).draws, *baselines]
    rounds = [
        [measure_ess_rate(sampler, seed) for sampler in samplers] for seed in range(run_count)
    ]
    ess_rate, *numpy_rates = np.median(rounds, axis=0)
    make_comparison = partial(Comparison, f"{table.name} ({sampler_name})", ess_rate, unit="ESS/s")
    yield make_comparison("same algorithm in NumPy", max(numpy_rates))

    run_blackjax = partial(jax_samplers.sample_blackjax_hmc, *model_arrays)
    blackjax_rates = [
        compute_ess_rate(*run_blackjax(step_count, chain_count, iteration_count // chain_count))
        for step_count in step_counts
        for chain_count in (1, 4)
    ]
    yield make_comparison("BlackJAX", max(blackjax_rates))
    nuts_run = jax_samplers.sample_binary_nuts(*model_arrays, iteration_count // 4)
    yield make_comparison("NumPyro", compute_ess_rate(*nuts_run))


ROWS = {
    "small": lambda: compare_samplers(load_framingham(114), (3, 4, 6, 8), 8000, 5),
    "framingham": lambda: compare_samplers(load_framingham(), (2, 3, 4), 8000, 5),
    "wide": lambda: compare_samplers(simulate_binary(1000, 200), (4, 6, 8, 11), 8000, 3),
    "tall": lambda: compare_samplers(simulate_binary(100_000, 30), (2, 3), 2000, 1),
    "loans": lambda: compare_samplers(load_loans(2000), (4, 8), 2000, 1),
}


def run_suite(row_names=ROWS):
    with pin_to_one_core():
        for name in row_names:
            yield from ROWS[name]()
