#pragma once

#include "mcmc/sampler.hpp"

namespace logitcore {

struct SamplingResult {
  SamplerChoice choice;
  Vector acceptance_rates;  // After burn-in.
};

// The loop that runs every sampler: burn-in with adaptation, then thinned storage. Unless
// `make_jumps` is empty, its transition follows each of the sampler's. `draws` gets a column per
// kept draw, one chain after another, with as many of a position's first elements as it has rows.
// Returns the acceptance rates after burn-in.
//
// `divergences` is empty, or has a zeroed count per kept draw. Each gets the divergences since the
// previous draw, and a chain's last count also gets those after it.
//
// If `has_parallel_passes`, threads in excess of the chains share each chain's passes over the
// rows.
Vector run_chains(Sampler& sampler, const TransitionFactory& make_jumps, std::vector<Chain>& chains,
                  Schedule schedule, Eigen::Ref<Matrix> draws, ExecutionContext& context,
                  std::span<Index> divergences = {}, bool has_parallel_passes = false);

}  // namespace logitcore
