#pragma once

#include <vector>

#include "base/dense.hpp"

namespace logitcore {

// Correlated normal effects for each level of a grouping factor. Row i's linear predictor gains the
// product of `covariates.row(i)` with the effects of level `codes[i]`. Neither is padded.
struct RandomTerm {
  std::vector<Index> codes;
  Index level_count;
  Matrix covariates;
};

}  // namespace logitcore
