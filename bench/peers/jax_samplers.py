"""BlackJAX and NumPyro in float64.

Each sampler returns its draws and its time in seconds, which excludes compilation and warm-up.
"""

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import numpyro

from harness import run_timed
from peers.numpy_samplers import fit_laplace

jax.config.update("jax_enable_x64", True)

WARMUP_ITERATIONS = 300


def _build_log_posterior(design, y, prior_sd):
    signed_design = jnp.asarray(design * (1 - 2 * y)[:, None])

    def compute_value_and_gradient(theta):
        z = signed_design @ theta
        odds = jnp.exp(-jnp.abs(z))
        loss = (jnp.maximum(z, 0) + jnp.log1p(odds)).sum()
        gradient = -(jnp.where(z > 0, 1, odds) / (1 + odds)) @ signed_design - theta / prior_sd**2
        return -loss - 0.5 * ((theta / prior_sd) ** 2).sum(), gradient

    # The analytic gradient reuses the value's exponential.
    log_density = jax.custom_vjp(lambda theta: compute_value_and_gradient(theta)[0])
    log_density.defvjp(
        compute_value_and_gradient, lambda gradient, cotangent: (cotangent * gradient,)
    )
    return log_density


def sample_blackjax_hmc(design, y, prior_sd, step_count, chain_count, iteration_count):
    """Run HMC with the Laplace approximation as its initial distribution and its metric."""
    mode, covariance_factor = fit_laplace(design, y, prior_sd)
    sampler = blackjax.hmc(
        _build_log_posterior(design, y, prior_sd),
        np.pi / 2 / step_count,
        jnp.asarray(covariance_factor @ covariance_factor.T),
        step_count,
    )

    def run_chain(key, position):
        def advance_state(state, step_key):
            state = sampler.step(step_key, state)[0]
            return state, state.position

        step_keys = jax.random.split(key, iteration_count)
        return jax.lax.scan(advance_state, sampler.init(position), step_keys)[1]

    def run_chains(keys, positions):
        if chain_count > 1:
            return jax.vmap(run_chain)(keys, positions)
        return run_chain(keys[0], positions[0])[None]

    warmup_keys, keys = jax.random.split(jax.random.key(0), (2, chain_count))
    normal_draws = np.random.default_rng(0).standard_normal((chain_count, len(mode)))
    initial_positions = mode + normal_draws @ covariance_factor.T
    compiled = jax.jit(run_chains).lower(keys, initial_positions).compile()
    positions = np.asarray(compiled(warmup_keys, initial_positions))[:, -1]
    return run_timed(lambda: np.asarray(compiled(keys, positions)))


def sample_binary_nuts(design, y, prior_sd, iteration_count):
    mode = fit_laplace(design, y, prior_sd)[0]
    return sample_nuts(_build_log_posterior(design, y, prior_sd), mode, iteration_count)


def sample_nuts(log_density, initial_point, iteration_count, **options):
    """Run NumPyro's NUTS with its own adaptation. `options` go to `numpyro.infer.NUTS`."""
    kernel = numpyro.infer.NUTS(potential_fn=lambda theta: -log_density(theta), **options)
    state = kernel.init(jax.random.key(0), WARMUP_ITERATIONS, jnp.asarray(initial_point))

    def advance_state(state, _):
        state = kernel.sample(state, (), {})
        return state, state.z

    def run_chain(state):
        return jax.lax.scan(advance_state, state, length=iteration_count)[1][None]

    state = jax.lax.scan(advance_state, state, length=WARMUP_ITERATIONS)[0]
    compiled = jax.jit(run_chain).lower(state).compile()
    return run_timed(lambda: np.asarray(compiled(state)))
