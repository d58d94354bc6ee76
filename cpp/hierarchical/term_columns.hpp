#pragma once

#include <vector>

#include "design/design_matrix.hpp"
#include "mixed/random_term.hpp"

namespace logitcore::hierarchical {

// Appends the columns of a term's effects, as one part per covariate. They point into `term`.
void append_term_columns(const RandomTerm& term, std::vector<DesignMatrix>& parts);

}  // namespace logitcore::hierarchical
