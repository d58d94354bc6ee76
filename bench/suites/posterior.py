"""Gibbs sampling, the probit and cloglog links, and posterior summaries and predictions."""

import warnings
from functools import partial

import arviz
import numpy as np
from scipy import special

import logitcore as lc
from harness import compare_times
from peers import numpy_samplers
from tables import load_framingham, load_loans


def compare_gibbs(table, iteration_count=1000):
    design, prior_sd = table.build_standardized_design()
    options = {"sampler": "gibbs", "chains": 1, "burn": 0, "seed": 0, "threads": 1}
    call = partial(lc.mcmc, table.predictors, table.y, iteration_count, **options)
    rng = np.random.default_rng(0)
    baseline = partial(numpy_samplers.sample_gibbs, design, table.y, prior_sd, iteration_count, rng)
    baselines = {"polyagamma, NumPy": baseline}
    label = f"Gibbs, per iteration, {table.name}"
    return compare_times(label, call, baselines, "µs", iteration_count)


def compare_summary(table, sampler_name, **options):
    posterior = lc.mcmc(table.X, table.y, 25_500, seed=0, threads=1, progress=False, **options)
    baseline = partial(arviz.summary, arviz.convert_to_dataset(posterior.draws), round_to="none")
    np.testing.assert_allclose(posterior.summary()["ess_bulk"], baseline()["ess_bulk"])
    label = f"summary of 4 x 25,000 {sampler_name} draws"
    return compare_times(label, posterior.summary, {"ArviZ": baseline})


def compare_links(table):
    """The baseline only evaluates the log likelihood in NumPy, once per iteration of `mcmc`."""
    signed_design = np.column_stack([np.ones(len(table.y)), table.X]) * (2 * table.y - 1)[:, None]

    def compute_probit_log_likelihood(signed_eta):
        return special.log_ndtr(signed_eta).sum(axis=1)

    def compute_cloglog_log_likelihood(signed_eta):
        rates = np.exp(signed_eta * (2 * table.y - 1))
        return np.log(-np.expm1(-rates[:, table.y == 1])).sum(axis=1) - rates @ (1 - table.y)

    def evaluate_draws(log_likelihood, draws):
        return [log_likelihood(chunk @ signed_design.T) for chunk in np.array_split(draws, 500)]

    for link, log_likelihood in {
        "probit": compute_probit_log_likelihood,
        "cloglog": compute_cloglog_log_likelihood,
    }.items():
        call = partial(lc.mcmc, table.X, table.y, link=link, seed=0, threads=1)
        draws = call(iters=3000).draws.reshape(10_000, -1)
        baseline = partial(evaluate_draws, log_likelihood, draws)
        yield compare_times(f"default run, {link}", call, {"NumPy likelihoods": baseline})


def compare_pointwise_statistics(table):
    posterior = lc.mcmc(table.X, table.y, seed=0, threads=1)
    pooled_draws = posterior.draws.reshape(-1, len(posterior.names))
    design = np.column_stack([np.ones(len(table.y)), table.X])

    def generate_probabilities():
        return (1 / (1 + np.exp(-chunk @ pooled_draws.T)) for chunk in np.array_split(design, 300))

    def compute_arviz_elpd():
        log_likelihood = -np.log1p(np.exp(posterior.draws @ design.T * (1 - 2 * table.y)))
        data = arviz.from_dict(
            {"posterior": {"x": posterior.draws}, "log_likelihood": {"y": log_likelihood}}
        )
        return arviz.loo(data).elpd

    def compute_means():
        return [p.mean(axis=1) for p in generate_probabilities()]

    def compute_intervals():
        return [
            (p.mean(axis=1), np.quantile(p, [0.025, 0.975], axis=1))
            for p in generate_probabilities()
        ]

    np.testing.assert_allclose(posterior.loo().elpd, compute_arviz_elpd(), rtol=1e-5)
    predict_means = partial(posterior.predict, table.X)
    predict_intervals = partial(predict_means, interval=0.95)
    yield compare_times("loo", posterior.loo, {"ArviZ": compute_arviz_elpd})
    yield compare_times("predict", predict_means, {"NumPy": compute_means})
    yield compare_times("predict with intervals", predict_intervals, {"NumPy": compute_intervals})


def run_suite():
    table = load_framingham()
    with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
        yield compare_gibbs(table)
        yield compare_gibbs(load_loans(), iteration_count=100)
        yield compare_summary(table, "default")
        yield compare_summary(table, "walk", sampler="walk")
        yield from compare_links(table)
        yield from compare_pointwise_statistics(table)
