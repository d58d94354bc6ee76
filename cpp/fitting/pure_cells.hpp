#pragma once

#include "families/outcome_constraints.hpp"
#include "fitting/model_columns.hpp"

namespace logitcore {

// The constraints that counts show to be separated: those of a level, of a cell of an interaction
// or of a sparse column whose rows lack an outcome. Each removal can empty further cells. The mask
// is empty if there are none. It is only a set of candidates, which `find_separation` verifies.
//
// Each of `term_groups` lists a term and its parents. If their columns have at most one more
// distinct row than their number, then they span the indicators of those cells, in any coding.
Mask find_pure_cells(const ModelColumns& columns, const std::vector<Indices>& term_groups,
                     const OutcomeConstraints& constraints, const ExecutionContext& context);

}  // namespace logitcore
