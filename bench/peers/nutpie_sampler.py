"""Times nutpie on a polytomous posterior. Runs under the peer interpreter."""

from functools import partial

import jax
import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

from harness import run_timed
from peers.polytomous_densities import DENSITY_BUILDERS
from subprocess_peer import run_peer_main


def sample_posterior(family, design, y, prior_sd, iteration_count):
    density = DENSITY_BUILDERS[family](design, y.astype(int), prior_sd)
    return sample_density(*density, iteration_count, "low_rank")


def sample_density(log_density, parameter_count, iteration_count, adaptation):
    """Run one chain. The time includes warm-up and excludes compilation."""
    # nutpie rejects an initial point at which a derivative is exactly zero.
    initial_point = np.random.default_rng(0).normal(0, 0.01, parameter_count)
    compiled = jax.jit(jax.value_and_grad(log_density)).lower(initial_point).compile()

    def evaluate_density(theta):
        value, gradient = compiled(theta)
        return float(value), np.asarray(gradient)

    model = from_pyfunc(
        parameter_count,
        lambda: evaluate_density,
        lambda *_: lambda theta: {"theta": theta},
        [np.dtype(float)],
        [initial_point.shape],
        ["theta"],
        make_initial_point_fn=lambda _: initial_point,
    )
    options = {"chains": 1, "seed": 1, "progress_bar": False, "adaptation": adaptation}
    sample = partial(nutpie.sample, model, tune=300, **options)
    sample(draws=1, tune=1)  # Keeps nutpie's deferred imports out of the measured time.
    trace, seconds = run_timed(partial(sample, draws=int(iteration_count)))
    return {"draws": trace.posterior["theta"].to_numpy(), "seconds": seconds}


if __name__ == "__main__":
    run_peer_main(sample_posterior)
