#pragma once

#include "hierarchical/joint_model.hpp"
#include "mcmc/sampler.hpp"

namespace logitcore::hierarchical {

// The jumps of `find_tail_jumps` on the fixed effects, given the random ones, or an empty function
// if the prior has no long tail. They start once `sampler` is adapted, as extreme draws would
// distort its tuning. `fixed_mode` is that of the model without random terms.
TransitionFactory find_fixed_effect_jumps(const JointModel& model, const Vector& fixed_mode,
                                          const Sampler& sampler, const SamplingOptions& options,
                                          ExecutionContext& context);

}  // namespace logitcore::hierarchical
