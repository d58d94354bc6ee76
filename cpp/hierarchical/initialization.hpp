#pragma once

#include "base/random.hpp"
#include "hierarchical/conditional_gaussian.hpp"

namespace logitcore::hierarchical {

struct InitialEstimate {
  Vector covariance_parameters;
  Vector coefficients;  // Near their mode, given those parameters.
};

// A rough estimate by stochastic EM, with one Newton step on the coefficients per iteration.
InitialEstimate find_initial_estimate(const JointModel& model, const Vector& fixed_effects,
                                      Random& random, ExecutionContext& context);

// The coefficients' approximation at their `points`, with the elimination frozen at `parameters`.
ConditionalGaussian approximate_coefficients(const JointModel& model, MatrixView points,
                                             const Vector& parameters, ExecutionContext& context);

}  // namespace logitcore::hierarchical
