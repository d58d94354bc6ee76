"""Priors by term, draws from the prior, simulated outcomes, predictive checks and `compare_loo`."""

import warnings
from functools import partial

import arviz
import numpy as np
from matplotlib.figure import Figure
from scipy import linalg, special

import logitcore as lc
from harness import compare_times
from tables import load_flights, load_framingham, load_loans

ROWS = ("small", "large", "families")


def add_intercept(table):
    return np.column_stack([np.ones(len(table.y)), table.X])


def pool_draws(posterior, thin):
    return posterior.draws[:, ::thin].reshape(-1, posterior.draws.shape[-1])


def compare_prior_by_term(table):
    """The baseline is Newton's method on standardised columns, with one prior sd changed."""
    prior = {lc.laplace(table.predictors, table.y).names[1]: lc.Normal(0, 0.35)}

    def approximate_in_numpy():
        X, sds = table.build_standardized_design()
        sds[1], theta, step = 0.35, np.zeros(len(sds)), np.inf
        while np.abs(step).max() > 1e-8:
            p = special.expit(X @ theta)
            precision = (X.T * (p * (1 - p))) @ X + np.diag(sds**-2)
            step = linalg.solve(precision, (table.y - p) @ X - theta / sds**2, assume_a="pos")
            theta += step
        return theta, linalg.inv(precision)

    call = partial(lc.laplace, table.predictors, table.y, prior=prior, threads=1)
    label = f"laplace with a prior by term, {table.name}"
    return compare_times(label, call, {"NumPy": approximate_in_numpy})


def compare_prior_draws(table):
    def draw_in_numpy():
        X, is_binary = table.X, np.isin(table.X, (0, 1)).all(axis=0)
        centres, scales = np.where(is_binary, 0, X.mean(0)), np.where(is_binary, 1, X.std(0))
        rng = np.random.default_rng(0)
        slopes = rng.normal(0, 2.5, (8000, X.shape[1])) / scales
        return np.column_stack([rng.normal(0, 10, 8000) - slopes @ centres, slopes])

    call = partial(lc.mcmc, table.predictors, table.y, prior_only=True, seed=0, threads=1)
    return compare_times(f"prior_only, {table.name}", call, {"NumPy": draw_in_numpy})


def compare_simulation(table, posterior, thin):
    X, draws, rng = add_intercept(table), pool_draws(posterior, thin), np.random.default_rng(0)

    def simulate_in_numpy():
        return rng.random((len(draws), len(X))) < special.expit(draws @ X.T)

    call = partial(posterior.simulate_outcomes, seed=0, thin=thin)
    label = f"simulate_outcomes, {len(draws):,} draws, {table.name}"
    return compare_times(label, call, {"NumPy": simulate_in_numpy})


def compare_check(table, posterior, replicate_count):
    X, rng = add_intercept(table), np.random.default_rng(0)
    draws = pool_draws(posterior, 1)[:replicate_count]

    def check_in_numpy():
        order = (X @ posterior.coef.to_numpy()).argsort()
        outcomes = rng.random((len(draws), len(X))) < special.expit(draws @ X[order].T)
        rates = [x.mean(axis=1) for x in np.array_split(outcomes, 10, axis=1)]
        ax = Figure().subplots()
        ax.vlines(range(10), *np.quantile(rates, [0.025, 0.975], axis=1))
        ax.plot([x.mean() for x in np.array_split(table.y[order], 10)], "o")

    def check():
        lc.plot.predictive_check(posterior, replicates=replicate_count, ax=Figure().subplots())

    label = f"predictive_check, {replicate_count:,} replicates, {table.name}"
    return compare_times(label, check, {"NumPy": check_in_numpy})


def compare_loo(table):
    """ArviZ is given the log likelihoods."""
    columns = {"full": table.X, "half": table.X[:, ::2]}
    posteriors = {k: lc.mcmc(X, table.y, 1000, seed=0, threads=1) for k, X in columns.items()}
    trees = {k: x.to_arviz(log_likelihood=True) for k, x in posteriors.items()}
    baseline = partial(arviz.compare, trees, method="pseudo-BMA", round_to="none")
    call = partial(lc.compare_loo, posteriors)
    np.testing.assert_allclose(call()["se_diff"], baseline()["dse"].astype(float), rtol=0.01)
    return compare_times(f"compare_loo, 2 x 2,000 draws, {table.name}", call, {"ArviZ": baseline})


def compare_binary(table, thin, replicate_count):
    posterior = lc.laplace(table.predictors, table.y, threads=1)
    yield compare_prior_by_term(table)
    yield compare_prior_draws(table)
    yield compare_simulation(table, posterior, thin)
    yield compare_check(table, posterior, replicate_count)


def compare_families(thin=8):
    table, rng = load_loans(is_ordinal=True), np.random.default_rng(0)
    ordinal = lc.laplace(table.predictors, table.y, family="cumulative", threads=1)

    def simulate_levels():
        slopes, thresholds = np.split(pool_draws(ordinal, thin), [table.X.shape[1]], axis=1)
        latent = slopes @ table.X.T + rng.logistic(size=(len(slopes), len(table.y)))
        return sum(latent > threshold[:, None] for threshold in thresholds.T)

    call = partial(ordinal.simulate_outcomes, seed=0, thin=thin)
    yield compare_times(f"simulate ordinal, {table.name}", call, {"NumPy": simulate_levels})

    table = load_loans()
    cases, controls = (np.flatnonzero(table.y == k) for k in (1, 0))
    rows = np.column_stack([cases[:1500], controls[:6000].reshape(-1, 4)]).ravel()
    X, sets = table.X[rows, :8], np.arange(len(rows)) // 5
    matched = lc.laplace(X, table.y[rows], strata=sets, threads=1)

    def simulate_sets():
        logits = (pool_draws(matched, thin) @ X.T).reshape(-1, 1500, 5)
        return np.eye(5)[(logits + rng.gumbel(size=logits.shape)).argmax(axis=2)]

    call = partial(matched.simulate_outcomes, seed=0, thin=thin)
    yield compare_times("simulate 1,500 sets of 1:4, loans", call, {"NumPy": simulate_sets})


def run_suite(rows=ROWS):
    with warnings.catch_warnings(action="ignore"):
        if "small" in rows:
            yield from compare_binary(load_framingham(), thin=1, replicate_count=1000)
            yield compare_loo(load_framingham())
        if "large" in rows:
            table = load_flights(columns=["distance", "minute", "carrier", "origin", "month"])
            yield from compare_binary(table, thin=40, replicate_count=100)
        if "families" in rows:
            yield from compare_families()
