#pragma once

#include "mixed/conditional_modes.hpp"

namespace logitcore {

// The average information between the columns of `basis`, for a model without thresholds. It is
// D' (W - W A H^-1 A' W) D, where D holds the derivatives of the predictors at fixed modes. It
// approximates the marginal likelihood's information, is never indefinite, and needs no further
// factorisation.
Matrix compute_average_information(ConditionalModes& modes, const Matrix& basis,
                                   ExecutionContext& context);

}  // namespace logitcore
