"""The samplers with and without each heuristic: the minimum ESS per CPU second, and the errors."""

import time
import warnings
from dataclasses import dataclass
from unittest import mock

import numpy as np

import logitcore as lc
from hard_posteriors import build_mcmc_cases, build_rjmcmc_cases
from harness import Comparison
from logitcore.bayes.run import SamplingOptions

# A heuristic, a posterior that it is meant for, and the number of seeds. A heuristic that prevents
# a rare failure needs many seeds.
EXPERIMENTS = [
    ("independence", "nearly Gaussian, 3000 x 18", 4),
    ("antithetic_pairs", "few events, 500 x 6", 12),
    ("kish_count", "mild skew, independence", 40),
    ("hmc_fallback", "one event", 8),
    ("hmc_fallback", "separation, Cauchy", 4),
    ("tail_probe", "separation, no burn-in", 8),
    ("weight_probe", "mild skew, 500 x 31", 12),
    ("harmonic_integrator", "skewed columns, 1000 x 9", 6),
    ("harmonic_integrator", "rare indicators, 1000 x 9", 6),
    ("harmonic_integrator", "wide, 500 x 101", 4),
    ("prewhitening", "separation, 60 x 5", 12),
    ("prewhitening", "wide, 500 x 101", 4),
    ("short_steps", "one event", 100),
    ("curvature_metric", "wide, 500 x 101", 4),
    ("harmonic_integrator", "loans, 2000 rows", 2),
    ("moment_metric", "separation, 60 x 5", 12),
    ("trimming", "separation, Cauchy", 12),
    ("initial_halving", "separation, no burn-in", 40),
    ("slice_fallback", "separation, wide normal", 4),
    ("slice_fallback", "cumulative, 40 rows, 8 levels", 4),
    ("slice_fallback", "outlier", 8),
    ("steep_parameters", "rare amount, 1000 x 7", 4),
    ("scale_moves", "empty levels, Cauchy", 3),
    ("repeats", "separation, Cauchy, 100 x 13", 3),
    ("mode_jumps", "contradicted t", 4),
    ("paired_jumps", "contradicted t, equal columns", 3),
    ("outlying_rows", "Jeffreys, outlier", 4),
    ("tail_jumps", "eventless group, Cauchy, hmc", 4),
    ("subsampling", "nearly Gaussian, 30,000 x 21", 2),
    ("row_directions", "nearly Gaussian, 100,000 x 31", 4),
    ("mean_slope", "few events, 30,000 x 21", 4),
    ("more_exact_rows", "skewed, 100,000 x 21", 4),
    ("tail_weights", "skewed, 300,000 x 31", 4),
    ("birth_death_sweeps", "rjmcmc, separation", 3),
    ("scale_moves", "rjmcmc, separation", 3),
    ("lookahead", "rjmcmc, 100,000 x 30", 2),
    ("segments", "rjmcmc, 114 x 18", 6),
    ("lazy_acceptance", "rjmcmc, no information", 4),
    ("birth_rates", "rjmcmc, 200 x 1000", 2),
    ("size_rates", "rjmcmc, large factors", 4),
    ("swaps", "rjmcmc, correlated blocks", 4),
    ("sign_constraints", "rjmcmc, outlier", 3),
    ("graph_jumps", "rjmcmc, contradicted t", 4),
    ("adjacent_modes", "rjmcmc, collinear groups", 3),
    ("collinear_groups", "rjmcmc, collinear groups", 3),
    ("group_exchange", "rjmcmc, competing groups", 4),
    ("full_model_start", "rjmcmc, 12 collinear columns", 4),
]


@dataclass(frozen=True)
class Measurement:
    seconds_per_effective_draw: float
    error: float
    has_converged: bool


def compute_min_ess(result):
    """Return the minimum bulk or tail ESS; a quantity with a constant chain counts as 1."""
    values = result.draws
    if hasattr(result, "indicators"):
        is_uncertain = np.abs(result.inclusion.to_numpy() - 0.5) < 0.45
        is_included = (values != 0).mean(axis=(0, 1)) > 0.5
        values = np.dstack([result.indicators[..., is_uncertain], values[..., is_included]])
    return np.nan_to_num(np.fmin(lc.ess(values), lc.ess(values, "tail")), nan=1).min()


def measure(case, seed, disabled_heuristics):
    to_native = SamplingOptions.to_native

    def to_ablated_native(*arguments):
        options = to_native(*arguments)
        for name in disabled_heuristics:
            options.disable_heuristic(name)
        return options

    with (
        mock.patch.object(SamplingOptions, "to_native", to_ablated_native),
        warnings.catch_warnings(action="ignore"),
    ):
        start = time.process_time()
        result = case.sample(seed=seed, threads=1, progress=False)
        seconds = time.process_time() - start
        error = case.compute_error(result) if case.compute_error else np.nan
        return Measurement(seconds / compute_min_ess(result), error, result.converged)


def compare_heuristic(heuristic, case_name, case, seed_count):
    # The two variants alternate, because a core's speed can drift.
    pairs = [
        (measure(case, seed, []), measure(case, seed, [heuristic])) for seed in range(seed_count)
    ]
    variants = list(zip(*pairs, strict=True))
    rates = [1 / np.mean([run.seconds_per_effective_draw for run in runs]) for runs in variants]
    errors = [max(run.error for run in runs) for runs in variants]
    failures = [f"{sum(not run.has_converged for run in runs)}/{seed_count}" for runs in variants]
    label = f"{heuristic}: {case_name} ({failures[0]} warn)"
    baseline_name = f"off ({failures[1]} warn)"
    yield Comparison(label, rates[0], baseline_name, rates[1], "ESS/s")
    if case.compute_error:
        # An error below this is not resolved by the draws.
        errors = np.maximum(errors, 1e-3)
        yield Comparison(label, errors[0], baseline_name, errors[1], "error")


ROWS = dict.fromkeys(heuristic for heuristic, _, _ in EXPERIMENTS)


def run_suite(row_names=ROWS):
    cases = build_mcmc_cases() | build_rjmcmc_cases()
    for heuristic, case_name, seed_count in EXPERIMENTS:
        if heuristic in row_names:
            yield from compare_heuristic(heuristic, case_name, cases[case_name], seed_count)
