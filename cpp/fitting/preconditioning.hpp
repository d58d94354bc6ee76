// Coordinates in which Newton's method stays accurate when the rows' weights are very uneven.
//
// Some direction may be decided only by rows whose probability is within 1e-15 of their outcome.
// The rounding error of the other rows dominates their terms, unless those rows are exactly zero
// there.
#pragma once

#include "fitting/glm_model.hpp"

namespace logitcore {

// Only the dense columns change, and those that the weights at `point` make nearly collinear.
Reparameterization precondition(const GlmModel& model, const Vector& point,
                                ExecutionContext& context);

}  // namespace logitcore
