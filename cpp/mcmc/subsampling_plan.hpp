// Whether to subsample, and which rows to keep exact. Decisions count work, and read no clock.
#pragma once

#include <memory>
#include <string>

#include "mcmc/sampler.hpp"
#include "subsampling/control_variates.hpp"

namespace logitcore {

struct SubsamplingPlan {
  std::unique_ptr<ControlVariates> control_variates;  // Null if subsampling is not used.
  double max_drawn_count = 0;                         // Beyond this, a full pass is cheaper.
  std::string reason{};                               // NOLINT(readability-redundant-member-init)
};

// Throws `std::invalid_argument` if the model has no bounds, or its prior costs a pass.
void check_subsampling_applicability(const McmcInput& input);

// For moves of all parameters. Unless `is_required`, it is empty where full passes are better.
SubsamplingPlan plan_subsampling(const McmcInput& input, bool is_required,
                                 ExecutionContext& context);

// For a chain that stays near `points`, which may lie in different models.
SubsamplingPlan plan_subsampling_around(const GlmFactors& factors, MatrixView points,
                                        const SamplingOptions& sampling, ExecutionContext& context);

// For updates of one parameter; null where reading its column is better.
std::unique_ptr<ControlVariates> plan_subsampled_updates(const McmcInput& input,
                                                         ExecutionContext& context);

}  // namespace logitcore
