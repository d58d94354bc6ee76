"""Independence Metropolis, HMC and Pólya-Gamma Gibbs sampling in NumPy, for the logit link."""

import numpy as np
from scipy.special import expit, gammaln

CHAIN_COUNT, ITERATION_COUNT, WARMUP_ITERATIONS = 4, 2500, 500


def fit_laplace(design, y, prior_sd):
    """Return the posterior mode and a factor R of the Laplace covariance RR'."""
    mode = np.zeros(design.shape[1])
    for _ in range(50):
        p = expit(design @ mode)
        weighted_design = design * np.sqrt(p * (1 - p))[:, None]
        precision = weighted_design.T @ weighted_design + np.diag(prior_sd**-2.0)
        step = np.linalg.solve(precision, (y - p) @ design - mode / prior_sd**2)
        mode += step
        if np.abs(step).max() < 1e-6:
            break
    return mode, np.linalg.inv(np.linalg.cholesky(precision)).T


class LogPosterior:
    """Evaluates a batch of points in cache-sized tiles, with one logarithm per 16 rows."""

    def __init__(self, design, y, prior_sd):
        self.padding = -len(y) % 16
        self.signed_design = np.pad(design * (1 - 2 * y)[:, None], [(0, self.padding), (0, 0)])
        self.prior_sd = prior_sd

    def __call__(self, points):
        values = self.padding * np.log(2) - 0.5 * ((points / self.prior_sd) ** 2).sum(axis=1)
        tile_row_count = min(len(self.signed_design), 1024)
        batch_size = 65536 // tile_row_count
        for start in range(0, len(points), batch_size):
            batch = np.ascontiguousarray(points[start : start + batch_size].T)
            for row_index in range(0, len(self.signed_design), tile_row_count):
                factors = self.signed_design[row_index : row_index + tile_row_count] @ batch
                np.exp(factors, out=factors)
                factors += 1
                products = factors.reshape(16, -1, batch.shape[1]).prod(axis=0)
                values[start : start + batch_size] -= np.log(products, out=products).sum(axis=0)
        return values


def sample_independence(design, y, prior_sd, rng):
    """Propose from a mixture of a Gaussian and a Student t, recentred after warm-up."""
    log_posterior = LogPosterior(design, y, prior_sd)
    mean, covariance_factor = fit_laplace(design, y, prior_sd)
    dimension, df, t_probability = len(mean), 4, 0.03
    t_log_constant = (
        np.log(t_probability / (1 - t_probability))
        + gammaln((df + dimension) / 2)
        - gammaln(df / 2)
        - dimension / 2 * np.log(df / 2)
    )

    def run_chains(iteration_count):
        u = rng.standard_normal((CHAIN_COUNT * iteration_count, dimension))
        t_mask = rng.random(len(u)) < t_probability
        u[t_mask] *= np.sqrt(df / rng.chisquare(df, t_mask.sum()))[:, None]
        squared_norms, points = (u * u).sum(axis=1), mean + u @ covariance_factor.T
        t_log_density = t_log_constant - (df + dimension) / 2 * np.log1p(squared_norms / df)
        log_proposal = np.logaddexp(-squared_norms / 2, t_log_density)
        log_weights = (log_posterior(points) - log_proposal).tolist()
        draw_indices, current_index = [], 0
        for k, threshold in enumerate(rng.standard_exponential(len(u)).tolist()):
            if k % iteration_count == 0 or log_weights[current_index] - log_weights[k] < threshold:
                current_index = k
            draw_indices.append(current_index)
        return points[draw_indices].reshape(CHAIN_COUNT, iteration_count, dimension)

    mean = run_chains(WARMUP_ITERATIONS).mean(axis=(0, 1))
    return run_chains(ITERATION_COUNT - WARMUP_ITERATIONS)


def sample_hmc(design, y, prior_sd, rng, step_count):
    """Run split HMC, vectorised over chains, with an exact Gaussian flow and float32 gradients."""
    log_posterior = LogPosterior(design, y, prior_sd)
    mean, covariance_factor = fit_laplace(design, y, prior_sd)
    dimension = len(mean)

    def run_chains(theta, iteration_count):
        # With h = (x' theta) / 2, the score is y - 1/2 - tanh(h) / 2.
        half_design = np.ascontiguousarray((design @ covariance_factor).T / 2, np.float32)
        half_offset = (design @ mean / 2).astype(np.float32)
        scaled_factor = covariance_factor / prior_sd[:, None]
        linear_term = (np.eye(dimension) - scaled_factor.T @ scaled_factor).astype(np.float32)
        constant_term = ((y - 0.5) @ design - mean / prior_sd**2) @ covariance_factor
        momenta = rng.standard_normal((iteration_count, CHAIN_COUNT, dimension))
        thresholds = rng.standard_exponential((iteration_count, CHAIN_COUNT))
        step_sizes = rng.uniform(0.85, 1.15, iteration_count) * np.pi / 2 / step_count
        draws = np.empty((iteration_count, CHAIN_COUNT, dimension))
        u, values = np.linalg.solve(covariance_factor, (theta - mean).T).T, log_posterior(theta)
        for i, step_size in enumerate(step_sizes):
            rotation = np.exp(-0.5j * step_size)
            state = u + 1j * momenta[i]
            for _ in range(step_count):
                state *= rotation
                position = state.real.astype(np.float32)
                h = position @ half_design
                h += half_offset
                state.imag += step_size * (
                    position @ linear_term - np.tanh(h, out=h) @ half_design.T + constant_term
                )
                state *= rotation
            proposals = mean + state.real @ covariance_factor.T
            proposed_values = log_posterior(proposals)
            kinetic_change = 0.5 * (state.imag**2 - momenta[i] ** 2).sum(axis=1)
            is_accepted = values - proposed_values + kinetic_change < thresholds[i]
            u[is_accepted] = state.real[is_accepted]
            values[is_accepted] = proposed_values[is_accepted]
            theta[is_accepted] = proposals[is_accepted]
            draws[i] = theta
        return draws.swapaxes(0, 1)

    initial_points = mean + rng.standard_normal((CHAIN_COUNT, dimension)) @ covariance_factor.T
    warmup_draws = run_chains(initial_points, WARMUP_ITERATIONS)
    mean = warmup_draws.mean(axis=(0, 1))
    p = expit(warmup_draws[:, ::40].reshape(-1, dimension) @ design.T)
    precision = (design.T * (p * (1 - p)).mean(axis=0)) @ design + np.diag(prior_sd**-2.0)
    covariance_factor = np.linalg.inv(np.linalg.cholesky(precision)).T
    return run_chains(warmup_draws[:, -1].copy(), ITERATION_COUNT - WARMUP_ITERATIONS)


def sample_gibbs(design, y, prior_sd, iteration_count, rng):
    """Run one Pólya-Gamma Gibbs chain, and return its last draw."""
    from polyagamma import random_polyagamma

    theta, linear_term = np.zeros(design.shape[1]), (y - 0.5) @ design
    weights, columns = np.empty(len(y)), np.ascontiguousarray(design.T)
    prior_precision = np.diag(prior_sd**-2.0)
    for noise in rng.standard_normal((iteration_count, len(theta))):
        random_polyagamma(1, theta @ columns, out=weights, disable_checks=True, random_state=rng)
        precision = (columns * weights) @ design + prior_precision
        theta = np.linalg.solve(precision, linear_term + np.linalg.cholesky(precision) @ noise)
    return theta
