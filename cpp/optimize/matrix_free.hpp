#pragma once

#include "density/glm_likelihood.hpp"
#include "optimize/newton.hpp"
#include "priors/quadratic_penalty.hpp"

namespace logitcore {

// Preconditioned L-BFGS, which needs only products with the design. It fails after
// `max_gradient_count` gradients. The result has no information.
OptimizeResult maximize_matrix_free(const GlmLikelihood& likelihood,
                                    const QuadraticPenalty& penalty, Vector start,
                                    Index max_gradient_count, ExecutionContext& context);

}  // namespace logitcore
