"""The marginal likelihood, by bridge sampling (Meng and Wong, 1996)."""

import math

import numpy as np
from scipy import special

from logitcore._utils.array_types import Floats
from logitcore._utils.linalg import compute_triangular_factor
from logitcore.bayes.target import Target
from logitcore.diagnostics import quick_check

_MAX_DRAWS = 20_000
_MAX_ITERATIONS = 200
# Above this MCSE a few draws dominate the estimate, and the MCSE is underestimated.
_MAX_MCSE = 0.5


def estimate_log_marginal_likelihood(
    target: Target, theta: Floats, seed: int
) -> tuple[float, float]:
    """Return the log marginal likelihood and its MCSE; `theta` is (chain, draw, parameter).

    The first half of each chain fits the Gaussian proposal, and the second half enters the bridge
    sampling estimator. Using the same draws for both would bias the estimate.
    """
    chain_count, draw_count, parameter_count = theta.shape
    if draw_count < 40:
        raise ValueError(
            f"the marginal likelihood needs at least 40 draws per chain, not {draw_count};"
            " raise iters"
        )
    mean, factor = _fit_gaussian(target, theta[:, : draw_count // 2].reshape(-1, parameter_count))
    log_volume = np.log(math.sqrt(2 * math.pi) * np.abs(factor.diagonal())).sum()
    stride = math.ceil(chain_count * draw_count / 2 / _MAX_DRAWS)
    posterior = theta[:, draw_count // 2 :: stride].reshape(-1, parameter_count)
    normal_draws = np.random.default_rng(seed).standard_normal(posterior.shape)

    def compute_log_ratios(points: Floats, whitened: Floats) -> Floats:
        return np.asarray(target.log_density(points) + (whitened**2).sum(axis=1) / 2 + log_volume)

    whitened_posterior = np.linalg.solve(factor.T, (posterior - mean).T).T
    posterior_log_ratios = compute_log_ratios(posterior, whitened_posterior)
    proposal_log_ratios = compute_log_ratios(mean + normal_draws @ factor, normal_draws)

    # Weight the autocorrelated posterior draws by their relative effective sample size.
    log_odds = math.log(_compute_relative_ess(posterior_log_ratios, chain_count))
    estimate = float(np.median(posterior_log_ratios))
    for _ in range(_MAX_ITERATIONS):
        proposal_terms = special.expit(proposal_log_ratios - estimate + log_odds)
        posterior_terms = special.expit(estimate - posterior_log_ratios - log_odds)
        change = math.log(proposal_terms.mean() / posterior_terms.mean()) - log_odds
        estimate += change
        if abs(change) < 1e-10:
            break

    # Frühwirth-Schnatter (2004): the two means' relative variances add.
    relative_ess = _compute_relative_ess(posterior_terms, chain_count)
    variance = _compute_relative_variance(proposal_terms)
    variance += _compute_relative_variance(posterior_terms) / relative_ess
    if not (mcse := math.sqrt(variance)) <= _MAX_MCSE:
        raise ValueError(
            "the draws overlap a Gaussian too little for bridge sampling, as when the posterior"
            f" has many modes: the log marginal likelihood's Monte Carlo error is at least"
            f" {mcse:.2f}, and the limit is {_MAX_MCSE}; raise iters, or compare models by loo()"
        )
    return estimate, mcse


def _fit_gaussian(target: Target, points: Floats) -> tuple[Floats, Floats]:
    """Return the mean and upper triangular R of a covariance R'R shrunk towards Laplace's."""
    point_count, parameter_count = points.shape
    mean = points.mean(axis=0)
    laplace_factor = np.linalg.inv(np.linalg.cholesky(target.precision))
    # The covariance's sampling error adds about parameter_count^2 / point_count to the log weights.
    pseudo_draw_count = parameter_count**2
    stacked = np.vstack([points - mean, math.sqrt(pseudo_draw_count) * laplace_factor])
    return mean, compute_triangular_factor(stacked) / math.sqrt(point_count + pseudo_draw_count)


def _compute_relative_ess(values: Floats, chain_count: int) -> float:
    ess = float(quick_check(values.reshape(chain_count, -1))["ess"][0])
    return min(1.0, ess / len(values)) if ess > 0 else 1 / len(values)


def _compute_relative_variance(values: Floats) -> float:
    return float(values.var() / values.mean() ** 2 / len(values))
