"""Exact subsampling in NumPy, for the logit link and the default prior. See docs/subsampling.md."""

import numpy as np
from scipy.special import expit, log_expit

from peers.numpy_samplers import CHAIN_COUNT, ITERATION_COUNT, WARMUP_ITERATIONS, fit_laplace

_PROPOSALS_PER_BATCH = 100


def sample_subsampled(design, y, prior_sd, rng):
    """Propose from the Laplace approximation, and weight each proposal by a Poisson estimate."""
    mode, factor = fit_laplace(design, y, prior_sd)
    eta = design @ mode
    p = expit(eta)
    loadings = design @ factor
    rates = np.einsum("ij,ij->i", loadings, loadings) ** 1.5 / (36 * np.sqrt(3))
    cumulative_rates = rates.cumsum()

    def estimate_log_weights(whitened):
        scales = np.linalg.norm(whitened, axis=1) ** 3
        owners = np.arange(len(whitened)).repeat(rng.poisson(scales * cumulative_rates[-1]))
        rows = cumulative_rates.searchsorted(rng.uniform(0, cumulative_rates[-1], len(owners)))
        d = np.einsum("ij,ij->i", loadings[rows], whitened[owners])
        change = log_expit(-eta[rows] - d) - log_expit(-eta[rows])
        remainders = change + d * p[rows] * (1 + d * (1 - p[rows]) / 2)
        log_factors = np.log1p(remainders / (scales[owners] * rates[rows]))
        return np.bincount(owners, log_factors, len(whitened))

    whitened = rng.standard_normal((CHAIN_COUNT * ITERATION_COUNT, len(mode)))
    batches = np.split(whitened, len(whitened) // _PROPOSALS_PER_BATCH)
    log_weights = np.concatenate(list(map(estimate_log_weights, batches))).tolist()
    indices, current = [], 0
    for index, threshold in enumerate(rng.standard_exponential(len(whitened)).tolist()):
        if index % ITERATION_COUNT == 0 or log_weights[current] - log_weights[index] < threshold:
            current = index
        indices.append(current)
    draws = mode + whitened[indices] @ factor.T
    return draws.reshape(CHAIN_COUNT, ITERATION_COUNT, -1)[:, WARMUP_ITERATIONS:]
