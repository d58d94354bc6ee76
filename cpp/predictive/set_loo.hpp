#pragma once

#include "density/conditional_likelihood.hpp"

namespace logitcore {

// Leave-one-set-out cross-validation over the draws in the columns of `thetas`. The result has a
// column per set, with the fields of `RowLoo`.
Matrix compute_set_loo(const ConditionalLikelihood& likelihood, MatrixView thetas,
                       double relative_efficiency, ExecutionContext& context);

// The log likelihoods, with a row per draw and a column per set.
Matrix compute_set_log_likelihoods(const ConditionalLikelihood& likelihood, MatrixView thetas,
                                   ExecutionContext& context);

}  // namespace logitcore
