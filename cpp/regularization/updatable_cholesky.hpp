#pragma once

#include "base/dense.hpp"
#include "base/execution_context.hpp"

namespace logitcore {

// The Cholesky factor of a positive definite matrix that gains and loses rows, each in quadratic
// time.
class UpdatableCholesky {
 public:
  void factorize(Matrix matrix, ExecutionContext& context);
  // Appends a row and a column. The pivot is at least `min_pivot`.
  void append(Vector off_diagonal, double diagonal, double min_pivot);
  void remove(Index index);
  void solve(Vector& right_side) const;

 private:
  void reserve(Index size);

  Matrix lower_;  // With spare rows and columns.
  Index size_ = 0;
};

}  // namespace logitcore
