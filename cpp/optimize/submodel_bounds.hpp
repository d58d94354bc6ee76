#pragma once

#include <vector>

#include "density/glm_likelihood.hpp"

namespace logitcore {

// Starting points and likelihood bounds for the models adjacent to a fitted one.
struct SubmodelBounds {
  Matrix starts;        // A column per move: the first Newton iterate, over all parameters.
  Vector upper_bounds;  // On the change in the maximum log likelihood.
};

// `point` is the maximum over the parameters in `current`, and zero elsewhere. Each move lists
// parameters that are all in `current`, to be dropped, or all outside it, to be added.
SubmodelBounds compute_submodel_bounds(const GlmLikelihood& likelihood,
                                       const std::vector<Index>& current, const Vector& point,
                                       const std::vector<std::vector<Index>>& moves,
                                       ExecutionContext& context);

}  // namespace logitcore
