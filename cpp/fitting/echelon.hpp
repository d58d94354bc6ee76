#pragma once

#include "fitting/model_columns.hpp"

namespace logitcore {

// An entry of a null vector is rounding residue if its term is below this fraction of the
// tolerance.
constexpr double residue_fraction = 0.125;

// Combinations of columns that vanish. Vector k is 1 at `pivots[k]`, where the others are 0.
struct NullSpace {
  Indices pivots;
  SparseMatrix vectors;
};

// The same space with the latest possible pivots, so that each pivot's column depends on earlier
// ones. `order` lists the columns from first to last. The pivots of the result ascend.
NullSpace reduce_to_echelon_form(const NullSpace& space, std::span<const Index> order,
                                 const ColumnPrecision& precision, const ExecutionContext& context);

}  // namespace logitcore
