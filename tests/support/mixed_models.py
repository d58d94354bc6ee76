"""Simulated grouped tables, and dense marginal likelihoods that share no code with the core."""

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special, stats

LATENT_ERRORS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}


def simulate_groups(seed, group_count=30, size=8, sd=1.0, slope_sd=0.0, link="logit"):
    """`g` groups the rows, `parent` groups `g`, and `item` crosses both. `rating` is ordinal."""
    rng, row_count = np.random.default_rng(seed), group_count * size
    g = rng.permutation(np.arange(row_count) % group_count)
    x, item = rng.normal(1, 1, row_count), rng.integers(0, 5, row_count)
    table = pd.DataFrame({"g": g, "parent": g % 6, "item": item, "x": x})
    table["f"] = rng.choice(["a", "b", "c"], row_count)
    eta = 0.6 * x - 0.8 + 0.5 * (table.f == "b") + sd * rng.normal(size=group_count)[g]
    eta += slope_sd * (rng.normal(size=group_count)[g] * x + rng.normal(size=5)[item])
    latent = eta - LATENT_ERRORS[link].rvs(size=row_count, random_state=rng)
    return table.assign(y=1 * (latent > 0), rating=np.digitize(latent, [-1, 0, 1.5]))


def make_row_log_likelihood(outcomes, link, thresholds=None):
    """Return each row's log likelihood as a function of its predictor, over the last axis."""
    errors, outcomes = LATENT_ERRORS[link], np.asarray(outcomes)
    if thresholds is None:
        return lambda eta: np.where(outcomes, errors.logcdf(eta), errors.logsf(eta))
    limits = np.r_[-np.inf, thresholds, np.inf]
    return lambda eta: np.log(
        errors.cdf(limits[outcomes + 1] - eta) - errors.cdf(limits[outcomes] - eta)
    )


def integrate_intercepts(log_likelihood, eta, codes, sd):
    """The marginal log likelihood of random intercepts, by the trapezoidal rule."""
    nodes = np.linspace(-8, 8, 641)
    by_group = log_likelihood(eta + sd * nodes[:, None]) @ np.eye(codes.max() + 1)[codes]
    log_weights = special.log_softmax(-(nodes**2) / 2)
    return special.logsumexp(by_group + log_weights[:, None], axis=0).sum()


def build_loadings(terms):
    """The dense design of spherical effects, from each term's (codes, covariates, factor)."""
    blocks = [
        linalg.khatri_rao(np.eye(max(codes) + 1)[codes].T, (covariates @ factor).T).T
        for codes, covariates, factor in terms
    ]
    return np.hstack(blocks)


def approximate_laplace(log_likelihood, eta, loadings, step=1e-3):
    """Return the Laplace approximation, the spherical modes and their information."""
    modes = np.zeros(loadings.shape[1])
    for _ in range(12):
        values = log_likelihood(eta + loadings @ modes + step * np.arange(-2, 3)[:, None])
        scores = np.array([1, -8, 0, 8, -1]) @ values / (12 * step)
        weights = np.array([1, -16, 30, -16, 1]) @ values / (12 * step**2)
        information = np.eye(len(modes)) + loadings.T * weights @ loadings
        modes += np.linalg.solve(information, loadings.T @ scores - modes)
    value = values[2].sum() - modes @ modes / 2 - np.linalg.slogdet(information)[1] / 2
    return value, modes, information


def maximize(function, start):
    result = optimize.minimize(
        lambda x: -function(x), start, method="SLSQP", tol=1e-9, jac="3-point"
    )
    return -result.fun, result.x
