"""Every model's posterior probability, by quadrature that shares no code with logitcore."""

from itertools import combinations

import numpy as np
from scipy import optimize, special

from support.quadrature import sum_log_likelihood


def list_allowed_models(terms, parents=None):
    subsets = (frozenset(s) for k in range(len(terms) + 1) for s in combinations(terms, k))
    parents = parents or {}
    return [s for s in subsets if all(s.issuperset(parents.get(term, ())) for term in s)]


def normalize_weights(log_weights):
    return dict(zip(log_weights, special.softmax(list(log_weights.values())), strict=True))


def integrate(design, log_prior, successes, trials=1, offset=0, link="logit", node_count=11):
    """Return the log evidence and the posterior mean, by adaptive Gauss-Hermite quadrature."""
    size = design.shape[1]

    def log_density(beta):
        log_likelihoods = sum_log_likelihood(beta @ design.T + offset, successes, trials, link)
        return log_likelihoods + log_prior(beta).sum(axis=-1)

    if not size:
        return log_density(np.zeros(0)), np.zeros(0)
    mode = optimize.minimize(lambda beta: -log_density(beta), np.zeros(size)).x
    step = 1e-3 * np.eye(size)
    differences = sum(
        a * b * log_density(mode + a * step + b * step[:, None]) for a in (1, -1) for b in (1, -1)
    )
    covariance_factor = np.linalg.cholesky(np.linalg.inv(-differences / 4e-6))
    nodes, weights = special.roots_hermitenorm(node_count)
    node_indices = np.indices([node_count] * size).reshape(size, -1).T
    points = mode + nodes[node_indices] @ covariance_factor.T
    log_mass = log_density(points) + (np.log(weights) + nodes**2 / 2)[node_indices].sum(axis=1)
    log_evidence = special.logsumexp(log_mass) + np.log(covariance_factor.diagonal()).sum()
    return log_evidence, special.softmax(log_mass) @ points


def enumerate_models(design, columns, log_prior, successes, parents=None, **likelihood):
    """Return the models' posterior probabilities under a uniform prior, and the posterior mean.

    `columns` maps terms to column indices of `design`; the other columns are in every model.
    """
    log_evidence, means = {}, {}
    for model in list_allowed_models(columns, parents):
        excluded = [j for term in columns.keys() - model for j in columns[term]]
        included = np.delete(np.arange(design.shape[1]), excluded)
        means[model] = np.zeros(design.shape[1])
        log_evidence[model], means[model][included] = integrate(
            design[:, included], log_prior, successes, **likelihood
        )
    probabilities = normalize_weights(log_evidence)
    return probabilities, sum(probabilities[model] * means[model] for model in means)


def integrate_on_grid(design, successes, axes, log_prior):
    """Return the log evidence and the posterior mean, by the trapezoid rule on a grid.

    Unlike `integrate`, it allows several modes and near-discontinuities.
    """
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    volumes = np.prod(np.meshgrid(*map(np.gradient, axes), indexing="ij"), axis=0).ravel()
    chunks = np.array_split(points, len(points) // 2000 + 1)
    log_likelihoods = np.concatenate(
        [sum_log_likelihood(chunk @ design.T, successes, 1, "logit") for chunk in chunks]
    )
    log_mass = log_likelihoods + log_prior(points).sum(axis=-1) + np.log(volumes)
    return special.logsumexp(log_mass), special.softmax(log_mass) @ points


def make_sinh_axis(scale, limit, count):
    """Return a grid on [-`limit`, `limit`], linear within `scale` of 0 and logarithmic beyond."""
    return scale * np.sinh(np.linspace(-1, 1, count) * np.arcsinh(limit / scale))
