"""Times nutpie on a posterior with random intercepts. Runs under the peer interpreter."""

from peers.hierarchical_density import build_log_posterior
from peers.nutpie_sampler import sample_density
from subprocess_peer import run_peer_main


def sample_posterior(parametrization, adaptation, design, y, prior_sd, codes, iteration_count):
    density = build_log_posterior(design, y, prior_sd, codes, parametrization == "centred")
    return sample_density(*density, iteration_count, adaptation)


if __name__ == "__main__":
    run_peer_main(sample_posterior)
