#pragma once

#include "fitting/constraint_matrix.hpp"
#include "fitting/echelon.hpp"

namespace logitcore {

// The columns of a matrix that depend on the others, exactly or nearly.
struct Dependencies {
  NullSpace null_space;  // The matrix has full rank without the pivots' columns.
  // The ascending columns that nearly depend on the others, and the combinations that give their
  // residuals. Those are orthogonal to the other columns, and have a mean square of 1.
  Indices weak_columns;
  SparseMatrix weak_combinations;
  double min_pivot;       // Of the Gram matrix.
  double min_weak_pivot;  // The least fraction of a weak column's squared norm in its residual.
};

// A combination vanishes if its root mean square is within the tolerance of `precision` or, unless
// `allows_rounding`, only if it is 0. If `has_intercept`, column 0 is weak only as a last resort.
//
// The Cholesky factor of the Gram matrix resolves only half the digits, so it merely selects the
// suspect columns. Their residuals are then refined through products with the matrix itself.
Dependencies find_dependencies(const ConstraintMatrix& matrix, const ColumnPrecision& precision,
                               bool has_intercept, bool allows_rounding, ExecutionContext& context);

}  // namespace logitcore
