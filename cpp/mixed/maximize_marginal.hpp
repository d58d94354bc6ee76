#pragma once

#include "mixed/marginal_likelihood.hpp"

namespace logitcore {

struct MarginalMaximum {
  MarginalEvaluation evaluation;
  bool has_converged = false;
  int iteration_count = 0;
};

// BFGS over origin + basis x, where the information by x should be near the identity. It converges
// when the next step is shorter than `tolerance` standard errors.
MarginalMaximum maximize_marginal(MarginalLikelihood& likelihood, Vector origin,
                                  const Matrix& basis, const Vector& initial_modes,
                                  double tolerance, ExecutionContext& context);

}  // namespace logitcore
