#pragma once

#include "hierarchical/joint_model.hpp"
#include "mcmc/options.hpp"

namespace logitcore::hierarchical {

// The length of a stored draw, without the sparse effects unless `stores_effects`.
Index count_stored_values(const JointModel& model, bool stores_effects);
// A coefficient's index in a draw that stores the effects.
Index get_stored_index(const JointModel& model, Index coefficient);

struct HierarchicalResult {
  double acceptance_rate;
  Vector mean;  // Of each value of a draw, including the effects that are not stored.
};

// Samples the posterior, starting near `fixed_effects`, the mode without random terms. `draws` and
// `divergences` are as for `run_chains`. A draw starts with the lower triangle, by row, of each
// term's covariance factor.
HierarchicalResult run_hierarchical(const JointModel& model, const Vector& fixed_effects,
                                    const SamplingOptions& options, Eigen::Ref<Matrix> draws,
                                    std::span<Index> divergences, ExecutionContext& context);

}  // namespace logitcore::hierarchical
