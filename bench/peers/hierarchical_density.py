"""A logistic posterior with random intercepts in JAX, under logitcore's default priors.

The parameters are the fixed effects, each factor's log standard deviation, and its effects.
"""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

SD_PRIOR_SCALE = 2.5


def build_log_posterior(design, y, prior_sd, codes, is_centred):
    """Return the log density and its dimension. `codes` has a row per grouping factor."""
    codes, signs = codes.astype(np.int32), 1 - 2 * y
    fixed_count, factor_count = design.shape[1], len(codes)
    ends = fixed_count + factor_count + np.cumsum([0, *(codes.max(axis=1) + 1)])

    def compute_value_and_score(eta):
        z = signs * eta
        odds = jnp.exp(-jnp.abs(z))
        loss = (jnp.maximum(z, 0) + jnp.log1p(odds)).sum()
        return -loss, -signs * jnp.where(z > 0, 1, odds) / (1 + odds)

    # The analytic score reuses the value's exponential.
    log_likelihood = jax.custom_vjp(lambda eta: compute_value_and_score(eta)[0])
    log_likelihood.defvjp(compute_value_and_score, lambda score, cotangent: (cotangent * score,))

    def compute_log_density(theta):
        eta = design @ theta[:fixed_count]
        value = -((theta[:fixed_count] / prior_sd) ** 2).sum() / 2
        for k in range(factor_count):
            log_sd, effects = theta[fixed_count + k], theta[ends[k] : ends[k + 1]]
            sd = jnp.exp(log_sd)
            value += log_sd - (sd / SD_PRIOR_SCALE) ** 2 / 2
            if is_centred:
                value -= len(effects) * log_sd + (effects**2).sum() / (2 * sd**2)
            else:
                value, effects = value - (effects**2).sum() / 2, sd * effects
            eta += effects.at[codes[k]].get(mode="promise_in_bounds")
        return value + log_likelihood(eta)

    return compute_log_density, int(ends[-1])
