#pragma once

#include <vector>

#include "density/glm_likelihood.hpp"

namespace logitcore {

// Parameter indices, in ascending order.
using ParameterGroup = std::vector<Index>;

// Groups of parameters whose columns are linearly dependent beyond chance, with the rows weighted
// as at `point`. Only such columns can matter together while none does alone. Each group is one
// column and those that a forward regression selects to predict it, among all other columns.
std::vector<ParameterGroup> find_collinear_groups(const GlmLikelihood& likelihood, VectorView point,
                                                  Index max_group_size, ExecutionContext& context);

}  // namespace logitcore
