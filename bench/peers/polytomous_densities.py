"""Multinomial and cumulative log posteriors under the default prior, in JAX.

Each builder returns the log density and its number of parameters. The peer interpreter imports
this module too, so it must stay valid in Python 3.14.
"""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


def build_multinomial_density(design, y, prior_sd):
    """The parameters are the coefficients of each level but the first, level by level."""
    level_count, design_transpose = y.max() + 1, jnp.asarray(design.T)
    sufficient_statistics = np.eye(level_count)[y].T[1:] @ design

    def compute_log_density(theta):
        beta = theta.reshape(level_count - 1, -1)
        normalizers = 1 + jnp.exp(beta @ design_transpose).sum(axis=0)
        log_likelihood = (beta * sufficient_statistics).sum() - jnp.log(normalizers).sum()
        return log_likelihood - ((beta / prior_sd) ** 2).sum() / 2

    return compute_log_density, (level_count - 1) * design.shape[1]


def build_cumulative_density(design, y, prior_sd):
    """The parameters are the slopes, the first threshold, and the log threshold increments."""
    slope_count = design.shape[1] - 1
    level_designs = [jnp.asarray(design[y == level, 1:]) for level in range(y.max() + 1)]

    def compute_log_density(theta):
        beta, log_increments = theta[:slope_count], theta[slope_count + 1 :]
        thresholds = theta[slope_count] + jnp.append(0, jnp.exp(log_increments).cumsum())
        z_scores = thresholds / prior_sd[0]
        total = (
            log_increments.sum() - (((beta / prior_sd[1:]) ** 2).sum() + z_scores @ z_scores) / 2
        )
        for level, level_design in enumerate(level_designs):
            odds = jnp.exp(level_design @ beta)
            is_last = level == len(thresholds)
            upper_cdf = 1 if is_last else 1 / (1 + odds * jnp.exp(-thresholds[level]))
            lower_cdf = 1 / (1 + odds * jnp.exp(-thresholds[level - 1])) if level else 0
            total += jnp.log(upper_cdf - lower_cdf).sum()
        return total

    return compute_log_density, slope_count + len(level_designs) - 1


DENSITY_BUILDERS = {
    "cumulative": build_cumulative_density,
    "multinomial": build_multinomial_density,
}
