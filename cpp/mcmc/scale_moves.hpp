// Metropolis moves that multiply parameters by a random factor. Under separation the likelihood
// fixes only their ratios, and additive steps barely change their common scale.
#pragma once

#include "density/log_density.hpp"
#include "mcmc/transition.hpp"

namespace logitcore {

// A proposal to multiply several parameters by one factor.
struct ScaleProposal {
  double factor;
  double log_jacobian;
};

ScaleProposal draw_scale_proposal(Index parameter_count, Random& random);

// Scales all parameters together, then each one alone. The moves are not counted in `SamplerStats`.
std::unique_ptr<Transition> make_scale_moves(const LogDensity& density,
                                             std::span<Chain> chain_batch,
                                             ExecutionContext& context);

}  // namespace logitcore
